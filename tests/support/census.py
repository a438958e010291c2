"""Tells what is garbage in a store that others wrote, without asking springclean.

It knows the default namespace and UUIDs, which show in a member whatever its encoding.
"""

import collections
import re
from typing import NamedTuple

_UUID = re.compile(rb"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_KINDS = {
    "hashes": re.compile(rb"spring:session:sessions:[0-9a-f-]{36}$"),
    "sentinels": re.compile(rb"spring:session:sessions:expires:"),
    "index_members": re.compile(rb"spring:session:(sessions:)?index:"),
    "bucket_members": re.compile(rb"spring:session:expirations:"),
    "expiration_members": re.compile(rb"spring:session:sessions:expirations$"),
    "index_lists": re.compile(rb"spring:session:sessions:.*:idx$"),
}

# A script, so that it sees one moment. Rows are: key, member, whether its time is still to come.
_ROWS = """
local rows, now = {}, redis.call('TIME')[1] * 1000
for _, key in ipairs(#ARGV > 0 and ARGV or redis.call('KEYS', 'spring:session:*')) do
    local kind = redis.call('TYPE', key).ok
    if kind == 'zset' then
        for _, member in ipairs(redis.call('ZRANGE', key, 0, -1)) do
            rows[#rows + 1] = {key, member, tonumber(redis.call('ZSCORE', key, member)) > now}
        end
    elseif kind == 'set' and key:sub(-4) ~= ':idx' then
        for _, member in ipairs(redis.call('SMEMBERS', key)) do
            rows[#rows + 1] = {key, member, redis.call('PTTL', key) > 0}
        end
    elseif kind ~= 'none' then
        rows[#rows + 1] = {key, '', false}
    end
end
return rows
"""


class Item(NamedTuple):
    kind: str  # "hashes", or the name that a sweep counts it under
    id: str
    key: bytes
    member: bytes


class Census:
    """Every session hash and reference on the servers, or only those in the given keys."""

    def __init__(self, *servers, keys=()):
        self.items = set()
        self._not_due = set()
        for server in servers:
            for key, member, not_due in server.client.eval(_ROWS, 0, *keys):
                kind = next(name for name, pattern in _KINDS.items() if pattern.match(key))
                item = Item(kind, _UUID.search(member or key)[0].decode(), key, member)
                self.items.add(item)
                if not_due:
                    self._not_due.add(item)

    def ids(self, kind="hashes"):
        return {item.id for item in self.items if item.kind == kind}

    @property
    def garbage(self):
        live = self.ids()
        return {item for item in self.items - self._not_due if item.id not in live}


def by_kind(items):
    return dict(collections.Counter(item.kind for item in items))

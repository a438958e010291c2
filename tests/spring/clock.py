"""Shortens the times in Redis, so that tests need not wait for them."""

from support import wait_until

_EXPIRATIONS = "spring:session:sessions:expirations"


def skip_ahead(servers, seconds):
    """Expires every key, and makes every score past, that is due within so many seconds."""
    due = [
        (server.client, key)
        for server in servers
        for key in server.client.keys("spring:session:*")
        if 0 <= server.client.ttl(key) <= seconds
    ]
    for client, key in due:
        # A TTL that ran out inside PEXPIRE would be announced as `del`.
        client.pexpire(key, 200)
    for server in servers:
        if server.client.keys(_EXPIRATIONS):
            horizon_ms = (server.client.time()[0] + 1 + seconds) * 1000
            for member in server.client.zrangebyscore(_EXPIRATIONS, 0, horizon_ms):
                server.client.zadd(_EXPIRATIONS, {member: 1}, xx=True)
    wait_until(lambda: not any(client.exists(key) for client, key in due), "keys to expire")

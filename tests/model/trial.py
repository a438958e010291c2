"""One seeded trial: the real daemon and a real Redis, with Spring's commands slipped in between.

The judge compares the keys that each write of the daemon names, before and after. It allows:

- the removal of a reference whose hash is absent, and which no request is working on;
- the removal of a straggler's references, if its index entry is then put back.

A kill -9 between that removal and the put-back loses the entry. This window is real, so the judge
counts such entries instead of failing.
"""

import collections
import random
import signal
import time

from model.lockstep import Lockstep
from model.traffic import Traffic
from support import wait_until
from support.census import Census

SETTLE_S = 0.3
TICKS = 300
TICK_S = 0.01

_SETTINGS = {
    "settle": f"{SETTLE_S * 1000:.0f}ms",
    # Hashes vanish so often here that the guard against a partial view would stop the cleaning.
    "trust_view": True,
}


class Harm(Exception):
    """A live session lost something."""


class Trial:
    def __init__(self, program, server, seed):
        self.seen = collections.Counter()
        self._program = program
        self._server = server
        self._random = random.Random(seed)
        self._traffic = Traffic(server.client, self._random, SETTLE_S)
        self._proxy = Lockstep(server, self._intercept)
        self._reads = {row[0] for row in server.call("COMMAND") if b"readonly" in row[2]}
        self._landed = set()  # the ids of stragglers that have saved
        self._owed = set()  # their index entries that await the put-back
        self._has_faults = True
        self._daemon = None
        self._is_ending = False

    def run(self):
        with self._proxy:
            self._start_daemon()
            try:
                self._storm()
                self._calm()
            finally:
                self._daemon.stop(expect=None)
        self._raise_errors()
        if self._owed:
            raise Harm(f"never put back: {self._owed}")
        return self.seen

    def _storm(self):
        for tick in range(TICKS):
            self._keep_daemon_busy()
            with self._proxy.lock:
                self._traffic.finish_overdue()
                self._traffic.start_something()
                if tick % 25 == 0:
                    self._traffic.start_straggler()
                for _ in range(self._random.randrange(12)):
                    self._traffic.step()
                if tick == TICKS // 2:
                    self._end_daemon(signal.SIGKILL)
            time.sleep(TICK_S)

    def _calm(self):
        with self._proxy.lock:
            self._has_faults = False
            self._traffic.finish_all()
            self._traffic.start_straggler()
            self._traffic.leak_every_kind()

        def is_clean():
            self._keep_daemon_busy()
            with self._proxy.lock:
                # Only buckets without a TTL are springclean's to clean.
                for bucket in self._server.client.keys("spring:session:expirations:*"):
                    self._server.client.persist(bucket)
                return not Census(self._server).garbage

        wait_until(is_clean, lambda: f"{Census(self._server).garbage}:\n{self._daemon.log}")

    def _keep_daemon_busy(self):
        self._raise_errors()
        if self._is_ending:
            self._daemon.wait(expect=None)
            # As if the lease of a killed daemon had run out.
            for key in self._server.client.keys("springclean:*"):
                self._server.client.delete(key)
            self._start_daemon()
        self._daemon.signal(signal.SIGUSR1)

    def _start_daemon(self):
        with self._proxy.lock:
            self._daemon = self._program.daemon(self._proxy, config=_SETTINGS)
            self._is_ending = False
        self._daemon.wait_for(lambda: self._is_ending or "READY=1" in self._daemon.notifications)

    def _raise_errors(self):
        if self._proxy.errors:
            raise self._proxy.errors[0]

    def _end_daemon(self, signal_number):
        self._is_ending = True
        self._daemon.signal(signal_number)
        self.seen[signal_number.name] += 1
        if signal_number == signal.SIGKILL:
            self._proxy.drop_unsent()
            self.seen["lost to SIGKILL"] += len(self._owed)
            self._owed.clear()

    def _intercept(self, words, execute):
        self._traffic.finish_overdue()
        for _ in range(self._random.randrange(3)):
            self._traffic.step()
        self.seen["commands"] += 1

        keys = [word for word in words if word.startswith(b"spring:session:") and b"*" not in word]
        is_read = words[0].lower() in self._reads
        return execute() if is_read or not keys else self._watch_write(words, keys, execute)

    def _watch_write(self, words, keys, execute):
        text = b" ".join(words)
        due = [id for id in self._traffic.stragglers if b":index:" in text and id.encode() in text]
        self._land([id for id in due if self._random.random() < 0.5])
        before = Census(self._server, keys=keys).items
        reply = execute()
        after = Census(self._server, keys=keys).items
        self._land([id for id in due if id in self._traffic.stragglers])

        self.seen["put back"] += len(self._owed & after)
        self._owed -= after
        for item in before - after:
            self._judge_removal(item)
        if self._has_faults and before - after:
            self._maybe_fail(0.3 if due else 0.01)
        return reply

    def _land(self, ids):
        for id in ids:
            self._traffic.land_straggler(id)
            self._landed.add(id)

    def _judge_removal(self, item):
        self.seen[item.kind] += 1
        if item.kind == "hashes":
            raise Harm(f"removed a session: {item}")
        if item.id in self._landed:
            if item.kind == "index_members" and item not in Census(self._server).items:
                self._owed.add(item)
        elif self._traffic.is_working_on(item.id):
            raise Harm(f"removed during a request: {item}")
        elif self._server.client.exists(f"spring:session:sessions:{item.id}"):
            raise Harm(f"removed from a live session: {item}")

    def _maybe_fail(self, chance):
        """Strikes after a removal has run, before the daemon learns of it."""
        if self._is_ending or self._random.random() >= chance:
            return
        if fault := self._random.choice([signal.SIGKILL, signal.SIGTERM, None]):
            self._end_daemon(fault)
        else:
            self.seen["cuts"] += 1
            raise ConnectionError

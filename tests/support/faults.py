"""What can go wrong with a cluster and its daemon. Each fault ends with the cluster settled."""

import contextlib
import random
import time

import redis

from .cluster import slot_of
from .observe import OWN_PREFIX
from .traffic import WITNESS, witness_of
from .waiting import wait_until


class Faults:
    """The seed fixes the order of the faults and their choices, though not the scheduler's."""

    def __init__(self, cluster, traffic, start_daemon, seed):
        self._cluster = cluster
        self._traffic = traffic
        self._start_daemon = start_daemon
        self._random = random.Random(seed)
        self._choices = random.Random(seed)
        self.daemons = [start_daemon()]

    def plan(self, count):
        """Every kind comes once before any comes again."""
        kinds = [
            self.kill_primary,
            self.freeze_primary,
            self.restart_primary_empty,
            self.fail_over_by_hand,
            self.migrate_slots,
            self.abandon_migration,
            self.cut_connections,
            self.kill_daemon,
        ]
        faults = []
        while len(faults) < count:
            faults += self._choices.sample(kinds, len(kinds))
        return faults[:count]

    def linger(self, longest_s=1.0):
        """Lets traffic and the daemon meet the present state. Nothing depends on how long."""
        time.sleep(self._random.uniform(0, longest_s))

    def _shard(self):
        primary = self._random.choice(self._cluster.primaries)
        return primary, self._cluster.replicas_of(primary)[0]

    def kill_primary(self):
        primary, replica = self._shard()
        with self._cluster.impatient():
            primary.kill()
            wait_until(lambda: replica.is_primary, "a failover")
            self.linger()
            self._cluster.restart_empty(primary)

    def freeze_primary(self):
        primary, replica = self._shard()
        with self._cluster.impatient():
            primary.freeze()
            wait_until(lambda: replica.is_primary, "a failover")
            self.linger(3)
            primary.thaw()

    def restart_primary_empty(self):
        """Too fast for a failover, so the shard loses everything."""
        self._cluster.restart_empty(self._shard()[0])
        self._cluster.settle()

    def fail_over_by_hand(self):
        _, replica = self._shard()
        mode = self._random.choice([[], ["FORCE"], ["TAKEOVER"]])
        next_try = 0

        def promoted():
            nonlocal next_try
            if time.monotonic() > next_try:
                next_try = time.monotonic() + 6  # Redis gives up after 5 s.
                with contextlib.suppress(redis.ResponseError):
                    replica.call("CLUSTER", "FAILOVER", *mode)
            return replica.is_primary

        with self._cluster.impatient():
            wait_until(promoted, "a manual failover")

    def _migrations(self):
        """Begins to move the slots of some live sessions, and moves about half of the keys in
        them. Returns {slot: target}."""
        live = self._traffic.live() or self._traffic.sessions
        targets = {}
        for _ in range(6):
            session = live[int(self._random.random() * len(live))]
            key = self._random.choice([session.hash] * 3 + [session.index, session.sentinel])
            others = [p for p in self._cluster.primaries if p is not self._cluster.owner(key)]
            targets[slot_of(key)] = self._random.choice(others)
        for slot, target in targets.items():
            self._cluster.begin_migration(slot, target)
            keys = self._keys_in(slot, self._cluster.slot_owner(slot))
            chosen = [key for key in keys if not key.startswith((WITNESS, OWN_PREFIX))][::2]
            if chosen:
                self._cluster.move_keys(slot, target, chosen + [witness_of(k) for k in chosen])
        return targets

    @staticmethod
    def _keys_in(slot, node):
        return node.call("CLUSTER", "GETKEYSINSLOT", slot, 1_000_000)

    def migrate_slots(self):
        for slot, target in self._migrations().items():
            self.linger(0.4)
            self._cluster.finish_migration(slot, target)
        self._cluster.settle()

    def abandon_migration(self):
        """The sources forget the migration, and call the moved sessions absent. Later an operator
        deletes the moved keys, or brings them back as `redis-cli --cluster fix` would."""
        targets = self._migrations()
        self.linger(2)
        for slot in targets:
            self._cluster.slot_owner(slot).call("CLUSTER", "SETSLOT", slot, "STABLE")
        self.linger(4)
        for slot, target in targets.items():
            self._random.choice([self._drop, self._take_back])(slot, target)
            target.call("CLUSTER", "SETSLOT", slot, "STABLE")
        self._cluster.settle()

    def _drop(self, slot, target):
        pipeline = target.client.pipeline(transaction=False)
        for key in self._keys_in(slot, target):
            pipeline.execute_command("ASKING").delete(key)
        pipeline.execute()

    def _take_back(self, slot, target):
        owner = self._cluster.slot_owner(slot)
        # Witnesses go last, so that none holds a write that its reference lost on the way.
        keys = sorted(self._keys_in(slot, target), key=lambda key: key.startswith(WITNESS))
        if keys:
            target.call("MIGRATE", owner.host, owner.port, "", 0, 30_000, "REPLACE", "KEYS", *keys)

    def cut_connections(self):
        for _ in range(4):
            self._random.choice(self._cluster.primaries).hang_up_on_springclean()
            self.linger(0.5)

    def kill_daemon(self):
        assert self.daemons[-1].running, self.daemons[-1].log
        self.daemons[-1].kill()
        # Its successor would otherwise sit out the next few faults, waiting for the lease.
        for node in self._cluster.primaries:
            for key in node.client.keys("springclean:*lease*"):
                node.client.delete(key)
        self.daemons.append(self._start_daemon())

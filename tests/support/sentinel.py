"""A real primary, its replicas and the sentinels that watch them."""

import contextlib
import itertools
from urllib.parse import quote

import redis

from .deployment import Deployment
from .node import Node
from .waiting import DEADLINE_S, wait_until


class Sentinels(Deployment):
    """Starts on entering `with`, and is killed on leaving it.

    sentinel_user  (name, password) or (name, password, ACL rules): all that the sentinels let in
    down_after_ms  short only for a test that wants them to fail over by themselves
    config         for the primary and the replicas

    The other arguments are Node's. `password` is that of the primary and the replicas.
    """

    name = "sessions"

    def __init__(
        self,
        replicas=1,
        sentinels=3,
        sentinel_user=None,
        down_after_ms=10 * DEADLINE_S * 1000,
        config=None,
        password=None,
        **options,
    ):
        super().__init__()
        self.nodes = []
        self.sentinels = []
        self.primary = None
        self._shape = replicas, sentinels
        self._sentinel_user = sentinel_user
        self._down_after_ms = down_after_ms
        self._config = config
        self._password = password
        self._options = options

    def _form(self, replica_count, sentinel_count):
        for _ in range(1 + replica_count):
            node = Node(config=self._config, password=self._password, **self._options)
            self.nodes.append(self.enter_context(node))
        self.primary = self.nodes[0]
        for replica in self.replicas:
            replica.follow(self.primary)
        for _ in range(sentinel_count):
            self.sentinels.append(self.enter_context(self._sentinel(sentinel_count // 2 + 1)))

    def _sentinel(self, quorum):
        settings = [
            f"monitor {self.name} {self.primary.host} {self.primary.port} {quorum}",
            f"down-after-milliseconds {self.name} {self._down_after_ms}",
            f"failover-timeout {self.name} 5000",
        ]
        config = {"sentinel": settings, "notify-keyspace-events": None}
        if self._password:
            settings.append(f'auth-pass {self.name} "{self._password}"')
        password = None
        if self._sentinel_user:
            name, secret, rules = (*self._sentinel_user, "&* +@all")[:3]
            password = secret
            if self._sentinels_have_users:
                config["user"] = f"{name} on >{secret} {rules}"
                password = "between-the-sentinels"
        return Node(config=config, password=password, arguments=["--sentinel"], **self._options)

    @property
    def _sentinels_have_users(self):
        """Those of Redis 6.0 have only a password."""
        return self.primary.version >= (6, 2)

    @property
    def sentinel_username(self):
        return self._sentinel_user[0] if self._sentinels_have_users else None

    @property
    def url(self):
        scheme = "rediss" if self._options.get("tls") else "redis"
        secret = f":{quote(self._password, safe='')}@" if self._password else ""
        addresses = ",".join(sentinel.address for sentinel in self.sentinels)
        return f"{scheme}-sentinel://{secret}{addresses}#{self.name}"

    @property
    def client(self):
        """Of the primary as it is now."""
        return self.primary.client

    @property
    def primaries(self):
        return [self.primary]

    @property
    def replicas(self):
        return [node for node in self.nodes if node is not self.primary and node.running]

    def catch_up(self):
        """Waits until the replicas have all that has been written."""
        for replica in self.replicas:
            replica.catch_up_with(self.primary)

    def fail_over(self):
        """Promotes a replica, and returns it once every running sentinel names it."""
        running = [sentinel for sentinel in self.sentinels if sentinel.running]
        old = self.primary
        tries = itertools.count()

        def named(sentinel):
            return int(sentinel.call("SENTINEL", "get-master-addr-by-name", self.name)[1])

        def switched():
            if named(running[0]) == old.port and next(tries) % 5 == 0:
                # Refused until the sentinel has met a replica, and while it is at work.
                with contextlib.suppress(redis.ResponseError):
                    running[0].call("SENTINEL", "FAILOVER", self.name)
            return all(named(sentinel) != old.port for sentinel in running)

        wait_until(switched, "the sentinels to name a new primary")
        self.primary = next(node for node in self.nodes if node.port == named(running[0]))
        return self.primary

"""A Server as one node of a deployment: on either loopback address, by name, or behind TLS."""

from .ports import free_port
from .server import Server


class Node(Server):
    """Takes the arguments of Server too.

    host  "127.0.0.1" or "::1"
    name  what its URL calls it, such as "localhost"
    tls   a support.tls.Tls
    """

    def __init__(self, host=Server.host, name=None, tls=None, config=None, **options):
        self.host = host
        self.name = name or host
        self.tls = tls
        port = free_port()
        directives = {
            "notify-keyspace-events": "Egx",
            "masterauth": options.get("password") and f'"{options["password"]}"',
            # A diskless synchronisation ends only with the replica's next heartbeat.
            "repl-diskless-sync": "no",
        }
        directives |= (tls.directives(port) if tls else {}) | (config or {})
        client_options = tls and tls.client_options
        super().__init__(port=port, config=directives, client_options=client_options, **options)

    @property
    def address(self):
        return f"[{self.name}]:{self.port}" if ":" in self.name else f"{self.name}:{self.port}"

    @property
    def url(self):
        return super().url.replace("redis://", "rediss://" if self.tls else "redis://", 1)

    @property
    def primaries(self):
        """So that a single server can stand where a Cluster or Sentinels does."""
        return [self]

    @property
    def running(self):
        return self.process.poll() is None

    @property
    def is_primary(self):
        return self.info("replication")["role"] == "master"

    def hang_up_on_springclean(self):
        """Closes its connections, and no others."""
        for client in self.client.client_list():
            if client["name"] == "springclean":
                self.client.client_kill_filter(_id=client["id"])

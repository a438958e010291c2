"""A real Redis Cluster on loopback ports, and what operators do to one."""

import binascii
import collections
import contextlib
import functools
import itertools
import re
import time

import redis

from .deployment import Deployment
from .node import Node
from .ports import free_port
from .resp import to_bytes
from .server import version_of
from .waiting import DEADLINE_S, wait_until

SLOT_COUNT = 16384
_GOSSIP_EVERY_S = 0.5
_PATIENT_MS = 10 * DEADLINE_S * 1000
_IMPATIENT_MS = 1000


def slot_of(key):
    key = to_bytes(key)
    tag = re.match(rb"[^{]*\{([^}]*)\}", key)
    return binascii.crc_hqx(tag and tag[1] or key, 0) % SLOT_COUNT


class Cluster(Deployment):
    """Forms on entering `with`, in about 2.5 s, and is killed on leaving it.

        with Cluster(primaries=3, replicas=1) as cluster:
            store = Store(cluster.client)
            springclean.sweep(cluster)
            snapshot(*cluster.primaries)

    `replicas` is for each primary. The other arguments are Node's, and go to every node; with
    name="localhost" the nodes announce that name. Nothing fails over by itself, except inside
    impatient().
    """

    def __init__(self, primaries=3, replicas=0, config=None, **options):
        super().__init__()
        self.nodes = []
        self.ids = {}  # by node
        self.client = ClusterClient(self)
        self._shape = primaries, replicas
        self._options = options
        self._owners = []  # by slot
        self._node_timeout_ms = _PATIENT_MS
        self._config = {
            "cluster-enabled": "yes",
            "cluster-node-timeout": _PATIENT_MS,
            # CLUSTER SLOTS hides a replica that has not yet received a byte.
            "repl-ping-replica-period": 1,
        }
        if version_of(options.get("flavour", "system")) >= (6, 2):
            self._config["cluster-allow-replica-migration"] = "no"
        if "name" in options:
            self._config["cluster-announce-hostname"] = options["name"]
            self._config["cluster-preferred-endpoint-type"] = "hostname"
        self._config |= config or {}

    def _form(self, primary_count, replicas_each):
        nodes = [self._start_node() for _ in range(primary_count * (1 + replicas_each))]
        primaries = nodes[:primary_count]
        for number, node in enumerate(primaries):
            first, end = (SLOT_COUNT * n // primary_count for n in (number, number + 1))
            node.call("CLUSTER", "ADDSLOTS", *range(first, end))
        for number, node in enumerate(nodes):
            node.call("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
        self._introduce()
        for replica, primary in zip(nodes[primary_count:], itertools.cycle(primaries)):
            replica.call("CLUSTER", "REPLICATE", self.ids[primary])
        self.settle()

    def _start_node(self):
        node = self.enter_context(Node(config=self._config, **self._options))
        self.ids[node] = node.call("CLUSTER", "MYID").decode()
        self.nodes.append(node)
        return node

    @property
    def running(self):
        return [node for node in self.nodes if node.running]

    @property
    def url(self):
        """Of one running node."""
        return self.running[0].url

    @property
    def primaries(self):
        """Those that serve slots, in the order of their slots, as of the last settle()."""
        return list(dict.fromkeys(self._owners))

    @property
    def replicas(self):
        return [node for node in self.running if not node.is_primary]

    def replicas_of(self, primary):
        return [r for r in self.replicas if r.info("replication")["master_port"] == primary.port]

    def owner(self, key):
        return self._owners[slot_of(key)]

    def slot_owner(self, slot):
        return self._owners[slot]

    def node_at(self, port):
        return next(node for node in self.nodes if node.port == int(port))

    def view(self, node):
        """One node's idea of who serves what: [(first slot, last slot, primary, {replicas})]."""
        return [
            (first, last, self.node_at(primary[1]), {self.node_at(row[1]) for row in replicas})
            for first, last, primary, *replicas in sorted(node.call("CLUSTER", "SLOTS"))
        ]

    def adopt_view(self, node):
        ranges = self.view(node)
        self._owners = [owner for first, last, owner, _ in ranges for _ in range(first, last + 1)]

    @staticmethod
    def state(node):
        """CLUSTER INFO."""
        return dict(line.split(":") for line in node.call("CLUSTER", "INFO").decode().split())

    def gossip(self, nodes=None):
        """Makes the nodes exchange news now, instead of over the next seconds. It also makes them
        renew their links, which can lose the votes of an election."""
        for speaker, listener in itertools.permutations(nodes or self.running, 2):
            speaker.call("CLUSTER", "MEET", listener.host, listener.port)

    def _introduce(self):
        def all_know_all():
            listings = [node.call("CLUSTER", "NODES").decode() for node in self.running]
            return all(self.ids[node] in text for node in self.running for text in listings)

        self.gossip()
        wait_until(all_know_all, "the nodes to meet")

    def settle(self, without=()):
        """Waits until the running nodes, but for those left out, serve and agree."""
        nodes = [node for node in self.running if node not in without]
        next_gossip = time.monotonic() + _GOSSIP_EVERY_S

        def agree():
            nonlocal next_gossip
            with contextlib.suppress(redis.BusyLoadingError):
                if self._agree(nodes):
                    return True
                # Impatient nodes talk often enough, and may be voting.
                if self._node_timeout_ms == _PATIENT_MS and time.monotonic() > next_gossip:
                    self.gossip(nodes)
                    next_gossip = time.monotonic() + _GOSSIP_EVERY_S
            return False

        wait_until(agree, lambda: f"agreement:\n{nodes[0].call('CLUSTER', 'NODES').decode()}")
        self.adopt_view(nodes[0])

    def _agree(self, nodes):
        roles = {node: node.info("replication") for node in nodes}
        replicas = {node for node in nodes if roles[node]["role"] == "slave"}
        states = [self.state(node) for node in nodes]
        if {state["cluster_state"] for state in states} != {"ok"}:
            return False
        views = [self.view(node) for node in nodes]
        return (
            len({state["cluster_current_epoch"] for state in states}) == 1
            and all(view == views[0] for view in views)
            and replicas <= {replica for *_, listed in views[0] for replica in listed}
            and all(roles[node]["master_link_status"] == "up" for node in replicas)
        )

    @contextlib.contextmanager
    def impatient(self):
        """Inside, a node that is silent for a second is failed over. Settles at the end."""
        self._set_node_timeout(_IMPATIENT_MS)
        yield
        self.settle()
        self._set_node_timeout(_PATIENT_MS)
        self.settle()

    def _set_node_timeout(self, milliseconds):
        self._node_timeout_ms = milliseconds
        for node in self.running:
            wait_until(functools.partial(self._takes_timeout, node), "a node to load its data")

    def _takes_timeout(self, node):
        with contextlib.suppress(redis.BusyLoadingError):
            return node.call("CONFIG", "SET", "cluster-node-timeout", self._node_timeout_ms)

    def restart_empty(self, node):
        """Kills the node, if it is running, and starts it with its identity but no data."""
        node.kill()
        node.restart(keep_data=False)
        self._set_node_timeout(self._node_timeout_ms)

    def cut_off(self, node):
        """Restarts the node so that clients reach it, but it hears no more of the other nodes.
        It goes on serving its slots whatever they decide."""
        silent_port = free_port()
        if node.version < (7, 0):
            self._misdirect_others(node, silent_port)
        node.call("SAVE")
        node.stop()
        path = node.directory / "nodes.conf"
        path.write_text(re.sub(r"@\d+", f"@{silent_port}", path.read_text()))
        if node.version >= (7, 0):
            with open(node.config_path, "a") as config:
                config.write(f"cluster-port {free_port()}\n")
        node.start()
        wait_until(lambda: self.state(node)["cluster_state"] == "ok", "the node to serve again")

    def _misdirect_others(self, node, silent_port):
        """Before Redis 7 a node cannot move its bus, but it can announce a wrong one."""
        node.call("CONFIG", "SET", "cluster-announce-bus-port", silent_port)
        address = f":{node.port}@{silent_port}".encode()
        others = [other for other in self.running if other is not node]
        wait_until(
            lambda: all(address in other.call("CLUSTER", "NODES") for other in others),
            "the other nodes to take the wrong port",
        )

    def catch_up(self):
        """Waits until the replicas have all that has been written."""
        for primary in self.primaries:
            for replica in self.replicas_of(primary):
                replica.catch_up_with(primary)

    def add_user(self, name, password, rules):
        """Creates an ACL user on every node, and returns a URL that logs in as it."""
        return [node.add_user(name, password, rules) for node in self.nodes][0]

    def fail_over(self, replica, without=()):
        """Promotes a replica without an election, so call catch_up() first. Its primary may be
        dead, or frozen if it is named in `without`."""
        replica.call("CLUSTER", "FAILOVER", "TAKEOVER")
        self.settle(without)

    def begin_migration(self, slot, target):
        source = self._owners[slot]
        target.call("CLUSTER", "SETSLOT", slot, "IMPORTING", self.ids[source])
        source.call("CLUSTER", "SETSLOT", slot, "MIGRATING", self.ids[target])

    def move_keys(self, slot, target, keys=None):
        """Moves some keys of a slot that is migrating, or all."""
        source = self._owners[slot]
        keys = keys or source.call("CLUSTER", "GETKEYSINSLOT", slot, 1_000_000)
        auth = ["AUTH", target.password] if target.password else []
        if keys:
            source.call("MIGRATE", target.host, target.port, "", 0, 30_000, *auth, "KEYS", *keys)

    def finish_migration(self, slot, target):
        """Moves the remaining keys and hands the slot over. Call settle() after the last."""
        self.move_keys(slot, target)
        for node in dict.fromkeys([target, self._owners[slot], *self.primaries]):
            node.call("CLUSTER", "SETSLOT", slot, "NODE", self.ids[target])
        self._owners[slot] = target

    def migrate(self, slots, target):
        for slot in slots:
            if self._owners[slot] is not target:
                self.begin_migration(slot, target)
                self.finish_migration(slot, target)
        self.settle()

    def add_node(self, replica_of=None):
        """Without `replica_of`, a primary that serves nothing until slots are migrated to it."""
        node = self._start_node()
        self._introduce()
        if replica_of:
            node.call("CLUSTER", "REPLICATE", self.ids[replica_of])
        self.settle()
        return node

    def remove_node(self, node):
        """Migrate its slots away first."""
        node.kill()
        self.nodes.remove(node)
        for other in self.running:
            other.call("CLUSTER", "FORGET", self.ids[node])
        self.settle()


def _key_of(command):
    return command[3 if command[0] == "EVAL" else 1]


class _Commands(redis.Redis):
    """Only redis.Redis's methods for commands: it has no connection to open or close."""

    def close(self):
        pass


class ClusterClient(_Commands):
    """The commands of redis.Redis that have a key, each sent to the key's owner as the
    Cluster last saw it. It follows no redirect, so a test learns of one that it did not expect."""

    def __init__(self, cluster):
        self._cluster = cluster

    def execute_command(self, *command, **options):
        return self._cluster.owner(_key_of(command)).client.execute_command(*command, **options)

    def pipeline(self, transaction=False):
        assert not transaction, "a transaction cannot span slots"
        return _Pipeline(self._cluster)


class _Pipeline(_Commands):
    def __init__(self, cluster):
        self._cluster = cluster
        self._pipelines = {}
        self._order = []

    def execute_command(self, *command, **options):
        node = self._cluster.owner(_key_of(command))
        if node not in self._pipelines:
            self._pipelines[node] = node.client.pipeline(transaction=False)
        self._pipelines[node].execute_command(*command, **options)
        self._order.append(node)
        return self

    def execute(self):
        replies = {node: collections.deque(p.execute()) for node, p in self._pipelines.items()}
        order, self._order = self._order, []
        return [replies[node].popleft() for node in order]

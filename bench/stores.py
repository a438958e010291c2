"""The data that is cleaned, and the servers that hold it."""

import contextlib
import dataclasses
import functools
import hashlib
import itertools
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import redis

from support import JDK, JSON, PRINCIPAL_INDEX, wait_until
from support.cluster import Cluster
from support.node import Node
from support.sentinel import Sentinels
from support.server import CACHE
from support.tls import Tls

FILL = Path(__file__).with_name("fill.lua").read_text()
SLICE = 50_000
YEAR_S = 365 * 86400
SERVERS = {"redis7": "system", "redis8": "redis-8", "cluster": "system"}
SETTINGS: dict[str, Any] = {
    # Only commands over 1 ms are logged, which costs the server next to nothing.
    "slowlog-log-slower-than": 1000,
    "slowlog-max-len": 20_000,
    # A blocked client then waits, instead of getting BUSY at once.
    "lua-time-limit": 3_600_000,
    "rdbcompression": "no",
    "rdbchecksum": "no",
}


@dataclass(frozen=True)
class Recipe:
    """Counts are totals, shared evenly among the namespaces and databases."""

    dead: int = 1_000_000  # each an orphan sentinel and an index member
    live: int = 100_000
    indexes: int = 150_000
    others: int = 220_000
    dead_members: int = 0  # more index members, without sentinels
    dead_scores: int = 0  # members of the sorted set of expirations
    json: bool = False
    namespaces: int = 1
    databases: int = 1

    def scaled(self, scale: float) -> "Recipe":
        names = ("dead", "live", "indexes", "others", "dead_members", "dead_scores")
        counts: dict[str, Any] = {name: round(getattr(self, name) * scale) for name in names}
        return dataclasses.replace(self, **counts | {"indexes": max(counts["indexes"], 1)})

    @property
    def clean(self) -> "Recipe":
        """What must be left."""
        return dataclasses.replace(self, dead=0, dead_members=0, dead_scores=0)

    @property
    def garbage(self) -> int:
        return 2 * self.dead + self.dead_members + self.dead_scores

    @property
    def names(self) -> list[str]:
        if self.namespaces == 1:
            return ["spring:session"]
        return [f"app{number}:session" for number in range(self.namespaces)]


def call_all(nodes: list[Node], *command: Any, database: int = 0) -> list[Any]:
    """Runs one command on the nodes side by side, for as long as it takes."""
    connections = [node.connect() for node in nodes]
    for connection in connections:
        connection.socket_timeout, connection.db = None, database
        connection.send_command(*command)
    replies = [connection.read_response() for connection in connections]
    for connection in connections:
        connection.disconnect()
    return replies


def has_same_history(*nodes: Node) -> bool:
    with contextlib.suppress(redis.BusyLoadingError):
        return len({node.info("replication")["master_replid"] for node in nodes}) == 1
    return False


@dataclass
class Deployment:
    kind: str
    primaries: list[Node]
    recipe: Recipe
    url: str
    replicas: list[tuple[Node, Node]]  # each with its primary

    def total(self, section: str, *fields: str) -> float:
        infos = [node.info(section) for node in self.primaries]
        return float(sum(info[field] for info in infos for field in fields))

    @property
    def keys(self) -> int:
        spaces = [node.info("keyspace") for node in self.primaries]
        return int(sum(database["keys"] for space in spaces for database in space.values()))

    def fill(self) -> None:
        recipe = self.recipe
        encoding: Any = JSON if recipe.json else JDK
        before, after = encoding.string("x" * 36).split(b"x" * 36)
        fields = {
            "creationTime": encoding.long(1_700_000_000_000),
            "lastAccessedTime": encoding.long(1_700_000_000_000),
            "maxInactiveInterval": encoding.integer(10 * YEAR_S),
        }
        places = list(itertools.product(range(recipe.databases), recipe.names))
        for place, (database, name) in enumerate(places):
            shape = [name, PRINCIPAL_INDEX, max(recipe.indexes // len(places), 1), before, after]
            for part in ("live", "dead", "dead_members", "dead_scores", "others"):
                first, end = (getattr(recipe, part) * p // len(places) for p in (place, place + 1))
                for start in range(first, end, SLICE):
                    span = [part, start, min(start + SLICE, end) - 1]
                    arguments = [*span, *shape, *itertools.chain(*fields.items())]
                    call_all(self.primaries, "EVAL", FILL, 0, *arguments, database=database)

    def load(self) -> None:
        """Fills the servers from dumps, which are made once by the oldest kind of server."""
        name = hashlib.sha256(f"{self.recipe} {len(self.primaries)} {FILL}".encode()).hexdigest()
        dumps = [CACHE / "bench" / f"{name[:16]}-{n}.rdb" for n in range(len(self.primaries))]
        if not all(dump.exists() for dump in dumps):
            dumps[0].parent.mkdir(parents=True, exist_ok=True)
            with empty("cluster" if self.kind == "cluster" else "redis7", self.recipe) as builder:
                builder.fill()
                call_all(builder.primaries, "SAVE")
                for node, dump in zip(builder.primaries, dumps, strict=True):
                    shutil.move(node.directory / "dump.rdb", dump.with_suffix(".part"))
                    dump.with_suffix(".part").rename(dump)
        for node, dump in zip(self.primaries, dumps, strict=True):
            (node.directory / "dump.rdb").unlink(missing_ok=True)
            (node.directory / "dump.rdb").symlink_to(dump)
        call_all(self.primaries, "DEBUG", "RELOAD", "NOSAVE")
        # A reload is not replicated, so the replicas have to start over.
        for replica, primary in self.replicas:
            primary.call("DEBUG", "CHANGE-REPL-ID")
            primary.call("CLIENT", "KILL", "TYPE", "replica")
            wait_until(functools.partial(has_same_history, replica, primary), "a full sync")
            replica.catch_up_with(primary)

    def digest(self) -> list[bytes]:
        """Of every key and value but springclean's own, which this removes."""
        for node, database in itertools.product(self.primaries, range(self.recipe.databases)):
            for key in node.db(database).scan_iter("springclean:*", count=100_000):
                node.db(database).delete(key)
        return call_all(self.primaries, "DEBUG", "DIGEST")

    def check_clean(self, cleaner: str) -> None:
        if self.digest() != clean_digest(self.kind, self.recipe.clean):
            raise RuntimeError(f"{cleaner} did not leave exactly the live data")


@contextlib.contextmanager
def empty(
    kind: str, recipe: Recipe, events: bool = False, tls: Tls | None = None, replica: bool = False
) -> Iterator[Deployment]:
    config = SETTINGS | {"notify-keyspace-events": "Egx" if events else '""'}
    with contextlib.ExitStack() as stack:
        if kind == "cluster":
            cluster = stack.enter_context(Cluster(replicas=int(replica), config=config))
            pairs = [(r, p) for p in cluster.primaries for r in cluster.replicas_of(p)]
            yield Deployment(kind, cluster.primaries, recipe, cluster.primaries[0].url, pairs)
        elif kind == "sentinel":
            group = stack.enter_context(Sentinels(config=config))
            pairs = [(group.replicas[0], group.primary)]
            yield Deployment(kind, group.primaries, recipe, group.url, pairs)
        else:
            node, *others = (
                stack.enter_context(Node(flavour=SERVERS[kind], config=config, tls=tls))
                for _ in range(1 + replica)
            )
            yield Deployment(
                kind, [node], recipe, node.url, [(r.follow(node), node) for r in others]
            )


@contextlib.contextmanager
def loaded(
    kind: str, recipe: Recipe, events: bool = False, tls: Tls | None = None, replica: bool = False
) -> Iterator[Deployment]:
    """New processes every time, so that no run inherits another's heap."""
    with empty(kind, recipe, events, tls, replica) as deployment:
        deployment.load()
        yield deployment


@functools.cache
def clean_digest(kind: str, recipe: Recipe) -> list[bytes]:
    with loaded(kind, recipe) as deployment:
        return deployment.digest()

"""What the end-to-end tests and the demo share. Nothing here needs pytest.

Most tests have one shape:

    def test_an_orphan_sentinel_goes(springclean, server, store):
        store.live()
        with restored(server):
            store.leak(kinds=["sentinels"])
            assert counts(springclean.sweep(server)) == {"sentinels": 1}
"""

from .observe import EventRecorder, Monitor, restored, snapshot
from .ports import free_port
from .program import Daemon, Process, Program, Result, binary_path, counts
from .proxy import Proxy, command
from .server import FLAVOURS, Server
from .store import JDK, JSON, KINDS, LAYOUTS, PLAIN, PRINCIPAL_INDEX, Session, Store, digest
from .waiting import DEADLINE_S, wait_until

__all__ = [
    "DEADLINE_S",
    "FLAVOURS",
    "JDK",
    "JSON",
    "KINDS",
    "LAYOUTS",
    "PLAIN",
    "PRINCIPAL_INDEX",
    "Daemon",
    "EventRecorder",
    "Monitor",
    "Process",
    "Program",
    "Proxy",
    "Result",
    "Server",
    "Session",
    "Store",
    "binary_path",
    "command",
    "counts",
    "digest",
    "free_port",
    "restored",
    "snapshot",
    "wait_until",
]

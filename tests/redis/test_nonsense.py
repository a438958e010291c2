"""Whatever a server answers, springclean ends with a clear status and takes nothing for absent."""

import contextlib
import itertools
import random
import resource
import socketserver
import threading

import pytest

from support import KINDS, Store, command, free_port, restored, snapshot

MEGABYTE = 1024 * 1024
UNREACHABLE, INCOMPLETE = 69, 75

# Each gives the pieces of the one answer that the mock has to everything.
ANSWERS = {
    "nothing": list,
    "http": lambda: [b"HTTP/1.1 400 Bad Request\r\n\r\n"],
    "noise": lambda: [random.Random(1).randbytes(4096)],
    "resp3": lambda: [b"%1\r\n+a\r\n_\r\n"] * 100,
    "zeros": lambda: itertools.repeat(b":0\r\n" * 1000),
    "pongs": lambda: itertools.repeat(b"+PONG\r\n" * 1000),
    "half a reply": lambda: [b"*2\r\n$100\r\nabc"],
    "negative length": lambda: [b"$-7\r\n*-7\r\n"],
    "overflowing length": lambda: [b"$99999999999999999999999\r\n"],
    "huge array": lambda: [b"*2147483647\r\n"],
    "huge arrays within arrays": lambda: [b"*999999\r\n" * 1000],
    "deep": lambda: itertools.repeat(b"*1\r\n" * 1000),
    "endless string": lambda: itertools.chain([b"$4000000000\r\n"], itertools.repeat(b"x" * 65536)),
    "endless line": lambda: itertools.chain([b"+"], itertools.repeat(b"x" * 65536)),
}


@pytest.fixture
def start_mock(cleanup):
    def start(answer, gate=None):
        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                with contextlib.suppress(OSError):
                    self.request.recv(1)
                    if gate:
                        gate.wait()
                    for piece in ANSWERS[answer]():
                        self.request.sendall(piece)
                    while self.request.recv(65536):
                        pass

        mock = socketserver.ThreadingTCPServer(("127.0.0.1", free_port()), Handler)
        mock.daemon_threads = True
        cleanup.enter_context(mock)
        threading.Thread(target=mock.serve_forever, args=(0.05,), daemon=True).start()
        cleanup.callback(mock.shutdown)
        return "redis://{}:{}".format(*mock.server_address)

    return start


@pytest.mark.smoke
@pytest.mark.parametrize("answer", ANSWERS)
def test_a_server_that_talks_nonsense_ends_the_sweep(springclean, start_mock, answer):
    url = start_mock(answer)
    result = springclean.command("sweep", url, expect=None)
    assert result.status in (UNREACHABLE, INCOMPLETE)
    assert url.removeprefix("redis://") in result.stderr + result.stdout


@pytest.mark.all
@pytest.mark.parametrize(
    "answer", [name for name in ANSWERS if "huge" in name or "endless" in name]
)
def test_no_reply_takes_more_than_512_mb_of_address_space(release_springclean, start_mock, answer):
    limited = threading.Event()
    sweep = release_springclean.start_sweep(start_mock(answer, limited))
    resource.prlimit(sweep.pid, resource.RLIMIT_AS, (512 * MEGABYTE, 512 * MEGABYTE))
    limited.set()
    result = sweep.wait(expect=None)
    assert result.status in (UNREACHABLE, INCOMPLETE)
    assert "memory" not in result.stderr


WRONG_SHAPES = [
    b"$-1\r\n",
    b"*-1\r\n",
    b"*0\r\n",
    b"+OK\r\n",
    b":-5\r\n",
    b"$1\r\n0\r\n",
    b"*2\r\n:0\r\n*1\r\n*0\r\n",
    b"*2\r\n$1\r\n0\r\n*1\r\n$-1\r\n",
    b"-\x1b[2J\xff\r\n",
]


@pytest.mark.parametrize(
    "name",
    ["INFO", "CONFIG", "TIME", "SCAN", "SSCAN", "ZSCAN", "EXISTS", "PTTL", "MGET", "HMGET", "SREM"],
)
def test_a_reply_of_the_wrong_shape_harms_nothing_live(springclean, server, start_proxy, name):
    for layout in ("indexed", "reactive"):
        store = Store(server.client, layout=layout)
        store.live()
        store.live(interval=-1)
    live = snapshot(server)
    store.leak(kinds=KINDS)

    proxies = [start_proxy(server) for _ in WRONG_SHAPES]
    hooks = [p.answer(command(name), reply) for p, reply in zip(proxies, WRONG_SHAPES, strict=True)]
    for sweep in [springclean.start_sweep(proxy) for proxy in proxies]:
        result = sweep.wait(expect=None)
        assert result.status in (0, UNREACHABLE, INCOMPLETE)
        assert "\x1b" not in result.stdout + result.stderr
    assert any(hook.fired for hook in hooks)

    springclean.sweep(server)
    assert snapshot(server) == live


def test_the_daemon_carries_on_after_nonsense(springclean, server, store, proxy):
    store.live()
    garbled = [
        proxy.answer(command("PING"), b"HTTP/1.1 400 Bad Request\r\n", times=1),
        proxy.answer(command("PSUBSCRIBE"), b"*3\r\n:1\r\n:2\r\n*0\r\n", times=1),
        proxy.answer(command("SCAN"), b"*1\r\n" * 1000, times=1),
        proxy.answer(command("EXISTS"), b"*2147483647\r\n", times=1),
    ]
    with restored(server):
        leaked = store.leak()
        daemon = springclean.daemon(proxy, config={"sweep": {"interval": "1s"}})
        daemon.wait_for(lambda: not store.references(leaked), "a sweep that gets through")
        daemon.wait_for(server.client.pubsub_numpat, "a subscription")
        daemon.stop()
    assert all(hook.fired for hook in garbled)

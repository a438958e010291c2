"""Fixtures for the end-to-end tests, which run the real binary against real servers."""

import contextlib
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parent))
pytest.register_assert_rewrite("support")

from support import FLAVOURS, Program, Proxy, Server, Store, binary_path  # noqa: E402
from support.cluster import Cluster  # noqa: E402
from support.sentinel import Sentinels  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the tests marked 'all'")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--all"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("all")])
        items[:] = [i for i in items if not i.get_closest_marker("all")]


@pytest.fixture
def cleanup():
    """An ExitStack that is closed after the test."""
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture(
    params=[
        pytest.param(name, marks=[] if name == "system" else pytest.mark.all) for name in FLAVOURS
    ]
)
def flavour(request):
    """Repeats a test for each kind of server; `server` and `start_server` follow it."""
    return request.param


@pytest.fixture
def start(request, cleanup):
    """start(Cluster, replicas=1) starts a Server, Node, Cluster or Sentinels for one test."""

    def start(kind, **options):
        if "flavour" in request.fixturenames:
            options.setdefault("flavour", request.getfixturevalue("flavour"))
        return cleanup.enter_context(kind(**options))

    return start


@pytest.fixture
def start_server(start):
    """start_server(config=..., password=..., ...) takes the arguments of Server."""
    return lambda **options: start(Server, **options)


@pytest.fixture
def cluster(start):
    """Three primaries without replicas."""
    return start(Cluster)


@pytest.fixture
def sentinels(start):
    """A primary, a replica and three sentinels."""
    return start(Sentinels)


@pytest.fixture
def server(start_server):
    """An empty server with the events that Spring Session turns on."""
    return start_server(config={"notify-keyspace-events": "Egx"})


@pytest.fixture
def store(server):
    return Store(server.client)


@pytest.fixture
def start_proxy(cleanup):
    return lambda server: cleanup.enter_context(Proxy(server.port))


@pytest.fixture
def proxy(server, start_proxy):
    return start_proxy(server)


@pytest.fixture
def springclean(tmp_path, cleanup):
    """The build with sanitizers. Its daemons are stopped before any server is."""
    with Program(binary_path(), tmp_path) as program:
        yield program


@pytest.fixture
def release_springclean(tmp_path, cleanup):
    """The optimised build, for tests of size and memory. Mark them 'all'."""
    with Program(binary_path("release"), tmp_path) as program:
        yield program

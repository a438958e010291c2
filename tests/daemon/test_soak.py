"""A daemon that runs for long neither grows nor miscounts. SPRINGCLEAN_SOAK_S sets how long."""

import collections
import itertools
import json
import os
import signal
import statistics
import time
from pathlib import Path

import pytest

from support import Store, snapshot, wait_until
from support.cluster import Cluster
from support.daemons import Metrics

DURATION_S = int(os.environ.get("SPRINGCLEAN_SOAK_S", "20"))
RELOAD_EVERY = max(DURATION_S // 30, 5)  # in turns of about a second
FAIL_OVER_EVERY = max(DURATION_S // 60 - 1, 7)
SESSIONS_PER_TURN = 40
KINDS = ["sentinels", "index_members"]


def resources(pid):
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6, len(os.listdir(f"/proc/{pid}/fd"))


def churn(store, turn):
    """Half of the sessions expire in a moment, and the other half are gone without an event."""
    with store.batch():
        for number in range(SESSIONS_PER_TURN):
            session = store.names(f"user{(turn + number) % 100}")
            if number % 2:
                store.write_hash(session, ttl=3)
            store.leak(session.user, session.id, KINDS)


def fail_over_without_loss(cluster, primary):
    """Without the pause, our latest removals would be undone, and then audited twice."""
    (replica,) = cluster.replicas_of(primary)
    primary.call("CLIENT", "PAUSE", 600_000, "WRITE")
    replica.catch_up_with(primary)
    replica.call("CLUSTER", "FAILOVER", "TAKEOVER")
    wait_until(lambda: not primary.is_primary, "the old primary to step down")
    primary.call("CLIENT", "UNPAUSE")
    cluster.settle()
    primary.catch_up_with(replica)


def audited(path):
    totals = collections.Counter()
    for line in path.read_text().splitlines():
        entry = json.loads(line)
        totals[entry["action"], entry["kind"], entry["unconfirmed"]] += entry["count"]
    return totals


@pytest.mark.all
def test_resources_stay_flat_and_the_audit_equals_what_disappeared(
    release_springclean, start, tmp_path
):
    cluster = start(Cluster, replicas=1)
    store = Store(cluster.client)
    for number in range(100):
        store.live(f"user{number}", interval=DURATION_S + 7200)
    live = snapshot(*cluster.primaries)
    trail, metrics = tmp_path / "audit.jsonl", Metrics()
    config = {"settle": "1s", "sweep": {"interval": "10s", "pace": "5%"}} | metrics.config
    daemon = release_springclean.daemon(cluster, config=config | {"audit": {"file": str(trail)}})
    daemon.wait_for_sweeps()

    samples, events = [], collections.Counter()
    deadline = time.monotonic() + DURATION_S
    for turn in itertools.count(1):
        churn(store, turn)
        if turn % RELOAD_EVERY == 0:
            events["reloads"] += 1
            daemon.reconfigure({"sweep": {"events_per_second": 1000 + turn}})
            daemon.signal(signal.SIGHUP)
        if turn % FAIL_OVER_EVERY == 0:
            events["failovers"] += 1
            fail_over_without_loss(cluster, cluster.primaries[turn % 3])
        time.sleep(1)
        assert metrics.page
        samples.append(resources(daemon.pid))
        if time.monotonic() > deadline and turn > FAIL_OVER_EVERY:
            break

    wait_until(lambda: snapshot(*cluster.primaries) == live, "all garbage to go", 120)
    daemon.stop()
    quarter = len(samples) // 4
    early, late = (
        [statistics.median(column) for column in zip(*part, strict=True)]
        for part in (samples[quarter : 2 * quarter], samples[-quarter:])
    )
    totals = audited(trail)
    print(f"{turn} turns, {dict(events)}, MB and descriptors {early} then {late}, {dict(totals)}")
    assert late[0] < early[0] + 2
    assert late[1] <= early[1] + 4  # links come and go with failovers
    for kind in KINDS:
        confirmed = totals["removed", kind, False] - totals["put_back", kind, False]
        unconfirmed = totals["removed", kind, True]
        assert confirmed <= turn * SESSIONS_PER_TURN <= confirmed + unconfirmed

"""A busy application must not notice passes that run back to back at full pace.

The checks of each request and event are in src/driver/Load.java.
"""

import collections
import math
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from spring.application import Setup
from support import counts
from support.census import Census

pytestmark = pytest.mark.all

# Requests in all. They are made in rounds, each on a new server, with the setups taking turns.
OPERATIONS = int(os.environ.get("SPRINGCLEAN_LOAD_OPERATIONS", 100_000))
OPERATIONS_PER_ROUND = 25_000
SETUPS = [
    Setup("2.7.4", "Indexed", "Jdk"),
    Setup("3.5.7", "Indexed", "Jackson2"),
    Setup("4.1.0", "ReactiveIndexed", "Jackson3"),
    Setup("4.2.0", "Sorted", "Jackson3"),
]
ROUNDS = [
    SETUPS[seed % len(SETUPS)].param(seed)
    for seed in range(math.ceil(OPERATIONS / OPERATIONS_PER_ROUND))
]


@pytest.mark.parametrize(("setup", "seed"), ROUNDS)
def test_a_busy_application_loses_and_notices_nothing(
    setup, seed, server, start_application, release_springclean
):
    application = start_application(setup, [server])
    removed, passes = collections.Counter(), 0

    def sweep():
        return counts(release_springclean.sweep(server, "--events-per-second", 1_000_000))

    with ThreadPoolExecutor() as pool:
        work = pool.submit(application.work, OPERATIONS_PER_ROUND, seed)
        while not work.done():
            removed.update(sweep())
            passes += 1
    result = work.result()
    print(f"\n{'-'.join(setup)}: {result['counts']}, {passes} passes removed {dict(removed)}")
    assert removed["sentinels"] and removed["index_members"], "nothing was cleaned under load"
    assert result["unexpected_events"] == {}

    sweep()
    assert application.warnings() == []
    assert Census(server).garbage == set()
    sessions = collections.defaultdict(set)
    for visitor in result["live"]:
        assert application.user_of(visitor["id"]) == visitor["user"]
        sessions[visitor["user"]].add(visitor["id"])
    for user in sessions.keys() - {None}:
        assert application.sessions_of(user) == sessions[user]

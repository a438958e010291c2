"""On a cluster Spring hears the expiries of one node only, so most timed-out logins leak."""

import pytest

from spring.application import Setup
from spring.clock import skip_ahead
from support import wait_until
from support.census import Census
from support.cluster import Cluster
from support.store import GRACE_S

pytestmark = pytest.mark.all

LOGINS = 300
SHORT_S, LONG_S = 600, 7200
SETUPS = [Setup("2.7.4", "Indexed"), Setup("4.2.0", "Indexed"), Setup("3.5.7", "ReactiveIndexed")]


@pytest.mark.parametrize("setup", [setup.param() for setup in SETUPS])
def test_logins_leak_on_a_cluster_unless_springclean_runs(
    setup, cleanup, start_application, springclean
):
    cluster = cleanup.enter_context(Cluster(3, config={"notify-keyspace-events": "Egx"}))
    nodes = cluster.primaries
    application = start_application(setup, nodes)

    def log_in(count, timeout):
        users = [f"user{number % 30}" for number in range(count)]
        return {application.login(application.visit(timeout), user): user for user in users}

    def time_out(ids):
        skip_ahead(nodes, SHORT_S)
        sentinels = {id: f"spring:session:sessions:expires:{id}" for id in ids}
        audible = [id for id in ids if cluster.owner(sentinels[id]).client.pubsub_channels("*:del")]
        application.wait_for_event("Expired", audible)
        skip_ahead(nodes, SHORT_S + GRACE_S)

    def leaked(ids):
        return Census(*nodes).ids("index_members") & ids.keys()

    live = log_in(30, LONG_S)
    unguarded = log_in(LOGINS, SHORT_S)
    time_out(unguarded)
    print(f"\n{'-'.join(setup)}: {len(leaked(unguarded))} of {LOGINS} leak without springclean")
    assert len(leaked(unguarded)) > LOGINS / 2

    # Its first pass takes the old leaks. The next is an hour away, so events must do the rest.
    guarded = log_in(LOGINS, SHORT_S)
    warnings = application.warnings()
    daemon = springclean.daemon(cluster, config={"sweep": {"interval": "1h"}})
    daemon.wait_for_log("pass complete")
    assert leaked(unguarded) == set()
    time_out(guarded)
    wait_until(lambda: not leaked(guarded), lambda: f"{len(leaked(guarded))} leaks to go")

    assert Census(*nodes).ids("index_members") == live.keys()
    assert application.warnings() == warnings
    for id, user in live.items():
        assert application.sessions_of(user) == {id}

"""Spring Session itself leaks, in each of the ways it can, and a sweep undoes exactly that."""

import pytest

from spring.application import INDEXED, setups
from spring.clock import skip_ahead
from support import counts, snapshot, wait_until
from support.census import Census, by_kind
from support.store import GRACE_S

pytestmark = pytest.mark.all

USERS = ["alice", "zoë 😀", "a:b{c}*[d]"]
SHORT_S, LONG_S = 600, 7200


class Site:
    """An application with long sessions, which must outlast whatever happens to short ones."""

    def __init__(self, application, springclean):
        self.application = application
        self.setup = application.setup
        (self.server,) = application.servers
        self.springclean = springclean
        self.live = {application.visit(LONG_S, user): user for user in [*USERS, *USERS, None]}
        if self.setup.repository in INDEXED:
            application.wait_for_event("Created", self.live)
        self.without_leaks = snapshot(self.server)

    def short_logins(self):
        ids = [self.application.visit(SHORT_S, user) for user in USERS]
        self.application.wait_for_event("Created", ids)
        return ids

    def pass_timeout(self):
        skip_ahead([self.server], SHORT_S)

    def pass_grace(self):
        skip_ahead([self.server], SHORT_S + GRACE_S)

    def sweep(self):
        """Checks that just the garbage goes, unnoticed. Returns how much of each kind there was."""
        application, before = self.application, Census(self.server)
        noticed = application.events(), application.warnings()

        assert counts(self.springclean.sweep(self.server)) == by_kind(before.garbage)

        assert Census(self.server).items == before.items - before.garbage
        assert (application.events(), application.warnings()) == noticed
        assert {id: application.user_of(id) for id in self.live} == self.live
        if self.setup.repository in INDEXED:
            for user in USERS:
                expected = {id for id, owner in self.live.items() if owner == user}
                assert application.sessions_of(user) == expected
        return by_kind(before.garbage)

    def clean_up(self):
        """Like sweep, and the store must end as if only the long sessions had ever been.

        Buckets are left out of the result: which of them lack a TTL depends on the minute.
        """
        removed = self.sweep()
        assert snapshot(self.server) == self.without_leaks
        return {kind: count for kind, count in removed.items() if kind != "bucket_members"}


@pytest.fixture
def open_site(setup, server, start_application, springclean):
    return lambda **options: Site(start_application(setup, [server], **options), springclean)


def unheard(setup, sessions):
    """What that many logins leave behind if their end goes unheard."""
    kinds = {
        "Indexed": ["index_members"],
        "Sorted": ["index_members", "expiration_members"],
        "ReactiveIndexed": ["index_members", "expiration_members", "index_lists"],
    }
    return dict.fromkeys(kinds[setup.repository], sessions)


@pytest.mark.parametrize("setup", setups(with_json=True))
def test_live_sessions_are_left_alone_but_a_lost_ttl_is_restored(open_site, server, springclean):
    site = open_site()
    key = f"spring:session:sessions:{next(iter(site.live))}"
    server.client.persist(key)

    assert counts(springclean.sweep(server), "repaired") == {"session_ttls": 1}

    assert LONG_S < server.client.ttl(key) <= LONG_S + GRACE_S
    assert site.clean_up() == {}


@pytest.mark.parametrize("setup", setups([*INDEXED, "Reactive"]))
def test_a_session_that_never_expires_is_left_alone(open_site, server, springclean):
    site = open_site()
    id = site.application.visit(-1, "immortal")
    site.application.events()  # From 3.4 on, the servlet handler takes this save for a logout.
    before = snapshot(server)

    springclean.sweep(server)

    assert snapshot(server) == before
    assert site.application.user_of(id) == "immortal"


@pytest.mark.parametrize("setup", setups(INDEXED, with_json=True))
def test_timeouts_while_the_application_is_down(open_site, setup):
    site = open_site()
    ids = site.short_logins()
    site.application.stop()
    site.pass_timeout()
    site.pass_grace()
    site.application.start()

    assert site.clean_up() == unheard(setup, len(ids))


@pytest.mark.parametrize("setup", setups(INDEXED))
def test_timeouts_while_notifications_are_off(open_site, setup, server):
    site = open_site()
    ids = site.short_logins()
    server.client.config_set("notify-keyspace-events", "")
    site.pass_timeout()
    site.pass_grace()

    assert site.clean_up() == unheard(setup, len(ids))


@pytest.mark.parametrize("setup", setups(INDEXED))
def test_the_id_change_at_login(open_site, setup):
    site = open_site()
    application = site.application
    ids = [application.login(application.visit(SHORT_S), "newcomer") for _ in range(3)]
    site.pass_timeout()
    application.wait_for_event("Expired", ids)
    site.pass_grace()

    keeps_old_id = setup.repository == "ReactiveIndexed" and setup.release != "4.2.0"
    assert site.clean_up() == ({"expiration_members": len(ids)} if keeps_old_id else {})


@pytest.mark.parametrize("setup", setups(["Indexed", "Sorted"]))
def test_logout_under_save_mode_always(open_site, setup):
    site = open_site(save_mode="ALWAYS", slow_logout=True)
    ids = site.short_logins()
    for id in ids:
        site.application.logout(id)
    assert site.sweep() == {}, "the hashes have their five minutes of grace"
    site.pass_grace()

    assert site.clean_up() == unheard(setup, len(ids))


@pytest.mark.parametrize("setup", setups(["Indexed"], with_json=True))
def test_buckets_that_are_written_once(open_site, setup, server):
    site = open_site()
    timeouts = range(120, SHORT_S, 120)
    for timeout in timeouts:
        site.application.visit(timeout)
    site.application.stop()
    site.pass_timeout()
    site.pass_grace()
    site.application.start()

    sets_ttl_first = setup.release not in ("2.7.4", "3.3.7")
    assert site.sweep() == ({"bucket_members": len(timeouts)} if sets_ttl_first else {})
    assert snapshot(server) == site.without_leaks


@pytest.mark.parametrize("setup", setups(INDEXED))
def test_eviction(open_site, server):
    site = open_site()
    ids = {site.application.visit(SHORT_S, "hoarder", payload=100_000) for _ in range(20)}
    site.application.wait_for_event("Created", ids)
    client = server.client
    client.config_set("maxmemory-policy", "volatile-ttl")
    client.config_set("maxmemory-samples", 64)
    client.config_set("maxmemory", server.info()["used_memory"] - 500_000)
    wait_until(lambda: ids - Census(server).ids(), "a session to be evicted")
    client.config_set("maxmemory", "1gb")
    evicted = ids - Census(server).ids()

    assert site.sweep()["index_members"] == len(evicted)

    assert site.application.sessions_of("hoarder") == ids - evicted
    assert Census(server).ids("index_members") & ids == ids - evicted

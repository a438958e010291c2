"""ttl_rules give other people's keys a TTL."""

import pytest

from support import JDK, LAYOUTS, Store, command, counts, restored

DAY = 86400
# Far more than a test takes, and far less than the differences that the tests look for.
SLACK = 600


def rules(*entries):
    return {"ttl_rules": [{"jitter": "0%"} | entry for entry in entries]}


def about(seconds):
    return pytest.approx(seconds, abs=SLACK)


def test_the_first_matching_rule_gives_keys_of_any_type_their_ttl(flavour, springclean, server):
    client = server.db(2)
    client.set("cache:page:1", "x")
    client.hset(b"cache:\xff\0", "field", "x")
    client.rpush("cache:list", "x")
    client.set("cachet", "x")
    config = rules({"match": "cache:page:*", "ttl": "1d"}, {"match": "cache:*", "ttl": "7d"})
    assert counts(springclean.sweep(server, config=config), "repaired") == {"rule_ttls": 3}
    assert client.ttl("cache:page:1") == about(DAY)
    assert client.ttl(b"cache:\xff\0") == client.ttl("cache:list") == about(7 * DAY)
    assert client.ttl("cachet") == -1


@pytest.mark.parametrize("glob", ["a?c", "a[b-d]c", "a[^b]c", "a\\*c", "*c", "a*", "[a]\\[*"])
def test_a_rule_matches_what_redis_would(springclean, server, glob):
    keys = [b"abc", b"adc", b"a*c", b"ac", b"abbc", b"Abc", b"a[c", b"a\nc", b"x"]
    server.client.mset(dict.fromkeys(keys, "x"))
    springclean.sweep(server, config=rules({"match": glob, "ttl": "1d"}))
    assert {key for key in keys if server.client.ttl(key) > 0} == set(server.client.keys(glob))


@pytest.mark.parametrize(("shorten", "long_ttl"), [(False, 30 * DAY), (True, DAY)])
def test_a_ttl_is_never_lengthened_and_shortened_only_on_request(
    flavour, springclean, server, shorten, long_ttl
):
    server.client.set("cache:long", "x", ex=30 * DAY)
    server.client.set("cache:short", "x", ex=3600)
    config = rules({"match": "cache:*", "ttl": "1d", "shorten": shorten})
    assert springclean.sweep(server, config=config)["repaired"]["rule_ttls"] == int(shorten)
    assert server.client.ttl("cache:long") == about(long_ttl)
    assert server.client.ttl("cache:short") == about(3600)


@pytest.mark.all
def test_rules_work_without_scripts_from_redis_7(springclean, start_server):
    server = start_server(flavour="redis-8")
    server.client.mset({"cache:1": "x", "page:1": "x"})
    server.client.set("cache:2", "x", ex=30 * DAY)
    server.client.set("page:2", "x", ex=30 * DAY)
    server.call("ACL", "SETUSER", "default", "-@scripting")
    config = rules(
        {"match": "cache:*", "ttl": "1d"}, {"match": "page:*", "ttl": "2d", "shorten": True}
    )
    springclean.sweep(server, config=config)
    ttls = [server.client.ttl(key) for key in ("cache:1", "cache:2", "page:1", "page:2")]
    assert ttls == about([DAY, 30 * DAY, 2 * DAY, 2 * DAY])


def test_jitter_spreads_the_ttls_and_a_second_pass_leaves_them(springclean, server):
    keys = [f"cache:{n}" for n in range(300)]
    server.client.mset(dict.fromkeys(keys, "x"))
    config = rules({"match": "cache:*", "ttl": "10d", "jitter": "10%", "shorten": True})
    springclean.sweep(server, config=config)
    ttls = [server.client.ttl(key) for key in keys]
    assert 9 * DAY - SLACK <= min(ttls) < 9.5 * DAY
    assert 10.5 * DAY < max(ttls) <= 11 * DAY
    assert counts(springclean.sweep(server, config=config), "repaired") == {}


def test_a_ttl_that_the_application_sets_meanwhile_stands(flavour, springclean, server, proxy):
    server.client.set("cache:1", "x")
    write = command("EVAL", "EVALSHA", "PEXPIRE", "EXPIRE", containing="cache:1")
    hook = proxy.before(write, lambda: server.client.expire("cache:1", 30 * DAY))
    summary = springclean.sweep(proxy, config=rules({"match": "cache:*", "ttl": "1d"}))
    assert hook.fired
    assert counts(summary, "repaired") == {}
    assert server.client.ttl("cache:1") == about(30 * DAY)


def test_no_rule_touches_spring_sessions_in_any_namespace_or_our_own_keys(springclean, server):
    for layout in LAYOUTS:
        for namespace in ("spring:session", "store:session"):
            Store(server.client, namespace, layout=layout).live(interval=-1)
    Store(server.client, "shop").leak()
    server.client.hset(f"spring:session:{Store.new_id()}", "session:creationTime", JDK.long(1))
    server.client.set("springclean:something", "x")
    server.client.set("stock", "x", ex=30 * DAY)
    with restored(server):
        config = rules({"match": "s*", "ttl": "1d", "shorten": True})
        assert counts(springclean.sweep(server, config=config), "repaired") == {"rule_ttls": 1}
    assert server.client.ttl("springclean:something") == -1


def test_a_rule_reaches_other_keys_under_a_plain_namespace(springclean, server):
    keys = ["shop:cart:42", "shop:cart42", "shop:index:books"]
    for key in keys:
        server.client.set(key, "x")
    redissons = f"shop:{Store.new_id()}"
    server.client.hset(redissons, "session:creationTime", 1)
    config = {"namespaces": ["shop"], "ttl_rules": [{"match": "shop:*", "ttl": "1d"}]}
    springclean.sweep(server, config=config)
    assert [key for key in [*keys, redissons] if server.client.ttl(key) == -1] == [redissons]


def test_denied_rule_keys_do_not_end_the_cleaning_of_sessions(springclean, server, store):
    store.fill_leaks(2000)
    store.fill_others("cache:", 100_000)
    server.add_user("limited", "pw", "+@all ~spring:session:* ~springclean:* &*")
    config = {"ttl_rules": [{"match": "cache:*", "ttl": "1d"}]}
    url = f"redis://limited:pw@{server.address}"
    summary = springclean.sweep(url, config=config, expect=None)
    assert counts(summary) == {"sentinels": 2000, "index_members": 2000}, summary["problems"]

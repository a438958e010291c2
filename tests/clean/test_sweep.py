"""A sweep removes every dead reference, and nothing else."""

import signal

import pytest

from support import (
    JDK,
    JSON,
    KINDS,
    LAYOUTS,
    PLAIN,
    Monitor,
    Store,
    command,
    counts,
    restored,
    snapshot,
)

every_encoding = pytest.mark.parametrize("encoding", [JDK, JSON, PLAIN], ids=lambda e: e.name)


def write_other_peoples_keys(client):
    stray_id = Store.new_id()
    client.set("cache:page:1", "html")
    client.set(f"other:sessions:expires:{stray_id}", "")
    client.sadd("other:index:alice", JDK.string(stray_id))
    client.sadd("spring:session:favourites", JDK.string(stray_id))
    client.sadd("spring:sessions:index:alice", JDK.string(stray_id))
    client.zadd("leaderboard", {stray_id: 1})
    client.rpush(b"queue:\xff\0", "job")


@pytest.mark.smoke
def test_a_mixed_store_is_left_with_exactly_its_live_data(flavour, springclean, server):
    stores = [
        Store(server.db(database), namespace, encoding, layout)
        for database in (0, 5)
        for namespace in ("spring:session", "shop:session")
        for encoding in (JDK, JSON, PLAIN)
        for layout in LAYOUTS
    ]
    for store in stores:
        write_other_peoples_keys(store.client)
        store.live("alice")
        store.live(None)
    with restored(server):
        for store in stores:
            store.leak("alice")
            store.leak("bob")
        before = snapshot(server)
        names = ("-n", "spring:session", "-n", "shop:session")
        dry = springclean.sweep(server, *names, "--dry-run")
        assert snapshot(server) == before
        real = springclean.sweep(server, *names)

    leaked = {kind: 2 * sum(kind in LAYOUTS[store.layout] for store in stores) for kind in KINDS}
    assert counts(real) == counts(dry) == leaked
    assert (real["complete"], real["problems"], real["dry_run"]) == (True, [], False)
    assert {(row["name"], row["database"]): counts(row) for row in real["namespaces"]} == {
        (name, database): {kind: count // 4 for kind, count in leaked.items()}
        for name in names[1::2]
        for database in (0, 5)
    }
    own_keys = server.client.keys("springclean:*")
    assert [key for key in own_keys if server.client.ttl(key) == -1] == []


@every_encoding
@pytest.mark.parametrize("kind", KINDS)
def test_a_reference_goes_only_if_its_hash_is_missing(springclean, server, kind, encoding):
    store = Store(server.client, encoding=encoding)
    # The same reference, as old and as lacking in TTL, in the same collection.
    store.write_hash(store.leak(kinds=[kind]))
    with restored(server):
        store.leak(kinds=[kind])
        assert counts(springclean.sweep(server)) == {kind: 1}


def test_an_empty_server_is_a_complete_pass(springclean, server):
    with restored(server):
        summary = springclean.sweep(server)
    assert (summary["complete"], summary["scanned_keys"], counts(summary)) == (True, 0, {})


def test_a_session_in_its_grace_period_keeps_its_references(springclean, server, store):
    session = store.live()
    store.expire_now(session.sentinel)
    with restored(server):
        assert counts(springclean.sweep(server)) == {}


def test_a_bucket_with_a_ttl_is_left_to_expire(springclean, server, store):
    session = store.leak(kinds=["bucket_members"])
    server.client.expire(session.bucket, 3600)
    with restored(server):
        assert counts(springclean.sweep(server)) == {}


def test_a_bucket_may_hold_bare_ids(springclean, server, store):
    live, dead = store.live(), store.names()
    server.client.sadd(dead.bucket, live.member)
    with restored(server):
        server.client.sadd(dead.bucket, dead.member)
        assert counts(springclean.sweep(server)) == {"bucket_members": 1}


def test_an_expiration_member_goes_only_once_its_time_is_past(springclean, server, store):
    now_ms = server.client.time()[0] * 1000
    early = store.names()
    server.client.zadd(early.expirations, {early.member: now_ms + 3_600_000})
    server.client.zadd(early.expirations, {store.names().member: "+inf"})
    with restored(server):
        for score in (now_ms - 1000, 1, 0, -1):
            server.client.zadd(early.expirations, {store.names().member: score})
        assert counts(springclean.sweep(server)) == {"expiration_members": 4}


def test_an_index_list_is_not_followed_to_other_keys(springclean, server, store):
    dead = store.names()
    server.client.sadd("wishlist", dead.member)
    with restored(server):
        server.client.sadd(dead.index_list, JDK.string("wishlist"))
        assert counts(springclean.sweep(server)) == {"index_lists": 1}


def test_keys_of_another_type_are_not_ours(flavour, springclean, server, store):
    dead = store.names()
    server.client.hset(dead.sentinel, "field", "value")
    server.client.sadd(store.names().sentinel, dead.member)
    server.client.zadd(dead.index, {dead.member: 1})
    server.client.rpush(dead.bucket, dead.bucket_member)
    server.client.sadd(dead.expirations, dead.member)
    server.client.set(dead.index_list, "text")
    server.client.set(store.names().hash, "text")
    with restored(server):
        store.leak("bob", kinds=["sentinels", "index_members"])
        summary = springclean.sweep(server)
    assert counts(summary) == {"sentinels": 1, "index_members": 1}
    assert summary["complete"]


def test_large_collections_are_cleaned_across_many_slices(flavour, springclean, server):
    store = Store(server.client, layout="sorted")
    store.fill_live(300, users=1)
    with store.batch():
        for _ in range(200):
            store.write_hash(store.leak(kinds=["bucket_members", "expiration_members"]))
    with restored(server):
        with store.batch():
            for _ in range(2500):
                store.leak("user0", kinds=KINDS[:4])
        dry = springclean.sweep(server, "--dry-run")
        assert counts(springclean.sweep(server)) == counts(dry) == dict.fromkeys(KINDS[:4], 2500)


def test_a_hash_in_another_database_keeps_nothing(springclean, server, store):
    session = Store(server.db(1)).live()
    with restored(server):
        store.leak(id=session.id)
        assert counts(springclean.sweep(server)) == dict.fromkeys(LAYOUTS["indexed"], 1)


@pytest.mark.parametrize(
    ("path", "config", "cleaned"),
    [
        ("", {}, {0, 3, 15}),
        ("/0", {}, {0}),
        ("/3", {}, {3}),
        ("", {"databases": [0, 15]}, {0, 15}),
    ],
)
def test_every_database_is_cleaned_unless_some_are_named(
    springclean, server, path, config, cleaned
):
    for database in (0, 3, 15):
        Store(server.db(database)).leak()
    springclean.sweep(server.url + path, config=config)
    assert {database for database, _ in snapshot(server)} == {0, 3, 15} - cleaned


@pytest.mark.smoke
def test_a_unix_socket_and_a_password_work(springclean, start_server):
    server = start_server(unix_socket=True, password="p@ss w/rd")
    store = Store(server.client)
    store.live()
    for target, env in (
        (server.url, {}),
        (f"unix://{server.socket_path}", {"REDISCLI_AUTH": server.password}),
    ):
        with restored(server):
            store.leak()
            springclean.sweep(target, env=env)


def test_a_dry_run_sends_no_write_at_all(flavour, springclean, server, store):
    store.live()
    store.leak(kinds=KINDS)
    store.write_hash(store.names(), ttl=None)
    store.write_hash(store.names(), {"lastAccessedTime": JDK.long(1)}, ttl=None)
    server.client.set("cache:1", "x")
    config = {"remove_partial_sessions": True, "ttl_rules": [{"match": "cache:*", "ttl": "1d"}]}

    with Monitor(server) as monitor:
        dry = springclean.sweep(server, "--dry-run", config=config)
    assert monitor.writes == []
    assert monitor.named("PUBLISH", "MULTI", "SCRIPT") == []

    real = springclean.sweep(server, config=config)
    assert dry["dry_run"]
    assert counts(dry) == counts(real) == dict.fromkeys([*KINDS, "partial_sessions"], 1)
    assert dry["repaired"] == real["repaired"] == {"session_ttls": 1, "rule_ttls": 1}


def test_ctrl_c_ends_the_pass_with_a_true_summary(springclean, server, store, proxy):
    store.fill_live(50)
    live = snapshot(server)
    store.fill_leaks(5000, users=5000)
    # Without scripts, emptying this many indexes within the budget would take most of an hour.
    server.call("ACL", "SETUSER", "default", "-@scripting")
    first_removal = proxy.after(command("RENAME", "SREM"))
    sweep = springclean.start_sweep(proxy, "--events-per-second", "2")
    first_removal.wait()
    sweep.signal(signal.SIGINT)
    summary = sweep.wait(expect=75).json

    left = snapshot(server)
    assert not summary["complete"]
    assert summary["problems"]
    assert live.keys() <= left.keys()
    assert summary["removed"]["sentinels"] == 5050 - sum(b":expires:" in key for _, key in left)


def test_a_huge_string_named_like_a_sentinel_blocks_nothing(springclean, server, store):
    sessions = [store.leak(kinds=["sentinels", "index_members"]) for _ in range(20)]
    server.client.setrange(store.names().sentinel, 70_000_000, "x")
    summary = springclean.sweep(server, expect=None)
    assert not any(map(store.references, sessions)), summary["problems"]


def test_an_idle_link_that_the_server_closes_voids_no_look(springclean, start_server):
    server = start_server(config={"timeout": 1})
    Store(server.db(3)).leak(kinds=["index_members"])
    summary = springclean.sweep(server, config={"settle": "3s"}, expect=None)
    assert counts(summary) == {"index_members": 1}, summary["problems"]

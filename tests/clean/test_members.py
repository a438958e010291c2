"""A member is removed only if it names a session id beyond doubt."""

import gzip

import pytest

from support import JDK, JSON, PLAIN, Store, counts, restored

AN_ID = "33fdd1b6-b496-4b33-9f7d-df96679d32fe"
UNREADABLE = {
    "empty": b"",
    "kryo": b"\x03\x01" + AN_ID[:-1].encode() + bytes([ord(AN_ID[-1]) | 0x80]),
    "jsonb": b"m" + AN_ID.encode(),
    "gzip": gzip.compress(JDK.string(AN_ID), mtime=0),
    "cut short": JDK.string(AN_ID)[:-1],
    "bytes left over": JDK.string(AN_ID) + b"x",
    "java number": JDK.long(7),
    "open quote": JSON.string(AN_ID)[:-1],
    "json array": b'["java.lang.String","%s"]' % AN_ID.encode(),
    "prefixed": b"v2:" + AN_ID.encode(),
    "control bytes": b"a\0b\n",
}


@pytest.mark.parametrize("custom_ids", [False, True])
def test_members_that_cannot_be_read_are_kept_and_counted(springclean, server, store, custom_ids):
    server.client.sadd(store.index_key("alice"), *UNREADABLE.values())
    with restored(server):
        store.leak(kinds=["index_members"])
        summary = springclean.sweep(server, config={"custom_ids": custom_ids})
    assert counts(summary) == {"index_members": 1}
    assert counts(summary, "kept") == {"unrecognised_members": len(UNREADABLE)}


@pytest.mark.parametrize("encoding", [JDK, JSON], ids=lambda e: e.name)
@pytest.mark.parametrize(
    "id",
    ["short", "with:colon", 'quote"\\', "é\0😀", "{tag}*[", "expires:x", "x:idx", "L" * 70_000],
    ids=lambda id: ascii(id[:12]),
)
def test_a_serialized_id_may_be_any_text(springclean, server, encoding, id):
    store = Store(server.client, encoding=encoding)
    # Were the live id decoded wrongly, its hash would seem to be missing.
    store.write_hash(store.leak(id=id, kinds=["index_members", "bucket_members"]))
    with restored(server):
        store.leak(id="dead " + id, kinds=["index_members", "bucket_members"])
        assert counts(springclean.sweep(server)) == {"index_members": 1, "bucket_members": 1}


@pytest.mark.parametrize("layout", ["indexed", "reactive", "operator"])
def test_a_user_name_may_be_any_bytes(springclean, server, layout):
    store = Store(server.client, layout=layout)
    users = ["", "a:b", "x:idx", "{x}", "*?[\\", "é😀", "a\r\nb", b"\xff\0\xfe", "u" * 5000]
    for user in users:
        store.live(user)
    with restored(server):
        for user in users:
            store.leak(user, kinds=["index_members"])
        assert counts(springclean.sweep(server)) == {"index_members": len(users)}


def test_plain_text_is_not_an_id_by_default(springclean, server):
    store = Store(server.client, encoding=PLAIN)
    store.live()
    store.leak(id="token-1", kinds=["index_members"])
    with restored(server):
        summary = springclean.sweep(server)
    assert counts(summary, "kept") == {"unrecognised_members": 1}


def test_custom_ids_makes_plain_text_an_id(springclean, server):
    store = Store(server.client, encoding=PLAIN)
    store.write_hash(store.names(id="token-2"))
    with restored(server):
        store.leak(id="token-1", kinds=["index_members"])
        summary = springclean.sweep(server, config={"custom_ids": True})
    assert (counts(summary), counts(summary, "kept")) == ({"index_members": 1}, {})


def test_one_custom_id_that_names_a_hash_vouches_for_the_rest_however_late(springclean, server):
    store = Store(server.client, encoding=PLAIN)
    other = Store(server.client, "other:session", PLAIN)
    other.leak(id="token-0", kinds=["index_members"])
    store.live("witness", id="token-live")
    with restored(server):
        # Among so many sets, plenty are scanned before the witness.
        with store.batch():
            for n in range(3000):
                store.leak(f"user{n}", id=f"token-{n}", kinds=["index_members"])
        options = ("-n", store.namespace, "-n", other.namespace, "--events-per-second", "100000")
        dry = springclean.sweep(server, *options, "--dry-run")
        real = springclean.sweep(server, *options)
    assert counts(real) == counts(dry) == {"index_members": 3000}
    assert counts(real, "kept") == counts(dry, "kept") == {"unrecognised_members": 1}


def test_serialized_text_in_a_short_named_index_is_not_certainly_an_id(springclean, server):
    store = Store(server.client, layout="operator")
    server.client.sadd(store.index_key("roles"), JDK.string("admin"), JSON.string("editor"))
    with restored(server):
        store.leak("roles", kinds=["index_members"])
        summary = springclean.sweep(server)
    assert counts(summary, "kept") == {"unrecognised_members": 2}


def write_redisson_session(store, alive):
    session = store.names()
    store.send("SET", session.sentinel, JDK.string(""), *(["EX", 1800] if alive else []))
    store.send("SADD", session.index, session.id)
    if alive:
        store.send("HSET", store.key(session.id), "session:creationTime", JDK.long(1))
    return session


def test_redissons_hash_keeps_its_references(springclean, server, store):
    for _ in range(5):
        write_redisson_session(store, alive=True)
    with restored(server):
        write_redisson_session(store, alive=False)
        summary = springclean.sweep(server)
    assert counts(summary) == {"sentinels": 1, "index_members": 1}
    assert counts(summary, "repaired") == counts(summary, "kept") == {}


def test_where_redisson_is_in_use_its_hash_keeps_references_of_any_form(springclean, server, store):
    session = store.leak()
    store.send("HSET", store.key(session.id), "session:creationTime", JDK.long(1))
    with restored(server):
        store.leak()
        springclean.sweep(server)

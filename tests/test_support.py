"""The other tests trust these tools to notice things, so show that they do."""

import pytest
import redis

from support import JDK, EventRecorder, Monitor, Program, Store, command, snapshot


def test_the_jdk_encoding_is_what_java_writes():
    assert JDK.string("é\0😀").hex() == "aced000574000ac3a9c080eda0bdedb880"
    assert JDK.long(1767225600123).hex() == (
        "aced00057372000e6a6176612e6c616e672e4c6f6e673b8be490cc8f23df0200014a000576616c756578720010"
        "6a6176612e6c616e672e4e756d62657286ac951d0b94e08b02000078700000019b76daa87b"
    )
    assert JDK.integer(1800).hex() == (
        "aced0005737200116a6176612e6c616e672e496e746567657212e2a0a4f781873802000149000576616c756578"
        "7200106a6176612e6c616e672e4e756d62657286ac951d0b94e08b020000787000000708"
    )


def test_a_snapshot_sees_members_and_ttls_in_every_database(flavour, server):
    store = Store(server.db(3), layout="reactive")
    session = store.live()
    store.fill_live(5)
    store.fill_leaks(5)
    seen = [snapshot(server)]
    server.client.set("springclean:lease", "x")
    server.restart()
    assert snapshot(server) == seen[0]
    for change in (("PERSIST", session.hash), ("SADD", session.index, "x")):
        store.send(*change)
        assert snapshot(server) not in seen
        seen.append(snapshot(server))


def test_recorders_see_events_and_writes_inside_scripts(flavour, server):
    key = b'a "\xff\n\\'
    server.client.set(key, 1)
    with EventRecorder(server) as recorder, Monitor(server) as monitor:
        server.client.get(key)
        server.client.eval("redis.call('unlink', KEYS[1])", 1, key)
    assert recorder.keys("del") == [key]
    assert [(write.name, write.arguments) for write in monitor.writes] == [("UNLINK", [key])]


def test_a_replica_follows_its_primary(flavour, server, store, start_server):
    replica = start_server().follow(server)
    store.live()
    replica.catch_up_with(server)
    assert snapshot(replica) == snapshot(server) != {}


def test_proxy_hooks_run_between_pipelined_commands(server, proxy):
    seen = []
    proxy.before(command("INCR"), lambda: seen.append(server.client.get("n")), skip=1)
    proxy.after(command("INCR"), lambda: seen.append(server.client.get("n")), skip=2)
    proxy.answer(command("INCR"), b":-7\r\n", skip=3, times=1)
    pipe = redis.Redis(proxy.host, proxy.port).pipeline(transaction=False)
    for _ in range(5):
        pipe.execute_command("INCR", "n")
    assert pipe.execute() == [1, 2, 3, -7, 4]
    assert seen == [b"1", b"3"]


def test_a_sanitizer_report_fails_the_test_whatever_the_status(tmp_path):
    shell = tmp_path / "sh"
    shell.symlink_to("/bin/sh")
    with pytest.raises(AssertionError, match="crashed"), Program(shell, tmp_path) as program:
        program.start("-c", "echo ERROR: LeakSanitizer >&2").process.wait()

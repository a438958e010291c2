"""Managed services, imitated by taking from a real server the commands that their makers list as
blocked. None of the services themselves is involved."""

import collections
import re
import signal

import pytest

from support import EventRecorder, Store, counts
from support.cluster import Cluster
from support.litter import Litter
from support.node import Node

SCRIPTS = ["EVAL", "EVALSHA", "SCRIPT"]
# Whether it is a cluster, and what it lacks.
SERVICES = {
    "elasticache": (False, ["CONFIG", "DEBUG"]),
    "elasticache-serverless": (
        True,
        ["CONFIG", "PSUBSCRIBE", "MEMORY", "OBJECT", "WAIT", "SLOWLOG", "WATCH"],
    ),
    "memorystore": (False, ["CONFIG", "OBJECT", "CLUSTER", "COMMAND", "ACL", "CLIENT"]),
    "redis-enterprise": (False, ["ROLE", "ASKING", "WAIT", "CLUSTER", "SELECT"]),
    "barest": (False, ["CONFIG", "CLIENT", "ROLE", "PSUBSCRIBE", "SUBSCRIBE", *SCRIPTS]),
}


def without(commands):
    return {"rename-command": [f'{command} ""' for command in commands]}


def repeated_warnings(daemon):
    said = collections.Counter(daemon.lines("warning|refuse|cannot"))
    return [line for line, count in said.items() if count > 1]


@pytest.mark.parametrize("service", SERVICES)
def test_every_command_works_without_what_a_service_blocks(springclean, start, service):
    is_cluster, blocked = SERVICES[service]
    options = {"config": without(blocked)}
    target = start(Cluster, primaries=1, **options) if is_cluster else start(Node, **options)
    litter = Litter(target)
    leaked = litter.drop()

    doctor = springclean.command("doctor", target, "--json", expect=None)
    assert doctor.status in (0, 1) and doctor.json["findings"]
    assert springclean.command("report", target, "--json").json["session_keys"] > 0
    springclean.command("explain", target, litter.leaks[0].id)
    assert counts(springclean.sweep(target)) == leaked
    litter.assert_gone()

    litter.drop()
    daemon = springclean.daemon(target, config={"sweep": {"interval": "1s"}})
    daemon.wait_for(litter.is_gone, "the leaks to go")
    daemon.wait_for_sweeps(2)
    for command in ("status", "pause", "resume"):
        springclean.command(command, target)
    daemon.stop()
    assert repeated_warnings(daemon) == []


def test_a_service_that_answers_noperm_is_cleaned_too(springclean, start):
    node = start(Node)
    url = node.add_user("cleaner", "secret", "~* &* +@all -config -client -role -@scripting")
    litter = Litter(node)
    leaked = litter.drop()
    assert counts(springclean.sweep(url)) == leaked
    litter.assert_gone()


def test_without_psubscribe_events_are_heard_by_channel(springclean, start):
    node = start(Node, config=without(["PSUBSCRIBE", "CONFIG"]))
    daemon = springclean.daemon(node).wait_for_sweeps()
    daemon.wait_for(node.client.pubsub_channels, "a subscription")
    store = Store(node.client, layout="operator")
    session = store.live(interval=-1)
    node.client.pexpire(session.hash, 200)
    daemon.wait_for(lambda: not node.client.exists(session.sentinel), "the watcher to clean")


def test_without_any_subscription_that_is_said_once_and_sweeps_go_on(springclean, start):
    node = start(Node, config=without(["PSUBSCRIBE", "SUBSCRIBE"]))
    litter = Litter(node)
    daemon = springclean.daemon(node).wait_for_sweeps()
    daemon.wait_for_log("SUBSCRIBE")
    for _ in range(2):
        litter.drop()
        daemon.signal(signal.SIGUSR1)
        daemon.wait_for(litter.is_gone, "the leaks to go")
    assert len(daemon.lines("SUBSCRIBE")) == 1


def test_without_config_events_are_taken_to_be_on(springclean, start):
    node = start(Node, config=without(["CONFIG"]))
    leaked = Litter(node).drop()
    with EventRecorder(node) as recorder:
        assert counts(springclean.sweep(node)) == leaked
    assert recorder.keys("rename_from")
    assert not [key for key in recorder.keys("del") if b":expires:" in key]


def test_without_rename_sentinels_are_kept_and_that_is_said(springclean, start):
    node = start(Node, config=without(["RENAME", "RENAMENX"]))
    litter = Litter(node)
    leaked = litter.drop()
    del leaked["sentinels"]

    result = springclean.command("sweep", node, "--json", expect=75)

    assert counts(result.json) == leaked
    assert "RENAME" in str(result.json["problems"])
    assert all(node.client.exists(leak.sentinel) for leak in litter.leaks)


def test_without_scripts_a_hash_that_lacks_a_ttl_is_only_reported(springclean, start):
    node = start(Node, config=without(SCRIPTS))
    store = Store(node.client)
    session = store.write_hash(store.names(), ttl=None)
    store.leak(kinds=["index_members"])

    result = springclean.command("sweep", node, "--json", expect=None)

    assert (counts(result.json), counts(result.json, "repaired")) == ({"index_members": 1}, {})
    assert node.client.ttl(session.hash) == -1
    assert re.search("EVAL|script", result.stdout + result.stderr)

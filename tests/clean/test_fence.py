"""A node of a cluster can say in good faith that a live session does not exist. Each case here is
shown twice: springclean keeps the session's references, and a build without the fence does not."""

import pytest

from support import Store, counts, snapshot, wait_until
from support.cluster import Cluster, slot_of
from support.litter import session_on
from support.mutant import mutant


@pytest.fixture
def unfenced(tmp_path, cleanup):
    edit = ("if (!topology->is_cluster ||", "if (true ||")
    return cleanup.enter_context(mutant(tmp_path, "clean/reap/fence.c", *edit))


def log_in(cluster, hash_node, index_node):
    names = session_on(cluster, hash_node, index_node)
    return Store(cluster.client).live(names.user, names.id)


def test_a_deposed_primary_condemns_nothing_on_other_nodes(springclean, unfenced, start):
    cluster = start(Cluster, replicas=1)
    deposed, bystander, _ = cluster.primaries
    [successor] = cluster.replicas_of(deposed)
    cluster.cut_off(deposed)
    cluster.fail_over(successor, without=[deposed])
    session = log_in(cluster, successor, bystander)
    expected = snapshot(*cluster.primaries)
    assert deposed.is_primary and not deposed.client.exists(session.hash)
    # Whichever node is asked for the map, only the stale one gives it.
    all_but_slots = ["-cluster", "+cluster|info", "+cluster|nodes", "+cluster|countkeysinslot"]
    for node in set(cluster.nodes) - {deposed}:
        node.call("ACL", "SETUSER", "default", *all_but_slots)

    springclean.sweep(deposed, expect=None)
    assert snapshot(*cluster.primaries) == expected

    unfenced.sweep(deposed, expect=None)
    assert successor.client.exists(session.hash)
    assert not bystander.client.sismember(session.index, session.member)


def withhold_testimony(cluster, session):
    cluster.owner(session.hash).call("ACL", "SETUSER", "cleaner", "-cluster")


def begin_import(cluster, session):
    """Only the third node knows of it."""
    source = cluster.ids[cluster.owner(session.hash)]
    cluster.primaries[2].call("CLUSTER", "SETSLOT", slot_of(session.hash), "IMPORTING", source)


def begin_moving_the_index(cluster, session):
    cluster.begin_migration(slot_of(session.index), cluster.primaries[2])


@pytest.mark.all
@pytest.mark.parametrize("mishap", [withhold_testimony, begin_import, begin_moving_the_index])
def test_a_reference_stays_unless_the_cluster_vouches_after_the_second_look(
    springclean, cluster, mishap
):
    hash_node, index_node, _ = cluster.primaries
    store = Store(cluster.client)
    names = session_on(cluster, hash_node, index_node)
    session = store.leak(names.user, names.id, ["index_members"])
    # With a live neighbour the removal is a plain SREM, which a migrating slot would accept.
    store.write_hash(store.leak(names.user, kinds=["index_members"]))
    url = cluster.add_user("cleaner", "secret", "~* &* +@all")
    hash_node.client.config_resetstat()

    # A fork holds the member between its two looks.
    with index_node.forked():
        sweep = springclean.start_sweep(url)
        sweep.wait_for(lambda: hash_node.calls("exists"), "the first look")
        mishap(cluster, session)

    summary = sweep.wait(expect=None).json
    assert (counts(summary), summary["complete"]) == ({}, False)
    assert index_node.client.sismember(session.index, session.member)


@pytest.mark.all
def test_a_new_epoch_voids_both_looks(springclean, cluster):
    hash_node, index_node, _ = cluster.primaries
    names = session_on(cluster, hash_node, index_node)
    Store(cluster.client).leak(names.user, names.id, ["index_members"])
    hash_node.client.config_resetstat()

    with index_node.forked():
        sweep = springclean.start_sweep(cluster)
        sweep.wait_for(lambda: hash_node.calls("exists"), "the first look")
        for node in (hash_node, index_node):
            node.call("CLUSTER", "BUMPEPOCH")

    sweep.wait(expect=None)
    # One look again at the least, on top of the first, the second and the last.
    assert hash_node.calls("exists") > 3


@pytest.mark.all
def test_a_primary_that_came_back_empty_condemns_nothing_before_its_replica_is_heard(
    springclean, unfenced, start
):
    cluster = start(Cluster, replicas=1)
    emptied, bystander, _ = cluster.primaries
    session = log_in(cluster, emptied, bystander)
    cluster.catch_up()
    cluster.replicas_of(emptied)[0].kill()
    cluster.restart_empty(emptied)
    wait_until(lambda: cluster.state(emptied)["cluster_state"] == "ok", "the node to serve again")

    summary = springclean.sweep(bystander, "--trust-view", expect=75)
    assert "had not caught up" in str(summary["problems"])
    assert bystander.client.sismember(session.index, session.member)

    unfenced.sweep(bystander, "--trust-view", expect=None)
    assert not bystander.client.sismember(session.index, session.member)


@pytest.mark.all
def test_the_owner_of_redissons_hash_has_to_vouch_too(springclean, cluster):
    store = Store(cluster.client)
    holder = cluster.primaries[0]
    while cluster.owner(store.key((names := session_on(cluster, holder, holder)).id)) is holder:
        pass
    holder.client.sadd(names.index, names.id)
    url = cluster.add_user("cleaner", "secret", "~* &* +@all")
    cluster.owner(store.key(names.id)).call("ACL", "SETUSER", "cleaner", "-cluster|nodes")
    assert counts(springclean.sweep(url, expect=77)) == {}


def strand(cluster, session, target):
    """Moves the hash, then makes its source forget the migration, as a failover would."""
    slot = slot_of(session.hash)
    cluster.begin_migration(slot, target)
    cluster.move_keys(slot, target, [session.hash])
    cluster.owner(session.hash).call("CLUSTER", "SETSLOT", slot, "STABLE")
    assert not cluster.client.exists(session.hash)


def strand_away_from_its_index(cluster, source, target):
    """The session's only reference is on the source, so nothing else involves the target."""
    session = log_in(cluster, source, source)
    cluster.client.delete(session.sentinel)
    cluster.client.delete(session.bucket)
    strand(cluster, session, target)
    return session


@pytest.mark.all
def test_a_session_that_a_broken_migration_stranded_is_not_dead(springclean, unfenced, cluster):
    source, target, bystander = cluster.primaries
    session = log_in(cluster, source, bystander)
    strand(cluster, session, target)
    target.call("CLUSTER", "SETSLOT", slot_of(session.hash), "STABLE")

    summary = springclean.sweep(cluster, expect=75)
    assert counts(summary) == {}
    assert "--cluster fix" in str(summary["problems"])

    unfenced.sweep(cluster, expect=None)
    assert not bystander.client.sismember(session.index, session.member)


@pytest.mark.all
def test_nor_is_one_that_the_scan_has_missed_on_the_importing_node(springclean, unfenced, cluster):
    source, target, _ = cluster.primaries
    session = strand_away_from_its_index(cluster, source, target)
    # As if the hash had arrived after the sweep counted and scanned that node's keys.
    url = cluster.add_user("cleaner", "secret", "~* &* +@all")
    target.call("ACL", "SETUSER", "cleaner", "-scan", "-cluster|countkeysinslot")

    assert counts(springclean.sweep(url, expect=77)) == {}

    unfenced.sweep(url, expect=77)
    assert not source.client.sismember(session.index, session.member)


def test_a_stray_hash_that_the_scan_meets_late_keeps_its_references(springclean, cluster):
    store = Store(cluster.client)
    source, target, _ = cluster.primaries
    tag = next(t for t in (f"{{{n}}}" for n in range(99)) if cluster.owner(t) is target)
    Store(target.client).fill_others(tag, 200_000)
    sessions = []
    for number in range(200):
        names = store.names(f"user{number}")
        hash_slot = slot_of(names.hash)
        if cluster.owner(names.hash) is not source or cluster.owner(names.index) is target:
            continue
        sessions.append(store.live(names.user, names.id))
        cluster.begin_migration(hash_slot, target)
        cluster.move_keys(hash_slot, target, [names.hash])
        for node in (source, target):
            node.call("CLUSTER", "SETSLOT", hash_slot, "STABLE")
        if len(sessions) == 10:
            break
    summary = springclean.sweep(cluster, "--trust-view", expect=75)
    assert counts(summary) == {}
    assert "cluster fix" in summary["problems"][0]


@pytest.mark.all
def test_an_importing_node_that_was_briefly_out_of_reach_is_still_asked(springclean, cluster):
    source, target, _ = cluster.primaries
    strand_away_from_its_index(cluster, source, target)
    url = cluster.add_user("cleaner", "secret", "~* &* +@all")
    target.call("ACL", "SETUSER", "cleaner", "off")
    source.client.config_resetstat()

    # A fork holds the sweep between its two looks.
    with source.forked():
        sweep = springclean.start_sweep(url, config={"settle": "1s"})
        sweep.wait_for(lambda: source.calls("exists"), "the first look")
        target.call("ACL", "SETUSER", "cleaner", "on")

    assert counts(sweep.wait(expect=None).json) == {}

"""A primary that is found through sentinels, and replicas outside a cluster."""

import pytest

from support import counts
from support.litter import Litter
from support.node import Node
from support.sentinel import Sentinels

LEAST_SENTINEL_RULE = (
    "resetchannels &+switch-master -@all +ping +subscribe +sentinel|get-master-addr-by-name"
)
FROM_REPLICA = {"sweep": {"read_from": "replica"}}


def login(deployment, secret):
    user = {"username": deployment.sentinel_username} if deployment.sentinel_username else {}
    return {"redis": {"sentinel": user | {"password_file": str(secret)}}}


@pytest.mark.smoke
def test_the_primary_is_found_while_any_sentinel_answers(springclean, flavour, sentinels):
    litter = Litter(sentinels)
    for sentinel in sentinels.sentinels:
        leaked = litter.drop()
        assert counts(springclean.sweep(sentinels)) == leaked
        litter.assert_gone()
        sentinel.kill()
    springclean.command("sweep", sentinels, expect=69)


def test_sentinels_have_credentials_of_their_own(springclean, start, tmp_path):
    user = ("watcher", "for-sentinels", LEAST_SENTINEL_RULE)
    deployment = start(Sentinels, password="for-data", sentinel_user=user)
    litter = Litter(deployment)
    litter.drop()
    secret = tmp_path / "sentinel.password"
    secret.touch(0o600)
    config = login(deployment, secret)

    assert "redis.sentinel" in springclean.command("sweep", deployment, expect=77).stderr
    secret.write_text("for-data\n")
    springclean.command("sweep", deployment, config=config, expect=77)

    secret.write_text("for-sentinels\n")
    daemon = springclean.daemon(deployment, config=config)
    daemon.wait_for(litter.is_gone, "the leaks to go")
    name = deployment.sentinel_username or "default"
    for sentinel in deployment.sentinels:
        daemon.wait_for(lambda s=sentinel: listens_to(s, name), "a subscription to +switch-master")


def listens_to(sentinel, user):
    return any(c["user"] == user for c in sentinel.client.client_list("pubsub"))


@pytest.mark.parametrize(
    "rule",
    [
        pytest.param("&* +@all", id="announced"),
        pytest.param("+@all -subscribe", id="polled", marks=pytest.mark.all),
    ],
)
def test_the_daemon_follows_a_failover(springclean, start, tmp_path, rule):
    deployment = start(Sentinels, sentinel_user=("watcher", "secret", rule))
    secret = tmp_path / "sentinel.password"
    secret.touch(0o600)
    secret.write_text("secret")
    config = login(deployment, secret)
    litter = Litter(deployment)
    daemon = springclean.daemon(deployment, config=config).wait_until_watching(deployment.primary)
    litter.drop()
    deployment.catch_up()

    # The old primary stays up and calls itself one for some seconds more.
    successor = deployment.fail_over()

    daemon.wait_for(litter.is_gone, "the new primary to be swept")
    daemon.wait_until_watching(successor)


def test_a_wrong_name_or_scheme_is_explained(springclean, sentinels):
    unknown = springclean.command("sweep", sentinels.url + "-typo", expect=69)
    assert 'no primary named "sessions-typo"' in unknown.stderr
    direct = springclean.command("sweep", sentinels.sentinels[0], expect=78)
    assert "redis-sentinel://" in direct.stderr


def test_pointed_at_a_replica_we_name_its_primary_and_write_nothing(springclean, start):
    primary = start(Node)
    replica = start(Node, config={"replica-read-only": "no"}).follow(primary)
    Litter(primary).drop()
    replica.catch_up_with(primary)

    result = springclean.command("sweep", replica, expect=69)

    assert f"{replica.address} is a replica" in result.stderr
    assert primary.address in result.stderr
    assert replica.client.dbsize() == primary.client.dbsize()
    assert replica.calls("scan") == primary.calls("scan") == 0


def test_of_several_urls_the_one_that_is_the_primary_is_used(springclean, start):
    primary = start(Node)
    replica = start(Node).follow(primary)
    leaked = Litter(primary).drop()
    assert counts(springclean.sweep([replica.url, primary.url])) == leaked


def test_the_replica_is_scanned_but_only_the_primary_condemns(springclean, start):
    deployment = start(Sentinels, config={"replica-read-only": "no"})
    [replica] = deployment.replicas
    litter = Litter(deployment)
    leaked = litter.drop()
    deployment.catch_up()
    # To a reader, this is a replica that has not yet been sent these hashes.
    replica.client.delete(*(session.hash for session in litter.live))

    assert counts(springclean.sweep(deployment, config=FROM_REPLICA)) == leaked

    litter.assert_gone()
    assert replica.calls("scan") > deployment.primary.calls("scan") == 0


def test_without_a_fit_replica_the_primary_is_scanned(springclean, sentinels):
    litter = Litter(sentinels)
    leaked = litter.drop()
    sentinels.replicas[0].kill()
    assert counts(springclean.sweep(sentinels, config=FROM_REPLICA)) == leaked
    litter.assert_gone()

"""One tour of all the commands, on each shape of deployment."""

import pytest

from support import counts
from support.cluster import Cluster
from support.litter import Litter
from support.node import Node
from support.sentinel import Sentinels
from support.server import version_of
from support.tls import Tls

TOPOLOGIES = {
    "single-ipv6": (Node, {"host": "::1"}),
    "sentinel-tls": (Sentinels, {"tls": True, "password": "secret"}),
    "cluster-ipv6": (Cluster, {"host": "::1", "replicas": 1}),
    "cluster-names-tls": (Cluster, {"name": "localhost", "tls": True, "password": "secret"}),
}


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_every_command_works(springclean, start, tmp_path, topology):
    kind, options = TOPOLOGIES[topology]
    if version_of() < (7, 0):  # Its nodes announce only addresses.
        options = {key: value for key, value in options.items() if key != "name"}
    # With no address in it, only a node's announced name can pass the check.
    names = {"names": ["DNS:localhost"]} if "name" in options else {}
    tls = Tls(tmp_path, client_certificates=True, **names) if options.get("tls") else None
    target = start(kind, **options | {"tls": tls})
    config = tls and tls.config
    litter = Litter(target)
    leaked = litter.drop()

    def run(command, *arguments, expect=0):
        return springclean.command(command, target, *arguments, config=config, expect=expect)

    run("check-config")
    keys = sum(node.client.dbsize() for node in target.primaries)
    assert run("report", "--json").json["keys"] == keys
    doctor = run("doctor", "--json", expect=None)
    assert doctor.status in (0, 1)
    checked = {f["node"] for f in doctor.json["findings"] if f["check"] == "keyspace-events"}
    assert checked >= {node.address for node in target.primaries}
    assert "remove" in run("explain", litter.leaks[0].id).stdout
    assert "remove" not in run("explain", litter.live[0].id).stdout

    run("pause", "1h")
    assert "paused" in run("status").stdout.lower()
    run("sweep", expect=75)
    run("resume")
    assert counts(run("sweep", "--json").json) == leaked
    litter.assert_gone()

    litter.drop()
    daemon = springclean.daemon(target, config=config).wait_until_watching(*target.primaries)
    daemon.wait_for(litter.is_gone, "the leaks to go")
    assert str(daemon.pid) in run("status", "--json").stdout
    daemon.stop()

"""Loopback ports that no other test, in this or any other run, is given at the same time."""

import collections
import random
import socket

CLUSTER_BUS_OFFSET = 10000
# With their bus ports, these lie below the range from which the kernel picks ports for outgoing
# connections, and clear of the 16379 and 26379 of a real cluster or Sentinel.
_PORTS = range(16400, 22700)

# A claim is an abstract Unix socket: exclusive across processes, and gone when its process is.
_claims = collections.deque()
_MAX_CLAIMS = 200


def _can_listen(port):
    with socket.socket() as probe:
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True


def free_port():
    """A port that stays ours across restarts of its server. Its cluster bus port is free too."""
    for port in random.SystemRandom().sample(_PORTS, 1000):
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0springclean-test-port-{port}")
        except OSError:
            claim.close()
            continue
        if _can_listen(port) and _can_listen(port + CLUSTER_BUS_OFFSET):
            _claims.append(claim)
            if len(_claims) > _MAX_CLAIMS:
                _claims.popleft().close()
            return port
        claim.close()
    raise RuntimeError("no free loopback port")

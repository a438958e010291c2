"""Daemons with their metrics, and the keys through which they agree."""

import http.client
import json
import re

from .observe import Monitor
from .ports import free_port
from .waiting import wait_until

PAUSE_KEY = "springclean:{control}:pause"


def lease_key(namespace="spring:session", database=0):
    return f"springclean:{{control}}:lease:{database}:{namespace}"


def holder_pid(client, **scope):
    return json.loads(client.get(lease_key(**scope)) or "{}").get("pid")


class Metrics:
    """A free address for metrics.listen, and what is served there."""

    def __init__(self):
        self.port = free_port()
        self.config = {"metrics": {"listen": f"127.0.0.1:{self.port}"}}

    def request(self, path, method="GET"):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request(method, path)
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    @property
    def page(self):
        status, page = self.request("/metrics")
        assert status == 200
        return page

    def __call__(self, name, **labels):
        """The sum of the samples that have these labels, or None if there are none."""
        samples = re.findall(rf"^springclean_{name}(\{{.*\}})? (\S+)$", self.page, re.MULTILINE)
        wanted = [f'{label}="{value}"' for label, value in labels.items()]
        values = [float(value) for found, value in samples if all(w in found for w in wanted)]
        return sum(values) if values else None


def working(daemon):
    """Waits for the end of its first pass."""
    daemon.wait_for_log("pass complete")
    return daemon


def standing_by(daemon):
    daemon.wait_for_log("standing by")
    return daemon


def wait_for_polls(server, count):
    """Lets time pass as daemons count it, by their reads of the pause. Returns what was sent."""
    with Monitor(server) as monitor:
        wait_until(
            lambda: sum(c.arguments == [PAUSE_KEY.encode()] for c in monitor.named("PTTL")) >= count
        )
    return monitor

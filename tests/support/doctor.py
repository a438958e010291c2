"""Running doctor, and a server on which it finds nothing."""

from .server import version_of

# Before Redis 7 a server cannot be asked what it would deny.
FULL_ACCESS = "ok" if version_of() >= (7, 0) else "unknown"
STATUSES = ["ok", "unknown", "warn", "fail"]

HEALTHY = {
    "notify-keyspace-events": "Egx",
    "maxmemory": "256mb",
    "lazyfree-lazy-eviction": "yes",
    "lazyfree-lazy-expire": "yes",
    "lazyfree-lazy-server-del": "yes",
    "lazyfree-lazy-user-del": "yes",
    # On a busy machine any command can be slow.
    "slowlog-log-slower-than": 60_000_000,
}


def listen(server, cleanup, database=0):
    """Subscribes as a Spring application does, until the test ends."""
    connection = server.connect()
    cleanup.callback(connection.disconnect)
    for event in ("del", "expired"):
        connection.send_command("SUBSCRIBE", f"__keyevent@{database}__:{event}")
        connection.read_response()


class Diagnosis:
    """Runs doctor, and checks what holds for every answer."""

    def __init__(self, springclean, target, *arguments, status=None, **options):
        result = springclean.command(
            "doctor", target, "--json", *arguments, expect=status, **options
        )
        self.json = result.json
        self.findings = self.json["findings"]
        has_fail = any(finding["status"] == "fail" for finding in self.findings)
        assert status is not None or result.status == has_fail, result.stderr
        for finding in self.findings:
            assert finding["message"]
            assert finding["remedy"] or finding["status"] in ("ok", "unknown")

    def of(self, check):
        return [finding for finding in self.findings if finding["check"] == check]

    def by_node(self, check):
        return {finding["node"]: finding["status"] for finding in self.of(check)}

    def text(self, check):
        return "\n".join(f"{finding['message']}\n{finding['remedy']}" for finding in self.of(check))

    @property
    def troubles(self):
        """{check: its gravest status} for all that is not ok."""
        ranked = sorted(self.findings, key=lambda finding: STATUSES.index(finding["status"]))
        return {
            f["check"]: f["status"]
            for f in ranked
            if f["status"] != "ok" and (f["check"], f["status"]) != ("access", FULL_ACCESS)
        }

"""`report` against redis-cli's own surveys."""

import functools

from support.server import CACHE

from .measure import measure
from .stores import Recipe, loaded
from .trial import Trial

NEW_CLI = CACHE / "redis-8" / "bin" / "redis-cli"
# The target is set against redis-cli's defaults. The rows with --count show it at its best.
PEERS: dict[str, dict[str, list[object]]] = {
    "redis7": {"redis-cli 7.0 --memkeys": ["redis-cli", "--memkeys"]},
    "redis8": {
        "redis-cli 8 --memkeys": [NEW_CLI, "--memkeys"],
        "redis-cli 8 --keystats": [NEW_CLI, "--keystats"],
        "redis-cli 8 --memkeys --count 1000": [NEW_CLI, "--memkeys", "--count", 1000],
        "redis-cli 8 --keystats --count 1000": [NEW_CLI, "--keystats", "--count", 1000],
    },
}


def report(kind: str, trial: Trial) -> None:
    with loaded(kind, Recipe().scaled(trial.scale / 3)) as deployment:
        argv = trial.command("report", deployment.url)
        ours = trial.row("springclean report", lambda: measure(deployment, argv))
        for label, (program, *options) in PEERS[kind].items():
            argv = [program, "-p", deployment.primaries[0].port, *options]
            peer = trial.peer(label, functools.partial(measure, deployment, argv))
            if "--count" not in options:
                trial.target(f"speed, times {label}", peer["wall_s"] / ours["wall_s"], ">=", 2)
        trial.target("peak memory, MB", ours["rss_mb"], "<=", 64)

"""Scenarios that time one pass."""

import contextlib
import dataclasses
import functools
import time
from typing import Any

from support.tls import Tls

from .measure import (
    Bystander,
    Figures,
    background,
    delayed,
    measure,
    process_cpu_s,
    subscribers,
)
from .stores import Recipe, empty, loaded
from .trial import Trial, peer_command

OURS = "springclean"
SCRIPT = "Python script"
LUA = "Lua loops"
SHELL_SAMPLE = 300  # dead logins
PACE_WINDOW_S = 8
LAG_NOTICED_S = 7
RIVAL_SCRIPT = "for i = 1, 500000 do end"  # a few milliseconds


def ours(
    trial: Trial,
    kind: str,
    recipe: Recipe,
    events: bool = False,
    tls: Tls | None = None,
    bystander: bool = True,
) -> Figures:
    with loaded(kind, recipe, events, tls) as deployment:
        with subscribers(deployment) if events else contextlib.nullcontext():
            argv = trial.sweep(deployment, **(tls.config if tls else {}))
            figures = measure(deployment, argv, bystander)
        deployment.check_clean(OURS)
        return figures


def ours_with_replica(
    trial: Trial, recipe: Recipe, read_from: str, kind: str = "redis7"
) -> Figures:
    with loaded(kind, recipe, replica=True) as deployment:
        argv = trial.sweep(deployment, sweep={"read_from": read_from})
        figures = measure(deployment, argv, bystander=False)
        deployment.check_clean(OURS)
        return figures


def peer(
    name: str, kind: str, recipe: Recipe, replica: bool = False, bystander: bool = True
) -> Figures:
    with loaded(kind, recipe, replica=replica) as deployment:
        figures = measure(deployment, peer_command(name, deployment), bystander)
        if name != "floor":
            deployment.check_clean(name)
        return figures


def shell_loop(kind: str, recipe: Recipe) -> Figures:
    share = min(SHELL_SAMPLE / max(recipe.dead, 1), 1)
    figures = peer("shell", kind, recipe.scaled(share), bystander=False)
    return {name: figures[name] / share for name in ("wall_s", "server_cpu_s")}


def purge(kind: str, trial: Trial) -> None:
    recipe = Recipe().scaled(trial.scale)
    quiet = trial.row(OURS, lambda: ours(trial, kind, recipe))
    heard = trial.row(f"{OURS}, Egx and a subscriber", lambda: ours(trial, kind, recipe, True))
    script = trial.peer(SCRIPT, lambda: peer("clean", kind, recipe))
    speed_goal = 3 if kind == "redis7" else 2
    trial.target("speed, times the script's", script["wall_s"] / quiet["wall_s"], ">=", speed_goal)
    cpu_ratio = quiet["server_cpu_s"] / script["server_cpu_s"]
    trial.target("server CPU, times the script's", cpu_ratio, "<=", 1)
    trial.target("time with events, times without", heard["wall_s"] / quiet["wall_s"], "<=", 1.5)
    trial.target("longest command, ms", max(quiet["longest_ms"], heard["longest_ms"]), "<=", 5)
    trial.target("peak memory, MB", max(quiet["rss_mb"], heard["rss_mb"]), "<=", 64)
    trial.peer("floor: UNLINK, no checks", lambda: peer("floor", kind, recipe), once=True)
    # Neither of these can follow a session from one primary to another.
    if kind != "cluster":
        lua = trial.peer(LUA, lambda: peer("lua", kind, recipe), once=True)
        trial.peer("shell loop, from a sample", lambda: shell_loop(kind, recipe), once=True)
        stall_ratio = lua["longest_ms"] / quiet["longest_ms"]
        trial.target("Lua's stall, times our longest command", stall_ratio, ">=", 200)


def nothing(trial: Trial) -> None:
    recipe = Recipe().scaled(trial.scale).clean
    direct = trial.row(OURS, lambda: ours(trial, "redis7", recipe, bystander=False))
    spared = {
        name: trial.row(
            f"{OURS}, read_from: replica, {name}",
            functools.partial(ours_with_replica, trial, recipe, "replica", kind),
            once=kind != "redis7",
        )
        for kind, name in (
            ("redis7", "one server"),
            ("sentinel", "Sentinel"),
            ("cluster", "cluster"),
        )
    }
    lua = trial.peer(LUA, lambda: peer("lua", "redis7", recipe, bystander=False))["server_cpu_s"]
    trial.target("server CPU, times Lua's", direct["server_cpu_s"] / lua, "<=", 1)
    for name, row in spared.items():
        trial.target(f"primaries' CPU, times Lua's: {name}", row["server_cpu_s"] / lua, "<=", 0.05)


def replica(trial: Trial) -> None:
    recipe = Recipe().scaled(trial.scale)
    rows = {
        source: trial.row(
            f"{OURS}, read_from: {source}",
            functools.partial(ours_with_replica, trial, recipe, source),
            once=True,
        )
        for source in ("primary", "replica")
    }
    script = trial.peer(SCRIPT, lambda: peer("clean", "redis7", recipe, True, False), once=True)
    ratio = rows["replica"]["server_cpu_s"] / script["server_cpu_s"]
    trial.target("primary's CPU, times the script's", ratio, "<=", 0.67)


def paced(
    trial: Trial, percent: int, delay_ms: int = 0, bystander: bool = False, lags: bool = False
) -> Figures:
    """Watches part of a sweep, leaving out its start. At 0% there is no sweep."""
    with contextlib.ExitStack() as stack:
        deployment = stack.enter_context(
            loaded("redis7", Recipe().scaled(trial.scale), replica=lags)
        )
        node = deployment.primaries[0]
        for replica, _ in deployment.replicas:
            replica.call("CLIENT", "PAUSE", 600_000, "WRITE")
        url = stack.enter_context(delayed(node, delay_ms / 1000)) if delay_ms else deployment.url
        argv = trial.command("sweep", url, f"{percent}%")
        sweep = stack.enter_context(background(argv)) if percent else None
        # A smaller store is done sooner, and the window must end before it is.
        window_s = PACE_WINDOW_S * min(trial.scale, 1)
        time.sleep(LAG_NOTICED_S if lags else window_s / 4)
        client = stack.enter_context(Bystander(node)) if bystander else None
        cpu, started = process_cpu_s(node.process.pid), time.perf_counter()
        time.sleep(window_s)
        share = (process_cpu_s(node.process.pid) - cpu) / (time.perf_counter() - started)
        if sweep and sweep.poll() is not None:
            raise RuntimeError(f"the sweep ended too soon, with status {sweep.returncode}")
    return client.figures if client else {"server_share": 100 * share}


def crowded(trial: Trial, percent: int) -> Figures:
    """Another client would take the whole thread, so only the commands' own time tells ours."""
    with loaded("redis7", Recipe().scaled(trial.scale)) as deployment:
        node = deployment.primaries[0]
        rival = ["redis-cli", "-p", node.port, "-r", -1, "EVAL_RO", RIVAL_SCRIPT, 0]
        window_s = PACE_WINDOW_S * min(trial.scale, 1)
        with background(rival), background(trial.command("sweep", deployment.url, f"{percent}%")):
            time.sleep(window_s / 4)
            node.call("CONFIG", "RESETSTAT")
            time.sleep(window_s)
            spent = node.info("commandstats")
    del spent["cmdstat_eval_ro"]
    return {"server_share": sum(row["usec"] for row in spent.values()) / (window_s * 1e4)}


def pace(trial: Trial) -> None:
    for percent, tolerance in ((5, 2), (25, 5)):
        for delay_ms in (0, 2):
            label = f"pace {percent}%" + (f", {delay_ms} ms away" if delay_ms else "")
            row = trial.row(label, functools.partial(paced, trial, percent, delay_ms), once=True)
            trial.target(
                f"{label}: points off", abs(row["server_share"] - percent), "<=", tolerance
            )
    behind = trial.row("pace 25%, replica lags", lambda: paced(trial, 25, lags=True), once=True)
    trial.target("share while a replica lags, %", behind["server_share"], "<=", 10)
    busy = trial.row("pace 25%, server busy", lambda: crowded(trial, 25), once=True)
    trial.target("share while another client fills the thread, %", busy["server_share"], "<=", 12.5)
    alone = trial.row("second client alone", lambda: paced(trial, 0, bystander=True), once=True)
    beside = trial.row("second client at 5%", lambda: paced(trial, 5, bystander=True), once=True)
    trial.target("rise in its p99, ms", beside["p99_ms"] - alone["p99_ms"], "<=", 1)


def huge(trial: Trial) -> None:
    bare = Recipe(dead=0, live=1000, indexes=1, others=0)
    index = dataclasses.replace(bare, dead_members=1_000_000).scaled(trial.scale)
    scores = dataclasses.replace(bare, dead_scores=5_000_000).scaled(trial.scale)
    rows = [
        trial.row(label, functools.partial(ours, trial, "redis7", recipe), once=True)
        for label, recipe in (
            (f"{OURS}, index of {index.dead_members:,}", index),
            (f"{OURS}, sorted set of {scores.dead_scores:,}", scores),
        )
    ]
    lua = trial.peer(f"{LUA}, the index", lambda: peer("lua", "redis7", index), once=True)
    trial.target("longest command, ms", max(row["longest_ms"] for row in rows), "<=", 5)
    trial.target("peak memory, MB", max(row["rss_mb"] for row in rows), "<=", 64)
    stall_ratio = lua["longest_ms"] / rows[0]["longest_ms"]
    trial.target("Lua's stall, times our longest command", stall_ratio, ">=", 200)


def shapes(trial: Trial) -> None:
    usual = Recipe().scaled(0.2)
    variations: dict[str, dict[str, Any]] = {
        "the usual store": {},
        "one huge set": {"indexes": 1},
        "JSON members": {"json": True},
        "100 namespaces": {"namespaces": 100},
        "16 databases": {"databases": 16},
        "TLS": {},
    }
    recipes = {name: dataclasses.replace(usual, **change) for name, change in variations.items()}
    recipes |= {
        "a tiny store": Recipe().scaled(0.0001 / trial.scale),
        "one-member sets": Recipe(0, 1000, indexes=1_000_000, others=0, dead_members=1_000_000),
        "99% other keys": dataclasses.replace(Recipe().scaled(0.01), others=1_300_000),
    }

    def run(name: str) -> Figures:
        recipe = recipes[name].scaled(trial.scale)
        tls = Tls(trial.program.directory) if name == "TLS" else None
        figures = ours(trial, "redis7", recipe, tls=tls)
        return {
            "removed": recipe.garbage,
            "per_second": recipe.garbage / figures["wall_s"],
        } | figures

    rows = [trial.row(name, functools.partial(run, name), once=True) for name in recipes]
    trial.target("longest command, ms", max(row["longest_ms"] for row in rows), "<=", 5)
    trial.target("peak memory, MB", max(row["rss_mb"] for row in rows), "<=", 64)


def large(trial: Trial) -> None:
    def run(keys: int) -> Figures:
        # The usual store has 1.57 keys for each dead login.
        recipe = Recipe().scaled(trial.scale * keys / 1_570_000)
        with empty("redis7", recipe) as deployment:
            deployment.fill()
            before = {"keys": deployment.keys, "used_gb": deployment.total("memory", "used_memory")}
            figures = measure(deployment, trial.sweep(deployment))
            freed = before["used_gb"] - deployment.total("memory", "used_memory")
            left = deployment.digest()
        with empty("redis7", recipe.clean) as expected:
            expected.fill()
            if left != expected.digest():
                raise RuntimeError(f"{OURS} did not leave exactly the live data")
        return before | {"used_gb": before["used_gb"] / 1e9, "freed_gb": freed / 1e9} | figures

    tenth = trial.row("a tenth of it", lambda: run(3_800_000), once=True)
    whole = trial.row("the large store", lambda: run(38_000_000), once=True)
    trial.target("time for ten times the keys", whole["wall_s"] / tenth["wall_s"], "<=", 15)
    trial.target("longest command, ms", whole["longest_ms"], "<=", 5)
    trial.target("peak memory, MB", whole["rss_mb"], "<=", 64)

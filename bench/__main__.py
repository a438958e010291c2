"""./dev bench: runs scenarios, or renders their saved results."""

import argparse
import json
import os
import re
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path

from support import Program, binary_path

from . import daemons, render, reports, sweeps
from .trial import Trial

SCENARIOS: dict[str, tuple[str, Callable[[Trial], None]]] = {
    "purge-redis7": ("A purge on Redis 7.0", partial(sweeps.purge, "redis7")),
    "purge-redis8": ("A purge on Redis 8", partial(sweeps.purge, "redis8")),
    "purge-cluster": ("A purge on three primaries", partial(sweeps.purge, "cluster")),
    "nothing": ("A pass that finds nothing", sweeps.nothing),
    "replica": ("A purge with a replica", sweeps.replica),
    "pace": ("Keeping to the pace", sweeps.pace),
    "huge": ("Huge collections", sweeps.huge),
    "shapes": ("Other shapes of store", sweeps.shapes),
    "watcher": ("The watcher at 50,000 expiries a second", daemons.watcher),
    "idle": ("The idle daemon", daemons.idle),
    "report-redis7": ("report on Redis 7.0", partial(reports.report, "redis7")),
    "report-redis8": ("report on Redis 8", partial(reports.report, "redis8")),
    "large": ("38,000,000 keys (only when named; needs 12 GB)", sweeps.large),
}
CHARTED = "purge-redis7"


def parse_arguments() -> argparse.Namespace:
    listing = "\n".join(f"  {name:15}{title}" for name, (title, _) in SCENARIOS.items())
    parser = argparse.ArgumentParser(
        "./dev bench",
        description="Runs the named scenarios, or all but 'large'; 'purge' means each purge-*.\n"
        "'render' prints the saved results as Markdown instead.",
        epilog=f"scenarios:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="SCENARIO")
    add("--scale", type=float, default=1, help="multiplies the size of each store (default 1)")
    add("--runs", type=int, default=3, help="for each median (default 3)")
    add("--reuse-peers", action="store_true", help="take the peers' figures from the saved results")
    add("--results", type=Path, default="build/bench.json", help="merged into (build/bench.json)")
    add("--page", type=Path, help="render: refresh the tables in this Markdown file")
    add("--chart", type=Path, help=f"render: write {CHARTED} to this SVG file")
    arguments = parser.parse_args()
    if not 0 < arguments.scale <= 100 or arguments.runs < 1:
        parser.error("--scale must be above 0 and at most 100, and --runs at least 1")
    if arguments.names != ["render"]:
        if arguments.page or arguments.chart:
            parser.error("--page and --chart go with 'render'")
        for name in arguments.names:
            if not select([name]):
                parser.error(f"there is no scenario '{name}'")
    return arguments


def select(names: list[str]) -> list[str]:
    if not names:
        return [name for name in SCENARIOS if name != "large"]
    return [name for name in SCENARIOS if {name, name.partition("-")[0]} & set(names)]


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else os.uname().machine}"


def run(name: str, arguments: argparse.Namespace, results: render.Results) -> None:
    title, scenario = SCENARIOS[name]
    print(f"{name}: {title}", flush=True)
    saved = results.get(name, {})
    reusable = arguments.reuse_peers and saved.get("scale") == arguments.scale
    started = time.monotonic()
    with (
        tempfile.TemporaryDirectory() as folder,
        Program(binary_path("release"), Path(folder)) as program,
    ):
        trial = Trial(program, arguments.scale, arguments.runs, saved["rows"] if reusable else {})
        scenario(trial)
    results[name] = {
        "title": title,
        "date": time.strftime("%Y-%m-%d"),
        "machine": describe_machine(),
        "scale": arguments.scale,
        "rows": trial.rows,
        "targets": trial.targets,
    }
    ordered = {each: results[each] for each in SCENARIOS if each in results}
    arguments.results.write_text(json.dumps(ordered, indent=1) + "\n")
    print(f"  took {time.monotonic() - started:.0f} s", flush=True)


def publish(arguments: argparse.Namespace, results: render.Results) -> None:
    if not results or (arguments.chart and CHARTED not in results):
        sys.exit(f"{arguments.results} lacks the results: run ./dev bench first")
    if arguments.chart:
        arguments.chart.write_text(render.chart(results[CHARTED]))
    if arguments.page:
        arguments.page.write_text(render.refreshed(arguments.page.read_text(), results))
    else:
        print(render.markdown(results), end="")


def main() -> None:
    arguments = parse_arguments()
    results = json.loads(arguments.results.read_text()) if arguments.results.exists() else {}
    if arguments.names == ["render"]:
        publish(arguments, results)
        return
    broken = []
    for name in select(arguments.names):
        try:
            run(name, arguments, results)
        except Exception:
            traceback.print_exc()
            broken.append(name)
    if broken:
        sys.exit(f"these scenarios broke: {' '.join(broken)}")


if __name__ == "__main__":
    main()

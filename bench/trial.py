"""One scenario's run: its settings, and the rows and targets that it has come to."""

import operator
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from support import Program

from .measure import Figures
from .render import format_figure, format_row
from .stores import Deployment

PEERS = Path(__file__).with_name("peers")
# The test suite's quick settings, and its debugging allocator, are turned off again.
DEFAULTS = {"settle": None, "sweep": {"pace": None}}
ENVIRONMENT = {"G_SLICE": "", "G_DEBUG": ""}
_RELATIONS = {">=": operator.ge, "<=": operator.le}


@dataclass
class Trial:
    program: Program
    scale: float
    runs: int
    saved_rows: dict[str, Figures]  # peers that need not be run again
    rows: dict[str, Figures] = field(default_factory=dict)
    targets: list[dict[str, Any]] = field(default_factory=list)

    def row(self, label: str, run: Callable[[], Figures], once: bool = False) -> Figures:
        """Records and prints the median of each figure."""
        samples = [run() for _ in range(1 if once else self.runs)]
        figures: Figures = {"runs": len(samples)}
        for name, value in samples[0].items():
            if not isinstance(value, str):
                figures[name] = statistics.median(sample[name] for sample in samples)
        if "longest_ms" in figures:
            samples.sort(key=operator.itemgetter("longest_ms"))
            figures["longest_command"] = samples[len(samples) // 2]["longest_command"]
        return self._record(label, figures)

    def peer(self, label: str, run: Callable[[], Figures], once: bool = False) -> Figures:
        if label in self.saved_rows:
            return self._record(label, self.saved_rows[label])
        return self.row(label, run, once)

    def _record(self, label: str, figures: Figures) -> Figures:
        self.rows[label] = figures
        print(f"  {label}: {format_row(figures)}", flush=True)
        return figures

    def target(self, what: str, value: float, relation: str, goal: float) -> None:
        met = _RELATIONS[relation](value, goal)
        self.targets.append(
            {"what": what, "value": value, "goal": f"{relation} {goal}", "met": met}
        )
        verdict = "met   " if met else "MISSED"
        print(f"  {verdict} {what}: {format_figure(value)} ({relation} {goal})", flush=True)

    def command(
        self, name: str, url: str, pace: str = "max", config: dict[str, Any] | None = None
    ) -> list[object]:
        path = self.program.write_config(url, DEFAULTS | (config or {}))
        return [self.program.path, name, "-c", path, "--pace", pace, "--json"]

    def sweep(self, deployment: Deployment, **config: Any) -> list[object]:
        return self.command(
            "sweep", deployment.url, config={"namespaces": deployment.recipe.names} | config
        )


def peer_command(name: str, deployment: Deployment) -> list[object]:
    arguments = [deployment.recipe.names[0], *(node.port for node in deployment.primaries)]
    if name in ("lua", "shell"):
        return [PEERS / f"{name}.sh", *arguments]
    return [sys.executable, PEERS / "pipelined.py", name, *arguments]

"""Results as lines, Markdown tables and an SVG chart."""

import re
from collections.abc import Iterable, Iterator
from html import escape
from typing import Any

Results = dict[str, dict[str, Any]]

HEADINGS = {
    "keys": "Keys",
    "used_gb": "Used, GB",
    "freed_gb": "Freed, GB",
    "removed": "Removed",
    "per_second": "A second",
    "wall_s": "Time, s",
    "server_cpu_s": "Server CPU, s",
    "server_share": "Server's thread, %",
    "own_share": "Of a core, %",
    "longest_ms": "Longest command, ms",
    "p99_ms": "Client p99, ms",
    "worst_ms": "Client worst, ms",
    "events": "Events heard",
    "shed": "Events shed",
    "lag_s": "Last removal after, s",
    "keys_for_sweep": "Keys left to the sweep",
    "disconnections": "Disconnections",
    "rss_mb": "Memory, MB",
    "runs": "Runs",
}
PANELS = ("wall_s", "server_cpu_s", "worst_ms")


def format_figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:.3g}"


def format_row(figures: dict[str, Any]) -> str:
    shown = {name: figures[name] for name in (*HEADINGS, "longest_command") if name in figures}
    return "  ".join(
        f"{name}={value if isinstance(value, str) else format_figure(value)}"
        for name, value in shown.items()
    )


def _table(headings: list[str], rows: Iterable[list[str]]) -> str:
    lines = [headings, ["---"] + ["---:"] * (len(headings) - 1), *rows]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def tables(result: dict[str, Any]) -> str:
    rows = result["rows"]
    names = [name for name in HEADINGS if any(name in row for row in rows.values())]
    figures = (
        [label, *(format_figure(row[name]) if name in row else "" for name in names)]
        for label, row in rows.items()
    )
    targets = (
        [
            each["what"],
            each["goal"],
            format_figure(each["value"]),
            "yes" if each["met"] else "**no**",
        ]
        for each in result["targets"]
    )
    scale = "" if result["scale"] == 1 else f"At `--scale {result['scale']}`.\n\n"
    return (
        scale
        + _table(["", *(HEADINGS[name] for name in names)], figures)
        + "\n"
        + _table(["Target", "Goal", "Measured", "Met"], targets)
    )


def markdown(results: Results) -> str:
    return "\n".join(
        f"## {result['title']}\n\n<!-- bench {name} -->\n{tables(result)}<!-- end -->\n"
        for name, result in results.items()
    )


def refreshed(page: str, results: Results) -> str:
    """The page, with new tables between the comments that markdown() puts around them."""

    def replace(match: re.Match[str]) -> str:
        name = match[1]
        fresh = name in results
        return f"<!-- bench {name} -->\n{tables(results[name])}<!-- end -->" if fresh else match[0]

    return re.sub(r"<!-- bench (\S+) -->.*?<!-- end -->", replace, page, flags=re.S)


def _chart_parts(title: str, rows: dict[str, dict[str, Any]]) -> Iterator[str]:
    yield f'<text x="16" y="28" font-size="15" font-weight="bold">{escape(title)}</text>'
    for line, label in enumerate(rows):
        yield f'<text x="16" y="{83 + 28 * line}">{escape(label)}</text>'
    for panel, name in enumerate(PANELS):
        x = 260 + 215 * panel
        longest = max(row[name] for row in rows.values()) or 1
        yield f'<text x="{x}" y="58" fill="#566273">{HEADINGS[name]}</text>'
        for line, (label, row) in enumerate(rows.items()):
            y, width = 69 + 28 * line, max(150 * row[name] / longest, 1)
            colour = "#2f7d4f" if label.startswith("springclean") else "#a9b3c1"
            yield f'<rect x="{x}" y="{y}" width="{width:.1f}" height="18" fill="{colour}"/>'
            yield f'<text x="{x + width + 6:.1f}" y="{y + 14}">{format_figure(row[name])}</text>'


def chart(result: dict[str, Any]) -> str:
    """Leaves out rows that lack a figure, such as the shell loop, which would dwarf the rest."""
    rows = {label: row for label, row in result["rows"].items() if set(PANELS) <= set(row)}
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 910 {80 + 28 * len(rows)}"'
            ' font-family="system-ui, sans-serif" font-size="13" fill="#1c2430">',
            '<rect width="100%" height="100%" rx="6" fill="#fff"/>',
            *_chart_parts(result["title"], rows),
            "</svg>\n",
        ]
    )

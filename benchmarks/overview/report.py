"""The manual's tables of speeds, and their chart."""

from pathlib import Path
from typing import Any

from benchmarks.timing import print_table

Rows = list[dict[str, Any]]
INTERFACES = {"python": "A call in Python", "command": "A command, from a cold start"}
QUICKER, SLOWER = "#1b7f5c", "#c8501e"


def figure(value: float | None, unit: str = "") -> str:
    """To two digits, and never with an exponent."""
    if value is None:
        return ""
    return f"{float(f'{value:.2g}'):,.9f}".rstrip("0").rstrip(".") + unit


def gain(row: dict[str, Any], peer: str, interface: str) -> float | None:
    return row["peers"][peer][interface] / row[interface] if interface in row else None


def show(rows: Rows, books: Rows) -> None:
    against_peers = [
        [row["job"], row["input"], peer, *(figure(gain(row, peer, x), "×") for x in INTERFACES)]
        for row in rows
        for peer in row["peers"]
    ]
    costs = *INTERFACES, "first", "megabytes"
    ours = [[row["job"], row["input"], *(figure(row.get(x)) for x in costs)] for row in rows]
    workbooks = [[x["job"], figure(x["seconds"]), figure(x["megabytes"])] for x in books]
    print_table(["Job", "Input", "Peer", "In Python", "As a command"], against_peers)
    print_table(["Job", "Input", "Python, s", "Command, s", "First ever, s", "Peak MB"], ours)
    print_table(["Workbook", "Recalculation, s", "File, MB"], workbooks)


def draw(rows: Rows, path: Path) -> None:
    from matplotlib.figure import Figure

    lines: dict[tuple[str, str], Rows] = {}
    for row in rows:
        for peer in row["peers"]:
            lines.setdefault((row["job"], peer), []).append(row)
    chart = Figure(figsize=(10, 1.4 + 0.27 * len(lines)), layout="constrained")
    panels = chart.subplots(1, 2, sharex=True, sharey=True)
    for axes, (interface, title) in zip(panels, INTERFACES.items(), strict=True):
        for index, ((_, peer), sizes) in enumerate(lines.items()):
            gains = [gain(row, peer, interface) for row in sizes if interface in row]
            heights, colours = [index] * len(gains), [QUICKER if x >= 1 else SLOWER for x in gains]
            axes.plot(gains, heights, color="0.8", zorder=1)
            axes.scatter(gains, heights, [22, 75][: len(gains)], colours, alpha=0.8, linewidths=0)
        axes.axvline(1, color="0.2", linewidth=1)
        axes.set(xscale="log", title=title, ylim=(len(lines) - 0.3, -0.7), axisbelow=True)
        axes.set_yticks(range(len(lines)), [f"{job}  ·  {peer}" for job, peer in lines])
        axes.xaxis.set_major_formatter("{x:g}×")
        axes.tick_params(axis="y", length=0)
        axes.grid(color="0.93")
        axes.spines[["top", "right", "left"]].set_visible(False)
    chart.supxlabel("Peer's time ÷ ours: right of the line, we win. Large dots are large inputs.")
    chart.savefig(path, dpi=100)

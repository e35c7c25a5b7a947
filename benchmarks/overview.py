"""Every feature beside its quickest peer: the manual's one table, and its chart as speed.png."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from benchmarks import interfaces, jobs
from benchmarks.timing import Row, print_table

Groups = dict[tuple[str, str], list[Row]]


def grouped(rows: Iterable[Row]) -> Groups:
    groups: Groups = {}
    for row in rows:
        groups.setdefault((row.name, row.peer), []).append(row)
    return groups


def listed(values: Iterable[float | None], digits: int = 2) -> str:
    return " / ".join(f"{float(f'{value:.{digits}g}'):,g}" for value in values if value is not None)


def gains(rows: list[Row]) -> list[float]:
    return [row.peers_time / row.ours for row in rows if row.peers_time]


def show(groups: Groups) -> None:
    table = [
        [
            name,
            " / ".join(row.size.replace(" × ", "×") for row in rows),
            listed(1000 * row.ours for row in rows),
            peer,
            listed(gains(rows)),
            listed(row.megabytes for row in rows),
        ]
        for (name, peer), rows in groups.items()
    ]
    print_table(["Job", "Sizes", "Our time, ms", "Peer", "Peer's time ÷ ours", "Peak MB"], table)


def draw(groups: Groups, path: Path) -> None:
    from matplotlib.figure import Figure

    compared = {f"{name}  ·  {peer}": gains(rows) for (name, peer), rows in groups.items() if peer}
    figure = Figure(figsize=(9, 1.2 + 0.24 * len(compared)), layout="constrained")
    axes = figure.subplots()
    for place, ratios in enumerate(compared.values()):
        axes.plot([min(ratios), max(ratios)], [place] * 2, color="0.8", zorder=1)
        sizes = [70 * ((rank + 1) / len(ratios)) ** 1.5 for rank in range(len(ratios))]
        colours = ["#1b7f5c" if ratio >= 1 else "#c8501e" for ratio in ratios]
        axes.scatter(ratios, [place] * len(ratios), sizes, colours, alpha=0.85, linewidths=0)
    axes.axvline(1, color="0.2", linewidth=1)
    axes.set(xscale="log", ylim=(len(compared) - 0.3, -0.7))
    axes.set_yticks(range(len(compared)), compared, fontsize=9)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.grid(axis="x", color="0.92")
    axes.set_axisbelow(True)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.set_xlabel("The peer's time ÷ ours: right of the line, we are quicker")
    axes.set_title("Each job beside its peer. Larger dots are larger inputs.", fontsize=11)
    figure.savefig(path, dpi=100)


def main(data: Path | None) -> None:
    # These come first, since a child's peak memory starts from its parent's.
    features = [row for name in jobs.JOBS for row in interfaces.job_rows(name)]
    features += interfaces.workbook_rows() if shutil.which("soffice") else []

    from benchmarks import networks, population

    groups = grouped([*networks.rows(data), *population.rows(), *features])
    show(groups)
    draw(groups, Path("speed.png"))

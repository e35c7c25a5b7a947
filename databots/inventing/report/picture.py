"""What to expect of each idea, and where the ideas lie among the known rows."""

import io
import warnings
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from databots.inventing.report.batch import Batch
from databots.inventing.report.summary import number
from databots.inventing.spec import Aim
from rspn.tables.columns import Array

_SHOWN_ROWS, _LONGEST_NAME, _WIDE = 1000, 40, 100
_DOT = {"s": 12, "linewidths": 0}
_IDEA = {"s": 34, "marker": "D", "edgecolors": "#D9480F", "linewidths": 1, "zorder": 3}
_MARKS: dict[str, dict[str, Any]] = {
    "known row": {"color": "#7FA3CC", **_DOT},
    "misses a requirement or limit": {"color": "#CDD2D8", **_DOT},
    "failed run": {"color": "#57606A", "s": 16, "marker": "x", "linewidths": 0.8},
    "best known row": {"color": "#12355B", "s": 150, "marker": "*", "linewidths": 0, "zorder": 4},
    "idea": {"facecolors": "#D9480F", **_IDEA},
    "bold idea": {"facecolors": "white", **_IDEA},
}
_BAR, _LIMIT = "#F0A98A", "#B42318"


def draw(batch: Batch, kind: str = "png") -> bytes:
    """The picture as the bytes of a png, svg or pdf file."""
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        aims = {own.name: own for own in batch.problem.needs[::-1] + batch.problem.goals[::-1]}
        order = dict.fromkeys(own.name for own in batch.problem.goals + batch.problem.needs)
        shown = [aims[name] for name in order if name in batch.estimates and batch.proposal]
        heights = [3.6] * bool(shown) + [1 + 0.4 * len(batch.problem.space.variables)]
        figure = Figure(figsize=(11, 0.6 + sum(heights)), dpi=100, layout="constrained")
        *top, bottom = figure.subfigures(len(heights), 1, False, height_ratios=heights)[:, 0]
        if shown:
            panels = top[0].subplots(1, min(2, len(shown)), squeeze=False)[0]
            _expected(panels[0], batch, next((own for own in shown if own.outputs), shown[0]))
            if len(shown) > 1:
                _trade_off(panels[1], batch, *shown[:2])
        _settings(bottom.subplots(), batch)
        entries: dict[str, Any] = {}
        for axes in figure.axes:
            axes.spines[["top", "right"]].set_visible(False)
            handles, labels = axes.get_legend_handles_labels()
            entries |= dict(zip(labels, handles, strict=True))
        bottom.legend(entries.values(), entries, loc="outside lower center", ncols=4, frameon=False)
        figure.savefig(image := io.BytesIO(), format=kind)
    return image.getvalue()


def _expected(axes: Any, batch: Batch, aim: Aim) -> None:
    own, ranks = batch.estimates[aim.name], np.arange(1.0, len(batch.designs) + 1)
    axes.vlines(ranks, own.lower, own.upper, _BAR, linewidth=2, label="90% interval")
    _ideas(axes, batch, ranks, own.predicted)
    colour = _MARKS["best known row"]["color"]
    for row in batch.best[:1]:
        axes.axhline(own.known[row], color=colour, linewidth=1)
        axes.scatter(0, own.known[row], **_MARKS["best known row"])
    _limits(axes.axhline, batch, aim)
    axes.set(title="What to expect of each idea", xlabel="idea", ylabel=aim.name[:_LONGEST_NAME])
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.xaxis.set_major_formatter(lambda rank, _: f"{rank:.0f}" if rank else "best known")


def _trade_off(axes: Any, batch: Batch, across: Aim, up: Aim) -> None:
    x, y = batch.estimates[across.name], batch.estimates[up.name]
    _rows(axes, batch, x.known, y.known)
    _ideas(axes, batch, x.predicted, y.predicted)
    for axis, aim, line, own in (
        (axes.xaxis, across, axes.axvline, x),
        (axes.yaxis, up, axes.axhline, y),
    ):
        _limits(line, batch, aim)
        axis.set_label_text(aim.name[:_LONGEST_NAME])
        values = np.append(own.known[np.isfinite(own.known)], own.predicted)
        if values.max() > _WIDE * values.min() > 0:
            axes.set(**{f"{axis.axis_name}scale": "log"})
            axis.set_major_formatter("{x:,.6g}")  # as its own labels are mathematics
            axis.set_minor_formatter("")
    axes.set_title("The ideas as predicted, among the rows as measured")


def _settings(axes: Any, batch: Batch) -> None:
    """A line for each choice, from its lowest value to its highest: rows above, and ideas below."""
    space, jitter = batch.problem.space, np.random.default_rng(0).uniform
    rows, ideas = (space.to_unit(x).numpy() for x in (batch.problem.designs, batch.designs))
    for line, own in enumerate(space.variables):
        x, idea_x = (units[:, own.place] for units in (rows, ideas))
        ticks = {0.0: number(own.low), 1.0: number(own.high) + " (log scale)" * own.log}
        if own.labels:
            spots = np.linspace(0, 1, len(own.labels))
            x, idea_x = (units[:, own.places] @ spots for units in (rows, ideas))
            ticks = dict(
                zip(spots, (label[: 100 // len(spots)] for label in own.labels), strict=True)
            )
        elif own.is_fixed:
            ticks = {idea_x[0]: f"fixed at {number(own.low)}"}
        for spot, text in ticks.items():
            axes.text(spot, line - 0.34, text, ha="center", fontsize=8, color="#57606A")
        axes.hlines(line, 0, 1, "#E3E6EA", linewidth=1, zorder=0)
        _rows(
            axes, batch, np.where((x < 0) | (x > 1), np.nan, x), line + jitter(-0.16, -0.02, len(x))
        )
        _ideas(axes, batch, idea_x, np.full(len(idea_x), line + 0.14))
    axes.set_yticks(
        range(len(space.variables)), [own.name[:_LONGEST_NAME] for own in space.variables]
    )
    axes.set(
        title="What to set", xticks=[], xlim=(-0.06, 1.06), ylim=(len(space.variables) - 0.5, -0.7)
    )
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _rows(axes: Any, batch: Batch, x: Array, y: Array) -> None:
    problem, index = batch.problem, np.arange(len(x))
    feasible, failed = problem.feasible.numpy(), problem.failed.numpy()
    some = index % (1 + len(x) // _SHOWN_ROWS) == 0
    missing = ~feasible & ~failed & problem.measured.isfinite().any(1).numpy()
    kinds = {
        "misses a requirement or limit": missing & some,
        "known row": feasible & ~failed & some,
    }
    kinds |= {"failed run": failed & some, "best known row": np.isin(index, batch.best)}
    for label, rows in kinds.items():
        if rows.any():
            axes.scatter(x[rows], y[rows], label=label, **_MARKS[label])


def _ideas(axes: Any, batch: Batch, x: Array, y: Array) -> None:
    bold = np.zeros(len(x), bool) if batch.proposal is None else batch.proposal.bold.numpy()
    for label, ideas in (("bold idea", bold), ("idea", ~bold)):
        if ideas.any():
            axes.scatter(x[ideas], y[ideas], label=label, **_MARKS[label])


def _limits(line: Any, batch: Batch, aim: Aim) -> None:
    limits = {own.origin: "requirement" for own in batch.problem.needs if own.name == aim.name}
    for value, label in (limits | {aim.target: "target"}).items():
        if value is not None:
            line(
                value,
                color=_LIMIT,
                linestyle="--" if value in limits else ":",
                linewidth=1,
                label=label,
            )

"""The ideas among the known rows, and what noise does to the imaginer."""

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any

import matplotlib
import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor

from databots.creativity import imagine
from databots.inventing.critic import VIEWS
from databots.inventing.inventor import Inventor
from databots.inventing.search import BOLD
from databots.inventing.study import Study

_LEVELS = np.geomspace(0.01, 3, 12)
_CUES, _SHOWN_ROWS = 24, 3000
_KNOWN, _MISSING, _IDEAS = "#3B6EA5", "#C4C9CF", "#D9480F"


@contextlib.contextmanager
def drawing(study: Study, inventor: Inventor, designs: Tensor) -> Iterator[Figure]:
    """The figure, to be saved in the block, where a column's name is not read as mathematics."""
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(11, 8), dpi=100, layout="constrained")
        (choices, results), (novelty, quality) = figure.subplots(2, 2)
        _among_rows(choices, results, study, inventor, designs)
        _against_noise(novelty, quality, inventor, designs)
        for axes in figure.axes:
            axes.spines[["top", "right"]].set_visible(False)
            for axis in (axes.xaxis, axes.yaxis):
                if axis.get_scale() == "log":  # whose own labels are mathematics
                    axis.set_major_formatter("{x:,.6g}")
                    axis.set_minor_formatter("")
        yield figure


def _among_rows(left: Any, right: Any, study: Study, inventor: Inventor, designs: Tensor) -> None:
    """Left, the two choices in which the ideas stand out most. Right, the first two results."""
    ideas, rows = designs.numpy(), study.rows
    apart = np.abs(ideas.mean(0) - rows.mean(0)) / inventor.spans.numpy()
    ranked = sorted(study.choices, key=lambda c: (bool(c.labels), -apart[c.places].max()))
    axes = [(c.name, c.labels, *(_along(c, x) for x in (rows, ideas))) for c in ranked]
    predicted = inventor.views(designs, 0.0)[:, :: len(VIEWS)].numpy()
    amounts = [own for own in study.results if not own.labels]
    measured: list[Any] = [
        (r.name, [], study.targets[:, r.first], predicted[:, r.first]) for r in amounts
    ]
    _scatter(left, [*axes, *measured, *axes][:2], study.good, "Ideas among the known designs")
    pair = measured[:2] if inventor.is_pareto else [*measured[1:2], *axes][:1] + measured[:1]
    _scatter(right, [*pair, *axes[::-1]][:2], study.good, "Predicted among the known results")


def _along(choice: Any, designs: np.ndarray) -> np.ndarray:
    part = designs[:, choice.places]
    return part.argmax(1) if choice.labels else part[:, 0]


def _scatter(axes: Any, pair: list[Any], good: np.ndarray, title: str) -> None:
    (*_, x, idea_x), (*_, y, idea_y) = pair
    some = np.arange(len(x)) % (1 + len(x) // _SHOWN_ROWS) == 0
    for rows, colour, label in ((~good, _MISSING, "misses a requirement"), (good, _KNOWN, "known")):
        if rows.any():
            axes.scatter(x[rows & some], y[rows & some], 12, colour, label=label, linewidths=0)
    axes.scatter(
        idea_x, idea_y, 36, _IDEAS, marker="D", label="ideas", edgecolors="white", linewidths=0.5
    )
    for axis, (name, labels, known, new) in zip("xy", pair, strict=True):
        values = np.concatenate([known[np.isfinite(known)], new])
        wide = values.min() > 0 and values.max() > 20 * np.median(values)
        axes.set(**{f"{axis}label": name[:60], f"{axis}scale": "log" if wide else "linear"})
        if labels:
            getattr(axes, f"set_{axis}ticks")(range(len(labels)), [own[:20] for own in labels])
    axes.set_title(title)
    axes.legend(fontsize=8)


def _against_noise(left: Any, right: Any, inventor: Inventor, designs: Tensor) -> None:
    """From the best known rows, one idea each at each level of noise, with no refining."""
    situation = designs.new_tensor([BOLD] + [0.0] * (inventor.situation_size - 1))
    rows = inventor.rows[:: 1 + len(inventor.rows) // _SHOWN_ROWS]
    scores = inventor.verdict.score(inventor.views(rows, BOLD), situation)[:, 0]
    cues = rows[scores.argsort(descending=True)[:_CUES]].repeat(8 * len(_LEVELS), 1)
    noise = torch.from_numpy(_LEVELS).repeat_interleave(len(cues) // len(_LEVELS))
    thoughts = imagine(inventor.machine, cues, noise[:, None], 1, situation=situation)
    ideas, verdicts = thoughts.ideas[:, 0], thoughts.verdicts.view(len(_LEVELS), -1).numpy()
    distances = inventor.nearest(ideas)[0].view(len(_LEVELS), -1).numpy()
    low, middle, high = np.quantile(distances, [0.1, 0.5, 0.9], axis=1)
    left.fill_between(_LEVELS, low, high, color=_KNOWN, alpha=0.2, label="eight in ten")
    left.plot(_LEVELS, middle, color=_KNOWN, label="median")
    left.set(title="Novelty against noise", ylabel="distance to the nearest known row")
    if inventor.verdict.needs:
        right.plot(_LEVELS, (verdicts > -1).mean(1), color=_KNOWN, label="meets the requirements")
    better = (verdicts > float(scores.max()) + 1e-9).mean(1)
    as_good = (verdicts >= float(scores.sort().values[-_CUES:].min())).mean(1)
    right.plot(_LEVELS, as_good, color="#2B8A3E", label="as good as one of the best rows")
    right.plot(_LEVELS, better, color=_IDEAS, label="better than every known row")
    right.set(title="Quality against noise", ylabel="share of ideas", ylim=(0, 1.02))
    for axes in (left, right):
        axes.set(xscale="log", xlabel="noise on the imaginer's weights")
        axes.legend(fontsize=8)

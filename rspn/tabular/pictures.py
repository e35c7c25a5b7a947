"""Drawing held-out answers: predicted against actual, a confusion matrix, or the forecast."""

import io
import textwrap
import warnings
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from rspn.tables.columns.dates import to_stamps
from rspn.tables.columns.encodings import Choice
from rspn.tabular.job import Trial

_MOST_TARGETS = 6
_MOST_POINTS = 3000
_MOST_STEPS = 300
_MOST_CLASSES = 20


def draw(trials: list[Trial], dated: bool) -> bytes:
    """A PNG with one panel for each target. `dated` says that a forecast's times are dates."""
    trials = trials[:_MOST_TARGETS]
    width = 6 if trials[0].times is None else 10
    figure = Figure((width, 5 * len(trials)), dpi=100, layout="constrained")
    for trial, axes in zip(trials, figure.subplots(len(trials), squeeze=False).flat, strict=True):
        if isinstance(trial.target, Choice):
            _confusion(axes, trial, trial.target.labels)
        elif trial.times is None:
            _scatter(axes, trial)
        else:
            _forecast(axes, trial, trial.times, dated)
        axes.set_title(f"{_short(trial.target.name, 40)}, held out", parse_math=False)
    png = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a label in a script that the font lacks
        figure.savefig(png, format="png", metadata={"Software": None})
    return png.getvalue()


def _short(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def _scatter(axes: Any, trial: Trial) -> None:
    some = slice(None, None, 1 + len(trial.truth) // _MOST_POINTS)
    truth, (answer, lower, upper) = trial.truth[some], trial.answers[some].T
    inside = (lower <= truth) & (truth <= upper)
    for rows, label in ((inside, "within its 90% interval"), (~inside, "outside it")):
        axes.scatter(truth[rows], answer[rows], 14, alpha=0.6, linewidths=0, label=label)
    axes.axline((truth[0], truth[0]), slope=1, color="grey", linewidth=1)
    axes.set(xlabel="actual", ylabel="predicted")
    axes.legend()


def _confusion(axes: Any, trial: Trial, labels: list[str]) -> None:
    counts = np.zeros((len(labels), len(labels)), int)
    known = trial.truth >= 0
    np.add.at(counts, (trial.truth[known], trial.answers.argmax(1)[known]), 1)
    kept = np.sort(np.argsort(-counts.sum(1), kind="stable")[:_MOST_CLASSES])
    counts, lines = counts[np.ix_(kept, kept)], max(1, 12 // len(kept))
    names = [textwrap.fill(_short(labels[index], 18 * lines), 18) for index in kept]
    axes.imshow(counts, cmap="Blues", vmin=0)
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if count > counts.max() / 2 else "black"
        size = 10 if len(kept) <= 10 else 6
        axes.text(column, row, count or "", ha="center", va="center", color=colour, size=size)
    longest = max(len(line) for name in names for line in name.split("\n"))
    slanted = (
        {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
        if longest * len(names) > 45
        else {}
    )
    axes.set_xticks(range(len(names)), names, parse_math=False, **slanted)
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set(xlabel="predicted", ylabel="actual")


def _forecast(axes: Any, trial: Trial, times: Any, dated: bool) -> None:
    rows = np.flatnonzero(~np.isnan(times))[-_MOST_STEPS:]
    when = to_stamps(times[rows]) if dated else times[rows]
    answer, lower, upper = trial.answers[rows].T
    axes.plot(when, trial.truth[rows], color="black", linewidth=1, label="actual")
    axes.plot(when, answer, linewidth=1.5, label="forecast at the full horizon")
    axes.fill_between(when, lower, upper, alpha=0.2, linewidth=0, label="90% interval")
    axes.legend()

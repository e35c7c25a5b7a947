"""The report of a fit, in plain sentences."""

import numpy as np

from rspn.tables.columns.encodings import Amount, Choice, Target
from rspn.tabular.assessment import Assessment
from rspn.tabular.forecasts import Forecasts
from rspn.tabular.job import Job, Model, Trial
from rspn.tabular.scores import NETWORK, compared, headline

_RANKED = 10
_LABELS = {"rmse": "RMSE", "mae": "MAE", "r2": "R²", "accuracy": "accuracy"}


def report(job: Job, model: Model, found: Assessment) -> str:
    weights = sum(weight.numel() for weight in model.net.parameters())
    sections = [
        _leaks(found),
        [*(_choice(job, target) for target in model.schema.targets), *job.notes],
        *(_comparison(trial, f"Held out: {job.describe_held()}.") for trial in found.trials),
        *(_comparison(trial, _latest(found)) for trial in found.latest),
        _ranking(found.importances),
        [] if found.trials else ["The table is too small to split, so there is no held-out score."],
        [f"The saved model has {weights:,} weights, and has learned from all rows."],
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


def shown(name: str, value: float) -> str:
    if name in ("accuracy", "coverage"):
        return f"{value:.1%}"
    if name == "r2":
        return "-" if np.isnan(value) else f"{value:.3f}"
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"


def _leaks(found: Assessment) -> list[str]:
    if not found.leaks:
        return []
    lines = ["Some columns give the target away."]
    for leak in found.leaks:
        lines.append(f"  {leak.target!r} {leak.how} {' and '.join(map(repr, leak.columns))}.")
    usual = {trial.target.name: trial for trial in found.trials}
    for trial in found.without_leaks:
        name = headline(trial)
        scores = (compared(t)[NETWORK][name] for t in (trial, usual[trial.target.name]))
        without, within = (shown(name, score) for score in scores)
        lines.append(
            f"  Without them, the held-out {_LABELS[name]} of {trial.target.name!r} is {without}. "
            f"With them it is {within}."
        )
    if not found.without_leaks:
        lines.append("  No other column is left to predict from.")
    return [
        *lines,
        "  The saved model uses them. If you will not know them in time, --ignore them.",
    ]


def _choice(job: Job, target: Target) -> str:
    if isinstance(job, Forecasts):
        clock = job.clock
        unit = {"number": "", "month_end": " month"}.get(clock.unit, f" {clock.unit}")
        step = clock.step
        for name, size in (("hour", 24), ("minute", 60), ("second", 60)):
            if clock.unit == "day" and round(step, 6) < 1:
                step, unit = step * size, f" {name}"
        steps = f"{job.horizon} step{'s' * (job.horizon > 1)}"
        every = f"{step:g}{unit}{'s' * (bool(unit) and round(step, 6) != 1)}"
        return f"Forecast of {target.name!r}, {steps} ahead. A step of {clock.name!r} is {every}."
    other = ""
    if isinstance(target, Choice):
        if job.table[target.name].kind == "number" and not job.request.task:
            other = " For a number instead, pass --task regression."
        return f"Classification of {target.name!r} into {target.width} classes.{other}"
    if not job.request.task and len(np.unique(job.table.numbers(target.name))) <= 20:
        other = " If its numbers stand for classes, pass --task classification."
    return f"Regression of {target.name!r}.{other}"


def _latest(found: Assessment) -> str:
    without = ", without the columns that give the target away" * bool(found.leaks)
    return (
        f"Held out: the latest fifth by {found.dated_by!r}{without}.\n"
        "For rows still to come, this is the better guide, since a random split flatters."
    )


def _comparison(trial: Trial, title: str) -> list[str]:
    scores, name = compared(trial), headline(trial)
    columns = [column for column in _LABELS if column in scores[NETWORK]]
    rows = [[trial.target.name, *(_LABELS[column] for column in columns)]]
    rows += [[way, *(shown(c, each[c]) for c in columns)] for way, each in scores.items()]
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    lines = [title]
    for first, *cells in rows:
        rest = (cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True))
        lines.append(f"  {first.ljust(widths[0])}   {'   '.join(rest)}")
    sign = 1 if isinstance(trial.target, Amount) else -1
    best = min(trial.baselines, key=lambda way: sign * scores[way][name])
    if sign * scores[best][name] <= sign * scores[NETWORK][name]:
        lines.append(f"The network does not beat the {best} here.")
    elif sign > 0 and scores[best][name] <= 1.01 * scores[NETWORK][name]:
        lines.append(f"The network does not beat the {best} by as much as 1%.")
    if "coverage" in scores[NETWORK]:
        covered = shown("coverage", scores[NETWORK]["coverage"])
        narrow = ", so they are too narrow for such rows" * (scores[NETWORK]["coverage"] < 0.8)
        lines.append(f"Its 90% intervals held {covered} of the true values{narrow}.")
    return lines


def _ranking(importances: dict[str, float]) -> list[str]:
    total = sum(growth for growth in importances.values() if growth > 0)
    if total < 0.02:
        return ["Shuffling any one column leaves the error as it is."] if importances else []
    shares = {name: growth / total for name, growth in list(importances.items())[:_RANKED]}
    width = max(map(len, shares))
    return [
        "The columns that matter, by their share of the error that is added when each is shuffled:",
        *(f"  {name.ljust(width)}   {x:4.0%}" for name, x in shares.items() if x >= 0.005),
    ]

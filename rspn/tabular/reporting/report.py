"""The report of a fit, in plain sentences."""

import numpy as np

from rspn.tables.columns.encodings import Amount, Choice, Target
from rspn.tabular.forecasting import Forecaster, Forecasts
from rspn.tabular.job import Job, Model, Trial
from rspn.tabular.reporting import series
from rspn.tabular.reporting.assessment import Assessment
from rspn.tabular.reporting.wording import aligned, of_effect, of_leak
from rspn.tabular.scores import NETWORK, compared, confusion, headline

_RANKED = 10
_LABELS = {"rmse": "RMSE", "mae": "MAE", "r2": "R²", "accuracy": "accuracy"}


def report(job: Job, model: Model, found: Assessment) -> str:
    weights = sum(weight.numel() for weight in model.net.parameters())
    is_history = isinstance(job, Forecasts)
    too_little = "The history has too few steps" if is_history else "The table is too small"
    sections = [
        _leaks(found),
        [*(_choice(job, target) for target in model.schema.targets), *job.notes],
        *(
            _comparison(trial, f"Held out: {_held_out(job, trial)}.") + _classes(trial)
            for trial in found.trials
        ),
        *(
            series.each_series(job, trial)
            for trial in found.trials
            if isinstance(job, Forecasts) and job.request.series
        ),
        *_of_forecaster(job, model),
        *(_comparison(trial, _latest(found)) for trial in found.latest),
        *(_drivers(name, found) for name in found.drivers),
        _ranking(found.importances),
        [] if found.trials else [f"{too_little} to split, so there is no held-out score."],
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
        lines.append(f"  {of_leak(leak)}")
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
        step = f"A step of {job.clock.name!r} is {job.clock.length}."
        return f"Forecast of {target.name!r}, {job.clock.periods(job.horizon)} ahead. {step}"
    other = ""
    if isinstance(target, Choice):
        if job.table[target.name].kind == "number" and not job.request.task:
            other = " For a number instead, pass --task regression."
        return f"Classification of {target.name!r} into {target.width} classes.{other}"
    if not job.request.task and len(np.unique(job.table.numbers(target.name))) <= 20:
        other = " If its numbers stand for classes, pass --task classification."
    return f"Regression of {target.name!r}.{other}"


def _of_forecaster(job: Job, model: Model) -> list[list[str]]:
    if not (isinstance(job, Forecasts) and isinstance(model, Forecaster)):
        return []
    return [series.parts_of(job, model), series.outliers_of(job, model)]


def _held_out(job: Job, trial: Trial) -> str:
    return series.held_out(job, trial) if isinstance(job, Forecasts) else job.describe_held()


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
    lines = [title, *aligned(rows)]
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


def _classes(trial: Trial) -> list[str]:
    if not isinstance(trial.target, Choice):
        return []
    labels, counts = confusion(trial)
    names, auc = [label[:20] for label in labels], compared(trial)[NETWORK]["auc"]
    rows = [[name, *map(str, row)] for name, row in zip(names, counts, strict=True)]
    some = f", for the {len(labels)} commonest classes" * (len(labels) < trial.target.width)
    lines = [f"Its AUC is {auc:.3f}, where 0.5 is chance and 1 is perfect."] * (not np.isnan(auc))
    heading = f"The confusion matrix, with the actual class down and the predicted across{some}:"
    return [*lines, heading, *aligned([["", *names], *rows])]


def _drivers(target: str, found: Assessment) -> list[str]:
    drivers = found.drivers[target]
    if not drivers:
        return [f"No column helps to predict {target!r} on the held-out rows."]
    honest = ", apart from the columns that give it away" * bool(found.leaks)
    names = [" and ".join(driver.columns) for driver in drivers]
    lines = [f"What drives {target!r}{honest}, by the share of what is lost without each:"]
    for name, (_, share, effect) in zip(names, drivers, strict=True):
        words = of_effect(effect) if effect else ""
        lines.append(f"  {name.ljust(max(map(len, names)))}   {share:4.0%}   {words}".rstrip())
    if any(len(driver.columns) > 1 for driver in drivers):
        lines.append("Columns on one line nearly repeat each other, and are taken together.")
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

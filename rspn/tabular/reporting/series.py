"""A forecast's held-out errors, series by series, and its report's sentences on them."""

from typing import Any

import numpy as np
import pandas as pd

from rspn.tabular.forecasting import Forecaster, Forecasts
from rspn.tabular.job import Trial
from rspn.tabular.reporting.wording import aligned, rounded
from rspn.tabular.scores import NETWORK, compared

_FEWEST_KEPT = 5
"""A mean error over fewer steps says too much about each, so a run's summary leaves it out."""
_MOST_OUTLIERS = 1000


def names_of(job: Forecasts) -> list[str]:
    """Of each series, or [""] for a history that is one."""
    key = job.request.series
    return job.table.labels(key)[job.line.starts].tolist() if key else [""]


def held_out(job: Forecasts, trial: Trial) -> str:
    """Such as "the latest 7 months, from 2024-06 on, each forecast 1 to 6 months ahead"."""
    times, furthest = (
        np.unique(job.line.times[trial.rows]),
        job.clock.periods(int(np.max(trial.ahead))),
    )
    (first,) = job.clock.labels(times[:1])
    count = int(_steps_by_series(job, trial).max())
    ahead = f"1 to {furthest}" if np.max(trial.ahead) > 1 else furthest
    latest = job.clock.periods(count).removeprefix("1 ")
    return f"the latest {latest}, from {first} on, {'each ' * (count > 1)}forecast {ahead} ahead"


def errors_by_series(job: Forecasts, trial: Trial) -> pd.DataFrame:
    """By series' number, the mean absolute error of the network and then of each baseline."""
    ways = {NETWORK: trial.answers[:, 0], **trial.baselines}
    errors = pd.DataFrame({name: np.abs(answers - trial.truth) for name, answers in ways.items()})
    return errors.groupby(job.line.series[trial.rows]).mean()


def each_series(job: Forecasts, trial: Trial) -> list[str]:
    errors, names = errors_by_series(job, trial), names_of(job)
    inside = (trial.answers[:, 1] <= trial.truth) & (trial.truth <= trial.answers[:, 2])
    covered = pd.Series(inside).groupby(job.line.series[trial.rows]).mean()
    rows = [[str(job.request.series), *errors.columns, "in interval"]]
    for number, name in enumerate(names):
        scores = ["-"] * (1 + errors.shape[1])
        if number in errors.index:
            scores = [*(rounded(x, 4) for x in errors.loc[number]), f"{covered[number]:.0%}"]
        rows.append([" ".join(name.split()), *scores])
    best = best_baseline(trial)
    wins = (errors[NETWORK] < errors[best]).sum()
    return [
        f"The held-out MAE of {trial.target.name!r} in each series. The network beats the {best} "
        f"in {wins:,} of {len(errors):,}.",
        *aligned(rows),
        *["A series with a dash has no step that was held out."] * (len(errors) < len(names)),
    ]


def parts_of(job: Forecasts, model: Forecaster) -> list[str]:
    lines = []
    for target, parts in model.parts.items():
        ranked = sorted(parts, key=parts.__getitem__, reverse=True)
        season = model.season[target]
        cycle = f"a season of {job.clock.periods(season)}" if season > 1 else "no season"
        shares = ", ".join(f"{name} {parts[name]:.0%}" for name in ranked)
        lines.append(f"The forecast of {target!r} has {cycle}, and weighs its parts so: {shares}.")
    return lines


def outliers_of(job: Forecasts, model: Forecaster) -> list[str]:
    if not model.outliers:
        return []
    key, names, count = job.request.series, names_of(job), len(model.outliers)
    rows = [[job.clock.name, str(key), "value", "expected", "where"]]
    for target, row, value, expected in model.outliers[:_MOST_OUTLIERS]:
        series = " ".join(names[job.line.series[row]].split())
        place = job.line.where(row, target)
        rows.append([*job.line.label(row), series, rounded(value, 6), rounded(expected), place])
    found = "1 value as an outlier" if count == 1 else f"{count:,} values as outliers"
    some = f" The first {_MOST_OUTLIERS:,}:" * (count > _MOST_OUTLIERS)
    return [
        f"It set aside {found}, and went on from what it had expected.{some}",
        *aligned([row if key else [row[0], *row[2:]] for row in rows]),
    ]


def best_baseline(trial: Trial) -> str:
    scores = compared(trial)
    return min(trial.baselines, key=lambda way: scores[way]["mae"])


def summary_of(job: Forecasts, trials: list[Trial]) -> dict[str, Any]:
    """What a run keeps for its workbook's Summary, by target. It holds no figure of one step."""
    targets: dict[str, dict[str, Any]] = {}
    names = names_of(job)
    for trial in trials:
        scores, best = compared(trial), best_baseline(trial)
        steps = _steps_by_series(job, trial)
        if steps.sum() < _FEWEST_KEPT:
            continue
        errors = errors_by_series(job, trial)[steps >= _FEWEST_KEPT]
        latest = job.clock.periods(int(steps.max())).removeprefix("1 ")
        each = " for a series" * bool(job.request.series)
        targets[trial.target.name] = {
            "scores": [
                f"On the latest {latest}, which it had not learned from, it was off by "
                f"{rounded(scores[NETWORK]['mae'])} on average{each}.",
                f"The best plain forecast, the {best}, was off by {rounded(scores[best]['mae'])}.",
                f"Its 90% interval held {scores[NETWORK]['coverage']:.0%} of the true values.",
            ],
        }
        if job.request.series:
            by_name = {names[n]: own.tolist() for n, own in errors[[NETWORK, best]].iterrows()}
            targets[trial.target.name] |= {
                "baseline": best,
                "series": by_name if job.keeps_names else {},
                "correlation": _correlation(job, trial),
            }
    return {"targets": targets}


def _correlation(job: Forecasts, trial: Trial) -> float:
    """One correlation for all pairs of series, that explains the errors of their total.

    With σ each series' error, the total's variance is ρ (Σ σ)² + (1 − ρ) Σ σ².
    """
    errors = pd.Series(trial.answers[:, 0] - trial.truth)
    spread = np.sqrt(
        (errors**2).groupby([job.line.series[trial.rows], trial.ahead]).transform("mean")
    )
    together = [job.line.times[trial.rows], trial.ahead]
    found, most = ((x.groupby(together).sum() ** 2).sum() - (x**2).sum() for x in (errors, spread))
    return float(np.clip(found / most, 0, 1)) if most > 0 else 1.0


def _steps_by_series(job: Forecasts, trial: Trial) -> pd.Series:
    return pd.Series(trial.rows).groupby(job.line.series[trial.rows]).nunique()

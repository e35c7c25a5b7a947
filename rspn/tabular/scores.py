"""Scoring held-out answers, in the target's own units."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rspn.tables.columns.encodings import Amount, Choice
from rspn.tabular.job import Trial

NETWORK = "network"
_MOST_CLASSES = 12


def headline(trial: Trial) -> str:
    return "rmse" if isinstance(trial.target, Amount) else "accuracy"


def compared(trial: Trial) -> dict[str, dict[str, float]]:
    """The network's scores, then each baseline's."""
    own = trial.answers[:, 0] if isinstance(trial.target, Amount) else trial.answers.argmax(1)
    ways = {NETWORK: own, **trial.baselines}
    scores = {name: _scores(trial, answers) for name, answers in ways.items()}
    if isinstance(trial.target, Amount):
        inside = (trial.answers[:, 1] <= trial.truth) & (trial.truth <= trial.answers[:, 2])
        scores[NETWORK]["coverage"] = float(inside.mean())
    else:
        probabilities = np.where(
            trial.truth >= 0, trial.answers[np.arange(len(own)), trial.truth], 0
        )
        scores[NETWORK]["log_loss"] = float(-np.log(probabilities.clip(1e-9)).mean())
        scores[NETWORK]["auc"] = _auc(trial)
    return scores


def confusion(trial: Trial) -> tuple[list[str], NDArray[np.intp]]:
    """The commonest classes, and the counts of rows by [actual, predicted].

    Classes that the model never saw come last, as one.
    """
    assert isinstance(trial.target, Choice)
    labels = [*trial.target.labels, *["(unseen)"] * bool((trial.truth < 0).any())]
    counts = np.zeros((len(labels),) * 2, np.intp)
    np.add.at(counts, (trial.truth, trial.answers.argmax(1)), 1)
    kept = np.sort(np.argsort(-counts.sum(1), kind="stable")[:_MOST_CLASSES])
    return [labels[index] for index in kept], counts[np.ix_(kept, kept)]


def error_of(trial: Trial) -> float:
    scores = compared(trial)[NETWORK]
    return scores.get("rmse", scores.get("log_loss", 0.0))


def as_metrics(trials: list[Trial], prefix: str = "", baselines: bool = True) -> dict[str, float]:
    """Flat keys such as `rmse` and `mean_rmse`. With several targets, each ends in its name."""
    metrics: dict[str, float] = {}
    for trial in trials:
        suffix = f"_{trial.target.name}" if len(trials) > 1 else ""
        for way, scores in compared(trial).items():
            if way == NETWORK:
                metrics |= {f"{prefix}{name}{suffix}": value for name, value in scores.items()}
            elif baselines:
                key = f"{prefix}{way.replace(' ', '_')}_{headline(trial)}{suffix}"
                metrics[key] = scores[headline(trial)]
    return metrics


def importances(
    shuffled: Callable[[str | None], list[Trial]], names: list[str]
) -> dict[str, float]:
    """By what share the error grows when each column is shuffled, largest first."""
    if not names:
        return {}
    usual = np.array([error_of(trial) for trial in shuffled(None)]) + 1e-12
    growth = {n: float(np.mean([error_of(t) for t in shuffled(n)] / usual)) - 1 for n in names}
    return dict(sorted(growth.items(), key=lambda pair: -pair[1]))


def _scores(trial: Trial, answers: NDArray[np.generic]) -> dict[str, float]:
    if not isinstance(trial.target, Amount):
        return {"accuracy": float((answers == trial.truth).mean())}
    residuals = answers - trial.truth
    squares, variance = float(np.square(residuals).mean()), float(trial.truth.var())
    r2 = 1 - squares / variance if variance else float("nan")
    return {"rmse": squares**0.5, "mae": float(np.abs(residuals).mean()), "r2": r2}


def _auc(trial: Trial) -> float:
    """The mean over the classes of each against the rest, by the Mann-Whitney statistic."""
    is_of = trial.truth[:, None] == np.arange(trial.target.width)
    own, ranks = is_of.sum(0), pd.DataFrame(trial.answers).rank().to_numpy()
    pairs, wins = own * (len(is_of) - own), (ranks * is_of).sum(0) - own * (own + 1) / 2
    return float((wins[pairs > 0] / pairs[pairs > 0]).mean()) if pairs.any() else float("nan")

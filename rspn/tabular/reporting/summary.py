"""What a run keeps for its workbook's Summary. It holds no figure of a single row."""

from typing import Any

import numpy as np

from rspn.tables.columns.encodings import Amount
from rspn.tabular.job import Trial
from rspn.tabular.reporting import wording
from rspn.tabular.reporting.assessment import Assessment
from rspn.tabular.reporting.drivers import Driver
from rspn.tabular.scores import confusion

_MOST_GROUPS, _FEWEST_IN_A_GROUP = 20, 5


def summary(found: Assessment) -> dict[str, Any]:
    """Plain data: `leaks` in words, and by target its `scores`, `drivers` and chart."""
    targets = {}
    for trial in found.trials:
        name = trial.target.name
        targets[name] = {
            "scores": wording.of_score(trial),
            "drivers": list(map(_driver, found.drivers.get(name, []))),
            **_grouped(trial),
        }
        if not isinstance(trial.target, Amount):
            labels, counts = confusion(trial)
            targets[name] |= {"labels": labels, "confusion": counts.tolist()}
    return {"leaks": list(map(wording.of_leak, found.leaks)), "targets": targets}


def _driver(driver: Driver) -> dict[str, Any]:
    effect = driver.effect
    words = wording.of_effect(effect) if effect else ""
    return {"columns": driver.columns, "share": driver.share, "effect": words}


def _grouped(trial: Trial) -> dict[str, list[float]]:
    """Means over rows with like predictions. For classes: the probability, and the share right."""
    if isinstance(trial.target, Amount):
        predicted, actual = trial.answers[:, 0], trial.truth
    else:
        predicted, actual = trial.answers.max(1), trial.answers.argmax(1) == trial.truth
    count = min(_MOST_GROUPS, len(actual) // _FEWEST_IN_A_GROUP)
    groups = np.array_split(predicted.argsort(), count) if count else []
    return {
        "predicted": [float(predicted[rows].mean()) for rows in groups],
        "actual": [float(actual[rows].mean()) for rows in groups],
    }

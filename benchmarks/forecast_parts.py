"""What each part of the forecaster adds: the error without it, over the error with all three."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.forecasts import chosen_sets, load, ours
from benchmarks.timing import print_table
from rspn.nodes.forecasting.readout import PATHS
from rspn.tabular.forecasting import forecaster, learner, mixing


@contextlib.contextmanager
def without(part: str) -> Iterator[None]:
    if part == forecaster.FILE:
        with patch.object(learner, "FEWEST_CASES", 10**9):
            yield
        return
    index, mixture = PATHS.index(part), mixing.mixture

    def others(errors: np.ndarray, prior: np.ndarray, spacing: float) -> np.ndarray:
        weights = mixture(np.delete(errors, index, 1), np.delete(prior, index), spacing)
        return np.insert(weights, index, 0, 0)

    with (
        patch.object(forecaster, "_EVEN", np.eye(len(PATHS))[1 - index]),
        patch.object(mixing, "mixture", others),
    ):
        yield


def main(data: Path | None) -> None:
    parts, rows, ratios = [*PATHS[:2], forecaster.FILE], [], []
    for names in chosen_sets():
        series = load(*names)
        whole, errors = series.mase(ours(series)), []
        for part in parts:
            with without(part):
                errors.append(series.mase(ours(series)))
        ratios.append(np.divide(errors, whole))
        rows.append([" ".join(names), *(f"{ratio:.3f}" for ratio in ratios[-1])])
    rows.append(["Geometric mean", *(f"{x:.3f}" for x in np.exp(np.log(ratios).mean(0)))])
    print_table(["Set", *(f"Without {part}" for part in parts)], rows)

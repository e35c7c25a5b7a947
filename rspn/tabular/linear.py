"""Linear models: a baseline, and the start that each member improves on."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from rspn.tables.columns.cells import Array

_PENALTIES = (1e-6, 1e-2, 0.1, 1.0, 10.0, 100.0, 1e3, 1e4, 1e5)
_MOST_ROWS = 50_000


class RidgeFits(NamedTuple):
    """For each fold, a ridge regression that has not seen it."""

    slopes: Array
    """[folds, outputs, inputs]"""
    intercepts: Array
    """[folds, outputs]"""
    errors: Array
    """For each output, the root mean square error on unseen rows."""

    def predict(self, x: Array) -> Array:
        return x @ self.slopes.mean(0).T + self.intercepts.mean(0)


def ridge(x: NDArray[np.floating], y: Array, weights: Array, folds: NDArray[np.intp]) -> RidgeFits:
    """Each output gets the penalty that does best across the folds. NaN in y is skipped.

    A row in fold -1 is seen by every regression. If all are, there is only one.
    """
    if len(x) > _MOST_ROWS:
        rows = np.linspace(0, len(x) - 1, _MOST_ROWS).astype(np.intp)
        x, y, weights, folds = x[rows], y[rows], weights[rows], folds[rows]
    x = np.column_stack([x, np.ones(len(x))]).astype(np.float64)
    present = ~np.isnan(y)
    # Outputs share one solve where they have nearly the same rows.
    together = present.all(1).mean() > 0.7
    sets = [np.arange(y.shape[1])] if together else np.arange(y.shape[1])[:, None]
    fits = []
    for outputs in sets:
        rows = np.flatnonzero(present[:, outputs].all(1))
        root = np.sqrt(weights[rows])[:, None]
        count = max(1, folds.max() + 1)
        fits.append(_solve(x[rows] * root, y[rows][:, outputs] * root, folds[rows], count))
    solutions = np.concatenate([solution for solution, _ in fits], 1)
    errors = np.concatenate([error for _, error in fits])
    return RidgeFits(solutions[..., :-1], solutions[..., -1], errors)


def _solve(x: Array, y: Array, folds: NDArray[np.intp], count: int) -> tuple[Array, Array]:
    gram, cross = x.T @ x, x.T @ y
    penalised = np.diag([1.0] * (x.shape[1] - 1) + [1e-9])
    solutions = np.zeros((len(_PENALTIES), count, x.shape[1], y.shape[1]))
    squares = np.zeros((len(_PENALTIES), y.shape[1]))
    for fold in range(count):
        own_x, own_y = x[folds == fold], y[folds == fold]
        rest = gram - own_x.T @ own_x, cross - own_x.T @ own_y
        for index, penalty in enumerate(_PENALTIES):
            solutions[index, fold] = np.linalg.solve(rest[0] + penalty * penalised, rest[1])
            squares[index] += np.square(own_x @ solutions[index, fold] - own_y).sum(0)
    scored = (folds >= 0).sum()
    best, outputs = squares.argmin(0), np.arange(y.shape[1])
    errors = np.sqrt(squares[best, outputs] / scored) if scored else np.ones(y.shape[1])
    return solutions[best, :, :, outputs].swapaxes(0, 1), errors


def logistic(x: Array, classes: NDArray[np.intp], count: int, new_x: Array) -> Array:
    """The probabilities at `new_x` of a logistic regression with a unit ridge penalty."""
    rows = np.flatnonzero(classes >= 0)[:: 1 + len(x) // _MOST_ROWS]
    seen, labels = torch.tensor(x[rows], dtype=torch.float64), torch.tensor(classes[rows])
    seen = torch.nn.functional.pad(seen, (0, 1), value=1.0)
    wanted = torch.nn.functional.one_hot(labels, count)
    # The curvature never exceeds this bound (Böhning, 1992), so each step is safe.
    bound = torch.linalg.inv(seen.T @ seen / 2 + torch.eye(seen.shape[1]))
    weights = ahead = torch.zeros(seen.shape[1], count, dtype=torch.float64)
    for step in range(150):
        gradient = seen.T @ ((seen @ ahead).softmax(1) - wanted) + ahead
        before, weights = weights, ahead - bound @ gradient
        ahead = weights + step / (step + 3) * (weights - before)
    return (
        (torch.tensor(new_x, dtype=torch.float64) @ weights[:-1] + weights[-1]).softmax(1).numpy()
    )

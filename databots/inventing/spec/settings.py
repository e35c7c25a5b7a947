"""Whether a column was set or measured. No one sign is proof, so several are weighed."""

import itertools
import math

import numpy as np
import pandas as pd

from rspn.tables.columns import Array

WEIGHTS = {
    "it makes up a fixed total with its neighbours": 6,
    "its values repeat as settings do": 3,
    "it explains another result, and the choices do not explain it": 2,
    "it stands among the choices": 1,
    "its values are spread evenly": 1,
    "it stands after the choices and the other named columns": -1,
    "the choices explain it": -1,
    "the choices determine it": -2,
}
"""How far each sign speaks for a setting, roughly as a log likelihood ratio."""
_FEWEST_ROWS, _MOST_ROWS = 20, 300
_EXPLAINED, _DETERMINED, _UNEXPLAINED = 0.5, 0.97, 0.1
"""Shares of a column's variance, on rows that were held out."""
_Z = 3.3
"""Chance passes this once in 2,000."""
_EVEN_KURTOSIS = 2.2
"""An even spread has 1.8, and a normal one 3."""
_RIDGES = np.logspace(-5, 1, 7)


def signs_of_setting(
    y: Array, choices: Array, results: list[Array], neighbours: Array, position: int
) -> list[str]:
    """The keys of WEIGHTS that hold for the values `y`, which are NaN where blank.

    Args:
        y: [rows] the column in question.
        choices: [rows, any] the columns that are surely choices.
        results: each [rows], the other columns that may be results.
        neighbours: [rows, any] all the table's columns of numbers, in order.
        position: 1 if it stands among the choices, -1 if it comes last, and otherwise 0.
    """
    filled = np.flatnonzero(np.isfinite(y) & np.isfinite(choices).all(1))
    rows = np.random.default_rng(0).permutation(filled)[:_MOST_ROWS]
    is_enough = len(rows) >= _FEWEST_ROWS and np.ptp(y[rows]) > 0
    share = _explained(_residuals(choices[rows], y[rows])) if len(rows) > 2 else 0.0
    is_part = _is_part(y[rows], neighbours[rows])
    signs = [
        is_part,
        is_enough and share < _DETERMINED and _has_levels(y[filled]),
        is_enough
        and share < _UNEXPLAINED
        and any(_explains(y[rows], choices[rows], x[rows]) for x in results),
        position > 0,
        is_enough and share < _EXPLAINED and _is_even(y[rows]),
        position < 0,
        share >= _EXPLAINED,
        share >= _DETERMINED,
    ]
    return list(itertools.compress(WEIGHTS, signs))


def _ranks(x: Array) -> Array:
    """Standardised, so that no unit, skew or wild value matters."""
    ranks = pd.DataFrame(x).rank().to_numpy()
    return (ranks - ranks.mean(0)) / np.where(ranks.std(0) > 0, ranks.std(0), 1)


def _residuals(x: Array, y: Array) -> Array:
    """Squared leave-one-out residuals of a quadratic ridge regression, on ranks.

    A quadratic is too stiff to recall a setting from another row that shares it.
    """
    x, y = _ranks(x), _ranks(y)[:, 0]
    variances, axes = np.linalg.eigh((1 + x @ x.T / max(1, 2 * x.shape[1])) ** 2)
    inverses = 1 / (variances.clip(0) + len(y) * _RIDGES[:, None])
    residuals = ((inverses * (y @ axes)) @ axes.T / (inverses @ axes.T**2)) ** 2
    return residuals[residuals.mean(1).argmin()]


def _explained(residuals: Array) -> float:
    return float(1 - residuals.mean())


def _explains(y: Array, choices: Array, result: Array) -> bool:
    """A paired test of the result's residuals, without `y` among the inputs and with it."""
    if (rows := np.isfinite(result)).sum() < _FEWEST_ROWS:
        return False
    inputs = choices, np.column_stack([choices, y])
    before, after = (_residuals(x[rows], result[rows]) for x in inputs)
    gain = before - after
    return _explained(after) >= _EXPLAINED and gain.mean() * math.sqrt(len(gain)) > _Z * gain.std()


def _has_levels(y: Array) -> bool:
    """Whether most values repeat, and far more often than equally round ones beside them.

    The ends are left out, since a measurement may pile up at a limit.
    """
    counts = pd.Series(y.round(9)).value_counts().sort_index().iloc[1:-1]
    values, repeats = counts.index.to_numpy(), counts.to_numpy() - 1
    units = np.array([share * 10.0**power for power in range(-9, 9) for share in (1, 5)])
    divides = np.isclose((steps := values[:, None] / units), steps.round(), rtol=1e-12, atol=0)
    unit = (divides * units).max(1, initial=units[0])
    every = pd.Series(y.round(9)).value_counts()
    beside = sum(
        every.reindex((values + s * unit).round(9), fill_value=0).to_numpy() for s in (1, -1)
    )
    is_level = repeats > beside
    return bool(repeats[is_level].sum() >= max(_FEWEST_ROWS, counts.sum() / 3))


def _is_even(y: Array) -> bool:
    scales = [y, np.log(y)] if y.min() > 0 else [y]
    return any(np.mean((x - x.mean()) ** 4) < _EVEN_KURTOSIS * x.var() ** 2 for x in scales)


def _is_part(y: Array, columns: Array) -> bool:
    """Whether some run of columns that includes `y` has a constant sum."""
    if len(y) <= _Z or not y.std():
        return False
    at = next(k for k, column in enumerate(columns.T) if np.array_equal(column, y))
    sums = np.nancumsum(np.column_stack([0 * y, columns]), axis=1)
    totals = sums[:, None, at + 1 :] - sums[:, : at + 1, None]
    return bool((totals.std(0) < (1 - _DETERMINED) * y.std()).any())

"""Whether a column was set or measured. No one sign is proof, so several are weighed."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from rspn.tables.columns import Array

_FEWEST_ROWS, _MOST_ROWS = 20, 300
_EXPLAINED, _DETERMINED, _UNEXPLAINED = 0.5, 0.97, 0.1
"""Shares of a column's variance, on rows that were held out."""
_Z = 3.3
"""Chance passes this once in 2,000."""
_EVEN_KURTOSIS = 2.2
"""An even spread has 1.8, and a normal one 3."""
_RIDGES = np.logspace(-5, 1, 7)
_DECIMALS = 9
_ROUND_UNITS = np.outer(10.0 ** np.arange(-_DECIMALS, _DECIMALS), [1, 5]).ravel()


class Sign(NamedTuple):
    """`weight` is how far it speaks for a setting, roughly as a log likelihood ratio."""

    text: str
    weight: int


def signs_in_layout(at: int, choices: list[int], others: list[int]) -> list[Sign]:
    """From the index of the column, of the choices, and of the other columns that are named.

    People write the settings together, and the results together.
    """
    between = sum(at < choice < max(others, default=0) for choice in choices)
    signs = {
        Sign("it stands among the choices", 1): between > 0,
        Sign("most of them part it from the results", 2): between > len(choices) / 2,
        Sign("it comes last", -1): at > max([*choices, *others], default=0),
    }
    return [sign for sign, holds in signs.items() if holds]


def signs_in_values(y: Array, choices: Array, others: list[Array], columns: Array) -> list[Sign]:
    """`y` is [rows], with NaN for a blank, and so is each of the `others` that are named.

    `choices` and `columns` are [rows, any]. The latter are all the numbers, in the table's order.
    """
    filled = np.flatnonzero(np.isfinite(y) & np.isfinite(choices).all(1))
    rows = np.random.default_rng(0).permutation(filled)[:_MOST_ROWS]
    if len(np.unique(y[rows])) < 2:
        return []
    share, is_enough = 1 - _residuals(choices[rows], y[rows]).mean(), len(rows) >= _FEWEST_ROWS
    drives = (_explains(y[rows], choices[rows], other[rows]) for other in others)
    signs = {
        Sign("it makes up a fixed total with its neighbours", 6): _is_part(y[rows], columns[rows]),
        Sign("its values repeat as settings do", 3): share < _DETERMINED and _has_levels(y[filled]),
        Sign("it explains another result, and the choices do not explain it", 2): (
            share < _UNEXPLAINED and any(drives)
        ),
        Sign("its values are spread evenly", 1): (
            is_enough and share < _EXPLAINED and _is_even(y[rows])
        ),
        Sign("the choices explain it", -1): share >= _EXPLAINED,
        Sign("the choices determine it", -2): share >= _DETERMINED,
    }
    return [sign for sign, holds in signs.items() if holds]


def signs_in_labels(labels: Array, choices: Array) -> list[Sign]:
    """`labels` is [rows, labels], one-hot or all 0 for a blank. `choices` is [rows, any]."""
    filled = np.flatnonzero(labels.any(1) & np.isfinite(choices).all(1))
    rows = np.random.default_rng(0).permutation(filled)[:_MOST_ROWS]
    shares = [
        1 - _residuals(choices[rows], y).mean() for y in labels[rows].T if 0 < y.sum() < len(y)
    ]
    share = max(shares, default=0.0)
    by_chance = _UNEXPLAINED if len(rows) >= _FEWEST_ROWS else _EXPLAINED
    signs = {
        Sign("the choices do not explain it", 2): share < by_chance,
        Sign("the choices explain it", -2): share >= _EXPLAINED,
    }
    return [sign for sign, holds in signs.items() if holds]


def _ranks(x: Array) -> Array:
    """Standardised, so that no unit, skew or wild value matters."""
    ranks = pd.DataFrame(x).rank().to_numpy()
    return (ranks - ranks.mean(0)) / np.where(ranks.std(0) > 0, ranks.std(0), 1)


def _residuals(x: Array, y: Array) -> Array:
    """Squared leave-one-out residuals of a quadratic ridge regression, on ranks.

    A quadratic is too stiff to recall a setting from another row that shares it.
    """
    x, y = _ranks(x), _ranks(y)[:, 0]
    variances, axes = np.linalg.eigh((1 + x @ x.T / (2 * x.shape[1])) ** 2)
    inverses = 1 / (variances.clip(0) + len(y) * _RIDGES[:, None])
    residuals = ((inverses * (y @ axes)) @ axes.T / (inverses @ axes.T**2)) ** 2
    return residuals[residuals.mean(1).argmin()]


def _explains(y: Array, choices: Array, result: Array) -> bool:
    """A paired test of the result's residuals, without `y` among the inputs and with it."""
    if (rows := np.isfinite(result)).sum() < _FEWEST_ROWS:
        return False
    inputs = choices, np.column_stack([choices, y])
    before, after = (_residuals(x[rows], result[rows]) for x in inputs)
    gain = before - after
    return 1 - after.mean() >= _EXPLAINED and gain.mean() * math.sqrt(len(gain)) > _Z * gain.std()


def _has_levels(y: Array) -> bool:
    """Whether a third of the rows repeat a value twice as often as the round ones beside it occur.

    The ends are left out, since a measurement may pile up at a limit.
    """
    counts = pd.Series(y.round(_DECIMALS)).value_counts().sort_index()
    inner = counts.iloc[1:-1]
    values, repeats = inner.index.to_numpy()[:, None], inner.to_numpy() - 1
    divides = np.isclose(values / _ROUND_UNITS, (values / _ROUND_UNITS).round(), rtol=1e-12, atol=0)
    beside = np.zeros(divides.shape)
    for near in (values - _ROUND_UNITS, values + _ROUND_UNITS):
        beside[divides] += counts.reindex(near[divides].round(_DECIMALS), fill_value=0).to_numpy()
    on_levels = repeats[repeats > 2 * beside.max(1)].sum()
    return bool(on_levels >= max(_FEWEST_ROWS, inner.sum() / 3))


def _is_even(y: Array) -> bool:
    scales = [y, np.log(y)] if y.min() > 0 else [y]
    return any(np.mean((x - x.mean()) ** 4) < _EVEN_KURTOSIS * x.var() ** 2 for x in scales)


def _is_part(y: Array, columns: Array) -> bool:
    """Whether some run of columns that includes `y` has a constant sum."""
    at = next(k for k, column in enumerate(columns.T) if np.array_equal(column, y))
    sums = np.nancumsum(np.column_stack([0 * y, columns]), axis=1)
    totals = sums[:, None, at + 1 :] - sums[:, : at + 1, None]
    return len(y) > _Z and bool((totals.std(0) < (1 - _DETERMINED) * y.std()).any())

"""Plain forecasts to compare a network with."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rspn.tables.columns.cells import Array, Mask
from rspn.tabular.forecasting.seasons import lags_for
from rspn.tabular.linear import ridge

Rows = NDArray[np.intp]


def forecast_baselines(
    values: Array, age: Rows, seen: Mask, seasons: list[int], origins: Rows, ahead: Rows
) -> dict[str, Array]:
    """Forecasts of `values` at each origin, so many steps `ahead`.

    `age` counts each row's steps since its series began, and `seen` marks the rows to learn from.
    """
    series = np.cumsum(age == 0)
    filled = pd.Series(values).groupby(series).ffill().groupby(series).bfill().fillna(0).to_numpy()
    known = pd.Series(np.where(seen, values, np.nan)).groupby(series)
    mean = known.transform("mean").fillna(pd.Series(filled)).to_numpy()
    plain = {"mean": mean[origins], "last value": filled[origins]}
    if seasons:
        repeats = [_before(filled, age, origins, -ahead % season) for season in seasons]
        rows = np.flatnonzero(seen)
        residuals = [np.abs(filled[rows] - _before(filled, age, rows, s)).mean() for s in seasons]
        plain["last season"] = repeats[int(np.argmin(residuals))]
    scale = known.transform("std").fillna(0).to_numpy()
    scale = np.where(scale > 0, scale, 1.0)
    truth = np.where(seen, (values - mean) / scale, np.nan)
    line = _autoregression((filled - mean) / scale, truth, age, seasons, origins, ahead)
    return plain | {"linear model": mean[origins] + scale[origins] * line}


def _before(values: Array, age: Rows, rows: Rows, lag: int | Rows) -> Array:
    return values[rows - np.minimum(lag, age[rows])]


def _autoregression(
    filled: Array, truth: Array, age: Rows, seasons: list[int], origins: Rows, ahead: Rows
) -> Array:
    """A ridge regression on the network's own lags, one for each step ahead."""
    horizon, steps = int(ahead.max()), int(age[~np.isnan(truth)].max()) + 1
    lags = [0, *lags_for(seasons, horizon, steps)]
    rows = np.flatnonzero(~np.isnan(truth) & (age >= min(lags[-1], steps // 4)))
    rows = rows[:: 1 + len(rows) // 50_000]
    wanted = truth[np.minimum(rows[:, None] + np.arange(1, horizon + 1), len(truth) - 1)]

    def past(at: Rows) -> Array:
        return np.column_stack([_before(filled, age, at, lag) for lag in lags])

    lines = ridge(past(rows), wanted, np.ones(len(rows)), np.arange(len(rows)) * 8 // len(rows))
    asked, indices = np.unique(origins, return_inverse=True)
    return lines.predict(past(asked))[indices, ahead - 1]

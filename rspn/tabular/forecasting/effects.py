"""What known drivers, such as offers and holidays, add to each series."""

import numpy as np
import pandas as pd

from rspn.tables.columns.cells import Array
from rspn.tabular.forecasting.panel import Panel

_REWEIGHTINGS = 3
_KNEE = 2.5
"""In mean absolute residuals. A step that is further off counts for less."""


class Regression:
    """Of series on their drivers, where both are taken about their local level and their season.

    That is the Frisch-Waugh form of a regression that also has the level and the season in it.
    """

    def __init__(self, panel: Panel, known: Array, missing: Array, season: int) -> None:
        self.panel, self.season, self.missing = panel, season, missing
        self.known = self._local(known)

    def shared(self, values: Array) -> Array:
        """The effects on the logarithm that all series have in common, [drivers]."""
        means = self.panel.sums(np.nan_to_num(values)) / self.panel.sums(1.0 - self.missing).clip(1)
        logs = np.log(values + 0.05 * means[self.panel.series] + 1e-300)
        return _shrunk([_robust(self.known, self._local(logs[:, None])[:, 0])])[0]

    def own(self, values: Array) -> Array:
        """Each series' effects, [series, drivers]."""
        local = self._local(values[:, None])[:, 0]
        parts = zip(self.panel.split(self.known), self.panel.split(local), strict=True)
        return _shrunk([_robust(known, own) for known, own in parts])

    def _local(self, columns: Array) -> Array:
        series, m = self.panel.series, self.season
        frame = pd.DataFrame(np.where(self.missing[:, None], np.nan, columns))
        window = m * -(-7 // m)
        level = frame.groupby(series).rolling(window, min_periods=1, center=True).mean()
        frame -= level.to_numpy()
        cells = frame.groupby(series * m + self.panel.age % m)
        return (frame - cells.transform("mean")).fillna(0).to_numpy()


def _robust(x: Array, y: Array) -> tuple[Array, Array, float]:
    """The normal equations of a Huber regression over its noise, and the size of that noise."""
    weights = np.ones(len(y))
    for _ in range(_REWEIGHTINGS + 1):
        gram, cross = (x.T * weights) @ x, (x.T * weights) @ y
        residuals = np.abs(y - x @ np.linalg.solve(gram + 1e-6 * np.eye(len(gram)), cross))
        noise = np.average(residuals, weights=weights) + 1e-6 * np.abs(y).mean() + 1e-300
        weights = 1 / np.maximum(1, residuals / (_KNEE * noise)) ** 2
    # The level, the season and the drivers have all used up some of the steps.
    noise *= 1.5 * (len(y) / max(1, len(y) - len(gram) - 2)) ** 0.5
    return gram, cross / noise, noise


def _shrunk(fits: list[tuple[Array, Array, float]]) -> Array:
    """Empirical Bayes: an effect is kept as far as the series together show that it is not 0."""
    grams, crosses, noises = map(np.array, zip(*fits, strict=True))
    identity = np.eye(grams.shape[1])
    priors = np.full(grams.shape[1], 100.0)
    for _ in range(20):
        variances = np.linalg.inv(grams + identity / priors)
        effects = np.einsum("sij,sj->si", variances, crosses)
        learned = 1 - np.diagonal(variances, 0, 1, 2) / priors
        priors = (np.square(effects).sum(0) / learned.sum(0).clip(1e-9)).clip(1e-8, 1e14)
    return effects * noises[:, None]

"""The length of a series' own season, from its autocorrelation."""

from collections.abc import Iterable

import numpy as np

from rspn.tables.columns.cells import Array

_SIGNIFICANT = 3.5
"""In standard errors of 1 / √n. The best of some hundred lags seldom passes it by chance."""
_TO_REPLACE = 0.05


def find_season(series: Iterable[Array], longest: int, least: float, present: int = 0) -> int:
    """The lag, up to `longest`, at which all the series repeat best, or else `present`.

    The series should have no trend, as changes or departures from a level have none. A season
    needs an autocorrelation of `least`, or a clearly higher one than at the `present` season.
    """
    products, energy, count = np.zeros(longest + 1), np.zeros(longest + 1), 0
    for values in map(np.nan_to_num, series):
        if len(values) and values.std() > 0:
            z, lags = (values - values.mean()) / values.std(), min(len(values), longest + 1)
            products[:lags] += np.fft.irfft(np.abs(np.fft.rfft(z, 2 * len(z))) ** 2)[:lags]
            energy[:lags] += (np.cumsum(z**2) + np.cumsum(z[::-1] ** 2))[::-1][:lags]
            count += len(z)
    if products.min() >= 0:
        return present
    correlation, error = products / count, count**-0.5
    first_dip = int(np.argmax(correlation < 0))
    best, lag = correlation[first_dip:].max(), present
    if best > (correlation[present] + _TO_REPLACE if present else max(least, _SIGNIFICANT * error)):
        # Twice the season repeats as well, so this takes the first peak that is about as high.
        high = correlation[first_dip:] >= max(0.85 * best, best - 2 * error)
        start = first_dip + int(high.argmax())
        lag = start + int(correlation[start : start + start // 4 + 1].argmax())
    if not lag:
        return 0
    # Fewer rows overlap at a longer lag, which skews a broad peak towards the shorter side.
    near = np.arange(lag - lag // 8, min(lag + lag // 8, longest) + 1)
    heights = products[near] / energy[near].clip(1e-12)
    summit = (heights - heights.max() + 0.05 * np.ptp(heights)).clip(1e-12)
    return round(np.average(near, weights=summit))

"""How odd is too odd, judged from each column's own tail."""

import math

import numpy as np

from databots.novelty.mixture import DEGREES_OF_FREEDOM
from rspn.tables.columns import Array

_ROWS_PER_FLAG = 300
_LEAST, _FEW_ROWS = 2.3, 60
"""However tame the table, evidence must reach _LEAST + log(columns) + _FEW_ROWS / rows."""
_TWO_SIDED_ROWS = 240
"""No logarithm tames a column that lies on both sides of 0, so its tail takes more rows to know."""


def cell_limits(evidence: Array, oddness: Array, two_sided: Array) -> Array:
    """A limit for each column of `evidence`, which about 1 ordinary row in 300 should pass."""
    rows, columns = evidence.shape
    least, blamed = _LEAST + math.log(columns) + _FEW_ROWS / rows, oddness.argmax(1)
    is_odd = oddness.max(1) > least + 3
    # A spoiled cell makes its neighbours look odd too, which says nothing about their tails.
    own = (evidence[~is_odd | (blamed == place), place] for place in range(columns))
    limits = np.array([_limit(cells, least, 1 / _ROWS_PER_FLAG / columns) for cells in own])
    limits = np.maximum(limits, least + two_sided * _TWO_SIDED_ROWS / rows)
    # Many columns may each have a tail too thin to fit, which shows only when they are together.
    return limits + max(0, _tail((evidence - limits).max(1), 0.25, 0.12, 0.01, 1))


def row_limit(errors: Array, numbers: int) -> float:
    """For a mixture's whole-row error: at least, every number is 3 spreads out."""
    return _limit(
        errors, math.log(1 + (9 * numbers + 40) / DEGREES_OF_FREEDOM), 0.1 / _ROWS_PER_FLAG
    )


def _limit(values: Array, least: float, chance: float) -> float:
    """Values far beyond the body are slips, and the tail is fitted again without them."""
    if not len(values):
        return least
    far = max(least, _tail(values.clip(0), 0.3, 0.1, chance, 3))
    outer = min(max(0.02, 1.5 / len(values)), 0.1)  # so that no value sets its own limit
    return max(least, _tail(values[values <= far], 5 * outer, outer, chance, 1.15))


def _tail(values: Array, inner: float, outer: float, chance: float, caution: float) -> float:
    """Where an exponential tail through two quantiles falls to `chance`."""
    near, far = np.quantile(values, [1 - inner, 1 - outer])
    return float(far + caution * (far - near) * math.log(outer / chance) / math.log(inner / outer))

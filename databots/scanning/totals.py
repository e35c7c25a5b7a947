"""Totals that do not add up."""

from collections.abc import Iterator

import numpy as np

from databots.perception import FoundTable
from databots.scanning.findings import Fault, Finding
from rspn.tables.columns import Array

_MOST_TOTALS = 2000
_NEAR = 0.25
"""With no other column to show that a row sums, a value further off may be something else."""


def check_totals(found: FoundTable, findings: list[Finding]) -> list[Finding]:
    """`findings` with the wrong totals added. A total that a bad cell explains is left alone."""
    table, totals = found.table, set(found.rows[found.totals].tolist())
    names = [name for name, column in table.columns.items() if column.kind == "number"]
    if not names or not 0 < len(totals) <= _MOST_TOTALS:
        return findings
    spoiled = np.zeros((len(table), len(names)), bool)
    for finding in findings:
        if finding.row not in totals and finding.column in (None, *names):
            place = slice(None) if finding.column is None else names.index(finding.column)
            spoiled[np.searchsorted(found.rows, finding.row), place] = True
    errors = {f.column for f in findings if f.kind == Fault.ERROR and f.row not in totals}
    kept = [f for f in findings if f.row not in totals or f.column not in errors]
    numbers = np.stack([table[name].numbers[table.rows] for name in names], 1)
    for at, place, span, total in _mismatches(numbers, found.totals):
        if not spoiled[span, place].any():
            why = f"Rows {found.rows[span][0]} to {found.rows[span][-1]} add up to another total."
            row, value = int(found.rows[at]), float(numbers[at, place])
            kept.append(Finding(row, names[place], Fault.WRONG_TOTAL, why, value, total))
    return kept


def _mismatches(numbers: Array, totals: np.ndarray) -> Iterator[tuple[int, int, slice, float]]:
    """Each total may sum the rows back to any earlier total, or those down to the next."""
    data = np.where(totals[:, None], np.nan, numbers)
    sums = np.vstack([np.zeros(data.shape[1]), np.nancumsum(data, 0)])
    counts = np.vstack([np.zeros(data.shape[1]), np.isfinite(data).cumsum(0)])
    decimals = np.array([_decimals(column) for column in data.T])
    own = np.array([_decimals(column) for column in numbers[totals].T])
    low, high = np.fmin.reduce(data), np.fmax.reduce(data)
    edges = np.array([-1, *np.flatnonzero(totals), len(totals)])
    for order, at in enumerate(edges[1:-1], 1):
        starts = np.array([*edges[:order] + 1, at + 1, at + 1])
        stops = np.array([*[at] * order, edges[order + 1], len(totals)])
        spans, terms = sums[stops] - sums[starts], counts[stops] - counts[starts]
        misses = np.where(terms > 0, np.abs(numbers[at] - spans), np.nan)
        # Each term may have been rounded after the total was taken.
        slack = 0.6 * 10.0**-decimals * np.sqrt(terms) + 0.5 * 10.0**-own + 1e-9 * np.abs(spans)
        agrees = (misses <= slack) & (spans != 0)
        for place in np.flatnonzero(~(misses <= slack).any(0) & np.isfinite(misses).any(0)):
            is_shown = agrees.any()
            best = int(agrees.sum(1).argmax() if is_shown else np.nanargmin(misses[:, place]))
            total, value = spans[best, place], numbers[at, place]
            is_near = misses[best, place] <= (1 if is_shown else _NEAR) * abs(total)
            mean = total / max(1, terms[best, place])
            may_average = low[place] <= value <= high[place] and abs(value - mean) < abs(
                value - total
            )
            if is_near and terms[best, place] > 1 and not may_average:
                span = slice(starts[best], stops[best])
                yield int(at), int(place), span, round(float(total), int(decimals[place]))


def _decimals(values: Array) -> int:
    values = values[np.abs(values) < 1e15][:1000]
    return next((n for n in range(9) if np.allclose(values.round(n), values, 1e-12, 1e-12)), 9)

"""Totals that do not add up."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from databots.perception import FoundTable
from databots.scanning.findings import Fault, Finding
from rspn.tables.columns import Array, Mask
from rspn.tables.layout import NOT_A_SUM, TOTAL_WORD

_MOST_TOTALS = 2000
_MOST_TERMS = 40
_LEAST_ROWS, _MOST_ROWS = 3, 0.65
"""A column is a total across if so many rows, and such a share of them, add up."""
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
            kept.append(_wrong_total(row, names[place], why, value, total, cause=row))
    return kept


def totals_across(found: FoundTable, is_odd: Mask) -> list[Finding]:
    """The data rows that miss in a column which is called a total, and adds up those next to it.

    A row that `is_odd` already has its finding, which may blame one of the terms.
    """
    table, rows = found.table.take(~found.totals), found.rows[~found.totals]
    names = [name for name, column in table.columns.items() if column.kind == "number"]
    called = [index for index, name in enumerate(names) if _is_called_a_sum(name)]
    if not called or len(rows) < _LEAST_ROWS:
        return []
    numbers, findings = np.stack([table[name].numbers[table.rows] for name in names], 1), []
    unread = np.isnan(numbers) & ~np.stack([table[name].lacking[table.rows] for name in names], 1)
    sums = np.pad(np.nancumsum(numbers, 1), ((0, 0), (1, 0)))
    for index in called:
        before = [(start, index) for start in range(max(0, index - _MOST_TERMS), index - 1)]
        after = [(index + 1, stop + 1) for stop in range(index + 2, len(names))[:_MOST_TERMS]]
        if not before + after:
            continue
        starts, stops = np.array(before + after).T
        own, spans = numbers[:, [index]], sums[:, stops] - sums[:, starts]
        decimals = min(
            _decimals(own[:, 0]), _decimals(numbers[:, index - 1 if before else index + 1])
        )
        differs = np.abs(own - spans) > _slack(decimals, decimals, stops - starts, spans)
        agreeing = (~differs & (np.abs(own) > 0)).sum(0)
        best = int(agreeing.argmax())
        if agreeing[best] < max(_LEAST_ROWS - 1, _MOST_ROWS * (np.abs(own) > 0).sum()):
            continue
        start, stop = starts[best], stops[best]
        is_wrong = differs[:, best] & ~is_odd & ~unread[:, start:stop].any(1)
        is_wrong &= np.isfinite(numbers[:, start:stop]).any(1)
        why = f"{names[start]} to {names[stop - 1]} add up to another total."
        findings += [
            _wrong_total(int(rows[at]), names[index], why, own[at, 0], round(spans[at, best], 9))
            for at in np.flatnonzero(is_wrong)
        ]
    return findings


def _is_called_a_sum(name: str) -> bool:
    return bool(TOTAL_WORD.search(name)) and not NOT_A_SUM.search(name)


def _wrong_total(
    row: int, name: str, why: str, value: float, total: float, cause: int | None = None
) -> Finding:
    cell = float(value), float(total)
    return Finding(
        row, name, Fault.WRONG_TOTAL, why, *cell, probability=0.6, impact=0.8, cause=cause
    )


def _slack(term_decimals: Any, own_decimals: Any, terms: Array, total: Array) -> Array:
    """Each term may have been rounded after the total was taken."""
    rounding = 0.6 * 10.0**-term_decimals * np.sqrt(terms) + 0.5 * 10.0**-own_decimals
    return rounding + 1e-9 * np.abs(total)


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
        residuals = np.where(terms > 0, np.abs(numbers[at] - spans), np.nan)
        slack = _slack(decimals, own, terms, spans)
        agrees = (residuals <= slack) & (spans != 0)
        if _sums_a_part(numbers[at], sums[max(0, at - _MOST_TERMS) : at + 1], slack[0]):
            continue
        for place in np.flatnonzero(~(residuals <= slack).any(0) & np.isfinite(residuals).any(0)):
            is_shown = agrees.any()
            best = int(agrees.sum(1).argmax() if is_shown else np.nanargmin(residuals[:, place]))
            total, value = spans[best, place], numbers[at, place]
            is_near = residuals[best, place] <= (1 if is_shown else _NEAR) * abs(total)
            mean = total / max(1, terms[best, place])
            may_average = low[place] <= value <= high[place] and abs(value - mean) < abs(
                value - total
            )
            if is_near and terms[best, place] > 1 and not may_average:
                span = slice(starts[best], stops[best])
                yield int(at), int(place), span, round(float(total), int(decimals[place]))


def _sums_a_part(totals: Array, running: Array, slack: Array) -> bool:
    """Whether every total of a row, of two or more, adds up the same last few rows."""
    given = np.abs(totals) > slack
    agrees = np.abs(running[-1] - running[:-2] - totals) <= slack
    return bool(given.sum() > 1 and agrees[:, given].all(1).any())


def _decimals(values: Array) -> int:
    values = values[np.abs(values) < 1e15][:1000]
    return next((n for n in range(9) if np.allclose(values.round(n), values, 1e-12, 1e-12)), 9)

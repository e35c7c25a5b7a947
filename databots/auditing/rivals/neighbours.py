"""The formulas that a cell's column and row have elsewhere."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from databots.auditing.rivals.rival import Origin, Rival
from databots.auditing.sheet import Content, FormulaSheet, earliest, latest, moved
from databots.auditing.traits import are_twins
from rspn.tables.formats import Places

Trial = Callable[[Rival], bool]
"""Takes a rival, and tells whether it gives the cell's value."""
_SETTLED = 6
"""A formula with so many copies in its line is not doubted for a rarer one."""
_PATIENCE = 12
"""After so many misses in a row down a column, the cells beyond are data."""


def neighbours(sheet: FormulaSheet, trial: Trial) -> None:
    """Offer each cell the nearest other formula on either side, and its line's commonest."""
    for axis in (0, 1):
        for run in _runs(_offers(sheet, axis), axis):
            misses = 0
            for row, column, position, _, both, headings, figures in run.tolist():
                source = moved((row, column), axis, position)
                formula, share = (
                    sheet.patterns[sheet.cell(source)],
                    sheet.copies[axis].item(source) / figures,
                )
                is_lone = sheet.copies[axis][source] < 2 and not sheet.is_typed[row, column]
                if is_lone and not are_twins(sheet.patterns[sheet.cell((row, column))], formula):
                    continue
                rival = Rival(
                    (row, column),
                    formula,
                    Origin.NEIGHBOUR,
                    axis,
                    source,
                    bool(both),
                    headings,
                    min(1, share),
                )
                misses = 0 if trial(rival) or both else misses + 1
                if misses == _PATIENCE:
                    break


def _offers(sheet: FormulaSheet, axis: int) -> NDArray[np.intp]:
    """A row for each offer: the cell's index, the source's position and family, and its support."""

    def lines(cells: NDArray) -> NDArray:
        return cells if axis else cells.T

    family, headings = lines(sheet.family), lines(sheet.is_heading)
    along, across = lines(sheet.copies[axis]), lines(sheet.copies[1 - axis])
    used = np.flatnonzero((family >= 0).any(1))
    family, headings, along, across = family[used], headings[used], along[used], across[used]
    length, is_typed = family.shape[1], lines(sheet.is_typed)[used]
    before = _other_before(family)
    after = length - 1 - _other_before(family[:, ::-1])[:, ::-1]
    passed = headings.cumsum(1)
    figures = np.pad((lines(sheet.content)[used] == Content.NUMBER).cumsum(1), ((0, 0), (1, 0)))
    starts, stops = latest(headings, 1) + 1, earliest(headings, 1)
    line, own = np.nonzero(is_typed | (family >= 0))
    between = (figures[line, stops[line, own]] - figures[line, starts[line, own]]).clip(1)
    sources = np.stack([x[line, own] for x in (before, after, _commonest(family, along))])
    inside = (sources >= 0) & (sources < length)
    sources = sources.clip(0, length - 1)
    offered = np.where(inside, family[line, sources], -1)
    crossed = np.abs(passed[line, sources] - passed[line, own])
    both = (offered[0] == offered[1]) & (crossed[0] + crossed[1] == 0)
    wanted = (offered >= 0) & (offered != family[line, own])
    wanted[1] &= offered[1] != offered[0]
    wanted[2] &= (offered[2] != offered[0]) & (offered[2] != offered[1])
    support, own_support = along[line, sources], along[line, own]
    outnumbers = (support >= own_support) & (crossed == 0)
    outnumbers &= (np.maximum(own_support, across[line, own]) < _SETTLED) | (
        support > 4 * own_support
    )
    wanted &= is_typed[line, own] | outnumbers
    kind, at = np.nonzero(wanted)
    index = (used[line[at]], own[at]) if axis else (own[at], used[line[at]])
    facts = sources[wanted], offered[wanted], both[at] & (kind == 0), crossed[wanted], between[at]
    return np.stack([*index, *facts], 1)


def _other_before(family: NDArray[np.int32]) -> Places:
    """The position of the nearest earlier formula of another family, or -1."""
    previous = np.full(family.shape, -1)
    previous[:, 1:] = latest(family >= 0, 1)[:, :-1]
    is_same = (previous >= 0) & (np.take_along_axis(family, previous.clip(0), 1) == family)
    first = latest((family >= 0) & ~is_same, 1).clip(0)
    return np.where(family >= 0, np.take_along_axis(previous, first, 1), previous)


def _commonest(family: NDArray[np.int32], copies: NDArray[np.int32]) -> Places:
    """The position of the nearest copy of each line's commonest formula."""
    has = family == np.take_along_axis(family, copies.argmax(1)[:, None], 1)
    before, after, own = latest(has, 1), earliest(has, 1), np.arange(family.shape[1])
    is_nearer = (before < 0) | ((after < family.shape[1]) & (after - own < own - before))
    return np.where(is_nearer, after, before)


def _runs(offers: NDArray[np.intp], axis: int) -> Iterator[NDArray[np.intp]]:
    """The offers of one family to adjacent cells of a column, starting nearest to their source."""
    offers = offers[np.lexsort(offers.T[[0, 1, 3]])]
    steps = np.diff(offers[:, [0, 1, 3]], axis=0)
    for run in np.split(offers, np.flatnonzero((steps != (1, 0, 0)).any(1)) + 1):
        yield run[::-1] if axis == 0 and len(run) and run[0, 2] > run[-1, 0] else run

"""The ways in which a reference might have slipped, and what the imaginer sees of each."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from databots.auditing.sheet import Content, FormulaSheet, Index, Label
from databots.auditing.traits import traits_of
from rspn.tables.columns import Mask
from rspn.tables.formats import Formula, Places

MOVES = np.array(
    [(1, 1, 0), (-1, -1, 0), (0, 0, 1), (0, 0, -1), (0, 1, 0), (0, 2, 0), (-1, 0, 0), (-2, 0, 0)]
)
"""Steps for a reference's start and end along its own axis, and for both across it."""
_PLANES, _RELATIONS, _OWN = 9, 5, 9
FEATURES = len(MOVES) + _OWN + 2 * (_PLANES + _RELATIONS) + _PLANES
_SETTLED = 6
"""A formula with so many copies in a line is left to the other rivals."""
_MOST_REFERENCES = 12
_CHUNK = 5000


class Moves(NamedTuple):
    """Of some references. `features` is [references, MOVES, FEATURES], and 0 where illegal."""

    sheet: FormulaSheet
    indices: list[Index]
    numbers: Places
    axes: Places
    features: NDArray[np.float32]

    def formula(self, reference: int, move: int) -> Formula:
        own = self.sheet.formulas[self.sheet.cell(self.indices[reference])]
        number, axis = self.numbers.item(reference), self.axes.item(reference)
        start, end, across = MOVES[move].tolist()
        references = list(own.references)
        moved = references[number].stretched(axis, start, end).stretched(1 - axis, across, across)
        references[number] = moved
        return own._replace(references=tuple(references))


def moves_of(sheet: FormulaSheet) -> Iterator[Moves]:
    """A few thousand formulas at a time."""
    doubted = np.argwhere((sheet.family >= 0) & (np.maximum(*sheet.copies) < _SETTLED)).tolist()
    tables = _summed_area_tables(sheet) if doubted else np.zeros(0)
    for first in range(0, len(doubted), _CHUNK):
        chunk = doubted[first : first + _CHUNK]
        found = [x for row, column in chunk for x in _references(sheet, (row, column))]
        if found:
            yield _described(sheet, tables, *map(np.array, zip(*found, strict=True)))


def _references(sheet: FormulaSheet, index: Index) -> Iterator[tuple]:
    """For each, its formula's index and cell, its number, its area, and some plain facts."""
    cell = sheet.cell(index)
    formula = sheet.formulas[cell]
    traits, count = traits_of(formula), len(formula.references)
    if count > _MOST_REFERENCES or traits.looks_up:
        return
    # Arithmetic on text fails, so a formula that works means the text that it refers to.
    may_mean_text = not traits.only_adds and sheet.content[index] != Content.ERROR
    for number, reference in enumerate(formula.references):
        if reference.prefix or reference.name:
            continue
        area = reference.area(*cell)
        if not (may_mean_text and sheet.content[sheet.slices(area)].tolist() == [[Content.TEXT]]):
            facts = traits.only_adds, bool(traits.literals), count > 1, any(reference.fixed)
            yield index, cell, number, area, facts


def _summed_area_tables(sheet: FormulaSheet) -> NDArray[np.int32]:
    """[axis, rows + 1, columns + 1, planes], for references along each axis. Numbers come first."""
    number, tables = sheet.content == Content.NUMBER, []
    for axis in (0, 1):
        planes = [number, sheet.is_heading, sheet.is_data, sheet.family >= 0, sheet.is_aggregate]
        planes += [sheet.is_year, number & (sheet.labels[1 - axis] == Label.TOTAL)]
        planes += [number & ~sheet.is_used[axis], number & (sheet.uses == 0)]
        padded = np.pad(np.stack(planes, -1), ((1, 0), (1, 0), (0, 0)))
        tables.append(padded.cumsum(0, np.int32).cumsum(1, np.int32))
    return np.stack(tables)


def _described(
    sheet: FormulaSheet,
    tables: NDArray,
    indices: Places,
    cells: Places,
    numbers: Places,
    areas: Places,
    facts: Mask,
) -> Moves:
    """Here an area is [references, moves, start and stop, row and column]."""
    old, cells, each = areas.reshape(-1, 1, 2, 2), cells[:, None], np.arange(len(numbers))
    sizes, offsets = old[:, 0, 1] - old[:, 0, 0], old[:, 0, 0] - cells[:, 0]
    is_range = sizes.prod(1) > 1
    axes = np.where(is_range[:, None], sizes, np.abs(offsets)).argmax(1)
    steps = MOVES[:, [[0, 2], [1, 2]]]
    new = old + np.where(axes[:, None, None, None], steps[..., ::-1], steps)
    both = np.stack([np.maximum(old, new)[:, :, 0], np.minimum(old, new)[:, :, 1]], 2)
    in_old, in_new, in_both = (_counts(sheet, tables, axes, x) for x in (old, new, both))
    has_copies = np.stack([x[tuple(indices.T)] for x in sheet.copies], 1) > 1
    own = axes, is_range, offsets[each, axes] < 0, *facts.T
    parts = [
        np.eye(len(MOVES)),
        np.stack([*own, has_copies[each, axes], has_copies[each, 1 - axes]], 1)[:, None],
        *(_relations(x, old, cells, axes) for x in (old, new)),
        *(x[..., :-1] / x[..., -1:].clip(1) for x in (in_old, in_new - in_both, in_old - in_both)),
    ]
    parts = [np.broadcast_to(x, (*new.shape[:2], x.shape[-1])) for x in parts]
    holds_cell = ((new[:, :, 0] <= cells) & (cells < new[:, :, 1])).all(-1)
    gains_number = in_new[..., 0] > in_both[..., 0]
    is_legal = gains_number & ~holds_cell & (new.min((2, 3)) >= 0)
    is_legal &= is_range[:, None] | (MOVES[:, 0] == MOVES[:, 1])
    features = np.concatenate(parts, -1, dtype=np.float32) * is_legal[..., None]
    return Moves(sheet, list(map(tuple, indices.tolist())), numbers, axes, features)


def _counts(sheet: FormulaSheet, tables: NDArray, axes: Places, areas: Places) -> Places:
    """The cells of each area in each plane, and lastly in all."""
    down, across = (np.searchsorted(sheet.lines[axis], areas[..., axis]) for axis in (0, 1))
    marked = sum(
        (-1) ** (i + j) * tables[axes[:, None], down[..., i], across[..., j]]
        for i, j in np.ndindex(2, 2)
    )
    return np.concatenate([marked, np.diff(areas, axis=2).prod(-1)], -1)


def _relations(areas: Places, old: Places, cells: Places, axes: Places) -> NDArray:
    """Whether each area is in line with its formula's cell, and how near. Then whether it is level
    with another of the formula's references, in line with one, or on one.
    """

    def turned(pairs: NDArray) -> NDArray:
        return np.where(axes[:, None, None], pairs[..., ::-1], pairs)

    gaps = turned(np.maximum(areas[:, :, 0] - cells, cells + 1 - areas[:, :, 1]).clip(0))
    siblings = np.zeros((*areas.shape[:2], 3), bool)
    for shift in range(1 - _MOST_REFERENCES, _MOST_REFERENCES):
        is_sibling = (np.roll(cells, shift, 0) == cells).all(-1, keepdims=True)
        if shift % len(cells) and is_sibling.any():
            other = np.roll(old, shift, 0)
            meets = turned((areas[:, :, 0] < other[:, :, 1]) & (other[:, :, 0] < areas[:, :, 1]))
            siblings |= is_sibling & np.concatenate([meets, meets.all(-1, keepdims=True)], -1)
    return np.concatenate([gaps[..., 1:] == 0, 1 / gaps[..., :1].clip(1), siblings], -1)

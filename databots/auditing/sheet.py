"""A sheet's values and formulas as arrays, over the rows and columns that it uses.

A `cell` is a row and a column of the sheet, and an `index` is its place in the arrays. Axis 0 runs
down a column, and axis 1 along a row.
"""

import enum
import re
from bisect import bisect_left
from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from databots.auditing.anchors import anchored
from databots.auditing.traits import traits_of
from databots.world import Area, Kind, Page, Window
from rspn.tables import WHOLE_SHEET
from rspn.tables.columns import ERRORS, UNCOMPUTED, Array, Mask, parse_days
from rspn.tables.formats import Formula, Places
from rspn.tables.layout import TOTAL_WORD

Cell = tuple[int, int]
Index = tuple[int, int]
MOST_CELLS = 4_000_000
_DERIVED_WORD = re.compile(
    r"%|\b(?:net|per|pct|percent\w*|ratio|rate|share|margin|change|growth|diff\w*|varian\w+"
    r"|balance|profit|surplus|result)\b",
    re.IGNORECASE,
)


class Content(enum.IntEnum):
    BLANK = 0
    """Also a dash or NA."""
    NUMBER = 1
    TEXT = 2
    ERROR = 3


class Label(enum.IntEnum):
    """What the text before a cell calls it."""

    PLAIN = 0
    DERIVED = 1
    TOTAL = 2


class TooLarge(Exception):
    pass


class FormulaSheet:
    def __init__(self, page: Page) -> None:
        self.name, self.formulas = page.name, page.formulas or {}
        cells = np.array(list(self.formulas), np.intp).reshape(-1, 2).T
        rows, columns = map(np.union1d, page.used(WHOLE_SHEET), cells)
        if len(rows) * len(columns) > MOST_CELLS:
            raise TooLarge
        self.lines: tuple[list[int], list[int]] = rows.tolist(), columns.tolist()
        self.window, self.shape = page.cells(rows, columns), (len(rows), len(columns))
        self._formula_indices = rows.searchsorted(cells[0]), columns.searchsorted(cells[1])

    def cell(self, index: Index) -> Cell:
        return self.lines[0][index[0]], self.lines[1][index[1]]

    def index(self, cell: Cell) -> Index:
        return bisect_left(self.lines[0], cell[0]), bisect_left(self.lines[1], cell[1])

    def slices(self, area: Area) -> tuple[slice, slice]:
        rows, columns = self.lines
        down = slice(bisect_left(rows, area.top), bisect_left(rows, area.bottom))
        return down, slice(bisect_left(columns, area.left), bisect_left(columns, area.right))

    def area(self, first: Index, last: Index) -> Area:
        (top, left), (bottom, right) = self.cell(first), self.cell(last)
        return Area(top, left, bottom + 1, right + 1)

    def formula(self, index: Index) -> Formula | None:
        return self.formulas.get(self.cell(index))

    def value(self, index: Index) -> float | str | None:
        """A date is a number of days. None stands for a blank, and for what is not known."""
        number, text = self.numbers.item(index), self.window.written[index]
        return number if number == number else None if text in ("", UNCOMPUTED) else text

    def part(self, part: tuple[slice, slice]) -> Window:
        cells = self.window[part]
        window = Window(cells.written, cells.stored, cells.flags)
        window.kind = self.window.kind[part]
        return window

    def with_results(self, results: dict[Cell, float | str]) -> None:
        """Take these as the stored values. Call it before anything else is asked."""
        written, stored = self.window.written.copy(), self.window.stored.copy()
        for cell, value in results.items():
            index = self.index(cell)
            written[index], stored[index] = (
                ("", value) if isinstance(value, float) else (value, np.nan)
            )
        self.window = Window(written, stored, self.window.flags)
        vars(self).pop("numbers", None)

    @cached_property
    def numbers(self) -> Array:
        numbers, dates = self.window.stored.copy(), self.window.kind == Kind.DATE
        codes, texts = pd.factorize(self.window.written[dates].astype(object))
        numbers[dates] = np.array(parse_days(list(texts), "dmy"))[codes]
        return numbers

    @cached_property
    def content(self) -> NDArray[np.uint8]:
        kind, written = self.window.kind, self.window.written
        content = np.where(np.isin(kind, (Kind.EMPTY, Kind.MISSING)), Content.BLANK, Content.TEXT)
        content[np.isfinite(self.numbers) | (written == UNCOMPUTED)] = Content.NUMBER
        marked = np.strings.startswith(written, "#")
        content[marked] = [
            Content.ERROR if text in ERRORS else own
            for text, own in zip(written[marked], content[marked], strict=True)
        ]
        return content.astype(np.uint8)

    @cached_property
    def patterns(self) -> dict[Cell, Formula]:
        """Each formula as it would be copied."""
        return anchored(self.formulas)

    @cached_property
    def family(self) -> NDArray[np.int32]:
        """A number for each family of formulas that have references, and -1 elsewhere."""
        families: dict[Hashable, int] = {}
        numbers = [
            families.setdefault(traits_of(formula).family, len(families))
            if formula.references and formula.is_plain
            else -1
            for formula in self.patterns.values()
        ]
        return self._marked(numbers, np.int32(-1))

    @cached_property
    def is_typed(self) -> Mask:
        """A number that no other cell goes into. =120+45 counts."""
        computed = [
            not x.is_plain or bool(x.references or re.search("[A-Za-z]", x.pieces[0]))
            for x in self.formulas.values()
        ]
        return np.isfinite(self.window.stored) & ~self._marked(computed, np.False_)

    @cached_property
    def is_aggregate(self) -> Mask:
        return self._marked([traits_of(x).is_aggregate for x in self.formulas.values()], np.False_)

    @cached_property
    def is_worked_down(self) -> Mask:
        """A formula that takes in other cells of its column, as a subtotal does."""
        marks = [
            any(
                not x.prefix and not x.fixed[1] and x.left == x.right == 0
                for x in formula.references
            )
            for formula in self.formulas.values()
        ]
        # One that is copied down most of the column is a running balance.
        is_running = 2 * self.copies[0] > (self.content == Content.NUMBER).sum(0)
        return self._marked(marks, np.False_) & ~is_running

    @cached_property
    def is_heading(self) -> Mask:
        """Typed text and dates, which part one table from the next."""
        return ((self.content == Content.TEXT) | (self.window.kind == Kind.DATE)) & (
            self.family < 0
        )

    @cached_property
    def is_year(self) -> Mask:
        stored = self.window.stored
        return (stored >= 1950) & (stored <= 2060) & (stored == np.floor(stored))

    @cached_property
    def is_data(self) -> Mask:
        """Both its row and its column hold figures, so it is no spacer even if it is blank."""
        figures = (self.content == Content.NUMBER) | (self.family >= 0)
        return figures.any(0) & figures.any(1, keepdims=True)

    @cached_property
    def labels(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """The Label of the nearest text above each cell, and of the nearest to its left."""
        codes, texts = pd.factorize(self.window.written[self.is_heading].astype(object))
        own = np.zeros(self.shape, np.uint8)
        own[self.is_heading] = np.array([_label(text) for text in texts], np.uint8)[codes]
        above, left = (
            np.take_along_axis(own, latest(self.is_heading, axis).clip(0), axis) for axis in (0, 1)
        )
        return above, left

    @cached_property
    def copies(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """How many cells of each formula's family its column has, and its row."""
        indices, counts = np.nonzero(self.family >= 0), []
        for line in indices[::-1]:
            keys = line * (self.family.max(initial=0) + 1) + self.family[indices]
            _, groups, sizes = np.unique(keys, return_inverse=True, return_counts=True)
            counts.append(np.zeros(self.shape, np.int32))
            counts[-1][indices] = sizes[groups]
        return counts[0], counts[1]

    @cached_property
    def is_used(self) -> tuple[Mask, Mask, Mask]:
        """By a formula in its own column, by one in its own row, and by a range anywhere here."""
        row, column, top, left, bottom, right = self._links
        kinds = (left <= column) & (column < right), (top <= row) & (row < bottom)
        is_range = (bottom - top) * (right - left) > 1
        by_column, by_row, by_range = (self._covered(kind) > 0 for kind in (*kinds, is_range))
        return by_column, by_row, by_range

    @cached_property
    def uses(self) -> Places:
        """How many references of this sheet take in each cell."""
        return self._covered(np.ones(self._links.shape[1], bool))

    @cached_property
    def _links(self) -> Places:
        """For each reference to this sheet, its formula's cell and its area: [6, references]."""
        links = [
            (*cell, *reference.area(*cell))
            for cell, formula in self.formulas.items()
            for reference in formula.references
            if not reference.prefix or reference.sheet == self.name
        ]
        return np.array(links, np.intp).reshape(-1, 6).T

    def _covered(self, links: Mask) -> Places:
        """How many of some references hold each cell, by a two-dimensional difference array."""
        down, across = (
            np.searchsorted(self.lines[a], self._links[2 + a :: 2, links]) for a in (0, 1)
        )
        corners = np.zeros((self.shape[0] + 1, self.shape[1] + 1), np.int32)
        for i, j in np.ndindex(2, 2):
            np.add.at(corners, (down[i], across[j]), 1 if i == j else -1)
        return corners.cumsum(0).cumsum(1)[:-1, :-1]

    def _marked(self, values: list[Any], elsewhere: np.generic) -> NDArray[Any]:
        marks = np.full(self.shape, elsewhere)
        marks[self._formula_indices] = values
        return marks


def latest(mask: Mask, axis: int) -> Places:
    """The position along `axis` of the last marked cell up to each cell, or -1."""
    positions = np.expand_dims(np.arange(mask.shape[axis]), 1 - axis)
    return np.maximum.accumulate(np.where(mask, positions, -1), axis)


def earliest(mask: Mask, axis: int) -> Places:
    """The position along `axis` of the first marked cell from each cell on, or the length."""
    return mask.shape[axis] - 1 - np.flip(latest(np.flip(mask, axis), axis), axis)


def moved(index: Index, axis: int, position: int) -> Index:
    return (index[0], position) if axis else (position, index[1])


def _label(text: str) -> Label:
    if TOTAL_WORD.search(text[:80]):
        return Label.TOTAL
    return Label.DERIVED if _DERIVED_WORD.search(text[:80]) else Label.PLAIN

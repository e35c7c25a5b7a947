"""A sheet's cells, held so that empty rows and columns cost nothing."""

import enum
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rspn.errors import InputError
from rspn.tables.cell_names import Area
from rspn.tables.columns.cells import TEXT, Array, Mask
from rspn.tables.columns.table import typed_cells
from rspn.tables.formats.formulas import Formulas

MAX_CELLS = 100_000_000
_SMALL_PATCH = 100_000

Places = NDArray[np.intp]


class Format(enum.IntFlag):
    """How a cell looks, and whether a formula made it."""

    BOLD = 1
    ITALIC = 2
    SHADED = 4
    LINE_ABOVE = 8
    LINE_BELOW = 16
    FORMULA = 32
    NUMBER = 64
    """It has a number format such as 0.00, so its author meant no date."""


@dataclass
class Cells:
    """Arrays of one shape. A cell saved as a number is in `stored`, and any other in `written`."""

    written: NDArray[Any]
    stored: Array
    flags: NDArray[np.uint8]

    @classmethod
    def empty(cls, *shape: int) -> Self:
        return cls(np.empty(shape, TEXT), np.full(shape, np.nan), np.zeros(shape, np.uint8))

    @classmethod
    def of_text(cls, text: NDArray[Any]) -> "Cells":
        return cls(text, *(np.broadcast_to(x, text.shape) for x in (np.nan, np.uint8(0))))

    @classmethod
    def of_values(cls, values: Iterable[Any]) -> "Cells":
        text, stored = typed_cells(values)
        text[~np.isnan(stored)] = ""
        return cls(text, stored, np.zeros(len(text), np.uint8))

    @cached_property
    def text(self) -> NDArray[Any]:
        """Every cell as text, with 3.0 as "3"."""
        numeric = ~np.isnan(self.stored)
        if not numeric.any():
            return self.written
        text, numbers = self.written.copy(), (self.stored[numeric] + 0.0).tolist()
        text[numeric] = [number.removesuffix(".0") for number in map(repr, numbers)]
        return text

    @cached_property
    def filled(self) -> Mask:
        return ~np.isnan(self.stored) | ((self.written != "") & ~np.strings.isspace(self.written))

    def __getitem__(self, index: Any) -> "Cells":
        return Cells(self.written[index], self.stored[index], self.flags[index])

    def __setitem__(self, index: Any, cells: "Cells") -> None:
        self.written[index], self.stored[index] = cells.written, cells.stored
        self.flags[index] = cells.flags


class Patch(NamedTuple):
    """The cells where some rows cross some columns. Both rise, and neither need be adjacent."""

    rows: Places
    columns: Places
    cells: Cells


@dataclass
class Sheet:
    """Patches that share no row, from the top down. Rows and columns count from 0."""

    name: str
    """Empty for a text file."""
    patches: list[Patch]
    merged: list[Area] = field(default_factory=list)
    tables: list[Area] = field(default_factory=list)
    """The tables that the workbook defines."""
    hidden_columns: Places = field(default_factory=lambda: np.zeros(0, np.intp))
    separator: str | None = None
    """Between the fields of a text file."""
    read_formulas: Callable[[], Formulas | None] = dict

    @cached_property
    def formulas(self) -> Formulas | None:
        """By row and column, read when first asked for. None for xls and xlsb, which hide them."""
        return self.read_formulas()

    def filled(self) -> tuple[Places, Places]:
        """The row and the column of each filled cell, in reading order."""
        found = [np.zeros((2, 0), np.intp)]
        for patch in self.patches:
            down, across = np.nonzero(patch.cells.filled)
            found.append(np.stack([patch.rows[down], patch.columns[across]]))
        rows, columns = np.concatenate(found, 1)
        return rows, columns

    def used(self, area: Area) -> tuple[Places, Places]:
        """The rows, and the columns, that have a filled cell in `area`."""
        rows, columns = [np.zeros(0, np.intp)], [np.zeros(0, np.intp)]
        for patch in self.patches:
            down = slice(*np.searchsorted(patch.rows, [area.top, area.bottom]))
            across = slice(*np.searchsorted(patch.columns, [area.left, area.right]))
            filled = patch.cells.filled[down, across]
            rows.append(patch.rows[down][filled.any(1)])
            columns.append(patch.columns[across][filled.any(0)])
        return np.concatenate(rows), np.unique(np.concatenate(columns))

    def cells(self, rows: Places, columns: Places) -> Cells:
        """Where rising `rows` cross rising `columns`. It may be a view, so do not change it."""
        if len(rows) * len(columns) > MAX_CELLS:
            raise InputError(
                f"The sheet {self.name!r} has cells in {len(rows):,} rows and {len(columns):,} "
                f"columns, which span over {MAX_CELLS:,} cells. Pass --range."
            )
        parts = []
        for patch in self.patches:
            down, own_down = shared_places(rows, patch.rows)
            across, own_across = shared_places(columns, patch.columns)
            if len(down) and len(across):
                part = patch.cells[_crossing(own_down, own_across)]
                if part.stored.shape == (len(rows), len(columns)):
                    return part
                parts.append((_crossing(down, across), part))
        cells = Cells.empty(len(rows), len(columns))
        for index, part in parts:
            cells[index] = part
        return cells


class Tab(NamedTuple):
    """A sheet that has not been read yet."""

    name: str
    visible: bool
    read: Callable[[], Sheet]


def patches_of(rows: Places, columns: Places, cells: Cells) -> list[Patch]:
    """Pack a list of cells, given in any order, into patches that are not mostly empty."""
    own_rows, own_columns = (np.flatnonzero(np.bincount(places)) for places in (rows, columns))
    if len(own_rows) * len(own_columns) > _SMALL_PATCH + 4 * len(rows):
        upper = rows < own_rows[len(own_rows) // 2]
        halves = (patches_of(rows[half], columns[half], cells[half]) for half in (upper, ~upper))
        return [patch for half in halves for patch in half]
    packed = Cells.empty(len(own_rows), len(own_columns))
    packed[np.searchsorted(own_rows, rows), np.searchsorted(own_columns, columns)] = cells
    return [Patch(own_rows, own_columns, packed)] if len(rows) else []


def shared_places(wanted: Places, own: Places) -> tuple[Places, Places]:
    """The places, in each of two rising lists, of what both hold."""
    if not len(own):
        return own, own
    first, end = np.searchsorted(wanted, [own[0], own[-1] + 1])
    places = np.searchsorted(own, wanted[first:end])
    found = np.flatnonzero(own[places] == wanted[first:end])
    return found + first, places[found]


def _crossing(rows: Places, columns: Places) -> Any:
    """An index for rows × columns, with slices where it can, since those copy nothing."""
    index = [slice(p[0], p[-1] + 1) if p[-1] - p[0] < len(p) else p for p in (rows, columns)]
    return tuple(index) if any(isinstance(p, slice) for p in index) else np.ix_(rows, columns)

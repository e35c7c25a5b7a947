"""A formula in relative form, as R1C1 notation has it. Rows and columns count from 0."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple, Self

import formualizer

from rspn.tables.cell_names import MAX_COLUMNS, Area, cell_place, column_letters

LAST_ROW = 1_048_575
_CORNER = r"(?:(\$?)([A-Z]{1,3}))?(?:(\$?)([1-9]\d{0,6}))?"
_REFERENCE = re.compile(rf"(.*!)?{_CORNER}(?:(:){_CORNER})?", re.IGNORECASE)
_letters = lru_cache(MAX_COLUMNS)(column_letters)


class Reference(NamedTuple):
    """The first and last row and column. Each counts from the formula's cell unless it is fixed."""

    top: int
    left: int
    bottom: int
    right: int
    fixed: tuple[bool, bool, bool, bool] = (False, False, False, False)
    prefix: str = ""
    """Such as `'Q1 sales'!`, or empty for the formula's own sheet."""
    name: str = ""
    """The defined name or the table's column by which it was written, if any."""

    @classmethod
    def parse(cls, text: str, row: int, column: int) -> Self | None:
        """From A1 notation, as written in the cell at `row` and `column`."""
        if not (match := _REFERENCE.fullmatch(text)):
            return None
        prefix, *parts = match.groups()
        first, last = parts[:4], parts[5:] if parts[4] else parts[:4]
        if not (all(first[1::2]) and all(last[1::2])) and not (parts[4] and any(first)):
            return None
        top, left = _corner(first, row, column, 0, 0)
        bottom, right = _corner(last, row, column, LAST_ROW, MAX_COLUMNS - 1)
        fixed = top[1], left[1], bottom[1], right[1]
        return cls(top[0], left[0], bottom[0], right[0], fixed, prefix or "")

    @classmethod
    def to(cls, area: Area, row: int, column: int) -> Self:
        """A relative reference to `area`, from the cell at `row` and `column`."""
        top, left, bottom, right = area
        return cls(top - row, left - column, bottom - 1 - row, right - 1 - column)

    @property
    def sheet(self) -> str:
        name = self.prefix[:-1]
        return name[1:-1].replace("''", "'") if name.startswith("'") else name

    def area(self, row: int, column: int) -> Area:
        """Its cells, from the cell at `row` and `column`. They may lie off the sheet."""
        top, left, bottom, right, fixed, _, _ = self
        top, bottom = top + row * (not fixed[0]), bottom + row * (not fixed[2])
        left, right = left + column * (not fixed[1]), right + column * (not fixed[3])
        return Area(min(top, bottom), min(left, right), max(top, bottom) + 1, max(left, right) + 1)

    def span(self, axis: int) -> tuple[int, int]:
        """Its first and its last row, or for axis 1 its columns."""
        return (self.left, self.right) if axis else (self.top, self.bottom)

    def stretched(self, axis: int, start: int, end: int) -> "Reference":
        """With its first and its last row moved by so much, or for axis 1 its columns."""
        if axis:
            return self._replace(left=self.left + start, right=self.right + end, name="")
        return self._replace(top=self.top + start, bottom=self.bottom + end, name="")

    def at(self, row: int, column: int) -> str:
        """In A1 notation."""
        top, left, bottom, right = self.area(row, column)
        if top < 0 or left < 0:
            return "#REF!"
        marks = ["$" * is_fixed for is_fixed in self.fixed]
        rows = f"{marks[0]}{top + 1}", f"{marks[2]}{bottom}"
        columns = marks[1] + _letters(left), marks[3] + _letters(right - 1)
        if bottom - top > LAST_ROW:
            return self.prefix + ":".join(columns)
        if right - left >= MAX_COLUMNS:
            return self.prefix + ":".join(rows)
        first, last = columns[0] + rows[0], columns[1] + rows[1]
        return self.prefix + (first if first == last else f"{first}:{last}")


Names = Callable[[str], Reference | None]
"""Gives the cells that a defined name or a structured reference stands for."""


class Formula(NamedTuple):
    """`pieces` is the text before, between and after the references. Copies compare equal."""

    pieces: tuple[str, ...]
    references: tuple[Reference, ...] = ()
    is_plain: bool = True
    """False for a cell of an array formula or a pivot table, and for what could not be parsed."""

    @classmethod
    def parse(cls, text: str, row: int, column: int, names: Names | None = None) -> Self:
        """From A1 text such as "=B2*C2", as written in the cell at `row` and `column`."""
        try:
            tokens = formualizer.tokenize(text).tokens()
        except formualizer.TokenizerError:
            return cls((text,), is_plain=False)
        pieces, references = ["="], []
        for token in tokens:
            reference, value = None, token.value
            if token.subtype == formualizer.TokenSubType.Range:
                reference = Reference.parse(value, row, column)
                if reference is None and names and (named := names(value)):
                    reference = named._replace(name=value)
            if reference is None:
                pieces[-1] += value
            else:
                references.append(reference)
                pieces.append("")
        return cls(tuple(pieces), tuple(references))

    def at(self, row: int, column: int, names: bool = True) -> str:
        """The A1 text of its copy in a cell. Without `names`, each is replaced by its cells."""
        text = self.pieces[0]
        for reference, piece in zip(self.references, self.pieces[1:], strict=True):
            text += ((names and reference.name) or reference.at(row, column)) + piece
        return text


Formulas = dict[tuple[int, int], Formula]
"""By row and column."""
MOST_COMPUTED = 1_000_000


def computed_cells(area: Area) -> Formulas:
    """The cells that one array formula or pivot table fills, so that none seems to be typed."""
    rows = range(area.top, area.bottom)[: MOST_COMPUTED // max(1, area.right - area.left)]
    filled = Formula(("",), is_plain=False)
    return {(row, column): filled for row in rows for column in range(area.left, area.right)}


def _corner(
    parts: list[str], row: int, column: int, whole_row: int, whole_column: int
) -> tuple[tuple[int, bool], tuple[int, bool]]:
    """A row and a column, each with whether it is fixed. A:A has no row, and 1:1 no column."""
    column_mark, letters, row_mark, digits = parts
    down, across = (whole_row, True), (whole_column, True)
    if digits:
        down = int(digits) - 1 - row * (not row_mark), bool(row_mark)
    if letters:
        across = _index(letters) - column * (not column_mark), bool(column_mark)
    return down, across


@lru_cache(MAX_COLUMNS)
def _index(letters: str) -> int:
    return cell_place(f"{letters.upper()}1")[1]

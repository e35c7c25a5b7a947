"""A1 names for cells. Rows and columns count from 0."""

import re
from typing import NamedTuple, Self

from rspn.errors import InputError

MAX_COLUMNS = 16_384
NO_END = 2**31 - 1
"""The bottom of a range such as B3:F."""
_CORNER = r"\$?([A-Z]{1,3})\$?([1-9]\d*)?"


class Area(NamedTuple):
    """A block of cells, counted from 0 as in a slice.

    Attributes:
        top: Its first row.
        left: Its first column.
        bottom: The row after its last.
        right: The column after its last.
    """

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a range as a spreadsheet writes it.

        Args:
            text: Such as `A3:G204`.

        Returns:
            The same block.
        """
        rows, columns = parse_range(text)
        return cls(rows.start, columns.start, min(rows.stop or NO_END, NO_END), columns.stop)

    @property
    def slices(self) -> tuple[slice, slice]:
        """Its rows and its columns, to index an array with."""
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def holds(self, row: int, column: int) -> bool:
        """Look for a cell.

        Args:
            row: Its row, from 0.
            column: Its column, from 0.

        Returns:
            Whether it is in the block.
        """
        return self.top <= row < self.bottom and self.left <= column < self.right

    def __str__(self) -> str:
        return f"{cell_name(self.top, self.left)}:{cell_name(self.bottom - 1, self.right - 1)}"


WHOLE_SHEET = Area(0, 0, NO_END, NO_END)


def column_letters(column: int) -> str:
    before, last = divmod(column, 26)
    return (column_letters(before - 1) if before else "") + chr(ord("A") + last)


def cell_name(row: int, column: int) -> str:
    return f"{column_letters(column)}{row + 1}"


def cell_place(name: str) -> tuple[int, int]:
    letters = name.rstrip("0123456789")
    return int(name[len(letters) :]) - 1, _column(letters)


def parse_range(text: str) -> tuple[slice, slice]:
    """The rows and columns of "B3:F90", "B3:F" or "B:F"."""
    match = re.fullmatch(f"{_CORNER}:{_CORNER}", text.strip().upper())
    if not match:
        raise InputError(f"{text!r} is not a range of cells. Write it like B3:F90.")
    left, top, right, bottom = match.groups()
    rows = slice(int(top or 1) - 1, int(bottom) if bottom else None)
    return rows, slice(_column(left), _column(right) + 1)


def _column(letters: str) -> int:
    return sum(26**power * (ord(x) - ord("A") + 1) for power, x in enumerate(letters[::-1])) - 1

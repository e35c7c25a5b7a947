"""From a range as the user typed it to the rows or the block that it means."""

import re
from collections.abc import Sequence

import numpy as np

from databots.finding.blocks import Block
from databots.perception import FoundTable
from databots.world import Area, Book
from rspn.errors import InputError
from rspn.tables import MAX_COLUMNS

_LONGER = 4


def parse_like(text: str, book: Book, sheet: str | None) -> Block:
    """B4:F6, B4, 4:6 or 4, perhaps after a sheet's name and "!". Empty edges are cut off."""
    name, _, cells = text.strip().rpartition("!")
    if len(name) > 1 and name[0] == name[-1] == "'":
        name = name[1:-1].replace("''", "'")
    page = book.page(name or sheet or book.pages[0].name)
    both = cells if ":" in cells else f"{cells}:{cells}"
    if whole_rows := re.fullmatch(r"\$?([1-9]\d{0,8}):\$?([1-9]\d{0,8})", both):
        area = Area(int(whole_rows[1]) - 1, 0, int(whole_rows[2]), MAX_COLUMNS)
    else:
        area = Area.parse(both if re.fullmatch(r"\$?[A-Za-z]+\$?\d+", cells) else cells)
    rows, columns = page.used(area)
    if not len(rows):
        raise InputError(
            f"{cells} has no filled cell on the sheet {page.name!r}. To name another sheet, "
            f"write NAME!{cells}."
        )
    top, bottom = int(rows[0]), int(rows[-1]) + 1
    return Block(page, Area(top, int(columns[0]), bottom, int(columns[-1]) + 1))


def example_rows(
    example: Block, tables: Sequence[FoundTable]
) -> tuple[FoundTable, np.ndarray] | None:
    """The table in which the example lies, and which of its data rows that takes in."""
    top, left, bottom, right = example.area
    for found in tables:
        rows = (found.rows > top) & (found.rows <= bottom) & ~found.totals
        columns = (found.columns >= left) & (found.columns < right)
        if found.sheet == example.page.name and rows.any() and columns.any():
            return found, rows
    return None


def means_rows(example: Block, tables: Sequence[FoundTable]) -> bool:
    """Whether a range is meant as some rows, and not as a block with a shape of its own."""
    inside = example_rows(example, tables)
    if inside is None:
        return False
    (own, rows), (top, left, bottom, right) = inside, example.area
    if rows.sum() == (~own.totals).sum() and top < own.rows[0] - 1:
        # A whole table may be examples that were copied out of a much longer one.
        longer = (found.table for found in tables if len(found.table) > _LONGER * len(own.table))
        return any(all(map(table.find, own.table.names)) for table in longer)
    around = example.page.cells(np.array([top - 1, bottom]), np.arange(left, right))
    return bottom - top == 1 or bool(around.filled.any())

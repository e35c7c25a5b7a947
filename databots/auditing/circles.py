"""Circular references: formulas that depend on their own result."""

import re
from collections.abc import Iterator

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from databots.auditing.book import FormulaBook
from databots.auditing.sheet import Content, FormulaSheet, Index
from rspn.tables.columns import UNCOMPUTED

Place = tuple[FormulaSheet, Index]
_MAY_NOT_READ = re.compile(
    r"\b(?:ROWS?|COLUMNS?|OFFSET|CELL|INDEX|IFS?|CHOOSE|SWITCH|ISFORMULA|FORMULATEXT|SHEET"
    r"|\w*LOOKUP|\w+IFS?|SUBTOTAL|AGGREGATE)\(",
    re.IGNORECASE,
)
"""These can name a cell without taking its value."""
_MOST_SUSPECTS, _MOST_LINKS = 20_000, 1_000_000


def circles(book: FormulaBook, sheets: list[FormulaSheet]) -> list[Place]:
    """The first cell of each circle.

    A circle leaves its cells with 0, an error or no value. One that has other values was iterated
    on purpose, so only those cells are followed.
    """
    suspects = [(sheet, index) for sheet in sheets for index in _suspects(sheet)]
    if not 0 < len(suspects) <= _MOST_SUSPECTS:
        return []
    numbers = {sheet: np.full(sheet.shape, -1, np.int32) for sheet in sheets}
    for number, (sheet, index) in enumerate(suspects):
        numbers[sheet][index] = number
    starts: list[int] = []
    ends: list[int] = []
    for number, (sheet, index) in enumerate(suspects):
        cell = sheet.cell(index)
        for reference in sheet.formulas[cell].references:
            home = book.sheet(reference.sheet) if reference.prefix else sheet
            if home is not None and home in numbers and len(ends) < _MOST_LINKS:
                read = numbers[home][home.slices(reference.area(*cell))]
                ends += read[read >= 0].tolist()
        starts += [number] * (len(ends) - len(starts))
    links = np.array([starts, ends], np.intp)
    graph = coo_array((np.ones(len(ends)), tuple(links)), shape=(len(suspects),) * 2)
    parts = connected_components(graph, connection="strong")[1]
    circling = links[0][parts[links[0]] == parts[links[1]]]
    firsts = circling[np.unique(parts[circling], return_index=True)[1]]
    return [suspects[number] for number in sorted(firsts)]


def _suspects(sheet: FormulaSheet) -> Iterator[Index]:
    has_no_result = (
        (sheet.numbers == 0)
        | (sheet.content == Content.ERROR)
        | (sheet.window.written == UNCOMPUTED)
    )
    for row, column in np.argwhere(has_no_result & (sheet.family >= 0)).tolist():
        formula = sheet.formulas[sheet.cell((row, column))]
        if not _MAY_NOT_READ.search("".join(formula.pieces)):
            yield row, column

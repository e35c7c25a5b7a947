"""Circular references: formulas that depend on their own result."""

import re
from collections.abc import Iterator

import numpy as np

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
_MOST_SUSPECTS, _MOST_LINKS = 20_000, 200_000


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
    links: list[tuple[int, int]] = []
    for number, (sheet, index) in enumerate(suspects):
        cell = sheet.cell(index)
        for reference in sheet.formulas[cell].references:
            home = book.sheet(reference.sheet) if reference.prefix else sheet
            if home is not None and home in numbers and len(links) < _MOST_LINKS:
                read = numbers[home][home.slices(reference.area(*cell))]
                links += [(number, other) for other in read[read >= 0].tolist()]
    if all(other < number for number, other in links):
        return []
    import networkx  # slow to import, and most workbooks never get here

    graph = networkx.DiGraph(links)
    parts = networkx.strongly_connected_components(graph)
    firsts = (min(part) for part in parts if len(part) > 1 or graph.has_edge(*part, *part))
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

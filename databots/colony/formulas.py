"""The same cell in several files: a formula that differs there, or a number typed over it."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from databots.auditing import traits_of
from databots.colony.comparing import sheet_roles
from databots.scanning import Fault, Finding, Placed
from databots.world import Book, Page
from rspn.tables import cell_name
from rspn.tables.columns import number_text
from rspn.tables.formats import Formula

Cell = tuple[int, int]
_MAJORITY = 2 / 3
_LABEL_COLUMNS = 4


class Outline(NamedTuple):
    """A sheet's cells and formulas, as plain data that can pass between processes."""

    page: Page
    formulas: dict[Cell, Formula]


class _Entry(NamedTuple):
    file: str
    sheet: str
    formula: Formula | None
    value: float


def outlines(book: Book | None) -> list[Outline]:
    """Of the sheets whose formulas can be read."""
    pages = [page for page in book.pages if not page.separator] if book else []
    return [Outline(Page(x.name, x.patches), x.formulas) for x in pages if x.formulas is not None]


def compare_formulas(books: Mapping[str, list[Outline]]) -> Iterator[Placed]:
    """`books` is by file. A formula is usual if two files and two thirds of them have it."""
    roles = sheet_roles({(file, x.page.name) for file, own in books.items() for x in own})
    alike = defaultdict(list)
    for file, own in books.items():
        for index, outline in enumerate(own):
            alike[roles[file, outline.page.name] or index].append((file, outline))
    for sheets in alike.values():
        for (cell, *_), entries in _by_cell(sheets).items():
            yield from _differences(cell, entries)


def _differences(cell: Cell, entries: list[_Entry]) -> Iterator[Placed]:
    """Another spelling is no difference, and nor is a name that covers other cells in its file."""
    formulas = Counter(entry.formula for entry in entries if entry.formula)
    for usual, _ in formulas.most_common(1):
        same = {
            x
            for x in formulas
            if x == usual or _meaning(x) == _meaning(usual) or x.at(*cell) == usual.at(*cell)
        }
        if (count := sum(formulas[x] for x in same)) >= max(2, _MAJORITY * len(entries)):
            others = (entry for entry in entries if entry.formula not in same)
            yield from (_difference(entry, cell, usual, count) for entry in others)


def _meaning(formula: Formula) -> Hashable:
    unnamed = tuple(reference._replace(name="") for reference in formula.references)
    return traits_of(formula._replace(references=unnamed)).family


def _by_cell(sheets: list[tuple[str, Outline]]) -> dict[tuple, list[_Entry]]:
    """The formulas and numbers at each cell where several files have a formula.

    Cells are compared only if they play one part. They have the same heading and label,
    and all or none end their column. So a longer month's rows meet no total.
    """
    counts = Counter(cell for _, outline in sheets for cell in outline.formulas)
    cells = [cell for cell, count in counts.items() if count > 1]
    if len(sheets) < 3 or not cells:
        return {}
    down, across = np.transpose(cells)
    rows = np.union1d(np.arange(down.min() + 1), np.r_[down, down + 1])
    columns = np.union1d(np.arange(_LABEL_COLUMNS), across)
    down, across = rows.searchsorted(list(down)), columns.searchsorted(list(across))
    windows = [outline.page.cells(rows, columns) for _, outline in sheets]
    labels = _recurring([window.written[:, :_LABEL_COLUMNS] for window in windows])
    headings = _recurring([window.written.T for window in windows])
    entries = defaultdict(list)
    for index, ((file, (page, formulas)), window) in enumerate(zip(sheets, windows, strict=True)):
        values, go_on = window.stored[down, across], window.filled[down + 1, across]
        for cell, row, column, value, goes_on in zip(
            cells, down.tolist(), across.tolist(), values.tolist(), go_on.tolist(), strict=True
        ):
            formula = formulas.get(cell)
            if formula.is_plain if formula else value == value:
                part = cell, headings[index][column], labels[index][row], goes_on
                entries[part].append(_Entry(file, page.name, formula, value))
    return entries


def _recurring(sheets: list[np.ndarray]) -> list[list[str]]:
    """Each sheet's first text in each line, or "" for one that most sheets lack, such as a date."""
    firsts = [x[np.arange(len(x)), (x != "").argmax(1)].tolist() for x in sheets]
    counts = Counter(text for own in firsts for text in set(own))
    return [[text * (2 * counts[text] > len(sheets)) for text in own] for own in firsts]


def _difference(entry: _Entry, cell: Cell, usual: Formula, count: int) -> Placed:
    name, repair = cell_name(*cell), usual.at(*cell)
    if entry.formula:
        kind, own = Fault.WRONG_FORMULA, f"is {entry.formula.at(*cell)}"
    else:
        kind, own = Fault.MISSING_FORMULA, f"is typed as {number_text(entry.value)}"
    finding = Finding(
        cell[0] + 1,
        None,
        kind,
        f"{name} {own}; {count:,} other files have {repair} there.",
        entry.value if entry.value == entry.value else None,
        probability=count / (count + 1),
        impact=0.8,
        repair=repair,
        cause=(entry.formula, usual),
        formula=entry.formula,
    )
    return Placed(entry.file, entry.sheet, name, finding)

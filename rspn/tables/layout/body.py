"""From a layout, whoever found it, to a Table."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from rspn.tables.cell_names import cell_name, column_letters
from rspn.tables.columns.cells import ERRORS, Mask
from rspn.tables.columns.column import Column, Spelling
from rspn.tables.columns.numerals import decimal_mark
from rspn.tables.columns.table import Table, unique_names
from rspn.tables.formats.grid import Cells, Format, Places, Sheet
from rspn.tables.layout.header import is_word, names_in
from rspn.tables.layout.roles import Layout, Role

_SAMPLE_CELLS = 5000


class Body(NamedTuple):
    """A table, and where its rows and columns lie in the sheet."""

    table: Table
    rows: Places
    columns: Places
    named: Mask
    """The columns that the header names."""
    repeated_headers: Places


def body_of(sheet: Sheet, layout: Layout, spelling: Spelling, *, totals: bool) -> Body:
    """The rows of data, perhaps with the `totals`, under the names that the header gives."""
    rows = layout.rows_of(Role.DATA, Role.TOTAL) if totals else layout.rows_of(Role.DATA)
    header, columns = layout.rows_of(Role.HEADER), layout.columns
    names, repeats = [""] * len(columns), np.zeros(len(rows), bool)
    if len(header):
        names = names_in(unmerged(sheet, header, columns).text.tolist())
        repeats = _repeats(sheet, rows, header, columns)
    rows, repeated = rows[~repeats], rows[repeats]
    named = np.array(names, object) != ""
    kept = named.copy()
    kept[~named] = sheet.cells(rows, columns[~named]).filled.any(0)
    own = {int(columns[index]): names[index] for index in np.flatnonzero(kept)}
    table = _table_of(sheet, rows, own, spelling)
    return Body(table, rows, columns[kept], named[kept], repeated)


def _repeats(sheet: Sheet, rows: Places, header: Places, columns: Places) -> Mask:
    """The rows that only repeat a row of the header. One cell alone may well be a value."""
    repeats = np.zeros(len(rows), bool)
    for names in sheet.cells(header, columns).text:
        first = next((index for index, name in enumerate(names) if is_word(name)), None)
        if first is not None and np.count_nonzero(names != "") > 1:
            column = sheet.cells(rows, columns[first : first + 1]).written[:, 0]
            alike = np.flatnonzero(column == names[first])
            repeats[alike] |= (sheet.cells(rows[alike], columns).text == names).all(1)
    return repeats


def _table_of(sheet: Sheet, rows: Places, names: dict[int, str], spelling: Spelling) -> Table:
    """`names` has the name, or "", of each of the sheet's columns to take."""
    cells = unmerged(sheet, rows, np.array(list(names), np.intp))
    spelling = _file_spelling(cells, sheet.separator, spelling)
    unique = unique_names([name or f"column {column_letters(c)}" for c, name in names.items()])
    columns, notes = [], []
    for place, (name, column) in enumerate(zip(unique, names, strict=True)):
        own, where = cells[:, place], partial(_where, name, rows, column)
        formatted = not sheet.separator and bool((own.flags & Format.NUMBER.value).any())
        if sheet.separator or (own.written != "").any():
            stored = None if sheet.separator else own.stored
            columns.append(Column(name, where, spelling, own.text, stored, formatted))
            notes += _error_notes(columns[-1])
        else:  # writing numbers out is slow, so that waits until they are asked for
            columns.append(Column(name, where, spelling, None, own.stored.copy(), formatted))
    return Table(columns, np.arange(len(rows)), notes)


def unmerged(sheet: Sheet, rows: Places, columns: Places) -> Cells:
    """As `Sheet.cells`, with a merged cell repeated down its rows.

    Not across: there, copies would pass for values of other columns.
    """
    cells = sheet.cells(rows, columns)
    tops, lefts, bottoms, _ = np.array(sheet.merged, np.intp).reshape(-1, 4).T
    firsts, ends = np.searchsorted(rows, [tops + 1, bottoms])
    wanted = np.flatnonzero((firsts < ends) & np.isin(lefts, columns))
    if not len(wanted):
        return cells
    (tops, down), (lefts, across) = (
        np.unique(x[wanted], return_inverse=True) for x in (tops, lefts)
    )
    anchors = sheet.cells(tops, lefts)[down, across]
    cells = Cells(cells.written.copy(), cells.stored.copy(), cells.flags.copy())
    places = np.searchsorted(columns, lefts[across])
    for number, (merge, place) in enumerate(zip(wanted, places, strict=True)):
        cells[firsts[merge] : ends[merge], place] = anchors[number]
    return cells


def _where(name: str, rows: Places, column: int, row: int) -> str:
    return f"Cell {cell_name(int(rows[row]), column)} ({name!r})"


def _file_spelling(cells: Cells, separator: str | None, given: Spelling) -> Spelling:
    """One column that shows the decimal mark settles it for those that do not."""
    sample = cells.written[:: 1 + cells.written.size // _SAMPLE_CELLS]
    shown = decimal_mark(sample.ravel().tolist())
    usual = None if separator == ";" else "."
    return replace(given, decimal=shown or given.decimal, usual_decimal=usual)


def _error_notes(column: Column) -> list[str]:
    marked = np.flatnonzero((column.text > "#") & (column.text < "$"))  # quicker than startswith
    rows = [int(row) for row in marked if column.text[row] in ERRORS]
    more = f", like {len(rows) - 1} more errors there" if len(rows) > 1 else ""
    return [f"{column.where(r)} is {column.text[r]} and counts as blank{more}." for r in rows[:1]]

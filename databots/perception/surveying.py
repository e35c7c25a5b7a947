"""From a file to its tables."""

from typing import Any

import numpy as np

from databots.perception.found import FoundTable, Loose, Role, Survey
from databots.perception.layout import Layout, Outline, layout_of_table, layouts
from databots.perception.loose import loose_areas
from databots.perception.nets import shipped
from databots.world import Area, Book, Kind, Page, Window, kinds_of, open_book
from rspn import InputError, Network
from rspn.files import PathLike
from rspn.tables import ReadOptions, Table
from rspn.tables.cell_names import WHOLE_SHEET
from rspn.tables.columns.column import Mask, Spelling
from rspn.tables.formats.grid import Places
from rspn.tables.layout.body import table_of, unmerged
from rspn.tables.layout.header import names_in


def survey(
    source: PathLike | Book,
    *,
    hidden: bool = False,
    where: Network | None = None,
    what: Network | None = None,
    **reading: Any,
) -> Survey:
    """The tables of a file or a Book in reading order, and the filled ranges outside them.

    `reading` is as in `rspn.tables.ReadOptions`. Its `range` names the one table, on the sheet
    where that range is fullest, and a column that it names need only be in some of the tables.
    `where` and `what` replace the shipped nets.
    """
    options = ReadOptions(**reading)
    spelling, sheet = options.spelling, options.sheet
    area = Area.parse(options.range) if options.range else None
    book = source if isinstance(source, Book) else open_book(source, hidden, sheet)
    pages = book.pages if sheet is None else [book.page(sheet)]
    where, what = where or shipped("where"), what or shipped("what")
    found = Survey(book, [], [])
    if area:
        found.tables.append(_named_table(pages, area, spelling, what))
    for page in [] if area else pages:
        tables, loose = [], []
        for layout in layouts(page, where, what):
            tables += [_found(page, outline, spelling) for outline in layout.tables]
            loose += _loose(page, layout)
        found.tables += sorted(tables, key=lambda table: table.area)
        found.loose += sorted(loose, key=lambda cells: cells.area)
    found.tables = _applied(options, found.tables)
    return found


def totals_of(table: Table) -> Mask:
    """The totals and subtotals among the rows of what is known to be one table."""
    totals = np.zeros(len(table), bool)
    page = Page.from_table(table)
    if len(table) and table.names:
        for rows, _, roles in layout_of_table(page, WHOLE_SHEET, shipped("what")).tables:
            totals[rows[(roles == Role.TOTAL) & (rows > 0)] - 1] = True
    return totals


def _named_table(pages: list[Page], area: Area, spelling: Spelling, what: Network) -> FoundTable:
    sizes = [len(rows) * len(columns) for rows, columns in (page.used(area) for page in pages)]
    if any(sizes):
        page = pages[int(np.argmax(sizes))]
        for outline in layout_of_table(page, area, what).tables:
            return _found(page, outline, spelling)
    raise InputError("There are no rows of data in the range that --range names.")


def _found(page: Page, outline: Outline, spelling: Spelling) -> FoundTable:
    rows, columns, roles = outline
    in_body = np.isin(roles, [Role.DATA, Role.TOTAL])
    header, names = rows[roles == Role.HEADER], [""] * len(columns)
    if len(header):
        text = unmerged(page, header, columns).text
        names = names_in(text.tolist())
        in_body &= ~_repeats(page.cells(rows, columns), np.searchsorted(rows, header))
    rows = rows[in_body]
    table = table_of(page, rows, dict(zip(columns.tolist(), names, strict=True)), spelling)
    cells = page.cells(rows, columns)
    # Every cell of a text file is text, and an apostrophe is how a number is kept that way.
    as_text = np.strings.startswith(cells.written, "'") if page.separator else cells.written != ""
    as_text[as_text] = kinds_of(cells.written[as_text]) == Kind.NUMBER
    totals = roles[in_body] == Role.TOTAL
    return FoundTable(page.name, outline.area, table, rows + 1, columns, totals, as_text)


def _repeats(cells: Window, header: Places) -> Mask:
    """The rows that only repeat a row of the header. In one column, that may well be a value."""
    repeats = np.zeros(len(cells.stored), bool)
    for row in header if cells.stored.shape[1] > 1 else ():
        if (cells.written[row] != "").any():
            first = np.argmax(cells.written[row] != "")
            alike = np.flatnonzero(cells.written[:, first] == cells.written[row, first])
            repeats[alike] |= (cells[alike].text == cells[row].text).all(1)
    return repeats


def _loose(page: Page, layout: Layout) -> list[Loose]:
    areas = loose_areas(page, layout)
    return [Loose(page.name, area, layout.role_of(area).name.lower()) for area in areas]


def _applied(options: ReadOptions, tables: list[FoundTable]) -> list[FoundTable]:
    options.check_names([found.table for found in tables])
    for found in tables:
        table = options.applied(found.table, strict=False)
        kept = np.isin(found.table.names, table.names)
        found.table, found.columns = table, found.columns[kept]
        found.numbers_as_text = found.numbers_as_text[:, kept]
    return [found for found in tables if len(found.columns) and len(found.rows)]

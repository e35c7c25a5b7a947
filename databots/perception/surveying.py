"""From a file to its tables."""

from typing import Any

import numpy as np

from databots.perception.found import FoundTable, Loose, Survey
from databots.perception.layout import Part, parts_seen, table_seen
from databots.perception.loose import loose_areas
from databots.perception.nets import shipped
from databots.world import Area, Book, Kind, Page, kinds_of, open_book
from rspn import InputError, Network
from rspn.files import PathLike
from rspn.tables import WHOLE_SHEET, ReadOptions, Table
from rspn.tables.columns import Mask, Spelling
from rspn.tables.layout import Layout, Role, body_of


def survey(
    source: PathLike | Book,
    *,
    hidden: bool = False,
    where: Network | None = None,
    what: Network | None = None,
    **reading: Any,
) -> Survey:
    """Find the tables of a workbook.

    Args:
        source: A path, or what `databots.world.open_book` gives.
        hidden: Look at hidden sheets and columns too.
        where: A net to use instead of the shipped one that finds tables.
        what: One to use instead of the shipped one that tells headers, data and totals apart.
        **reading: The fields of `rspn.tables.ReadOptions`. A `range` names the one table, on the
            sheet where that range is fullest. A column that is named need only be in some of the
            tables.

    Returns:
        The tables in reading order, and the filled ranges outside them.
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
        for part in parts_seen(page, where, what):
            tables += [_found(page, layout, spelling) for layout in part.tables]
            loose += _loose(page, part)
        found.tables += sorted(tables, key=lambda table: table.area)
        found.loose += sorted(loose, key=lambda cells: cells.area)
    found.tables = _applied(options, found.tables)
    return found


def totals_of(table: Table) -> Mask:
    """The totals and subtotals among the rows of what is known to be one table."""
    totals = np.zeros(len(table), bool)
    page = Page.from_table(table)
    if len(table) and table.names:
        for layout in table_seen(page, WHOLE_SHEET, shipped("what")).tables:
            rows = layout.rows_of(Role.TOTAL)
            totals[rows[rows > 0] - 1] = True
    return totals


def _named_table(pages: list[Page], area: Area, spelling: Spelling, what: Network) -> FoundTable:
    sizes = [len(rows) * len(columns) for rows, columns in (page.used(area) for page in pages)]
    if any(sizes):
        page = pages[int(np.argmax(sizes))]
        for layout in table_seen(page, area, what).tables:
            return _found(page, layout, spelling)
    raise InputError("There are no rows of data in the range that --range names.")


def _found(page: Page, layout: Layout, spelling: Spelling) -> FoundTable:
    table, rows, columns, *_ = body_of(page, layout, spelling, totals=True)
    cells = page.cells(rows, columns)
    # Every cell of a text file is text, and an apostrophe is how a number is kept that way.
    as_text = np.strings.startswith(cells.written, "'") if page.separator else cells.written != ""
    as_text[as_text] = kinds_of(cells.written[as_text]) == Kind.NUMBER
    totals = np.isin(rows, layout.rows_of(Role.TOTAL))
    return FoundTable(page.name, layout.area, table, rows + 1, columns, totals, as_text)


def _loose(page: Page, part: Part) -> list[Loose]:
    areas = loose_areas(page, part)
    return [Loose(page.name, area, part.role_of(area).name.lower()) for area in areas]


def _applied(options: ReadOptions, tables: list[FoundTable]) -> list[FoundTable]:
    options.check_names([found.table for found in tables])
    for found in tables:
        table = options.applied(found.table, strict=False)
        kept = np.isin(found.table.names, table.names)
        found.table, found.columns = table, found.columns[kept]
        found.numbers_as_text = found.numbers_as_text[:, kept]
    return [found for found in tables if len(found.columns) and len(found.rows)]

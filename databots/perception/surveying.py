"""From a file to its tables."""

from collections.abc import Iterable

import numpy as np

from databots.perception.found import FoundTable, Survey
from databots.world import Area, Book, open_book
from rspn.files import PathLike
from rspn.tables.cell_names import cell_place
from rspn.tables.reader import checked_spelling, table_in
from rspn.tables.sheets import Sheet


def survey(
    source: PathLike | Book,
    *,
    sheet: str | None = None,
    range: str | None = None,
    ignore: Iterable[str] = (),
    hidden: bool = False,
    decimal: str | None = None,
    dates: str | None = None,
) -> Survey:
    """The tables of a file or a Book, and the filled ranges outside them."""
    book = source if isinstance(source, Book) else open_book(source, hidden, sheet)
    found = []
    for page in [book.page(sheet)] if sheet else book.pages:
        cells = page.window(0, 0, *page.shape)
        stored = None if page.separator else cells.stored
        dense = Sheet(page.name, cells.text, stored, separator=page.separator)
        table = table_in(dense, range, checked_spelling(decimal, dates))
        if table is None:
            continue
        table = table.without(filter(table.find, ignore))
        named = list(table.columns.values())
        rows = np.array([cell_place(named[0].where(r).split()[1])[0] for r in table.rows]) + 1
        columns = np.array([cell_place(column.where(0).split()[1])[1] for column in named])
        area = Area(max(0, int(rows[0]) - 2), int(columns[0]), int(rows[-1]), int(columns[-1]) + 1)
        none = np.zeros((len(rows), len(columns)), bool)
        found.append(FoundTable(page.name, area, table, rows, columns, none[:, 0], none))
    return Survey(book, found, [])

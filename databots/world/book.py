"""A file's pages."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from databots.world.page import Page
from rspn.errors import InputError
from rspn.files import PathLike
from rspn.tables.formats import Patch, Tab, chosen, tabs_of

TEXT_PAGE = "csv"
"""The name of a text file's one page."""


@dataclass
class Book:
    """`hidden_sheets` and `hidden_columns` count what was left out of `pages`."""

    pages: list[Page]
    hidden_sheets: int = 0
    hidden_columns: int = 0
    whole: dict[str, Callable[[], Page]] = field(default_factory=dict)
    """Gives any sheet of the file with its hidden columns, since a formula may refer to them."""

    def page(self, name: str) -> Page:
        """The page of this name, in any letter case."""
        for page in self.pages:
            if page.name.casefold() == name.casefold():
                return page
        raise InputError(f"There is no sheet {name!r}. There are {[p.name for p in self.pages]}.")


def open_book(path: PathLike, hidden: bool = False, sheet: str | None = None) -> Book:
    """Read a file's sheets as pages that a bot can look at.

    Args:
        path: A CSV, TSV, xlsx, xlsm, xlsb, xls or ods file.
        hidden: Read hidden sheets and columns too.
        sheet: Read only the sheet of this name, even if it is hidden.

    Returns:
        A book, whose `pages` are the sheets.
    """
    tabs = tabs_of(Path(path))
    if sheet == TEXT_PAGE and [tab.name for tab in tabs] == [""]:
        sheet = None
    wanted = tabs if hidden and sheet is None else chosen(Path(path), tabs, sheet)
    book = Book([], hidden_sheets=len(tabs) - len(wanted) if sheet is None else 0)
    book.whole = {tab.name: cache(partial(_page, tab)) for tab in tabs}
    for tab in wanted:
        whole = book.whole[tab.name]()
        page = replace(whole, patches=list(whole.patches))
        if hidden:
            page.hidden_columns = page.hidden_columns[:0]
        book.hidden_columns += _drop_hidden_columns(page)
        book.pages.append(page)
    return book


def _page(tab: Tab) -> Page:
    sheet = tab.read()
    own: dict[str, Any] = {
        "name": tab.name or TEXT_PAGE,
        "read_formulas": cache(sheet.read_formulas),
    }
    return Page(**vars(sheet) | own)


def _drop_hidden_columns(page: Page) -> int:
    """Returns how many of them had any cells."""
    dropped: set[int] = set()
    for place, (rows, columns, cells) in enumerate(page.patches):
        shown = ~np.isin(columns, page.hidden_columns)
        if not shown.all():
            dropped.update(columns[~shown].tolist())
            page.patches[place] = Patch(rows, columns[shown], cells[:, shown])
    return len(dropped)

"""A file's pages."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from databots.world.page import Page
from rspn.errors import InputError
from rspn.files import PathLike
from rspn.tables.grid import Cells, Patch
from rspn.tables.sheets import read_sheets

TEXT_PAGE = "csv"
"""The name of a text file's one page."""


@dataclass
class Book:
    """`hidden_sheets` and `hidden_columns` count what was left out of `pages`."""

    pages: list[Page]
    hidden_sheets: int = 0
    hidden_columns: int = 0

    def page(self, name: str) -> Page:
        """The page of this name, in any letter case."""
        for page in self.pages:
            if page.name.casefold() == name.casefold():
                return page
        raise InputError(f"There is no sheet {name!r}. There are {[p.name for p in self.pages]}.")


def open_book(path: PathLike, hidden: bool = False, sheet: str | None = None) -> Book:
    """Read CSV, TSV, xlsx, xlsm, xls or ods: every sheet, or only the one called `sheet`."""
    pages = []
    for s in read_sheets(Path(path), None if sheet == TEXT_PAGE else sheet):
        cells = Cells.of_text(s.text)
        if s.stored is not None:
            cells = Cells(np.where(np.isnan(s.stored), s.text, ""), s.stored, cells.flags)
        patch = Patch(*map(np.arange, s.text.shape), cells)
        pages.append(Page(s.name or TEXT_PAGE, [patch], separator=s.separator))
    return Book(pages)

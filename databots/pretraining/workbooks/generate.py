"""A generated workbook, as the auditor reads it and as a file."""

from functools import cache
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import numpy as np
import xlsxwriter

from databots.auditing.book import FormulaBook
from databots.auditing.sheet import FormulaSheet
from databots.pretraining.workbooks.faults import plant
from databots.pretraining.workbooks.tables import DATA_SHEET, Cell, Draft, data_rows, draft_sheet
from databots.world import Format, Page
from rspn.tables.columns import UNCOMPUTED
from rspn.tables.formats import Cells, Formula, patches_of

SHEET = "Sheet1"


class Generated(NamedTuple):
    """`true` has the right formula for each cell with a planted fault."""

    draft: Draft
    book: FormulaBook
    sheet: FormulaSheet
    true: dict[Cell, Formula]

    def value(self, cell: Cell) -> Any:
        return self.sheet.value(self.sheet.index(cell)) if cell in self.draft.cells else None

    def save(self, path: Path) -> None:
        with xlsxwriter.Workbook(path) as book:
            sheet, bold = book.add_worksheet(SHEET), book.add_format({"bold": True})
            for cell, content in self.draft.cells.items():
                result = [self.value(cell) or 0] * (cell in self.sheet.formulas)
                sheet.write(*cell, content, bold if cell in self.draft.bold else None, *result)
            data = book.add_worksheet(DATA_SHEET)
            data.hide()
            for row, values in enumerate(data_rows()):
                data.write_row(row, 0, values)


def generate(seed: int, faults: int | None = None) -> Generated:
    """With up to `faults` planted, or by default with none to five."""
    random = Random(seed)
    clean = _calculated(draft_sheet(random), {})
    count = random.choice([0, 1, 2, 3, 4, 5]) if faults is None else faults
    true = plant(random, clean.draft, clean.value, count)
    return _calculated(clean.draft, true) if true else clean


def _calculated(draft: Draft, true: dict[Cell, Formula]) -> Generated:
    formulas = {
        cell: Formula.parse(content, *cell)
        for cell, content in draft.cells.items()
        if isinstance(content, str) and content[0] == "="
    }
    cells = Cells.of_values(UNCOMPUTED if x in formulas else y for x, y in draft.cells.items())
    cells.flags[:] = [
        Format.FORMULA.value * (cell in formulas) + Format.BOLD.value * (cell in draft.bold)
        for cell in draft.cells
    ]
    rows, columns = np.array(list(draft.cells)).T
    page = Page(SHEET, patches_of(rows, columns, cells), read_formulas=lambda: formulas)
    book = FormulaBook({SHEET: lambda: page, DATA_SHEET: _data_page})
    sheet = book.sheet(SHEET)
    assert sheet
    book.calculate(sheet)
    return Generated(draft, book, sheet, true)


@cache
def _data_page() -> Page:
    return Page.from_rows(data_rows(), DATA_SHEET)

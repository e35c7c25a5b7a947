"""The values of a binary workbook, xls or xlsb, which calamine reads."""

import contextlib
import io
import os
from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import python_calamine

from rspn.tables.cell_names import Area
from rspn.tables.columns.dates import duration_text
from rspn.tables.formats.grid import Cells, Sheet, Tab, patches_of


def binary_tabs(data: bytes, hidden: list[list[int]]) -> list[Tab]:
    """`hidden` has the hidden columns of each sheet, which calamine does not tell."""
    with _panic_as_error():
        book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
    visible = python_calamine.SheetVisibleEnum.Visible
    return [
        Tab(sheet.name, sheet.visible == visible, partial(_sheet, book, sheet.name, columns))
        for sheet, columns in zip(book.sheets_metadata, hidden, strict=True)
        if sheet.typ == python_calamine.SheetTypeEnum.WorkSheet
    ]


def _sheet(book: python_calamine.CalamineWorkbook, name: str, hidden: list[int]) -> Sheet:
    with _panic_as_error():
        own = book.get_sheet_by_name(name, load_merged_cells=True)
        grid: Any = own.to_python(preserve_errors=True)
    top, left = own.start or (0, 0)
    filled = {
        (row, column): _plain(value)
        for row, values in enumerate(grid, top)
        if values.count("") < len(values)
        for column, value in enumerate(values, left)
        if value != ""
    }
    rows, columns = np.array(list(filled), np.intp).reshape(-1, 2).T
    sheet = Sheet(name, patches_of(rows, columns, Cells.of_values(filled.values())))
    sheet.merged = [Area(*first, r + 1, c + 1) for first, (r, c) in own.merged_cell_ranges]
    sheet.hidden_columns = np.unique(np.array(hidden, np.intp))
    sheet.read_formulas = lambda: None
    return sheet


def _plain(value: Any) -> Any:
    if isinstance(value, timedelta):
        return duration_text(value / timedelta(days=1))
    return value.value if isinstance(value, python_calamine.CellError) else value


@contextlib.contextmanager
def _panic_as_error() -> Iterator[None]:
    """Some damage makes calamine print a Rust panic, and raise what is no Exception."""
    with Path(os.devnull).open("wb") as nowhere, os.fdopen(os.dup(2), "wb") as stderr:
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        except BaseException as error:
            if type(error).__name__ != "PanicException":  # its class cannot be imported
                raise
            raise ValueError("it is damaged") from error
        finally:
            os.dup2(stderr.fileno(), 2)

"""Handing sheets of expressions to the workbook writer, a row at a time."""

import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rspn.cells.expressions import Expr
from rspn.cells.formulas import ROW_MARKS
from rspn.cells.operations import within_range
from rspn.cells.sheets import Rows, Sheet, address
from rspn.cells.values import compute
from rspn.tables.workbook import Worksheet, new_workbook

HIDDEN = "Model"

Formulas = Mapping[Expr, str]


def write_workbook(path: Path, sheets: Sequence[Sheet], formulas: Formulas) -> None:
    compute(formulas)
    with new_workbook(path, len(sheets)) as book:
        for sheet in sheets:
            out = book.add_sheet(sheet.name)
            for column, width in sheet.widths.items():
                out.page.set_column(column, column, width)
            if isinstance(sheet, Rows):
                _write_rows(out, sheet, formulas)
            else:
                _write_cells(out, sheet, formulas)
            for touch in sheet.touches:
                touch(book.book, out.page)
            if sheet.name == HIDDEN:
                out.page.hide()


def expected_size(sheets: Sequence[Sheet], formulas: Formulas) -> float:
    """The bytes that the live rows will take on disk, from how a few of them compress."""
    compute(formulas)
    size = 0.0
    for sheet in (sheet for sheet in sheets if isinstance(sheet, Rows) and sheet.count > 8):
        rows = [_as_stored(sheet, sheet.count // 2 + row, formulas) for row in range(3)]
        first, all_three = (len(zlib.compress("".join(rows[:n]).encode())) for n in (1, 3))
        size += (all_three - first) / 2 * sheet.count
    return size


def _as_stored(sheet: Rows, row: int, formulas: Formulas) -> str:
    text = "".join(
        f'<c r="{address(expr.home, ROW_MARKS[1])}"><f>{formulas[expr]}</f>'
        f"<v>{expr.values[row] if np.ndim(expr.values) else expr.values}</v></c>"
        for expr in sheet.expressions()
        if expr in formulas and expr.home
    )
    return _numbered(text, row)


def _numbered(text: str, row: int) -> str:
    for number, mark in enumerate(ROW_MARKS, row):
        text = text.replace(mark, str(number))
    return text


def _write_cells(out: Worksheet, sheet: Sheet, formulas: Formulas) -> None:
    out.page.hide_gridlines(2)
    for row, cells in sorted(sheet.cells.items()):
        if row in sheet.heights:
            out.page.set_row(row, sheet.heights[row])
        for column, (content, style) in cells.items():
            if isinstance(content, Expr) and content in formulas:
                value = _stored(content.values, 1)[0]
                out.write_formula(row, column, formulas[content], value, style)
            else:
                content = content.data if isinstance(content, Expr) else content
                out.write(row, column, _bounded(content), style)


def _write_rows(out: Worksheet, sheet: Rows, formulas: Formulas) -> None:
    columns = sheet.columns()
    start, stop = len(sheet.first), len(sheet.first) + len(sheet.working)
    if sheet.working:
        out.page.set_column(start, stop - 1, 24, None, {"level": 1, "hidden": True})
    out.page.set_column(stop, stop, sheet.last_width, None, {"collapsed": True})
    out.page.freeze_panes(1, 0)
    out.write_row(0, [expr.name or "part of a formula" for expr, _ in columns], "heading")
    typed = [(c, e.data, style) for c, (e, style) in enumerate(columns) if e not in formulas]
    live = [(c, e, style) for c, (e, style) in enumerate(columns) if e in formulas]
    template = "\0".join(formulas[expr] for _, expr, _ in live)
    stored = zip(*(_stored(expr.values, sheet.count) for _, expr, _ in live), strict=True)
    for row, values in enumerate(stored if live else [()] * sheet.count, 1):
        for column, contents, style in typed:
            out.write(row, column, _bounded(contents[row - 1]), style)
        texts = _numbered(template, row).split("\0")
        for (column, _, style), text, value in zip(live, texts, values, strict=False):
            out.write_formula(row, column, text, value, style)


def _bounded(content: Any) -> Any:
    """Formulas read these cells, so infinity must be a number, and so must NumPy's own types."""
    if content is None or isinstance(content, str | bool):
        return content
    return within_range(float(content))


def _stored(values: Any, rows: int) -> list[Any]:
    values = np.broadcast_to(values, rows)
    if values.dtype != object and np.isfinite(values).all():
        return list(values.tolist())
    return [v if isinstance(v, str) or np.isfinite(v) else "#NUM!" for v in values.tolist()]

"""Writing sheets as an xlsx file, a row at a time."""

import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xlsxwriter

from rspn.cells.expressions import Expr
from rspn.cells.formulas import ROW_MARKS
from rspn.cells.operations import HUGE
from rspn.cells.sheets import Rows, Sheet
from rspn.cells.values import compute
from rspn.tables.workbook import new_workbook

_EDGE = {"border": 1, "border_color": "#D0D7DE"}
STYLES: dict[str, dict[str, Any]] = {
    "plain": {},
    "title": {"bold": True, "font_size": 14},
    "subtitle": {"bold": True},
    "heading": {"bold": True, "bg_color": "#EAEEF2", "align": "center", "text_wrap": True, **_EDGE},
    "number": {"num_format": "0.0000", "shrink": True},
    "typed": {"bg_color": "#FFF9E0", **_EDGE},
    "answer": {"bg_color": "#E6F2FF", "align": "right", **_EDGE},
    "working": {"num_format": "0.000", "shrink": True, **_EDGE},
    "label": {"font_color": "#57606A", **_EDGE},
    "note": {"font_color": "#9A6700"},
    "score": {"num_format": "0.0###", "align": "left"},
}
"""A style is one of these names, perhaps with `:` and a number format."""
HIDDEN = "Model"

Formulas = Mapping[Expr, str]
Styles = Callable[[str], Any]


class _Page(xlsxwriter.worksheet.Worksheet):
    def _xml_formula_element(self, formula: str, result: Any, attributes: Any = ()) -> None:
        """XlsxWriter stores empty text as a number with no digits, which a preview shows as 0."""
        typed = [*attributes, ("t", "str")] if result == "" else attributes
        result = self._escape_control_characters(result) if isinstance(result, str) else result
        super()._xml_formula_element(formula, result, typed)

    def _xml_rich_inline_string(self, string: str, attributes: Any = ()) -> None:
        """XlsxWriter would write a user's text such as <r>…</r> as raw XML."""
        self._xml_inline_string(string, False, attributes)


def write_workbook(path: Path, sheets: Sequence[Sheet], formulas: Formulas) -> None:
    compute(formulas)
    with new_workbook(path) as book:
        styles = functools.cache(lambda style: _format(book, style))
        for sheet in sheets:
            page = book.add_worksheet(sheet.name, _Page)
            page.set_landscape()
            for column, width in sheet.widths.items():
                page.set_column(column, column, width)
            write = _write_rows if isinstance(sheet, Rows) else _write_cells
            write(page, sheet, formulas, styles)
            for touch in sheet.touches:
                touch(book, page)
            if sheet.name == HIDDEN:
                page.hide()


def _format(book: Any, style: str) -> Any:
    name, _, number_format = style.partition(":")
    properties = STYLES[name] | ({"num_format": number_format} if number_format else {})
    return book.add_format(properties) if properties else None


def _write_cells(page: Any, sheet: Sheet, formulas: Formulas, styles: Styles) -> None:
    page.hide_gridlines(2)
    for row, cells in sorted(sheet.cells.items()):
        if row in sheet.heights:
            page.set_row(row, sheet.heights[row])
        for column, (content, style) in cells.items():
            if isinstance(content, Expr) and content in formulas:
                value = _stored(content.values, 1)[0]
                page.write_formula(row, column, formulas[content], styles(style), value)
            else:
                content = content.data if isinstance(content, Expr) else content
                _write_constant(page, row, column, content, styles(style))


def _write_rows(page: Any, sheet: Any, formulas: Formulas, styles: Styles) -> None:
    columns = sheet.columns()
    start, stop = len(sheet.first), len(sheet.first) + len(sheet.working)
    if sheet.working:
        page.set_column(start, stop - 1, 24, None, {"level": 1, "hidden": True})
    page.set_column(stop, stop, sheet.last_width, None, {"collapsed": True})
    page.freeze_panes(1, 0)
    for place, (expr, _) in enumerate(columns):
        page.write_string(0, place, expr.name or "part of a formula", styles("heading"))
    typed = [(p, e.data, styles(s)) for p, (e, s) in enumerate(columns) if e not in formulas]
    live = [(p, e, styles(s)) for p, (e, s) in enumerate(columns) if e in formulas]
    template = "\0".join(formulas[expr] for _, expr, _ in live)
    stored = zip(*(_stored(expr.values, sheet.count) for _, expr, _ in live), strict=True)
    for row, values in enumerate(stored, 1):
        for place, contents, style in typed:
            _write_constant(page, row, place, contents[row - 1], style)
        texts = template
        for number, mark in enumerate(ROW_MARKS, row):
            texts = texts.replace(mark, str(number))
        for (place, _, style), text, value in zip(live, texts.split("\0"), values, strict=True):
            page.write_formula(row, place, text, style, value)


def _write_constant(page: Any, row: int, column: int, content: Any, style: Any) -> None:
    """Never through `write`, which would take text such as =1+1 for a formula."""
    if content is None or content == "":
        page.write_blank(row, column, None, style)
    elif isinstance(content, str):
        page.write_string(row, column, content, style)
    elif isinstance(content, bool):
        page.write_boolean(row, column, content, style)
    else:
        page.write_number(row, column, max(-HUGE, min(HUGE, content)), style)


def _stored(values: Any, rows: int) -> list[Any]:
    values = np.broadcast_to(values, rows)
    if values.dtype != object and np.isfinite(values).all():
        return list(values.tolist())
    return [v if isinstance(v, str) or np.isfinite(v) else "#NUM!" for v in values.tolist()]

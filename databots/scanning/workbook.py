"""Writing users' values to a workbook a row at a time, with text kept as text."""

import datetime
import functools
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from xlsxwriter.utility import quote_sheetname

from databots.scanning.values import plain
from rspn.tables.workbook import new_workbook

_LINE = {"bottom": 1, "bottom_color": "#D0D7DE", "valign": "top"}
STYLES: dict[str, dict[str, Any]] = {
    "plain": {},
    "title": {"bold": True, "font_size": 14},
    "subtitle": {"bold": True, "font_size": 12},
    "note": {"font_color": "#57606A"},
    "heading": {"bold": True, "bg_color": "#EAEEF2", **_LINE},
    "number heading": {"bold": True, "bg_color": "#EAEEF2", "align": "right", "indent": 2, **_LINE},
    "listed": {"align": "left", **_LINE},
    "wrapped": {"text_wrap": True, **_LINE},
    "link": {"font_color": "#0969DA", "underline": 1, **_LINE},
    "score": {"num_format": "0.00", "font_color": "#57606A"},
    "place": {"font_color": "#57606A", "bg_color": "#F6F8FA", "align": "center"},
    "total": {"bold": True},
    "odd row": {"bg_color": "#FFF8C5"},
    "odd cell": {"bg_color": "#FFC1C0", "font_color": "#82071E", "bold": True},
}
_DATE_FORMATS = {
    datetime.date: "yyyy-mm-dd",
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.time: "hh:mm:ss",
}
_FIRST_YEAR = 1901
"""Spreadsheets disagree about earlier days, so those are written as text."""
_MOST_OPEN_SHEETS = 150
_WIDEST, _PAGE_WIDTH = 40, 200


class Workbook:
    def __init__(self, book: Any) -> None:
        self._book, self._names = book, {"history"}  # which Excel keeps for itself
        self.style: Callable[..., Any] = functools.cache(self._style)

    def add_sheet(self, wish: str, ending: str = "") -> "Worksheet":
        """A sheet with as much of this name as is allowed and free."""
        stem, count = re.sub(r"[\[\]:*?/\\\x00-\x1f]", "_", wish), 1
        while True:
            tail = ending + f" ({count})" * (count > 1)
            cut = stem.encode("utf-16-le")[: 2 * (31 - len(tail))].decode("utf-16-le", "ignore")
            name = (cut.strip("' ") or "Table") + tail
            if name.lower() not in self._names:
                self._names.add(name.lower())
                return Worksheet(self._book.add_worksheet(name), self)
            count += 1

    def _style(self, name: str, kind: type | None = None) -> Any:
        dated = {"num_format": _DATE_FORMATS[kind], "align": "left"} if kind else {}
        return self._book.add_format(STYLES[name] | dated) if STYLES[name] or dated else None


class Worksheet:
    """Rows must be written from the top down. `page` is XlsxWriter's own worksheet."""

    def __init__(self, page: Any, book: Workbook) -> None:
        self.page, self._style = page, book.style
        page.set_landscape()

    def write(self, row: int, column: int, value: Any, style: str = "plain") -> None:
        kind = type(value)
        if value is None or value != value:
            self.page.write_blank(row, column, None, self._style(style))
        elif kind is bool:
            self.page.write_boolean(row, column, value, self._style(style))
        elif isinstance(value, int | float):
            self.page.write_number(row, column, value, self._style(style))
        elif _is_dated(value):
            self.page.write_datetime(row, column, value, self._style(style, kind))
        else:
            text = str(value)
            # XlsxWriter would take <r>…</r> for raw XML.
            is_markup = text.startswith("<r>") and text.endswith("</r>")
            self.page.write_string(row, column, text + " " * is_markup, self._style(style))

    def write_row(self, row: int, values: Sequence[Any], style: str, first: int = 0) -> None:
        write_number, look = self.page.write_number, self._style(style)
        for column, value in enumerate(values, first):
            if type(value) is float and value == value:  # most cells, so they take a short cut
                write_number(row, column, value, look)
            else:
                self.write(row, column, value, style)

    def link(self, row: int, column: int, text: str, target: "Worksheet", cell: str) -> None:
        address = f"internal:{quote_sheetname(target.page.name)}!{cell}"
        self.page.write_url(row, column, address, self._style("link"))
        self.write(row, column, text, "link")

    def write_names(self, names: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
        """Row 1, with each column as wide as its name and these rows of it need."""
        widths = []
        for column, (name, *values) in enumerate(zip(names, *rows, strict=True)):
            lengths = (min(len(str(plain(x))), 12 if isinstance(x, float) else 99) for x in values)
            widths.append(min(max(len(name) + 4, max(lengths, default=0) + 2), _WIDEST))
            self.page.set_column(column, column, widths[-1])
            has_numbers = 2 * sum(type(x) is float for x in values) > len(values)
            self.write(0, column, name or None, "number heading" if has_numbers else "heading")
        self.page.repeat_rows(0)
        self.page.fit_to_pages(1 + int(sum(widths)) // _PAGE_WIDTH, 0)


@contextmanager
def open_workbook(path: Path, sheets: int) -> Iterator[Workbook]:
    # Writing in constant memory keeps a file open for each sheet.
    with new_workbook(path, sheets <= _MOST_OPEN_SHEETS) as book:
        yield Workbook(book)


def _is_dated(value: Any) -> bool:
    return type(value) in _DATE_FORMATS and getattr(value, "year", _FIRST_YEAR) >= _FIRST_YEAR

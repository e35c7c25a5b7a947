"""The one writer of xlsx files, and its styles. Users' text stays text."""

import datetime
import functools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import xlsxwriter
from xlsxwriter.utility import quote_sheetname

_BOX = {"border": 1, "border_color": "#D0D7DE"}
_LINE = {"bottom": 1, "bottom_color": "#D0D7DE", "valign": "top"}
_HEADING = {"bold": True, "bg_color": "#EAEEF2"}
_GREY = {"font_color": "#57606A"}
STYLES: dict[str, dict[str, Any]] = {
    "plain": {},
    "title": {"bold": True, "font_size": 14},
    "subtitle": {"bold": True},
    "faint": _GREY,
    "note": {"font_color": "#9A6700"},
    # Cells to type in and to read answers from
    "heading": {"align": "center", "text_wrap": True, **_HEADING, **_BOX},
    "label": _GREY | _BOX,
    "typed": {"bg_color": "#FFF9E0", **_BOX},
    "answer": {"bg_color": "#E6F2FF", "align": "right", **_BOX},
    "working": {"num_format": "0.000", "shrink": True, **_BOX},
    "number": {"num_format": "0.0000", "shrink": True},
    "score": {"num_format": "0.0###", "align": "left"},
    # Lists and copies of a user's table
    "text heading": _HEADING | _LINE,
    "number heading": {"align": "right", "indent": 2, **_HEADING, **_LINE},
    "listed": {"align": "left", **_LINE},
    "figure": {"align": "right", "indent": 2, **_LINE},
    "bare figure": {"align": "right", "indent": 2},
    "wrapped": {"text_wrap": True, "align": "left", **_LINE},
    "link": {"font_color": "#0969DA", "underline": 1, **_LINE},
    "place": {"bg_color": "#F6F8FA", "align": "center", **_GREY},
    "total": {"bold": True},
    "odd row": {"bg_color": "#FFF8C5"},
    "odd cell": {"bg_color": "#FFC1C0", "font_color": "#82071E", "bold": True},
}
"""A style is one of these names, perhaps with `:` and a number format, as in "answer:0.00"."""
_DATE_FORMATS = {
    datetime.date: "yyyy-mm-dd",
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.time: "hh:mm:ss",
}
_FIRST_YEAR = 1901
"""Spreadsheets disagree about earlier days, so those are written as text."""
_MOST_OPEN_SHEETS = 150
_LONGEST_NAME = 31
_WIDEST_COLUMN, _WIDEST_NUMBER, _PAGE_WIDTH = 40, 12, 200


@contextmanager
def new_workbook(draft: Path, sheets: int = 1) -> Iterator["Workbook"]:
    """A book of about this many sheets, at a draft path from `atomic_file`.

    Rows go to scratch files beside the draft as they are written, so memory stays constant. That
    holds a file open for each sheet, so a book of very many sheets is kept in memory.
    """
    streamed = sheets <= _MOST_OPEN_SHEETS
    options = {"constant_memory": streamed, "use_zip64": True, "tmpdir": draft.parent}
    book = xlsxwriter.Workbook(draft, options)  # not in a `with`, which would zip half a book
    yield Workbook(book)
    try:
        book.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None  # the OSError that it wraps


class Workbook:
    """`book` is XlsxWriter's own workbook, and `style(name)` its format for a style."""

    def __init__(self, book: Any) -> None:
        self.book, self._names = book, {"history"}  # which Excel keeps for itself
        self.style: Callable[..., Any] = functools.cache(self._style)

    def add_sheet(self, wish: str, ending: str = "") -> "Worksheet":
        """A sheet with as much of this name as is allowed and free."""
        stem, count = re.sub(r"[\[\]:*?/\\\x00-\x1f]", "_", wish), 1
        while True:
            tail = ending + f" ({count})" * (count > 1)
            units = stem.encode("utf-16-le")[: 2 * (_LONGEST_NAME - len(tail))]
            name = (units.decode("utf-16-le", "ignore").strip("' ") or "Table") + tail
            if name.lower() not in self._names:
                self._names.add(name.lower())
                return Worksheet(self.book.add_worksheet(name, _Page), self)
            count += 1

    def _style(self, style: str, date_type: type | None = None) -> Any:
        name, _, number_format = style.partition(":")
        properties = STYLES[name] | ({"num_format": number_format} if number_format else {})
        if date_type:
            properties |= {"num_format": _DATE_FORMATS[date_type], "align": "left"}
        return self.book.add_format(properties) if properties else None


class Worksheet:
    """Rows must be written from the top down. `page` is XlsxWriter's own worksheet."""

    def __init__(self, page: Any, book: Workbook) -> None:
        self.page, self._style = page, book.style
        page.set_landscape()

    def write(self, row: int, column: int, value: Any, style: str = "plain") -> None:
        """Write a constant. Text such as =1+1 is never a formula, and NaN is a blank."""
        kind = type(value)
        if value is None or value != value or value == "":
            self.page.write_blank(row, column, None, self._style(style))
        elif kind is bool:
            self.page.write_boolean(row, column, value, self._style(style))
        elif isinstance(value, int | float) and math.isfinite(value):
            self.page.write_number(row, column, value, self._style(style))
        elif kind in _DATE_FORMATS and getattr(value, "year", _FIRST_YEAR) >= _FIRST_YEAR:
            self.page.write_datetime(row, column, value, self._style(style, kind))
        else:
            self.page.write_string(row, column, str(value), self._style(style))

    def write_row(self, row: int, values: Sequence[Any], style: str, first: int = 0) -> None:
        """Write constants side by side, from the column `first`."""
        write_number, look = self.page.write_number, self._style(style)
        for column, value in enumerate(values, first):
            if type(value) is float and math.isfinite(value):  # most cells take this short cut
                write_number(row, column, value, look)
            else:
                self.write(row, column, value, style)

    def write_formula(self, row: int, column: int, formula: str, value: Any, style: str) -> None:
        """`value` is stored with the formula, for programs that do not recalculate."""
        self.page.write_formula(row, column, formula, self._style(style), value)

    def link(self, row: int, column: int, text: str, target: "Worksheet", cell: str) -> None:
        """Write `text` as a link to a cell such as "B7" of `target`."""
        address = f"internal:{quote_sheetname(target.page.name)}!{cell}"
        self.page.write_url(row, column, address, self._style("link"))
        self.write(row, column, text, "link")

    def write_names(self, names: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
        """Write row 1, with each column as wide as its name and these rows of it need."""
        widths = []
        for column, (name, *values) in enumerate(zip(names, *rows, strict=True)):
            longest = max(map(_length, values), default=0)
            widths.append(min(max(len(name) + 4, longest + 2), _WIDEST_COLUMN))
            self.page.set_column(column, column, widths[-1])
            has_numbers = 2 * sum(type(x) in (int, float) for x in values) > len(values)
            self.write(0, column, name, "number heading" if has_numbers else "text heading")
        self.page.repeat_rows(0)
        self.page.fit_to_pages(1 + int(sum(widths)) // _PAGE_WIDTH, 0)


def _length(value: Any) -> int:
    if isinstance(value, float):
        return min(len(str(value).removesuffix(".0")), _WIDEST_NUMBER)
    return len(str(value))


class _Page(xlsxwriter.worksheet.Worksheet):
    def _xml_formula_element(self, formula: str, result: Any, attributes: Any = ()) -> None:
        """XlsxWriter stores empty text as a number with no digits, which a preview shows as 0."""
        typed = [*attributes, ("t", "str")] if result == "" else attributes
        result = self._escape_control_characters(result) if isinstance(result, str) else result
        super()._xml_formula_element(formula, result, typed)

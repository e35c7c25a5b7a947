"""Rows among and below the data that are not data: totals, notes and repeated headers."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rspn.tables.columns.column import NO_NUMBER, Mask, tidy
from rspn.tables.columns.numerals import parse_numbers
from rspn.tables.layout.header import is_value

TOTAL_LABEL = re.compile(
    r"(?:grand |sub-?|column )?(?:totals?|totale|totaal|sum|summe|gesamt|average|avg|mean|median"
    r"|min|max|count)\b.{0,20}|.{1,40} (?:sub-?)?total:?",
    re.IGNORECASE,
)
_RULE = re.compile(r"[-*=_~]{5,}")
_FOOTER_ROWS = 30
_SAMPLE_ROWS = 20
_SUMMED_ROWS = 50_000


def extra_rows(text: NDArray[Any], rows: NDArray[np.intp], header: int | None) -> dict[int, str]:
    """Of the filled `rows` below `header`, those to skip, each with what it is."""
    extras = {}
    if header is not None and text.shape[1] > 1:
        first = int(np.argmax(text[header] != ""))
        for row in rows[text[:, first][rows] == text[header, first]]:
            if (text[row] == text[header]).all():
                extras[int(row)] = "a repeated header"
    sample = text[rows[:_SAMPLE_ROWS]].T.tolist()
    typed = np.array([2 * sum(map(is_value, c)) > sum(map(_is_filled, c)) for c in sample], bool)
    end = _end_before_rule(text, rows, typed)
    extras |= dict.fromkeys(rows[end:].tolist(), "a note")
    while end > max(1, len(rows) - _FOOTER_ROWS):
        what = _footer(text, rows[:end], typed)
        if what is None:
            break
        end -= 1
        extras[int(rows[end])] = what
    return _subtotals(text, rows[:end], typed) | extras


def _is_filled(cell: str) -> bool:
    return cell.strip().lower() not in NO_NUMBER


def _end_before_rule(text: NDArray[Any], rows: NDArray[np.intp], typed: Mask) -> int:
    """A line such as `*****` ends the data, if no numbers or dates follow in their columns."""
    end = len(rows)
    for place in range(len(rows) - 1, max(0, len(rows) - _FOOTER_ROWS), -1):
        cells = text[rows[place]]
        if not typed.any() or any(map(is_value, cells[typed].tolist())):
            break
        filled = [cell for cell in map(tidy, cells.tolist()) if cell]
        if len(filled) == 1 and _RULE.fullmatch(filled[0]):
            end = place
    return end


def _footer(text: NDArray[Any], rows: NDArray[np.intp], typed: Mask) -> str | None:
    """What the last of `rows` is, if it is not data."""
    cells = {c: tidy(cell) for c, cell in enumerate(text[rows[-1]].tolist()) if cell.strip()}
    words = [c for c, cell in cells.items() if _is_filled(cell) and not is_value(cell)]
    first, above = next(iter(cells)), rows[:-1]
    if rows[-1] - rows[-2] > 1 and all((text[:, c][above] == "").all() for c in cells):
        return "a stray cell"
    if words and (text[:, words[0]][above] == text[rows[-1], words[0]]).any():
        return "a note" if cells[first].startswith("```") else None
    if words and TOTAL_LABEL.fullmatch(cells[words[0]]):
        lacks_labels = len(words) < (~typed).sum()
        if typed[words[0]] or lacks_labels or _sums_above(text, rows, typed, means=True).any():
            return "a total"
    set_apart = len(rows) > 3 and rows[-1] - rows[-2] > 1
    if words[:1] == [first] and len(typed) > 1:
        prose = typed[first] or set_apart or " " in cells[first] or cells[first].startswith("``")
        if (len(cells) == 1 and prose) or (len(cells) == 2 and cells[first].endswith(":")):
            return "a note"
    if not words and len(rows) > 5:
        summed = _sums_above(text, rows, typed, means=False)
        if summed.sum() * 2 > len(cells):
            return "a total"
    return None


def _subtotals(text: NDArray[Any], rows: NDArray[np.intp], typed: Mask) -> dict[int, str]:
    """Rows that are called a total, and do hold the sum of those since the last one."""
    called = np.zeros(len(rows), bool)
    for column in range(min(3, text.shape[1])):
        for word in ("otal", "OTAL"):
            called |= np.strings.find(text[:, column], word)[rows] >= 0
    found, start = {}, 0
    for place in np.flatnonzero(called)[:1000]:
        if place > start and _sums_above(text, rows[start : place + 1], typed, False).any():
            found[int(rows[place])] = "a subtotal"
        start = place + 1
    return found


def _sums_above(text: NDArray[Any], rows: NDArray[np.intp], typed: Mask, means: bool) -> Mask:
    """For each column, whether the last of `rows` holds the sum, or the mean, of the others."""
    matches = np.zeros(len(typed), bool)
    for column in np.flatnonzero(typed):
        cells = text[:, column]
        glimpse = _numbers(cells[rows[-_SAMPLE_ROWS:]])
        could_be = means or abs(glimpse[-1]) >= abs(np.nansum(glimpse[:-1])) * 0.999
        if not could_be or not glimpse[-1] or len(rows) > _SUMMED_ROWS:
            continue
        *numbers, last = _numbers(cells[rows])
        total, count = np.nansum(numbers), max(1, np.isfinite(numbers).sum())
        if means or np.count_nonzero(np.nan_to_num(numbers)) > 1:
            matches[column] = np.isclose(last, [total, total / count][: 1 + means], 1e-3, 0).any()
    return matches


def _numbers(cells: NDArray[Any]) -> list[float]:
    return parse_numbers(cells.tolist(), None, ".")

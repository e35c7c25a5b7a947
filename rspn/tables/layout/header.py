"""Finding the column names below any title, and above any row of units."""

import functools
import itertools
import math
import re
import statistics
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rspn.tables.columns.cells import NO_NUMBER, UNCOMPUTED, tidy
from rspn.tables.columns.dates import parse_days
from rspn.tables.columns.numerals import parse_numbers

HEAD_ROWS = 80
"""The header is sought among this many filled rows."""
_MOST_DETAILS = 3
"""More rows than this, wide and with numbers, are data and not details above a header."""
_UNIT = re.compile(r"[(\[].*[)\]]|[^\W\d]{1,3}|\S*[/%°$€£²³]\S*|[-–—]+|units?|days|years")
_YEAR = re.compile(r"(18|19|20)\d\d")
_PLAIN_NUMBER = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")
_MARKUP = re.compile(r"```\w*|[-–— ]+")
_DIGIT = re.compile(r"\d")

Row = list[str]


class Header(NamedTuple):
    """Rows are given by their index among the filled rows."""

    rows: list[int]
    """That of the names, after that of any groups above them. Empty if the table has no header."""
    body: int
    """The first row of data."""

    @property
    def has_units(self) -> bool:
        """Whether a row of units lies between the names and the data."""
        return bool(self.rows) and self.body > self.rows[-1] + 1


def is_value(cell: str) -> bool:
    """Whether a cell is a number or a date, under any spelling."""
    if cell == UNCOMPUTED or _PLAIN_NUMBER.fullmatch(cell):
        return True
    if not _DIGIT.search(cell):
        return False
    readings = (parse_numbers([cell], None, ".")[0], parse_days([cell], "dmy")[0])
    return not all(map(math.isnan, readings))


def is_markup(row: Row) -> bool:
    """Whether a row is a code fence, or only dashes, as a rule or a row of no units is."""
    return bool(_MARKUP.fullmatch("".join(row).strip()))


def is_word(cell: str) -> bool:
    """Whether a cell is neither a number, a date nor a blank."""
    return cell.strip().lower() not in NO_NUMBER and not is_value(cell)


def find_header(cells: list[Row], touching: list[bool], wanted: Sequence[str] = ()) -> Header:
    """`cells` has the first filled rows. `touching` says which lie right below the one before.

    A row that holds every name in `wanted` is preferred, since a case may look like a header.
    """
    rows = [[tidy(cell) for cell in row] for row in cells]
    values = [[bool(cell) and is_value(cell) for cell in row] for row in rows]
    words = [
        [not value and cell.lower() not in NO_NUMBER for cell, value in zip(*pair, strict=True)]
        for pair in zip(rows, values, strict=True)
    ]
    late = range(len(rows) // 2, len(rows))
    typed = [
        column
        for column in range(len(rows[0]))
        if sum(values[row][column] - words[row][column] for row in late) > 0
    ]
    balance = [sum(words[row][c] - values[row][c] for c in typed) for row in range(len(rows))]
    wide = _wide_rows(rows)
    # A header has words above the numbers, and no other such row follows closely.
    headers = (r for r in wide if balance[r] > 0 and max(balance[r + 1 : r + 4], default=0) <= 0)
    row = next(headers, wide[0])
    if sum(any(values[above]) for above in wide if above < row) > _MOST_DETAILS:
        row = wide[0]
    names = {tidy(name).casefold() for name in wanted}
    naming = [r for r in wide if names and names <= {cell.casefold() for cell in rows[r]}]
    if naming:
        row = row if row in naming else naming[0]
    elif typed and not any(words[row][c] for c in typed):
        numbered = [rows[row][c] for c in typed if values[row][c]]
        later = [rows[r][c] for r in late for c in typed if r > row]
        as_names = (
            _counts_up(numbered) or _are_years(numbered, later) or _are_dates(numbered, later)
        )
        if not as_names and len(numbered) * 2 > len(typed):
            return Header([], row)
    if row and touching[row] and row - 1 in wide and _holds_units(rows[row], rows[row - 1]):
        row -= 1
    below = row + 2 < len(rows) and not any(values[row + 1])
    # A first case whose numbers are missing has labels, but no word where the numbers belong.
    below = below and (any(words[row + 1][c] for c in typed) or is_markup(rows[row + 1]))
    body = row + 1 + (below and _holds_units(rows[row + 1], rows[row]))
    return Header([row - 1, row] if row and touching[row] else [row], body)


def names_in(cells: list[Row]) -> Row:
    """The column names in rows that are known to be a table's header."""
    rows = [[tidy(cell) for cell in row] for row in cells]
    while len(rows) > 1 and _holds_units(rows[-1], rows[-2]) and all(rows[-2][1:]):
        rows.pop()
    return functools.reduce(lambda names, groups: _joined(groups, names), rows[::-1])


def _wide_rows(rows: list[Row]) -> list[int]:
    """The rows that are as wide as data. A title has one text."""
    counts = [sum(map(bool, row)) for row in rows]
    usual = statistics.median_high(counts)
    wide = [
        place
        for place, row in enumerate(rows)
        if counts[place] * 2 >= usual
        and counts[place] >= min(2, usual)
        and not next(filter(None, row), "").startswith(("# ", "sep=", "```"))
    ]
    return wide or [0]


def _counts_up(cells: Row) -> bool:
    """Years and 0, 1, 2 serve as column names."""
    numbers = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 5]
    steps = {after - before for before, after in itertools.pairwise(numbers)}
    return len(numbers) > 1 and len(numbers) * 2 > len(cells) and steps == {1}


def _are_years(cells: Row, below: Row) -> bool:
    """Years at uneven steps serve as column names too, above numbers that are not years."""
    rising = len(cells) > 2 and all(a < b for a, b in itertools.pairwise(cells))
    years_below = sum(map(bool, map(_YEAR.fullmatch, below)))
    return rising and all(map(_YEAR.fullmatch, cells)) and years_below * 4 < len(below)


def _are_dates(cells: Row, below: Row) -> bool:
    """So do months and days, above cells that are not dates."""
    above, under = ([not math.isnan(day) for day in parse_days(x, "dmy")] for x in (cells, below))
    is_dated = sum(above) > max(2, len(cells) / 2) and len(set(cells)) * 2 > len(cells)
    return is_dated and sum(under) * 4 < len(below)


def _holds_units(row: Row, names: Row) -> bool:
    filled, named = list(filter(None, row)), list(filter(None, names))
    units = [cell for cell in filled if _UNIT.fullmatch(cell) and cell.upper() not in ("NA", "N/A")]
    distinct = len(set(named)) == len(named) >= len(filled) and not named[0].endswith(":")
    return distinct and len(units) > len(filled) * 0.7


def _joined(groups: Row, names: Row) -> Row:
    """The row above completes a name only where that is missing or repeated."""
    if not any(groups[1:]):
        return names
    spread: Iterator[str] = itertools.accumulate(groups, lambda before, group: group or before)
    return [
        (f"{group} {name}".strip() if names.count(name) > 1 else name) if name else own
        for name, own, group in zip(names, groups, spread, strict=True)
    ]

"""The layout of a CSV stream, which must be told from its first lines."""

from dataclasses import dataclass, replace

from rspn.tables.cell_names import column_letters
from rspn.tables.columns.table import unique_names
from rspn.tables.formats.text import Parser
from rspn.tables.layout.header import find_header, is_value, names_in
from rspn.tables.layout.totals import has_total_word, is_only_total

MOST_LINES = 50
"""In a stream, a quotation that stays open for longer is a stray mark."""


@dataclass
class Form:
    encoding: str
    separator: str
    names: list[str]
    header: list[str] | None
    """The header's cells as written."""
    first_row: int
    has_units: bool
    typed: list[bool]
    """Which columns hold numbers or dates."""
    fewest: int
    """A row needs this many cells. Some programs leave off those that are empty."""

    def is_total(self, cells: list[str]) -> bool:
        """With no sums to check, it must lack cells, or have its word where a number belongs."""
        if not cells[0][:1].isalpha():
            return False
        return (
            has_total_word(cells[0]) if self.typed[0] else "" in cells and is_only_total(cells[0])
        )


def find_form(head: bytes, encoding: str, separator: str) -> Form | None:
    """The header below any title, as `read_table` finds it. None if the text has no rows."""
    filled = _filled_records(head, encoding, separator)
    if len(filled) < 2:
        return None
    numbers, rows = list(filled), list(filled.values())
    width = max(map(len, rows))
    padded = [row + [""] * (width - len(row)) for row in rows]
    header = find_header(padded, [number - 1 in filled for number in numbers])
    names = names_in([padded[row] for row in header.rows]) if header.rows else [""] * width
    body = padded[header.body :]
    # A column needs a name or cells in several rows. One row that is too long is a bad row.
    used = [
        place
        for place, name in enumerate(names)
        if name or sum(bool(row[place].strip()) for row in body) * 2 >= len(body)
    ]
    places = range(max(used, default=0) + 1)
    lengths = sorted(map(len, rows[header.body :]))
    return Form(
        encoding,
        separator,
        unique_names([names[p] or f"column {column_letters(p)}" for p in places]),
        rows[header.rows[-1]] if header.rows else None,
        numbers[header.body - 1] + 1 if header.body else 1,
        header.has_units,
        [sum(is_value(row[p]) for row in body) * 2 > len(body) for p in places],
        min([len(places), *lengths[len(lengths) // 4 :]]),
    )


def form_like(before: Form, head: bytes, encoding: str) -> Form | None:
    """The form of the file before, if this one has its header or goes on without one."""
    filled = _filled_records(head, encoding, before.separator)
    for place, (number, cells) in enumerate(filled.items()):
        if cells == before.header:
            return replace(before, encoding=encoding, first_row=number + 1 + before.has_units)
        if not place and any(before.typed) and list(map(is_value, cells)) == before.typed:
            return replace(before, encoding=encoding, first_row=1)
    return None


def _filled_records(head: bytes, encoding: str, separator: str) -> dict[int, list[str]]:
    records = enumerate(Parser(encoding, separator, MOST_LINES).push(head, final=True), 1)
    return {
        row: cells for row, cells in records if isinstance(cells, list) and "".join(cells).strip()
    }

"""How a CSV stream is written, going by its first lines."""

from dataclasses import dataclass, replace

from databots.watching.records import split_records
from rspn.tables.cell_names import column_letters
from rspn.tables.formats.sheets import find_separator
from rspn.tables.layout.header import find_header, is_value
from rspn.tables.table import unique_names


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


def find_form(text: str, encoding: str) -> Form | None:
    """The header below any title, as `read_table` finds it. None if the text has no rows."""
    separator = find_separator(text.splitlines(keepends=True))
    filled = _filled_records(text, separator)
    if len(filled) < 2:
        return None
    numbers, rows = list(filled), list(filled.values())
    width = max(map(len, rows))
    padded = [row + [""] * (width - len(row)) for row in rows]
    header = find_header(padded, [number - 1 in filled for number in numbers])
    body = padded[header.body :]
    # A column needs a name or cells in several rows. One row that is too long is a bad row.
    used = [
        place
        for place, name in enumerate(header.names)
        if name or sum(bool(row[place].strip()) for row in body) * 2 >= len(body)
    ]
    places = range(max(used, default=0) + 1)
    lengths = sorted(map(len, rows[header.body :]))
    return Form(
        encoding,
        separator,
        unique_names([header.names[p] or f"column {column_letters(p)}" for p in places]),
        None if header.row is None else rows[header.row],
        numbers[header.body - 1] + 1 if header.body else 1,
        header.row is not None and header.body > header.row + 1,
        [sum(is_value(row[p]) for row in body) * 2 > len(body) for p in places],
        min([len(places), *lengths[len(lengths) // 4 :]]),
    )


def form_like(before: Form, text: str, encoding: str) -> Form | None:
    """The form of the file before, if this one has its header or goes on without one."""
    filled = _filled_records(text, before.separator)
    for place, (number, cells) in enumerate(filled.items()):
        if cells == before.header:
            return replace(before, encoding=encoding, first_row=number + 1 + before.has_units)
        if not place and any(before.typed) and list(map(is_value, cells)) == before.typed:
            return replace(before, encoding=encoding, first_row=1)
    return None


def _filled_records(text: str, separator: str) -> dict[int, list[str]]:
    records = enumerate(split_records(text, separator, final=True)[0], 1)
    return {
        row: cells for row, cells in records if isinstance(cells, list) and "".join(cells).strip()
    }

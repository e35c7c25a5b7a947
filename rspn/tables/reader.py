"""From a file, as people save it, to the table in it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rspn.errors import InputError
from rspn.files import PathLike
from rspn.tables.cell_names import WHOLE_SHEET, Area, cell_name
from rspn.tables.columns.column import UNCOMPUTED, Spelling
from rspn.tables.formats.grid import Sheet
from rspn.tables.formats.sheets import chosen, tabs_of
from rspn.tables.layout.body import table_of, unmerged
from rspn.tables.layout.extras import extra_rows
from rspn.tables.layout.header import HEAD_ROWS, find_header
from rspn.tables.options import ReadOptions
from rspn.tables.table import NO_STORED_VALUE, Table

_LISTED = 5


class _UnknownNameError(InputError):
    """A column's name cannot be read, which matters only if no other sheet will do."""


def read_table(path: PathLike, *, wanted: Sequence[str] = (), **reading: Any) -> Table:
    """Read CSV, TSV, xlsx, xlsm, xlsb, xls or ods.

    Without `sheet`, this takes the first one that has the `wanted` columns, or else the largest.
    `reading` has the fields of `ReadOptions`.
    """
    options = ReadOptions(**reading)
    sheet, range, spelling = options.sheet, options.range, options.spelling
    tables, faults = [], []
    for tab in chosen(Path(path), tabs_of(Path(path)), sheet):
        try:
            table = table_in(tab.read(), range, spelling)
        except _UnknownNameError as fault:
            faults.append(fault)
            continue
        if table is not None:
            if tab.name and sheet is None:
                table.notes.insert(0, f"Read the sheet {tab.name!r}.")
            tables.append(table)
            if wanted and all(map(table.find, wanted)):
                return options.applied(table)
    if faults:
        raise InputError(str(faults[0]))
    if not tables:
        raise InputError(f"{path} has no rows of data{f' in {range}' if range else ''}.")
    return options.applied(max(tables, key=lambda table: len(table) * len(table.names)))


def table_in(sheet: Sheet, area: str | None, spelling: Spelling) -> Table | None:
    """The one table in a sheet or in a range of it, if it has any rows."""
    used_rows, used_columns = sheet.used(Area.parse(area) if area else WHOLE_SHEET)
    if len(used_rows) < 2:
        return None
    # One empty line stands for each gap, however wide.
    down, across = (np.union1d(used, used[:-1] + 1) for used in (used_rows, used_columns))
    cells = unmerged(sheet, down, across)
    text, filled, rows = cells.text, cells.filled, np.searchsorted(down, used_rows)
    head = rows[:HEAD_ROWS]
    header = find_header(text[head].tolist(), (np.diff(head, prepend=-2) == 1).tolist())
    header_row = None if header.row is None else int(rows[header.row])
    # With no header in sight, the first row may be one that is made of formulas.
    first = int(rows[header.body]) if header_row is None else header_row
    if (unknown := text[first] == UNCOMPUTED).any():
        cell = cell_name(int(down[first]), int(across[unknown.argmax()]))
        raise _UnknownNameError(f"Cell {cell} of the sheet {sheet.name!r} {NO_STORED_VALUE}")
    extras = extra_rows(text, rows[header.body :], header_row)
    body = np.setdiff1d(rows[header.body :], list(extras)).astype(np.intp)
    if not len(body):
        return None

    counts = filled[body].sum(0)
    if sheet.separator and header.row is not None:
        _check_overflow(header.names, filled[body], down[body], sheet.separator)
    names = {int(across[p]): name for p, name in enumerate(header.names) if name or counts[p]}
    table = table_of(sheet, down[body], names, spelling)
    notes = [f"Skipped row {down[row] + 1}: {what}." for row, what in sorted(extras.items())]
    if len(notes) > _LISTED:
        notes[_LISTED:] = [f"Skipped {len(notes) - _LISTED} more such rows."]
    if header.row is None:
        notes.append("Found no header, so the columns are named by their letters.")
    elif header.body > 1:
        notes.insert(0, f"Took the column names from row {down[rows[header.row]] + 1}.")
    table.notes[:0] = notes
    return table


def _check_overflow(
    names: list[str], filled: NDArray[np.bool_], rows: NDArray[np.intp], separator: str
) -> None:
    """A separator inside a value shifts the rest of its row past the last name."""
    width = max((place + 1 for place, name in enumerate(names) if name), default=0)
    over = filled[:, width : width + 1].any(1)
    if over.any() and not over.all():
        raise InputError(
            f"Row {rows[over.argmax()] + 1} has more fields than the {width} that the header "
            f"names. Put quotation marks around a value that holds {separator!r}, or name the "
            "extra column."
        )

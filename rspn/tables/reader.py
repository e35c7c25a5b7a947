"""From a file as people save it, a database or a DataFrame, to the table in it."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rspn.errors import InputError
from rspn.files import PathLike
from rspn.tables.cell_names import WHOLE_SHEET, Area, cell_name
from rspn.tables.columns.cells import NO_STORED_VALUE, UNCOMPUTED
from rspn.tables.columns.table import Table
from rspn.tables.formats.grid import Sheet
from rspn.tables.formats.sheets import chosen, tabs_of
from rspn.tables.layout.body import Body, body_of
from rspn.tables.layout.finder import find_layout
from rspn.tables.layout.roles import Layout, Role
from rspn.tables.options import ReadOptions
from rspn.tables.sources import check_choice, is_database

_LISTED = 5


def read_table(
    source: PathLike | pd.DataFrame,
    *,
    wanted: Iterable[str] = (),
    may_be_empty: bool = False,
    **reading: Any,
) -> Table:
    """Read a table as every command does.

    Args:
        source: A CSV, TSV, xlsx, xlsm, xlsb, xls, ods or SQLite file, a database's URL or a
            DataFrame.
        wanted: Columns to look for. Without `sheet`, this takes the first sheet that has them, or
            else the largest.
        may_be_empty: Whether to accept a file that has a header and no rows.
        **reading: The fields of `rspn.tables.ReadOptions`, such as `sheet` and `ignore`.

    Returns:
        The table. Its `notes` say which rows were skipped.
    """
    options = ReadOptions(**reading)
    if not isinstance(source, str | os.PathLike):
        table = Table.from_frame(source, options.spelling)
        check_choice(source, options)
        return options.applied(table)
    check_choice(source, options)
    if not is_database(source):
        return options.applied(_file_table(Path(source), list(wanted), options, may_be_empty))
    from rspn.tables.formats.databases.tables import Database

    database = Database(source, decimal=options.decimal, dates=options.dates)
    return options.applied(database.table(options.table).read(cut_texts=False))


def _file_table(path: Path, wanted: list[str], options: ReadOptions, may_be_empty: bool) -> Table:
    area = Area.parse(options.range) if options.range else WHOLE_SHEET
    tables, faults = [], []
    for tab in chosen(path, tabs_of(path), options.sheet):
        sheet = tab.read()
        layout = find_layout(sheet, area, wanted)
        if layout is None and may_be_empty and len((used := sheet.used(area))[0]):
            layout = Layout(*used, np.array([Role.HEADER]))
        if layout is None:
            continue
        if cell := _uncomputed_name(sheet, layout):  # which matters only if no other sheet will do
            faults.append(f"Cell {cell} of the sheet {sheet.name!r} {NO_STORED_VALUE}")
            continue
        body = body_of(sheet, layout, options.spelling, totals=False)
        if not len(table := body.table) and not may_be_empty:
            continue
        _check_overflow(sheet, body)
        read = [f"Read the sheet {tab.name!r}."] if tab.name and options.sheet is None else []
        table.notes[:0] = read + _layout_notes(layout, body)
        if wanted and len(table) and all(map(table.find, wanted)):
            return table
        tables.append(table)
    if faults:
        raise InputError(faults[0])
    if not tables:
        within = f" in {options.range}" if options.range else ""
        raise InputError(f"{path} has no rows of data{within}.")
    return max(tables, key=lambda table: len(table) * len(table.names))


def _uncomputed_name(sheet: Sheet, layout: Layout) -> str | None:
    """With no header in sight, the first row may be one that is made of formulas."""
    header = layout.rows_of(Role.HEADER)
    row = header[-1:] if len(header) else layout.rows_of(Role.DATA)[:1]
    unknown = sheet.cells(row, layout.columns).written == UNCOMPUTED
    return cell_name(int(row[0]), int(layout.columns[unknown.argmax()])) if unknown.any() else None


def _layout_notes(layout: Layout, body: Body) -> list[str]:
    skipped = layout.reasons | dict.fromkeys(body.repeated_headers.tolist(), "a repeated header")
    notes = [f"Skipped row {row + 1}: {what}." for row, what in sorted(skipped.items())]
    if len(notes) > _LISTED:
        notes[_LISTED:] = [f"Skipped {len(notes) - _LISTED} more such rows."]
    header = layout.rows_of(Role.HEADER)
    if not len(header):
        return [*notes, "Found no header, so the columns are named by their letters."]
    if header[-1] > layout.rows[0]:
        return [f"Took the column names from row {header[-1] + 1}.", *notes]
    return notes


def _check_overflow(sheet: Sheet, body: Body) -> None:
    """A separator inside a value shifts the rest of its row past the last name."""
    if not sheet.separator or not body.named.any():
        return
    named = body.columns[body.named]
    over = sheet.cells(body.rows, named[-1:] + 1).filled[:, 0]
    if over.any() and not over.all():
        raise InputError(
            f"Row {body.rows[np.argmax(over)] + 1} has more fields than the "
            f"{named[-1] + 1 - body.columns[0]} that the header names. Put quotation marks around "
            f"a value that holds {sheet.separator!r}, or name the extra column."
        )

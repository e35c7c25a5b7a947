"""The only place that reads, types, encodes or writes a table."""

from typing import TYPE_CHECKING

from rspn.lazy import lazy_names
from rspn.tables.cell_names import (
    MAX_COLUMNS,
    NO_END,
    WHOLE_SHEET,
    Area,
    cell_name,
    cell_place,
    column_letters,
)
from rspn.tables.columns.column import Column
from rspn.tables.columns.profile import Profile
from rspn.tables.columns.table import Table
from rspn.tables.options import ReadOptions, listed
from rspn.tables.outputs import check_outputs
from rspn.tables.reader import read_table
from rspn.tables.schema import Schema
from rspn.tables.seasons import find_season
from rspn.tables.sources import check_choice, is_database, source_name
from rspn.tables.streams import HEAD_LINES, BadRow, CsvStream, Piece, Rows
from rspn.tables.writer import write_csv

__all__ = [
    "HEAD_LINES",
    "MAX_COLUMNS",
    "NO_END",
    "WHOLE_SHEET",
    "Area",
    "BadRow",
    "Column",
    "CsvStream",
    "Piece",
    "Profile",
    "ReadOptions",
    "Rows",
    "Schema",
    "Table",
    "Worksheet",
    "cell_name",
    "cell_place",
    "check_choice",
    "check_outputs",
    "column_letters",
    "find_season",
    "is_database",
    "listed",
    "new_workbook",
    "read_table",
    "source_name",
    "write_csv",
]

if TYPE_CHECKING:
    from rspn.tables.workbook import Worksheet, new_workbook
else:  # reading a table need not load XlsxWriter
    __getattr__ = lazy_names(globals(), {"rspn.tables.workbook": ["Worksheet", "new_workbook"]})[1]

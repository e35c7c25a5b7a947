"""Files as people save them, typed columns, and their encodings as numbers."""

from rspn.tables.options import ReadOptions
from rspn.tables.outputs import check_outputs
from rspn.tables.reader import read_table
from rspn.tables.schema import Schema
from rspn.tables.table import Table

__all__ = ["ReadOptions", "Schema", "Table", "check_outputs", "read_table"]

"""The traced Program as scalar expressions, printed as cell formulas or XForms binds."""

from rspn.cells.exporting import export
from rspn.cells.expressions import Expr, apply, dot, first_of, literal, where
from rspn.cells.fields import Answer, Field, Fields, Typed, named, place_of_highest
from rspn.cells.importing import import_workbook
from rspn.cells.model import Signals, kept
from rspn.cells.scalars import array_of
from rspn.cells.signal_columns import SignalColumns, contents
from rspn.cells.table_columns import TableColumns, add_field, place_among

__all__ = [
    "Answer",
    "Expr",
    "Field",
    "Fields",
    "SignalColumns",
    "Signals",
    "TableColumns",
    "Typed",
    "add_field",
    "apply",
    "array_of",
    "contents",
    "dot",
    "export",
    "first_of",
    "import_workbook",
    "kept",
    "literal",
    "named",
    "place_among",
    "place_of_highest",
    "where",
]

"""The traced Program as scalar expressions, printed as cell formulas or XForms binds."""

from rspn.cells.exporting import export
from rspn.cells.importing import import_workbook

__all__ = ["export", "import_workbook"]

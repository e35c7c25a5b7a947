"""The traced Program as scalar expressions, printed as cell formulas or XForms binds."""

from rspn.cells.exporting import export
from rspn.cells.importing import import_workbook
from rspn.cells.sheets import Sheet
from rspn.cells.xlsx import write_workbook

__all__ = ["Sheet", "export", "import_workbook", "write_workbook"]

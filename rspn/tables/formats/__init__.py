"""Files and databases. Each format gives cells, and knows nothing of tables."""

from typing import TYPE_CHECKING

from rspn.lazy import lazy_names
from rspn.tables.formats.formulas import Formula, Formulas, Reference
from rspn.tables.formats.grid import (
    Cells,
    Format,
    Patch,
    Places,
    Sheet,
    Tab,
    patches_of,
    shared_places,
)
from rspn.tables.formats.sheets import chosen, tabs_of

__all__ = [
    "Cells",
    "Format",
    "Formula",
    "Formulas",
    "Patch",
    "Places",
    "Reference",
    "Sheet",
    "Tab",
    "chosen",
    "mark_cells",
    "patches_of",
    "shared_places",
    "tabs_of",
    "xlsx_ending",
]

if TYPE_CHECKING:
    from rspn.tables.formats.xlsx_marks import mark_cells, xlsx_ending
else:  # reading a table need not load lxml
    _HOMES = {"rspn.tables.formats.xlsx_marks": ["mark_cells", "xlsx_ending"]}
    __getattr__ = lazy_names(globals(), _HOMES)[1]

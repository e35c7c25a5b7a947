"""Files and databases. Each format gives cells, and knows nothing of tables."""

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
    "patches_of",
    "shared_places",
    "tabs_of",
]

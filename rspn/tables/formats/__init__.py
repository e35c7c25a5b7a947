"""Files and databases. Each format gives cells, and knows nothing of tables."""

from rspn.tables.formats.grid import Cells, Format, Patch, Places, Sheet, patches_of, shared_places
from rspn.tables.formats.sheets import chosen, tabs_of

__all__ = [
    "Cells",
    "Format",
    "Patch",
    "Places",
    "Sheet",
    "chosen",
    "patches_of",
    "shared_places",
    "tabs_of",
]

"""Writing a user's rows back, with answers beside them."""

import re
from typing import Any, TextIO

import numpy as np
import pandas as pd

from rspn.tables.answers import beside
from rspn.tables.layout.header import is_value
from rspn.tables.table import Table

_CHUNK_ROWS = 20_000
_FORMULA = re.compile(r"=|[-+@].*(\w\(|[!|]\S)", re.DOTALL)


def write_csv(file: TextIO, table: Table | None, new: pd.DataFrame) -> None:
    """Each of the table's cells is written as the text that it was."""
    for start in range(0, len(new), _CHUNK_ROWS):
        frame = new.iloc[start : start + _CHUNK_ROWS]
        if table is not None:
            frame = beside(table.take(slice(start, start + _CHUNK_ROWS)).written(), frame)
        header = [_as_text(name) for name in frame.columns] if start == 0 else False
        columns = (cells for _, cells in frame.items())
        safe = [cells.map(_as_text) if cells.dtype.kind in "Ob" else cells for cells in columns]
        pd.concat(safe, axis=1).to_csv(file, header=header, index=False, lineterminator="\n")


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run text such as =A1, unless an apostrophe comes first."""
    if isinstance(cell, bool | np.bool_):
        return "TRUE" if cell else "FALSE"
    runs = isinstance(cell, str) and _FORMULA.match(cell) and not is_value(cell)
    return f"'{cell}" if runs else cell

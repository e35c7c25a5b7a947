"""The one writer of CSV: a user's rows, with answers beside them."""

import io
import re
from typing import Any, TextIO

import numpy as np
import pandas as pd

from rspn.tables.answers import beside
from rspn.tables.columns.table import Table
from rspn.tables.layout.header import is_value

_CHUNK_ROWS = 20_000
_FORMULA = re.compile(r"\s*(?:[=＝]|[-+@－＋＠](?![-+\s]*$|\d+\.?\d*$))")
"""Not a plain number with a sign, and not dashes alone, which stand for a blank."""


def write_csv(file: TextIO, table: Table | None, new: pd.DataFrame) -> None:
    """Write `table`, each cell as the text that it was, with the columns of `new` beside it.

    Open `file` with newline="". Text that a spreadsheet would run gets an apostrophe first.
    """
    for start in range(0, len(new), _CHUNK_ROWS):
        frame = new.iloc[start : start + _CHUNK_ROWS]
        if table is not None:
            frame = beside(table.take(slice(start, start + _CHUNK_ROWS)).written(), frame)
        header = [_guarded(name) for name in frame.columns] if start == 0 else False
        columns = (cells for _, cells in frame.items())
        safe = [cells.map(_guarded) if cells.dtype.kind in "Ob" else cells for cells in columns]
        records = _Records()
        pd.concat(safe, axis=1).to_csv(records, header=header, index=False, lineterminator="\r\n")
        file.writelines(records.lines)


class _Records(io.TextIOBase):
    """Ends each record with \\n. Before Python 3.13, csv quotes \\r only if its lines end in it."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    def write(self, record: str) -> int:
        self.lines.append(f"{record[:-2]}\n")
        return len(record)


def _guarded(cell: Any) -> Any:
    if isinstance(cell, str):
        return f"'{cell}" if _FORMULA.match(cell) and not is_value(cell) else cell
    if isinstance(cell, bool | np.bool_):
        return "TRUE" if cell else "FALSE"
    return cell

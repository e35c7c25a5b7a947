"""What a workbook can hold."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from rspn.cells.sheets import Rows, Sheet
from rspn.engine.exportable import check_exportable
from rspn.engine.program import Program
from rspn.errors import InputError
from rspn.tables.cell_names import MAX_COLUMNS

MAX_ROWS = 1_048_575
"""Below the heading."""
MAX_CELLS = 10_000_000
"""In a Google Sheets file."""
MAX_WEIGHTS = 1_000_000
MAX_NUMBERS = 5_000_000
"""In one traced step."""


class TooWide(InputError):
    """A step that needs more columns than a sheet has."""

    def __init__(self, columns: int, at_least: bool = False) -> None:
        self.problem = (
            f"One step of this network needs {'over ' * at_least}{columns:,} columns, "
            f"and a sheet has {MAX_COLUMNS:,}."
        )
        share = math.ceil(columns / MAX_COLUMNS)
        super().__init__(f"{self.problem} A network 1/{share} of its size would fit.")


def check_rows(rows: Any) -> None:
    if isinstance(rows, bool) or not isinstance(rows, int) or not 1 <= rows <= MAX_ROWS:
        raise InputError(f"A sheet can have 1 to {MAX_ROWS:,} live rows, got {rows!r}.")


def check_untraced(weights: Mapping[str, Any], state: Mapping[str, Any]) -> None:
    count = sum(weight.numel() for weight in weights.values())
    if count > MAX_WEIGHTS:
        raise InputError(f"The network has {count:,} weights, and {MAX_WEIGHTS:,} can be exported.")
    size = sum(math.prod(part.shape) for part in state.values())
    if size > MAX_COLUMNS:
        raise TooWide(size, at_least=True)


def check_traced(program: Program) -> None:
    check_exportable(program)
    if program.size > MAX_NUMBERS:
        raise InputError(
            f"One step of this network computes {program.size:,} numbers, "
            f"and {MAX_NUMBERS:,} can be exported."
        )


def check_sheets(sheets: Iterable[Sheet]) -> None:
    sheets = list(sheets)
    widest = max(sheet.width for sheet in sheets)
    if widest > MAX_COLUMNS:
        raise TooWide(widest)
    cells = sum(sheet.size for sheet in sheets)
    if cells > MAX_CELLS:
        longest = max((s for s in sheets if isinstance(s, Rows)), key=lambda sheet: sheet.size)
        fitting = longest.count - math.ceil((cells - MAX_CELLS) / longest.width)
        raise InputError(
            f"The workbook would have {cells:,} cells, and Google Sheets holds {MAX_CELLS:,}. "
            f"{max(fitting, 0):,} rows of {longest.name} would fit, not {longest.count:,}."
        )

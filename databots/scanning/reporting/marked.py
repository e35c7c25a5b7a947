"""A copy of the user's own workbook, with each finding's cell coloured and annotated."""

from collections import defaultdict
from pathlib import Path

import pandas as pd

from databots.scanning.reporting.report import MOST_COMMENTS
from databots.scanning.reporting.summary import comment
from databots.scanning.result import Scan
from rspn.errors import InputError
from rspn.files import PathLike
from rspn.tables import Area, cell_place, is_database
from rspn.tables.formats import mark_cells, xlsx_ending


def marked_ending(source: pd.DataFrame | PathLike) -> str:
    """The ending that the copy must have, since Excel opens no macros under the name .xlsx."""
    is_file = not isinstance(source, pd.DataFrame) and not is_database(source)
    if is_file and (ending := xlsx_ending(Path(source))):
        return ending
    raise InputError(
        "--marked copies an xlsx or xlsm workbook. Save the source as one, or use --out, whose "
        "report has each table with its cells marked."
    )


def write_marked(scan: Scan, source: PathLike, path: Path) -> None:
    notes: dict[str, dict[tuple[int, int], str]] = defaultdict(lambda: defaultdict(str))
    for order, placed in enumerate(scan.ranked):
        own, first = notes[placed.sheet], cell_place(placed.cell.partition(":")[0])
        if ":" in placed.cell:
            for column in range(first[1], Area.parse(placed.cell).right):
                own[first[0], column] += ""
        note = comment(placed.finding) if order < MOST_COMMENTS else ""
        own[first] = f"{own[first]}\n\n{note}".strip()
    mark_cells(Path(source), path, notes, "DataBots")

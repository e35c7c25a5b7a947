"""The matches as a DataFrame, and on one sheet."""

import datetime
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from databots.finding.blocks import Block
from databots.perception import FoundTable
from databots.scanning import printable, shown
from databots.world import Area, Kind
from rspn.tables import new_workbook
from rspn.tables.columns import LONGEST_NUMBER, frame_of, unique_names

PLACE = ["sheet", "range", "similarity"]
"""The columns that come before a match's values."""
_LONGEST_LINE = 200


def similarity(distance: Any) -> Any:
    """1 for a copy of an example, and about 0.37 for a stranger."""
    return np.exp(-np.square(distance))


def gather_rows(
    tables: Sequence[FoundTable], owners: np.ndarray, rows: np.ndarray, distances: np.ndarray
) -> pd.DataFrame:
    """Match k is row `rows[k]` of table `owners[k]`. Columns of one name share a column."""
    parts = []
    spelled: dict[str, str] = {}
    for number, found in enumerate(tables):
        ranks = np.flatnonzero(owners == number)
        if not len(ranks):
            continue
        values = frame_of(found.table.take(rows[ranks]), ranks)
        names = unique_names([*PLACE, *values.columns])[len(PLACE) :]
        values.columns = unique_names([spelled.setdefault(x.casefold(), x) for x in names])
        _, left, _, right = found.area
        ranges = [str(Area(row - 1, left, row, right)) for row in found.rows[rows[ranks]].tolist()]
        place = zip(PLACE, [found.sheet, ranges, similarity(distances[ranks])], strict=True)
        parts.append(pd.concat([pd.DataFrame(dict(place), ranks), values], axis=1))
    return pd.concat(parts).sort_index() if parts else pd.DataFrame(columns=PLACE)


def gather_blocks(blocks: Sequence[tuple[Block, float]]) -> pd.DataFrame:
    """A match's `cells` are a list of rows."""
    records = [
        (block.page.name, str(block.area), similarity(distance), _block_values(block))
        for block, distance in blocks
    ]
    return pd.DataFrame(records, columns=[*PLACE, "cells"])


def match_line(match: dict[str, Any]) -> str:
    """A match's place, similarity and values, for a terminal. A block's rows are parted by |."""
    sheet, cells, similarity, *own = match.values()
    if isinstance(own[0], list):
        values = " | ".join(", ".join(shown(x) for x in row if x is not None) for row in own[0])
    else:
        named = zip(list(match)[len(PLACE) :], own, strict=True)
        values = ", ".join(f"{name} {shown(x)}" for name, x in named if not pd.isna(x))
    values = values[:_LONGEST_LINE] + "…" * (len(values) > _LONGEST_LINE)
    return printable(f"{sheet}!{cells}  similarity {similarity:.2f}  {values}")


def write_matches(matches: pd.DataFrame, are_blocks: bool, path: Path) -> None:
    """The names are in row 1. A block's place is beside its first row."""
    records = matches.to_numpy(object).tolist()
    blocks = [record[-1] if are_blocks else [record[len(PLACE) :]] for record in records]
    width = max((len(block[0]) for block in blocks), default=0)
    own = [""] * width if are_blocks else matches.columns[len(PLACE) :]
    names = ["Rank", "Sheet", "Range", "Similarity", *own]
    sample = [
        [0, *record[:2], 0, *cells, *[None] * (width - len(cells))]
        for record, block in zip(records[:50], blocks, strict=False)
        for cells in block
    ]
    with new_workbook(path) as book:
        sheet, line = book.add_sheet("Matches"), 1
        sheet.write_names(names, sample)
        sheet.page.freeze_panes(1, 4)
        for rank, (record, block) in enumerate(zip(records, blocks, strict=True), 1):
            sheet.write_row(line, [rank, *record[:2], round(record[2], 3)], "place")
            for cells in block:
                sheet.write_row(line, cells, "plain", first=4)
                line += 1
            line += are_blocks
        if not are_blocks:
            sheet.page.autofilter(0, 0, len(records), len(names) - 1)


def _block_values(block: Block) -> list[list[Any]]:
    top, left, bottom, right = block.area
    window = block.page.window(top, left, bottom - top, right - left)
    cells = window.written.astype(object)
    cells[~window.filled] = None
    # Text that reads as a number stays text in a workbook, and so does 01062 or a long code.
    numbers = window.value if block.page.separator else window.stored
    is_padded = np.strings.startswith(window.written, "0") & (numbers != 0)
    is_code = np.strings.isdigit(window.written) & (is_padded | (numbers >= LONGEST_NUMBER))
    is_number = np.isfinite(numbers) & ~is_code
    cells[is_number] = numbers[is_number]
    for place in map(tuple, np.argwhere(window.kind == Kind.DATE)):
        reading = datetime.datetime if " " in cells[place] else datetime.date
        with suppress(ValueError):
            cells[place] = reading.fromisoformat(cells[place])
    return cells.tolist()

"""The plain finder: the layout of a sheet or a range that holds one table."""

from collections.abc import Sequence

import numpy as np

from rspn.tables.cell_names import Area
from rspn.tables.formats.grid import Sheet
from rspn.tables.layout.block import Block
from rspn.tables.layout.body import unmerged
from rspn.tables.layout.header import HEAD_ROWS, find_header
from rspn.tables.layout.notes import FOOTER_ROWS, first_below_rule, is_lone_label, note_kind
from rspn.tables.layout.roles import Layout, Role
from rspn.tables.layout.totals import is_total, subtotals


def find_layout(sheet: Sheet, area: Area, wanted: Sequence[str] = ()) -> Layout | None:
    """None if under two rows are filled. `wanted` are known names. A row in doubt is data."""
    rows, columns = sheet.used(area)
    if len(rows) < 2:
        return None
    cells = unmerged(sheet, rows, columns)
    touching = np.diff(rows, prepend=-2) == 1
    header = find_header(cells[:HEAD_ROWS].text.tolist(), touching[:HEAD_ROWS].tolist(), wanted)
    layout = Layout(rows, columns, np.full(len(rows), Role.DATA))
    layout.roles[: header.body] = Role.TITLE
    layout.roles[header.rows] = Role.HEADER
    extras = _extras(Block(cells[header.body :], touching[header.body :]))
    skipped = {header.body + row: what for row, what in extras.items()}
    if header.has_units:
        skipped[header.body - 1] = "a row of units"
    for row, what in skipped.items():
        layout.roles[row] = Role.TOTAL if what.endswith("total") else Role.NOTE
        layout.reasons[int(rows[row])] = what
    return layout


def _extras(block: Block) -> dict[int, str]:
    """The rows below a header that are not data, each with what it is."""
    end = first_below_rule(block)
    extras = dict.fromkeys(range(end, len(block)), "a note")
    summing = subtotals(block, end)
    plain = np.delete(np.arange(end), summing)
    extras |= dict.fromkeys(summing, "a subtotal")
    doubtful: list[int] = []  # lone labels, which are notes if they follow a note or a total
    for row in range(end - 1, max(0, len(block) - FOOTER_ROWS - 1), -1):
        above = plain[: np.searchsorted(plain, row)]
        kind = "a total" if is_total(block, row, above) else extras.get(row)
        if kind := kind or note_kind(block, row, above):
            extras |= {row: kind} | dict.fromkeys(doubtful, "a note")
            doubtful = []
        elif is_lone_label(block, row):
            doubtful.append(row)
        else:
            break
    return extras

"""The filled ranges that lie outside every table."""

from typing import Any

import numpy as np

from databots.perception.layout import Part
from databots.world import Area, Page
from rspn.tables.formats import Places
from rspn.tables.layout import Role


def loose_areas(page: Page, part: Part) -> list[Area]:
    """Blocks that hold each such cell once, and the headings and notes among a table's rows."""
    rows, columns = part.view.rows.places, part.view.columns.places
    left_over = page.cells(rows, columns).filled.copy()
    for table in part.tables:
        own = np.searchsorted(rows, np.setdiff1d(table.rows, table.rows_of(Role.TITLE, Role.NOTE)))
        left_over[own, slice(*np.searchsorted(columns, table.area[1::2]))] = False
    found, waiting = [], [Area(0, 0, *left_over.shape)]
    while waiting:
        box = waiting.pop()
        cells = left_over[box.slices]
        down = _adjacent(rows[box.top : box.bottom], cells.any(1))
        across = _adjacent(columns[box.left : box.right], cells.any(0))
        if down != [(0, len(cells))]:
            waiting += [box._replace(top=box.top + a, bottom=box.top + b) for a, b in down]
        elif across != [(0, cells.shape[1])]:
            waiting += [box._replace(left=box.left + a, right=box.left + b) for a, b in across]
        else:
            corners = rows[box.top], columns[box.left], rows[box.bottom - 1] + 1
            found.append(Area(*map(int, (*corners, columns[box.right - 1] + 1))))
    return found


def _adjacent(places: Places, used: Any) -> list[tuple[int, int]]:
    """The start and the end of each run of used lines that are neighbours on the page."""
    chosen = np.flatnonzero(used)
    cuts = np.flatnonzero(np.diff(places[chosen]) > 1) + 1
    return [(int(run[0]), int(run[-1]) + 1) for run in np.split(chosen, cuts) if len(run)]

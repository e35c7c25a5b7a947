"""A part of a page as the nets see it: folded, with the retina's inputs and the clues."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from databots.perception.clues import CELL_CLUES, cell_clues, total_words
from databots.perception.folding import Lines, fold, gaps_before
from databots.perception.retina import receptors
from databots.perception.sums import sums_above
from databots.world import Area, Format, Kind, Page, Window
from rspn.tables.columns import Mask

CLUES = (*CELL_CLUES, "sum", "mean", "merged_across", "merged_down", "defined", "defined_top")


class View(NamedTuple):
    rows: Lines
    columns: Lines
    cells: Tensor
    """[RECEPTORS, rows.size, columns.size]"""
    clues: Tensor
    """[CLUES, rows.size, columns.size]"""

    def slots_of(self, area: Area) -> tuple[slice, slice]:
        down = self.rows.in_view(area.top, area.bottom)
        return down, self.columns.in_view(area.left, area.right)


def view_of(page: Page, area: Area) -> View:
    """`area` must have a filled cell."""
    used_rows, used_columns = page.used(area)
    whole = page.cells(used_rows, used_columns)
    row_gaps, column_gaps = gaps_before(used_rows), gaps_before(used_columns, page.hidden_columns)
    called, labels = total_words(whole)
    marked = np.asarray((called | _stand_out(whole)).any(1))
    words = (whole.kind == Kind.TEXT).sum(1)
    breaks = (row_gaps > 0) | marked | (words != np.roll(words, 1)) | np.isnan(whole.value).all(1)
    sums = sums_above(whole.value, breaks, marked)
    edges = [edge for table in page.tables for edge in (table.top, table.bottom)]
    telling = sums.any((0, 2)) | (marked & (marked.mean() < 0.2)) | np.isin(used_rows, edges)
    rows = fold(used_rows, row_gaps, whole.kind, telling)
    columns = fold(used_columns, column_gaps, whole.kind[rows.kept].T, column_gaps > 0)

    kept, slots = np.ix_(rows.kept, columns.kept), np.ix_(rows.slots, columns.slots)
    shown = Window.empty(rows.size, columns.size)
    shown[slots] = whole[kept]
    shown.kind, shown.value = np.zeros_like(shown.flags), shown.stored.copy()
    shown.kind[slots], shown.value[slots] = whole.kind[kept], whole.value[kept]
    clues = np.zeros((len(CLUES), rows.size, columns.size), np.float32)
    clues[: len(CELL_CLUES)] = cell_clues(shown)
    clues[CLUES.index("total_word")][slots] *= ~labels[kept]
    for clue, marks in zip(("sum", "mean"), sums, strict=True):
        clues[CLUES.index(clue)][slots] = marks[kept]
    view = View(rows, columns, receptors(shown), torch.from_numpy(clues))
    _mark_areas(page, view, clues[-4:])
    return view


def _stand_out(window: Window) -> Mask:
    """The cells that turn to bold or to a formula."""
    looks = window.flags & np.uint8(Format.BOLD | Format.FORMULA)
    return (looks & ~np.roll(looks, 1, 0) > 0) & np.roll(window.filled, 1, 0)


def _mark_areas(page: Page, view: View, marks: NDArray[np.float32]) -> None:
    across, down, defined, defined_top = marks
    for area in page.merged:
        (down if area.bottom - area.top > 1 else across)[view.slots_of(area)] = 1
    for area in page.tables:
        defined[view.slots_of(area)] = 1
        defined_top[view.slots_of(area._replace(bottom=area.top + 1))] = 1

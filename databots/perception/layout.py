"""Reading a page's tables and roles off the nets' answers."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from databots.perception.folding import parts_of
from databots.perception.nets import look
from databots.perception.view import View, view_of
from databots.world import Area, Page
from rspn import Network
from rspn.tables.formats import shared_places
from rspn.tables.layout import Layout, Role, is_markup

_SURE = 0.9
"""The chance that it takes to cut a table in two, or to leave a row of its body out."""


class Part(NamedTuple):
    """One part of a page, and the layout of each table in it."""

    area: Area
    view: View
    tables: list[Layout]
    evidence: NDArray[np.float32]
    """[Role, rows, columns] of the view: log probabilities, and 0 for an empty cell."""

    def role_of(self, area: Area) -> Role:
        totals = self.evidence[:, *self.view.slots_of(area)].sum((1, 2))
        return Role(1 + totals[1:].argmax()) if totals.any() else Role.NOTE


def parts_seen(page: Page, where: Network, what: Network) -> Iterator[Part]:
    for area in parts_of(*page.filled()):
        view = view_of(page, area)
        inside, starts = look(where, cells=view.cells, clues=view.clues).sigmoid().numpy()
        boxes = list(_widened(list(_boxes(inside, starts)), view))
        yield _part(page, area, view, boxes, what)


def table_seen(page: Page, area: Area, what: Network) -> Part:
    """For an area that is known to be one table."""
    view = view_of(page, area)
    return _part(page, area, view, [Area(0, 0, view.rows.size - 1, view.columns.size - 1)], what)


def bounds_of(boxes: list[tuple[slice, slice]], view: View) -> Tensor:
    """What the where net should answer for tables in these slots."""
    bounds = torch.zeros(2, *view.cells.shape[1:])
    for down, across in boxes:
        bounds[0, down, across] = bounds[1, down.start, across] = 1
    return bounds


def _part(page: Page, area: Area, view: View, boxes: list[Area], what: Network) -> Part:
    bounds = bounds_of([box.slices for box in boxes], view)
    logits = look(what, cells=view.cells, clues=view.clues, bounds=bounds)
    evidence = (logits.log_softmax(0) * view.cells[0]).numpy()
    layouts = [_layout(page, view, box, evidence) for box in boxes]
    return Part(area, view, [layout for layout in layouts if layout], evidence)


def _boxes(inside: NDArray[np.float32], starts: NDArray[np.float32]) -> Iterator[Area]:
    """Cut the view along its emptiest lines, until every line of a piece is mostly inside."""
    waiting = [Area(0, 0, *inside.shape)]
    while waiting:
        box = waiting.pop()
        probabilities = inside[box.slices]
        down, across = probabilities.max(1) > 0.5, probabilities.max(0) > 0.5
        if down.all() and across.all():
            means = probabilities.mean(1), probabilities.mean(0)
            lowest = min(0.5, means[0].min(), means[1].min())
            down, across = (mean > lowest for mean in means)
        if not (down.all() and across.all()):
            waiting += [
                Area(box.top + top, box.left + left, box.top + bottom, box.left + right)
                for top, bottom in _runs(down)
                for left, right in _runs(across)
            ]
            continue
        # A header of several rows is not cut.
        firsts = box.top + 3 + np.flatnonzero(starts[box.slices][3:-1].mean(1) > _SURE)
        for top, bottom in itertools.pairwise([box.top, *firsts.tolist(), box.bottom]):
            yield box._replace(top=top, bottom=bottom)


def _widened(boxes: list[Area], view: View) -> Iterator[Area]:
    """A column whose name touches the header is the table's, however few cells it has."""
    free = view.cells[0].numpy() > 0
    for box in boxes:
        free[box.slices] = False
    for top, left, bottom, right in boxes:
        left, right = left - _leading(free[top, :left][::-1]), right + _leading(free[top, right:])
        free[top, left:right] = False
        yield Area(top, left, bottom, right)


def _leading(marks: NDArray[np.bool_]) -> int:
    return int(np.append(marks, False).argmin())


def _runs(marks: NDArray[np.bool_]) -> list[list[int]]:
    """The start and the end of each run of true values."""
    return np.flatnonzero(np.diff(marks, prepend=False, append=False)).reshape(-1, 2).tolist()


def _layout(page: Page, view: View, box: Area, evidence: NDArray[np.float32]) -> Layout | None:
    """None for a box without a row of data."""
    rows = view.rows.on_page(box.top, box.bottom)
    columns = view.columns.on_page(box.left, box.right)
    if not len(rows) or not len(columns):
        return None
    rows, columns = page.used(Area(rows[0], columns[0], rows[-1] + 1, columns[-1] + 1))
    seen, kept = shared_places(rows, view.rows.shown)
    cells = view.rows.slots[kept], slice(box.left, box.right)
    counts = view.cells[0].numpy()[cells].sum(1)
    probabilities = np.exp(evidence[:, *cells].sum(2) / counts.clip(1)) * (counts > 0)
    roles = np.full(len(rows), Role.DATA)
    roles[seen] = np.where(counts > 0, probabilities.argmax(0), Role.DATA)
    body = np.isin(roles, [Role.DATA, Role.TOTAL])
    if not body.any():
        return None
    doubtful = seen[probabilities[[Role.TITLE, Role.NOTE]].sum(0) < _SURE]
    roles[doubtful[(doubtful > body.argmax()) & ~body[doubtful]]] = Role.DATA
    # The nets never learned a rule of dashes below the header, or a code fence below the body.
    if body.sum() > 2 and len(columns) > 1:
        first, last = ends = np.flatnonzero(body)[[0, -1]]
        top, bottom = page.cells(rows[ends], columns).text.tolist()
        roles[first] = Role.NOTE if is_markup(top) else roles[first]
        roles[last] = Role.NOTE if bottom[0] == "```" else roles[last]
    return Layout(rows, columns, roles)

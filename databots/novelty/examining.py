"""Running a trained network over a table's cells, and tracing its flags to their causes."""

from typing import NamedTuple

import numpy as np

from databots.novelty.examination import Causes, Examination
from databots.novelty.inputs import Inputs
from databots.novelty.network import chunks, run
from databots.novelty.verdict import THRESHOLD
from rspn import Network
from rspn.tables.columns import Array

_MOST_CAUSES = 3


class _Outputs(NamedTuple):
    score: Array
    oddness: Array
    expected: Array
    evidence: Array


def examine(net: Network | None, inputs: Inputs, cells: Array) -> Examination:
    """`cells` is what `inputs` read. With no network, every row is ordinary."""
    whole = _outputs(net, inputs, cells)
    flagged = whole.score > THRESHOLD
    odd, order = np.flatnonzero(flagged), inputs.table_order
    causes = _causes(net, inputs, cells[odd]) if net is not None and len(odd) else {}
    several = {
        int(odd[row]): [(order.index(place), oddness, fix) for place, oddness, fix in found]
        for row, found in causes.items()
    }
    columns = [inputs.columns[place] for place in order]
    by_cell = whole.oddness[:, order], whole.expected[:, order]
    return Examination(columns, whole.score, flagged, *by_cell, several)


def _outputs(net: Network | None, inputs: Inputs, cells: Array) -> _Outputs:
    score, by_cell = np.zeros(len(cells)), np.zeros((3, *cells.shape))
    if net is not None:
        for chunk in chunks(net, len(cells)):
            scores, *rest = run(net, inputs.rows(cells[chunk])).values()
            score[chunk], by_cell[:, chunk] = scores[:, 0].numpy(), np.stack(rest)
    return _Outputs(score, *by_cell)


def _causes(net: Network, inputs: Inputs, cells: Array) -> Causes:
    """Of the rows that have several. One slip hides another, so each is put right in turn."""
    limits = net["score"].limit.detach().cpu().numpy()
    rows, mended = np.arange(len(cells)), np.zeros(cells.shape, bool)
    blamed: dict[int, list[tuple[int, float]]] = {row: [] for row in range(len(cells))}
    for done in range(_MOST_CAUSES):
        found = _outputs(net, inputs, cells[rows])
        oddest = np.arange(len(rows)), found.oddness.argmax(1)
        is_odd = (found.evidence[oddest] > limits[oddest[1]]) & ~mended[rows, oddest[1]]
        each, places = (part[is_odd | (done == 0)] for part in oddest)
        rows = rows[each]
        cells[rows, places], mended[rows, places] = found.expected[each, places], True
        for row, place, oddness in zip(rows, places, found.oddness[each, places], strict=True):
            blamed[row].append((place, oddness))
        if done:  # the earlier repairs were misled by this slip
            again = _outputs(net, inputs, cells[rows]).expected
            cells[rows] = np.where(mended[rows], again, cells[rows])
    return {
        row: [(place, oddness, cells[row, place]) for place, oddness in found]
        for row, found in blamed.items()
        if len(found) > 1
    }

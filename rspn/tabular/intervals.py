"""Calibrating an ensemble's 90% intervals on cases that its members did not learn from."""

import statistics

import numpy as np
import torch
from numpy.typing import NDArray

from rspn.nodes.tabular import Consensus, spread_of
from rspn.tables.columns.cells import Array
from rspn.tabular.lesson import Cases, TableTask
from rspn.tabular.linear import ridge

COVERAGE = 0.9
_NORMAL = statistics.NormalDist().inv_cdf((1 + COVERAGE) / 2)
_LEAST_MISS = 1e-6
_FEWEST_FOR_TAILS = 40
"""Fewer misses do not show where their outer 5% begin, so Student's t stands in."""


def misses_of(task: TableTask) -> list[NDArray[np.floating]]:
    """For each amount, how far off the members were on cases that they did not learn from."""
    if not task.cases.amounts.size:
        return []
    misses = _unseen_misses(task) if task.holds_out else _misses_of_a_line(task.cases)
    return [column[~np.isnan(column)] for column in misses.T]


def usual_size(misses: NDArray[np.floating]) -> float:
    return max(float(np.abs(misses).mean()), _LEAST_MISS) if len(misses) else 1.0


def consensus(task: TableTask, misses: list[NDArray[np.floating]], floor: Array) -> Consensus:
    """The read-out, with intervals that cover the misses."""
    cases = task.cases
    horizon = cases.amounts.shape[1] // len(floor) if len(floor) else 1
    node = Consensus(len(task.members), cases.counts, horizon)
    if len(floor):
        ends = np.array([_interval(column) for column in misses]).T
        node.below.copy_(torch.tensor(ends[0]).view_as(node.below))
        node.above.copy_(torch.tensor(ends[1]).view_as(node.above))
        node.floor.copy_(torch.tensor(floor))
    return node


@torch.no_grad()
def _unseen_misses(task: TableTask) -> NDArray[np.floating]:
    """[cases, amounts], each as a multiple of the spread that the ensemble gave it."""
    found = []
    for batch in task.validation():
        outputs, rows = batch.through(task.net), batch.target[0]
        misses = task.misses(outputs, batch)[0][np.arange(len(rows)), task.cases.folds[rows]]
        spread = spread_of(task.last(outputs, batch, "doubts").mean(1))
        found.append(misses * task.units / spread.tile(misses.shape[1] // spread.shape[1]))
    return torch.cat(found).numpy()


def _misses_of_a_line(cases: Cases) -> Array:
    """With no case to spare, a line that leaves out one at a time shows how far off one can be.

    A network that learns by heart also copies its cases' noise, which doubles the variance.
    """
    x = cases.x if cases.starts is None else cases.x[cases.starts]
    lines = ridge(x, cases.amounts, cases.weights, np.arange(len(cases)))
    return 2**0.5 * (cases.amounts - np.einsum("ni,noi->no", x, lines.slopes) - lines.intercepts)


def _interval(misses: NDArray[np.floating]) -> tuple[float, float]:
    """How far below and above the answer the truth may lie."""
    if not len(misses):
        return _NORMAL, _NORMAL
    tail = (1 - COVERAGE) / 2
    if len(misses) < _FEWEST_FOR_TAILS:
        reach = _student(max(1, len(misses) - 2)) * np.sqrt(np.square(misses).mean())
        return reach, reach
    below, above = np.quantile(misses, [tail, 1 - tail], method="weibull") * [-1, 1]
    return max(below, 0.0), max(above, 0.0)


def _student(freedom: int) -> float:
    """Student's t where the normal has _NORMAL, by the Cornish-Fisher series."""
    z = _NORMAL
    return z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)

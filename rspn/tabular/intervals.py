"""Calibrating an ensemble's 90% intervals on cases that its members did not learn from."""

import statistics

import numpy as np
import torch
from numpy.typing import NDArray

from rspn.nodes.tabular import Consensus, spread_of
from rspn.tables.columns.cells import Array
from rspn.tabular.linear import ridge
from rspn.tabular.task import Cases, TableTask

COVERAGE = 0.9
Z_90 = statistics.NormalDist().inv_cdf((1 + COVERAGE) / 2)
_FEWEST_FOR_TAILS = 40
"""Fewer residuals do not show where their outer 5% begin, so Student's t stands in."""


def residuals_of(task: TableTask) -> list[NDArray[np.floating]]:
    """For each amount, how far off the members were on cases that they did not learn from."""
    if not task.cases.amounts.size:
        return []
    residuals = (
        _out_of_fold_residuals(task) if task.holds_out else _leave_one_out_residuals(task.cases)
    )
    return [column[~np.isnan(column)] for column in residuals.T]


def consensus(task: TableTask, residuals: list[NDArray[np.floating]], floor: Array) -> Consensus:
    """The read-out, with intervals that cover the residuals."""
    cases = task.cases
    node = Consensus(len(task.members), cases.counts)
    if len(floor):
        ends = np.array([interval(column) for column in residuals]).T
        node.below.copy_(torch.tensor(ends[0]).view_as(node.below))
        node.above.copy_(torch.tensor(ends[1]).view_as(node.above))
        node.floor.copy_(torch.tensor(floor))
    return node


@torch.no_grad()
def _out_of_fold_residuals(task: TableTask) -> NDArray[np.floating]:
    """[cases, amounts], each as a multiple of the spread that the ensemble gave it."""
    found = []
    for batch in task.validation():
        outputs, rows = batch.through(task.net), batch.target[0]
        residuals = task.residuals(outputs, batch)[0][np.arange(len(rows)), task.cases.folds[rows]]
        spread = spread_of(task.last(outputs, batch, "doubts").mean(1))
        found.append(residuals * task.units / spread.tile(residuals.shape[1] // spread.shape[1]))
    return torch.cat(found).numpy()


def _leave_one_out_residuals(cases: Cases) -> Array:
    """With no case to spare, a line that leaves out one at a time shows how far off one can be.

    A network that learns by heart also copies its cases' noise, which doubles the variance.
    """
    x = cases.x if cases.starts is None else cases.x[cases.starts]
    lines = ridge(x, cases.amounts, cases.weights, np.arange(len(cases)))
    return 2**0.5 * (cases.amounts - np.einsum("ni,noi->no", x, lines.slopes) - lines.intercepts)


def interval(residuals: NDArray[np.floating]) -> tuple[float, float]:
    """How far below and above the answer the truth may lie."""
    if not len(residuals):
        return Z_90, Z_90
    tail = (1 - COVERAGE) / 2
    if len(residuals) < _FEWEST_FOR_TAILS:
        reach = _student(max(1, len(residuals) - 2)) * np.sqrt(np.square(residuals).mean())
        return reach, reach
    below, above = np.quantile(residuals, [tail, 1 - tail], method="weibull") * [-1, 1]
    return max(below, 0.0), max(above, 0.0)


def _student(degrees_of_freedom: int) -> float:
    """Student's t where the normal has Z_90, by the Cornish-Fisher series."""
    z = Z_90
    return (
        z
        + (z**3 + z) / (4 * degrees_of_freedom)
        + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * degrees_of_freedom**2)
    )

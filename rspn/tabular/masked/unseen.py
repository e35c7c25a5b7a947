"""What the members make of rows that they did not learn: which columns help, and how far off they
are. Each row goes through the one member that skipped its fold."""

import copy
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rspn.nodes.tabular import spread_of
from rspn.tables.columns.cells import Array
from rspn.tabular.intervals import COVERAGE, interval
from rspn.tabular.masked.features import ABSENT
from rspn.tabular.masked.objective import Objective
from rspn.tabular.masked.training import Training

_MOST_NUMBERS = 30_000_000
"""Features, over all rows and all columns' masks."""
_FEWEST_ROWS, _MOST_ROWS = 2000, 16_000
_FOR_ALLOWANCES = 2000
_SELDOM = 0.2


class Errors(NamedTuple):
    losses: Array
    """[rows]"""
    residuals: Array
    """[rows, amounts], as multiples of each one's spread, with NaN for a blank."""


class Unseen:
    def __init__(self, training: Training, objective: Objective) -> None:
        self.objective, self.features = objective, training.features
        members, columns = training.shape.members, self.features.columns.max() + 1
        most = np.clip(_MOST_NUMBERS // (columns * self.features.width), _FEWEST_ROWS, _MOST_ROWS)
        folds = [np.flatnonzero(training.cases.folds == member) for member in range(members)]
        folds = [rows[:: 1 + len(rows) * members // most] for rows in folds]
        rows = np.full((max(map(len, folds)), members), -1)
        for member, own in enumerate(folds):
            rows[: len(own), member] = own
        self._is_real, self._wanted = torch.from_numpy(rows >= 0), training.wanted[rows]
        x = training.x[rows]
        self._read(x, x >= ABSENT / 2)
        self._members = copy.deepcopy(objective.members)
        self._members.split = True

    @torch.no_grad()
    def without(self, columns: Collection[int], most: int = _MOST_ROWS) -> Errors:
        """The errors on up to `most` rows, when these columns are unknown."""
        objective, shape = self.objective, self.objective.shape
        some = slice(None, None, 1 + (self._is_real.numel() - 1) // most)
        masked = torch.from_numpy(self.features.padded(np.isin(self.features.columns, [*columns])))
        features = torch.where(masked, objective.steps.fill, self._steps[some])
        outputs = self._members.step((features.flatten(1), None, None), None)[0]
        answers, wanted = outputs["answers"].unflatten(1, (shape.members, -1)), self._wanted[some]
        losses = objective.class_errors(answers, wanted)[1]
        residuals = wanted[..., : shape.amounts]
        if shape.amounts:
            gaps = (self._absent[some] | masked) * objective.leads
            line = objective.line.learned(self._x[some] * ~masked, gaps)
            anchor = line["anchor"].unflatten(-1, (shape.members, -1)).diagonal(0, 1, 2).mT
            middle = anchor + line["scale"] * answers[..., : shape.amounts]
            residuals = (residuals - middle).where(residuals < ABSENT / 2, torch.nan)
            losses = losses + (residuals.nan_to_num().square() / objective.line.variance).mean(-1)
            spread = spread_of(outputs["doubts"].view_as(residuals))
            residuals = residuals / (line["scale"] * line["stretch"] * spread)
        assert isinstance(losses, Tensor)
        real = self._is_real[some]
        return Errors(losses[real].double().numpy(), residuals[real].double().numpy())

    def useless(self, demands: dict[int, float]) -> list[int]:
        """Those of these columns without which the loss rises by no more than their demand, in
        standard errors. Each is tried alone, and then with those already found, as two columns
        may stand in for each other."""
        base = self.without(()).losses
        rises = {column: self.without([column]).losses - base for column in demands}
        found: list[int] = []
        for column in sorted(demands, key=lambda column: (-demands[column], rises[column].mean())):
            if _shows(rises[column], demands[column]) or len(found) == self.features.columns.max():
                continue
            losses = self.without([*found, column]).losses if found else base + rises[column]
            if not _shows(losses - base, demands[column]):
                found, base = [*found, column], losses
        return found

    def intervals(self, dropped: list[int]) -> tuple[Array, Array]:
        """[2, amounts]: how many spreads the truth may lie below and above the answer. And
        [amounts, gaps]: the log of how much further it may with each gap.

        Where blanks were seldom, they may have meant something that a later one does not. So their
        intervals must also hold when the blank is put in any row.
        """
        features = self.features
        ends = np.array([interval(_known(r)) for r in self.without(dropped).residuals.T]).T
        ends = ends.clip(1e-3 * ends.max(0) + 1e-9)
        allowances = np.zeros((ends.shape[1], len(features.gaps)))
        for gap, column in enumerate(features.columns[features.leads]):
            if column in dropped:
                continue
            if len(features.gaps[gap]) == 1:
                errors = self.without([*dropped, column], _FOR_ALLOWANCES)
            elif (
                column in features.blanks and self._x[..., features.blanks[column]].mean() < _SELDOM
            ):
                errors = self._blanked(column, gap).without(dropped, _FOR_ALLOWANCES)
            else:
                continue
            needs = np.maximum(-errors.residuals / ends[0], errors.residuals / ends[1])
            for amount, needed in enumerate(map(_known, needs.T)):
                enough = np.quantile(needed, COVERAGE, method="weibull") if len(needed) else 1
                allowances[amount, gap] = np.log(max(enough, 1))
        return ends, allowances

    def _blanked(self, column: int, gap: int) -> "Unseen":
        """The same rows with a blank in this column, whose values go with this gap."""
        features, changed = self.features, copy.copy(self)
        x = self._x * torch.from_numpy(~features.padded(features.columns == column))
        x[..., features.blanks[column]] = 1
        changed._read(x, self._absent | torch.from_numpy(features.padded(features.owners == gap)))
        return changed

    @torch.no_grad()
    def _read(self, x: Tensor, absent: Tensor) -> None:
        self._x, self._absent = x.where(~absent, 0), absent
        self._steps = self.objective.steps.step((self._x, absent), None)[0]


def _shows(rises: Array, standard_errors: float) -> bool:
    return bool(rises.mean() > standard_errors * rises.std() / len(rises) ** 0.5)


def _known(values: Array) -> Array:
    return values[~np.isnan(values)]

"""The ideas as a table, and how they compare with the best known row."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from databots.inventing.search import Proposal
from databots.inventing.spec import Aim, Problem, Result, as_frame, evaluate, measure
from rspn.tables.columns import Array, label_array, unique_names

_INTERVAL = (0.05, 0.95)
_DIGITS = 7
_TIE = 1e-9
"""A gain this small, as a share of the rows' spread, is only rounding."""


class Estimate(NamedTuple):
    """A quantity as `known` in each row, and as predicted for each idea, with a 90% interval."""

    known: Array
    predicted: Array
    lower: Array
    upper: Array


class Batch:
    """The `designs` of a proposal, or of a first batch if there is none.

    Attributes:
        best: the best known row for each goal, as indices of the problem's rows.
        has_rival: whether those meet the needs. If no row does, `best` is the closest.
        meets: [ideas, needs] the probability of meeting each need.
        meets_all: [ideas] that of meeting them all.
        beats: [ideas] that of meeting them all, with no known row as good in every goal.
        estimates: each amount, goal and requirement, by name.
    """

    def __init__(
        self, problem: Problem, designs: Tensor, proposal: Proposal | None, index: pd.Index | None
    ) -> None:
        self.problem, self.designs, self.proposal, self._index = problem, designs, proposal, index
        self.best: list[int] = []
        self.has_rival = False
        rivals = self._find_best() if problem.goals or problem.needs else None
        amounts = [Aim("", ["output", own.first], 0, 1, own.name) for own in problem.results]
        labelled = {own.name for own in problem.results + problem.space.variables if own.labels}
        aims = [own for own in amounts + problem.goals + problem.needs if own.name not in labelled]
        self.estimates = {aim.name: self._estimate(aim) for aim in aims}
        if proposal is None or rivals is None:  # with empty columns in which to write the results
            added = dict.fromkeys(problem.roles.results, np.nan)
        else:
            self._compare(proposal.draws, rivals)
            added = self._columns(proposal)
        choices = as_frame(problem.space.variables, designs.numpy())
        self.ideas = pd.concat([choices, pd.DataFrame(added, choices.index)], axis=1)
        self.ideas.columns = unique_names(list(self.ideas))

    def row_names(self, rows: Any) -> list[Any]:
        """A DataFrame's index, or the numbers by which a file's reader names its rows."""
        table, rows = self.problem.table, self.problem.rows[rows]
        if self._index is not None:
            return list(self._index[rows])
        where = next(iter(table.columns.values())).where
        numbers = (re.search(r"\d+", where(row)) for row in table.rows[rows])
        return [int(number[0]) for number in numbers if number]

    def best_rows(self) -> pd.DataFrame:
        """Their choices and measured results, under their names in the table."""
        problem = self.problem
        rows = as_frame(problem.space.variables, problem.designs[self.best].numpy())
        rows = rows.assign(**{name: own.known[self.best] for name, own in self.estimates.items()})
        for result in (own for own in problem.results if own.labels):
            shares = _by_label(result, problem.measured[self.best])
            labels = pd.Series(label_array(result.labels, result.holds)[shares.argmax(1)])
            rows[result.name] = labels.where(np.isfinite(shares[:, 0]))
        return rows.set_axis(self.row_names(self.best))

    def _find_best(self) -> Tensor:
        """Gives [rows, goals], for the rows that an idea must beat."""
        problem, measured = self.problem, self.problem.measured
        if self.proposal:
            measured = measured.masked_fill(self.proposal.outliers, torch.nan)
        slacks = measure(problem.needs, problem.designs, measured)
        worths = measure(problem.goals, problem.designs, measured) if problem.goals else slacks
        worths = worths if problem.goals else worths.amin(1, keepdim=True)
        is_known = worths.isfinite().all(1)
        rivals = is_known & (slacks >= 0).all(1)
        rivals = rivals & problem.within if (rivals & problem.within).any() else rivals
        self.has_rival = bool(rivals.any())
        shortfall = slacks.nan_to_num(-torch.inf).clamp_max(0).sum(1, keepdim=True)
        merit = worths.where(rivals[:, None], -torch.inf) if self.has_rival else shortfall
        self._best_for = merit.argmax(0).tolist()
        self.best = list(dict.fromkeys(self._best_for))
        return worths[rivals]

    def _compare(self, draws: Tensor, left: Tensor) -> None:
        problem = self.problem
        is_whole = (problem.measured.nan_to_num() % 1 == 0).all(0)
        draws = draws.round().where(is_whole, draws)  # as a count would be measured
        met = measure(problem.needs, self.designs, draws) >= 0
        drawn = measure(problem.goals, self.designs, draws)
        is_better = met.all(2) & drawn.isfinite().all(2)
        while problem.goals and len(left):  # through the rows that no other row beats
            row = left[left.sum(1).argmax()]
            is_better &= (drawn > row + _TIE).any(2)
            left = left[(left > row).any(1)]
        self.meets, self.meets_all, self.beats = (
            own.double().mean(0).numpy() for own in (met, met.all(2), is_better)
        )

    def _estimate(self, aim: Aim) -> Estimate:
        def of(designs: Tensor, outputs: Tensor) -> Array:
            return evaluate(aim.formula, designs, outputs)[..., 0].numpy()

        known, proposal = of(self.problem.designs, self.problem.measured), self.proposal
        if proposal is None:
            return Estimate(known, *np.full((3, len(self.designs)), np.nan))
        ends = [of(self.designs, own) for own in (proposal.lower, proposal.upper)]
        if aim.outputs and aim.formula[0] != "output":
            ends = list(np.nanquantile(of(self.designs, proposal.draws), _INTERVAL, axis=0))
        return Estimate(known, of(self.designs, proposal.predicted), *ends)

    def _columns(self, proposal: Proposal) -> dict[str, Any]:
        problem = self.problem
        predicted: dict[str, Any] = {}
        spread: dict[str, Any] = {}
        exact = {aim.name for aim in problem.goals if not aim.outputs}
        for name, own in self.estimates.items():
            predicted[f"predicted_{name}"] = _rounded(own.predicted)
            if name not in exact:
                spread[f"lower_{name}"] = _rounded(own.lower, np.floor)
                spread[f"upper_{name}"] = _rounded(own.upper, np.ceil)
        for result in (own for own in problem.results if own.labels):
            shares = _by_label(result, proposal.predicted)
            labels = label_array(result.labels, result.holds)
            predicted[f"predicted_{result.name}"] = labels[shares.argmax(1)]
            for label, share in zip(result.labels, shares.T, strict=True):
                spread[f"probability_{result.name}_{label}"] = _rounded(share)
        columns = predicted | spread
        for aim, row in zip(problem.goals, self._best_for, strict=False):
            if self.has_rival and aim.name in self.estimates:
                best = self.estimates[aim.name].known[[row]]
                columns[f"best_known_{aim.name}"] = _rounded(best)[0]
        if problem.goals:
            columns["chance_beats_best"] = self.beats.round(3)
        if problem.needs:
            columns["chance_meets_requirements"] = self.meets_all.round(3)
        columns["idea_kind"] = np.where(proposal.bold.numpy(), "bold", "likely")
        units = map(problem.space.to_unit, (self.designs, problem.designs))
        novelty, nearest = _nearest(*units)
        return columns | {"nearest_row": self.row_names(nearest), "novelty": novelty.round(4)}


def _by_label(result: Result, outputs: Tensor) -> Array:
    """[rows, labels] probabilities that sum to 1."""
    shares = outputs[:, result.outputs].numpy() + np.finfo(float).tiny
    shares = np.hstack([1 - shares, shares]) if len(result.labels) == 2 else shares
    return shares / shares.sum(1, keepdims=True)


def _nearest(ideas: Tensor, rows: Tensor) -> tuple[Array, Array]:
    found = [(rows - idea).norm(dim=1).min(0) for idea in ideas]
    return np.array([float(x.values) for x in found]), np.array([int(x.indices) for x in found])


def _rounded(values: Array, way: Any = np.round) -> list[float]:
    """To _DIGITS. An interval's ends go outward, so that it still holds what it held."""
    units = 10.0 ** (np.floor(np.log10(np.abs(np.where(values == 0, 1, values)))) + 1 - _DIGITS)
    return [float(f"{x:.{_DIGITS}g}") for x in way((values / units).round(_DIGITS)) * units]

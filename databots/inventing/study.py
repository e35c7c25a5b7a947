"""A table as designs and results, and the machine that learns from it."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from databots.inventing.choices import read_choices
from databots.inventing.critic import Critic
from databots.inventing.inventor import Inventor
from databots.inventing.limits import find_limits
from databots.inventing.request import Request
from databots.inventing.results import Result, goal_of, meeting, needs_of, read_results
from databots.inventing.roles import find_roles
from databots.inventing.rules import find_formulas
from databots.inventing.senses import Senses
from databots.inventing.teaching import teach_carefully
from rspn.errors import InputError
from rspn.tables import Table
from rspn.tables.columns import remarks

FEWEST_ROWS = 8
MOST_ROWS = 4000
"""That the critics and the rules learn from."""
MAX_WIDTH = 150


class Study:
    """`rows` and `targets` have the table's rows at `places`: those with every choice filled in."""

    def __init__(self, table: Table, request: Request, index: pd.Index | None) -> None:
        self.index = index
        self.table, self.request, self.roles = table, request, find_roles(table, request)
        self.results, targets = read_results(table, request)
        self.choices, rows = read_choices(table, self.roles.choices, request)
        self.places = np.flatnonzero(np.isfinite(rows).all(1))
        self.rows, self.targets = rows[self.places], targets[self.places]
        self._check()
        named = {result.name: result for result in self.results}
        self.needs = [
            aim
            for own in request.requirements
            for aim in needs_of(named[own[0]], own, self.targets)
        ]
        self.good = meeting(self.needs, self.results, self.targets)
        self.goals = [
            goal_of(named[name], side, self.targets, self.good)
            for name, side in request.goals.items()
        ]
        self.accuracy: list[str] = []

    def _check(self) -> None:
        for result in self.results:
            count = np.isfinite(self.targets[:, result.first]).sum()
            if count < FEWEST_ROWS:
                raise InputError(
                    f"Only {count} rows have {result.name!r} and every choice filled in, and it "
                    f"takes {FEWEST_ROWS}. Leave out a column that is no choice with --ignore."
                )
        if all(choice.is_fixed for choice in self.choices) or not np.ptp(self.rows, axis=0).any():
            raise InputError(
                "Every choice is fixed or never changes, so there is nothing to invent."
            )
        if self.rows.shape[1] > MAX_WIDTH:
            raise InputError(f"The choices have over {MAX_WIDTH} numbers and labels. Try --ignore.")

    def describe(self) -> list[str]:
        lines = ["Choices:", *(f"  {choice.name}: {choice}" for choice in self.choices), "Results:"]
        for name in self.roles.results:
            side = self.request.goals.get(name)
            wishes = ["maximize" if side > 0 else "minimize"] if side else []
            wishes += [f"{r.sign} {r.value}" for r in self.request.requirements if r.column == name]
            lines.append(f"  {name}: {', '.join(wishes) or 'predicted only'}")
        if self.roles.unused:
            lines += ["Not used:", *(f"  {name}: {why}" for name, why in self.roles.unused.items())]
        lines += remarks(self.table, self.roles.choices)
        waiting = np.isnan(self.targets).all(1).sum()
        counts = f"Rows: {len(self.rows) - waiting:,} to learn from"
        counts += f", {waiting:,} with no result yet" * bool(waiting)
        lacking = len(self.table) - len(self.rows)
        return [*lines, counts + f", {lacking:,} left out for a blank choice" * bool(lacking)]

    def at_edges(self, design: np.ndarray) -> list[str]:
        """The choices in which only the table's own range, and not 0, holds a design back."""
        free = [c for c in self.choices if not (c.labels or c.is_fixed)]
        return [
            own.name
            for own in free
            if own.name not in self.request.bounds
            and any(
                end and abs(design[own.place] - end) < 1e-3 * (own.high - own.low)
                for end in (own.low, own.high)
            )
        ]

    def row_names(self, rows: np.ndarray) -> list[Any]:
        """A DataFrame's index, or the numbers by which a file's reader names its rows."""
        if self.index is not None:
            return list(self.index[self.places[rows]])
        where = next(iter(self.table.columns.values())).where
        numbers = (re.search(r"\d+", where(row)) for row in self.table.rows[self.places[rows]])
        return [int(number[0]) for number in numbers if number]

    def learn(self, shares: Sequence[Any] | None) -> Inventor:
        """The first of the `shares` of rows teaches the imaginer, and each other some critics."""
        rows, some = torch.from_numpy(self.rows), self._sample(np.ones(len(self.rows), bool))
        masks = [torch.from_numpy(np.isin(self.places, share)) for share in shares or []]
        formulas = find_formulas(self.choices, self.rows[some])
        goals = self.targets[some][:, [aim.critic for aim in self.goals]]
        self.rules = formulas + find_limits(self.choices, self.rows[some], formulas, goals)
        senses = Senses(self.choices, rows)
        critics = [own for result in self.results for own in self._teach(result, senses, masks[1:])]
        remembered = rows[masks[0]] if masks and masks[0].any() else rows
        return Inventor(self.choices, self.rules, rows, remembered, critics, self.goals, self.needs)

    def _teach(self, result: Result, senses: Senses, masks: list[Tensor]) -> list[Critic]:
        known = self._sample(np.isfinite(self.targets[:, result.first]))
        own = [mask[known] for mask in masks if mask[known].sum() >= FEWEST_ROWS]
        x, y = senses.values[known], torch.from_numpy(self.targets[known][:, result.critics])
        shares = torch.stack(own) if own else None
        taught = [teach_carefully(senses, x, one, bool(result.labels), shares) for one in y.T]
        self.accuracy.append(_accuracy(result, y, torch.stack([t.guesses for t in taught], 1)))
        if slips := self.row_names(known[taught[0].slips.numpy()]):
            listed = ", ".join(map(str, slips[:10])) + " and more" * (len(slips) > 10)
            self.accuracy.append(f"{result.name}: left out, as far from the rest, in row {listed}")
        return [own.critic for own in taught]

    def _sample(self, mask: np.ndarray) -> np.ndarray:
        """Of too many rows: the best, the latest and some of the rest."""
        places = np.flatnonzero(mask)
        if len(places) <= MOST_ROWS:
            return places
        order = np.random.default_rng(0).random(len(places))
        order[-MOST_ROWS // 8 :] = -1
        for aim in self.goals:
            worths = np.where(self.good, self.targets[:, aim.critic] / aim.scale, np.nan)[places]
            order[np.argsort(-worths)[: MOST_ROWS // 8 // len(self.goals)]] = -1
        return np.sort(places[np.argsort(order)[:MOST_ROWS]])


def _accuracy(result: Result, y: Tensor, guesses: Tensor) -> str:
    if result.labels:
        right = ((guesses > 0) == (y > 0)).all(1).double().mean()
        return f"{result.name}: right {right:.0%} of the time"
    error, spread = (y - guesses).abs().median(), (y - y.median()).abs().median()
    return f"{result.name}: typical error {error:.3g}, where the rows differ by {spread:.4g}"

"""A table and a request, as numbers for the search."""

import itertools
from dataclasses import asdict

import numpy as np
import torch
from torch import Tensor

from databots.inventing.spec.aims import Aim, Columns, goal_of, measure, needs_of
from databots.inventing.spec.choices import Choice, read_choice
from databots.inventing.spec.formulas import evaluate, leaves
from databots.inventing.spec.limits import find_limits
from databots.inventing.spec.request import Request, Wish
from databots.inventing.spec.results import Output, Result, natural_limits, read_result
from databots.inventing.spec.roles import Roles
from databots.inventing.spec.rules import Rule, find_formulas, stiffness
from databots.inventing.spec.space import Space
from rspn.errors import InputError
from rspn.tables import Table
from rspn.tables.columns import Array, unique_names

FEWEST_ROWS, FEWEST_VALUES = 8, 3
"""With fewer runs, or fewer values of some result, the ideas are a space-filling first batch."""
MAX_SIZE = 150
_RULE_ROWS = 2000


class Problem:
    """What is known, what is wanted and what is allowed.

    Attributes:
        space: the legal designs.
        designs: [rows, size] each row that has all its choices.
        rows: [rows] their indices in the table.
        measured: [rows, outputs] NaN where a result is blank or the run failed.
        outputs: what each of those columns is. If any run failed, the last is 1 for one that ran.
        results: the table's columns that the outputs stand for.
        goals: each is 0 at the best row that is `feasible`.
        needs: the requirements that read a result. The space keeps the others.
        within: [rows] whether a row keeps --fix, --bound and the requirements on choices.
        feasible: [rows] whether it also meets the needs, as measured.
        failed: [rows] whether its run failed.
        failures: the words that said so.
        is_learnable: whether the rows are enough. If not, there may be no goals or needs.
        rules: the text of each rule that was found, and not stated.
    """

    def __init__(self, table: Table, request: Request) -> None:
        self.table, self.request, self.roles = table, request, Roles(table, request)
        choices, designs = self._read_choices()
        self.rows = np.flatnonzero(np.isfinite(designs).all(1))
        self.designs = torch.from_numpy(designs[self.rows])
        self._read_results()
        filled = self.measured.isfinite()
        fewest = int(filled.sum(0).min())
        self.is_learnable = fewest >= FEWEST_VALUES and int(filled.any(1).sum()) >= FEWEST_ROWS
        # A few rows may not show every label yet, but they have a best amount.
        has_labels = any(own.labels for own in self.results if own.name in self.roles.results)
        is_judged = self.is_learnable or (fewest > 0 and not has_labels)
        columns: Columns = {own.name: own for own in self.results}
        columns |= {own.name: own for own in choices}
        known = columns, self.designs, self.measured
        wishes = [x for x in request.requirements if is_judged or self._is_exact(x)]
        needs = [aim for wish in wishes for aim in needs_of(wish, *known)]
        self.needs = [aim for aim in needs if aim.outputs]
        if self.failed.any() and is_judged:
            ran = self.results[-1]
            self.needs.append(
                Aim("the run does not fail", ["output", ran.first], 0.5, 0.5, ran.name)
            )
        self.goals = [goal_of(wish, *known) for wish in request.goals if is_judged]
        if self.is_learnable and not self.goals + self.needs:
            raise InputError("The requirements read only choices. Add a goal, such as --minimize.")
        exact = [aim for aim in needs if not aim.outputs]
        self.space = self._learn_space(choices, exact)
        self.within = self._meets(exact)
        for choice in (x for x in choices if x.name in request.fixed | request.bounds):
            self.within &= _keeps(choice, self.designs)
        self.feasible = self.within & self._meets(self.needs)
        self.goals = [self._from_best(aim) for aim in self.goals]

    def _is_exact(self, wish: Wish) -> bool:
        return set(leaves(wish.formula)) <= set(self.roles.choices)

    def _meets(self, needs: list[Aim]) -> Tensor:
        return (measure(needs, self.designs, self.measured) >= 0).all(1)

    def _from_best(self, aim: Aim) -> Aim:
        worths = measure([aim], self.designs, self.measured)[:, 0]
        if not (known := worths.isfinite()).any():
            raise InputError(f"{aim.name!r} has no value in any row, as with a division by 0.")
        known = known & self.feasible if (known & self.feasible).any() else known
        return aim._replace(origin=float(worths[known].max()) * aim.scale)

    def _read_choices(self) -> tuple[list[Choice], Array]:
        choices: list[Choice] = []
        parts: list[Array] = []
        for name in self.roles.choices:
            place = choices[-1].places.stop if choices else 0
            choice, part = read_choice(self.table, name, place, self.request)
            choices, parts = [*choices, choice], [*parts, part]
        if all(choice.is_fixed for choice in choices):
            raise InputError(
                "Every choice is fixed or never changes, so there is nothing to invent. Give one "
                "a range with --bound."
            )
        if choices[-1].places.stop > MAX_SIZE:
            raise InputError(f"The choices have over {MAX_SIZE} numbers and labels. Try --ignore.")
        return choices, np.hstack(parts)

    def _read_results(self) -> None:
        self.results: list[Result] = []
        self.outputs: list[Output] = []
        parts, words, failed = [], [], self.roles.failed.copy()
        wishes = self.request.goals + self.request.requirements
        for name in self.roles.results:
            result, part, own_failed = read_result(self.table, name, len(self.outputs))
            asked = [x.value for x in wishes if x.formula == name and isinstance(x.value, float)]
            limits = natural_limits(self.table[name], np.append(part[~np.isnan(part)], asked))
            binary = [Output(name, True)] * len(result.guessed)
            self.outputs += binary or [Output(name, False, *limits)]
            self.results.append(result)
            parts.append(part)
            failed |= own_failed
            if own_failed.any():
                words += self.table[name].text[self.table.rows[own_failed]].tolist()
        self.failures = [word.strip() or "inf" for word in dict.fromkeys(words)]
        if failed[self.rows].any():
            name = unique_names([*self.roles.results, *self.roles.choices, "run"])[-1]
            self.results.append(Result(name, len(self.outputs), ["failed", "ok"], "text"))
            self.outputs.append(Output(name, True))
            ran = np.where(np.isfinite(np.hstack(parts)).any(1), 1, np.nan)
            parts.append(np.where(failed, 0, ran)[:, None])
        self.measured = torch.from_numpy(np.hstack(parts)[self.rows])
        self.failed = torch.from_numpy(failed[self.rows])

    def _learn_space(self, choices: list[Choice], needs: list[Aim]) -> Space:
        stated: list[Rule] = []
        for below, above in itertools.pairwise(needs):
            if (below.text, below.scale) == (above.text, -above.scale):  # an equation's two sides
                stated.append(_solved(below, (below.origin + above.origin) / 2, choices, stated))
        every = slice(None, None, 1 + len(self.rows) // _RULE_ROWS)
        rows = self.designs[every].numpy()
        goals = measure(self.goals, self.designs, self.measured)[every].numpy()
        formulas = find_formulas(choices, rows, stated)
        rules = formulas + find_limits(choices, rows, formulas, goals)
        self.rules = [rule.text for rule in rules if rule not in stated]
        space = Space([*map(asdict, choices)], [*map(asdict, rules)], [*map(list, needs)]).double()
        space.find_home(self.designs)
        return space


def _keeps(choice: Choice, designs: Tensor) -> Tensor:
    """Which designs are within the choice's bounds."""
    if choice.only is not None:
        return designs[:, choice.place + choice.labels.index(choice.only)] > 0
    values = designs[:, choice.place]
    return (values - values.clamp(choice.low, choice.high)).abs() < choice.step


def _solved(aim: Aim, total: float, choices: list[Choice], earlier: list[Rule]) -> Rule:
    """A linear equation of the choices, as a rule that derives one of them from the rest."""
    size = choices[-1].places.stop
    points = torch.cat([torch.zeros(1, size), torch.eye(size), torch.rand(1, size)]).double()
    at_zero, *at_ones, elsewhere = evaluate(aim.formula, points, points)[:, 0].tolist()
    slopes = np.array(at_ones) - at_zero
    taken = {index for rule in earlier for index in (rule.place, *rule.reads)}
    free = [c for c in choices if slopes[c.place] and not c.labels and c.place not in taken]
    if not free or not np.isclose(at_zero + slopes @ points[-1].numpy(), elsewhere):
        raise InputError(
            f"{aim.text!r} must be a weighted sum, with a choice that no other equation has. Or "
            f'give it a range: --require "LOW<={aim.name}<=HIGH".'
        )
    own = min(free, key=stiffness)
    others = [index for index in np.flatnonzero(slopes).tolist() if index != own.place]
    terms = [(), *(((index, 1),) for index in others)]
    weights = np.array([total - at_zero, *-slopes[others]]) / slopes[own.place]
    return Rule(aim.text, own.place, terms, weights.tolist(), None, None, derives=True)

"""Which columns are choices, which are results, and why the rest are neither."""

import re
from collections.abc import Iterable

import numpy as np

from databots.inventing.spec.request import Request
from databots.inventing.spec.results import holds_amounts, holds_verdicts
from databots.inventing.spec.settings import Sign, signs_in_labels, signs_in_layout, signs_in_values
from rspn.errors import InputError
from rspn.tables import Table
from rspn.tables.columns import CONSTANT, EMPTY, Array, Mask, is_called, learn_input, why_unusable

MAX_CHOICES, MAX_RESULTS, MAX_LABELS = 60, 24, 50
STOP = 2
"""The weight of signs at which a column that was named as a result is more likely a setting."""
_WRITTEN = ("nearest_row", "idea_kind", "chance_beats_best", "chance_meets_requirements")
_WRITTEN_FOR = re.compile(r"(predicted|lower|upper|probability|best_known)_(.+)", re.DOTALL)


class Roles:
    """`unused` says why a column is neither. `failed` marks rows that a status column calls so."""

    def __init__(self, table: Table, request: Request) -> None:
        self.table, self.failed = table, np.zeros(len(table), bool)
        self.results = self._in_order((request.named | request.outcomes) - request.choices)
        measured = np.zeros(len(table), bool)
        for name in self.results:
            measured |= ~table.blanks(name)
        unnamed = self._in_order(set(table.names) - {*self.results, *request.choices})
        self.unused = {name: why for name in unnamed if (why := self._why_unused(name, measured))}
        self.choices = self._in_order(set(table.names) - {*self.results, *self.unused})
        alone = [wish.formula for wish in request.goals + request.requirements]
        doubted = [
            x for x in self.results if x not in request.outcomes and table[x].kind == "number"
        ]
        for name in (own for own in doubted if own not in alone):
            if not (signs := self.signs(name)):
                raise _doubt(name, "may be set or measured")
            if _weight(signs) >= 0:  # in a formula, a column is what it looks like
                self.results.remove(name)
                self.choices = self._in_order({*self.choices, name})
        required = [wish.formula for wish in request.requirements]
        doubted += [
            x
            for x in self.results
            if x in required and x not in request.outcomes and self._names_options(x)
        ]
        suspects = [(self.signs(name), name) for name in doubted if name in alone]
        if suspects := [(signs, name) for signs, name in suspects if _weight(signs) >= STOP]:
            signs, name = max(suspects, key=lambda own: max(sign.weight for sign in own[0]))
            reasons = "; ".join(sign.text for sign in signs if sign.weight > 0)
            raise _doubt(name, f"looks like something that you set: {reasons}")
        goals = [wish.name for wish in request.goals if wish.name in self.results]
        self.results = list(dict.fromkeys(goals + self.results))
        self._check()

    def signs(self, name: str) -> list[Sign]:
        """Those that speak for or against one of the results being a setting."""
        table, at, others = self.table, self.table.names.index, set(self.results) - {name}
        labelled = [x for x in self.choices if table[x].kind in ("text", "boolean")]
        one_hots = [learn_input(table, own).encode(table) for own in labelled]
        choices = np.column_stack([np.zeros(len(table)), *self._numbers(self.choices), *one_hots])
        if table[name].kind == "text":
            signs = signs_in_labels(learn_input(table, name).encode(table), choices)
        else:
            columns = np.column_stack(self._numbers(self.choices + self.results))
            values = table[name].numbers[table.rows]
            signs = signs_in_values(values, choices, self._numbers(others), columns)
        return signs + signs_in_layout(at(name), [*map(at, self.choices)], [*map(at, others)])

    def _names_options(self, name: str) -> bool:
        """Whether its labels could be set, as a solvent is, and a pass or a fail is not."""
        table, column = self.table, self.table[name]
        if column.kind != "text" or holds_amounts(column) or why_unusable(table, name):
            return False
        return not holds_verdicts(table, name)

    def _in_order(self, names: Iterable[str]) -> list[str]:
        return sorted(names, key=self.table.names.index)

    def _numbers(self, names: Iterable[str]) -> list[Array]:
        columns = map(self.table.__getitem__, self._in_order(names))
        return [column.numbers[self.table.rows] for column in columns if holds_amounts(column)]

    def _why_unused(self, name: str, measured: Mask) -> str | None:
        table, kind = self.table, self.table[name].kind
        if _is_written(table, name):
            return "an earlier run wrote it"
        if kind == "date":
            return "it is a date"
        if kind == "text":
            fails = np.array(["fail" in label.lower() for label in table.labels(name)], bool)
            if fails.any() and not measured[fails].any():
                self.failed |= fails
                return "it only says which runs failed"
        if kind != "number" and is_called(name, "note"):
            return "it is a note"
        reason = why_unusable(table, name)
        if reason in (EMPTY, CONSTANT):
            table.values(name)  # names a cell that could not be read
        if reason == CONSTANT:
            return None  # the ideas repeat it, so that they are whole rows
        if reason:
            return reason + ", and has no --bound" * (reason == EMPTY)
        if is_called(name, "id") and not table.profile(name).overruled:
            return "it names a group of rows"
        if table.blanks(name)[measured].sum() > measured.sum() / 2:
            return "it is mostly blank"
        if kind != "number" and len(set(table.labels(name))) > MAX_LABELS:
            return f"it has over {MAX_LABELS} labels"
        return None

    def _check(self) -> None:
        if dates := [name for name in self.choices if self.table[name].kind == "date"]:
            raise InputError(f"{dates[0]!r} cannot be a choice: it is a date.")
        if not self.choices:
            raise InputError(
                "No column is left to choose: each is a result, an ID, a date, a note or empty. "
                "Give an empty one a range with --bound."
            )
        if not self.results:
            raise InputError(
                "The goals and requirements read only choices, so there is nothing to learn. Name "
                "a result with --require or --outcome."
            )
        if len(self.choices) > MAX_CHOICES or len(self.results) > MAX_RESULTS:
            raise InputError(
                f"There are {len(self.choices)} choices and {len(self.results)} results, and the "
                f"limits are {MAX_CHOICES} and {MAX_RESULTS}. Leave some out with --ignore."
            )


def _weight(signs: list[Sign]) -> int:
    return sum(sign.weight for sign in signs)


def _doubt(name: str, why: str) -> InputError:
    option = name if re.fullmatch(r"[\w.-]+", name) else f'"{name}"'
    return InputError(
        f"{name!r} {why}. Pass --choice {option} if you set it, or --outcome {option} if you "
        "measure it."
    )


def _is_written(table: Table, name: str) -> bool:
    """`lower_x` may be a choice of the user's own, unless there is a `predicted_x`."""
    before = table.names[table.names.index(name) - 1]
    if name in _WRITTEN or (before == "nearest_row" and name.startswith("novelty")):
        return True
    starts = [own.removeprefix("predicted_") for own in table.names if "predicted_" in own]
    found = _WRITTEN_FOR.fullmatch(name)
    return any(found and f"{found[2]}_".startswith(f"{start}_") for start in starts)

"""Which columns are choices, which are results, and why the rest are neither."""

import re
from typing import Any

import numpy as np

from databots.inventing.spec.request import Request
from databots.inventing.spec.results import holds_amounts
from databots.inventing.spec.settings import WEIGHTS, signs_of_setting
from rspn.errors import InputError
from rspn.tables import Table
from rspn.tables.columns import CONSTANT, EMPTY, Mask, is_called, learn_input, why_unusable

MAX_CHOICES, MAX_RESULTS, MAX_LABELS = 60, 24, 50
STOP = 2
"""The weight of signs at which a column that was named as a result is more likely a setting."""
_WRITTEN_ALWAYS = (
    "nearest_row",
    "novelty",
    "idea_kind",
    "chance_beats_best",
    "chance_meets_requirements",
)
_WRITTEN_FOR = re.compile(r"(predicted|lower|upper|probability|best_known)_(.+)", re.DOTALL)


class Roles:
    """`unused` says why a column is neither. `failed` marks rows that a status column calls so."""

    def __init__(self, table: Table, request: Request) -> None:
        self.table, named = table, request.named | request.outcomes
        self.failed = np.zeros(len(table), bool)
        self.unused: dict[str, str] = {}
        results = [name for name in table.names if name in named - request.choices]
        measured = ~np.any([table.blanks(name) for name in results], 0) & np.ones(len(table), bool)
        for name in (name for name in table.names if name not in results):
            if name in request.choices and table[name].kind == "date":
                raise InputError(f"{name!r} cannot be a choice: it is a date.")
            if name not in request.choices and (reason := self._why_unused(name, measured)):
                self.unused[name] = reason
        self.choices = [x for x in table.names if x not in results and x not in self.unused]
        alone = [own.formula for own in request.goals + request.requirements]
        for name in [x for x in results if x not in request.outcomes and table[x].kind == "number"]:
            if self._is_choice(name, results, name in alone):
                results.remove(name)
                self.choices = [x for x in table.names if x in self.choices or x == name]
        self.results = sorted(
            results,
            key=lambda x: alone.index(x) if x in alone[: len(request.goals)] else len(alone),
        )
        self._check()

    def _check(self) -> None:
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

    def _is_choice(self, name: str, results: list[str], is_alone: bool) -> bool:
        """A column that is named alone is a result. In a formula it is what it looks like."""
        signs = self.signs(name, results)
        weight = sum(WEIGHTS[sign] for sign in signs)
        if not is_alone and weight:
            return weight > 0
        if is_alone and weight < STOP:
            return False
        reasons = "; ".join(sign for sign in signs if WEIGHTS[sign] > 0)
        doubt = (
            f"looks like something that you set: {reasons}" if weight else "may be set or measured"
        )
        raise InputError(
            f"{name!r} {doubt}. Pass --choice {_quoted(name)} if you set it, or --outcome "
            f"{_quoted(name)} if you measure it."
        )

    def signs(self, name: str, results: list[str]) -> list[str]:
        table, at = self.table, self.table.names.index

        def numbers(names: list[str]) -> list[Any]:
            return [table[x].numbers[table.rows] for x in names if holds_amounts(table[x])]

        labelled = [x for x in self.choices if table[x].kind in ("text", "boolean")]
        parts = [*numbers(self.choices), *(learn_input(table, x).encode(table) for x in labelled)]
        later = [at(own) for own in results if at(own) > at(name)]
        after = [at(own) for own in self.choices if at(own) > at(name)]
        position = 1 if later and after and min(after) < max(later) else -(not later and not after)
        return signs_of_setting(
            table[name].numbers[table.rows],
            np.column_stack([np.zeros(len(table)), *parts]),
            numbers([own for own in results if own != name]),
            np.column_stack(numbers([x for x in table.names if x not in self.unused])),
            position,
        )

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
        if reason:  # the ideas repeat a constant, so that they are whole rows
            return (
                None if reason == CONSTANT else reason + ", and has no --bound" * (reason == EMPTY)
            )
        if is_called(name, "id") and not table.profile(name).overruled:
            return "it names a group of rows"
        if table.blanks(name)[measured].sum() > measured.sum() / 2:
            return "it is mostly blank"
        if kind != "number" and len(set(table.labels(name))) > MAX_LABELS:
            return f"it has over {MAX_LABELS} labels"
        return None


def _quoted(name: str) -> str:
    return name if re.fullmatch(r"[\w.-]+", name) else f'"{name}"'


def _is_written(table: Table, name: str) -> bool:
    """`lower_x` may be a choice of the user's own, unless there is a `predicted_x`."""
    if name in _WRITTEN_ALWAYS:
        return name != "novelty" or "nearest_row" in table.names
    starts = [own.removeprefix("predicted_") for own in table.names if "predicted_" in own]
    found = _WRITTEN_FOR.fullmatch(name)
    return any(found and f"{found[2]}_".startswith(f"{start}_") for start in starts)

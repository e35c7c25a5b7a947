"""What a user asks of `fit`, checked against the table."""

import numbers
from dataclasses import dataclass, field, replace

import numpy as np

from rspn.errors import InputError
from rspn.tables import Table
from rspn.tables.time.clock import COMBINATIONS, PERIODS
from rspn.tables.time.notation import Notation

MAX_HORIZON = 400
MAX_TARGETS = 50
TASKS = ("regression", "classification")
_FOR_FORECASTS = ("horizon", "series", "known", "every", "combine", "holidays")


@dataclass(frozen=True)
class Request:
    """The options of `rspn fit` that name columns or choose the job."""

    target: list[str]
    task: str | None = None
    time: str | None = None
    horizon: int | None = None
    series: str | None = None
    known: list[str] = field(default_factory=list)
    sequence: str | None = None
    group: str | None = None
    split: str | None = None
    subtime: str | None = None
    """A second --time, until `history.in_long_form` has joined the two."""
    every: str | None = None
    combine: str | None = None
    holidays: str | None = None
    notation: Notation | None = None
    """How the user's table spelled its times, if `in_long_form` made dates of them."""

    @property
    def job(self) -> str:
        return "sequences" if self.sequence else "forecast" if self.time else "rows"

    @property
    def named(self) -> list[str]:
        roles = [self.time, self.subtime, self.series, self.sequence, self.group, self.split]
        return [*self.target, *self.known, *filter(None, roles)]

    def checked(self, table: Table) -> "Request":
        """The same request, with each column spelled as the table spells it."""
        self._check_options()
        roles = ("time", "series", "sequence", "group", "split")
        exact = replace(
            self,
            target=[table[name].name for name in self.target],
            known=[table[name].name for name in self.known],
            **{role: table[name].name for role in roles if (name := getattr(self, role))},  # type: ignore[arg-type]
        )
        for name in exact.named:
            if exact.named.count(name) > 1:
                raise InputError(f"The column {name!r} is named twice. Give it one role.")
        for name in exact.target:
            if table.blanks(name).all():
                raise InputError(f"The target {name!r} is empty.")
            if table[name].kind == "date":
                raise InputError(f"The target {name!r} holds dates. Predict a count of days.")
            if exact.job == "forecast" and exact.has_classes(table, name):
                table.numbers(name)
        return exact

    def has_classes(self, table: Table, name: str) -> bool:
        if self.task is not None:
            return self.task == "classification"
        if table[name].kind != "number":
            return True
        values = np.unique(table.numbers(name))
        values = values[~np.isnan(values)]
        if self.job == "sequences":
            cases = len(set(table.labels(self.sequence or "")))
            return len(values) == 2 or (
                not (values % 1).any() and len(values) * 3 <= min(cases, 150)
            )
        return self.job == "rows" and len(values) == 2

    def _check_options(self) -> None:
        if not 0 < len(self.target) <= MAX_TARGETS:
            raise InputError(
                f"Name the column to predict with --target, up to {MAX_TARGETS}. A forecast needs "
                "none if the headers are periods, such as Jan 2024, and --horizon is given."
            )
        for option, choices in (("task", TASKS), ("every", PERIODS), ("combine", COMBINATIONS)):
            if (given := getattr(self, option)) not in (None, *choices):
                *others, last = choices
                raise InputError(
                    f"--{option} must be {', '.join(others)} or {last}, got {given!r}."
                )
        given = (name for name in _FOR_FORECASTS if getattr(self, name) not in (None, []))
        if self.job != "forecast" and (name := next(given, None)):
            raise InputError(
                f"Options such as --{name} are for forecasts: they need --time, and do not go "
                "with --sequence."
            )
        if self.subtime:
            raise InputError("A sequence is put in order by one --time.")
        if self.job == "forecast" and (self.group or self.task == "classification"):
            raise InputError("A forecast predicts numbers and is split by time, not by --group.")
        horizon = 1 if self.horizon is None else self.horizon
        if not isinstance(horizon, numbers.Integral) or not 0 < horizon <= MAX_HORIZON:
            raise InputError(f"--horizon must be 1 to {MAX_HORIZON} steps, got {horizon!r}.")

"""What the three jobs share: rows, whole sequences and forecasts."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rspn.network import Network
from rspn.tables import Schema, Table
from rspn.tables.columns.cells import Array, Mask
from rspn.tables.columns.encodings import Amount, Category, Choice, Input, Target
from rspn.tables.columns.learning import (
    AN_ID,
    CONSTANT,
    EMPTY,
    MAX_ONE_HOT,
    learn_input,
    why_unusable,
)
from rspn.tables.columns.values import remarks
from rspn.tables.options import listed
from rspn.tabular.privacy import is_address, why_private
from rspn.tabular.request import Request
from rspn.tabular.trainer import EnsembleTrainer

FEWEST_TO_FOLD = 21
"""With fewer separate cases, every member learns all of them by heart."""
NO_FLOOR = -1e30


@dataclass
class Model:
    schema: Schema
    net: Network
    metrics: dict[str, Any]
    notes: list[str] = field(default_factory=list)
    """What this model left out, beside what its Job did."""


@dataclass
class Trial:
    """A model's answers on held-out cases, for one target."""

    target: Target
    truth: NDArray[Any]
    """Amounts, or indices among the target's labels with -1 for a label that it never saw."""
    answers: Array
    """[cases, 3] in the target's own units, or [cases, labels] of probabilities."""
    baselines: dict[str, Array] = field(default_factory=dict)
    """Plain ways to predict, by name: amounts, or indices among the labels."""
    rows: NDArray[np.intp] = field(default_factory=lambda: np.zeros(0, np.intp))
    """For a forecast, the row of the timeline that each case forecasts."""
    ahead: NDArray[np.intp] = field(default_factory=lambda: np.zeros(0, np.intp))
    """For a forecast, how many steps ahead each case is."""


class Job:
    """A table made ready for one kind of model. `held` marks the rows that score it, if any do."""

    held: Mask | None
    table: Table

    def __init__(self, table: Table, request: Request, trainer: EnsembleTrainer) -> None:
        self.request, self.trainer = request, trainer
        self.source = table
        reasons = {n: why_unusable(table, n) for n in table.names if n not in request.named}
        for name, why in reasons.items():
            if why in (EMPTY, CONSTANT):
                table.values(name)  # names a cell that could not be read
        if request.job == "rows" and all(reasons.values()):
            # With nothing else to go on, 1, 2, 3 is the x of a curve.
            reasons = {name: None if why == AN_ID else why for name, why in reasons.items()}
        amounts = [n for n in request.target if table[n].kind == "number" and request.job == "rows"]
        for name, why in reasons.items():
            if not why and (private := why_private(table, name, amounts)):
                reasons[name] = f"{private}. --category keeps it"
        self.notes = [f"Left out {name!r}: {why}." for name, why in reasons.items() if why]
        # Sorted, so that the order of a file's columns does not change its model.
        self.names = sorted((name for name, why in reasons.items() if not why), key=str.casefold)
        self.notes += remarks(
            table, [*self.names, *request.target, *request.known, *listed(request.time)]
        )

    def learn(self, rows: Mask, stage: str) -> Model:
        """A model of these rows alone, its encodings included."""
        raise NotImplementedError

    def learn_all(self, stage: str) -> Model:
        """The model to keep, with all that it needs to read another table as this one was read."""
        model, table = self.learn(np.ones(len(self.table), bool), stage), self.source
        self.notes += model.notes
        schema, order = model.schema, {name: index for index, name in enumerate(table.names)}
        schema.file_order = sorted(schema.columns, key=order.__getitem__)
        schema.profiles = {n: table.profile(n) for n in [*schema.columns, *self.request.target]}
        if decimal := table[schema.columns[0]].spelling.decimal:
            schema.spelling = {"decimal": decimal}
        return model

    def trials(self, model: Model, held: Mask) -> list[Trial]:
        raise NotImplementedError

    def shuffler(self, model: Model, held: Mask) -> Callable[[str | None], list[Trial]]:
        """A function that gives the trials, without baselines, with one column shuffled."""
        raise NotImplementedError

    def describe_held(self) -> str:
        raise NotImplementedError


def plain_inputs(table: Table, names: list[str]) -> list[Input]:
    """Encodings in which a category keeps only its commonest labels."""
    columns = [learn_input(table, name) for name in names]
    for column in columns:
        if isinstance(column, Category):
            on_purpose = table.profile(column.name).overruled
            column.labels[:] = [x for x in column.labels if on_purpose or not is_address(x)]
            del column.labels[MAX_ONE_HOT:]
    return [column for column in columns if column.width]


def spans(columns: list[Input]) -> dict[str, slice]:
    """Where each column lies in their joined encodings."""
    ends = np.cumsum([column.width for column in columns], dtype=int).tolist()
    return {c.name: slice(end - c.width, end) for c, end in zip(columns, ends, strict=True)}


def truth_of(target: Target, table: Table) -> NDArray[Any]:
    if isinstance(target, Choice):
        return table.indices(target.name, target.labels)
    return table.numbers(target.name)


def wanted_outputs(targets: list[Target], table: Table) -> tuple[Array, NDArray[np.intp]]:
    """[rows, amounts] on the network's scale, and [rows, class targets]."""
    amounts = [(truth_of(t, table) - t.center) / t.scale for t in targets if isinstance(t, Amount)]
    classes = [truth_of(t, table) for t in targets if isinstance(t, Choice)]
    return (
        np.array(amounts, np.float64).reshape(len(amounts), len(table)).T,
        np.array(classes, np.intp).reshape(len(classes), len(table)).T,
    )


def class_counts(targets: list[Target]) -> list[int]:
    return [target.width if isinstance(target, Choice) else 0 for target in targets]


def floors(targets: list[Target], table: Table) -> Array:
    """An amount that was never negative is not predicted to be."""
    return np.array(
        [
            NO_FLOOR if (table.numbers(t.name) < 0).any() else -t.center / t.scale
            for t in targets
            if isinstance(t, Amount)
        ]
    )


def trials_of(targets: list[Target], table: Table, outputs: Array) -> list[Trial]:
    """Pair each target's block of `outputs` with the truth in the same rows of `table`."""
    trials, start = [], 0
    for target in targets:
        rows = ~table.blanks(target.name)
        block = outputs[rows, start : start + target.width]
        answers = target.center + target.scale * block if isinstance(target, Amount) else block
        trials.append(Trial(target, truth_of(target, table)[rows], answers))
        start += target.width
    return trials


def shuffled(x: NDArray[Any], span: slice | None, seed: int) -> NDArray[Any]:
    if span is None:
        return x
    mixed = x.copy()
    mixed[:, span] = np.random.default_rng(seed).permutation(x[:, span])
    return mixed

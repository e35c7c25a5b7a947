"""Rows that are each a case of their own: regression and classification."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from rspn.errors import InputError
from rspn.network import Graph
from rspn.tables import Schema, Table
from rspn.tables.answers import run
from rspn.tables.columns.cells import Array, Mask
from rspn.tables.columns.encodings import Amount, Category, Input, Target
from rspn.tables.columns.learning import (
    MAX_ONE_HOT,
    label_effects,
    learn_amount,
    learn_choice,
    learn_input,
)
from rspn.tables.schema import INPUT, OUTPUT, encode
from rspn.tabular import job, splits
from rspn.tabular.job import Job, Model, Trial
from rspn.tabular.linear import logistic, ridge
from rspn.tabular.request import Request
from rspn.tabular.task import Cases, Regularisation
from rspn.tabular.trainer import EnsembleTrainer, Schedule

REGULARISATIONS = (
    Regularisation("weak", sparsity=0.03),
    Regularisation("strong", sparsity=0.12, dropout=0.2),
)
_MANY_ROWS = 20_000
"""From here on the first regularisation wins, so the other is not tried."""
_SAMPLE = 20_000
_MOST_CODES = 8


class Rows(Job):
    def __init__(self, table: Table, request: Request, trainer: EnsembleTrainer) -> None:
        labelled = ~np.all([table.blanks(name) for name in request.target], 0)
        self.table = table = table.take(labelled)
        super().__init__(table, request, trainer)
        if blank := int((~labelled).sum()):
            self.notes.append(f"Left out {blank:,} row{'s' * (blank > 1)} with a blank target.")
        check_something_to_learn(self)
        self.classed = {name for name in request.target if request.has_classes(table, name)}
        self.strata = strata_of(table, request, self.classed)
        self.groups = splits.repeats(table, self.names)
        # Where a few combinations fill the table, new rows are repeats too.
        if len(np.unique(self.groups)) * 4 < len(table):
            self.groups = splits.repeats(table, self.names + request.target)
        if len(np.unique(self.groups)) * 4 < len(table):
            self.groups = np.arange(len(table))
        if request.group:
            self.groups = splits.linked(self.groups, splits.by_label(table, request.group))
        if request.split:
            self.held = splits.marked_test(table, request.split)
        else:
            self.held = splits.held_out(self.groups, trainer.seed, self.strata, bool(request.group))

    def describe_held(self) -> str:
        assert self.held is not None
        if self.request.split:
            return f"the {self.held.sum():,} rows marked test"
        whole = f"each {self.request.group!r}" if self.request.group else "repeats"
        return f"{self.held.sum():,} random rows of {len(self.held):,}, with {whole} kept together"

    def learn(self, rows: Mask, stage: str) -> Model:
        table, trainer = self.table.take(rows), self.trainer
        targets = learn_targets(table, self.request, self.classed)
        amounts, classes = job.wanted_outputs(targets, table)
        counts = job.class_counts(targets)
        folds = folds_of(self.groups[rows], self.strata[rows], trainer)
        standardised = _standardised_targets(amounts, classes, counts)
        columns, x = self._encoded(table, standardised, folds)
        cases = Cases(x, amounts, classes, counts, folds, np.ones(len(table)))
        candidates = REGULARISATIONS[: 1 if len(table) >= _MANY_ROWS else None]
        steps = trainer.budget.neurons // 5
        fitted = trainer.fit(
            cases, candidates, _schedule(len(table)), stage, job.floors(targets, table), steps
        )
        net = fitted.network(Graph(**{INPUT: x.shape[1]}), INPUT, trainer.engine)
        return Model(Schema("rows", columns, targets), net, fitted.metrics)

    def trials(self, model: Model, held: Mask) -> list[Trial]:
        schema, unseen = model.schema, self.table.take(held)
        sample = np.flatnonzero(~held)[:: 1 + (~held).sum() // _SAMPLE]
        seen, new_x = self.table.take(sample), encode(schema.inputs, unseen)
        trials = job.trials_of(schema.targets, unseen, run(model.net, new_x)[OUTPUT])
        add_baselines(trials, seen, encode(schema.inputs, seen), unseen, new_x, self.groups[sample])
        return trials

    def shuffler(self, model: Model, held: Mask) -> Callable[[str | None], list[Trial]]:
        table = self.table.take(np.flatnonzero(held)[:: 1 + held.sum() // 2000])
        x, spans = encode(model.schema.inputs, table), job.spans(model.schema.inputs)

        def trials(name: str | None) -> list[Trial]:
            mixed = job.shuffled(x, spans.get(name or ""), self.trainer.seed)
            return job.trials_of(model.schema.targets, table, run(model.net, mixed)[OUTPUT])

        return trials

    def _encoded(
        self, table: Table, standardised: Array, folds: NDArray[np.intp]
    ) -> tuple[list[Input], NDArray[np.float32]]:
        columns = [c for c in (learn_input(table, name) for name in self.names) if c.width]
        for column in columns:
            if isinstance(column, Category) and column.width > MAX_ONE_HOT:
                indices = table.indices(column.name, column.labels)
                column.codes = label_effects(indices, column.width, standardised).round(6).tolist()
        columns = self._within_budget(columns, table, standardised)
        x, spans = encode(columns, table, np.float32), job.spans(columns)
        for column in columns:
            if isinstance(column, Category) and column.codes:
                # A row's own target must not reach its code, or the code would look too good.
                indices = table.indices(column.name, column.labels)
                for fold in range(folds.max() + 1):
                    others = np.where(folds == fold, -1, indices)
                    codes = label_effects(others, len(column.labels), standardised)
                    own = (folds == fold) & (indices >= 0)
                    x[own, spans[column.name]] = codes[indices[own]]
        return columns, x

    def _within_budget(
        self, columns: list[Input], table: Table, standardised: Array
    ) -> list[Input]:
        """If the input is too wide, the columns that go most with the target."""
        room = self.trainer.budget.inputs
        if sum(column.width for column in columns) <= room:
            return columns
        rows = np.arange(0, len(table), 1 + len(table) // _SAMPLE)

        def relevance(column: Input) -> float:
            x = column.encode(table.take(rows))
            x = np.hstack([x, np.abs(x)])
            return float(
                np.abs((x - x.mean(0)).T @ standardised[rows] / (x.std(0)[:, None] + 1e-9)).max()
            )

        kept = set()
        for column in sorted(columns, key=relevance, reverse=True):
            if column.width <= room:
                kept.add(column.name)
                room -= column.width
        note = "Left out the columns that go least with the target, to fit. Try model=large."
        if note not in self.notes:
            self.notes.append(note)
        return [column for column in columns if column.name in kept]


def check_something_to_learn(work: Job) -> None:
    if len(work.table) < 2:
        raise InputError("The table needs at least two rows with a target.")
    if not work.names:
        raise InputError(" ".join(["No column is left to predict from.", *work.notes]))


def learn_targets(table: Table, request: Request, classed: set[str]) -> list[Target]:
    for name in request.target:
        if table.blanks(name).all():
            raise InputError(f"The target {name!r} is blank in all the training rows.")
    return [(learn_choice if n in classed else learn_amount)(table, n) for n in request.target]


def strata_of(table: Table, request: Request, classed: set[str]) -> NDArray[np.intp]:
    """The first class target, whose classes every split should share alike."""
    return splits.repeats(table, [name for name in request.target if name in classed][:1])


def folds_of(
    groups: NDArray[np.intp], strata: NDArray[np.intp], trainer: EnsembleTrainer
) -> NDArray[np.intp]:
    if len(groups) < job.FEWEST_TO_FOLD:
        return np.full(len(groups), -1)
    if len(np.unique(groups)) < trainer.folds:
        groups = np.arange(len(groups))
    return splits.k_fold(groups, trainer.folds, trainer.seed, strata)


def add_baselines(
    trials: list[Trial],
    seen: Table,
    x: Array,
    unseen: Table,
    new_x: Array,
    groups: NDArray[np.intp],
) -> None:
    """The mean or the commonest class, and a linear model, each learned from `seen`."""
    for trial in trials:
        target, truth = trial.target, job.truth_of(trial.target, seen)
        asked = new_x[~unseen.blanks(target.name)]
        if isinstance(target, Amount):
            scaled = ((truth - target.center) / target.scale)[:, None]
            line = ridge(x, scaled, np.ones(len(x)), splits.k_fold(groups, 5, 0)).predict(asked)[
                :, 0
            ]
            trial.baselines["mean"] = np.full(len(asked), np.nanmean(truth))
            trial.baselines["linear model"] = target.center + target.scale * line
        else:
            commonest = np.bincount(truth[truth >= 0]).argmax()
            trial.baselines["commonest class"] = np.full(len(asked), commonest)
            trial.baselines["linear model"] = logistic(x, truth, target.width, asked).argmax(1)


def _standardised_targets(amounts: Array, classes: NDArray[np.intp], counts: list[int]) -> Array:
    """The targets as a few standardised columns of numbers."""
    parts = [np.nan_to_num(amounts)]
    for indices, count in zip(classes.T, filter(None, counts), strict=True):
        commonest = np.argsort(-np.bincount(indices[indices >= 0], minlength=count), kind="stable")
        parts.append(indices[:, None] == commonest[: 1 if count == 2 else _MOST_CODES])
    standardised = np.hstack(parts)[:, :_MOST_CODES]
    return (standardised - standardised.mean(0)) / (standardised.std(0) + 1e-9)


def _schedule(rows: int) -> Schedule:
    if rows < job.FEWEST_TO_FOLD:
        return Schedule(500, 128, 0.02)
    size, rate = (128, 0.035) if rows < 4000 else (256, 0.025) if rows < 50_000 else (512, 0.015)
    return Schedule(int(np.clip(800 * (rows / 2000) ** 0.42, 800, 8000)), size, rate)

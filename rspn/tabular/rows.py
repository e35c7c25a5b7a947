"""Rows that are each a case of their own: regression and classification."""

import numpy as np
from numpy.typing import NDArray

from rspn.errors import InputError
from rspn.tables import Schema, Table
from rspn.tables.answers import run
from rspn.tables.columns.cells import Array, Mask
from rspn.tables.columns.encodings import Amount, Category, Input, Target
from rspn.tables.columns.learning import learn_amount, learn_choice
from rspn.tables.schema import OUTPUT, encode
from rspn.tabular import job, splits
from rspn.tabular.job import Job, Model, Trial
from rspn.tabular.linear import logistic, ridge
from rspn.tabular.masked.assembly import Assembly
from rspn.tabular.masked.columns import encode_for_training, learn_columns, standardised_targets
from rspn.tabular.masked.features import features_of
from rspn.tabular.masked.training import Training
from rspn.tabular.masked.unseen import Unseen
from rspn.tabular.request import Request
from rspn.tabular.task import Cases
from rspn.tabular.trainer import EnsembleTrainer

_SAMPLE = 20_000
_FEWEST_TO_JUDGE = 100
"""Fewer rows do not show whether a column helps."""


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
        folds = some_folds(self.groups[rows], self.strata[rows], trainer)
        usable, notes = learn_columns(table, self.names)
        if not usable:
            raise InputError(" ".join(["No column is left to predict from.", *self.notes, *notes]))
        standardised = standardised_targets(amounts, classes, counts)
        columns, x = encode_for_training(usable, table, standardised, folds, trainer.budget.inputs)
        if len(columns) < len(usable):
            notes.append(
                "Left out the columns that go least with the target, to fit. Try model=large."
            )
        cases = Cases(x, amounts, classes, counts, folds, np.ones(len(table)))
        training = Training(cases, features_of(columns, x, trainer.budget.steps), trainer)
        if len(table) < job.FEWEST_TO_FOLD:
            trained, tried = training.by_heart(stage)
        else:
            trained = tried = training.in_folds(stage)
        unseen = Unseen(training, tried.objective)
        dropped = unseen.useless(_demands(columns, table))
        if dropped:
            names = ", ".join(repr(columns[index].name) for index in sorted(dropped))
            notes.append(f"Left out {names}: no help on rows that were held out.")
        assembly = Assembly(training, columns, dropped)
        calibration = unseen.intervals(dropped) if amounts.size else None
        net = assembly.network(trained.objective, calibration, job.floors(targets, table))
        return Model(Schema("rows", assembly.columns, targets), net, trained.metrics, notes)

    def trials(self, model: Model, held: Mask) -> list[Trial]:
        schema, unseen = model.schema, self.table.take(held)
        sample = np.flatnonzero(~held)[:: 1 + (~held).sum() // _SAMPLE]
        seen, new_x = self.table.take(sample), encode(schema.inputs, unseen)
        trials = job.trials_of(schema.targets, unseen, run(model.net, new_x)[OUTPUT])
        add_baselines(trials, seen, encode(schema.inputs, seen), unseen, new_x, self.groups[sample])
        return trials


def _demands(columns: list[Input], table: Table) -> dict[int, float]:
    """By how many standard errors each column must help. The more labels it lists, the more."""
    return {
        index: isinstance(column, Category) * (2 if getattr(column, "codes", None) else 1)
        for index, column in enumerate(columns)
        if len(table) >= _FEWEST_TO_JUDGE and not table.profile(column.name).overruled
    }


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
    return some_folds(groups, strata, trainer)


def some_folds(
    groups: NDArray[np.intp], strata: NDArray[np.intp], trainer: EnsembleTrainer
) -> NDArray[np.intp]:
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

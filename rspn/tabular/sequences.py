"""Whole sequences of unequal length, each with one answer."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rspn.errors import InputError
from rspn.network import Graph
from rspn.tables import Schema, Table
from rspn.tables.answers import run, sequence_rows
from rspn.tables.columns.cells import Array, Mask
from rspn.tables.columns.profile import Profile
from rspn.tables.schema import INPUT, OUTPUT, encode
from rspn.tabular import job, rows, splits
from rspn.tabular.job import Job, Model, Trial
from rspn.tabular.request import Request
from rspn.tabular.task import Cases, Regularisation
from rspn.tabular.trainer import EnsembleTrainer, Schedule

REGULARISATIONS = (
    Regularisation("weak", noise=0.05),
    Regularisation("strong", dropout=0.1, noise=0.6),
)
MAX_LENGTH = 20_000
_SCHEDULE = Schedule(600, 32, 0.02)


class Sequences(Job):
    """`table` has the rows sequence by sequence, and `sequence` numbers them."""

    def __init__(self, table: Table, request: Request, trainer: EnsembleTrainer) -> None:
        order, _, lengths = sequence_rows(table, request.sequence, request.time)
        table, sequence = table.take(order), np.repeat(np.arange(len(lengths)), lengths)
        answer_rows = np.column_stack([_answer_rows(table, n, sequence) for n in request.target])
        labelled = answer_rows.max(1) >= 0
        self.answers = _answers(table, request.target, answer_rows[labelled])
        self.table = table.take(labelled[sequence])
        self.lengths = lengths[labelled]
        self.sequence = np.repeat(np.arange(len(self.lengths)), self.lengths)
        super().__init__(self.table, request, trainer)
        if not labelled.all():
            self.notes.append(f"Left out {(~labelled).sum():,} sequences with a blank target.")
        rows.check_something_to_learn(self)
        if len(self.lengths) < 2 or lengths.max() > MAX_LENGTH:
            raise InputError(f"--sequence needs two or more, of up to {MAX_LENGTH:,} rows each.")
        self.classed = {name for name in request.target if request.has_classes(table, name)}
        self.strata = rows.strata_of(self.answers, request, self.classed)
        firsts = np.cumsum(self.lengths) - self.lengths
        each_row = splits.repeats(self.table, self.names).tolist()
        self.groups = pd.factorize(pd.Series(map(tuple, np.split(each_row, firsts[1:]))))[0]
        if request.group:
            self.groups = splits.linked(
                self.groups, splits.by_label(self.table, request.group)[firsts]
            )
        if request.split:
            held: Mask | None = splits.marked_test(self.table, request.split)[firsts]
        else:
            held = splits.held_out(self.groups, trainer.seed, self.strata, bool(request.group))
        self.held = None if held is None else held[self.sequence]

    def describe_held(self) -> str:
        assert self.held is not None
        how = "marked test" if self.request.split else "chosen at random"
        return f"{self._chosen(self.held).sum():,} whole sequences of {len(self.lengths):,}, {how}"

    def learn(self, rows_in_use: Mask, stage: str) -> Model:
        table, chosen = self.table.take(rows_in_use), self._chosen(rows_in_use)
        answers, lengths = self.answers.take(chosen), self.lengths[chosen]
        targets = rows.learn_targets(answers, self.request, self.classed)
        columns = job.plain_inputs(table, self.names)
        cases = Cases(
            encode(columns, table, np.float32),
            *job.wanted_outputs(targets, answers),
            job.class_counts(targets),
            rows.folds_of(self.groups[chosen], self.strata[chosen], self.trainer),
            np.ones(len(answers)),
            np.cumsum(lengths) - lengths,
            lengths,
        )
        schedule = _SCHEDULE._replace(steps=int(np.clip(len(cases) / 2, _SCHEDULE.steps, 3000)))
        fitted = self.trainer.fit(
            cases, REGULARISATIONS, schedule, stage, job.floors(targets, answers)
        )
        net = fitted.network(Graph(**{INPUT: cases.x.shape[1]}), INPUT, self.trainer.engine)
        schema = Schema("sequences", columns, targets, self.request.sequence)
        if self.request.time:
            schema.order = self.request.time
            schema.order_is_date = table[schema.order].kind == "date"
        return Model(schema, net, fitted.metrics)

    def trials(self, model: Model, held: Mask) -> list[Trial]:
        trials, chosen = self.shuffler(model, held)(None), self._chosen(held)
        x = pd.DataFrame(encode(model.schema.inputs, self.table)).groupby(self.sequence).mean()
        seen, unseen = self.answers.take(~chosen), self.answers.take(chosen)
        means = x.to_numpy()
        rows.add_baselines(
            trials, seen, means[~chosen], unseen, means[chosen], self.groups[~chosen]
        )
        for trial in trials:
            trial.baselines["linear model of means"] = trial.baselines.pop("linear model")
        return trials

    def shuffler(self, model: Model, held: Mask) -> Callable[[str | None], list[Trial]]:
        x, chosen = encode(model.schema.inputs, self.table.take(held)), self._chosen(held)
        spans, lengths = job.spans(model.schema.inputs), self.lengths[chosen]
        ends = np.cumsum(lengths)

        def trials(name: str | None) -> list[Trial]:
            mixed = job.shuffled(x, spans.get(name or ""), self.trainer.seed)
            outputs: Array = run(model.net, mixed, ends - lengths, lengths)[OUTPUT][ends - 1]
            return job.trials_of(model.schema.targets, self.answers.take(chosen), outputs)

        return trials

    def _chosen(self, marked: Mask) -> Mask:
        return marked[np.cumsum(self.lengths) - 1]


def _answer_rows(table: Table, name: str, sequence: NDArray[np.intp]) -> NDArray[np.intp]:
    """For each sequence, a row where its target is filled, or -1."""
    filled, labels = np.flatnonzero(~table.blanks(name)), table.labels(name)
    values = table.values(name)
    found = np.full(sequence[-1] + 1, -1)
    found[sequence[filled]] = filled
    if (differs := values[filled] != values[found[sequence[filled]]]).any():
        row = filled[differs.argmax()]
        raise InputError(
            f"{table[name].where(table.rows[row])} is {labels[row]!r}, but its sequence ends with "
            f"{labels[found[sequence[row]]]!r}. A sequence has one answer. To forecast several "
            "series, use --time with --series."
        )
    return found


def _answers(table: Table, names: list[str], answer_rows: NDArray[np.intp]) -> Table:
    """The targets, with one row for each sequence."""
    cells = {
        name: np.append(table.labels(name), "")[indices]
        for name, indices in zip(names, answer_rows.T, strict=True)
    }
    kinds = {name: Profile(table[name].kind) for name in names}
    return Table.from_frame(pd.DataFrame(cells)).read_as(kinds)

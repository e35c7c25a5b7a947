"""Forecasts. The ensemble learns from what a History node shows it at each step."""

import dataclasses
from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rspn.errors import InputError
from rspn.tables import Schema, Table
from rspn.tables.answers import forecast_inputs, run
from rspn.tables.columns.cells import Array, Mask
from rspn.tables.columns.encodings import Date, Input, Target
from rspn.tables.columns.learning import learn_amount, learn_number
from rspn.tables.schema import OUTPUT
from rspn.tabular import job, splits
from rspn.tabular.history import timeline_for
from rspn.tabular.job import Job, Model, Trial
from rspn.tabular.lookback import Lookback
from rspn.tabular.naive import forecast_baselines
from rspn.tabular.request import Request
from rspn.tabular.seasons import calendar_periods, seasons_of
from rspn.tabular.task import Cases, Regularisation
from rspn.tabular.trainer import EnsembleTrainer, Schedule

REGULARISATIONS = (
    Regularisation("weak", 0.005, 0.05),
    Regularisation("strong", 0.02, 0.2, noise=0.3),
)
_MOST_ANSWERS = 20_000_000


class Forecasts(Job):
    """`table` is the timeline: one row a step, series by series."""

    def __init__(self, table: Table, request: Request, trainer: EnsembleTrainer) -> None:
        super().__init__(table, request, trainer)
        self.line = line = timeline_for(table, request, self.names)
        self.clock, self.horizon, self.names = line.clock, line.horizon, line.drivers
        self.notes += line.notes
        self.table, self.times = line.table(), line.times
        self.age = np.arange(len(self.table)) - line.starts[line.series]
        """How many steps of its series lie before each row."""
        self.past = self.age < line.lengths[line.series]
        if line.lengths.max() < self.horizon + 4:
            raise InputError(
                f"A horizon of {self.horizon} needs a history of at least {self.horizon + 4} "
                f"steps, and {self.clock.name!r} has {line.lengths.max()}."
            )
        if len(self.table) * self.horizon * len(request.target) > _MOST_ANSWERS:
            raise InputError(
                f"Steps × horizon × targets may be up to {_MOST_ANSWERS:,}. Drop the oldest rows."
            )
        self.held = self._latest_rows()

    def learn(self, rows: Mask, stage: str) -> Model:
        rows, request, trainer = rows & self.past, self.request, self.trainer
        table = self.table.take(rows)
        targets: list[Target] = [learn_amount(table, name) for name in request.target]
        values = job.wanted_outputs(targets, self.table)[0]
        values[~rows] = np.nan
        schema = self._schema(table, targets, int(self.age[rows].max()) + 1)
        x = forecast_inputs(schema, self.table)

        each = [self._each_series(column, rows) for column in values.T]
        lookback = Lookback(schema, each, self.names + self.line.known)
        memory = lookback.graph().build(engine=trainer.engine).double()
        shown = run(memory, x, self.line.starts, self.line.lengths)
        trainer.engines.add(memory.engine_used)
        cases = self._cases(shown, lookback.transformed(values), max(lookback.lags))
        floors = job.floors(targets, table)
        floors[lookback.raised] = job.NO_FLOOR  # undoing the power keeps these above 0
        # Every step of a history is a row of the workbook, so a short one gets narrow layers.
        widest = int(np.clip(len(cases) / 100, 16, 256))
        fitted = trainer.fit(
            cases, REGULARISATIONS, _schedule(len(cases)), stage, floors, widest=widest
        )
        scaling = {"anchor": "history.value", "scale": "history.scale"}
        surprise = lookback.surprise(fitted.design.members, fitted.usual_residuals)
        net = fitted.network(
            lookback.graph(),
            "history.features",
            trainer.engine,
            lookback.undoing(),
            surprise,
            **scaling,
        )
        return Model(schema, net, fitted.metrics)

    def trials(self, model: Model, held: Mask) -> list[Trial]:
        trials = self.shuffler(model, held)(None)
        origins, ahead, asked = self._questions(held)
        for trial in trials:
            values = self.table.numbers(trial.target.name)
            filled = ~np.isnan(values[asked])
            seasons = seasons_of(self.clock, self._each_series(values, ~held & self.past))
            plain = forecast_baselines(values, self.age, ~held & self.past, seasons, origins, ahead)
            trial.baselines = {name: answers[filled] for name, answers in plain.items()}
            trial.rows, trial.ahead = asked[filled], ahead[filled]
        return trials

    def shuffler(self, model: Model, held: Mask) -> Callable[[str | None], list[Trial]]:
        schema, (origins, ahead, asked) = model.schema, self._questions(held)
        net = model.net.double()

        def trials(name: str | None) -> list[Trial]:
            frame = self.line.frame
            if name is not None:
                mixed = frame[name].sample(frac=1, random_state=self.trainer.seed).to_numpy()
                frame = frame.assign(**{name: mixed})
            x = forecast_inputs(schema, self.table if name is None else self.line.table(frame))
            outputs = run(net, x, self.line.starts, self.line.lengths)[OUTPUT]
            blocks = outputs.reshape(len(x), self.horizon, -1)[origins, ahead - 1]
            return job.trials_of(schema.targets, self.table.take(asked), blocks)

        return trials

    def _latest_rows(self) -> Mask | None:
        times = np.unique(self.times[self.past])
        if self.request.split:
            marked = splits.marked_test(self.table, self.request.split)
            firsts = pd.Series(np.where(marked, self.times, np.inf)).groupby(self.line.series)
            held = self.times >= firsts.transform("min").to_numpy()
            if (held & ~marked & ~self.table.blanks(self.request.split)).any():
                raise InputError("In a forecast, the rows marked 'test' must be the latest ones.")
        else:
            held = self.times >= times[-max(1, len(times) // splits.HELD_SHARE)]
        enough = len(times) >= splits.FEWEST_TO_SCORE or self.request.split
        if not enough or self.age[~held & self.past].max(initial=0) < self.horizon + 4:
            return None
        return held if len(self._questions(held)[0]) else None

    def _questions(self, held: Mask) -> tuple[NDArray[np.intp], ...]:
        """Each forecast to score: its origin, its steps ahead, and the row that it is for.

        No origin lies before the last row that was learned from.
        """
        ahead = np.arange(1, self.horizon + 1)
        scored = held & self.past
        origins = np.flatnonzero(np.roll(scored, -1) & self.past)
        rows, steps = np.nonzero(scored[origins[:, None] + ahead])
        return origins[rows], ahead[steps], origins[rows] + ahead[steps]

    def _each_series(self, values: Array, rows: Mask) -> list[Array]:
        return np.split(values[rows], np.flatnonzero(np.diff(self.line.series[rows])) + 1)

    def _schema(self, table: Table, targets: list[Target], steps: int) -> Schema:
        own = [dataclasses.replace(learn_number(table, t.name), marks_blank=True) for t in targets]
        inputs: list[Input] = [*own, *job.plain_inputs(table, self.names + self.line.known)]
        if periods := calendar_periods(self.clock, steps):
            inputs.append(Date(self.clock.name, 0.0, 1.0, 0.0, 0.0, periods, trend=False))
        if self.request.series:
            inputs += job.plain_inputs(table, [self.request.series])
        known = [column for column in inputs if column.name in self.line.known]
        return Schema(
            "forecast", inputs, targets, self.request.series, self.clock, self.horizon, known
        )

    def _cases(self, shown: dict[str, Array], values: Array, longest_lag: int) -> Cases:
        ahead = np.stack([np.roll(values, -step, 0) for step in range(1, self.horizon + 1)], 1)
        ahead[~self.past] = np.nan
        answered = ~np.isnan(ahead).all((1, 2))
        # The first steps of a series have a made-up past. Skip them if enough are left.
        warm = self.age >= min(longest_lag, np.median(self.age[answered]) // 2)
        rows = np.flatnonzero(answered & warm)
        value, scale = shown["history.value"][rows], shown["history.scale"][rows]
        amounts = (ahead[rows] - value[:, None]) / scale[:, None]
        # Errors count in a series' own units, not in those of its scale at the time.
        usual = pd.DataFrame(scale).groupby(self.line.series[rows]).transform("mean").to_numpy()
        weights = np.square(scale / usual).min(1)
        blocks = pd.Series(self.times[rows]).rank(method="dense").to_numpy() - 1
        folds = (blocks * 2 * self.trainer.folds // (blocks.max() + 1)).astype(np.intp)
        folds = folds % self.trainer.folds
        return Cases(
            shown["history.features"][rows].astype(np.float32),
            amounts.reshape(len(rows), -1),
            np.zeros((len(rows), 0), np.intp),
            [0] * values.shape[1],
            folds,
            weights / weights.mean(),
        )


def _schedule(cases: int) -> Schedule:
    return Schedule(int(np.clip(cases / 4, 300, 4000)), 128 if cases < 20_000 else 256, 0.01)

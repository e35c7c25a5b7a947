"""The job of forecasting: which steps to learn from, and which to be scored on."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from rspn.errors import InputError
from rspn.tables import Schema, Table
from rspn.tables.answers import forecast_inputs, run
from rspn.tables.columns.cells import Mask
from rspn.tables.columns.encodings import Amount, Category, Date, Input, Number, Target
from rspn.tables.columns.learning import learn_number
from rspn.tables.schema import OUTPUT
from rspn.tabular import job, splits
from rspn.tabular.forecasting.baselines import forecast_baselines
from rspn.tabular.forecasting.forecaster import Fitting, Forecaster
from rspn.tabular.forecasting.panel import Panel, Rows
from rspn.tabular.forecasting.seasons import calendar_periods
from rspn.tabular.history import timeline_for
from rspn.tabular.job import Job, Model, Trial
from rspn.tabular.privacy import PEOPLE, why_private
from rspn.tabular.request import Request
from rspn.tabular.trainer import EnsembleTrainer

_MOST_NUMBERS = 200_000_000
_MOST_SCORED = 1_000_000
_FEWEST_TO_LEARN = 6


class Forecasts(Job):
    """`table` is the timeline: one row a step, series by series."""

    def __init__(self, table: Table, request: Request, trainer: EnsembleTrainer) -> None:
        super().__init__(table, request, trainer)
        self.line = line = timeline_for(table, request, self.names)
        self.clock, self.horizon, self.names = line.clock, line.horizon, line.drivers
        self.notes += line.notes
        self.keeps_names = not (request.series and why_private(table, request.series, []))
        """Whether a run, which gets shared, may list the series."""
        self.notes += self._on_privacy()
        self.table, self.times = line.table(), line.times
        self.age = np.arange(len(self.table)) - line.starts[line.series]
        """How many steps of its series lie before each row."""
        self.past = self.age < line.lengths[line.series]
        if len(self.table) * self.horizon * (len(request.target) + len(line.known)) > _MOST_NUMBERS:
            raise InputError(
                f"Steps × horizon × (targets + known drivers) may be up to {_MOST_NUMBERS:,}. "
                "Drop the oldest rows."
            )
        self.held = self._latest_rows()

    def learn(self, rows: Mask, stage: str) -> Forecaster:
        rows, line = rows & self.past, self.line
        lengths = np.bincount(line.series[rows], minlength=len(line.starts))
        numbers = np.flatnonzero(lengths)
        panel = Panel(numbers, line.starts[numbers], lengths[numbers])
        schema = self._schema(self.table.take(rows), int(lengths.max()))
        x = forecast_inputs(schema, self.table)[panel.rows]
        fitting = Fitting(schema, panel, x, self.times[panel.rows], self.trainer)
        return fitting.forecaster(self._names(panel), stage)

    def trials(self, model: Model, held: Mask) -> list[Trial]:
        assert isinstance(model, Forecaster)
        trials = self.shuffler(model, held)(None)
        origins, ahead, asked = self._questions(held)
        for trial in trials:
            values, seasons = self.table.numbers(trial.target.name), model.cycles[trial.target.name]
            filled = ~np.isnan(values[asked])
            plain = forecast_baselines(values, self.age, ~held & self.past, seasons, origins, ahead)
            trial.baselines = {name: answers[filled] for name, answers in plain.items()}
            trial.rows, trial.ahead = asked[filled], ahead[filled]
        return trials

    def shuffler(self, model: Model, held: Mask) -> Callable[[str | None], list[Trial]]:
        schema, line, (origins, ahead, asked) = model.schema, self.line, self._questions(held)
        wanted, indices = np.unique(origins, return_inverse=True)

        def trials(name: str | None) -> list[Trial]:
            frame = line.frame
            if name is not None:
                mixed = frame[name].sample(frac=1, random_state=self.trainer.seed).to_numpy()
                frame = frame.assign(**{name: mixed})
            x = forecast_inputs(schema, self.table if name is None else line.table(frame))
            outputs = run(model.net, x, line.starts, line.lengths, wanted)[OUTPUT]
            blocks = outputs.reshape(len(wanted), self.horizon, -1)[indices, ahead - 1]
            return job.trials_of(schema.targets, self.table.take(asked), blocks)

        return trials

    def _on_privacy(self) -> list[str]:
        notes = [
            f"The run lists the values of {name!r}, since it is --known, though {why}."
            for name in self.request.known
            if (why := why_private(self.source, name, []))
        ]
        if not self.keeps_names:
            notes.append(
                f"The series share their weights, and the run lists no {self.request.series!r}: "
                f"{PEOPLE}. --category keeps it."
            )
        return notes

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
        if not enough or self.age[~held & self.past].max(initial=0) < _FEWEST_TO_LEARN:
            return None
        return held if len(self._questions(held)[0]) else None

    def _questions(self, held: Mask) -> tuple[Rows, ...]:
        """Each forecast to score: its origin, its steps ahead, and the row that it is for.

        No origin lies before the last row that was learned from.
        """
        ahead = np.arange(1, self.horizon + 1)
        scored = held & self.past
        origins = np.flatnonzero(np.roll(scored, -1) & self.past)
        if len(origins) > (most := _MOST_SCORED // self.horizon):
            origins = np.sort(np.random.default_rng(0).choice(origins, most, replace=False))
        rows, steps = np.nonzero(scored[origins[:, None] + ahead])
        return origins[rows], ahead[steps], origins[rows] + ahead[steps]

    def _schema(self, table: Table, steps: int) -> Schema:
        own = [_target_input(table, name) for name in self.request.target]
        inputs: list[Input] = [*own, *job.plain_inputs(table, self.names + self.line.known)]
        if periods := calendar_periods(self.clock, steps):
            inputs.append(Date(self.clock.name, 0.0, 1.0, 0.0, 0.0, periods, trend=False))
        targets: list[Target] = [Amount(column.name, 0.0, column.scale) for column in own]
        known = [column for column in inputs if column.name in self.line.known]
        return Schema(
            "forecast", inputs, targets, self.request.series, self.clock, self.horizon, known
        )

    def _names(self, panel: Panel) -> Category | None:
        """Those of the series, if they differ and a shared run may list them."""
        key = self.request.series
        if key is None or len(panel) == 1 or not self.keeps_names:
            return None
        labels = self.table.take(panel.starts).labels(key).tolist()
        return Category(key, labels, holds=self.table[key].holds)


def _target_input(table: Table, name: str) -> Number:
    """The model is free of scale, so this keeps only a power of ten, and no value of the column."""
    column = learn_number(table, name)
    scale = 10.0 ** np.round(
        np.log10(np.hypot(column.center, column.scale * (column.low < column.high)) or 1)
    )
    return Number(column.name, 0.0, float(scale), marks_blank=True, step=column.step)

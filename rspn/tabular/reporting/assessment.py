"""Finding out how good a table's model is, on rows that it has not seen."""

import copy
import logging
from dataclasses import dataclass, field

import numpy as np

from rspn.errors import InputError
from rspn.tables.columns.cells import Mask
from rspn.tabular import scores
from rspn.tabular.job import Job, Model, Trial
from rspn.tabular.reporting.drivers import Driver, drivers_of
from rspn.tabular.reporting.leaks import Leak, find_leaks
from rspn.tabular.rows import Rows
from rspn.tabular.splits import FEWEST_TO_SCORE, HELD_SHARE

log = logging.getLogger(__name__)


@dataclass
class Assessment:
    """Each list of trials comes from a model of its own, and is empty if that was not needed."""

    trials: list[Trial] = field(default_factory=list)
    drivers: dict[str, list[Driver]] = field(default_factory=dict)
    """By target, for a model of rows. They come from the model without leaks, if there is one."""
    importances: dict[str, float] = field(default_factory=dict)
    """By shuffling, for the other models, which cannot mask a column."""
    leaks: list[Leak] = field(default_factory=list)
    without_leaks: list[Trial] = field(default_factory=list)
    dated_by: str | None = None
    latest: list[Trial] = field(default_factory=list)

    @property
    def metrics(self) -> dict[str, float]:
        return (
            scores.as_metrics(self.trials)
            | scores.as_metrics(self.without_leaks, "without_leaks_", baselines=False)
            | scores.as_metrics(self.latest, "latest_", baselines=False)
        )

    def keep_to(self, columns: list[str]) -> None:
        """Drop the drivers that the saved model, which has these columns, found to be no help.

        Beside a column that gives the target away, even the true drivers are none.
        """
        if self.leaks:
            return
        for name, drivers in self.drivers.items():
            kept = [driver for driver in drivers if set(driver.columns) & set(columns)]
            whole = sum(driver.share for driver in kept)
            self.drivers[name] = [driver._replace(share=driver.share / whole) for driver in kept]


def assess(job: Job) -> Assessment:
    found = Assessment()
    if job.held is None:
        return found
    log.info("Learning from some rows, to be scored on the others.")
    model = job.learn(~job.held, "held_out")
    found.trials = _answered(job.trials(model, job.held))
    if isinstance(job, Rows):
        _look_closer(job, model, job.held, found)
    else:
        used = [name for name in model.schema.columns if name in job.names + job.request.known]
        shuffler = job.shuffler(model, job.held)
        found.importances = scores.importances(lambda name: _answered(shuffler(name)), used)
    return found


def _look_closer(job: Rows, model: Model, held: Mask, found: Assessment) -> None:
    seen = job.table.take(~held)
    for name in job.request.target:
        found.leaks += find_leaks(seen, job.names, name, name in job.classed)
    dates = [name for name in job.names if job.table[name].kind == "date"]
    honest = copy.copy(job)
    honest.trainer, honest.notes = copy.copy(job.trainer), []
    honest.names = [n for n in job.names if not any(n in leak.columns for leak in found.leaks)]
    if not honest.names:
        return
    if found.leaks:
        log.info("Learning without the columns that give the target away.")
        if not (without := _if_possible(honest, ~held, "without_leaks")):
            return
        model = without
        found.without_leaks = _answered(honest.trials(model, held))
    found.drivers = drivers_of(model, seen, job.table.take(held))
    if dates:
        found.dated_by = min(dates, key=lambda name: job.table.blanks(name).sum())
        days = job.table.days(found.dated_by)
        latest = days > np.nanquantile(days, 1 - 1 / HELD_SHARE)
        if latest.sum() * HELD_SHARE >= FEWEST_TO_SCORE:
            log.info("Learning from the earlier rows, to be scored on the latest.")
            if earlier := _if_possible(honest, ~latest, "latest"):
                found.latest = _answered(honest.trials(earlier, latest))


def _if_possible(job: Rows, rows: Mask, stage: str) -> Model | None:
    """Some rows or columns may leave nothing to learn from, where the whole table does not."""
    try:
        return job.learn(rows, stage)
    except InputError as error:
        log.info("That is not possible. %s", error)
        return None


def _answered(trials: list[Trial]) -> list[Trial]:
    return [trial for trial in trials if len(trial.truth)]

"""`rspn.fit`: from a table to a run folder with a report."""

import copy
import dataclasses
import functools
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from rspn.errors import InputError
from rspn.files import PathLike, write_bytes
from rspn.runs import Run, store
from rspn.runs.folder import HISTORY, check_folder
from rspn.runs.store import PICTURE, REPORT
from rspn.tables import read_table
from rspn.tables.options import Names, ReadOptions, listed
from rspn.tables.sources import source_files
from rspn.tabular.forecasting import Forecasts
from rspn.tabular.history import in_long_form
from rspn.tabular.job import Job, Model
from rspn.tabular.reporting.assessment import Assessment, assess
from rspn.tabular.reporting.outlook import draw_outlook
from rspn.tabular.reporting.pictures import draw
from rspn.tabular.reporting.report import report
from rspn.tabular.reporting.series import summary_of
from rspn.tabular.reporting.summary import summary
from rspn.tabular.request import Request
from rspn.tabular.rows import Rows
from rspn.tabular.sequences import Sequences
from rspn.tabular.trainer import EnsembleTrainer
from rspn.threads import one_blas_thread
from rspn.training import compose
from rspn.training.claim import claimed, folder_for
from rspn.training.config import Config
from rspn.training.distributed.team import current_team, together
from rspn.training.monitoring.monitor import monitoring
from rspn.training.monitoring.picture import draw as draw_graph

log = logging.getLogger(__name__)

JOBS: dict[str, type[Job]] = {"rows": Rows, "sequences": Sequences, "forecast": Forecasts}


@together()
@one_blas_thread()
def fit(
    data: pd.DataFrame | PathLike,
    target: Names = (),
    *,
    out: PathLike | None = None,
    task: str | None = None,
    time: Names = (),
    horizon: int | None = None,
    series: str | None = None,
    known: Names = (),
    every: str | None = None,
    combine: str | None = None,
    holidays: str | None = None,
    sequence: str | None = None,
    group: str | None = None,
    split: str | None = None,
    overwrite: bool = False,
    overrides: Sequence[str] = (),
    **keywords: Any,
) -> Run:
    """Learn to predict columns of a table, and save a run folder with a report.

    Args:
        data: A DataFrame, a file or a database's URL.
        target: The column or columns to predict. Not needed if periods run across the top.
        out: The run folder.
        task: "regression" or "classification", instead of the automatic choice.
        time: The column to forecast along, or two, such as a year and a month.
        horizon: How many steps to forecast.
        series: The column in which each value is a series of its own.
        known: Drivers whose future is known.
        every: A forecast's step: "hour", "day", "week", "month", "quarter" or "year".
        combine: How the rows of one step make its value: "sum", "mean" or "last".
        holidays: The country whose public holidays drive a forecast, such as "US" or "US-CA".
        sequence: Rows that share this column's value have one answer.
        group: Rows that share this column's value are held out together.
        split: The column that marks the rows to hold out with "test".
        overwrite: Replace a run that is in `out`.
        overrides: Changes to the config, such as `["trainer.steps=200"]`.
        **keywords: Those of `rspn.tables.ReadOptions` say how to read the table. The others, such
            as `seed=1` or `model="tiny"`, change the config.

    Returns:
        The run, which can `predict`.
    """
    files = source_files(data) if isinstance(data, str | os.PathLike) else []
    reading, settings = ReadOptions.among(keywords)
    config = table_config([*overrides, *(f"{name}={value}" for name, value in settings.items())])
    resume = config["resume"] is True
    folder = folder_for(out, resume)
    if current_team().leads:
        check_folder(folder, overwrite=overwrite or resume, inputs=files)
    if len(times := listed(time)) > 2:
        raise InputError("Give --time once, or twice, as for a year and a month.")
    request = Request(
        listed(target),
        task,
        times[0] if times else None,
        horizon,
        series,
        listed(known),
        sequence,
        group,
        split,
        times[1] if times[1:] else None,
        every,
        combine,
        holidays,
    )
    table = read_table(data, wanted=request.named, **reading.keywords)
    table, request = in_long_form(table, request)
    request = request.checked(table)
    trainer = EnsembleTrainer(config)
    job = JOBS[request.job](table, request, trainer)
    job.notes[:0] = table.notes
    config["task"] = {
        "type": "table",
        **dataclasses.asdict(request),
        "horizon": horizon and int(horizon),
    }

    with claimed(folder, config, overwrite, files) as draft:
        trainer.history = draft and draft / HISTORY
        found = assess(job)
        log.info("Learning from all rows.")
        model = job.learn_all(".")
        metrics = model.metrics | {f"test/{name}": v for name, v in found.metrics.items()}
        run = Run(model.net, folder, config, metrics, model.schema.to_json(), trainer.engine_used)
        if isinstance(job, Rows):
            found.keep_to(model.schema.columns)
            run.summary = summary(found)
        elif isinstance(job, Forecasts):
            run.summary = summary_of(job, found.trials)
        if draft:
            store.write(run, draft)
            write_bytes(draft / REPORT, report(job, model, found).encode())
            _illustrate(job, model, found, draft)
    if draft and not (found.trials or isinstance(job, Forecasts)):
        (folder / PICTURE).unlink(missing_ok=True)  # of a run that this one replaced
    return run


def table_config(overrides: Sequence[str]) -> Config:
    return copy.deepcopy(_composed(tuple(overrides)))


@functools.lru_cache(16)
def _composed(overrides: tuple[str, ...]) -> Config:
    """Kept, since a cross-validation asks for the same config again and again."""
    given = {override.partition("=")[0] for override in overrides}
    usual = {"trainer": "table", "model": "medium"}
    return compose([*(f"{k}={v}" for k, v in usual.items() if k not in given), *overrides])


def _illustrate(job: Job, model: Model, found: Assessment, draft: Path) -> None:
    step = model.metrics["train/steps"]
    with monitoring(draft / HISTORY, 0) as monitor:
        monitor.picture("graph", draw_graph(model.net, "png"), 0)
        if isinstance(job, Forecasts):
            # It shows the history, so it stays in the one file that its owner is told to leave out.
            write_bytes(draft / PICTURE, draw_outlook(job, model, found.trials))
        elif found.trials:
            png = draw(found.trials, found.drivers)
            write_bytes(draft / PICTURE, png)
            monitor.picture("held_out", png, step)
        monitor.scalars("test", found.metrics, step)

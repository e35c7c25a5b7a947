"""A Creativity Machine as a run, which `rspn export` turns into a sheet."""

import dataclasses
from typing import Any

from torch import Tensor

from databots.inventing.inventor import Inventor
from databots.inventing.search import BOLD
from databots.inventing.study import Study
from rspn.files import PathLike
from rspn.graph import register
from rspn.runs import Run, save
from rspn.training import Task


@register("databots.invention")
class InventionTask(Task):
    """Its run's encodings have the `cue` and `situation` from which the machine starts."""

    @staticmethod
    def sheet_columns(run: Run) -> Any:
        from databots.inventing.sheet import IdeaColumns

        return IdeaColumns(run)


def save_machine(
    study: Study, inventor: Inventor, cue: Tensor, path: PathLike, overwrite: bool
) -> None:
    """The cue is an idea, and so is the fallback, since a shared run should hold no known row."""
    inventor.legal.home = cue.clone()
    encodings = {
        "own_columns": True,
        "choices": [dataclasses.asdict(choice) for choice in study.choices],
        "results": [dataclasses.asdict(result) for result in study.results],
        "needs": inventor.verdict.needs,
        "cue": cue.tolist(),
        "situation": [BOLD] + [0.0] * (inventor.situation_size - 1),
    }
    config = {"task": {"type": "databots.invention"}}
    save(inventor.machine, path, overwrite=overwrite, config=config, encodings=encodings)

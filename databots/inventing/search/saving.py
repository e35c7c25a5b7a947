"""A Creativity Machine as a run, which `rspn export` turns into a sheet."""

from dataclasses import asdict
from typing import Any

from databots.inventing.search.proposing import Proposal
from databots.inventing.spec import Problem
from rspn.files import PathLike
from rspn.graph import register
from rspn.runs import Run, save
from rspn.training import Task

_TASK = "databots.inventor"


@register(_TASK)
class InventorTask(Task):
    """Its run's encodings have the `cue` and `situation` from which the machine starts."""

    @staticmethod
    def sheet_columns(run: Run) -> Any:
        from databots.inventing.search.sheet import IdeaColumns

        return IdeaColumns(run)


def save_machine(problem: Problem, proposal: Proposal, path: PathLike, overwrite: bool) -> None:
    """It starts from the first idea, since a shared run should hold no known row."""
    encodings = {
        "own_columns": True,
        "choices": [*map(asdict, problem.space.variables)],
        "results": [*map(asdict, problem.results)],
        "needs": [aim.text for aim in problem.needs],
        "cue": proposal.designs[0].tolist(),
        "situation": proposal.situation.tolist(),
    }
    config = {"task": {"type": _TASK}}
    save(proposal.machine, path, overwrite=overwrite, config=config, encodings=encodings)

"""`databots.invent`: from a table to a batch of ideas."""

import logging
import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import torch

from databots.inventing.report import files, summary
from databots.inventing.report.batch import Batch
from databots.inventing.search import propose, save_machine
from databots.inventing.spec import FEWEST_ROWS, Problem, Request, Settings, Texts
from rspn.errors import InputError
from rspn.files import PICTURE_ENDINGS, PathLike
from rspn.network import Network
from rspn.notebook import as_html
from rspn.runs import seeded
from rspn.tables import check_outputs, listed, read_table
from rspn.threads import one_blas_thread

MAX_COUNT = 1000
_log = logging.getLogger(__name__)


@dataclass
class Invention:
    """New rows worth trying. In a notebook it shows its summary and its picture.

    Attributes:
        ideas: The new rows with their predictions, those likeliest to be best first.
        machine: The Creativity Machine, or None for a first batch.
        rules: What the table follows without stating it, and every idea keeps.
        notes: The lines that the command prints before the ideas.
        best: The best known row for each goal, under its name in the table.
        comparison: Those rows and then the ideas, as the text that the command prints.
    """

    ideas: pd.DataFrame
    machine: Network | None
    rules: list[str]
    notes: list[str]
    best: pd.DataFrame
    comparison: pd.DataFrame
    _batch: Batch = field(repr=False, compare=False)

    def _repr_html_(self) -> str:
        parts = "\n".join(self.notes), self.comparison, files.picture_of(self._batch)
        return as_html("New rows worth trying", *parts)


@one_blas_thread()
def invent(
    data: pd.DataFrame | PathLike,
    *,
    minimize: Texts = (),
    maximize: Texts = (),
    match: Settings = (),
    require: Texts = (),
    outcome: Texts = (),
    choice: Texts = (),
    fix: Settings = (),
    bound: Settings = (),
    count: int = 32,
    seed: int = 0,
    out: PathLike | None = None,
    picture: PathLike | None = None,
    save: PathLike | None = None,
    overwrite: bool = False,
    shares: Sequence[Any] | None = None,
    tell: Callable[[str], Any] = _log.info,
    **reading: Any,
) -> Invention:
    """Propose new rows worth trying, from a table of past designs and their results.

    Args:
        data: A DataFrame, a file or a database's URL. With too few rows to learn from, the ideas
            are a space-filling first batch.
        minimize: Columns, or formulas of columns such as "2*steel + glue", to make small.
        maximize: The same, to make large.
        match: The same, each with a value to aim at: {"pH": 7} or "pH=7".
        require: Comparisons such as "stress<=300", "water/cement<0.5" or "safe=yes".
        outcome: Columns that are results, whatever they look like. They are predicted.
        choice: Columns that are set and not measured, though a goal or requirement names them.
        fix: A value for each of some choices: {"age": 28} or "age=28".
        bound: A range for each of some choices: {"width": (1, 5)} or "width=1:5". A third
            number is its step.
        count: How many ideas, up to 1,000.
        seed: The same seed gives the same ideas.
        out: A .csv or .xlsx file for the ideas.
        picture: A .png, .svg or .pdf file for the picture.
        save: A folder for the machine, as a run.
        overwrite: Whether to replace outputs that exist.
        shares: Lists of row positions. The first teaches the imaginer, and each other one
            teaches critics of its own.
        tell: Is given each of the notes as soon as it is known.
        **reading: The fields of `rspn.tables.ReadOptions`, such as `sheet` and `ignore`.

    Returns:
        The ideas, the best known row, and what was found on the way.
    """
    if not isinstance(count, numbers.Integral) or not 1 <= count <= MAX_COUNT:
        raise InputError(
            f"The count should be a whole number from 1 to {MAX_COUNT:,}, got {count}."
        )
    if not isinstance(seed, numbers.Integral) or seed < 0:
        raise InputError(f"The seed should be a whole number, 0 or more, got {seed}.")
    outputs = (out, [".csv", ".xlsx"]), (picture, PICTURE_ENDINGS)
    check_outputs(*outputs, run=save, sources=[data], overwrite=overwrite)
    minimize, maximize, outcome = listed(minimize), listed(maximize), listed(outcome)
    table = read_table(data, wanted=minimize + maximize + outcome, may_be_empty=True, **reading)
    for line in table.notes:
        _log.info(line)
    request = Request(table, minimize, maximize, match, require, outcome, choice, fix, bound)
    with seeded(seed):
        problem = Problem(table, request)
        if save is not None and not problem.is_learnable:
            raise InputError(
                f"There is no machine to --save until {FEWEST_ROWS} rows are measured."
            )
        for line in (notes := summary.as_read(problem)):
            tell(line)
        masks = shares and [torch.from_numpy(np.isin(problem.rows, share)) for share in shares]
        proposal = propose(problem, count, masks or None) if problem.is_learnable else None
        designs = proposal.designs if proposal else problem.space.sample(count, problem.designs)
    if not len(designs):
        raise InputError(
            "Every design that the choices allow is in the table already. Give one a wider range, "
            "or finer steps, with --bound COL=LO:HI:STEP."
        )
    batch = Batch(
        problem, designs, proposal, data.index if isinstance(data, pd.DataFrame) else None
    )
    summary.refuse_if_hopeless(batch)
    for line in summary.as_found(batch, count):
        notes.append(line)
        tell(line)
    if picture is not None:
        files.write_picture(batch, picture)
    if out is not None:
        files.write_ideas(batch, notes, out)
    if save is not None and proposal:
        save_machine(problem, proposal, save, overwrite)
    machine = proposal.machine if proposal else None
    return Invention(
        batch.ideas,
        machine,
        problem.rules,
        notes,
        batch.best_rows(),
        summary.comparison(batch),
        batch,
    )

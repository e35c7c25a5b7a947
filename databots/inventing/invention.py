"""`databots.invent`: from a table to a batch of ideas."""

import logging
import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch

from databots.inventing import outputs
from databots.inventing.binding import why_unmet
from databots.inventing.choices import as_frame
from databots.inventing.critic import VIEWS
from databots.inventing.inventor import Inventor
from databots.inventing.picking import Batch
from databots.inventing.request import Settings, Texts, listed, read_request
from databots.inventing.search import BOLD, search
from databots.inventing.study import Study
from rspn.errors import InputError
from rspn.files import PICTURE_ENDINGS, PathLike
from rspn.network import Network
from rspn.runs import seeded
from rspn.tables import check_outputs, read_table

MAX_COUNT = 1000
_log = logging.getLogger(__name__)


@dataclass
class Invention:
    """`ideas` has the new rows, best first. `notes` says what was chosen and found on the way."""

    ideas: pd.DataFrame
    machine: Network
    rules: list[str]
    notes: list[str]


def invent(
    data: pd.DataFrame | PathLike,
    *,
    minimize: Texts = (),
    maximize: Texts = (),
    require: Texts = (),
    outcome: Texts = (),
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
    """Propose `count` new rows from a DataFrame, a file or a database's URL.

    `require` has texts such as "stress<=300". `fix` maps columns to values, and `bound` to
    (low, high). `out` is a .csv or .xlsx file, `picture` an image and `save` a run folder.
    `reading` is as in `rspn.tables.ReadOptions`. `tell` gets each note at once.

    `shares` are lists of row positions. The first teaches the imaginer, and each other one
    teaches critics of its own.
    """
    if not isinstance(count, numbers.Integral) or not 1 <= count <= MAX_COUNT:
        raise InputError(
            f"The count should be a whole number from 1 to {MAX_COUNT:,}, got {count}."
        )
    if not isinstance(seed, numbers.Integral) or seed < 0:
        raise InputError(f"The seed should be a whole number, 0 or more, got {seed}.")
    files = (out, [".csv", ".xlsx"]), (picture, PICTURE_ENDINGS)
    check_outputs(*files, run=save, sources=[data], overwrite=overwrite)
    minimize, maximize, outcome = listed(minimize), listed(maximize), listed(outcome)
    table = read_table(data, wanted=[*minimize, *maximize, *outcome], **reading)
    for line in table.notes:
        _log.info(line)
    request = read_request(table, minimize, maximize, require, outcome, fix, bound)
    study = Study(table, request, data.index if isinstance(data, pd.DataFrame) else None)
    notes: list[str] = []

    def note(lines: list[str]) -> None:
        notes.extend(lines)
        for line in lines:
            tell(line)

    note(study.describe())
    with seeded(seed), torch.no_grad():
        inventor = study.learn(shares)
        rules = [rule.text for rule in study.rules]
        note(["Rules that the table follows:"] * bool(rules) + [f"  {rule}" for rule in rules])
        note(["Critics, on rows that they had not seen:", *(f"  {x}" for x in study.accuracy)])
        batch = Batch(inventor, search(inventor, count))
        if not len(batch.designs):
            raise InputError(why_unmet(inventor, study.results))
        if not (picked := batch.pick(count)):
            raise InputError("Every design that meets the requirements is in the table already.")
        note(_warnings(study, batch, picked, count))
        designs = batch.designs[picked]
        ideas = _ideas(study, inventor, designs)
        outputs.write(study, inventor, designs, ideas, notes, out, picture, save, overwrite)
    return Invention(ideas, inventor.machine, rules, notes)


def _warnings(study: Study, batch: Batch, picked: list[int], count: int) -> list[str]:
    lines = []
    if len(picked) < count:
        lines.append(f"Found only {len(picked)} distinct new rows that will do, not {count}.")
    if narrow := int((~batch.met[BOLD][picked]).sum()):
        lines.append(f"{narrow} ideas meet a requirement by less than the critics' own error.")
    if len(study.goals) == 1 and study.good.any() and batch.predicted[picked].max() <= 0:
        lines.append("No idea is predicted to beat the best known row.")
    if edges := study.at_edges(batch.designs[picked[0]].numpy()):
        lines.append(
            f"The first idea is at the table's edge in {', '.join(edges)}. --bound can widen it."
        )
    return lines


def _ideas(study: Study, inventor: Inventor, designs: torch.Tensor) -> pd.DataFrame:
    views = inventor.views(designs, 0.0).unflatten(1, (-1, len(VIEWS))).numpy()
    told = {k: x for result in study.results for k, x in result.columns(views).items()}
    told = {name: told[name] for name in sorted(told, key=lambda x: not x.startswith("predicted"))}
    novelty, nearest = (part.numpy() for part in inventor.nearest(designs))
    frame = pd.DataFrame(
        told | {"nearest_row": study.row_names(nearest), "novelty": novelty.round(4)}
    )
    for name in told:
        if frame[name].dtype == np.float64:
            frame[name] = [float(f"{value:.7g}") for value in frame[name]]
    return pd.concat([as_frame(study.choices, designs.numpy()), frame], axis=1)

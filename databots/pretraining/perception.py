"""Training the where and what nets on generated sheets."""

import copy
import itertools
import math
import random
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

import rspn
from databots.perception.layout import bounds_of
from databots.perception.nets import logits_of, what_graph, where_graph
from databots.perception.retina import RECEPTORS
from databots.perception.view import CLUES, view_of
from databots.pretraining.sheets.ordinary import Generated, generate
from databots.pretraining.sheets.traps import generate_trap
from databots.world import Area
from rspn.runs import seeded
from rspn.tables.layout import Role
from rspn.training import Optimiser

VALIDATION_SEEDS = range(1_000_000, 1_000_600)
"""The sheets on which the best weights are chosen. Training takes seeds from 0 up."""
_BATCH = 16
_VALIDATIONS = 10
_GRAPHS = {"where": where_graph, "what": what_graph}

Case = dict[str, Tensor]
Loss = Callable[[rspn.Network, Case], Tensor]


class Stage(NamedTuple):
    sources: list[Callable[[int], Generated]]
    """They take turns at the seeds."""
    seeds: range
    steps: int
    what_sheets: int
    what_steps: int
    rate: float


STAGES = (
    Stage([generate], range(20_000), 5000, 5000, 1000, 0.005),
    Stage([generate, generate, generate_trap], range(20_000, 32_000), 1500, 9000, 700, 0.002),
)


def case_of(seed: int, source: Callable[[int], Generated] = generate) -> Case:
    """A generated sheet's view and its true answers, each [channels, rows, columns]."""
    page, tables, roles = source(seed)
    view = view_of(page, Area(0, 0, *page.shape))
    rows, columns = view.rows, view.columns
    shown = np.zeros(view.cells.shape[1:], np.uint8)
    on_page = np.ix_(rows.shown, columns.shown)
    shown[np.ix_(rows.slots, columns.slots)] = roles[on_page]
    # A total that no sum, word or formula gives away would teach the net to guess.
    signs = view.clues[[CLUES.index("sum"), CLUES.index("total_word")]].any(0)
    signs |= view.cells[RECEPTORS.index("formula")] > 0
    shown[(shown == Role.TOTAL) & ~signs.any(1, keepdim=True).numpy()] = Role.DATA
    bounds = bounds_of([view.slots_of(table) for table in tables], view)
    # The what net must also cope with a range that a user drew around the titles and notes.
    loose = len(tables) == 1 and seed % 16 == 0
    given = bounds_of([(slice(0, -1), slice(0, -1))], view) if loose else bounds
    case = {"cells": view.cells, "clues": view.clues, "bounds": bounds, "given": given}
    case["roles"] = torch.from_numpy(shown[None])
    return {name: x.bfloat16() for name, x in case.items()}


def where_loss(net: rspn.Network, batch: Case) -> Tensor:
    logits = logits_of(net, cells=batch["cells"], clues=batch["clues"])
    losses = functional.binary_cross_entropy_with_logits(logits, batch["bounds"], reduction="none")
    return losses.sum((1, 2)).mean()


def what_loss(net: rspn.Network, batch: Case) -> Tensor:
    logits = logits_of(net, cells=batch["cells"], clues=batch["clues"], bounds=batch["given"])
    losses = functional.cross_entropy(logits, batch["roles"][:, 0].long(), reduction="none")
    filled = batch["cells"][:, 0]
    return (losses * filled / filled.sum(2, keepdim=True).clamp(1).sqrt()).sum((1, 2)).mean()


def batches(cases: list[Case]) -> Iterable[Case]:
    """One pass in random order. Sheets of like size go together, so that little is padding."""

    def size(case: Case) -> tuple[float, float]:
        _, rows, columns = case["cells"].shape
        return (columns + random.randrange(3)) // 2, rows + 4 * random.random()

    ordered = sorted(cases, key=size)
    starts = range(0, len(ordered), _BATCH)
    for start in random.sample(starts, len(starts)):
        group = ordered[start : start + _BATCH]
        rows, columns = np.max([case["cells"].shape[1:] for case in group], 0)
        batch = {
            name: torch.zeros(len(group), len(x), rows, columns) for name, x in group[0].items()
        }
        for place, case in enumerate(group):
            for name, x in case.items():
                batch[name][place, :, : x.shape[1], : x.shape[2]] = x
        yield batch


def train(
    net: rspn.Network, loss: Loss, cases: list[Case], held_out: list[Case], steps: int, rate: float
) -> float:
    """Leave `net` with the late weights that did best on `held_out`, and return that loss.

    `rspn.train` would do, but it takes windows of one size, most of which would be padding.
    """
    optimiser, validation = Optimiser(net, 1.0, 0.02, "soap"), list(batches(held_out))
    stream = (batch for _ in itertools.count() for batch in batches(cases))
    best, kept = math.inf, net.state_dict()
    for step, batch in zip(range(1, steps + 1), stream, strict=False):
        optimiser.drop_gradients()
        loss(net, batch).backward()
        optimiser.update(rate * min(step / 50, 1, 1.5 * (1 - step / steps) + 0.01))
        if (steps - step) % max(1, steps // _VALIDATIONS) == 0:
            with torch.no_grad():
                score = float(np.mean([loss(net, batch) for batch in validation]))
            print(f"step {step}: validation loss {score:.4f}", file=sys.stderr)
            if score < best and step > 0.8 * steps:  # before that, a good score is partly luck
                best, kept = score, copy.deepcopy(net.state_dict())
    net.load_state_dict(kept)
    return best


def train_stage(
    nets: dict[str, rspn.Network], stage: Stage, seed: int, validation: range
) -> dict[str, float]:
    """Train both nets, and return their validation losses. The what net needs less."""

    def cases_of(seeds: range) -> list[Case]:
        return [case_of(n, stage.sources[n % len(stage.sources)]) for n in seeds]

    cases, held_out = cases_of(stage.seeds), cases_of(validation)
    jobs = {
        "where": (where_loss, cases, stage.steps),
        "what": (what_loss, cases[: stage.what_sheets], stage.what_steps),
    }
    losses = {}
    for name, (loss, own, steps) in jobs.items():
        with seeded(seed):
            nets.setdefault(name, _GRAPHS[name]().build(engine="eager"))
            losses[name] = train(nets[name], loss, own, held_out, steps, stage.rate)
    return losses


def rebuild(
    out: Path, seed: int, stages: Sequence[Stage] = STAGES, validation: range = VALIDATION_SEEDS
) -> None:
    """Write the run folders `out`/where and `out`/what."""
    nets: dict[str, rspn.Network] = {}
    losses = [train_stage(nets, stage, seed, validation) for stage in stages][-1]
    for name, net in nets.items():
        metrics = {"train/validation_loss": losses[name]}
        rspn.save(net, out / name, overwrite=True, config={"seed": seed}, metrics=metrics)

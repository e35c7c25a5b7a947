"""Training the auditor's critic, imaginer and reader on generated workbooks."""

import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional

import rspn
from databots.auditing.evidence import EVIDENCE, MOST_RIVALS, Contest, contest_of
from databots.auditing.imaginer import Mover
from databots.auditing.nets import Auditor, is_offered
from databots.auditing.retina import SheetView, view_of
from databots.auditing.rivals.moves import MOVES, Moves, moves_of
from databots.auditing.traits import traits_of
from databots.pretraining.perception import Case, train
from databots.pretraining.workbooks.generate import Generated, generate
from rspn.runs import seeded
from rspn.training import Optimiser

_DROPPED = 0.06
"""The share of the evidence that is hidden in training, so that no net leans on one piece of it."""


class Plan(NamedTuple):
    """Seeds of generated sheets. The critic sees ideas for sheets that are new to the imaginer."""

    imaginer: range = range(100_000, 106_000)
    critic: range = range(4500)
    validation: range = range(1_000_000, 1_000_200)
    steps: tuple[int, int, int] = (1500, 2500, 1300)
    """Of the imaginer, the critic and the reader."""


class Example(NamedTuple):
    """For each cell with rivals: whether it is faulty, and which of them repair it."""

    view: SheetView
    evidence: Tensor
    is_faulty: Tensor
    repairs: Tensor


def examples(auditor: Auditor, seeds: Iterable[int]) -> list[Example]:
    found = []
    for generated in map(generate, seeds):
        contest = contest_of(generated.book, generated.sheet, auditor.ideas)
        if contest.indices:
            is_faulty = [generated.sheet.cell(index) in generated.true for index in contest.indices]
            labels = torch.tensor(is_faulty), torch.from_numpy(repairs_among(generated, contest))
            view = view_of(contest.sheet, torch.tensor(contest.indices))
            found.append(Example(view, torch.from_numpy(contest.evidence), *labels))
    return found


def repairs_among(generated: Generated, contest: Contest) -> np.ndarray:
    """A rival repairs a fault if it is the true formula, or gives the same value other than 0."""
    sheet, repairs = contest.sheet, np.zeros((len(contest.indices), MOST_RIVALS), bool)
    for row, index, rivals in zip(repairs, contest.indices, contest.rivals, strict=True):
        if true := generated.true.get(sheet.cell(index)):
            value = generated.book.value(sheet, sheet.cell(index), true)
            for slot, tried in enumerate(rivals):
                row[slot] = traits_of(tried.rival.formula).family == traits_of(true).family
                if isinstance(value, float) and isinstance(tried.value, float) and value:
                    row[slot] |= math.isclose(tried.value, value)
    return repairs


def train_imaginer(mover: Mover, seeds: range, steps: int) -> None:
    """It learns which move mends a reference, from the planted faults and not from the critic."""
    features, answers = [], []
    for generated in map(generate, seeds):
        for moves in moves_of(generated.sheet):
            features.append(torch.from_numpy(moves.features))
            answers += [_mending(generated, moves, x) for x in range(len(moves.indices))]
    inputs, targets = torch.cat(features), torch.tensor(answers)

    def loss(batch: Tensor) -> Tensor:
        return functional.cross_entropy(mover.logits(inputs[batch]), targets[batch])

    _descend(mover, loss, len(inputs), steps)


def _mending(generated: Generated, moves: Moves, reference: int) -> int:
    """The move that gives the true formula, or else the index after the last move."""
    true = generated.true.get(generated.sheet.cell(moves.indices[reference]))
    legal = np.flatnonzero(moves.features[reference].any(1)).tolist() if true else []
    return next((x for x in legal if moves.formula(reference, x) == true), len(MOVES))


def train_critic(critic: torch.nn.Module, cases: list[Example], steps: int) -> None:
    """It learns whether a rival is a repair."""
    evidence = torch.cat([case.evidence for case in cases])
    offered = is_offered(evidence)
    evidence, repairs = evidence[offered], torch.cat([case.repairs for case in cases])[offered]

    def loss(batch: Tensor) -> Tensor:
        logits = critic(_dropped(evidence[batch]))[:, 0]
        return functional.binary_cross_entropy_with_logits(logits, repairs[batch].float())

    _descend(critic, loss, len(evidence), steps)


def _descend(
    net: torch.nn.Module, loss: Callable[[Tensor], Tensor], cases: int, steps: int
) -> None:
    optimiser = Optimiser(net, 1.0, 0.05, "soap")
    for step in range(steps):
        optimiser.drop_gradients()
        loss(torch.randint(cases, (512,))).backward()
        optimiser.update(0.005 * min((step + 1) / 50, 1 - step / steps))


def reader_cases(auditor: Auditor, cases: list[Example]) -> list[Case]:
    slots, verdicts = auditor.pick(torch.cat([case.evidence for case in cases]))
    sizes, found = [len(case.evidence) for case in cases], []
    for case, slot, verdict in zip(cases, slots.split(sizes), verdicts.split(sizes), strict=True):
        inputs = case.view.inputs(case.evidence[torch.arange(len(slot)), slot], verdict)
        inputs["faults"] = torch.zeros(2, *inputs["cells"].shape[1:])
        rows, columns = case.view.indices
        inputs["faults"][:, rows, columns] = torch.stack([case.is_faulty, torch.ones(len(rows))])
        found.append({name: x.bfloat16() for name, x in inputs.items()})
    return found


def reader_loss(net: rspn.Network, batch: Case) -> Tensor:
    """Only cells with a rival are scored. A line of faults counts for little more than one."""
    faults, scored = batch["faults"].unbind(1)
    clues = batch["clues"]
    if torch.is_grad_enabled():
        kept = torch.rand(len(clues), len(EVIDENCE), 1, 1) > _DROPPED
        clues = torch.cat([clues[:, : len(EVIDENCE)] * kept, clues[:, len(EVIDENCE) :]], 1)
    logits = Auditor.logits(net, batch["cells"], clues)
    losses = functional.binary_cross_entropy_with_logits(logits, faults, reduction="none")
    in_line = torch.maximum(faults.sum(1, keepdim=True), faults.sum(2, keepdim=True))
    return (
        (losses * scored * torch.where(faults > 0, in_line.clamp(1) ** -0.25, 1)).sum((1, 2)).mean()
    )


def _dropped(evidence: Tensor) -> Tensor:
    return evidence * (torch.rand_like(evidence) > _DROPPED)


def trained(plan: Plan, seed: int) -> Auditor:
    with seeded(seed):
        auditor = Auditor()
        train_imaginer(auditor.imaginer, plan.imaginer, plan.steps[0])
        cases, held_out = examples(auditor, plan.critic), examples(auditor, plan.validation)
        train_critic(auditor.critic, cases, plan.steps[1])
        own, validation = reader_cases(auditor, cases), reader_cases(auditor, held_out)
        train(auditor.reader, reader_loss, own, validation, plan.steps[2], 0.003)
    return auditor


def rebuild(out: Path, seed: int) -> None:
    safetensors.torch.save_file(trained(Plan(), seed).state_dict(), out)

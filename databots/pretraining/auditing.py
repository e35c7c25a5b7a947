"""Training the auditor's critic, imaginer and reader on generated workbooks."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional

import rspn
from databots.auditing.evidence import EVIDENCE, MOST_RIVALS, Contest, contest_of
from databots.auditing.nets import Auditor, is_offered
from databots.auditing.retina import SheetView, view_of
from databots.auditing.traits import traits_of
from databots.pretraining.perception import Case, train
from databots.pretraining.workbooks.generate import Generated, generate
from rspn.runs import seeded
from rspn.training import Optimiser

TRAINING_SEEDS, VALIDATION_SEEDS = range(4000), range(1_000_000, 1_000_200)
CRITIC_STEPS, READER_STEPS = 2500, 1300
_DROPPED = 0.06
"""The share of the evidence that is hidden in training, so that no net leans on one piece of it."""


class Example(NamedTuple):
    """For each cell with rivals: whether it is faulty, and which of them repair it."""

    view: SheetView
    evidence: Tensor
    is_faulty: Tensor
    repairs: Tensor


def examples(seeds: Iterable[int]) -> list[Example]:
    found = []
    for generated in map(generate, seeds):
        contest = contest_of(generated.book, generated.sheet)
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


def train_machine(auditor: Auditor, cases: list[Example], steps: int = CRITIC_STEPS) -> None:
    """Both nets learn whether a rival is a repair. The imaginer is too small to learn it well."""
    evidence = torch.cat([case.evidence for case in cases])
    offered = is_offered(evidence)
    evidence, repairs = evidence[offered], torch.cat([case.repairs for case in cases])[offered]
    for net in (auditor.critic, auditor.imaginer):
        optimiser = Optimiser(net, 1.0, 0.05, "soap")
        for step in range(steps):
            batch = torch.randint(len(evidence), (512,))
            logits = net(_dropped(evidence[batch]))[:, 0]
            optimiser.drop_gradients()
            functional.binary_cross_entropy_with_logits(logits, repairs[batch].float()).backward()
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


def trained(
    cases: list[Example],
    held_out: list[Example],
    seed: int,
    steps: tuple[int, int] = (CRITIC_STEPS, READER_STEPS),
) -> Auditor:
    with seeded(seed):
        auditor = Auditor()
        train_machine(auditor, cases, steps[0])
        own, validation = reader_cases(auditor, cases), reader_cases(auditor, held_out)
        train(auditor.reader, reader_loss, own, validation, steps[1], 0.003)
    return auditor


def rebuild(out: Path, seed: int) -> None:
    auditor = trained(examples(TRAINING_SEEDS), examples(VALIDATION_SEEDS), seed)
    safetensors.torch.save_file(auditor.state_dict(), out)

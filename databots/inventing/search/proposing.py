"""From a problem to a batch of ideas."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from databots.inventing.search.batch import Acquisition
from databots.inventing.search.imaginer import DesignImaginer
from databots.inventing.search.machine import Machine
from databots.inventing.search.streams import explore
from databots.inventing.spec import Problem, Space, measure
from databots.inventing.surrogate import Surrogate
from rspn.network import Network

DRAWS, _PICKING_DRAWS = 2000, 256
_QUANTILES = (0.05, 0.5, 0.95)
_CUES, _RIVALS = 8, 64
"""How many of the best rows the streams start from, and how many an idea must improve on."""
_FEW_CHOICES = 10
"""With no more, and few rows, thinking alone is as good as a climb and spares its kernel."""
_ROUNDING, _SAME = 0.01, 1e-9
"""In shares of a choice's range: what rounding may move it by, and what is no difference."""
_USUAL_SITUATION = [0.0, 0.78, 1e-3, 1e6]
"""No hope, the caution that makes an idea likely to meet its needs, hard barriers, any reach."""
_CENTRES = (64, 256)
"""A critic has one of these sizes, so that more rows need no new kernel. A saved one is small."""
_CORNER = 0.1
"""A Pareto set need not reach into this worst share of the rows, in any goal."""


@dataclass
class Proposal:
    """A batch of ideas: those likely to be best, and then the `bold` ones.

    Attributes:
        designs: [ideas, size].
        bold: [ideas].
        predicted: [ideas, outputs] the median of a new measurement, or the chance of a yes.
        lower: [ideas, outputs] where its 90% interval starts.
        upper: [ideas, outputs] where that ends.
        draws: [DRAWS, ideas, outputs] of new measurements.
        held_out: [rows, outputs] each known result as the other rows predict it, or NaN.
        outliers: [rows, outputs] the results that were left out as mistyped.
        machine: the Creativity Machine, which holds no known row.
        situation: how that machine judges by default.
    """

    designs: Tensor
    bold: Tensor
    predicted: Tensor
    lower: Tensor
    upper: Tensor
    draws: Tensor
    held_out: Tensor
    outliers: Tensor
    machine: Network
    situation: Tensor


@torch.no_grad()
def propose(problem: Problem, count: int, shares: list[Tensor] | None = None) -> Proposal:
    """Up to `count` legal designs that are not in the table.

    `shares` are masks of rows. The first teaches the imaginer, and each other one a critic.
    """
    space, every = problem.space, torch.ones(len(problem.designs), dtype=torch.bool)
    remembered, *taught = shares or [every]
    surrogates = [Surrogate(problem, share) for share in taught or [every]]
    outliers = torch.stack([own.outliers for own in surrogates]).any(0)
    imaginer = DesignImaginer.of(space, problem.designs[remembered & ~problem.failed])
    known, corner = _known(problem, outliers)
    origin = corner * (len(corner) > 1)

    def machine(centres: Tensor) -> Machine:
        return Machine(problem, imaginer, [own.critic(centres) for own in surrogates])

    def draws(designs: Tensor, count: int, to_report: bool = False) -> list[Tensor]:
        each = math.ceil(count / len(surrogates))
        drawn = [own.draws(designs, each, to_report) for own in surrogates]
        return [torch.cat(part) for part in zip(*drawn, strict=True)]

    climbs = len(every) > _CENTRES[0] or len(space.free) > _FEW_CHOICES
    pool = explore(machine(_centres(problem, known)), known[:_CUES], origin, count, climbs)
    familiar = (imaginer.slacks(pool) >= -_ROUNDING).all(1)
    pool = pool[familiar] if familiar.sum() >= count else pool

    designs = torch.cat([pool, known[:_RIVALS]])
    true, measured = draws(designs, _PICKING_DRAWS)
    goals = measure(problem.goals or problem.needs, designs, true) - corner
    measured[:, len(pool) :] = true[:, len(pool) :]
    # A search finds the places where a critic is too hopeful, so the nearest rows may overrule it.
    pull = torch.stack([own.pull(designs) for own in surrogates]).mean(0)
    pull[len(pool) :] = 0
    slacks = torch.minimum(*(measure(problem.needs, designs, measured + x) for x in (0, pull)))
    slacks = functional.pad(slacks, (0, 1), value=math.inf)
    slacks[:, len(pool) :] = torch.where(problem.within.any(), slacks[:, len(pool) :], -1)
    units = space.to_unit(pool)
    apart = torch.cdist(units, space.to_unit(problem.designs), math.inf).amin(1)
    apart = apart.where(apart > _SAME, 0)
    remoteness = torch.stack([own.remoteness(pool) for own in surrogates]).mean(0)
    picked, bold = Acquisition(goals, slacks.amin(2), units, apart, remoteness).pick(count)

    ideas, measured = pool[picked], draws(pool[picked], DRAWS, to_report=True)[1]
    lower, predicted, upper = measured.sort(0).values[[int(x * len(measured)) for x in _QUANTILES]]
    predicted = measured.mean(0).where(surrogates[0].is_binary, predicted)
    held_out = torch.stack([own.held_out for own in surrogates]).nanmean(0)
    shared = machine(_spread_out(space, ideas, pool[apart > 0], problem.designs)).net
    situation = torch.cat([origin.new_tensor(_USUAL_SITUATION), origin, torch.ones_like(origin)])
    return Proposal(
        ideas, bold, predicted, lower, upper, measured, held_out, outliers, shared, situation
    )


def _spread_out(space: Space, ideas: Tensor, pool: Tensor, rows: Tensor) -> Tensor:
    """The centres of a critic that may be shared: ideas and random designs, none of them a row."""
    count = _CENTRES[0]
    anywhere = space.from_unit(torch.rand(count, space.size).to(ideas))
    anywhere[: count // 2] = space.legal(anywhere[: count // 2])
    near = torch.cat([ideas[: count // 4], pool[torch.randperm(len(pool))[: count // 4]]])
    is_row = torch.cdist(space.to_unit(anywhere), space.to_unit(rows), math.inf).amin(1) <= _SAME
    centres = torch.cat([near, space.completed(anywhere)[~is_row]])
    return centres[torch.arange(count) % len(centres)]


def _known(problem: Problem, outliers: Tensor) -> tuple[Tensor, Tensor]:
    """The rows within the bounds, best first, and the corner from which goals are measured."""
    results = problem.measured.masked_fill(outliers, math.nan)
    goals = measure(problem.goals or problem.needs, problem.designs, results)
    usable = problem.feasible & goals.isfinite().all(1)
    corner = goals[usable if usable.sum() > 1 else slice(None)].nanquantile(_CORNER, 0) - (
        _CORNER if goals.shape[1] > 1 and usable.sum() > 1 else 1
    )
    missed = measure(problem.needs, problem.designs, results).clamp_max(0).sum(1)
    worth = (goals - corner).clamp_min(0).prod(1)
    scores = worth.where(usable, missed.nan_to_num(-math.inf) - ~problem.within * 1e3).nan_to_num(
        -math.inf
    )
    order = scores.argsort(descending=True)
    return problem.designs[order[problem.within[order] | ~problem.within.any()]], corner


def _centres(problem: Problem, known: Tensor) -> Tensor:
    """All the rows, repeated to fill a critic; or the best, and as many of the others."""
    rows, (few, many) = problem.designs, _CENTRES
    if len(rows) > many:
        return torch.cat([known[: many // 2], rows[torch.randperm(len(rows))]])[:many]
    return rows[torch.arange(few if len(rows) <= few else many) % len(rows)]

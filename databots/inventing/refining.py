"""Moving ideas up the critics' gradient, along whatever limits they meet."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

Judge = Callable[[Tensor], tuple[Tensor, Tensor]]
"""[ideas, tries, size] -> worths, of which the least counts, and slacks, to keep at 0 or more."""

_NUDGE = 1e-6
_STIFFNESS = (1e1, 1e3, 1e5, 1e7, 1e7, 1e7)


class Box(NamedTuple):
    """The numbers at `places` may move from `low` to `high`, and are then rounded by `steps`."""

    places: list[int]
    low: Tensor
    high: Tensor
    steps: Tensor


def refine(judge: Judge, ideas: Tensor, box: Box, rounds: int) -> Tensor:
    """Sequential linear programming with a step length for each idea, all ideas at once."""
    if not box.places:
        return ideas
    spread = torch.eye(ideas.shape[1]).to(ideas)[box.places]
    trust = ideas.new_full((len(ideas), 1), 0.1)
    for _ in range(rounds):
        x = ideas[:, box.places]
        # A number that spans decades moves in proportion to its size.
        unit = torch.where(box.low > 0, x.minimum(box.high - box.low), box.high - box.low)
        nudges = torch.cat([spread[:1] * 0, spread]) * _NUDGE * (unit @ spread)[:, None]
        (worths, rises), (slacks, normals) = map(_linear, judge(ideas[:, None] + nudges))
        lengths = normals.norm(dim=2) + 1e-12
        margins = (normals.abs() @ (box.steps / unit / 2)[..., None])[..., 0]
        slacks, normals = (slacks - margins) / lengths, normals / lengths[..., None]
        missed = (-slacks).clamp_min(0).sum(1, keepdim=True)
        ends = (box.low - x) / unit, (box.high - x) / unit
        move = _ascent(worths, rises, slacks, normals, ends, trust * (missed == 0))
        move = move * (3 * trust / move.norm(dim=1, keepdim=True)).nan_to_num(1).clamp_max(1)
        for last in (False, False, True):
            tried = ideas.clone()
            tried[:, box.places] = (x + unit * move).clamp(box.low, box.high)
            new_worths, left = (part[:, 0] for part in judge(tried[:, None]))
            left = (left - margins) / lengths
            if last or not (left < 0).any():
                break
            # The limits curve, so come back to just inside them.
            inside = left - 0.1 * (-left).amax(1, keepdim=True).clamp_min(0)
            back = _nearest(move * 0, *_boxed(inside, normals, ends[0] - move, ends[1] - move))
            move = move + back * (trust / back.norm(dim=1, keepdim=True)).clamp_max(1)
        still = (-left).clamp_min(0).sum(1, keepdim=True)
        rose = new_worths.amin(1, keepdim=True) > worths.amin(1, keepdim=True)
        better = (still < missed) | ((still == 0) & rose)
        ideas = torch.where(better, tried, ideas)
        trust = torch.where(better, 1.8 * trust, 0.3 * trust).clamp_max(0.4)
        if trust.max() < 1e-4:
            break
    return ideas


def _linear(values: Tensor) -> tuple[Tensor, Tensor]:
    """Values at an idea and then at each nudge, as [ideas, values] and their gradients."""
    return values[:, 0], (values[:, 1:] - values[:, :1]).mT / _NUDGE


def _ascent(
    worths: Tensor,
    rises: Tensor,
    slacks: Tensor,
    normals: Tensor,
    ends: tuple[Tensor, Tensor],
    trust: Tensor,
) -> Tensor:
    """The move that lifts a floor under all the worths. That floor is one more coordinate."""
    steepest = rises.norm(dim=2).amax(1, keepdim=True) + 1e-30
    slacks, normals = _boxed(slacks - 1e-7, normals, *ends)
    slacks = torch.cat([slacks, (worths - worths.amin(1, keepdim=True)) / steepest], 1)
    pad = torch.nn.functional.pad
    normals = torch.cat(
        [pad(normals, (0, 1)), pad(rises / steepest[..., None], (0, 1), value=-1)], 1
    )
    start = pad(torch.where(trust > 0, 2 * trust, -1e3), (rises.shape[2], 0))
    return _nearest(start, slacks, normals)[:, :-1]


def _boxed(slacks: Tensor, normals: Tensor, low: Tensor, high: Tensor) -> tuple[Tensor, Tensor]:
    axes = torch.eye(low.shape[1]).to(low).expand(len(low), -1, -1)
    return torch.cat([slacks, -low, high], 1), torch.cat([normals, axes, -axes], 1)


def _nearest(start: Tensor, slacks: Tensor, normals: Tensor) -> Tensor:
    """The point nearest to `start` with slacks + normals · point ≥ 0, by ever stiffer springs."""
    point = start = start[..., None]
    slacks, eye = slacks.clamp(-1e3, 1e6)[..., None], torch.eye(start.shape[1]).to(start)
    for stiffness in _STIFFNESS:
        springs = (normals * (slacks + normals @ point < 0)).mT * stiffness
        point = torch.linalg.solve_ex(eye + springs @ normals, start - springs @ slacks)[0]
    return point[..., 0].nan_to_num(0, 0, 0)

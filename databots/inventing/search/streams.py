"""Running many streams of thought, until there is a pool of good and varied ideas."""

import torch
from torch import Tensor

from databots.creativity import Thoughts
from databots.inventing.search.machine import Machine
from databots.inventing.search.verdict import Situation

STREAMS = 64
_GUESSES = 8
"""For each stream: the starts of which it takes the best."""
_HOPE, _CAUTION = (-0.5, 1.5), (0.0, 1.5)
"""The ranges over the streams, in half-widths of a 90% interval."""
_SOFTNESS = (1e-3, 3e-2)
_REACH, _LEAST_REACH = (0.03, 30.0), 0.8
"""Half of the streams stay just within what was tested, and the others go ever further."""
_LOUD, _SOFT = (0.2, 1.5), (0.03, 0.5)
"""The ranges of the noise on the imaginer's weights."""
_RATE, _FINE_RATE = 0.1, 0.03
_FEW_STEPS = 300
"""Rounding a choice with fewer steps than this is worth making up for."""
_THOUGHTS = 12


def rays(count: int, goals: int) -> Tensor:
    """[count, goals] random directions in which every goal gets better."""
    return torch.nn.functional.normalize(torch.randn(count, goals, dtype=torch.float64).abs())


def explore(machine: Machine, known: Tensor, corner: Tensor, count: int, climbs: bool) -> Tensor:
    """Legal designs, good and bad, from streams that each judge in their own way.

    A stream takes the best of some `known` and random designs, and thinks from there under loud
    noise. It may then climb the critics' gradient, and it ends by thinking under soft noise.
    """
    space = machine.space
    situation = Situation(
        hope=_between(*_HOPE),
        caution=_between(*_CAUTION),
        softness=_log_between(*_SOFTNESS),
        reach=_log_between(*_REACH).clamp_min(_LEAST_REACH),
        corner=corner.expand(STREAMS, -1),
        ray=rays(STREAMS, len(corner)),
    )
    situations = torch.cat(situation, 1)
    guesses = space.from_unit(torch.rand(STREAMS, _GUESSES, space.size).to(known))
    guesses[: STREAMS // 2, 0] = known[torch.arange(STREAMS // 2) % len(known)]
    cues = _best(machine, space.legal(guesses.flatten(0, 1)).view_as(guesses), situations)

    def think(cues: Tensor, noise: tuple[float, float], rounds: int) -> Thoughts:
        is_noisy = torch.arange(rounds) > 0  # the first thought is the cue itself
        return machine.think(cues, situations, is_noisy * _log_between(*noise), rounds)

    ideas = think(cues, _LOUD, _THOUGHTS).best[:, -1]
    pool = [ideas]
    numbers = [own for own in space.free if not own.labels] if climbs else []
    fine = [
        own
        for own in numbers
        if own.digits or (not own.sizes and own.high - own.low > _FEW_STEPS * own.step)
    ]
    # Once the coarse numbers are rounded, the fine ones climb again to make up for it.
    stages = [(numbers, _RATE)] + [(fine, _FINE_RATE)] * (0 < len(fine) < len(numbers))
    for choices, rate in stages:
        if choices:
            moving = torch.isin(torch.arange(space.size), torch.tensor([c.place for c in choices]))
            ideas = machine.climb(ideas, situations, moving, rate)
        thoughts = think(ideas, _SOFT, _THOUGHTS + count // 8)
        ideas = thoughts.best[:, -1]
        pool += [ideas, thoughts.ideas[:, : 1 + count // 4].flatten(0, 1)]
    return torch.cat(pool).unique(dim=0)


def _best(machine: Machine, designs: Tensor, situations: Tensor) -> Tensor:
    """[streams, any, size] -> each stream's best."""
    flat = designs.flatten(0, 1)
    scores = machine.score(
        flat, machine.views(flat), situations.repeat_interleave(designs.shape[1], 0)
    )
    return designs[torch.arange(len(designs)), scores.view(len(designs), -1).argmax(1)]


def _between(low: float, high: float) -> Tensor:
    """[STREAMS, 1]: evenly spaced, in a random order."""
    return torch.linspace(low, high, STREAMS, dtype=torch.float64)[torch.randperm(STREAMS), None]


def _log_between(low: float, high: float) -> Tensor:
    return low * (high / low) ** _between(0, 1)

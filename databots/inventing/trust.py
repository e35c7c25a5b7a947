"""How far a critic may be believed past the highest and lowest results that it has seen."""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from databots.inventing.critic import VIEWS
from databots.inventing.fits import Fit
from databots.inventing.pupil import Pupil

_LEAST_DRIFT, _MOST_DRIFT = 0.04, 0.7
_ROUGH = 0.05
"""An error, as a share of the results' spread, at which a curved scale is not extended at all."""


class Trust(NamedTuple):
    """The buffers of a Critic that have these names. The defaults suit log odds."""

    known: tuple[float, float] = (-1e9, 1e9)
    spread: float = 1.0
    drift: tuple[float, float] = (0.0, 0.0)
    knees: Sequence[float] = (0.0,) * len(VIEWS)


def trust_beyond(pupil: Pupil, fits: list[Fit], guesses: Tensor) -> Trust:
    """`guesses` are of each row's target, by fits that had not seen it."""
    if pupil.yes_no:
        return Trust()
    values = pupil.scale.forward(pupil.y)
    drift = _drift(pupil, fits, guesses, -1), _drift(pupil, fits, guesses, 1)
    knees = _knees(pupil, float((guesses - pupil.target).abs().median()))
    return Trust((float(values.min()), float(values.max())), pupil.size, drift, knees)


def _drift(pupil: Pupil, fits: list[Fit], guesses: Tensor, side: int) -> float:
    """Withholds the fifth of the rows at one end, and measures the error per step beyond the rest.

    That is the slope of the misses against those steps, with its standard error.
    """
    inner, squares = side * guesses <= (side * guesses).quantile(0.8), []
    for *_, units, layer in fits[::2]:
        answers = units @ dataclasses.replace(layer).fit(*pupil.weighted(units, inner)).mean
        steps = (side * answers - (side * answers[inner]).max()).clamp_min(0) * pupil.weight
        pulls = steps * (answers - pupil.target) * pupil.weight / (steps @ steps + 1e-30)
        squares.append(pulls.sum() ** 2 + pulls @ pulls)
    least = _LEAST_DRIFT if pupil.formula is None else 0
    return float(torch.stack(squares).mean().sqrt().clamp(least, _MOST_DRIFT))


def _knees(pupil: Pupil, error: float) -> Sequence[float]:
    """The closer the fit, the further past the known results its curved scale is followed."""
    scale = pupil.scale
    if scale.kind == "plain":
        return Trust().knees
    logs = (pupil.y - scale.shift).abs().log()
    reach = logs.std() * max(0, math.log(_ROUGH / (error + 1e-12)))
    furthest = (logs.max() + reach).clamp_max(150).exp().repeat(len(VIEWS))
    furthest[VIEWS.index("upper" if scale.side > 0 else "lower")] *= 3  # as the curve may be right
    return scale.forward(scale.shift + scale.side * furthest).tolist()

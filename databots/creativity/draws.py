"""Random numbers that a kernel and a spreadsheet both get from a seed."""

import math

import torch
from torch import Tensor

from rspn.graph import Node, Vector, positive, register

PRIME = 509
"""Small enough that every sum of products below is a whole number that float32 holds exactly."""
SEEDS = 2**22
"""Seeds below this are exact in float32."""
_SEED_DIGITS, _STEP_DIGITS, _ROUNDS = 3, 2, 2


@register("databots.draws")
class Draws(Node):
    """`size` fresh numbers of mean 0 and variance 1 at each step, from a whole-number seed.

    The digits of the seed and of the step are mixed by squaring and summing modulo a prime. Each
    number is the logistic quantile of its own sum of those digits.
    """

    mix: Tensor
    spread: Tensor

    def __init__(self, size: int) -> None:
        super().__init__(output=Vector(positive("size", size)), state=Vector(1))
        digits, fixed = _SEED_DIGITS + _STEP_DIGITS, torch.Generator().manual_seed(0)
        for name, shape in (("mix", (_ROUNDS, 2 * digits, digits)), ("spread", (digits, size))):
            self.register_buffer(name, 1.0 * torch.randint(1, PRIME, shape, generator=fixed))

    def setup(self, seed: Vector) -> None:
        if seed.size != 1:
            raise ValueError("the seed should be one number")

    def step(self, seed: Tensor, count: Tensor) -> tuple[Tensor, Tensor]:
        digits = torch.cat([*_digits(seed, _SEED_DIGITS), *_digits(count + 1, _STEP_DIGITS)], 1)
        for mix in self.mix:
            digits = _rest(torch.cat([digits, _rest(digits * digits)], 1) @ mix)
        chance = (_rest(digits @ self.spread) + 0.5) / PRIME
        return (chance / (1 - chance)).log() * (3**0.5 / math.pi), count + 1


def _whole(x: Tensor) -> Tensor:
    # The half keeps a multiple of the prime from rounding down.
    return ((x + 0.5) / PRIME).floor()


def _rest(x: Tensor) -> Tensor:
    return x - PRIME * _whole(x)


def _digits(x: Tensor, count: int) -> list[Tensor]:
    x = x.detach().floor()
    return [_rest(x), *_digits(_whole(x), count - 1)] if count else []

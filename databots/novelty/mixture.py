"""An autoencoder that chooses softly among linear ones, each blind to the cell it rebuilds."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import Parameter

from rspn.graph import Node, Vector, positive, register

DEGREES_OF_FREEDOM = 8.0
"""ν, of the Student's t that errors follow. Its heavy tails keep odd rows from being learned."""
TINY = 1e-100


class Code(NamedTuple):
    """By [batch, part]. `error` and `pull`, which is precision × error, are also by number."""

    fit: Tensor
    distance: Tensor
    error: Tensor
    pull: Tensor


@register("databots.mixture")
class Mixture(Node):
    """Rebuilds each cell of a row from the others, all in one pass.

    Numbers first become z = (asinh((x − zero) / knee) − middle) / spread. The labels c, one-hot
    in groups of `sizes`, choose among `parts` by softmax(share + gate c). In part k,
    ‖whiten_k (z − centre_k − shift_k c)‖² is a Student's t distance. Blank numbers are solved for
    in `fills` conjugate-gradient steps, which is exact for that many blanks in a row.

    `surprise` is −log p(z_j | the rest), and `rebuilt` the x_j that the rest suggests. `gain` is
    how much likelier, as a log, the numbers would be with each label. For the whole row,
    `error` is log(1 + distance / ν), and `misfit` is −log p(z | c) but for a constant.
    """

    zero: Tensor
    knee: Tensor
    middle: Tensor
    spread: Tensor
    loosest: Tensor

    def __init__(self, parts: int, sizes: Sequence[int] = (), fills: int = 1) -> None:
        super().__init__()
        self.parts, self.fills = positive("parts", parts), fills
        self.sizes = [positive("A group's size", size) for size in sizes]

    def setup(self, x: Vector, given: Vector, labels: Vector = None) -> None:  # type: ignore[assignment]
        parts, count, places = self.parts, x.size, sum(self.sizes)
        if given.size != count or places != (labels.size if labels else 0):
            raise ValueError(f"It needs {count} numbers in given, and {places} in labels.")
        self.output = dict.fromkeys(["surprise", "rebuilt"], Vector(count))
        self.output |= dict.fromkeys(["error", "misfit"], Vector(1))
        for name, start in {"zero": 0.0, "knee": 10.0, "middle": 0.0, "spread": 0.1}.items():
            self.register_buffer(name, torch.full((count,), start))
        self.share = Parameter(torch.zeros(parts))
        self.centre = Parameter(torch.randn(parts, count))
        self.whiten = Parameter(torch.eye(count).repeat(parts, 1, 1))  # only its upper half counts
        self.register_buffer("loosest", torch.zeros(parts, count))  # 1 / variance, on its own
        if places:
            self.output["gain"] = Vector(places)
            self.gate = Parameter(torch.zeros(parts, places))
            self.shift = Parameter(torch.zeros(parts, count, places))

    @contextmanager
    def sparing(self, given: Tensor) -> Iterator[None]:
        """For rows with no blank, skip the filling, which would take time and change nothing."""
        fills, self.fills = self.fills, 0 if given.all() else self.fills
        try:
            yield
        finally:
            self.fills = fills

    def transformed(self, x: Tensor) -> Tensor:
        u = (x - self.zero) / self.knee
        size = (u.abs() + (u * u + 1).sqrt()).log()
        return (torch.where(u < 0, -size, size) - self.middle) / self.spread

    def stretch(self, x: Tensor) -> Tensor:
        """log dx/dz, by which surprises under different transforms can be compared."""
        return ((x - self.zero).hypot(self.knee) * self.spread).log()

    def code(self, z: Tensor, given: Tensor, labels: Tensor | None) -> Code:
        """`fit` is log p(part, z | labels), but for a term that all the parts share."""
        whiten = self.whiten.triu()
        precision = whiten.mT @ whiten
        own = whiten.square().sum(1)
        error = z[:, None] - self.centre
        if labels is not None:
            error = error - _by_part(labels, self.shift)
        blank = 1 - given
        if self.fills:
            error, pull = _filled(
                error * given[:, None], blank[:, None] / own, precision, self.fills
            )
        else:
            pull = _through(error, precision)
        distance = (error * pull).sum(2).clamp(min=0)
        volume = whiten.diagonal(0, 1, 2).abs().log().sum(1) - blank @ own.log().T / 2
        fit = self._choice(labels) + volume + _tail(distance, given.sum(1, keepdim=True))
        return Code(fit, distance, error, pull)

    def step(self, inputs: Any, state: None) -> tuple[dict[str, Tensor], None]:
        x, given, labels = inputs
        z, count = self.transformed(x), given.sum(1, keepdim=True)
        code = self.code(z, given, labels)
        rest = code.fit - _tail(code.distance, count)
        whole = code.fit.logsumexp(1, keepdim=True)

        own = self._own_precision(given)
        slip = code.pull / own
        nearer = (code.distance[..., None] - slip * code.pull).clamp(min=0)
        without = rest[..., None] - own.log() / 2 + _tail(nearer, count[..., None] - 1)
        best = without.amax(1)
        posterior = (without - best[:, None]).exp()
        total = posterior.sum(1)
        width = (2 * math.pi * DEGREES_OF_FREEDOM / (DEGREES_OF_FREEDOM + count - 1.5)).log() / 2
        usual = self.centre if labels is None else self.centre + _by_part(labels, self.shift)
        guess = (posterior * (usual + code.error - slip)).sum(1) / total
        grown = (guess * self.spread + self.middle).clamp(-50, 50).exp()
        errors = (1 + code.distance / DEGREES_OF_FREEDOM).log()
        outputs = {
            "surprise": best + total.log() - whole + width,
            "rebuilt": self.zero + self.knee * (grown - 1 / grown) / 2,
            "error": ((code.fit - whole).exp() * errors).sum(1, True),
            "misfit": self._choice(labels).logsumexp(1, keepdim=True) - whole,
        }
        if labels is not None:
            outputs["gain"] = self._relabelled(code, labels, rest, count) + outputs["misfit"]
        return outputs, None

    def _own_precision(self, given: Tensor) -> Tensor:
        """Each number's, given the rest. A blank loosens those tied to it: exactly, for one."""
        whiten = self.whiten.triu()
        own = whiten.square().sum(1)
        if not self.fills:
            return own
        shared = (whiten.mT @ whiten).square() / (own[:, None] * own[..., None])
        left = 1 - shared * (1 - same_group([1] * own.shape[1], own))
        return (own * _by_part(1 - given, left.clamp(min=1e-12).log()).exp()).maximum(self.loosest)

    def _choice(self, labels: Tensor | None) -> Tensor:
        return self.share[None] if labels is None else self.share + labels @ self.gate.T

    def _relabelled(self, code: Code, labels: Tensor, rest: Tensor, count: Tensor) -> Tensor:
        """log p(z | labels) with each label in turn in its group's place: [batch, places]."""
        moves = self.whiten.triu() @ self.shift
        products = moves.mT @ moves
        lengths = products.diagonal(0, 1, 2)
        together = same_group(self.sizes, labels)
        apart = (lengths[:, None] + lengths[..., None] - 2 * products) * together
        towards = _through(code.pull, self.shift)
        now = (towards * labels[:, None]) @ together
        distance = code.distance[..., None] - 2 * (towards - now) + _by_part(labels, apart)
        regated = _by_part(labels, (self.gate[..., None] - self.gate[:, None]) * together)
        fit = rest[..., None] + regated + _tail(distance.clamp(min=0), count[..., None])
        return fit.logsumexp(1) - (self._choice(labels)[..., None] + regated).logsumexp(1)


def same_group(sizes: Sequence[int], like: Tensor) -> Tensor:
    """[places, places]: 1 where two labels belong to one column."""
    groups = np.repeat(range(len(sizes)), sizes)
    return like.new_tensor(groups[:, None] == groups)


def _tail(distance: Tensor, count: Tensor) -> Tensor:
    return (1 + distance / DEGREES_OF_FREEDOM).log() * (-(DEGREES_OF_FREEDOM + count) / 2)


def _by_part(x: Tensor, weights: Tensor) -> Tensor:
    """[batch, inputs] through each part's [outputs, inputs]."""
    return (x @ weights.flatten(0, 1).T).unflatten(1, weights.shape[:2])


def _through(x: Tensor, weights: Tensor) -> Tensor:
    """[batch, parts, inputs] through each part's [inputs, outputs]."""
    return (x.transpose(0, 1) @ weights).transpose(0, 1)


def _filled(error: Tensor, free: Tensor, precision: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """The error and its pull, once the numbers where `free` is not 0 have moved to fit the rest."""
    pull = _through(error, precision)
    heading, slope = torch.zeros_like(pull), torch.ones_like(pull)
    for done in range(steps):
        downhill = free * pull
        before, slope = slope, (downhill * pull).sum(2, keepdim=True)
        heading = downhill + slope / (before + TINY) * heading if done else downhill
        turn = _through(heading, precision)
        length = slope / ((heading * turn).sum(2, keepdim=True) + TINY)
        error, pull = error - length * heading, pull - length * turn
    return error, pull

"""The scale on which a result is simplest: its own, its inverse, or a logarithm."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from databots.inventing.products import SIGNIFICANT, Found, Term, find_products, products
from databots.inventing.senses import Senses

MAX_TERMS = 36
_FORMULA_TERMS = 20
_EXACT = 1e-4
"""An error this small, as a share of the result, is put down to rounding."""


class Scale(NamedTuple):
    """`kind` is plain, inverse (−1 / y), or log: side · log(side · (y − shift)). Each rises with y.

    Errors on that scale are all alike, or in proportion to √(value² + floor²) if there is a floor.
    """

    kind: str = "plain"
    side: int = 1
    shift: float = 0.0
    floor: float | None = None

    def forward(self, y: Tensor) -> Tensor:
        if self.kind == "log":
            return self.side * (self.side * (y - self.shift)).log()
        return -1 / y if self.kind == "inverse" else y

    def error_size(self, y: Tensor) -> Tensor:
        if self.floor is None:
            return torch.ones_like(y)
        return (self.forward(y) ** 2 + self.floor**2).sqrt()

    def price(self, y: Tensor) -> float:
        """What makes a deviance on this scale comparable with one on the result's own."""
        squeeze = {"plain": 0, "log": 1, "inverse": 2}[self.kind]
        # A curved scale puts a floor under the result, which needs good evidence.
        doubt = 6 * bool(squeeze) + SIGNIFICANT * bool(self.shift)
        return doubt + 2 * float(
            ((y - self.shift).abs() ** squeeze * self.error_size(y)).log().sum()
        )


def backward(value: Tensor, kind: str, side: int, shift: Tensor | float, knee: Tensor) -> Tensor:
    """The inverse of `Scale.forward` up to the `knee`, and past it a tangent, which cannot soar."""
    if kind == "plain":
        return value
    curved = (side * value).minimum(side * knee)
    beyond = side * value - curved
    if kind == "log":
        return shift + side * curved.clamp_min(-200).exp() * (1 + beyond)
    return (beyond / curved - 1) / curved


def explain(senses: Senses, x: Tensor, y: Tensor, scale: Scale) -> Found:
    most = min(MAX_TERMS, 1 + len(y) // 6)
    return find_products(x, scale.forward(y), senses.factors, most, 1 / scale.error_size(y))


def best_scale(senses: Senses, x: Tensor, y: Tensor) -> tuple[Scale, list[Term] | None]:
    """The scale on which product units make the results likeliest, and any that fit exactly."""
    scored = []
    for scale in _candidates(senses, x, y):
        terms, deviance = explain(senses, x, y, scale)
        usual = float((scale.forward(y) / scale.error_size(y)).abs().median())
        usual = min(usual, float(scale.forward(y).std() / scale.error_size(y).median()))
        error = math.exp((deviance - SIGNIFICANT * len(terms)) / len(y) / 2)
        exact = error < _EXACT * usual and len(terms) <= min(_FORMULA_TERMS, len(y) / 8)
        scored.append((deviance + scale.price(y), scale, terms if exact else None))
        if exact and len(terms) <= _FORMULA_TERMS / 2:
            return scale, terms
    return min(scored, key=lambda own: own[0])[1:]


def _candidates(senses: Senses, x: Tensor, y: Tensor) -> Iterator[Scale]:
    side = int(y.min() > 0) - int(y.max() < 0)
    yield Scale()
    yield Scale(floor=0.0 if side else float(y.abs()[y != 0].quantile(0.2)))
    if side:
        yield Scale("log", side)
    if side > 0:
        yield Scale("inverse", floor=0.0)
    yield from _shifted(senses, x, y)


def _shifted(senses: Senses, x: Tensor, y: Tensor) -> list[Scale]:
    """The shift under which a quadratic fits best, if it is clearly better than a distant one."""
    best: list[tuple[float, Scale]] = []
    for in_logs in (False, True):
        terms = senses.polynomial(in_logs)[0]
        if len(terms) > len(y) / 3:
            return []
        values, sizes, _ = torch.linalg.svd(products(x, terms), full_matrices=False)
        basis = values[:, sizes > 1e-9 * sizes[0]]
        best += [_best_shift(basis, y, side) for side in (1, -1)]
    deviance, scale = min(best, key=lambda own: own[0])
    return [scale] if deviance < math.inf else []


def _best_shift(basis: Tensor, y: Tensor, side: int) -> tuple[float, Scale]:
    above = side * y - (side * y).min()
    near, far = float(above[above > 0].quantile(0.02)) / 3, float(above.max()) * 30
    low, high, distant = math.log(near), math.log(far), 0.0
    for _ in range(12):
        gaps = torch.linspace(low, high, 9).to(y).exp()
        logs = (above[:, None] + gaps).log()
        errors = (logs - basis @ (basis.T @ logs)).square().sum(0)
        deviances = len(y) * errors.log() + 2 * logs.sum(0)
        best, distant = int(deviances.argmin()), distant or float(deviances[-1])
        low, high = (math.log(gaps[k]) for k in (max(0, best - 1), min(8, best + 1)))
    deviance = float(deviances[best])
    shift = side * (float((side * y).min()) - float(gaps[best]))
    return deviance if deviance < distant - 20 else math.inf, Scale("log", side, shift)

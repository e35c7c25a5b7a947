"""Product units, such as x₁² x₂ / x₃, and a search for the few that explain a column."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

Term = Sequence[Sequence[Any]]
"""The (input, power) of each factor, in the order of the inputs. No factor at all gives 1."""

MAX_FACTORS = 5
MAX_POWER = 6
SIGNIFICANT = 14.0
"""What a unit must take off the deviance. It is high, since each is the best of thousands."""
EXACT = 1e-20
"""A share of the variance below which nothing is left to explain."""
_COSTS = {1: 1, 2: 2, -1: 2, 3: 3, -2: 3, 0.5: 3, -3: 4, 4: 4, -0.5: 4, -4: 5}
_PATIENCE, _ROUNDS = 3, 4


class Found(NamedTuple):
    terms: list[Term]
    deviance: float
    """n log(mean squared error), plus a price for each term."""


def products(x: Tensor, terms: Sequence[Term]) -> Tensor:
    """[rows, inputs] -> [rows, terms]."""
    factors = sorted({(power, place) for term in terms for place, power in term})
    powered = [torch.ones_like(x[:, :1])]
    for power in dict.fromkeys(power for power, _ in factors):
        part = x[:, [place for own, place in factors if own == power]]
        powered.append(part if power == 1 else part**power)
    table, where = torch.cat(powered, 1), {factor: k for k, factor in enumerate(factors, 1)}
    places = [[where[power, place] for place, power in term] for term in terms]
    result = table[:, [own[0] if own else 0 for own in places]]
    for depth in range(1, max(map(len, places))):
        result = result * table[:, [own[depth] if depth < len(own) else 0 for own in places]]
    return result


def as_terms(terms: Sequence[Term]) -> list[Term]:
    """As tuples, which a saved run turns into lists."""
    return [tuple(map(tuple, term)) for term in terms]


def factors_of(place: int, lowest: float) -> list[tuple[int, float]]:
    """The powers that an input can take, given the lowest value that it may have."""
    allowed = [p for p in _COSTS if lowest > 0 or (p > 0 and (lowest == 0 or p % 1 == 0))]
    return [(place, power) for power in allowed]


def find_products(
    x: Tensor,
    y: Tensor,
    factors: list[tuple[int, float]],
    most: int,
    weight: Tensor | None = None,
) -> Found:
    """Grow and prune a least-squares sum of at most `most` products of `factors`.

    A new term is one in use, perhaps less a factor, times one more factor. All such terms are
    scored at once by what they would take off the error. `weight` multiplies each row's error.
    """
    weight = torch.ones_like(y) if weight is None else weight
    linear: list[Term] = [(factor,) for factor in factors if factor[1] == 1]
    linear = linear[: most // 2]
    best = Found([], math.inf)
    for _ in range(_ROUNDS):
        grown = _Growth(x, y * weight, weight, factors, [(), *(best.terms[1:] or linear)]).grow(
            most
        )
        found = _pruned(products(x, grown) * weight[:, None], y * weight, grown)
        if found.deviance > best.deviance - SIGNIFICANT:
            return min(found, best, key=lambda own: own.deviance)
        best = found
        if len(found.terms) == len(grown) or len(grown) < len(found.terms) + _PATIENCE + 1 < most:
            break
    return best


class _Growth:
    """`parents` × `factors` are the candidates. `left` is the part of each that is still new."""

    def __init__(
        self, x: Tensor, y: Tensor, weight: Tensor, factors: list[Any], terms: list[Term]
    ) -> None:
        self.x, self.weight, self.factors = x, weight[:, None], factors
        self.values = products(x, [(factor,) for factor in factors])
        self.factor_costs = x.new_tensor([_COSTS[power] for _, power in factors])
        self.basis, self.error, self.floor = x[:, :0], y, EXACT * float(y @ y)
        self.terms: list[Term] = []
        self.parents: list[Term] = []
        self.rows, self.costs = x.new_empty(0, len(x)), x.new_empty(0, len(factors))
        self.whole = self.left = self.costs
        self._adopt([(), *((factor,) for factor in factors if factor[1] == 1)])
        for term in terms:
            self._take(term)

    def grow(self, most: int) -> list[Term]:
        misses = 0
        while len(self.terms) < most and misses < _PATIENCE:
            error = float(self.error @ self.error)
            share = ((self.rows * self.error) @ self.values).square() / (self.left * error)
            gain = -len(self.x) * (1 - share).clamp_min(1e-9).log() - self.costs
            gain = torch.where(self.left > 1e-12 * self.whole, gain, -math.inf)
            if error <= self.floor or not gain.max().isfinite():
                break
            parent, factor = divmod(int(gain.argmax()), len(self.factors))
            misses = misses + 1 if gain.max() < SIGNIFICANT else 0
            self.left[parent, factor] = 0
            self._take(_times(self.parents[parent], self.factors[factor]))
        return self.terms

    def _take(self, term: Term) -> None:
        if len(term) > MAX_FACTORS or any(abs(power) > MAX_POWER for _, power in term):
            return
        new = whole = (products(self.x, [term]) * self.weight)[:, 0]
        for _ in range(2):  # once leaves too much rounding error
            new = new - self.basis @ (self.basis.T @ new)
        if new.norm() > 1e-7 * whole.norm():
            new = new / new.norm()
            self.terms.append(term)
            self.basis = torch.cat([self.basis, new[:, None]], 1)
            self.error = self.error - new * (new @ self.error)
            self.left = self.left - ((self.rows * new) @ self.values).square()
            self._adopt(_parents([term]))

    def _adopt(self, terms: list[Term]) -> None:
        if not (terms := [term for term in dict.fromkeys(terms) if term not in self.parents]):
            return
        rows = (products(self.x, terms) * self.weight).T
        whole = rows.square() @ self.values.square()
        left = whole - ((rows[:, None] * self.basis.T) @ self.values).square().sum(1)
        # A term that is nearly all in one row would only learn that row.
        left[rows**4 @ self.values**4 > 0.7 * whole**2] = 0
        costs = rows.new_tensor([[sum(_COSTS.get(p, 5) for _, p in term)] for term in terms])
        self.parents += terms
        self.rows, self.whole = torch.cat([self.rows, rows]), torch.cat([self.whole, whole])
        self.left = torch.cat([self.left, left])
        self.costs = torch.cat([self.costs, costs + self.factor_costs])


def _parents(terms: list[Term]) -> list[Term]:
    return [*terms, *((*t[:k], *t[k + 1 :]) for t in terms for k in range(len(t)))]


def _times(term: Term, factor: tuple[int, float]) -> Term:
    powers = dict(map(tuple, term))
    powers[factor[0]] = powers.get(factor[0], 0) + factor[1]
    return tuple(sorted((place, power) for place, power in powers.items() if power))


def _pruned(values: Tensor, y: Tensor, terms: list[Term]) -> Found:
    """Drop the weakest term while it is not significant. The constant, which is first, stays."""
    square = torch.linalg.qr(torch.cat([values / values.norm(dim=0), y[:, None]], 1), mode="r")[1]
    terms, floor = list(terms), EXACT * float(y @ y)
    while True:
        error = float(square[-1, -1]) ** 2 + floor
        upper = square[:-1, :-1]
        inverse = torch.linalg.solve_triangular(upper, torch.eye(len(upper)).to(y), upper=True)
        rises = (inverse @ square[:-1, -1]).square() / inverse.square().sum(1)
        rises[0] = math.inf
        weakest = int(rises.argmin())
        if (len(y) - len(terms)) * math.log1p(float(rises[weakest]) / error) > SIGNIFICANT:
            return Found(terms, len(y) * math.log(error / len(y)) + SIGNIFICANT * len(terms))
        del terms[weakest]
        others = torch.cat([square[:, :weakest], square[:, weakest + 1 :]], 1)
        square = torch.linalg.qr(others, mode="r")[1]

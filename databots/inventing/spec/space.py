"""The designs that keep the bounds, steps and rules, and how any list of numbers becomes one."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import pandas as pd
import torch
from torch import Tensor
from torch.quasirandom import SobolEngine

from databots.inventing.spec.aims import Aim, measure
from databots.inventing.spec.choices import Choice
from databots.inventing.spec.rules import Rule
from rspn.errors import InputError
from rspn.graph import Node, Vector, register
from rspn.nodes import check_size

_RETREATS = (0.7, 0.3)
"""The shares of the way from `home` at which a design that breaks a rule is tried again."""
_TOLERANCE = 1e-12
_POPULATION, _ELITE, _GENERATIONS = 256, 16, 60
_SAME_DECIMALS = 9
_DRAWS, _MOST_DRAWS = 256, 2**15
"""For each design of a sample, as the rules may allow only a small part of the box."""


@register("databots.legal")
class Space(Node):
    """Rounds each choice to a value that it may take, and derives those that follow a formula.

    A design that then breaks a rule or a need is moved towards `home`, which keeps them all, and
    failing that is replaced by it. Designs are [batch, size], in the table's own units.

    Args:
        choices: each Choice, as plain data.
        rules: each Rule, as plain data. Those that derive a number come first.
        needs: each requirement on the choices alone, as an Aim.
    """

    home: Tensor

    def __init__(
        self, choices: list[dict[str, Any]], rules: list[dict[str, Any]], needs: Sequence[Any] = ()
    ) -> None:
        self.variables, self.rules = [Choice(**x) for x in choices], [Rule(**x) for x in rules]
        self.needs, self.size = [Aim(*aim) for aim in needs], self.variables[-1].places.stop
        super().__init__(output=Vector(self.size))
        self._at = {index: choice for choice in self.variables for index in choice.places}
        self.derived = [self._at[rule.place] for rule in self.rules if rule.derives]
        self.free = [c for c in self.variables if not c.is_fixed and c not in self.derived]
        self._scales = [_scale(choice) for choice in self._at.values()]
        self.register_buffer("home", torch.zeros(self.size))

    def setup(self, x: Vector, situation: Vector = None) -> None:  # type: ignore[assignment]
        check_size("x", x, self.size)

    def step(self, inputs: Any, state: None) -> tuple[Tensor, None]:
        return self.legal(inputs if isinstance(inputs, Tensor) else inputs[0]), None

    def legal(self, x: Tensor) -> Tensor:
        if not self.rules and not self.needs:
            return self.settled(x)
        design = self.home.expand_as(x)
        for share in (*reversed(_RETREATS), 1):
            tried = self.settled(x if share == 1 else self.home + share * (x - self.home))
            design = torch.where(self.slacks(tried).amin(1, keepdim=True) >= 0, tried, design)
        return design

    def to_unit(self, designs: Tensor) -> Tensor:
        """From 0 to 1 over the bounds, or over the table's range for a fixed choice."""
        log, start, span = designs.new_tensor(self._scales).T
        if any(choice.log for choice in self.variables):
            logs = designs.clamp_min(torch.finfo(designs.dtype).tiny).log()
            designs = torch.where(log > 0, logs, designs)
        return (designs - start) / span

    def from_unit(self, units: Tensor) -> Tensor:
        log, start, span = (units.new_tensor(own) for own in zip(*self._scales, strict=True))
        x = start + span * units
        return torch.where(log > 0, (x * log).exp(), x) if any(c.log for c in self.variables) else x

    def settled(self, x: Tensor) -> Tensor:
        """Within the bounds, rounded and derived. It may still break a rule."""
        parts = [_snapped(own, x[:, own.place : own.places.stop]) for own in self.variables]
        return self._derived(torch.cat(parts, 1), snap=True)

    def completed(self, x: Tensor) -> Tensor:
        """With the fixed and derived numbers set, and nothing rounded."""
        if any(fixed := [choice.is_fixed for choice in self._at.values()]):
            x = torch.where(x.new_tensor(fixed) > 0, self.home, x)
        return self._derived(x, snap=False)

    def slacks(self, x: Tensor) -> Tensor:
        """[batch, any]: the room that is left at each limit, below 0 where it is broken."""
        return torch.cat([x[:, :0], *(room for _, room in self._named_slacks(x))], 1)

    def sample(self, count: int, known: Tensor | None = None) -> Tensor:
        """Up to `count` distinct legal designs that are not `known`, along a Sobol sequence."""
        draws = self._sobol(min(count * _DRAWS, _MOST_DRAWS))
        designs = self.settled(draws)
        designs = torch.cat([designs[(self.slacks(designs) >= 0).all(1)], self.legal(draws)])
        every = designs if known is None else torch.cat([known, designs])
        repeats = pd.DataFrame(self.to_unit(every).numpy()).round(_SAME_DECIMALS).duplicated()
        return designs[torch.tensor(~repeats.to_numpy()[-len(designs) :])][:count]

    def find_home(self, rows: Tensor) -> None:
        """Set `home` to a legal design amid the rows, by an evolution strategy if none is."""
        pairs = rows[torch.randint(len(rows), (2, _POPULATION))] if len(rows) else rows[None]
        tries = torch.cat([pairs.mean(0), self._sobol(_POPULATION)])
        for generation in range(_GENERATIONS):
            tries = self.settled(tries)
            shortfall = (-self.slacks(tries)).nan_to_num(math.inf).clamp_min(0).sum(1)
            if (shortfall == 0).any():
                units = self.to_unit(legal := tries[shortfall == 0])
                self.home = legal[(units - units.mean(0)).norm(dim=1).argmin()].clone()
                return
            elite = tries[shortfall.argsort()[:_ELITE]]
            parents = self.to_unit(elite).repeat(_POPULATION // _ELITE, 1)
            spread = torch.rand(_POPULATION, 1) ** 2 * (1 - generation / _GENERATIONS)
            tries = torch.cat([elite, self.from_unit(parents + spread * torch.randn_like(parents))])
        text = min(self._named_slacks(elite[:1]), key=lambda own: float(own[1]))[0]
        raise InputError(f"No design within --fix and --bound keeps {text}.")

    def _sobol(self, count: int) -> Tensor:
        return self.from_unit(
            SobolEngine(self.size, scramble=True).draw(count, dtype=torch.float64)
        )

    def _derived(self, x: Tensor, snap: bool) -> Tensor:
        for choice, rule in zip(self.derived, self.rules, strict=False):
            value = _sum(rule, x)
            if choice.is_fixed or (snap and choice.strict):
                value = _snapped(choice, value)
            x = torch.cat([x[:, : rule.place], value, x[:, rule.place + 1 :]], 1)
        return x

    def _named_slacks(self, x: Tensor) -> list[tuple[str, Tensor]]:
        slacks = [(f"the requirement {aim.text}", measure([aim], x, x)) for aim in self.needs]
        for rule in self.rules:
            own, value = self._at[rule.place], x[:, rule.place : rule.place + 1]
            ranges = [(rule.text, value - _sum(rule, x), rule.least, rule.most)]
            ranges += [
                (f"{rule.text}, with {own.name} {own}", value, own.low, own.high)
            ] * rule.derives
            size = max(abs(own.low), abs(own.high)) or 1
            slacks += [
                (f"the table's rule: {text}", sign * (amount - end) / size + _TOLERANCE)
                for text, amount, *ends in ranges
                for sign, end in zip((1, -1), ends, strict=True)
                if end is not None
            ]
        return slacks


def _scale(choice: Choice) -> tuple[float, float, float]:
    """Whether it is read as a logarithm, and then its start and span."""
    ends = [choice.low, choice.high, *choice.known * choice.is_fixed]
    ends = [math.log(end) for end in ends] if choice.log else ends
    return float(choice.log), min(ends), max(ends) - min(ends) or 1.0


def _sum(rule: Rule, x: Tensor) -> Tensor:
    total = torch.zeros_like(x[:, :1])
    for weight, term in zip(rule.weights, rule.terms, strict=True):
        factors = (x[:, i : i + 1] if p == 1 else x[:, i : i + 1] ** p for i, p in term)
        total = total + math.prod(factors, start=weight)
    return total


def _snapped(choice: Choice, x: Tensor) -> Tensor:
    if choice.labels:
        best = (
            x.argmax(1, keepdim=True) if choice.only is None else choice.labels.index(choice.only)
        )
        return (torch.arange(len(choice.labels), device=x.device) == best).to(x.dtype).expand_as(x)
    if choice.sizes:
        value = torch.full_like(x, choice.low)
        for below, size in itertools.pairwise(choice.sizes):
            middle = math.sqrt(below * size) if choice.log else (below + size) / 2
            value = torch.where(x > middle, size, value)
        return value
    if choice.digits:
        x = x.clamp(choice.low, choice.high)
        unit = (((x.log() / math.log(10)).floor() + 1 - choice.digits) * math.log(10)).exp()
        return (unit * (x / unit + 0.5).floor()).clamp(choice.low, choice.high)
    steps = ((x - choice.low) / choice.step + 0.5).floor()
    return (choice.low + choice.step * steps).clamp(choice.low, choice.high)

"""Turning any list of numbers into a design that keeps the bounds, steps and rules."""

import itertools
from typing import Any

import torch
from torch import Tensor

from databots.inventing.choices import Choice
from databots.inventing.products import products
from databots.inventing.rules import Rule
from rspn.graph import Node, Vector, register
from rspn.nodes import check_size

_RETREATS = (0.7, 0.3)
_TOLERANCE = 1e-12


@register("databots.legal")
class Legal(Node):
    """Rounds each choice to a value that it may take, and derives those that follow a formula.

    A design that then breaks a rule is moved towards `home`, which keeps them all, and failing
    that is replaced by it. `choices` and `rules` are Choice and Rule as plain data.
    """

    home: Tensor

    def __init__(self, choices: list[dict[str, Any]], rules: list[dict[str, Any]]) -> None:
        self.columns = [Choice(**choice) for choice in choices]
        self.rules = [Rule(**rule) for rule in rules]
        super().__init__(output=Vector(self.columns[-1].places.stop))
        derived = [rule.place for rule in self.rules if rule.derives]
        at = {choice.place: choice for choice in self.columns}
        self.derived = [at[place] for place in derived]
        self.register_buffer("home", torch.zeros(self.output.size))

    def setup(self, x: Vector, situation: Vector = None) -> None:  # type: ignore[assignment]
        check_size("x", x, self.output.size)

    def step(self, inputs: Any, state: None) -> tuple[Tensor, None]:
        x = inputs[0]
        if not self.rules:
            return self.settled(x), None
        design = self.home.expand_as(x)
        for share in (*reversed(_RETREATS), 1):
            tried = self.settled(x if share == 1 else self.home + share * (x - self.home))
            design = torch.where(self.slacks(tried).amin(1, keepdim=True) >= 0, tried, design)
        return design, None

    def settled(self, x: Tensor) -> Tensor:
        parts = [
            _snapped(choice, x[:, choice.place : choice.places.stop]) for choice in self.columns
        ]
        return self.completed(torch.cat(parts, 1), snap=True)

    def completed(self, x: Tensor, snap: bool = False) -> Tensor:
        """With each derived number set by its formula."""
        for choice, rule in zip(self.derived, self.rules, strict=False):
            value = _sum(rule, x)
            if choice.is_fixed or (snap and choice.strict):
                value = _snapped(choice, value)
            x = torch.cat([x[:, : rule.place], value, x[:, rule.place + 1 :]], 1)
        return x

    def slacks(self, x: Tensor) -> Tensor:
        """[batch, any]: the room that is left at each limit, below 0 where it is broken."""
        return torch.cat([x[:, :0], *(room for _, room in self.named_slacks(x))], 1)

    def named_slacks(self, x: Tensor) -> list[tuple[str, Tensor]]:
        sizes = {p: max(abs(c.low), abs(c.high)) or 1 for c in self.columns for p in c.places}
        rooms = []
        for rule in self.rules:
            over = x[:, rule.place : rule.place + 1] - _sum(rule, x)
            rooms += [(rule.text, rule.place, over, rule.least, rule.most)]
        for own, rule in zip(self.derived, self.rules, strict=False):
            text = f"{rule.text}, with {own.name} {own}"
            rooms += [(text, own.place, x[:, own.place : own.place + 1], own.low, own.high)]
        return [
            (text, sign * (value - end) / sizes[place] + _TOLERANCE)
            for text, place, value, *ends in rooms
            for sign, end in zip((1, -1), ends, strict=True)
            if end is not None
        ]


def _sum(rule: Rule, x: Tensor) -> Tensor:
    return (products(x, rule.terms) * x.new_tensor(rule.weights)).sum(1, keepdim=True)


def _snapped(choice: Choice, x: Tensor) -> Tensor:
    if choice.labels:
        places = torch.arange(len(choice.labels), device=x.device)
        best = (
            x.argmax(1, keepdim=True) if choice.only is None else choice.labels.index(choice.only)
        )
        return (places == best).to(x.dtype).expand_as(x)
    if choice.sizes:
        value = torch.full_like(x, choice.low)
        for below, size in itertools.pairwise(choice.sizes):
            value = torch.where(x > (below + size) / 2, size, value)
        return value
    steps = ((x - choice.low) / choice.step + 0.5).floor()
    return (choice.low + choice.step * steps).clamp(choice.low, choice.high)

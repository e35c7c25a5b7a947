"""The parts of a table model: bent inputs, a small ensemble, and its joint answer."""

import itertools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter, ParameterList, functional

from rspn.graph import Node, Vector, positive, register
from rspn.nodes.arguments import MOST_PLACES, check_places

SPREAD_RANGE = 1.5
"""An interval may be e to this power wider, or narrower, than the usual one."""


def uniform(*shape: int) -> Parameter:
    """Weights whose last axis is their inputs, drawn as `torch.nn.Linear` does."""
    return Parameter((2 * torch.rand(shape) - 1) / shape[-1] ** 0.5)


@register("bends")
class Bends(Node):
    """Gives a network several views of each number, so that it can learn sharp changes.

    `bent` has the inputs that are not in `numbers` as they are, then 3 tanh(x / 3) for those that
    are, then one soft step for each input listed in `steps`, whose place and slope are learned.
    `straight` is every input, kept between `low` and `high`.

    Args:
        numbers: The indices of the inputs that are quantities.
        steps: For each soft step, the index of the input that it reads.
    """

    knot: Tensor
    width: Tensor
    low: Tensor
    high: Tensor

    def __init__(self, numbers: Sequence[int] = (), steps: Sequence[int] = ()) -> None:
        super().__init__()
        self.numbers, self.steps = list(numbers), list(steps)

    def setup(self, x: Vector) -> None:
        positive("The count of inputs", x.size, MOST_PLACES)
        check_places("numbers and steps", self.numbers + self.steps, x)
        self.others = sorted(set(range(x.size)) - set(self.numbers))
        self.output = {"bent": Vector(x.size + len(self.steps)), "straight": Vector(x.size)}
        self.register_buffer("low", torch.full((x.size,), -1e6))
        self.register_buffer("high", torch.full((x.size,), 1e6))
        if self.steps:
            self.register_buffer("knot", torch.zeros(len(self.steps)))
            self.register_buffer("width", torch.ones(len(self.steps)))
            self.slope = Parameter(torch.zeros(len(self.steps)))
            self.shift = Parameter(torch.zeros(len(self.steps)))

    def step(self, x: Tensor, state: None) -> tuple[dict[str, Tensor], None]:
        views = [x[:, self.others]] if self.others else []
        if self.numbers:
            views.append(3 * (x[:, self.numbers] / 3).tanh())
        if self.steps:
            steepness = (1 + self.slope) / self.width
            views.append(((x[:, self.steps] - self.knot) * steepness + self.shift).tanh())
        return {"bent": torch.cat(views, 1), "straight": x.clamp(self.low, self.high)}, None


@register("ensemble")
class Ensemble(Node):
    """`members` small SiLU networks side by side, each with a linear path from `straight`.

    `answers` is [batch, members × size]. `doubts`, [batch, members × doubts], is read from the last
    hidden layer without changing what that learns. `keep` multiplies the first hidden layer, for
    dropout. With `split`, each member reads its own share of x.

    Args:
        members: How many networks there are.
        hidden: The sizes of each one's hidden layers.
        size: The answers that each gives.
        doubts: The spreads that each gives beside them.
        split: Give each member its own share of x.
    """

    def __init__(
        self, members: int, hidden: Sequence[int], size: int, doubts: int = 0, split: bool = False
    ) -> None:
        self.members, self.size = positive("members", members), positive("size", size)
        self.hidden = [positive("A hidden size", units) for units in hidden]
        self.doubts, self.split = doubts, split
        doubting = {"doubts": Vector(members * doubts)} if doubts else {}
        super().__init__(output={"answers": Vector(members * size), **doubting})

    def setup(self, x: Vector, straight: Vector = None, keep: Vector = None) -> None:  # type: ignore[assignment]
        sizes = [x.size // self.members if self.split else x.size, *self.hidden, self.size]
        shapes = [(self.members, after, before) for before, after in itertools.pairwise(sizes)]
        self.weights = ParameterList(uniform(*shape) for shape in shapes)
        self.biases = ParameterList(torch.zeros(shape[:2]) for shape in shapes)
        self.weights[-1].data *= 0.1
        if straight is not None:
            self.skip = Parameter(torch.zeros(self.members, self.size, straight.size))
        if self.doubts:
            self.doubt = Parameter(torch.zeros(self.members, self.doubts, sizes[-2]))

    def step(self, inputs: Any, state: None) -> tuple[dict[str, Tensor], None]:
        x, straight, keep = inputs
        h = x.unflatten(1, (self.members, -1)).transpose(0, 1) if self.split else x[None]
        *layers, (last_weight, last_bias) = zip(self.weights, self.biases, strict=True)
        for depth, (weight, bias) in enumerate(layers):
            h = functional.silu(_each(h, weight, bias))
            if keep is not None and depth == 0:
                h = h * keep
        answers = _each(h, last_weight, last_bias).transpose(0, 1).flatten(1)
        if straight is not None:
            answers = answers + functional.linear(straight, self.skip.flatten(0, 1))
        if not self.doubts:
            return {"answers": answers}, None
        doubts = (h.detach() @ self.doubt.mT).transpose(0, 1).flatten(1)
        return {"answers": answers, "doubts": doubts}, None


def _each(h: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """[members or 1, batch, inputs] through each member's own layer."""
    return torch.baddbmm(bias[:, None], h.expand(len(weight), -1, -1), weight.mT)


@register("readers")
class Readers(Node):
    """`members` GRUs side by side. Each gives its state, and the mean of its states so far.

    Args:
        members: How many GRUs there are.
        size: The units in each. The output is [batch, 2 × members × size].
    """

    def __init__(self, members: int, size: int) -> None:
        self.members, self.size = positive("members", members), positive("size", size)
        units = Vector(members * size)
        super().__init__(Vector(2 * units.size), {"h": units, "mean": units, "count": Vector(1)})

    def setup(self, x: Vector) -> None:
        self.read = torch.nn.Linear(x.size, self.members * 3 * self.size)
        self.recur = uniform(self.members, 3 * self.size, self.size)

    def step(self, x: Tensor, state: dict[str, Tensor]) -> tuple[Tensor, dict[str, Tensor]]:
        h = state["h"].unflatten(1, (self.members, -1))
        reset, hold, new = self.read(x).unflatten(1, (self.members, -1)).chunk(3, -1)
        echoes = (h.transpose(0, 1) @ self.recur.mT).transpose(0, 1).chunk(3, -1)
        new = (new + (reset + echoes[0]).sigmoid() * echoes[2]).tanh()
        h = new + (hold + echoes[1]).sigmoid() * (h - new)
        count = state["count"] + 1
        mean = state["mean"] + (h.flatten(1) - state["mean"]) / count
        both = torch.cat([h, mean.view_as(h)], -1).flatten(1)
        return both, {"h": h.flatten(1), "mean": mean, "count": count}


@register("consensus")
class Consensus(Node):
    """An ensemble's joint answer for each target and each step ahead.

    `classes` has each target's count of classes, or 0 for an amount. A member's `answers` are its
    amounts, step by step, and then its logits. A class target gives the mean probabilities. An
    amount gives the mean, and that minus `below` and plus `above` times the members' doubt, none of
    them under `floor`. With `anchor` and `scale`, an amount is anchor + scale × the answer.
    `stretch` multiplies the width of each interval.

    Args:
        members: How many networks the ensemble has.
        classes: Each target's count of classes, or 0 for an amount.
        horizon: How many steps ahead are answered.
    """

    below: Tensor
    above: Tensor
    floor: Tensor

    def __init__(self, members: int, classes: Sequence[int], horizon: int = 1) -> None:
        self.members, self.horizon = positive("members", members), positive("horizon", horizon)
        self.classes, self.amounts = list(classes), list(classes).count(0)
        if horizon > 1 and any(classes):
            raise ValueError("Only amounts can have a horizon.")
        super().__init__(output=Vector(horizon * sum(count or 3 for count in classes)))
        if self.amounts:
            self.register_buffer("below", torch.ones(horizon, self.amounts))
            self.register_buffer("above", torch.ones(horizon, self.amounts))
            self.register_buffer("floor", torch.full((self.amounts,), -1e30))

    def setup(
        self,
        answers: Vector,
        doubts: Vector = None,  # type: ignore[assignment]
        anchor: Vector = None,  # type: ignore[assignment]
        scale: Vector = None,  # type: ignore[assignment]
        stretch: Vector = None,  # type: ignore[assignment]
    ) -> None:
        needed = self.members * (self.horizon * self.amounts + sum(self.classes))
        if answers.size != needed or (self.amounts and doubts is None):
            raise ValueError(f"It needs {needed} answers, and doubts for any amounts.")

    def step(self, inputs: Any, state: None) -> tuple[Tensor, None]:
        answers, *others = inputs
        sizes = [self.horizon * self.amounts, *filter(None, self.classes)]
        amounts, *logits = answers.unflatten(1, (self.members, -1)).split(sizes, -1)
        choices = iter([each.softmax(-1).mean(1)[:, None] for each in logits])
        ranges = iter(self._ranges(amounts, *others).unbind(2) if sizes[0] else ())
        blocks = [next(choices if count else ranges) for count in self.classes]
        return torch.cat(blocks, -1).flatten(1), None

    def _ranges(
        self, amounts: Tensor, doubts: Tensor, anchor: Any, scale: Any, stretch: Any
    ) -> Tensor:
        """[batch, horizon, amounts, 3]."""
        middle = amounts.mean(1).unflatten(1, (self.horizon, -1))
        spread = spread_of(doubts.unflatten(1, (self.members, -1)).mean(1))[:, None]
        if anchor is not None:
            middle, spread = anchor[:, None] + scale[:, None] * middle, scale[:, None] * spread
        if stretch is not None:
            spread = stretch[:, None] * spread
        ends = [middle, middle - self.below * spread, middle + self.above * spread]
        return torch.stack(ends, -1).maximum(self.floor[:, None])


def spread_of(doubt: Tensor) -> Tensor:
    return (SPREAD_RANGE * (doubt / SPREAD_RANGE).tanh()).exp()

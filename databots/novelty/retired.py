"""Nodes that only detectors of format 1 hold. They still score, and nothing trains them."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter

from rspn.graph import Node, Vector, positive, register


@register("databots.prototypes")
class Prototypes(Node):
    """Each of `members` takes a linear view of x, and rebuilds it as its nearest centre.

    The output is the members' mean log(0.1 + mean squared error).
    """

    def __init__(self, members: int, centres: int) -> None:
        super().__init__(output=Vector(1))
        self.members, self.centres = positive("members", members), positive("centres", centres)

    def setup(self, x: Vector) -> None:
        self.size = x.size
        self.view = Parameter(torch.randn(self.members, x.size, x.size) / x.size**0.5)
        self.centre = Parameter(torch.randn(self.members, self.centres, x.size))

    def step(self, x: Tensor, state: None) -> tuple[Tensor, None]:
        views = (x @ self.view.flatten(0, 1).T).unflatten(1, (self.members, -1)).transpose(0, 1)
        nearness = views @ self.centre.mT - self.centre.square().sum(2)[:, None] / 2
        error = ((views * views).sum(2) - 2 * nearness.amax(2)).clamp(min=0) / self.size
        return (error + 0.1).log().mean(0)[:, None], None


@register("databots.bins")
class Bins(Node):
    """The sum of `rise` over the row's labels, and over the `edges` that its numbers are above."""

    edge: Tensor

    def __init__(self, edges: int = 9) -> None:
        super().__init__(output=Vector(1))
        self.edges = positive("edges", edges)

    def setup(self, x: Vector = None, labels: Vector = None) -> None:  # type: ignore[assignment]
        numbers, places = (signal.size if signal else 0 for signal in (x, labels))
        self.register_buffer("edge", torch.linspace(-3, 3, self.edges).repeat(numbers, 1))
        self.rise = Parameter(torch.zeros(1, numbers * self.edges + places))

    def step(self, inputs: Any, state: None) -> tuple[Tensor, None]:
        x, labels = inputs
        above = None if x is None else (x[..., None] > self.edge).flatten(1).to(x.dtype)
        return torch.cat([on for on in (above, labels) if on is not None], 1) @ self.rise.T, None

"""The simplest judge of a row: how crowded each of its values is, column by column."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter

from databots.novelty.inputs import Rows
from rspn.graph import Node, Vector, positive, register

_FLOOR = 0.01


@register("databots.bins")
class Bins(Node):
    """The sum of `rise` over the row's labels, and over the `edges` that its numbers are above.

    Alone among the autoencoders' errors, it shows a value in the gap between two crowds.
    """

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


@torch.no_grad()
def fit_bins(node: Bins, x: Tensor, core: Rows) -> None:
    """Even bins over the range of `x`. A bin or a label costs −log of its share of `core`."""
    low, high = x.sort(0).values[[len(x) // 200, -1 - len(x) // 200], :, None]
    # A little past the ends, so that a crowd at either end counts as inside.
    steps = torch.linspace(-1e-3, 1.0007, node.edges, dtype=x.dtype)
    node.edge.copy_(low - 1e-7 + (high - low + 1e-6) * steps)
    above = (core.x[..., None] > node.edge).to(x.dtype).mean(0)
    shares = -above.diff(prepend=torch.ones_like(low), append=torch.zeros_like(low))
    rises = -(shares + _FLOOR).log().diff()
    node.rise.copy_(torch.cat([rises.flatten(), -(core.labels.mean(0) + _FLOOR).log()]))

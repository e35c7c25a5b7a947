"""A recurrent net whose groups of units change at different speeds."""

from collections.abc import Sequence

import torch
from torch import Tensor

from rspn.errors import WiringError
from rspn.graph import Node, Vector, register
from rspn.nodes.arguments import layer_sizes, numbers


@register("mtrnn")
class MTRNN(Node):
    """Multiple-timescale RNN (Yamashita and Tani, 2008), [batch, any] -> [batch, sizes[0]].

        u_k ← (1 − 1/τ_k) u_k + (1/τ_k) (W_k tanh([u_{k−1}, u_k, u_{k+1}]) + b_k)

    Group k has `sizes[k]` units and reads itself and its neighbours. Only the first group reads x,
    and the output is its tanh(u), so slower groups touch neither input nor output.

    Args:
        sizes: The units in each group.
        timescales: Each group's τ, from 1 up.
        bidirectional: A second copy reads backwards, and the two outputs lie end to end.
    """

    def __init__(
        self,
        sizes: Sequence[int] = (32, 16, 8),
        timescales: Sequence[float] = (2, 5, 70),
        bidirectional: bool = False,
    ) -> None:
        self.sizes = layer_sizes("sizes", sizes)
        self.timescales = numbers("timescales", timescales).flatten().tolist()
        if not self.sizes or len(self.sizes) != len(self.timescales) or min(self.timescales) < 1:
            raise WiringError(
                f"Each size needs a timescale of 1 or more, got {sizes} and {timescales}."
            )
        super().__init__(output=Vector(self.sizes[0]), state=Vector(sum(self.sizes)))
        self.bidirectional = bidirectional

    def setup(self, x: Vector) -> None:
        widths = [x.size, *self.sizes]
        self.groups = torch.nn.ModuleList(
            torch.nn.Linear(sum(widths[k : k + 3]), size) for k, size in enumerate(self.sizes)
        )
        with torch.no_grad():
            for group in self.groups:
                group.get_parameter("weight").mul_(2)  # a gain near 1, so activity does not fade

    def step(self, x: Tensor, u: Tensor) -> tuple[Tensor, Tensor]:
        chain, before = [x, *u.tanh().split(self.sizes, 1)], u.split(self.sizes, 1)
        after = [
            before[k] + (group(torch.cat(chain[k : k + 3], 1)) - before[k]) / self.timescales[k]
            for k, group in enumerate(self.groups)
        ]
        return after[0].tanh(), torch.cat(after, 1)

"""Layers for 1-D and 2-D grids, [batch, channels, length] or [batch, channels, rows, columns]."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from rspn.graph import Grid, Node, Vector, positive, register
from rspn.graph.signals import Real
from rspn.nodes.activations import ACTIVATIONS, checked_activation
from rspn.nodes.arguments import layer_sizes, not_negative, one_of

CONVOLUTIONS = {1: torch.nn.Conv1d, 2: torch.nn.Conv2d}
_POOLS: dict[str, dict[int, Any]] = {
    "max": {1: functional.max_pool1d, 2: functional.max_pool2d},
    "mean": {1: functional.avg_pool1d, 2: functional.avg_pool2d},
}


@register("conv")
class Conv(Node):
    """A convolution over a 1-D or 2-D grid, [batch, any, ...] -> [batch, channels, ...].

        y[c, p] = activation(b[c] + Σ_{d, k} W[c, d, k] x[d, stride p + k − padding])

    Args:
        channels: The channels of the output.
        kernel: The window's side.
        stride: The step from one window to the next.
        padding: The zeros on each side. None takes `kernel // 2`.
        activation: `linear`, `tanh`, `sigmoid`, `relu` or another that `Dense` takes.
    """

    def __init__(
        self,
        channels: int,
        kernel: int = 3,
        stride: int = 1,
        padding: int | None = None,
        activation: str = "linear",
    ) -> None:
        super().__init__()
        self.channels, self.kernel = positive("channels", channels), positive("kernel", kernel)
        self.stride, self.activation = positive("stride", stride), checked_activation(activation)
        self.padding = kernel // 2 if padding is None else not_negative("padding", padding)

    def setup(self, x: Grid) -> None:
        window = (self.kernel, self.stride, self.padding)
        self.filters = CONVOLUTIONS[dimensions_of(x)](x.shape[0], self.channels, *window)
        self.output = Grid(self.channels, *_window_counts(x, *window))

    def step(self, x: Tensor, state: None) -> tuple[Tensor, None]:
        return ACTIVATIONS[self.activation](self.filters(x)), None


@register("pool")
class Pool(Node):
    """Pooling over a 1-D or 2-D grid: y[c, p] = the max or mean over k of x[c, stride p + k].

    Args:
        kernel: The window's side.
        mode: `max` or `mean`.
        stride: The step from one window to the next. None takes `kernel`.
    """

    def __init__(self, kernel: int = 2, mode: str = "max", stride: int | None = None) -> None:
        super().__init__()
        self.kernel, self.mode = positive("kernel", kernel), one_of("mode", mode, _POOLS)
        self.stride = positive("stride", kernel if stride is None else stride)

    def setup(self, x: Grid) -> None:
        self.dimensions = dimensions_of(x)
        self.output = Grid(x.shape[0], *_window_counts(x, self.kernel, self.stride, 0))

    def step(self, x: Tensor, state: None) -> tuple[Tensor, None]:
        return _POOLS[self.mode][self.dimensions](x, self.kernel, self.stride), None


@register("reshape")
class Reshape(Node):
    """The same numbers in row-major order, in another shape.

    Args:
        shape: That of one sample. None makes a vector.
    """

    def __init__(self, shape: Sequence[int] | None = None) -> None:
        super().__init__(None if shape is None else real_signal(layer_sizes("shape", shape)))

    def setup(self, x: Real) -> None:
        self.output = self.output or Vector(x.size)
        if self.output.size != x.size:
            raise ValueError(f"{x.size} numbers cannot fill {self.output}")

    def step(self, x: Tensor, state: None) -> tuple[Tensor, None]:
        return x.reshape(-1, *self.output.shape), None


def real_signal(shape: Sequence[int]) -> Real:
    return Grid(*shape) if len(shape) > 1 else Vector(math.prod(shape))


def dimensions_of(x: Grid) -> int:
    if len(x.shape) - 1 not in CONVOLUTIONS:
        raise ValueError("expected Grid(channels, length) or Grid(channels, rows, columns)")
    return len(x.shape) - 1


def _window_counts(x: Grid, kernel: int, stride: int, padding: int) -> list[int]:
    if min(x.shape[1:]) + 2 * padding < kernel:
        raise ValueError(f"the grid is smaller than the kernel of {kernel}")
    return [(size + 2 * padding - kernel) // stride + 1 for size in x.shape[1:]]

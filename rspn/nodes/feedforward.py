"""Layers without state."""

import itertools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from rspn.errors import WiringError
from rspn.graph import Bits, Node, Probabilities, Symbol, Vector, register
from rspn.nodes.activations import ACTIVATIONS, checked_activation
from rspn.nodes.arguments import layer_sizes, numbers


@register("dense")
class Dense(Node):
    """y = activation(W x + b), [batch, any] -> [batch, size].

    Args:
        size: The number of units.
        activation: `linear`, `tanh`, `sigmoid`, `relu`, `leaky_relu`, `elu`, `gelu`, `silu`,
            `softplus`, `softmax` or `log_softmax`.
        bias: Whether there is a b.
    """

    def __init__(self, size: int, activation: str = "linear", bias: bool = True) -> None:
        super().__init__(output=(Probabilities if activation == "softmax" else Vector)(size))
        self.activation = checked_activation(activation)
        self.has_bias = bias

    def setup(self, x: Vector) -> None:
        self.linear = torch.nn.Linear(x.size, self.output.size, self.has_bias)

    def step(self, x: Tensor, state: None) -> tuple[Tensor, None]:
        return ACTIVATIONS[self.activation](self.linear(x)), None


@register("mlp")
class MLP(Node):
    """Dense layers of the `hidden` sizes, then a linear one, [batch, any] -> [batch, size].

        h ← activation(W_k h + b_k) for each hidden layer;  y = W h + b

    Args:
        size: The size of the output.
        hidden: The size of one hidden layer, or a list of them.
        activation: `linear`, `tanh`, `sigmoid`, `relu` or another that `Dense` takes.
    """

    def __init__(
        self, size: int, hidden: int | Sequence[int] = 32, activation: str = "relu"
    ) -> None:
        super().__init__(output=Vector(size))
        self.hidden, self.activation = layer_sizes("hidden", hidden), checked_activation(activation)

    def setup(self, x: Vector) -> None:
        self.layers = linear_layers([x.size, *self.hidden, self.output.size])

    def step(self, x: Tensor, state: None) -> tuple[Tensor, None]:
        *hidden, last = self.layers
        for layer in hidden:
            x = ACTIVATIONS[self.activation](layer(x))
        return last(x), None


@register("threshold")
class Threshold(Node):
    """Neurons that fire at or above their threshold: y = [W x ≥ θ], [batch, any] -> [batch, size].

    No gradient passes.

    Args:
        size: The number of neurons.
        weights: One row for all neurons, or a row for each. With None they start at random.
        threshold: θ, as one number or one for each neuron.
    """

    differentiable = False

    def __init__(self, size: int = 1, weights: Any = None, threshold: Any = 0.0) -> None:
        super().__init__(output=Bits(size))
        self.first_weights = None if weights is None else numbers("weights", weights).tolist()
        self.threshold = torch.nn.Parameter(_spread("threshold", threshold, (size,)))

    def setup(self, x: Vector) -> None:
        shape, given = (self.output.size, x.size), self.first_weights
        start = torch.randn(shape) if given is None else _spread("weights", given, shape)
        self.weight = torch.nn.Parameter(start)

    def step(self, x: Tensor, state: None) -> tuple[Tensor, None]:
        return (x @ self.weight.T >= self.threshold).to(x.dtype), None


@register("embedding")
class Embedding(Node):
    """A learned vector for each symbol: y = E[x], [batch] -> [batch, size].

    Args:
        size: The numbers in each vector.
    """

    def __init__(self, size: int) -> None:
        super().__init__(output=Vector(size))

    def setup(self, x: Symbol) -> None:
        self.table = torch.nn.Embedding(x.count, self.output.size)

    def step(self, x: Tensor, state: None) -> tuple[Tensor, None]:
        return self.table(x), None


def linear_layers(sizes: Sequence[int]) -> torch.nn.ModuleList:
    return torch.nn.ModuleList(torch.nn.Linear(*pair) for pair in itertools.pairwise(sizes))


def _spread(name: str, value: Any, shape: tuple[int, ...]) -> Tensor:
    given = numbers(name, value)
    if given.shape != shape[len(shape) - given.ndim :]:
        raise WiringError(f"{name} should have shape {list(shape)}, got {list(given.shape)}.")
    return given.expand(shape).clone()

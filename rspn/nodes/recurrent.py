"""Layers that keep a vector of state."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from rspn.engine.columns import split_columns
from rspn.engine.watch import has_hooks
from rspn.errors import InputError
from rspn.graph import Node, Vector, register
from rspn.nodes.activations import ACTIVATIONS, checked_activation


@register("rnn")
class RNN(Node):
    """h ← activation(W [x, h] + b), [batch, any] -> [batch, size].

    Args:
        size: The number of units.
        activation: `linear`, `tanh`, `sigmoid`, `relu` or another that `Dense` takes.
        bias: Whether there is a b.
        bidirectional: A second copy reads backwards, and the two outputs lie end to end.
    """

    def __init__(
        self, size: int, activation: str = "tanh", bias: bool = True, bidirectional: bool = False
    ) -> None:
        super().__init__(output=Vector(size), state=Vector(size))
        self.bidirectional = bidirectional
        self.activation = checked_activation(activation)
        self.has_bias = bias

    def setup(self, x: Vector) -> None:
        self.linear = torch.nn.Linear(x.size + self.output.size, self.output.size, self.has_bias)

    def step(self, x: Tensor, h: Tensor) -> tuple[Tensor, Tensor]:
        h = ACTIVATIONS[self.activation](self.linear(torch.cat([x, h], -1)))
        return h, h


@register("second_order_rnn")
class SecondOrderRNN(Node):
    """An RNN whose input chooses its recurrent matrix, [batch, any] -> [batch, size].

        h ← tanh(Σ_i x_i W_i h + U x + b)

    With one-hot inputs each symbol has a matrix of its own, as in an automaton's table.

    Args:
        size: The number of units.
        bidirectional: A second copy reads backwards, and the two outputs lie end to end.
    """

    def __init__(self, size: int, bidirectional: bool = False) -> None:
        super().__init__(output=Vector(size), state=Vector(size))
        self.bidirectional = bidirectional

    def setup(self, x: Vector) -> None:
        self.linear = torch.nn.Linear(x.size * (self.output.size + 1), self.output.size)

    def step(self, x: Tensor, h: Tensor) -> tuple[Tensor, Tensor]:
        h = self.linear(torch.cat([(x[:, :, None] * h[:, None]).flatten(1), x], 1)).tanh()
        return h, h


@register("running_max")
class RunningMax(Node):
    """Max pooling over time, from 0: h ← max(h, W x + b), [batch, any] -> [batch, size].

    It knows what has occurred so far, but not when or how often.

    Args:
        size: The number of units.
        bidirectional: A second copy reads backwards, and the two outputs lie end to end.
    """

    def __init__(self, size: int, bidirectional: bool = False) -> None:
        super().__init__(output=Vector(size), state=Vector(size))
        self.bidirectional = bidirectional

    def setup(self, x: Vector) -> None:
        self.linear = torch.nn.Linear(x.size, self.output.size)

    def step(self, x: Tensor, h: Tensor) -> tuple[Tensor, Tensor]:
        h = torch.maximum(h, self.linear(x))
        return h, h


class LSTMState(NamedTuple):
    h: Any
    c: Any


@register("lstm")
class LSTM(Node):
    """Long short-term memory, [batch, any] -> [batch, size].

        i, f, g, o = W [x, h] + b;  c ← σ(f) c + σ(i) tanh(g);  h ← σ(o) tanh(c)

    Args:
        size: The number of units.
        bidirectional: A second copy reads backwards, and the two outputs lie end to end.
    """

    def __init__(self, size: int, bidirectional: bool = False) -> None:
        super().__init__(output=Vector(size), state=LSTMState(Vector(size), Vector(size)))
        self.bidirectional = bidirectional

    def setup(self, x: Vector) -> None:
        size = self.output.size
        self.gates = torch.nn.Linear(x.size + size, 4 * size)
        with torch.no_grad():
            self.gates.bias[size : 2 * size] += 1  # start by remembering

    def step(self, x: Tensor, state: LSTMState) -> tuple[Tensor, LSTMState]:
        write, forget, candidate, show = self.gates(torch.cat([x, state.h], -1)).chunk(4, -1)
        c = forget.sigmoid() * state.c + write.sigmoid() * candidate.tanh()
        h = show.sigmoid() * c.tanh()
        return h, LSTMState(h, c)

    def has_own_loop(self) -> bool:
        is_plain = type(self) is LSTM and type(self.gates) is torch.nn.Linear
        return is_plain and "step" not in vars(self) and not any(map(has_hooks, self.modules()))

    def own_loop(self, x: Tensor, state: LSTMState) -> tuple[Tensor, LSTMState]:
        """For the eager engine: all steps at once, by PyTorch's LSTM on these weights.

        Args:
            x: [batch, time, any].
            state: h and c, each [batch, size].

        Returns:
            The outputs, [batch, time, size], and the last state.
        """
        start = [part[None] for part in state]
        weights = self._split_weights()
        if x.is_cuda:  # cuDNN wants them end to end, and warns at each call otherwise
            weights = end_to_end(weights)
        # The flags say: biases, one layer, no dropout, one direction, batch first.
        y, h, c = torch.lstm(x, start, weights, True, 1, 0.0, torch.is_grad_enabled(), False, True)
        return y, LSTMState(h[0], c[0])

    def _split_weights(self) -> list[Tensor]:
        weight, bias, size = self.gates.weight, self.gates.bias, self.output.size
        parts = split_columns(weight, [weight.shape[1] - size, size])
        return [*parts, bias, torch.zeros_like(bias)]

    def to_torch(self) -> torch.nn.LSTM:
        """A `torch.nn.LSTM`, batch first, with a copy of the weights."""
        return _as_torch(torch.nn.LSTM, self._split_weights())

    def load_torch(
        self, source: torch.nn.LSTM, layer: int = 0, direction: int | None = None
    ) -> None:
        """Copy in the weights of one of PyTorch's layers, once the graph is built.

        Args:
            source: An LSTM of the same sizes.
            layer: Which of its layers.
            direction: 0 or 1, if it is bidirectional.
        """
        from_x, from_h, x_bias, h_bias = _torch_weights(source, layer, direction, self.to_torch())
        weights = {"weight": torch.cat([from_x, from_h], 1), "bias": x_bias + h_bias}
        self.gates.load_state_dict(weights)


@register("gru")
class GRU(Node):
    """Gated recurrent unit, [batch, any] -> [batch, size].

        r, z, n = W x + b;  r′, z′, n′ = U h + c
        h ← σ(z + z′) h + (1 − σ(z + z′)) tanh(n + σ(r + r′) n′)

    Args:
        size: The number of units.
        bidirectional: A second copy reads backwards, and the two outputs lie end to end.
    """

    def __init__(self, size: int, bidirectional: bool = False) -> None:
        super().__init__(output=Vector(size), state=Vector(size))
        self.bidirectional = bidirectional

    def setup(self, x: Vector) -> None:
        self.from_x = torch.nn.Linear(x.size, 3 * self.output.size)
        self.from_h = torch.nn.Linear(self.output.size, 3 * self.output.size)

    def step(self, x: Tensor, h: Tensor) -> tuple[Tensor, Tensor]:
        x_reset, x_keep, x_new = self.from_x(x).chunk(3, -1)
        h_reset, h_keep, h_new = self.from_h(h).chunk(3, -1)
        new = (x_new + (x_reset + h_reset).sigmoid() * h_new).tanh()
        h = new + (x_keep + h_keep).sigmoid() * (h - new)
        return h, h

    def to_torch(self) -> torch.nn.GRU:
        """A `torch.nn.GRU`, batch first, with a copy of the weights."""
        x, h = self.from_x, self.from_h
        return _as_torch(torch.nn.GRU, [x.weight, h.weight, x.bias, h.bias])

    def load_torch(
        self, source: torch.nn.GRU, layer: int = 0, direction: int | None = None
    ) -> None:
        """Copy in the weights of one of PyTorch's layers, once the graph is built.

        Args:
            source: A GRU of the same sizes.
            layer: Which of its layers.
            direction: 0 or 1, if it is bidirectional.
        """
        from_x, from_h, x_bias, h_bias = _torch_weights(source, layer, direction, self.to_torch())
        self.from_x.load_state_dict({"weight": from_x, "bias": x_bias})
        self.from_h.load_state_dict({"weight": from_h, "bias": h_bias})


def end_to_end(weights: list[Tensor]) -> list[Tensor]:
    """Copies that lie in one block of memory, in order."""
    block = torch.cat([weight.flatten() for weight in weights])
    parts = block.split([weight.numel() for weight in weights])
    return [part.view_as(weight) for part, weight in zip(parts, weights, strict=True)]


def _as_torch(kind: Any, weights: list[Tensor]) -> Any:
    from_x, from_h = weights[:2]
    # Made on the meta device, so that it draws no random numbers.
    module = kind(from_x.shape[1], from_h.shape[1], batch_first=True, device="meta")
    module = module.to_empty(device=from_x.device).to(from_x.dtype)
    module.load_state_dict(dict(zip(module.state_dict(), weights, strict=True)))
    return module


def _torch_weights(source: Any, layer: int, direction: int | None, like: Any) -> list[Tensor]:
    """A layer's two matrices and two biases, which must fit those of `like`."""
    wanted = like.all_weights[0]
    fits = isinstance(source, type(like)) and not source.proj_size
    fits = fits and source.bidirectional == (direction is not None)
    fits = fits and 0 <= layer < source.num_layers
    index = layer if direction is None else 2 * layer + direction
    found = source.all_weights[index] if fits else []
    if [w.shape for w in found[:2]] != [w.shape for w in wanted[:2]]:
        kind = "one-way" if direction is None else "bidirectional"
        raise InputError(f"Expected a {kind} layer like {like}, got layer {layer} of {source}.")
    return found if source.bias else [*found, *map(torch.zeros_like, wanted[2:])]

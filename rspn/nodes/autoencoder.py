"""A code from which the input can be rebuilt."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from rspn.errors import InputError, WiringError
from rspn.graph import Node, Vector, positive, register
from rspn.nodes.activations import ACTIVATIONS, checked_activation
from rspn.nodes.arguments import layer_sizes
from rspn.nodes.feedforward import linear_layers


@register("autoencoder")
class Autoencoder(Node):
    """A stack of autoencoders, with the outputs `code` and `rebuilt`.

        code:  h ← activation(E_k h + e_k) for each layer
        rebuilt:  h ← activation(D_k h + d_k) back down, with no activation on the last

    Args:
        sizes: The size of each code, from the input inwards.
        activation: `linear`, `tanh`, `sigmoid`, `relu` or another that `Dense` takes.
    """

    def __init__(self, sizes: int | Sequence[int], activation: str = "tanh") -> None:
        super().__init__()
        self.sizes, self.activation = layer_sizes("sizes", sizes), checked_activation(activation)
        if not self.sizes:
            raise WiringError("An autoencoder needs at least one size.")

    def setup(self, x: Vector) -> None:
        self.encoders = linear_layers([x.size, *self.sizes])
        self.decoders = linear_layers([*reversed(self.sizes), x.size])
        self.output = {"code": Vector(self.sizes[-1]), "rebuilt": Vector(x.size)}

    def step(self, x: Tensor, state: None) -> tuple[dict[str, Tensor], None]:
        layers = range(len(self.sizes))
        for layer in layers:
            x = self._encoded(layer, x)
        code = x
        for layer in reversed(layers):
            x = self._decoded(layer, x)
        return {"code": code, "rebuilt": x}, None

    @torch.enable_grad()
    def pretrain(
        self, rows: Any, steps: int = 500, rate: float = 0.01, batch: int = 128
    ) -> list[float]:
        """Teach each layer in turn to rebuild the code below it. Call it once the graph is built.

        Args:
            rows: [..., inputs].
            steps: The updates for each layer.
            rate: Adam's learning rate.
            batch: The rows in an update.

        Returns:
            Each layer's squared error.
        """
        like, size = next(self.parameters()), self.output["rebuilt"].size
        rows = torch.as_tensor(rows).detach().to(like)
        if rows.shape[-1:] != (size,) or not rows.numel() or not rows.isfinite().all():
            raise InputError(f"rows should be finite and [..., {size}], got {list(rows.shape)}.")
        rows, errors = rows.reshape(-1, size), []
        for layer, encoder in enumerate(self.encoders):
            weights = [*encoder.parameters(), *self.decoders[-1 - layer].parameters()]
            optimizer = torch.optim.Adam(weights, rate)
            for _ in range(positive("steps", steps)):
                optimizer.zero_grad()
                self._error(layer, rows[torch.randint(len(rows), (batch,))]).backward()
                optimizer.step()
            optimizer.zero_grad()
            with torch.no_grad():
                errors.append(float(self._error(layer, rows)))
                rows = self._encoded(layer, rows)
        return errors

    def _error(self, layer: int, rows: Tensor) -> Tensor:
        return (self._decoded(layer, self._encoded(layer, rows)) - rows).square().mean()

    def _encoded(self, layer: int, x: Tensor) -> Tensor:
        return ACTIVATIONS[self.activation](self.encoders[layer](x))

    def _decoded(self, layer: int, code: Tensor) -> Tensor:
        return ACTIVATIONS[self.activation if layer else "linear"](self.decoders[-1 - layer](code))

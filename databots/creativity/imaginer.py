"""Noise on the weights of any network that rebuilds its input."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from databots.creativity.draws import Draws
from rspn.graph import Node, Vector, positive, register
from rspn.network import as_node
from rspn.nodes import call, connect

_PRODUCTS: dict[Any, tuple[int, int]] = {
    functional.linear: (0, -1),
    torch.baddbmm: (1, -2),
    **dict.fromkeys([torch.bmm, torch.matmul, Tensor.matmul, Tensor.__matmul__], (0, -2)),
}
"""For each product: the place of its activations, and the input axis of the weights after them."""
_is_spared = ContextVar("_is_spared", default=False)


@contextmanager
def noiseless() -> Iterator[None]:
    """Within an imaginer's body, spare a block's weights, such as those of a model of the world."""
    before = _is_spared.set(True)
    try:
        yield
    finally:
        _is_spared.reset(before)


@register("databots.imaginer")
class Imaginer(Node):
    """Runs `body`, a node or graph without state, with fresh noise on its weights at each step.

    Each weight of a unit gets noise of `level` times the root mean square of that unit's weights.
    That is the same in law as one draw ε for the unit, which is how it is computed:

    (W + noise) h + (b + noise) = W h + b + level · rms(W) · √(‖h‖² + 1) · ε

    A layer is a `linear`, `matmul`, `bmm` or `baddbmm` of [..., batch, inputs] and then weights.
    `body` reads the cue and the situation, on one port or two. The output is the first `size`
    numbers of its output, or of the one called `rebuilt` if it has several.
    """

    def __init__(self, body: Any, size: int) -> None:
        super().__init__(output=Vector(positive("size", size)), state=Vector(1))
        self.body = as_node(body)

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {"body": self.body}

    def setup(self, cue: Vector, level: Vector, seed: Vector, situation: Vector = None) -> None:  # type: ignore[assignment]
        sizes = [cue.size] + ([situation.size] if situation else [])
        self.joins = len(self.body.ports()) == 1
        connect("body", self.body, *map(Vector, [sum(sizes)] if self.joins else sizes))
        like = next(self.body.parameters(), torch.empty(0))
        with torch.no_grad(), _WeightNoise(None) as counter:
            rebuilt = self.recall(*(like.new_zeros(1, size) for size in sizes))
        if not counter.units or rebuilt.shape[1] < self.output.size:
            raise ValueError(f"its body needs weights, and {self.output.size} numbers to give")
        self.draws = Draws(counter.units)
        self.draws.setup(seed)

    def recall(self, cue: Tensor, situation: Tensor | None = None) -> Tensor:
        """What the body makes of a cue, with no noise."""
        given = [cue] if situation is None else [cue, situation]
        output = call(self.body, *([torch.cat(given, 1)] if self.joins else given))
        if isinstance(output, dict):
            output = output[max(output, key=lambda name: name.endswith("rebuilt"))]
        return output[:, : self.output.size]

    def step(self, inputs: Any, count: Tensor) -> tuple[Tensor, Tensor]:
        cue, level, seed, situation = inputs
        draws, count = self.draws.step(seed, count)
        with _WeightNoise(level * draws):
            return self.recall(cue, situation), count


class _WeightNoise(TorchFunctionMode):
    """Gives each unit the next column of `draws`. Without them, it only counts the units."""

    def __init__(self, draws: Tensor | None) -> None:
        super().__init__()
        self.draws, self.units = draws, 0

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        if func not in _PRODUCTS or _is_spared.get() or args[_PRODUCTS[func][0] + 1].ndim < 2:
            return result
        place, axis = _PRODUCTS[func]
        h, weights = args[place : place + 2]
        by_sample = result.movedim(-2, 0).shape
        first, self.units = self.units, self.units + by_sample[1:].numel()
        if self.draws is None:
            return result
        draws = self.draws[:, first : self.units].reshape(by_sample).movedim(0, -2)
        usual = (weights.square().mean(axis) + 1e-24).sqrt().unsqueeze(-2)
        return result + usual * (h.square().sum(-1, keepdim=True) + 1).sqrt() * draws

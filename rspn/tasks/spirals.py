"""Two spirals that wind three times round each other."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn import functional

from rspn.errors import InputError
from rspn.graph import Vector, positive, register
from rspn.network import Network
from rspn.training import Batch, Outputs, Task
from rspn.training.evaluation import evaluate
from rspn.training.task import answer_of


@register("two_spirals")
class TwoSpirals(Task):
    """Which spiral is a point on? The output is above 0 for the first.

    Point i, from 0 to 96, lies at the angle iπ/16 and the radius 6.5 (104 − i) / 104, and the
    second spiral is the first's negative. These 194 points are both learned and scored.

    Args:
        turn: Rotate them by so many degrees, which makes a related task.
        density: Multiply their number by this.
    """

    output_size = 1
    holds_out = False

    def __init__(self, turn: float = 0.0, density: int = 1) -> None:
        if not isinstance(turn, int | float) or not math.isfinite(turn):
            raise InputError(f"turn should be a number of degrees, got {turn!r}.")
        self.inputs = {"x": Vector(2)}
        numbers = torch.arange(96 * positive("density", density) + 1) / density
        self.points = _spirals(numbers, turn)
        self.between = _spirals(numbers[1:] - 0.5 / density, turn)

    def sample(self, size: int) -> Batch:
        return self.points

    def validation(self) -> Iterable[Batch]:
        return [self.points]

    def loss(self, outputs: Outputs, batch: Batch) -> Tensor:
        logits = answer_of(outputs, self.output_size)
        return functional.binary_cross_entropy_with_logits(logits, batch.target.to(logits))

    def scores(self, outputs: Outputs, batch: Batch) -> dict[str, float]:
        right = (answer_of(outputs, self.output_size) > 0) == batch.target
        return {"accuracy": float(right.double().mean())}

    def test(self, net: Network) -> dict[str, float]:
        between = evaluate(net, self, [self.between])["accuracy"]
        return evaluate(net, self, [self.points]) | {"accuracy_between": between}


def _spirals(numbers: Tensor, turn: float) -> Batch:
    angle, radius = numbers * math.pi / 16 + math.radians(turn), 6.5 * (104 - numbers) / 104
    first = torch.stack([radius * angle.sin(), radius * angle.cos()], 1)
    is_first = torch.arange(2 * len(first)) < len(first)
    return Batch({"x": torch.cat([first, -first])[:, None]}, is_first[:, None, None])

"""What the digits of a number say about it: the marks that slips leave, and plain values lack."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter

from databots.novelty.inputs import Rows
from rspn.graph import Node, Vector, register
from rspn.tables.columns import Quantity

_DECADE = math.log(10)
_SHIFTED = 0.3
"""The share of slips that only move the decimal point."""
_MOST_FINER = 4.0
"""Extra digits alone never flag a cell."""


@register("databots.clues")
class Clues(Node):
    """Corrects the `oddness` and `evidence` of each number x, which is written to `step_size`.

    Digits below the step add `finer`, as a converted unit leaves them. A ratio to `expected` that
    is a power of ten, to within `width`, adds more. A value that equals `expected` is no slip.
    """

    origin: Tensor
    step_size: Tensor
    width: Tensor

    def setup(
        self, x: Vector, given: Vector, oddness: Vector, evidence: Vector, expected: Vector
    ) -> None:
        self.output = {"oddness": oddness, "evidence": evidence, "expected": expected}
        for name, start in {"origin": 0.0, "step_size": 1e-3, "width": 1.0}.items():
            self.register_buffer(name, torch.full((x.size,), start))
        self.finer = Parameter(torch.zeros(x.size))
        self.tenfold = Parameter(torch.zeros(x.size))

    def steps(self, x: Tensor) -> Tensor:
        return (x - self.origin) / self.step_size

    def step(self, inputs: Any, state: None) -> tuple[dict[str, Tensor], None]:
        x, given, oddness, evidence, expected = inputs
        count = x.shape[1]
        steps, wanted = self.steps(x), self.steps(expected[:, :count])
        decades = _log_ratio(steps, wanted) / _DECADE
        miss = _past_whole(decades) * _DECADE / self.width
        nearness = (1 + miss * miss / 6) ** -3.5 * (0.38 * _DECADE / self.width)
        # Only a number that ends in 0 can be ten times one that was written like the rest.
        larger = torch.where(_is_whole(steps / 10), self.tenfold.exp(), 0.3)
        fits = torch.where(decades > 0.5, larger, (decades < -0.5).to(x.dtype))
        added = (1 + _SHIFTED * nearness * fits).log() + torch.where(
            _is_whole(steps), 0, self.finer
        )
        is_expected = given * ((steps - wanted).abs() < 0.5) > 0
        outputs = {"oddness": oddness, "evidence": evidence}
        for name, cells in outputs.items():
            numbers = cells[:, :count] + given * added
            numbers = torch.where(is_expected, numbers.clamp(max=0), numbers)
            outputs[name] = torch.cat([numbers, cells[:, count:]], 1)
        return outputs | {"expected": expected}, None


@torch.no_grad()
def fit_clues(node: Clues, columns: list[Quantity], rows: Rows, expected: Tensor) -> None:
    node.origin.copy_(rows.x.new_tensor([c.origin for c in columns]).clamp(-1e15, 1e15))
    node.step_size.copy_(rows.x.new_tensor([c.step / c.scale for c in columns]).clamp(1e-15, 1e15))
    steps, wanted = node.steps(rows.x), node.steps(expected[:, : len(columns)])
    counted = (rows.given > 0) & (steps.abs() > 0.5)

    def share(is_so: Tensor) -> Tensor:
        return ((is_so & counted).sum(0) + 0.5) / (counted.sum(0) + 0.5)

    node.finer.copy_((0.5 / share(~_is_whole(steps))).log().clamp(0, _MOST_FINER))
    node.tenfold.copy_(-share(_is_whole(steps / 10)).clamp(min=0.1).log())
    errors = torch.where(counted, _log_ratio(steps, wanted).abs(), torch.nan)
    node.width.copy_((1.5 * errors.nanmedian(0).values).nan_to_num(_DECADE).clamp(min=0.05))


def _log_ratio(steps: Tensor, wanted: Tensor) -> Tensor:
    return ((steps.abs() + 1e-9) / (wanted.abs() + 1e-9)).log()


def _past_whole(x: Tensor) -> Tensor:
    return x - (x + 0.5).floor()


def _is_whole(x: Tensor) -> Tensor:
    return _past_whole(x).abs() < 0.0037

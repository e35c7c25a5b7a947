"""One score for an idea, from what a critic predicts of it."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from databots.inventing.spec import Aim, measure
from databots.inventing.surrogate import VIEWS
from databots.inventing.surrogate.prior import TINY
from rspn.graph import Node, Vector, register


class Situation(NamedTuple):
    """How each stream of thought judges. Each part is [streams, 1], or else [streams, goals].

    Attributes:
        hope: goals are taken this share of the way to the better end of their intervals.
        caution: needs are taken this share of the way to the worse end.
        softness: the width of the barriers.
        reach: the remoteness at which a barrier stands.
        corner: where the goals are measured from.
        ray: their units, which picks one point of the Pareto set.
    """

    hope: Tensor
    caution: Tensor
    softness: Tensor
    reach: Tensor
    corner: Tensor
    ray: Tensor

    @staticmethod
    def sizes(goals: int) -> list[int]:
        return [1, 1, 1, 1, goals, goals]


@register("databots.aims_verdict")
class Verdict(Node):
    """The worst of the `goals`, less a barrier at each of the `needs` and at a stream's reach.

    The outputs are the `score`, the `views` that came in, and the `aims` as they were taken.
    """

    origins: Tensor
    scales: Tensor

    def __init__(self, goals: list[Any], needs: list[Any]) -> None:
        super().__init__()
        self.goals, self.needs = [Aim(*aim) for aim in goals], [Aim(*aim) for aim in needs]
        # These change with each new row. As buffers, they need no new kernel.
        aims = self.goals + self.needs
        self.register_buffer("origins", torch.tensor([x.origin for x in aims], dtype=torch.float64))
        self.register_buffer("scales", torch.tensor([x.scale for x in aims], dtype=torch.float64))
        self.formulas = [aim._replace(origin=0.0, scale=1.0) for aim in aims]

    def setup(self, design: Vector, views: Vector, situation: Vector) -> None:
        self.output = {
            "score": Vector(1),
            "views": views,
            "aims": Vector(len(self.goals + self.needs)),
        }

    def step(self, inputs: tuple[Tensor, ...], state: None) -> tuple[dict[str, Tensor], None]:
        design, views, given = inputs
        goals, needs, own = len(self.goals), len(self.needs), self.situation(given)
        *interval, remoteness = views.unflatten(1, (len(VIEWS), 1, -1)).unbind(1)
        shares = torch.cat([own.hope.expand(-1, goals), -own.caution.expand(-1, needs)], 1)
        aims = self._moved(design, interval, shares)
        slacks = torch.cat([aims[:, goals:], 1 - remoteness.amax(2) / own.reach], 1)
        score = ((aims[:, :goals] - own.corner) / own.ray).amin(1, keepdim=True).asinh()
        score = score + barrier(slacks, own.softness)
        return {"score": score, "views": views, "aims": aims}, None

    def situation(self, given: Tensor) -> Situation:
        return Situation(*given.split(Situation.sizes(len(self.goals)), 1))

    def _moved(self, design: Tensor, interval: list[Tensor], shares: Tensor) -> Tensor:
        """Each aim, moved by its share of what the results' intervals could do to it.

        An aim may be any formula, so each result goes to each end in turn, and the effects add as
        squares.
        """
        predicted, lower, upper = interval
        alone = torch.eye(predicted.shape[2], dtype=torch.bool)
        cases = torch.cat(
            [predicted, lower.where(alone, predicted), upper.where(alone, predicted)], 1
        )
        values = (measure(self.formulas, design[:, None], cases) - self.origins) / self.scales
        effects = ((values[:, 1:] - values[:, :1]) * shares[:, None].sign()).clamp_min(0)
        return values[:, 0] + shares * (effects.square().sum(1) + TINY).sqrt()


def barrier(slacks: Tensor, softness: Tensor) -> Tensor:
    """[n, 1]: near 0 where every slack is well above `softness`, and steeply negative below 0."""
    return functional.logsigmoid(slacks.asinh() / softness).sum(1, keepdim=True)

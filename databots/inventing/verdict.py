"""One score for an idea, from what the critics say of each result."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from databots.inventing.critic import VIEWS
from rspn.graph import Node, Vector, register

_TIE_BREAK = 0.01


class Aim(NamedTuple):
    """(view − origin) / scale, for one of the critics' views. A scale below 0 wants it low."""

    text: str
    view: int
    origin: float
    scale: float

    @property
    def critic(self) -> int:
        return self.view // len(VIEWS)


@register("databots.idea_verdict")
class Verdict(Node):
    """Scores an idea from −1 to 1 by its worst goal, or below −1 if it misses one of the `needs`.

    The situation has the caution, and then a handicap for each goal, which picks one point of the
    Pareto set. The output `views` repeats the input.
    """

    def __init__(self, goals: list[Any], needs: list[Any]) -> None:
        super().__init__()
        self.goals, self.needs = [Aim(*aim) for aim in goals], [Aim(*aim) for aim in needs]

    def arguments(self) -> dict[str, Any]:
        return {"goals": self.goals, "needs": self.needs}

    def setup(self, views: Vector, situation: Vector) -> None:
        self.output = {"score": Vector(1), "views": views}

    def step(self, inputs: tuple[Tensor, Tensor], state: None) -> tuple[dict[str, Tensor], None]:
        return {"score": self.score(*inputs), "views": inputs[0]}, None

    def score(self, views: Tensor, situation: Tensor) -> Tensor:
        worth = self.worths(views, situation).amin(-1, keepdim=True)
        score = worth / (1 + worth.abs())
        if not self.needs:
            return score
        missed = (-measure(self.needs, views)).clamp_min(0).sum(-1, keepdim=True)
        return torch.where(missed > 0, -1 - (1 + missed).log(), score)

    def worths(self, views: Tensor, situation: Tensor) -> Tensor:
        worths = measure(self.goals, views)
        if len(self.goals) == 1:
            return worths
        handicaps = situation[..., 1 : 1 + len(self.goals)]
        return worths + _TIE_BREAK * worths.sum(-1, keepdim=True) - handicaps


def measure(aims: list[Aim], views: Tensor) -> Tensor:
    """[..., aims], above 0 where an aim is met."""
    parts = [(views[..., a.view : a.view + 1] - a.origin) / a.scale for a in aims]
    return torch.cat([views[..., :0], *parts], -1)

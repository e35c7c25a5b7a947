"""The nodes of machines that were saved in formats 1 and 2. Nothing makes them any more."""

import math
from typing import Any

import torch
from torch import Tensor

from rspn.graph import Node, Vector, register
from rspn.runs import Run
from rspn.training import Task

VIEWS = 7
"""Of each result: the prediction, and then three ranges about it."""
_Z_90, _TIE_BREAK = 1.645, 0.01
_INFLATION, _MOST_INFLATION = 3, 36
"""Of the members' variance, far from the rows."""


@register("databots.invention")
class RetiredTask(Task):
    @staticmethod
    def sheet_columns(run: Run) -> Any:
        from databots.inventing.search.sheet import RetiredColumns

        return RetiredColumns(run)


@register("databots.design_memory")
class DesignMemory(Node):
    """A linear autoencoder whose code is clamped."""

    center: Tensor
    scale: Tensor
    low: Tensor
    high: Tensor

    def __init__(self, size: int) -> None:
        super().__init__(output=Vector(size))
        self.encoder = torch.nn.Linear(size, size, bias=False)
        self.decoder = torch.nn.Linear(size, size, bias=False)
        for name in ("center", "scale", "low", "high"):
            self.register_buffer(name, torch.ones(size))

    def setup(self, x: Vector, situation: Vector = None) -> None:  # type: ignore[assignment]
        pass

    def step(self, inputs: tuple[Tensor, Tensor], state: None) -> tuple[Tensor, None]:
        code = self.encoder((inputs[0] - self.center) / self.scale).clamp(self.low, self.high)
        return self.center + self.scale * self.decoder(code), None


@register("databots.result_critic")
class ResultCritic(Node):
    """`members` linear read-outs of product units and cosine units, on a plain or curved scale."""

    center: Tensor
    scale: Tensor
    scatter: Tensor
    shift: Tensor
    knees: Tensor
    known: Tensor
    spread: Tensor
    drift: Tensor
    usual: Tensor

    def __init__(
        self,
        size: int,
        logged: list[int],
        terms: list[Any],
        waves: int,
        members: int,
        kind_of_scale: str = "plain",
        side: int = 1,
    ) -> None:
        super().__init__(output=Vector(VIEWS))
        self.size, self.logged, self.terms, self.waves = size, logged, terms, waves
        self.kind_of_scale, self.side, seen = kind_of_scale, side, 2 * size + len(logged)
        counts = {"center": seen, "scale": seen, "scatter": 2, "known": 2, "drift": 2}
        for name, count in (counts | {"shift": 1, "knees": VIEWS, "spread": 1, "usual": 1}).items():
            self.register_buffer(name, torch.ones(count))
        if waves:
            self.angles = torch.nn.Linear(seen - size, waves)
        self.read_out = torch.nn.Linear(len(terms) + waves, members, bias=False)

    def setup(self, x: Vector, situation: Vector) -> None:
        pass

    def step(self, inputs: tuple[Tensor, Tensor], state: None) -> tuple[Tensor, None]:
        answers, caution = self.read_out(self._units(inputs[0])), inputs[1][:, :1]
        mean = answers.mean(1, keepdim=True)
        variance = (answers - mean).square().mean(1, keepdim=True) + 1e-30
        below, above = (self.known[0] - mean).clamp_min(0), (mean - self.known[1]).clamp_min(0)
        mean = mean + (below - above) * variance / (variance + self.spread**2 / _INFLATION)
        drift = (self.drift[0] * below + self.drift[1] * above) ** 2
        scatter = self.scatter[0] ** 2 + (self.scatter[1] * mean) ** 2
        far = (1 + (_INFLATION - 1) * (variance / self.usual).sqrt()).clamp_max(_MOST_INFLATION)
        interval = _Z_90 * (far * variance + drift + scatter).sqrt()
        safe = caution * (variance + drift / _INFLATION + scatter / 8).sqrt()
        likely = caution**2 / 5 * variance.sqrt()
        ends = [mean + sign * width for width in (interval, safe, likely) for sign in (-1, 1)]
        return self._unscaled(torch.cat([mean, *ends], 1)), None

    def _units(self, x: Tensor) -> Tensor:
        logs = x[:, self.logged].clamp_min(1e-300).log()
        seen = (torch.cat([x, x, logs], 1) - self.center) / self.scale
        one: Any = torch.ones_like(x[:, :1])
        units = [math.prod((seen[:, [i]] ** p for i, p in own), start=one) for own in self.terms]
        waves = [self.angles(seen[:, self.size :]).cos()] if self.waves else []
        return torch.cat(units + waves, 1)

    def _unscaled(self, value: Tensor) -> Tensor:
        if self.kind_of_scale == "plain":
            return value
        curved = (self.side * value).minimum(self.side * self.knees)
        beyond = self.side * value - curved
        if self.kind_of_scale == "log":
            return self.shift + self.side * curved.clamp_min(-200).exp() * (1 + beyond)
        return (beyond / curved - 1) / curved


@register("databots.idea_verdict")
class IdeaVerdict(Node):
    """From −1 to 1 by the worst goal, or below −1 if a need is missed.

    Each of them is (text, the index of a view, origin, scale).
    """

    def __init__(self, goals: list[Any], needs: list[Any]) -> None:
        super().__init__()
        self.goals, self.needs = goals, needs

    def setup(self, views: Vector, situation: Vector) -> None:
        self.output = {"score": Vector(1), "views": views}

    def step(self, inputs: tuple[Tensor, Tensor], state: None) -> tuple[dict[str, Tensor], None]:
        views, situation = inputs
        aims = [(views[:, [i]] - origin) / scale for _, i, origin, scale in self.goals + self.needs]
        worths = torch.cat(aims[: len(self.goals)], 1)
        if len(self.goals) > 1:
            worths = worths + _TIE_BREAK * worths.sum(1, keepdim=True) - situation[:, 1:]
        worth = worths.amin(1, keepdim=True)
        score = worth / (1 + worth.abs())
        if self.needs:
            missed = (-torch.cat(aims[len(self.goals) :], 1)).clamp_min(0).sum(1, keepdim=True)
            score = torch.where(missed > 0, -1 - (1 + missed).log(), score)
        return {"score": score, "views": views}, None

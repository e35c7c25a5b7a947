"""The critic's side of the loop: one verdict from many, what to keep, and how much noise next."""

from typing import Any

import torch
from torch import Tensor

from rspn.graph import Node, Vector, positive, register

CALMEST = -5.0
"""The logarithm of the smallest share of the noise that the critic may ask for."""


@register("databots.pessimist")
class Pessimist(Node):
    """The mean of some scores, less `caution` times their spread: [batch, any] -> [batch, 1]."""

    caution: Tensor

    def __init__(self, caution: float = 1.0) -> None:
        super().__init__(output=Vector(1))
        self.register_buffer("caution", torch.tensor([float(caution)]))

    def setup(self, scores: Vector) -> None:
        pass

    def step(self, scores: Tensor, state: None) -> tuple[Tensor, None]:
        mean = scores.mean(1, keepdim=True)
        spread = ((scores - mean).square().mean(1, keepdim=True) + 1e-24).sqrt()
        return mean - self.caution * spread, None


@register("databots.keeper")
class Keeper(Node):
    """Keeps the idea with the highest verdict so far, and sets the noise by its luck.

    `gain` is the logarithm of the share of the noise to use next. It goes up by `rise` after an
    idea that is kept and down by `fall` after any other, and is never above 0.
    """

    def __init__(self, size: int, rise: float = 0.4, fall: float = 0.1) -> None:
        one = Vector(1)
        held = {"best": Vector(positive("size", size)), "verdict": one, "gain": one, "holds": one}
        super().__init__(output=held | {"kept": one}, state=held)
        self.rise = torch.nn.Parameter(torch.tensor([float(rise)]))
        self.fall = torch.nn.Parameter(torch.tensor([float(fall)]))

    def setup(self, idea: Vector, verdict: Vector) -> None:
        if (idea.size, verdict.size) != (self.output["best"].size, 1):
            raise ValueError(f"it needs {self.output['best'].size} numbers, and one verdict")

    def step(self, inputs: Any, held: dict[str, Tensor]) -> tuple[Any, dict[str, Tensor]]:
        idea, verdict = inputs
        kept = (verdict > held["verdict"]) | (held["holds"] == 0)
        held = {
            "best": torch.where(kept, idea, held["best"]),
            "verdict": torch.where(kept, verdict, held["verdict"]),
            "gain": (held["gain"] + torch.where(kept, self.rise, -self.fall)).clamp(CALMEST, 0),
            "holds": torch.ones_like(verdict),
        }
        return held | {"kept": kept.to(idea.dtype)}, held


@register("databots.steering")
class Steering(Node):
    """What the imaginer gets next: the kept idea as its `cue`, and the noise `level`.

    Until an idea is held, or always unless `builds`, the cue is the one that was given.
    """

    def __init__(self, size: int, builds: bool = True) -> None:
        super().__init__(output={"cue": Vector(positive("size", size)), "level": Vector(1)})
        self.builds = builds

    def setup(self, cue: Vector, noise: Vector, best: Vector, gain: Vector, holds: Vector) -> None:
        pass

    def step(self, inputs: Any, state: None) -> tuple[dict[str, Tensor], None]:
        cue, noise, best, gain, holds = inputs
        cue = torch.where(holds > 0, best, cue) if self.builds else cue
        return {"cue": cue, "level": noise * gain.exp()}, None

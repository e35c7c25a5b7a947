"""From a forecaster's state to its forecasts. None of these nodes has state of its own."""

from typing import Any

import torch
from torch import Tensor

from rspn.graph import Node, Vector, positive, register
from rspn.nodes.forecasting.pretrained import seasons_ahead
from rspn.nodes.forecasting.scaling import raised
from rspn.nodes.forecasting.seasons import Reading
from rspn.nodes.forecasting.smoothing import smoothed_path

PATHS = ("smoothing", "pretrained net", "last value", "last season", "mean", "drift")
NEW_FOR = 6
"""A series is new until it has this many values."""
_STRAY = 5.0
"""In half intervals. The last season still holds its outliers, so it is cut off this far out."""
_HEADING = 0.35
"""A series is heading for 0 where its forecast, season aside, is below this share of its level."""


@register("seasons_ahead")
class SeasonsAhead(Node):
    """The steps ahead and the seasons there, as `FilterPath` reads them.

    Args:
        horizon: The steps ahead.
    """

    def __init__(self, horizon: int = 1) -> None:
        super().__init__(Vector(4 * positive("horizon", horizon)))
        self.horizon = horizon

    def setup(self, slow: Vector, fast: Vector) -> None:
        self.indices = [ahead % slow.size for ahead in range(1, self.horizon + 1)]

    def step(self, inputs: Any, state: None) -> tuple[Tensor, None]:
        slow, fast = inputs
        ahead = torch.arange(1, self.horizon + 1, dtype=slow.dtype, device=slow.device)
        return torch.cat(
            [ahead.expand(len(slow), -1), *seasons_ahead(slow, fast, self.indices)], 1
        ), None


@register("paths")
class Paths(Node):
    """Six forecasts of all the steps ahead, one after another.

    They are the smoothers', the pretrained net's, the last value, the last season, the mean, and
    the last season moved on by the long-run slope.
    """

    def setup(
        self, reading: Vector, past: Vector, steps: Vector, smoothed: Vector, pretrained: Vector
    ) -> None:
        self.horizon, self.output = steps.size // 4, Vector(len(PATHS) * steps.size // 4)
        self.indices = [1 + ahead % (past.size - 1) for ahead in range(self.horizon)]

    def step(self, inputs: Any, state: None) -> tuple[Tensor, None]:
        reading, past, steps, smoothed, pretrained = inputs
        now, (ahead, slow, fast, _) = Reading.of(reading), steps.chunk(4, 1)
        last = now.value.expand_as(ahead)
        middle, below, above = pretrained.chunk(3, 1)
        paths = [smoothed_path(smoothed, ahead, slow, fast), middle, last]
        season, length = past[:, self.indices].where(now.cycles >= 1, last), past.shape[1] - 1
        drift = season + now.slope * length * ((ahead - 0.5).div(length).floor() + 1)
        season, drift = (
            path.maximum(middle - _STRAY * below).minimum(middle + _STRAY * above)
            for path in (season, drift)
        )
        return torch.cat([*paths, season, now.mean.expand_as(ahead), drift], 1), None


@register("blend")
class Blend(Node):
    """One target's forecast and 90% interval at each step ahead, on its own scale again.

        forecast = Σ `weights` × paths + scale × Σ `trust` × learned

    The interval is the pretrained net's, times `stretch`. For a series with few values, each half
    is at least `novelty` times the forecast. A series that was never below 0 stays above it,
    unless it has been falling towards 0 and has not rested there.

    Args:
        target: Which of the targets in `learned` and `scale` this is.
    """

    weights: Tensor
    trust: Tensor
    stretch: Tensor
    novelty: Tensor

    def __init__(self, target: int = 0) -> None:
        super().__init__()
        self.target = target

    def setup(
        self,
        paths: Vector,
        pretrained: Vector,
        steps: Vector,
        smoothed: Vector,
        signs: Vector,
        undo: Vector,
        learned: Vector = None,  # type: ignore[assignment]
        scale: Vector = None,  # type: ignore[assignment]
    ) -> None:
        self.horizon = horizon = steps.size // 4
        self.output = Vector(3 * horizon)
        self.register_buffer("weights", torch.zeros(len(PATHS), horizon))
        self.weights[:2] = 0.5
        self.register_buffer("stretch", torch.ones(horizon))
        self.register_buffer("novelty", torch.zeros(horizon))
        if learned is not None:
            self.register_buffer(
                "trust", torch.zeros(learned.size // scale.size // horizon, horizon)
            )

    def step(self, inputs: Any, state: None) -> tuple[Tensor, None]:
        paths, pretrained, steps, smoothed, signs, undo, learned, scale = inputs
        middle = (paths.unflatten(1, (len(PATHS), -1)) * self.weights).sum(1)
        if learned is not None:
            own = learned.unflatten(1, (len(self.trust), -1, self.horizon))[:, :, self.target]
            middle = middle + scale[:, self.target, None] * (own * self.trust).sum(1)
        count, zeros, negatives = signs.split(1, 1)
        power, season = undo[:, :1], steps[:, self.horizon : 2 * self.horizon]
        heading = (middle - season < _HEADING * smoothed[:, :1]) & (zeros < 1.5) & (power > 0.75)
        is_floored = (negatives < 0.5) & ~heading

        factor: Any = 1.0
        if undo.shape[1] > 1:
            shift, factor = undo[:, 1:].chunk(2, 1)
            middle = middle + shift
        middle = middle.relu().where(is_floored, middle)
        _, below, above = pretrained.chunk(3, 1)
        ends = (middle, middle - self.stretch * below, middle + self.stretch * above)
        middle, lower, upper = (factor * raised(end, 1 / power) for end in ends)
        least = self.novelty * middle.abs() * ((NEW_FOR - count) / (NEW_FOR - 1)).relu()
        lower, upper = lower.minimum(middle - least), upper.maximum(middle + least)
        return torch.stack([middle, lower.relu().where(is_floored, lower), upper], 2).flatten(
            1
        ), None


@register("interleave")
class Interleave(Node):
    """Reorders the outputs of several `Blend`s, so that each step ahead has all its targets.

    Args:
        targets: How many there are.
    """

    def __init__(self, targets: int) -> None:
        super().__init__()
        self.targets = positive("targets", targets)

    def setup(self, x: Vector) -> None:
        self.output = Vector(x.size)

    def step(self, x: Tensor, state: None) -> tuple[Tensor, None]:
        return x.unflatten(1, (self.targets, -1, 3)).transpose(1, 2).flatten(1), None

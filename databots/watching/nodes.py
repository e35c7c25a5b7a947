"""The predictor's own nodes. Each works on all value columns at once, in their own units."""

from typing import Any

import torch
from torch import Tensor

from rspn import Grid, Node, Vector, register

State = dict[str, Tensor]

SEASONS = 3
LEVEL_SPAN = 256
BASE_SPAN = 2048
LEAST_SCALE = 1e-50
_SPANS = {
    "run miss": 8,
    "run drift": 8,
    "swing": 4,
    "drift": 16,
    "long drift": 64,
    "height": 2,
    "long height": 16,
    "loud": 24,
    "move": 24,
    "usual miss": LEVEL_SPAN,
    "usual drift": LEVEL_SPAN,
    "usual move": LEVEL_SPAN,
}
"""The running means that `Evidence` keeps, and about how many rows each covers."""

SIGNS = ("sudden", "run", "swing", "drift", "long drift", "height", "long height")
EVIDENCE = (*SIGNS, *SIGNS, "loud", "quiet", "mismatch")
"""What each place in `Evidence`'s output stands for. Upward signs come first, then downward."""


@register("databots.trends")
class Trends(Node):
    """What the past says of each column, before its present value is seen.

    `level` is a running mean, and `reach` a slowly fading maximum of the distance from it. A value
    counts as `held` within twice the reach, so one wild number does no lasting harm. Features are
    in units of the reach: `far` has the seasons and the long-run mean, and `near` adds the latest
    rows. `peers` has the other columns' present values. A `trust` of 0 marks a blank.
    """

    differentiable = False  # no weight lies behind it, and its gradient is slow to compile

    def setup(self, value: Vector, trust: Vector, seasons: Grid) -> None:
        columns, each = value.size, Vector(value.size)
        self.state = dict.fromkeys(("level", "base", "reach", "seen"), each) | {
            "lags": Grid(columns, 2),
            "means": Grid(columns, 3, 1 + SEASONS),
        }
        self.output = dict.fromkeys(("level", "base", "scale", "held"), each) | {
            "far": Grid(columns, SEASONS + 1),
            "near": Grid(columns, 4 * (SEASONS + 1) + 2),
            "peers": Grid(columns, columns),
            "latest": Vector(3 * columns),
        }
        self.register_buffer("rates", torch.tensor([[1], [1 / 4], [1 / 16]]))
        self.register_buffer("others", 1 - torch.eye(columns))

    def step(self, inputs: Any, state: State) -> tuple[State, State]:
        value, trust, seasons = map(Tensor.detach, inputs)
        state = {name: part.detach() for name, part in state.items()}
        filled = trust > 0
        level, base = (torch.where(state["seen"] > 0, state[n], value) for n in ("level", "base"))
        reach, means = state["reach"], state["means"]
        limit = torch.where(reach > 0, 2 * reach, (value - level).abs())
        away = filled * (value - level).minimum(limit).maximum(-limit)
        scale = reach + LEAST_SCALE

        far = torch.cat([seasons, (base - level)[..., None]], -1) / scale[..., None]
        past = torch.cat([state["lags"], means.flatten(2)], -1) / scale[..., None]
        output = {
            "level": level,
            "base": base,
            "scale": scale,
            "held": level + away,
            "far": far,
            "near": torch.cat([past, far], -1),
            "peers": away[:, None] * self.others / scale[..., None],
            "latest": past[:, :, :3].flatten(1),
        }
        seen = state["seen"] + filled
        first = 1 / seen.clamp(min=1)
        present = torch.cat([away[..., None], seasons], -1)[:, :, None]
        lags = torch.cat([means[:, :, 0, :1], state["lags"][:, :, :1]], -1)
        return output, {
            "level": level + first.clamp(min=1 / LEVEL_SPAN) * away,
            "base": base + filled * first.clamp(min=1 / BASE_SPAN) * (level + away - base),
            "reach": away.abs().maximum(reach * (1 - 1 / BASE_SPAN)),
            "seen": seen,
            "lags": torch.where(filled[..., None], lags, state["lags"]),
            "means": means + filled[..., None, None] * self.rates * (present - means),
        }


@register("databots.readout")
class Readout(Node):
    """Each column's own linear forecast: level + scale × weight · [own, shared]."""

    def setup(self, own: Grid, level: Vector, scale: Vector, shared: Vector = None) -> None:
        shape = level.size, own.shape[1] + (shared.size if shared else 0)
        self.weight = torch.nn.Parameter(torch.zeros(shape))
        self.output = {"expected": level, "features": Grid(*shape)}

    def step(self, inputs: Any, state: None) -> tuple[State, None]:
        features, level, scale, shared = inputs
        if shared is not None:
            features = torch.cat([features, shared[:, None].expand(-1, level.shape[1], -1)], -1)
        expected = level + scale * (features * self.weight).sum(-1)
        return {"expected": expected, "features": features}, None


@register("databots.evidence")
class Evidence(Node):
    """Signs that a column has left its forecasts, [batch, columns, len(EVIDENCE)].

    - sudden: this value misses both forecasts on one side. A return to normal misses only one.
      The far forecast has less say where it is usually much the worse.
    - run: the same for the mean misses of about 8 rows.
    - swing, drift: the mean miss of the far forecast, over about 4, and 16 or 64 rows.
    - height: the mean distance from the long-run mean, over about 2 and 16 rows.
    - loud, quiet: the size of the misses, and how much less the column moves, over about 24 rows.
    - mismatch: this value misses what the other columns imply.
    """

    differentiable = False  # nothing trains on it, and its gradient is slow to compile

    def setup(
        self,
        value: Vector,
        trust: Vector,
        held: Vector,
        base: Vector,
        scale: Vector,
        near: Vector,
        far: Vector,
        peers: Vector,
    ) -> None:
        self.register_buffer("rates", 1 / torch.tensor(list(_SPANS.values())))
        self.state = {"means": Grid(value.size, len(_SPANS)), "before": value, "seen": value}
        self.output = Grid(value.size, len(EVIDENCE))

    def step(self, inputs: Any, state: State) -> tuple[Tensor, State]:
        value, trust, held, base, scale, near, far, peers = map(Tensor.detach, inputs)
        state = {name: part.detach() for name, part in state.items()}
        filled, old = trust > 0, dict(zip(_SPANS, state["means"].unbind(-1), strict=True))
        miss, drift, height = trust * (held - near), held - far, held - base
        move = torch.where(state["seen"] > 0, (held - state["before"]).abs(), 0.0)
        # What is usual grows only slowly, so that the calm after a burst does not look odd.
        sizes = {"usual miss": miss.abs(), "usual drift": drift.abs(), "usual move": move}
        usual = [size.minimum(3 * old[name] + scale / 100) for name, size in sizes.items()]
        signs = torch.stack([miss, *[drift] * 4, height, height, miss.abs(), move, *usual], -1)
        seen = state["seen"] + filled
        rates = filled[..., None] * self.rates.maximum(1 / seen.clamp(min=1)[..., None])
        means = state["means"] + rates * (signs - state["means"])
        new = dict(zip(_SPANS, means.unbind(-1), strict=True))

        quick = torch.stack([trust * (value - near), new["run miss"]], -1)
        slow = torch.stack([value - far, new["run drift"]], -1)
        slack = 2 * (old["usual drift"] - old["usual miss"]).relu()[..., None]
        up = torch.cat([quick.minimum(slow + slack), means[..., 2:7]], -1)
        down = -torch.cat([quick.maximum(slow - slack), means[..., 2:7]], -1)
        quiet = ((new["usual move"] + scale / 1000) / (new["move"] + scale / 1000)).log()
        is_whole = filled.sum(1, keepdim=True) == (seen > 0).sum(1, keepdim=True).clamp(min=2)
        rest = torch.stack([new["loud"], quiet, is_whole * (value - peers).abs()], -1)
        evidence = filled[..., None] * torch.cat([up, down, rest], -1).relu()
        return evidence, {"means": means, "before": held, "seen": seen}

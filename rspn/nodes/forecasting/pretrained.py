"""The small recurrent net that ships trained on generated series."""

import functools
import math
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import Linear, functional

from rspn.graph import Node, Vector, positive, register
from rspn.nodes.forecasting.seasons import Reading, State

WEIGHTS = Path(__file__).with_name("pretrained.safetensors")
UNITS = 32
_FEATURES, _TERMS = 24, 6
_DAMPINGS = (0.55, 0.87, 0.975)
"""Of the curves that a forecast is a sum of, beside a constant and a line."""
_CURVES = 1 + len(_DAMPINGS)


@functools.cache
def shipped() -> dict[str, Tensor]:
    """The weights of an `AdaptiveFilter` called `filter`, and of a `FilterPath`, `pretrained`."""
    return load_file(WEIGHTS)


@register("adaptive_filter")
class AdaptiveFilter(Node):
    """A smoother of level and trend, whose rates a gated recurrent net sets at each step.

        h ← h + sigmoid(W [features, h]) (tanh(U [features, h]) − h);  rates = sigmoid(V h)
        level ← level + trend + α e;  trend ← φ trend + β e

    The features are the error e and the parts of the `Reading`, in multiples of the usual error,
    so the net suits a series of any size. It also says how much of each season to believe.
    `memory` is h and the features, and `summary` the numbers that `FilterPath` extends.

    Args:
        units: The size of h.
    """

    tiny: Tensor

    def __init__(self, units: int = UNITS) -> None:
        numbers = ["level", "trend", "scale", "seen", "slow", "fast", "error", "season", "echo"]
        state = {"h": Vector(positive("units", units)), **dict.fromkeys(numbers, Vector(1))}
        outputs = {"memory": Vector(units + _FEATURES), "summary": Vector(_TERMS + 3)}
        super().__init__(outputs, state)
        self.gate, self.new = Linear(units + _FEATURES, units), Linear(units + _FEATURES, units)
        self.rates = Linear(units + _FEATURES, 5)
        self.gate.bias.data = torch.linspace(-3, 1, units)  # memories of 20 steps down to 1
        self.rates.weight.data *= 0.1
        self.rates.bias.data = torch.tensor([0.0, -3.0, 2.0, 1.0, -1.0])
        self.register_buffer("tiny", torch.tensor(1e-14))

    def setup(self, reading: Vector) -> None:
        pass

    def step(self, reading: Tensor, state: State) -> tuple[State, State]:
        now = Reading.of(reading)
        seen = state["seen"] + now.counts
        level = (state["level"] + now.jump + state["trend"]).where(state["seen"] > 0, now.value)
        season = state["slow"] * now.slow_before + state["fast"] * now.fast_before
        error = now.counts * (now.value - level - season)
        scale = state["scale"] + now.counts * (error.abs() - state["scale"]) / (seen - 1).clamp(
            1, 12
        )
        # Until a series has moved, its size is the only guide to how far it may.
        unit = scale + (0.3 * (-2 * seen.clamp(max=12)).exp() + 1e-10) * level.abs() + self.tiny
        residual = 3 * (error / (3 * unit)).tanh()
        echo = state["echo"] + (residual * state["error"] - state["echo"]) / seen.clamp(1, 30)
        features = _features(now, state, level, unit, residual, echo, seen)

        both = torch.cat([state["h"], features], 1)
        h = state["h"] + self.gate(both).sigmoid() * (self.new(both).tanh() - state["h"])
        memory = torch.cat([h, features], 1)
        gain, trend_gain, damping, believed, fast = self.rates(memory).sigmoid().split(1, 1)
        believed = now.believed(believed)
        fast = believed * fast
        slow = believed - fast
        surprise = now.counts * (now.value - level - slow * now.slow - fast * now.fast)
        level = level + gain * surprise
        trend = damping * state["trend"] + trend_gain * surprise
        terms = [unit, trend, now.slope, now.mean - level, (1 - gain) * surprise]
        terms.append(now.excess / (1 + (now.excess / (25 * unit)).square()))  # 0 for a typing slip
        numbers = {"level": level, "trend": trend, "scale": scale, "seen": seen, "echo": echo}
        numbers |= {"slow": slow, "fast": fast, "error": residual, "season": now.slow}
        summary = torch.cat([level, slow, fast, *terms], 1)
        return {"memory": memory, "summary": summary}, {"h": h, **numbers}


def _features(
    now: Reading,
    state: State,
    level: Tensor,
    unit: Tensor,
    residual: Tensor,
    echo: Tensor,
    seen: Tensor,
) -> Tensor:
    seasons = [
        now.slow_before,
        now.fast_before - now.slow_before,
        now.slow_before - state["season"],
    ]
    others = [state["trend"], now.slope, now.mean - level, now.excess, now.jump, now.error]
    sizes = torch.cat([*seasons, *others, now.swing, now.amplitude], 1) / unit
    squashed = sizes / (1 + sizes.abs() / 3)
    noise = (unit / (now.power * level.abs() + unit)).log() / 2 + 1.5
    return torch.cat(
        [
            *(squashed, residual * squashed[:, :3] / 2, residual, residual.abs(), 2 * echo),
            *(noise.clamp(min=-3), now.sign, now.power, 1 - now.counts),
            seen.clamp(1, 200).log() - 3,
            (1 - now.frequency) * 3 / (1 + now.cycles),
            2 * now.frequency.sqrt() - 1,
        ],
        1,
    )


@register("filter_path")
class FilterPath(Node):
    """Extends an `AdaptiveFilter` to any steps ahead, with a 90% interval.

    A forecast is the level, the seasons, and a sum of damped ramps. The net gives each ramp's
    height as a mix of the usual error, the trend, the long-run slope, the way back to the mean,
    the latest residual and any outlier that may yet prove a shift. The output is the forecasts,
    then how far below each the truth may lie, then how far above.

    `steps` has four equal parts: the steps ahead, the slow and the fast season there, and what
    blurring would add to the slow one.

    Args:
        hidden: The size of its one hidden layer.
    """

    def __init__(self, hidden: int = 48) -> None:
        super().__init__()
        self.hidden = positive("hidden", hidden)

    def setup(self, memory: Vector, summary: Vector, steps: Vector) -> None:
        self.output = Vector(steps.size // 4 * 3)
        self.read = Linear(memory.size, self.hidden)
        self.write = Linear(self.hidden, _CURVES * _TERMS + 2 + 3 + 2 * 5)
        self.write.weight.data *= 0.1
        self.write.bias.data *= 0
        self.write.bias.data[_CURVES * _TERMS :][:2] = -2.0

    def step(self, inputs: Any, state: None) -> tuple[Tensor, None]:
        memory, summary, steps = inputs
        ahead, slow, fast, blur = steps.chunk(4, 1)
        level, slow_share, fast_share, terms = summary.split([1, 1, 1, _TERMS], 1)
        unit, trend, slope, _, _, excess = terms.split(1, 1)
        written = self.write(functional.silu(self.read(memory)))
        mixes, lasting, seasons, *sides = written.split([_CURVES * _TERMS, 2, 3, 5, 5], 1)
        heights = (mixes.unflatten(1, (_CURVES, _TERMS)) * terms[:, None]).sum(2)

        ramps = [1 - (ahead * math.log(damping)).exp() for damping in _DAMPINGS]
        lasting = lasting.sigmoid()
        path = level + heights[:, :1] + (lasting[:, :1] * trend + lasting[:, 1:] * slope) * ahead
        for index, ramp in enumerate(ramps, 1):
            path = path + index * heights[:, index, None] * ramp
        leeway = (1 - slow_share - fast_share) / 2 + 0.02
        shares = torch.cat([slow_share, fast_share], 1) + seasons[:, :2] * leeway
        path = path + shares[:, :1] * slow + shares[:, 1:] * fast + seasons[:, 2:] * blur

        def reach(side: Tensor) -> Tensor:
            now, soon, walk, drift, shift = (2 * side.clamp(-8, 6)).exp().split(1, 1)
            variance = now + soon * ramps[0] + (walk / 4 + drift / 100 * ahead) * ahead
            return unit * variance.sqrt() + shift / (1 + shift) * excess.abs()

        return torch.cat([path, *map(reach, sides)], 1), None


def seasons_ahead(slow: Tensor, fast: Tensor, indices: Any) -> list[Tensor]:
    """The slow and the fast season at `indices`, and what blurring would add to the slow one."""
    length = slow.shape[-1]
    reach = range(1, min(max(1, length // 20), 3) + 1)
    around = sum(slow.roll(step, -1) + slow.roll(-step, -1) for step in reach) / (2 * len(reach))
    return [season[..., indices] for season in (slow, fast, around - slow)]

"""Exponential smoothing, with a few rates that each series fits for itself."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import Parameter

from rspn.graph import Node, Vector, register
from rspn.nodes.forecasting.seasons import Reading, State


class Rates(NamedTuple):
    """Each lies between 0 and 1."""

    season: Any = 0.8
    """The share of the season that is believed."""
    fast: Any = 0.3
    """The fast season's part in it."""
    theta_level: Any = 0.5
    level: Any = 0.5
    trend: Any = 0.1
    damping: Any = 0.8
    drift: Any = 0.7
    """The share of the long-run slope that the damped trend returns to."""
    theta: Any = 0.5
    """Theta's part beside the damped trend."""
    demand: Any = 0.05
    intermittent: Any = 0.8
    """The part of intermittent demand, where most values are 0."""


USUAL_LOGITS = torch.tensor(Rates()).logit()


@register("smoothing")
class Smoothing(Node):
    """Three smoothers of a series without its season. With e each one's latest error:

        Theta:         level ← level + slope / 2 + α e
        damped trend:  level ← level + ρ slope + φ trend + α e;  trend ← φ trend + α β e
        intermittent:  the chance of demand × its size, each smoothed, as in Teunter's method

    `slope` is that of the reading's line. The `Rates` are the sigmoid of `logits` + `own`.
    `errors` has those of the mix, of Theta and of the damped trend. `summary` is what
    `smoothed_path` needs. `signs` counts the values and the zeros among them, and then is 1 if
    any was below 0.
    """

    def __init__(self) -> None:
        numbers = ["seen", "theta", "level", "trend", "slope", "chance", "demand", "idle"]
        outputs = {"errors": Vector(3), "summary": Vector(6), "signs": Vector(3)}
        state = dict.fromkeys([*numbers, "demands", "zeros", "negatives"], Vector(1))
        super().__init__(outputs, state)
        self.logits = Parameter(USUAL_LOGITS.clone())

    def setup(self, reading: Vector, own: Vector = None) -> None:  # type: ignore[assignment]
        pass

    def step(self, inputs: Any, state: State) -> tuple[State, State]:
        now, own = Reading.of(inputs[0]), inputs[1]
        logits = self.logits.expand(len(now.value), -1) if own is None else self.logits + own
        rates = Rates(*logits.sigmoid().split(1, 1))
        believed = now.believed(rates.season)
        fast = believed * rates.fast
        slow = believed - fast
        before = now.value - slow * now.slow_before - fast * now.fast_before
        adjusted = now.value - slow * now.slow - fast * now.fast

        worth = now.counts * now.ripeness
        seen = state["seen"] + worth
        mean_gain = worth / (seen + 1e-30)
        trend = rates.damping * state["trend"]
        theta = state["theta"] + now.jump + state["slope"] / 2
        level = state["level"] + now.jump + rates.drift * state["slope"] + trend
        share = rates.intermittent * (2 - state["chance"] / 0.35).clamp(0, 1)
        mixed = level + rates.theta * (theta - level)
        expected = mixed + share * (_expected_demand(state) - mixed)
        errors = now.counts * (before - torch.cat([expected, theta, level], 1))

        surprise = (1 - mean_gain) * worth * (adjusted - level)
        gain = mean_gain.maximum(now.counts * rates.theta_level)
        new = {"seen": seen, "slope": now.slope, "theta": theta + gain * (adjusted - theta)}
        new["level"] = level + mean_gain.maximum(now.counts * rates.level) * (adjusted - level)
        new["trend"] = trend + rates.level * rates.trend * surprise
        new |= self._demand(now, adjusted, mean_gain.maximum(now.counts * rates.demand), state)

        mixed = new["level"] + rates.theta * (new["theta"] - new["level"])
        damped = (1 - share) * (1 - rates.theta)
        summary = [
            mixed + share * (_expected_demand(new) - mixed),
            ((1 - share) * rates.theta / 2 + damped * rates.drift) * now.slope,
            *(damped * new["trend"], rates.damping, slow, fast),
        ]
        signs = torch.cat([new["zeros"] + new["demands"], new["zeros"], new["negatives"]], 1)
        return {"errors": errors, "summary": torch.cat(summary, 1), "signs": signs}, new

    def _demand(self, now: Reading, adjusted: Tensor, gain: Tensor, state: State) -> State:
        demanded = now.counts * now.sign.abs()
        idle = now.counts - demanded
        demands, zeros = state["demands"] + demanded, state["zeros"] + idle
        size_gain, idle_gain = demanded / demands.clamp(1, 10), idle / zeros.clamp(1, 30)
        return {
            "chance": state["chance"] + gain * (demanded - state["chance"]),
            "demand": state["demand"] + size_gain * (adjusted - state["demand"]),
            "idle": state["idle"] + idle_gain * (adjusted - state["idle"]),
            "demands": demands,
            "zeros": zeros,
            "negatives": state["negatives"].maximum(-now.counts * now.sign),
        }


def _expected_demand(state: State) -> Tensor:
    """A step without demand is not at 0 once its season has been taken out."""
    return state["idle"] + state["chance"] * (state["demand"] - state["idle"])


def smoothed_path(summary: Tensor, ahead: Tensor, slow: Tensor, fast: Tensor) -> Tensor:
    """The forecasts `ahead` steps on, where the two seasons are `slow` and `fast`."""
    level, slope, trend, damping, slow_share, fast_share = summary.split(1, 1)
    damping = damping.clamp(1e-6, 0.999)
    ramp = damping / (1 - damping) * (1 - (ahead * damping.log()).exp())
    return level + slope * ahead + trend * ramp + slow_share * slow + fast_share * fast

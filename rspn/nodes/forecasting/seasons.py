"""The front of a forecaster: it sets outliers aside, and learns a series' season as it goes."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from rspn.graph import Node, Vector, positive, register

State = dict[str, Tensor]

LONGEST_SEASON = 400
_SLOW, _FAST = 0.04, 0.35
"""The share of each new cycle in the two seasons, once a plain mean would give it less."""
_OUTLYING = 6.0
"""In mean absolute errors, which is about five standard deviations."""
_FEWEST_MOVES = 4
_LASTING = 3
"""This many outliers in a row are a shift of level."""
_HOURLY = 100
"""In a season of about this many steps, a holiday moves a run of them by the season's own size.

So the longer the season, the more of its size a value may be off by and still be no outlier.
"""
_TINY = 1e-30


class Reading(NamedTuple):
    """What `Seasons` makes of one step. Each part is [batch, 1], or an array while fitting."""

    value: Any
    """As given, or as expected if it was blank or an outlier."""
    waiting: Any
    """1 before the series' first value."""
    counts: Any
    """1 if the value is as given."""
    sign: Any
    power: Any
    error: Any
    """The given value less the expected one, or 0 for a blank."""
    excess: Any
    """The same for an outlier, and otherwise 0."""
    jump: Any
    """The same for a shift of level."""
    swing: Any
    """The usual size of `error`."""
    cycles: Any
    """How many times the season has been seen, with the fraction."""
    frequency: Any
    slow_before: Any
    """This step's part of the slow season, before its value came."""
    fast_before: Any
    slow: Any
    fast: Any
    amplitude: Any
    mean: Any
    """With `slope`, the least-squares line through the values without their season."""
    slope: Any

    @classmethod
    def of(cls, joined: Tensor) -> "Reading":
        return cls(*joined.split(1, -1))

    @property
    def ripeness(self) -> Tensor:
        return _ripeness(self.cycles)

    def believed(self, share: Tensor) -> Tensor:
        """`share` of the season, or more where that stands far above the noise."""
        clarity = self.amplitude / (3 * self.swing + 1e-3 * self.amplitude + 1e-15)
        return 1 - (1 - share) / (1 + self.ripeness * clarity * clarity)


READING = Vector(len(Reading._fields))


@register("seasons")
class Seasons(Node):
    """Screens a series for outliers, and keeps its season, from the first value on.

    The season is learned from changes, so that no level or trend has to be known first. For the
    step's own place in the cycle, with g = max(rate, 1 / cycles seen):

        expected = the value before + change;  change ← change + g (value − expected)

    `slow` and `fast` are the sums of those changes at two rates, about their mean, from this step
    on. A value far from the expected one is an outlier, and is replaced. It stands if the same
    change came one cycle ago, or if it is the third outlier in a row. `past` has the latest values
    as they were given, oldest first, and `reading` the parts of a `Reading`.

    x is the value, 1 if it is blank, its sign, and the power that it was raised to.

    Args:
        length: The season in steps, or 1 for none.
    """

    ramp: Tensor

    def __init__(self, length: int = 1) -> None:
        self.length = positive("length", length, LONGEST_SEASON)
        buffers = {"slow": Vector(length), "fast": Vector(length), "past": Vector(length + 1)}
        numbers = ["last", "slow_drift", "fast_drift", "age", "moves", "swing", "absent", "wild"]
        line = ["weight", "lag", "mean", "spread", "covariance"]
        state = buffers | dict.fromkeys(numbers + line, Vector(1))
        super().__init__({"reading": READING, **buffers}, state)
        ramp = ((length - 1) / 2 - torch.arange(length, dtype=torch.float64)) / length
        self.register_buffer("ramp", ramp.float())

    def setup(self, x: Vector) -> None:
        if x.size != 4:
            raise ValueError(f"x must have 4 numbers, got {x.size}.")

    def step(self, x: Tensor, state: State) -> tuple[State, State]:
        given, blank, sign, power = x.split(1, 1)
        m, filled, begun = self.length, 1 - blank, state["age"] > 0
        slow, fast = state["slow"].roll(-1, 1), state["fast"].roll(-1, 1)
        expected = state["last"] + slow[:, :1] - slow[:, -1:] + state["slow_drift"]
        expected = expected.where(begun, given)
        error = filled * (given - expected)
        amplitude = ((slow * slow).sum(1, keepdim=True) / m).sqrt()
        recurs, wild, shifts, screened = self._screen(given, filled, expected, amplitude, state)
        counts = filled - wild
        value = given.where(counts > 0, expected)

        mean_gain = 1 / ((state["age"] - 0.5) / m + 1).floor().clamp(min=1)
        learns = (counts - shifts) * begun
        slow_step = learns * error * mean_gain.clamp(min=_SLOW).maximum(recurs)
        fast_error = value - state["last"] - (fast[:, :1] - fast[:, -1:]) - state["fast_drift"]
        fast_step = learns * fast_error * mean_gain.clamp(min=_FAST).maximum(recurs)
        buffers = {
            "slow": slow + slow_step * self.ramp,
            "fast": fast + fast_step * self.ramp,
            "past": torch.cat([state["past"][:, 1:], given.where(filled > 0, value)], 1),
        }
        age = state["age"] + filled.maximum(begun.to(x.dtype))
        cycles, jump, now = age / m, shifts * error, buffers["slow"][:, :1]
        line = self._line(value - now, counts * _ripeness(cycles), jump, state)
        reading = Reading(
            *(value, 1 - age.clamp(max=1), counts, sign, power),
            *(error, wild * error, jump, screened["swing"]),
            *(cycles, torch.full_like(age, 1 / m), slow[:, :1], fast[:, :1]),
            *(now, buffers["fast"][:, :1], amplitude),
            *(line["mean"], line["covariance"] / (line["spread"] + 1e-6)),
        )
        following = {
            "last": value,
            "slow_drift": state["slow_drift"] + slow_step / m,
            "fast_drift": state["fast_drift"] + fast_step / m,
            "age": age,
        }
        return {"reading": torch.cat(reading, 1), **buffers}, buffers | following | screened | line

    def _screen(
        self, given: Tensor, filled: Tensor, expected: Tensor, amplitude: Tensor, state: State
    ) -> tuple[Tensor, Tensor, Tensor, State]:
        """Whether a surprise recurs with the season, is an outlier, or is a shift; and state."""
        past, moves, size = state["past"], state["moves"], filled * (given - expected).abs()
        slack = (1 + _FEWEST_MOVES / moves.clamp(min=1)) * (1 + state["absent"]).sqrt()
        limit = _OUTLYING * slack * state["swing"] + 1e-7 * expected.abs()
        far = ((size > limit + amplitude * self.length / _HOURLY) & (moves >= _FEWEST_MOVES)).to(
            given.dtype
        )
        recurs = torch.zeros_like(far)
        if self.length > 1:
            as_before = (given - state["last"] - (past[:, 1:2] - past[:, :1])).abs() < 0.4 * size
            recurs = far * (as_before & (state["age"] > self.length))
            # The change into the second cycle has not been seen yet, and may be the largest of all.
            far = far * (state["age"] != self.length)
        shifts = (far - recurs) * (state["wild"] > _LASTING - 1.5)
        wild = far - recurs - shifts
        # A run of one value, as between the sales of a slow item, says nothing of the swing.
        moved = filled * ((given != past[:, -1:]) & (state["age"] > 0))
        since_shift = (given - past[:, -1:]).abs()
        size = since_shift.where(shifts > 0, (limit / 2).where(far > 0, size))
        rate = moved / (moves + 1).clamp(max=min(max(16, 2 * self.length), 100))
        return (
            recurs,
            wild,
            shifts,
            {
                "moves": moves + moved,
                "swing": state["swing"] + rate * (size - state["swing"]),
                "absent": (1 - filled) * (state["absent"] + 1),
                "wild": (1 - filled + wild) * state["wild"] + wild,
            },
        )

    def _line(self, adjusted: Tensor, weight: Tensor, jump: Tensor, state: State) -> State:
        """Welford's running regression on time, which slowly forgets. `lag` is its mean age."""
        kept = 1 - 1 / max(100, 8 * self.length)
        total = kept * state["weight"] + weight
        share = weight / (total + _TINY)
        lag, mean = state["lag"] + 1, state["mean"] + jump
        leverage = weight * (1 - share) * lag
        return {
            "weight": total,
            "lag": (1 - share) * lag,
            "mean": mean + share * (adjusted - mean),
            "spread": kept * state["spread"] + leverage * lag,
            "covariance": kept * state["covariance"] + leverage * (adjusted - mean),
        }


def _ripeness(cycles: Tensor) -> Tensor:
    """What a value is worth: little, until one cycle has shown how much of it is season."""
    seen = cycles.clamp(max=1)
    return seen * seen * seen

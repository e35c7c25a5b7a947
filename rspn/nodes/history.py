"""A forecaster's memory of the series that it reads."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from rspn.graph import Grid, Node, Vector, positive, register
from rspn.nodes.arguments import MOST_PLACES, check_places
from rspn.nodes.tabular import spread_of

State = dict[str, Tensor]
_LEAST = 1e-30
"""Keeps a logarithm finite."""


@register("history")
class History(Node):
    """Remembers each series, and shows its past relative to its latest value and recent swings.

    `series` has the place in x of each series' value. The place after it is 1 if the value is
    blank, and then the one before carries over. With r = max(`rate`, 1 / values seen):

        level ← level + r (value − level);  swing ← swing + r (|value − level| − swing)
        scale = `steady` + `adaptive` (swing + |value − `zero`| / 1000)

    `features` has (earlier value − value) / scale for each of `lags`, the same for the level, then
    the latest `driver_lags` values of `drivers`, and then the inputs in `passed`.

    Args:
        series: The index in x of each series' value.
        lags: How many steps back each earlier value is.
        drivers: The indices of other inputs to remember.
        driver_lags: How many of their latest values are shown.
        passed: The indices of inputs to pass on as they are.
    """

    rate: Tensor
    steady: Tensor
    adaptive: Tensor
    zero: Tensor

    def __init__(
        self,
        series: Sequence[int],
        lags: Sequence[int],
        drivers: Sequence[int] = (),
        driver_lags: int = 1,
        passed: Sequence[int] = (),
    ) -> None:
        self.series, self.drivers, self.passed = list(series), list(drivers), list(passed)
        self.blanks = [place + 1 for place in series]
        self.lags = [positive("A lag", lag) for lag in lags]
        each = Vector(len(series))
        past = Grid(each.size, max(lags, default=0) + 1)
        state = {"past": past, "level": each, "swing": each, "seen": each}
        if drivers:
            state["drivers"] = Grid(len(drivers), positive("driver_lags", driver_lags))
        width = each.size * (len(lags) + 1) + len(drivers) * driver_lags + len(passed)
        super().__init__({"features": Vector(width), "value": each, "scale": each}, state)
        self.register_buffer("rate", torch.tensor(0.05))
        self.register_buffer("steady", torch.ones(each.size))
        self.register_buffer("adaptive", torch.zeros(each.size))
        self.register_buffer("zero", torch.zeros(each.size))

    def setup(self, x: Vector) -> None:
        places = self.series + self.blanks + self.drivers + self.passed
        check_places("series, drivers and passed", places, x)

    def step(self, x: Tensor, state: State) -> tuple[State, State]:
        filled = 1 - x[:, self.blanks]
        value = torch.where(filled > 0, x[:, self.series], state["past"][:, :, 0])
        # Before its first value, a series is taken to have always had that value.
        earlier = torch.where(state["seen"][..., None] > 0, state["past"], value[..., None])
        past = torch.cat([value[..., None], earlier[:, :, :-1]], -1)
        seen = state["seen"] + filled
        rate = filled * torch.maximum(self.rate, 1 / seen.clamp(min=1))
        level = state["level"] + rate * (value - state["level"])
        swing = state["swing"] + rate * ((value - level).abs() - state["swing"])
        scale = self.steady + self.adaptive * (swing + (value - self.zero).abs() / 1000)
        shown = torch.cat([past[:, :, self.lags], level[..., None]], -1)
        features = [((shown - value[..., None]) / scale[..., None]).flatten(1)]
        following = {"past": past, "level": level, "swing": swing, "seen": seen}
        if self.drivers:
            kept = state["drivers"][:, :, :-1]
            following["drivers"] = torch.cat([x[:, self.drivers, None], kept], -1)
            features.append(following["drivers"].flatten(1))
        if self.passed:
            features.append(x[:, self.passed])
        return {"features": torch.cat(features, 1), "value": value, "scale": scale}, following


def box_cox(x: Tensor, power: Tensor | float) -> Tensor:
    """(x^power − 1) / power, where anything below 0 counts as 0."""
    return ((x.clamp(min=_LEAST).log() * power).exp() - 1) / power


@register("power")
class Power(Node):
    """Evens out series whose swings grow with their level: x ← ((x − `zero`)^p − 1) / p.

    It changes the inputs at `places`, each with its own `zero` and p = `power`, and passes the rest
    on. Anything below `zero` counts as `zero`. With `undo`, it is the inverse.

    Args:
        places: The indices of the inputs to change.
        undo: Apply the inverse.
    """

    zero: Tensor
    power: Tensor

    def __init__(self, places: Sequence[int], undo: bool = False) -> None:
        super().__init__()
        self.places, self.undo = list(places), undo
        self.register_buffer("zero", torch.zeros(len(places)))
        self.register_buffer("power", torch.ones(len(places)))

    def setup(self, x: Vector) -> None:
        positive("The count of inputs", x.size, MOST_PLACES)
        check_places("places", self.places, x)
        changed = {place: x.size + number for number, place in enumerate(self.places)}
        self.order = [changed.get(place, place) for place in range(x.size)]
        self.output = Vector(x.size)

    def step(self, x: Tensor, state: None) -> tuple[Tensor, None]:
        own = x[:, self.places]
        if self.undo:
            own = self.zero + ((1 + self.power * own).clamp(min=_LEAST).log() / self.power).exp()
        else:
            own = box_cox(own - self.zero, self.power)
        return torch.cat([x, own], 1)[:, self.order], None


@register("surprise")
class Surprise(Node):
    """How much wider a forecaster's intervals must be, going by its latest misses.

    It keeps the members' mean forecast of the next step, and its spread, as `Consensus` finds them.
    When that step's value comes as `anchor`, with m = |value − forecast| / (`usual` × spread):

        s ← s + `rate` (min(m, 6 max(s, 1)) − s);  the output is max(s, 1)

    s starts at 1. It stays put for a series' first `patience` values, whose forecasts rest on a
    made-up past, and where x has a 1 at the series' place in `blanks`. Intervals never narrow,
    because a model misses less on the history that it learned from than it will on what follows.

    Args:
        members: How many networks the ensemble has.
        blanks: For each series, the index of the input that marks it as blank.
        patience: How many of a series' first values are not judged.
    """

    rate: Tensor
    usual: Tensor

    def __init__(self, members: int, blanks: Sequence[int], patience: int = 1) -> None:
        self.members, self.patience = positive("members", members), positive("patience", patience)
        self.blanks, each = list(blanks), Vector(len(blanks))
        super().__init__(each, dict.fromkeys(("forecast", "spread", "excess", "seen"), each))
        self.register_buffer("rate", torch.tensor(0.03))
        self.register_buffer("usual", torch.ones(each.size))

    def setup(
        self, x: Vector, answers: Vector, doubts: Vector, anchor: Vector, scale: Vector
    ) -> None:
        check_places("blanks", self.blanks, x)

    def step(self, inputs: Any, state: State) -> tuple[Tensor, State]:
        x, answers, doubts, anchor, scale = inputs
        filled, excess = 1 - x[:, self.blanks], state["excess"]
        counts = state["seen"] >= self.patience
        expected = torch.where(counts, self.usual * state["spread"], 1.0)
        # One wild value is a poor guide to the next.
        miss = ((anchor - state["forecast"]).abs() / expected).minimum(6 * (1 + excess.relu()))
        excess = torch.where(counts, excess + filled * self.rate * (miss - 1 - excess), excess)
        next_step = answers.unflatten(1, (self.members, -1))[:, :, : len(self.blanks)].mean(1)
        return 1 + excess.relu(), {
            "forecast": anchor + scale * next_step,
            "spread": scale * spread_of(doubts.unflatten(1, (self.members, -1)).mean(1)),
            "excess": excess,
            "seen": state["seen"] + filled,
        }

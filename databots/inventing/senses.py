"""What a critic sees of a design: its numbers on three scales, and waves along them."""

import itertools
import math

import torch
from torch import Tensor

from databots.inventing.choices import Choice
from databots.inventing.products import Term, factors_of

MAX_PAIRS = 160
_SLOW, _QUICK = 1.0, 2.5
_WAVES = {"one": 6, "two": 24, "all": 72}
"""For each pace: the waves along each input, along pairs of them, and along all at once."""


def sensed(x: Tensor, center: Tensor, scale: Tensor, logged: list[int]) -> Tensor:
    """The design twice and then the logarithms of some of it, each on a scale of its own."""
    return (torch.cat([x, x, x[:, logged].clamp_min(1e-300).log()], 1) - center) / scale


class Senses:
    """`values` has the rows as `sensed` gives them: sized, then standardised, then as logarithms.

    `plain` and `logs` are the places there of each choice that varies, and `logs` falls back to
    `plain` for one that may be 0 or less.
    """

    def __init__(self, choices: list[Choice], rows: Tensor) -> None:
        width, varies = rows.shape[1], (rows.amax(0) > rows.amin(0)).tolist()
        numbers = [c.place for c in choices if not c.labels and varies[c.place]]
        lowest = {c.place: min(c.low, float(rows[:, c.place].min())) for c in choices}
        self.logged = [place for place in numbers if lowest[place] > 0]
        raw = sensed(rows, rows.new_zeros(1), rows.new_ones(1), self.logged)
        self.center, self.scale = raw.mean(0), raw.std(0, correction=0)
        self.center[:width], self.scale[:width] = 0, rows.abs().mean(0)
        for place in set(range(width)) - set(numbers):
            self.scale[[place, width + place]] = 1
        self.scale[self.scale == 0] = 1
        self.width = width
        self.values = (raw - self.center) / self.scale

        places = [place for place in range(width) if varies[place]]
        log_of = {place: 2 * width + k for k, place in enumerate(self.logged)}
        self.plain = [width + place for place in places]
        self.logs = [log_of.get(place, width + place) for place in places]
        self.numeric = [k for k, place in enumerate(places) if place in numbers]
        self.owners = [c.place for c in choices for place in c.places if varies[place]]
        self.factors = [factor for p in numbers for factor in factors_of(p, lowest[p])]
        self.factors += [(place, 1) for place in places if place not in numbers]
        self.factors += [(place, power) for place in log_of.values() for power in (1, 2)]

    def polynomial(self, in_logs: bool) -> tuple[list[Term], list[int]]:
        """The terms up to the second degree, and a group for each: terms alike in kind."""
        view = self.logs if in_logs else self.plain
        pairs = itertools.combinations(range(len(view)), 2)
        crossed = [
            ((view[a], 1), (view[b], 1)) for a, b in pairs if self.owners[a] != self.owners[b]
        ]
        groups: list[list[Term]] = [
            [()],
            [((place, 1),) for place in view],
            [((self.plain[k] + self.logs[k] - view[k], 1),) for k in self.numeric],
            [((view[k], 2),) for k in self.numeric],
            list(crossed) if len(crossed) <= MAX_PAIRS else [],
        ]
        return [t for own in groups for t in own], [g for g, own in enumerate(groups) for _ in own]

    def waves(self) -> tuple[Tensor, Tensor, list[int]]:
        """Random frequencies, [choices that vary, waves], with their phases and groups."""
        size, like = len(self.plain), self.values
        each = max(2, min(_WAVES["one"], 48 // max(1, len(self.numeric))))
        singles = torch.eye(size)[:, self.numeric].repeat(1, each)
        pairs = (torch.rand(size, _WAVES["two"]).argsort(0) < 2) / 2**0.5
        dense = torch.ones(size, _WAVES["all"]) / len(set(self.owners)) ** 0.5
        masks = [pace * mask for pace in (_SLOW, _QUICK) for mask in (singles, pairs, dense)]
        mask = torch.cat(masks, 1).to(like)
        phases = 2 * math.pi * torch.rand(mask.shape[1]).to(like)
        groups = [group for group, own in enumerate(masks) for _ in own.T]
        return mask * torch.randn(mask.shape).to(like), phases, groups

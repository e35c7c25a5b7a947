"""The parts of a model of rows that allow for unknown values, and for values far out of range."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter, functional

from rspn.graph import Node, Vector, positive, register
from rspn.nodes.arguments import check_places, check_size
from rspn.nodes.tabular import uniform


@register("held_inputs")
class HeldInputs(Node):
    """Holds each number in a range, and says which are unknown.

    Its outputs are `held`, which is kept between the buffers `low` and `high`, `gaps`, and for each
    feature its `values` and whether it is `absent`.

    Args:
        slots: The indices of the inputs that make `held`.
        gaps: For each of the output `gaps`, the inputs of 0 or 1 whose sum it is.
        sources: For each feature, the index in `held` of its value.
        owners: For each feature, the index in `gaps` that makes it unknown.
    """

    low: Tensor
    high: Tensor

    def __init__(
        self,
        slots: Sequence[int],
        gaps: Sequence[Sequence[int]],
        sources: Sequence[int],
        owners: Sequence[int],
    ) -> None:
        self.slots, self.gaps = list(slots), [list(gap) for gap in gaps]
        self.sources, self.owners = list(sources), list(owners)
        sizes = {"held": slots, "gaps": gaps, "values": sources, "absent": owners}
        super().__init__({name: Vector(len(listed)) for name, listed in sizes.items()})
        self.register_buffer("low", torch.full((len(slots),), -1e6))
        self.register_buffer("high", torch.full((len(slots),), 1e6))

    def setup(self, x: Vector) -> None:
        check_places("slots and gaps", [*self.slots, *(i for gap in self.gaps for i in gap)], x)
        check_places("sources", self.sources, self.output["held"])
        check_places("owners", self.owners, self.output["gaps"])

    def step(self, x: Tensor, state: None) -> tuple[dict[str, Tensor], None]:
        held = x[:, self.slots].clamp(self.low, self.high)
        gaps = torch.stack([sum(x[:, index] for index in gap) for gap in self.gaps], 1)  # type: ignore[misc]
        values, absent = held[:, self.sources], gaps[:, self.owners]
        return {"held": held, "gaps": gaps, "values": values, "absent": absent}, None


@register("soft_steps")
class SoftSteps(Node):
    """gain × tanh((value − knot) × steepness), with a learned slope and shift.

    Where `absent` is 1, a learned `fill` takes its place.
    """

    knot: Tensor
    steepness: Tensor
    gain: Tensor

    def setup(self, values: Vector, absent: Vector) -> None:
        check_size("absent", absent, values.size)
        self.output = Vector(values.size)
        self.slope, self.shift, self.fill = (Parameter(torch.zeros(values.size)) for _ in range(3))
        self.register_buffer("knot", torch.zeros(values.size))
        self.register_buffer("steepness", torch.ones(values.size))
        self.register_buffer("gain", torch.ones(values.size))

    def step(self, inputs: Any, state: None) -> tuple[Tensor, None]:
        values, absent = inputs
        along = (values - self.knot) * (self.steepness * (1 + self.slope)) + self.shift
        return torch.where(absent > 0, self.fill, self.gain * along.tanh()), None


@register("line")
class Line(Node):
    """A linear answer for each of `amounts`, and how much less is known without some inputs.

    `anchor` is the answer, from each of `copies` lines. `scale` is the size of what a line leaves:
    its `variance`, plus what is `lost` with each of the `gaps`. `stretch` is the error that is left
    after the networks, in such scales. It is a small network of the gaps alone, times the largest
    `allowance` among them.

    Args:
        amounts: How many numbers are predicted.
        copies: How many lines there are for each.
        units: The hidden units behind `stretch`.
    """

    slopes: Tensor
    intercepts: Tensor
    variance: Tensor
    lost: Tensor
    allowance: Tensor

    def __init__(self, amounts: int, copies: int = 1, units: int = 4) -> None:
        self.amounts, self.units = positive("amounts", amounts), positive("units", units)
        self.lines = positive("copies", copies) * amounts
        each = Vector(amounts)
        super().__init__({"anchor": Vector(self.lines), "scale": each, "stretch": each})

    def setup(self, x: Vector, gaps: Vector) -> None:
        self.register_buffer("slopes", torch.zeros(self.lines, x.size))
        self.register_buffer("intercepts", torch.zeros(self.lines))
        self.register_buffer("variance", torch.ones(self.amounts))
        self.register_buffer("lost", torch.zeros(self.amounts, gaps.size))
        self.register_buffer("allowance", torch.zeros(self.amounts, gaps.size))
        self.inner, self.inner_bias = uniform(self.units, gaps.size), uniform(self.units)
        self.outer = uniform(self.amounts, self.units)
        self.outer_bias = Parameter(torch.zeros(self.amounts))

    def step(self, inputs: Any, state: None) -> tuple[dict[str, Tensor], None]:
        x, gaps = inputs
        allowance = (gaps[:, None] * self.allowance).amax(-1)
        return self.learned(x, gaps, allowance), None

    def learned(self, x: Tensor, gaps: Tensor, allowance: Tensor | float = 0) -> dict[str, Tensor]:
        """The step, with the allowance given instead of looked up.

        Args:
            x: [batch, inputs].
            gaps: [batch, gaps], with 1 for each unknown column.
            allowance: [batch, amounts], added to the log of `stretch`.

        Returns:
            `anchor`, `scale` and `stretch`.
        """
        hidden = functional.linear(gaps, self.inner, self.inner_bias).tanh()
        return {
            "anchor": functional.linear(x, self.slopes, self.intercepts),
            "scale": functional.linear(gaps, self.lost, self.variance).sqrt(),
            "stretch": (functional.linear(hidden, self.outer, self.outer_bias) + allowance).exp(),
        }


@register("caution")
class Caution(Node):
    """Makes a `Consensus` less sure as the inputs in `slots` go past `low` and `high`.

    With d the distance past them in ranges, a target may have moved by
    (Σ reach × d) × (1 + Σ curve × d). An amount's interval widens by that much at each end. Its
    answer is kept between `least` and `most`, the interval moves with it, and it ends at `floor`.
    Probabilities give way to the classes' `shares`, by half when that much is 1.

    Args:
        classes: Each target's count of classes, or 0 for an amount.
        slots: The indices of the inputs that have a range.
    """

    low: Tensor
    high: Tensor
    curve: Tensor
    reach: Tensor
    least: Tensor
    most: Tensor
    floor: Tensor
    shares: Tensor

    def __init__(self, classes: Sequence[int], slots: Sequence[int] = ()) -> None:
        self.classes, self.slots = list(classes), list(slots)
        super().__init__(Vector(sum(count or 3 for count in classes)))
        amounts, count = self.classes.count(0), len(slots)
        buffers = {
            "low": -torch.ones(count),
            "high": torch.ones(count),
            "curve": torch.ones(count),
            "reach": torch.ones(len(classes), count),
            "least": torch.full((amounts,), -1e30),
            "most": torch.full((amounts,), 1e30),
            "floor": torch.full((amounts,), -1e30),
            "shares": torch.zeros(sum(classes)),
        }
        for name, values in buffers.items():
            if values.numel():
                self.register_buffer(name, values)

    def setup(self, answers: Vector, x: Vector) -> None:
        check_size("answers", answers, self.output.size)
        check_places("slots", self.slots, x)

    def step(self, inputs: Any, state: None) -> tuple[Tensor, None]:
        answers, x = inputs
        blocks, amount, label = [], 0, 0
        given = answers.split([count or 3 for count in self.classes], 1)
        for count, block, moved in zip(
            self.classes, given, self._moved(x).split(1, 1), strict=True
        ):
            if count:
                shares, label = self.shares[label : label + count], label + count
                blocks.append(shares + (block - shares) / (1 + moved.square()))
            else:
                middle, lower, upper = block.split(1, 1)
                kept = middle.clamp(self.least[amount], self.most[amount])
                lower = (kept - (middle - lower) - moved).maximum(self.floor[amount])
                blocks += [kept, lower, kept + (upper - middle) + moved]
                amount += 1
        return torch.cat(blocks, 1), None

    def _moved(self, x: Tensor) -> Tensor:
        if not self.slots:
            return x.new_zeros(len(x), len(self.classes))
        x = x[:, self.slots]
        past = ((self.low - x).maximum(x - self.high) / (self.high - self.low)).clamp(0, 1e6)
        return functional.linear(past, self.reach) * (1 + (past * self.curve).sum(1, keepdim=True))

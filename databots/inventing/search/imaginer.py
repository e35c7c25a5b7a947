"""The imaginer of designs: a masked autoencoder that learns what the other choices say of each."""

import math
from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from databots.creativity import noiseless
from databots.inventing.spec import Space
from rspn import train_population
from rspn.graph import Node, Vector, register
from rspn.network import Graph
from rspn.nodes import check_size

HIDDEN = 32
FEWEST_ROWS, ROWS_PER_CHOICE = 60, 5
"""Fewer rows look related by chance, and teach nothing."""
RELATED = 0.7
"""A choice is held only if the others leave less than this share of its variance, on new rows."""
_HELD_OUT, _MOST_ROWS = 0.25, 1000
_UNITS_IN_USE = (0, 8, 16, HIDDEN)
"""By each of the encoders that are trained side by side. The best on held-out rows is kept."""
_UNIFORM = 12**-0.5
"""The deviation of a choice that fills its range."""
_OPEN = 1e6
_GOLDEN = (5**0.5 - 1) / 2
"""Its multiples spread evenly, however few are taken."""
_FINEST = 0.01
"""The least deviation that is learned, as a share of `_UNIFORM`. Exact relations are rules."""
_PASSES = 2
"""Of the iteration that decodes. Each settles one more link in a chain of relations."""
_TRAINING: dict[str, Any] = {"steps": 300, "learning_rate": 0.05, "final_rate": 0.05}


@register("databots.design_encoder")
class Encoder(Node):
    """code = x + L x + V tanh(W x + b) + c, masked so that each number reads only earlier ones.

    So a code is what is left of a choice when the choices before it have been allowed for, as in
    an autoregressive flow. `given` numbers come first, then the `free` ones, which alone are
    learned. With no `hidden` units it is the identity.
    """

    identity: Tensor

    def __init__(self, size: int, given: list[int], free: list[int], hidden: int) -> None:
        super().__init__(output=Vector(size))
        ranks = torch.full((size,), math.inf)
        ranks[given], ranks[free] = 0.0, 1.0 + torch.arange(len(free))
        learned = ranks.nan_to_num(posinf=0)[:, None]
        # Each hidden unit reads the numbers up to its own rank.
        depths = torch.arange(0 if given else 1, max(len(free), 1))
        units = depths[(torch.arange(hidden) * _GOLDEN % 1 * len(depths)).long()]
        masks = {"direct": learned > ranks, "into": units[:, None] >= ranks, "out": learned > units}
        self.weights = torch.nn.ParameterDict()
        for name, mask in masks.items() if hidden else ():
            self.register_buffer(f"{name}_mask", mask.float())
            first = (
                torch.randn(mask.shape) / size**0.5 if name == "into" else torch.zeros(mask.shape)
            )
            self.weights[name] = torch.nn.Parameter(first)
        if hidden:
            self.weights["bias"] = torch.nn.Parameter(torch.randn(hidden))
            self.weights["offset"] = torch.nn.Parameter(torch.zeros(size))
        self.register_buffer("identity", torch.eye(size))

    def setup(self, x: Vector) -> None:
        check_size("x", x, self.output.size)

    def step(self, x: Tensor, state: None) -> tuple[Tensor, None]:
        if not self.weights:
            return functional.linear(x, self.identity), None
        direct, into, out = (
            self.weights[name] * getattr(self, f"{name}_mask") for name in ("direct", "into", "out")
        )
        units = functional.linear(x, into, self.weights["bias"]).tanh()
        code = functional.linear(x, self.identity + direct, self.weights["offset"])
        with noiseless():  # large weights that cancel would drown a thin code
            return code + functional.linear(units, out), None


@register("databots.design_imaginer")
class DesignImaginer(Node):
    """Encodes a design, holds each code from `low` to `high`, and decodes it.

    Noise falls on the encoder's weights alone. So an idea moves freely where the known designs
    do, and the choices that depend on it follow.
    """

    low: Tensor
    high: Tensor
    scale: Tensor

    def __init__(
        self, choices: list[dict[str, Any]], given: list[int], free: list[int], hidden: int
    ) -> None:
        space = Space(choices, [])
        super().__init__(output=Vector(space.size))
        self.space, self.free = space, free
        self.encoder = Encoder(space.size, given, self.free, hidden)
        self.encoder.setup(self.output)
        self.register_buffer("low", torch.full((space.size,), -_OPEN))
        self.register_buffer("high", torch.full((space.size,), _OPEN))
        self.register_buffer(
            "scale",
            torch.ones(space.size).index_fill(
                0, torch.tensor(self.free, dtype=torch.long), _UNIFORM
            ),
        )

    @classmethod
    def of(cls, space: Space, designs: Tensor) -> "DesignImaginer":
        """One that has learned from valid `designs`, [rows, size], if there are enough of them."""
        free = [own.place for own in space.free if not own.labels]
        others = [own for own in space.variables if own not in space.derived]
        given = [index for own in others for index in own.places if index not in free]
        learns = (
            bool(free)
            and len(others) > 1
            and len(designs) >= max(FEWEST_ROWS, ROWS_PER_CHOICE * len(others))
        )
        parts = [*map(asdict, space.variables)], given, free
        if learns and (imaginer := cls(*parts, HIDDEN).double())._learn(designs):
            return imaginer
        return cls(*parts, 0).double()

    def setup(self, x: Vector, situation: Vector = None) -> None:  # type: ignore[assignment]
        check_size("x", x, self.output.size)

    def step(self, inputs: tuple[Tensor, Tensor], state: None) -> tuple[Tensor, None]:
        x = self._standard(inputs[0])
        code = self._encode(x).clamp(self.low, self.high)
        if not self.encoder.weights:
            return self._design(code), None
        with noiseless():
            x = self._standard(self.space.settled(self._design(x + code - self._encode(x))))
            for _ in range(_PASSES):
                x = torch.where(self.high < _OPEN, x + code - self._encode(x), x)
        return self._design(x), None

    def slacks(self, designs: Tensor) -> Tensor:
        """[n, any]: the room that each code has left, below 0 for an unfamiliar design."""
        if not self.encoder.weights:
            return designs[:, :0]
        code = self._encode(self._standard(designs))
        return ((code - self.low).minimum(self.high - code) * self.scale)[:, self.free]

    def _standard(self, designs: Tensor) -> Tensor:
        return (self.space.to_unit(designs) - 0.5) / self.scale

    def _design(self, x: Tensor) -> Tensor:
        return self.space.from_unit(0.5 + self.scale * x)

    def _encode(self, x: Tensor) -> Tensor:
        return self.encoder.step(x, None)[0]

    def _learn(self, designs: Tensor) -> bool:
        """By likelihood, with each code normal. Says whether any choice depends on the others."""
        graph, free = Graph(x=self.output.size), self.free
        graph.add("code", self.encoder, "x")

        def loss(code: Tensor, target: Tensor) -> Tensor:
            return (code[:, free].square().mean(0) + _FINEST**2).log().mean()

        rows = self._standard(designs)[torch.randperm(len(designs))]
        new, taught = rows[:_MOST_ROWS].tensor_split([int(_HELD_OUT * len(rows[:_MOST_ROWS]))])
        self.encoder.weights["offset"].data -= rows.mean(0)
        net, members = graph.build().double(), len(_UNITS_IN_USE)
        first = {name: x.expand(members, *x.shape) for name, x in net.state_dict().items()}
        in_use = torch.arange(HIDDEN) < torch.tensor(_UNITS_IN_USE)[:, None, None]
        first["code.out_mask"] = first["code.out_mask"] * in_use
        cases = taught.expand(members, -1, -1)
        found = train_population(
            net, (cases, cases), weights=first, loss=loss, per="step", **_TRAINING
        )
        trials = net(x=new.expand(members, -1, -1), population=found.weights)[0]["code"]
        best = int(torch.stack([loss(code, code) for code in trials]).argmin())
        net.load_state_dict({name: x[best] for name, x in found.weights.items()})
        codes = self._encode(rows).detach()
        is_held = codes[: len(new)].var(0) < RELATED * new.var(0)
        is_held &= torch.isin(torch.arange(len(is_held)), torch.tensor(free))
        # Bounds that are wider than the table ask for designs unlike its own.
        ends = 0.5 / self.scale
        beyond = (rows.amin(0) + ends).maximum(ends - rows.amax(0)).clamp_min(0)
        self.low = torch.where(is_held, codes.amin(0) - beyond, self.low)
        self.high = torch.where(is_held, codes.amax(0) + beyond, self.high)
        return bool(is_held.any())

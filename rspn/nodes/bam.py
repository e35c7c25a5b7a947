"""Bidirectional associative memories: either half of a stored pair recalls the other.

Units are −1 or 1. Cues and `write` act as in a Hopfield net, and a side with no cue is unknown.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from rspn.errors import WiringError
from rspn.graph import Grid, Vector, positive, register
from rspn.nodes.arguments import MOST_UPDATES, check_size
from rspn.nodes.attractors import (
    Associative,
    State,
    Synapses,
    aligned,
    bipolar,
    cued,
    detached,
    energy_in,
    outer,
    settled,
    through,
)

Cues = tuple[Tensor | None, Tensor | None, Tensor | None]


class _TwoSided(Associative):
    differentiable = False

    def __init__(self, left: int, hidden: int, right: int, updates: int) -> None:
        output = {"left": Vector(left), "right": Vector(right)}
        super().__init__(output, {"units": Vector(left + hidden + right)})
        positive(
            "The count of units", positive("left", left) + hidden + positive("right", right), 20_000
        )
        self.sizes, self.updates = [left, hidden, right], positive("updates", updates, MOST_UPDATES)

    def setup(
        self, left: Vector | None = None, right: Vector | None = None, write: Vector | None = None
    ) -> None:
        check_size("left", left, self.sizes[0])
        check_size("right", right, self.sizes[2])
        check_size("write", write, 1)
        if not (left and right if write else left or right):
            raise ValueError("connect left or right, and both in order to write")
        if write:
            self.state |= self._written_parts()

    def step(self, inputs: Cues, state: State) -> tuple[State, State]:
        state = detached(state)
        blank = torch.zeros_like(state["units"]).split(self.sizes, 1)
        left, right = (
            nothing if cue is None else cue.detach()
            for cue, nothing in zip(inputs[:2], blank[::2], strict=True)
        )
        if inputs[2] is not None:
            state |= self._after_writing(left, right, inputs[2], state)
        units = self._settled(cued(torch.cat([left, blank[1], right], 1), state["units"]), state)
        left, _, right = units.split(self.sizes, 1)
        return {"left": left, "right": right}, state | {"units": units}

    def _pairs(self, lefts: Any, rights: Any) -> tuple[Tensor, Tensor]:
        pairs = bipolar("lefts", lefts, self.sizes[0]), bipolar("rights", rights, self.sizes[2])
        if len(pairs[0]) != len(pairs[1]):
            raise WiringError(f"There are {len(pairs[0])} lefts and {len(pairs[1])} rights.")
        return pairs

    def _written_parts(self) -> dict[str, Grid]:
        raise NotImplementedError

    def _after_writing(self, left: Tensor, right: Tensor, write: Tensor, state: State) -> State:
        raise NotImplementedError

    def _settled(self, units: Tensor, state: State) -> Tensor:
        raise NotImplementedError


@register("bam")
class BAM(_TwoSided):
    """Kosko's bidirectional associative memory (1988), with the outputs `left` and `right`.

        W = Σ a bᵀ;  b ← sign(Wᵀ a), then a ← sign(W b);  E = −aᵀ W b

    Args:
        left: The size of a.
        right: The size of b.
        lefts: [pairs, left] patterns of ±1 to store.
        rights: [pairs, right] patterns that go with them.
        updates: The updates in one step.
    """

    weight: Tensor

    def __init__(
        self, left: int, right: int, lefts: Any = None, rights: Any = None, updates: int = 1
    ) -> None:
        super().__init__(left, 0, right, updates)
        lefts, rights = self._pairs(lefts, rights)
        self.register_buffer("weight", lefts.T @ rights)

    def energy(self, units: Tensor, **written: Tensor) -> Tensor:
        """E, which never rises as the net settles.

        Args:
            units: [batch, left + right], the state's `units`.
            **written: The state's other parts, by name.

        Returns:
            [batch].
        """
        left, _, right = units.split(self.sizes, 1)
        return -(through(left, self.weight, written.get("written")) * right).sum(1)

    def _written_parts(self) -> dict[str, Grid]:
        return {"written": Grid(*self.weight.shape)}

    def _after_writing(self, left: Tensor, right: Tensor, write: Tensor, state: State) -> State:
        return {"written": state["written"] + outer(torch.where(write > 0.5, left, 0), right)}

    def _settled(self, units: Tensor, state: State) -> Tensor:
        left, _, right = units.split(self.sizes, 1)
        written = state.get("written")
        backward = None if written is None else written.mT
        for _ in range(self.updates):
            right = aligned(right, through(left, self.weight, written))
            left = aligned(left, through(right, self.weight.T, backward))
        return torch.cat([left, right], 1)


@register("hidden_bam")
class HiddenBAM(_TwoSided):
    """Two Hopfield nets, over [left, hidden] and [hidden, right], that share their hidden units.

    A pair (a, b) is stored as [a, h] in one and [h, b] in the other, where h = sign(R [a, b] + ½)
    for a fixed random R of ±1. All units then settle under E = E₁ + E₂, `updates` times a step.

    Args:
        left: The size of a.
        right: The size of b.
        lefts: [pairs, left] patterns of ±1 to store.
        rights: [pairs, right] patterns that go with them.
        hidden: The size of h.
        rule: `hebb` or `pseudo_inverse`.
        updates: The updates in one step.
    """

    projection: Tensor

    def __init__(
        self,
        left: int,
        right: int,
        lefts: Any = None,
        rights: Any = None,
        hidden: int = 32,
        rule: str = "pseudo_inverse",
        updates: int = 3,
    ) -> None:
        super().__init__(left, positive("hidden", hidden), right, updates)
        self.register_buffer("projection", 2.0 * torch.randint(2, (left + right, hidden)) - 1)
        first, second = self._halves(*self._pairs(lefts, rights))
        self.first, self.second = Synapses(first, rule), Synapses(second, rule)

    def energy(self, units: Tensor, **written: Tensor) -> Tensor:
        """E, which never rises as the net settles.

        Args:
            units: [batch, left + hidden + right], the state's `units`.
            **written: The state's other parts, by name.

        Returns:
            [batch].
        """
        return energy_in(units, self._field(units, written))

    def _halves(self, left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
        hidden = (torch.cat([left, right], 1) @ self.projection + 0.5).sign()
        return torch.cat([left, hidden], 1), torch.cat([hidden, right], 1)

    def _field(self, units: Tensor, state: State) -> Tensor:
        left, _, right = self.sizes
        first = self.first.field(units[:, :-right], state.get("first"))
        second = self.second.field(units[:, left:], state.get("second"))
        return pad(first, (0, right)) + pad(second, (left, 0))

    def _written_parts(self) -> dict[str, Grid]:
        return {"first": Grid(*self.first.weight.shape), "second": Grid(*self.second.weight.shape)}

    def _after_writing(self, left: Tensor, right: Tensor, write: Tensor, state: State) -> State:
        first, second = self._halves(left, right)
        return {
            "first": self.first.after_writing(first, write, state["first"]),
            "second": self.second.after_writing(second, write, state["second"]),
        }

    def _settled(self, units: Tensor, state: State) -> Tensor:
        return settled(units, lambda s: self._field(s, state), self.updates)

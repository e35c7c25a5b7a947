"""Memories that complete a pattern from a part of it, or from a noisy copy.

A cue that is not all zeros replaces the net's pattern, and zeros let it go on settling. On a step
where the port `write` is above 0.5, the cue is first stored, for that sample alone.
"""

from typing import Any

import torch
from torch import Tensor

from rspn.graph import Grid, Vector, positive, register
from rspn.nodes.arguments import MOST_UPDATES, above_zero, check_size, optional_size
from rspn.nodes.attractors import (
    Associative,
    State,
    Synapses,
    bipolar,
    cued,
    detached,
    energy_in,
    pattern_rows,
    settled,
)
from rspn.nodes.memory import (
    NO_MATCH,
    SMALLEST_CAPACITY,
    pushed_on,
    with_room,
)


@register("hopfield")
class Hopfield(Associative):
    """A Hopfield net of `size` units that are −1 or 1; a 0 in a cue means unknown.

        hebb: W = Σ ξ ξᵀ;  pseudo_inverse: W = the projection on the span of the patterns ξ
        s ← sign(W s), `updates` times a step;  E = −½ sᵀ W s

    Its ports are `cue` and, optionally, `write`. The output is [batch, size]. No gradient passes.

    Args:
        size: The number of units.
        patterns: [patterns, size] of ±1 to store.
        rule: `hebb` or `pseudo_inverse`.
        updates: The updates in one step.
        self_connections: Whether W's diagonal counts.
    """

    differentiable = False

    def __init__(
        self,
        size: int,
        patterns: Any = None,
        rule: str = "hebb",
        updates: int = 1,
        self_connections: bool = False,
    ) -> None:
        super().__init__(output=Vector(size), state={"units": Vector(size)})
        self.updates = positive("updates", updates, MOST_UPDATES)
        self.synapses = Synapses(bipolar("patterns", patterns, size), rule, self_connections)

    def setup(self, cue: Vector, write: Vector | None = None) -> None:
        check_size("cue", cue, self.output.size)
        check_size("write", write, 1)
        if write:
            self.state["written"] = Grid(cue.size, cue.size)

    def step(self, inputs: tuple[Tensor, Tensor | None], state: State) -> tuple[Tensor, State]:
        cue, write, state = inputs[0].detach(), inputs[1], detached(state)
        if write is not None:
            state["written"] = self.synapses.after_writing(cue, write, state["written"])
        units = cued(cue, state["units"])
        units = settled(units, lambda s: self.synapses.field(s, state.get("written")), self.updates)
        return units, state | {"units": units}

    def energy(self, units: Tensor, written: Tensor | None = None) -> Tensor:
        """E, which never rises as the net settles.

        Args:
            units: [batch, size], the state's `units`.
            written: The state's `written` part, if it has one.

        Returns:
            [batch].
        """
        return energy_in(units, self.synapses.field(units, written))


@register("modern_hopfield")
class ModernHopfield(Associative):
    """A continuous Hopfield net (Ramsauer et al., 2020), whose patterns are the rows of X.

        s ← Xᵀ softmax(β X s), `updates` times a step;  E = ½ sᵀ s − logsumexp(β X s) / β

    Its ports are `cue` and, optionally, `write`. The output is [batch, size], and zeros while there
    is no pattern. Gradients reach cues and written patterns.

    Args:
        size: The number of units.
        patterns: [patterns, size] to store.
        sharpness: β.
        updates: The updates in one step.
        length: How many written patterns are kept before the oldest is dropped. With None it grows.
        trainable: Whether `patterns` learn.
    """

    def __init__(
        self,
        size: int,
        patterns: Any = None,
        sharpness: float = 1.0,
        updates: int = 1,
        length: int | None = None,
        trainable: bool = False,
    ) -> None:
        super().__init__(output=Vector(size), state={"units": Vector(size)})
        self.sharpness, self.updates = (
            above_zero("sharpness", sharpness),
            positive("updates", updates, MOST_UPDATES),
        )
        self.length = optional_size("length", length)
        rows = pattern_rows("patterns", patterns, size)
        kind = torch.nn.Parameter if trainable else torch.nn.Buffer
        self.patterns = kind(rows) if len(rows) else None

    def setup(self, cue: Vector, write: Vector | None = None) -> None:
        check_size("cue", cue, self.output.size)
        check_size("write", write, 1)
        if write:  # the last column marks the rows in use
            self.state["written"] = Grid(self.length or SMALLEST_CAPACITY, cue.size + 1)
        elif self.patterns is None:
            raise ValueError("give it patterns, or connect the port write")

    def make_room(self, state: State, steps: int) -> State:
        if "written" not in state:
            return state
        return state | {"written": with_room(state["written"], self.length, steps)}

    def step(self, inputs: tuple[Tensor, Tensor | None], state: State) -> tuple[Tensor, State]:
        (cue, write), written = inputs, state.get("written")
        if write is not None:
            longer = pushed_on(state["written"], torch.cat([cue, torch.ones_like(write)], 1))
            written = torch.where(write[:, :, None] > 0.5, longer, state["written"])
            state = state | {"written": written}
        units = cued(cue, state["units"])
        for _ in range(self.updates):
            shares = self._logits(units, written).softmax(1)
            count = 0 if self.patterns is None else len(self.patterns)
            units = (
                torch.zeros_like(cue)
                if self.patterns is None
                else shares[:, :count] @ self.patterns
            )
            if written is not None:
                units = units + (shares[:, count:, None] * written[:, :, :-1]).sum(1)
        return units, state | {"units": units}

    def energy(self, units: Tensor, written: Tensor | None = None) -> Tensor:
        """E, which never rises as the net settles.

        Args:
            units: [batch, size], the state's `units`.
            written: The state's `written` part, if it has one.

        Returns:
            [batch].
        """
        return (
            units.square().sum(1) / 2 - self._logits(units, written).logsumexp(1) / self.sharpness
        )

    def _logits(self, units: Tensor, written: Tensor | None) -> Tensor:
        logits = [] if self.patterns is None else [self.sharpness * units @ self.patterns.T]
        if written is not None:
            match = self.sharpness * (written[:, :, :-1] * units[:, None]).sum(2)
            logits.append(torch.where(written[:, :, -1] > 0.5, match, NO_MATCH))
        return torch.cat(logits, 1)

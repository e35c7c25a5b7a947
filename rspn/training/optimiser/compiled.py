"""A built-in optimiser's update as kernel calls."""

import functools
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from rspn.engine.circuit import Named
from rspn.engine.internals import add_to_each, copy_each
from rspn.engine.program import Program
from rspn.engine.updates.calls import Calls, Room, each
from rspn.engine.updates.flat import ROW, Flat
from rspn.engine.updates.functions import trace_function
from rspn.training.optimiser.rules import RULES, clipped, stepped

if TYPE_CHECKING:
    from rspn.training.optimiser.built_in import Optimiser

WORK_FOR_A_SHARE = 4_000_000
"""About half a million weights. Fewer are quicker to update than to move to another core."""


class Descent:
    """Adds the calls that clip `gradients` and change `weights`, or stop if those are not finite.

    The parts of both have the optimiser's names.
    """

    def __init__(
        self, calls: Calls, optimiser: "Optimiser", weights: Flat, gradients: Flat
    ) -> None:
        program = _traced(optimiser.rule, optimiser.clip, optimiser.weight_decay, calls.dtype)
        moments = {n: Flat(weights.parts, calls.dtype) for n in program.outputs if n != "weight"}
        self._ours = [part for flat in moments.values() for part in flat.parts.values()]
        self._theirs = [optimiser.parts[name][part] for part in moments for name in weights.parts]
        self._counts = [optimiser.parts[name]["count"] for name in weights.parts if moments]
        self._numbers = np.dtype(f"f{calls.dtype.itemsize}")

        squares, pace = calls.buffer(1), calls.buffer(2)
        calls.routine("sum_squares", squares, gradients.rows, gradients.rows.numel())
        calls.stop_unless_finite(squares)
        calls.routine("copy", pace, "pace", len(pace))
        changed = {"weight": weights.rows} | {name: flat.rows for name, flat in moments.items()}
        read = {"gradient": gradients.rows, "squares": squares, "rate": pace, "count": pace[1:]}
        room = Room(len(weights.rows), work_for_a_share=WORK_FOR_A_SHARE)
        calls.apply(program, changed | read, changed, room, lanes=1)

    def load(self, rates: list[float]) -> Named | None:
        """The variables for updates at these rates, or None if some weights have missed steps."""
        first, *others = [count.item() for count in self._counts] or [0]
        if others.count(first) < len(others):
            return None
        if self._ours:
            copy_each(self._ours, self._theirs)
        self._pace = np.empty((len(rates), 2), self._numbers)
        self._pace[:, 0], self._pace[:, 1] = rates, np.arange(first, first + len(rates))
        return {"pace": each(self._pace)}

    def store(self, updates: int) -> None:
        if self._ours:
            copy_each(self._theirs, self._ours)
            add_to_each(self._counts, updates)


class LoneDescent:
    """An update in one call, from gradients that autograd has found for `weights`."""

    def __init__(self, optimiser: "Optimiser", weights: Named) -> None:
        self._theirs = list(weights.values())
        dtype = self._theirs[0].dtype
        self._calls, flats = Calls(dtype), (Flat(weights, dtype), Flat(weights, dtype))
        self._descent = Descent(self._calls, optimiser, *flats)
        self._weights, self._gradients = (list(flat.parts.values()) for flat in flats)

    @torch.no_grad()
    def update(self, gradients: list[Tensor], rate: float) -> bool:
        """Whether it could. If not, nothing has changed."""
        copy_each(self._weights + self._gradients, self._theirs + gradients)
        pace = self._descent.load([rate])
        if pace is None or not self._calls.play(1, pace):
            return False
        self._descent.store(1)
        copy_each(self._theirs, self._weights)
        return True


@functools.lru_cache(maxsize=16)
def _traced(rule: str, clip: float | None, decay: float, dtype: torch.dtype) -> Program:
    def update(given: Named) -> dict[str, Tensor]:
        gradient = clipped(given["gradient"], given["squares"].sqrt(), clip)
        weight, state = stepped(RULES[rule], given["weight"], gradient, given, given["rate"], decay)
        return {"weight": weight} | {part: new for part, new in state.items() if part != "count"}

    row, number = torch.ones(ROW, dtype=dtype), torch.ones((), dtype=dtype)
    rows = dict.fromkeys(("weight", "gradient", "mean", "square"), row)
    return trace_function(update, rows, dict.fromkeys(("squares", "rate", "count"), number), dtype)

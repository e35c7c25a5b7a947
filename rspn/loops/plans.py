"""What to do with a call of `scan`, decided once for as long as the step stays as it is."""

import threading
from collections.abc import Sequence
from typing import Any

from torch import Tensor

from rspn.engine.watch import Guard, guard, paths
from rspn.loops import trees
from rspn.loops.loop import Loop
from rspn.loops.rehearsal import Rehearsal

lock = threading.RLock()
"""A rehearsal or a trace puts tensors of its own into the step's objects for a while."""


class Plan:
    guard: Guard
    places: Sequence[paths.Path]
    knows_places = True

    def match(self, loop: Loop, state: Any, stage: int) -> Any:
        """What the plan needs of this call, or None if it is not for it."""
        raise NotImplementedError


def _call_signature(loop: Loop, memory: list[Any]) -> Any:
    inputs = [(part.shape[2:], part.dtype) for part in loop.inputs]
    masks = loop.lengths is None, loop.reset is None
    return loop.batch, inputs, loop.input_form, masks, trees.signature([memory, loop.context])


class Refusal(Plan):
    """The plain loop is always right, so only a change of kind is worth another try."""

    def __init__(self, rehearsal: Rehearsal, reason: str) -> None:
        self.reason, self.places = reason, rehearsal.places
        self.knows_places = not rehearsal.refusal
        self._signature = self._signature_of(rehearsal.loop, rehearsal.state)
        self.guard = guard.lasting(rehearsal.survey.tests(), self.places)

    def match(self, loop: Loop, state: Any, stage: int) -> Any:
        alike = self._signature_of(loop, state) == self._signature
        return self.guard.read(loop.roots) if alike else None

    def _signature_of(self, loop: Loop, state: Any) -> Any:
        return _call_signature(loop._replace(context=()), trees.flatten(state)[0])


class Start(Plan):
    """The first step is unlike the rest: it makes `zeros` to start from, or it must run eagerly."""

    def __init__(self, rehearsal: Rehearsal, stage: int, zeros: dict[int, Any] | None) -> None:
        self.places, self.zeros, self._stage = rehearsal.places, zeros, stage
        self.is_from_none = rehearsal.state is None and list(zeros or ()) == [0]
        tensors = {
            path: value
            for path, value in rehearsal.survey.values.items()
            if isinstance(value, Tensor) and not paths.is_within(path, self.places)
            if value.ndim or value.is_floating_point()  # a lone integer may be a switch
        }
        self.guard = Guard(rehearsal.survey.tests(), [*self.places, *tensors])
        self._signature = _call_signature(rehearsal.loop, [*rehearsal.memory(), *tensors.values()])

    def match(self, loop: Loop, state: Any, stage: int) -> Any:
        found = self.guard.read(loop.roots) if stage == self._stage else None
        alike = found is not None and _call_signature(loop, [state, *found]) == self._signature
        return found if alike else None

    def with_zeros(self, loop: Loop, state: Any) -> Any:
        """Puts them in the step's own places, and returns the state."""
        for index, zeros in (self.zeros or {}).items():
            if index:
                paths.write(loop.roots, self.places[index - 1], trees.mapped(Tensor.clone, zeros))
            else:
                state = trees.mapped(Tensor.clone, zeros)
        return state

"""Making a call again without the plans and choices, which take longer than a small kernel."""

from typing import Any

from torch import Tensor

from rspn.engine.internals import likeness
from rspn.engine.repeat import modes
from rspn.engine.settings import Setting
from rspn.engine.sweep import Call
from rspn.engine.watch import Watch
from rspn.loops import trees
from rspn.loops.fusion import Fusion, Prepared
from rspn.loops.layout import StepCircuit
from rspn.loops.loop import Loop
from rspn.loops.plans import Start, lock


def may_repeat(plan: Fusion, loop: Loop, call: Call, start: Start | None) -> bool:
    """Whether the kernel took the call's tensors as they were, or zeros in place of None."""
    parts = [part for group in plan.layout.parts for part in group]
    as_they_are = not any(part.axis or part.dtype.is_complex for part in parts)
    is_pure = not plan.in_place and not any(plan.overwrites)
    is_plain = loop.lengths is None and loop.reset is None and is_pure
    starts_plainly = start is None or start.is_from_none
    return as_they_are and is_plain and starts_plainly and type(call.circuit) is StepCircuit


class Repeat:
    """`start` is the plan that gave the call a `state` of zeros, if any did."""

    def __init__(
        self, plan: Fusion, loop: Loop, state: Any, prepared: Prepared, start: Start | None
    ) -> None:
        self.plan, self._start, self._zeros = plan, start, state if start else None
        call, self._unused, self._constant = prepared.call, prepared.unused, prepared.constant
        blanks: Any = [None] * len(plan.layout.weights)
        self._circuit = call.circuit.bound({}, blanks)  # type: ignore[attr-defined]
        self._slots = {name: (self._circuit.outside, name) for name in self._circuit.outside}
        self._made, self._rest = call.setting.made, call[2:]
        self._forms = loop.input_form, plan.layout.forms.memory, plan.layout.forms.context
        self._sizes = [loop.batch] * len(plan.layout.sizes)
        self._is_like, self._modes = likeness(self._given(loop, state, loop.roots) or ()), modes()

    def run(self, loop: Loop, state: Any) -> tuple[Any, Any] | None:
        """The outputs and the state, or None unless the call is alike."""
        roots = loop.roots
        if self._start:
            if state is not None or self._start.guard.read(roots) is None:
                return None
            state = self._zeros  # only the kernel sees them
        with lock:
            given = self._given(loop, state, roots)
        if given is None or not self._is_like(*given) or modes() != self._modes:
            return None
        for index in self._unused:
            given[index] = given[index].detach()
        setting = Setting(Watch(roots, self.plan.guard), self._slots, self._made)
        call = Call(self._circuit.with_roots(roots), setting, *self._rest)
        return self.plan.run(roots, call, call.as_taken(given), self._constant)

    def _given(self, loop: Loop, state: Any, roots: Any) -> list[Tensor] | None:
        if (values := self.plan.guard.read(roots)) is None:
            return None
        first = len(self.plan.places)
        last = first + len(self.plan.layout.found)
        memory, memory_form = trees.flatten([state, *values[:first]])
        context, context_form = trees.flatten(loop.context)
        if (loop.input_form, memory_form, context_form) != self._forms:
            return None
        if values[last : last + len(self._sizes)] != self._sizes:
            return None
        return [*loop.inputs, *memory, *context, *values[first:last]]

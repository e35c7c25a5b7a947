"""Making a call again without the checks and choices, which take longer than a small kernel."""

import operator
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling

from rspn.engine.circuit import Named
from rspn.engine.fused import Fused, launch
from rspn.engine.internals import dual_level, likeness, saving_hooks
from rspn.engine.job import Job
from rspn.engine.ranges import extremes
from rspn.errors import NotFusable
from rspn.graph import Node, Symbol


class Repeat:
    """A call that ran as one kernel, without lengths or a population.

    `inputs` are all of the graph's. With `from_zeros`, it serves calls that give no state.
    """

    def __init__(
        self, fused: Fused, inputs: Named, state: Named, job: Job, from_zeros: bool
    ) -> None:
        circuit, wiring = fused.circuit, fused.circuit.wiring
        state = {name: state[name] for name in circuit.state_names}
        self._call, _ = fused.prepare({name: inputs[name] for name in circuit.inputs}, state, job)
        self._inputs, self._parts = circuit.inputs, circuit.state_names
        self._zeros: Any = list(state.values()) if from_zeros else None  # only the kernel sees them
        slots, self._is_stale = self._call.setting.slots.values(), self._call.setting.watch.changed
        self._holders, self._keys = [holder for holder, _ in slots], [key for _, key in slots]
        self._outputs = None if list(wiring.outputs) == circuit.outputs else wiring.outputs
        self._symbols = [(n, s.count) for n, s in wiring.inputs.items() if isinstance(s, Symbol)]
        self._may_grow = not from_zeros and any(
            type(circuit.nodes[name]).make_room is not Node.make_room for name in circuit.order
        )
        self._modes, self.steps = modes(), job.steps
        given = self._given(inputs, None if from_zeros else state)
        self._is_like = likeness(given)

    def run(self, inputs: Named, state: Any) -> tuple[Named, Named] | None:
        """The graph's outputs and state, or None unless these unchecked arguments are alike."""
        if is_compiling() or modes() != self._modes:
            return None
        try:
            given = self._given(inputs, state)
        except KeyError:
            return None
        if not self._is_like(*given) or self._is_stale():
            return None
        for name, count in self._symbols:
            low, high = extremes(inputs[name])
            if low < 0 or high >= count:
                return None
        if self._may_grow:
            roomy = self._call.circuit.make_room(state, self.steps)
            if any(part is not state[name] for name, part in roomy.items()):
                return None
        try:
            outputs, final = launch(self._call, self._call.as_taken(given))
        except NotFusable:
            return None
        if self._outputs:
            signals = inputs | outputs
            outputs = {name: signals[name] for name in self._outputs}
        return outputs, final

    def _given(self, inputs: Named, state: Any) -> list[Tensor]:
        """The kernel's tensors, or KeyError if the arguments have other parts."""
        if state is None and self._zeros is not None:
            parts = self._zeros
        elif type(state) is dict and self._zeros is None and len(state) == len(self._parts):
            parts = map(state.__getitem__, self._parts)
        else:
            raise KeyError
        if len(inputs) != len(self._inputs):
            raise KeyError
        weights = map(operator.getitem, self._holders, self._keys)
        return [*map(inputs.__getitem__, self._inputs), *parts, *weights]


def modes() -> tuple[Any, ...]:
    """What the choice of a kernel goes by, besides the tensors and the nodes' attributes."""
    grad, threads = torch.is_grad_enabled(), torch.get_num_threads()
    return grad, threads, dual_level(), not saving_hooks(False)

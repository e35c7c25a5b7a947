"""Making a call again without the checks and choices, which take longer than a small kernel."""

import operator
from typing import Any

import torch
from torch import Tensor

from rspn.engine.circuit import Named
from rspn.engine.fused import Fused, launch
from rspn.engine.job import Job, under_saving_hooks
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
        self._zeros = list(state.values()) if from_zeros else None  # only the kernel sees them
        self._slots = list(self._call.setting.slots.values())
        self._outputs = None if list(wiring.outputs) == circuit.outputs else wiring.outputs
        self._symbols = [(n, s.count) for n, s in wiring.inputs.items() if isinstance(s, Symbol)]
        self._may_grow = not from_zeros and any(
            type(circuit.nodes[name]).make_room is not Node.make_room for name in circuit.order
        )
        self._modes, self.steps = _modes(), job.steps
        given = self._given(inputs, None if from_zeros else state)
        # It compares each tensor's class, dtype, device, sizes and need of a gradient.
        self._is_like = torch._C._dynamo.guards.TensorGuards(
            *given,
            dynamic_dims_sizes=[list(tensor.shape) for tensor in given],
            dynamic_dims_strides=[[None] * tensor.ndim for tensor in given],
        ).check

    def run(self, inputs: Named, state: Any) -> tuple[Named, Named] | None:
        """The graph's outputs and state, or None unless these unchecked arguments are alike."""
        call = self._call
        if call.job.transform() or _modes() != self._modes:
            return None
        try:
            given = self._given(inputs, state)
        except KeyError:
            return None
        if not self._is_like(*given) or call.setting.watch.changed():
            return None
        for name, count in self._symbols:
            low, high = extremes(inputs[name])
            if low < 0 or high >= count:
                return None
        if self._may_grow:
            roomy = call.circuit.make_room(state, self.steps)
            if not all(map(operator.is_, roomy.values(), state.values())):
                return None
        try:
            outputs, final = launch(call, call.as_taken(given))
        except NotFusable:
            return None
        if self._outputs:
            signals = inputs | outputs
            outputs = {name: signals[name] for name in self._outputs}
        return outputs, final

    def _given(self, inputs: Named, state: Any) -> list[Tensor]:
        """The kernel's tensors, or KeyError if the arguments have other parts."""
        circuit = self._call.circuit
        if len(inputs) != len(circuit.inputs):
            raise KeyError
        given = [inputs[name] for name in circuit.inputs]
        if self._zeros is not None and state is None:
            given += self._zeros
        elif self._zeros is None and type(state) is dict and len(state) == len(circuit.state_names):
            given += [state[name] for name in circuit.state_names]
        else:
            raise KeyError
        given += [holder[key] for holder, key in self._slots]
        return given


def _modes() -> tuple[Any, ...]:
    """What the choice of a kernel goes by, besides the tensors and the nodes' attributes."""
    return (
        torch.is_grad_enabled(),
        torch.is_inference_mode_enabled(),
        under_saving_hooks(),
        torch.get_num_threads(),
    )

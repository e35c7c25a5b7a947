"""Running a kernel a step at a time, on buffers that it holds between steps."""

from typing import Any

import torch

from rspn.engine.circuit import Named
from rspn.engine.fused import Fused
from rspn.engine.job import Job
from rspn.engine.sweep import Sweep
from rspn.errors import NotFusable


class Stepper:
    """Takes up to `job.steps` steps from `state`, with real-valued inputs and outputs."""

    def __init__(self, fused: Fused, state: Named, job: Job) -> None:
        circuit, signals = fused.circuit, fused.circuit.wiring.signals
        inputs = {
            name: torch.empty((job.batch, job.steps, *signals[name].shape), dtype=job.dtype)
            for name in circuit.inputs
        }
        call, self._given = fused.prepare(inputs, {n: state[n] for n in circuit.state_names}, job)
        if not call.kernel.taped:
            raise NotFusable("Nothing in the network has a gradient.")
        if call.kernel.draws or call.kernel.checks:
            raise NotFusable("A step that draws or checks is taken as a call of its own.")
        self._call = call
        self._results, self._tape = call.kernel.allocate(call.shape, self._given)
        outputs = dict(zip(circuit.outputs, self._results, strict=False))
        without_final = [*outputs.values(), *[None] * len(circuit.state_names)]
        buffers = (call.shape, self._tape, [call.lengths, *self._given, *without_final])
        call.kernel.run(("prepare",), *buffers)
        self._step = call.kernel.stepper(*buffers)
        self._inputs = {name: tensor.numpy().swapaxes(0, 1) for name, tensor in inputs.items()}
        self._outputs = {name: tensor.numpy().swapaxes(0, 1) for name, tensor in outputs.items()}
        self.outputs, self.steps, self.capacity = outputs, 0, job.steps
        self.is_stale = call.setting.watch.changed

    def step(self, inputs: Named) -> Named | None:
        """One step, or None unless the inputs are plain tensors of the right shapes."""
        time = self.steps
        if inputs.keys() != self._inputs.keys():
            return None
        for name, rows in self._inputs.items():
            given: Any = inputs[name]
            if (
                type(given) is not torch.Tensor
                or given.requires_grad
                or given.shape != rows.shape[1:]
            ):
                return None
            rows[time] = given.numpy(force=True)
        self._step(time)
        self.steps += 1
        return {name: torch.from_numpy(rows[time].copy()) for name, rows in self._outputs.items()}

    def inputs(self) -> Named:
        return {
            name: rows[:, : self.steps]
            for name, rows in zip(self._inputs, self._given, strict=False)
        }

    def close(self) -> tuple[Named, Named]:
        """The outputs so far and the state, joined to autograd as if one call had made them."""
        call, stop = self._call, self.steps
        call = call._replace(
            shape=call.shape._replace(start=stop, stop=stop, shortest=stop),
            lengths=torch.full_like(call.lengths, stop),
        )
        arrays = [call.lengths, *self._given, *self._results]
        call.kernel.run(("forward",), call.shape, self._tape, arrays)
        outputs, final = call.named(Sweep.apply(call, (self._results, self._tape), *self._given))
        return {name: rows[:, :stop] for name, rows in outputs.items()}, final

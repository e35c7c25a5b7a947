"""A kernel as one autograd operation."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rspn.engine import flat
from rspn.engine.backward import needs_plain_gradients
from rspn.engine.circuit import Circuit, Named
from rspn.engine.job import Job
from rspn.engine.kernel.calls import Kernel, Shape
from rspn.engine.ranges import extremes
from rspn.engine.settings import Setting
from rspn.engine.weights import as_real
from rspn.errors import NotFusable


class Call(NamedTuple):
    circuit: Circuit
    setting: Setting
    job: Job
    dtypes: list[torch.dtype]
    converts: bool
    """Whether any of those differs from the job's."""
    kernel: Kernel
    shape: Shape
    lengths: Tensor

    def as_taken(self, given: list[Tensor]) -> list[Tensor]:
        """The tensors as the kernel takes them."""
        if self.converts:
            dtype = self.job.dtype
            given = [
                tensor if tensor.dtype is dtype else exactly(tensor, dtype) for tensor in given
            ]
        return list(map(Tensor.contiguous, given))

    def named(self, results: Sequence[Tensor]) -> tuple[Named, Named]:
        """The kernel's results as outputs and final state, with integers as integers again."""
        circuit = self.circuit
        rest = iter(results)
        outputs = {name: next(rest) for name in circuit.outputs}
        final = {name: next(rest) for name in circuit.state_names}
        for name in circuit.whole_outputs:
            outputs[name] = exactly(outputs[name], torch.int64)
        if self.converts:
            for name, dtype in zip(final, self.dtypes[len(circuit.inputs) :], strict=False):
                final[name] = exactly(final[name], dtype)
        return outputs, final


def exactly(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """Convert between the kernel's floats and another type, unless an integer would be rounded."""
    if tensor.dtype is dtype:
        return tensor
    if tensor.is_complex():
        return as_real(tensor).to(dtype)
    if dtype.is_complex:
        return torch.view_as_complex(tensor).to(dtype)
    if tensor.is_floating_point() != dtype.is_floating_point and tensor.numel():
        floats, (low, high) = dtype if dtype.is_floating_point else tensor.dtype, extremes(tensor)
        if max(-low, high) > _largest_whole(floats):
            raise NotFusable(f"An integer is too large to be held exactly in {floats}.")
    return tensor.to(dtype)


@functools.cache
def _largest_whole(dtype: torch.dtype) -> float:
    return 1 / torch.finfo(dtype).eps


class Sweep(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: Call, done: Any, *given: Tensor) -> tuple[Tensor, ...]:
        """`done` is the results and the tape, if the steps have already been run one by one."""
        results, tape = done or call.kernel.forward(call.shape, call.lengths, given)
        ctx.call = call
        ctx.save_for_backward(tape, *given)
        ctx.set_materialize_grads(False)
        return tuple(results)

    @staticmethod
    def backward(ctx: Any, *seeds: Tensor | None) -> tuple[Tensor | None, ...]:
        call, (tape, *given) = ctx.call, ctx.saved_tensors
        if needs_plain_gradients(seeds):
            return None, None, *_eager_gradients(call, tape, given, seeds)
        dense = [seed if seed is None else seed.contiguous() for seed in seeds]
        wanted = ctx.needs_input_grad[2:]
        found, ignored = call.kernel.reverse(call.shape, call.lengths, given, tape, dense, wanted)
        # Padding, and a result that the loss ignores, get zeros here: 0 × ∞ would spoil the rest.
        ignored = ignored or call.shape.shortest < call.shape.stop
        if ignored and not all(math.isfinite(part.sum()) for part in found if part is not None):
            found = _eager_gradients(call, tape, given, seeds)
        return None, None, *found


def _eager_gradients(
    call: Call, tape: Tensor, given: list[Tensor], seeds: tuple[Tensor | None, ...]
) -> list[Tensor | None]:
    """For what a kernel lacks, such as second derivatives."""
    call.setting.check_unchanged()
    circuit, stop = call.circuit, call.shape.stop
    with torch.enable_grad():
        own = [exactly(tensor, dtype) for tensor, dtype in zip(given, call.dtypes, strict=True)]
        own, taken = _cut(own, len(circuit.inputs), stop), _cut(seeds, len(circuit.outputs), stop)
    job = call.job._replace(steps=stop)
    with call.kernel.same_draws(tape, job.batch):
        found = flat.eager_gradients(circuit, call.setting.slots, job, own, taken)
    return [part if part is None else as_real(part) for part in found]


def _cut(tensors: Sequence[Any], timed: int, stop: int) -> list[Any]:
    """The first `timed` tensors have a time axis, which a stepper may not have filled."""
    cut = [t if t is None or t.shape[1] == stop else t[:, :stop] for t in tensors[:timed]]
    return [*cut, *tensors[timed:]]

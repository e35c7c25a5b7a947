"""The fused engine: finding the kernel that is right for a circuit as it is now."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from rspn.engine.circuit import Circuit, Named
from rspn.engine.eager import run_eager
from rspn.engine.flat import flattened
from rspn.engine.job import Job
from rspn.engine.kernel.calls import Kernel, lanes_for, runs_uncompiled
from rspn.engine.settings import Setting, Settings
from rspn.engine.sweep import Call, Sweep, exactly
from rspn.engine.trace import check_batch, trace_call
from rspn.errors import BrokenCheck, NotFusable

# Function.apply first looks at each argument for torch.func, under which no kernel runs.
_apply_sweep = super(torch.autograd.Function, Sweep).apply


class Fused:
    """Runs a circuit by kernel, tracing again whenever anything that a trace froze has changed."""

    def __init__(self, circuit: Circuit, weights: int) -> None:
        self.circuit, self.weights, self.settings = circuit, weights, Settings(circuit)

    def run(self, inputs: Named, state: Named, job: Job) -> tuple[Named, Named]:
        """As `run_eager`, or raise NotFusable."""
        try:
            return launch(*self.prepare(inputs, state, job))
        except BrokenCheck as broken:
            if broken.kind == "error":  # which PyTorch words best, and at the user's own line
                run_eager(self.circuit, inputs, state, job)
            raise

    def prepare(self, inputs: Named, state: Named, job: Job) -> tuple[Call, list[Tensor]]:
        """The call to make, and its inputs, state and weights as the kernel takes them."""
        setting = self.settings.current()
        given = flattened(setting, inputs, state, job)
        call = call_for(self.circuit, setting, given, job, self.weights)
        return call, call.as_taken(given)


def call_for(
    circuit: Circuit, setting: Setting, given: list[Tensor], job: Job, weights: int
) -> Call:
    """The call for these inputs, state and weights, of which there are `weights` numbers."""
    if not all(tensor.is_cpu for tensor in given):
        raise NotFusable("Some of the loop's weights are not on the CPU.")
    dtype, dtypes = job.dtype, [tensor.dtype for tensor in given]
    grad = torch.is_grad_enabled()
    wanted = [grad and tensor.requires_grad for tensor in given]
    first, last = len(circuit.inputs), len(given) - len(setting.slots)
    lanes = lanes_for(job.batch, dtype, weights)
    key = (
        (dtype, lanes, runs_uncompiled(), True in wanted, *job.population),
        (*wanted[:first], *dtypes[last:]),
        *[(type(weight), weight.requires_grad) for weight in given[last:]],
        *[part.shape[1:] for part in given[first:last]],
        *[
            holder[key].shape[name in circuit.per_sample :]
            for name, (holder, key) in setting.slots.items()
        ],
    )

    def make() -> tuple[Kernel, bool]:
        program = trace_call(circuit, given, wanted, dtype, setting.watch)
        own = [*job.population, *circuit.per_sample]
        return Kernel(circuit.for_kernel(program), own, lanes, dtype), program.runs_users_code

    kernel, runs_users_code = _once(setting, key, make)
    if runs_users_code:
        _once(setting, (key, job.batch), lambda: check_batch(circuit, given, dtype, job.batch))
    if job.lengths is None:
        lengths = _all_of_length(job.steps, job.batch, dtype)
    else:
        lengths = exactly(job.lengths, dtype)
    shape = kernel.shape(job.batch, job.steps, job.shortest)
    converts = dtypes.count(dtype) < len(dtypes)
    return Call(circuit, setting, job, dtypes, converts, kernel, shape, lengths)


def _once(setting: Setting, key: Any, make: Callable[[], Any]) -> Any:
    """What `make` gives or refuses, the first time that it is asked under this setting."""
    if key not in setting.made:
        try:
            setting.made[key] = make()
        except NotFusable as refusal:
            setting.made[key] = type(refusal)(*refusal.args)  # without the frames that it holds
        except Exception as error:  # such as an llvmlite that lacks this processor
            setting.made[key] = NotFusable(f"No kernel could be made on this machine: {error!r}.")
    if isinstance(found := setting.made[key], NotFusable):
        raise type(found)(*found.args)
    return found


def launch(call: Call, given: list[Tensor]) -> tuple[Named, Named]:
    if call.kernel.taped:
        return call.named(_apply_sweep(call, None, *given))
    return call.named(call.kernel.forward(call.shape, call.lengths, given)[0])


@functools.lru_cache(maxsize=64)
def _all_of_length(steps: int, batch: int, dtype: torch.dtype) -> Tensor:
    return torch.full((batch,), steps, dtype=dtype, device="cpu")

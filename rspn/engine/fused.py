"""The fused engine: finding the kernel that is right for a circuit as it is now."""

import functools

import torch
from torch import Tensor

from rspn.engine.circuit import Circuit, Named
from rspn.engine.eager import run_eager
from rspn.engine.flat import flattened
from rspn.engine.job import Job
from rspn.engine.kernel.calls import Kernel, lanes_for, runs_uncompiled
from rspn.engine.settings import Setting, Settings
from rspn.engine.sweep import Call, Sweep, exactly
from rspn.engine.trace import trace_call
from rspn.errors import BrokenCheck, NotFusable

# Function.apply first looks at each argument for torch.func, under which no kernel runs.
_apply_sweep = super(torch.autograd.Function, Sweep).apply


class Fused:
    """Runs a circuit by kernel, tracing again whenever anything that a trace froze has changed."""

    def __init__(self, circuit: Circuit, weights: int) -> None:
        self.circuit, self._weights, self._settings = circuit, weights, Settings(circuit)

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
        setting, dtype = self._settings.current(), job.dtype
        given = flattened(setting, inputs, state, job)
        if not all(tensor.is_cpu for tensor in given):
            raise NotFusable("Some of the loop's weights are not on the CPU.")
        dtypes = [tensor.dtype for tensor in given]
        kernel = self._kernel(setting, given, dtypes, job)
        if job.lengths is None:
            lengths = _all_of_length(job.steps, job.batch, dtype)
        else:
            lengths = exactly(job.lengths, dtype)
        shape = kernel.shape(job.batch, job.steps, job.shortest)
        converts = dtypes.count(dtype) < len(dtypes)
        call = Call(self.circuit, setting, job, dtypes, converts, kernel, shape, lengths)
        return call, call.as_taken(given)

    def _kernel(self, setting: Setting, given: list[Tensor], dtypes: list, job: Job) -> Kernel:
        grad = torch.is_grad_enabled()
        wanted = [grad and tensor.requires_grad for tensor in given]
        first, last = len(self.circuit.inputs), len(given) - len(setting.slots)
        lanes = lanes_for(job.batch, job.dtype, self._weights)
        key = (
            (job.dtype, lanes, runs_uncompiled(), True in wanted, *job.population),
            (*wanted[:first], *wanted[last:], *dtypes[last:]),
            *[part.shape[1:] for part in given[first:last]],
            *[holder[name].shape for holder, name in setting.slots.values()],
        )
        found = setting.made.get(key)
        if found is None:
            try:
                program = trace_call(self.circuit, given, wanted, job.dtype)
                found = Kernel(program, job.population, lanes, job.dtype)
            except NotFusable as refusal:
                found = type(refusal)(*refusal.args)  # without the frames that it holds
            except Exception as error:  # such as an llvmlite that lacks this processor
                found = NotFusable(f"No kernel could be made on this machine: {error!r}.")
            setting.made[key] = found
        if isinstance(found, NotFusable):
            raise type(found)(*found.args)
        return found


def launch(call: Call, given: list[Tensor]) -> tuple[Named, Named]:
    if call.kernel.taped:
        return call.named(_apply_sweep(call, None, *given))
    return call.named(call.kernel.forward(call.shape, call.lengths, given)[0])


@functools.lru_cache(maxsize=64)
def _all_of_length(steps: int, batch: int, dtype: torch.dtype) -> Tensor:
    return torch.full((batch,), steps, dtype=dtype, device="cpu")

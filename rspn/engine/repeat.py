"""Making a call again without choosing again. At batch 1, choosing takes longer than the kernel."""

from typing import Any

import torch
from torch import Tensor

from rspn.engine.circuit import Named
from rspn.engine.fused import Fused, launch
from rspn.engine.job import Job, under_saving_hooks
from rspn.errors import NotFusable


class Repeat:
    """A call that ran as one kernel from a state of zeros, without lengths or a population."""

    def __init__(self, fused: Fused, inputs: Named, zeros: Named, job: Job) -> None:
        self._call, _ = fused.prepare(inputs, zeros, job)
        self._zeros = list(zeros.values())  # only the kernel ever sees them
        self._slots = list(self._call.setting.slots.values())
        self._form = _form([*inputs.values(), *(holder[key] for holder, key in self._slots)])

    def run(self, inputs: Named) -> tuple[Named, Named] | None:
        """The results of the same job on `inputs`, or None if anything else has changed."""
        call = self._call
        if call.job.transform() or call.setting.watch.changed():
            return None
        own = [inputs[name] for name in call.circuit.inputs]
        weights = [holder[key] for holder, key in self._slots]
        if _form(own + weights) != self._form:
            return None
        try:
            return launch(call, call.as_taken(own + self._zeros + weights))
        except NotFusable:
            return None


def _form(tensors: list[Tensor]) -> tuple[Any, ...]:
    """All that the choice of a kernel goes by, besides the job and the nodes' attributes."""
    each = [(type(t), t.shape, t.dtype, t.is_cpu, t.requires_grad) for t in tensors]
    modes = torch.is_grad_enabled(), torch.is_inference_mode_enabled(), under_saving_hooks()
    return each, modes, torch.get_num_threads()

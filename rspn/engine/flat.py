"""The eager loop as a function of a flat list of tensors, which is how autograd sees a loop.

`given` is the circuit's inputs, state and weights. The results are its outputs and final state.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from rspn.engine.backward import pull_back
from rspn.engine.circuit import Circuit, Named
from rspn.engine.eager import run_eager
from rspn.engine.internals import mark_parameter
from rspn.engine.job import Job
from rspn.engine.settings import Setting
from rspn.engine.weights import Slots, swapped
from rspn.errors import NotFusable

_PLAIN = frozenset([Tensor, torch.nn.Parameter])


def flattened(setting: Setting, inputs: Named, state: Named, job: Job) -> list[Tensor]:
    weights = [holder[key] for holder, key in setting.slots.values()]
    if job.population:
        weights = list(map(job.population.get, setting.slots, weights))
    given = [*inputs.values(), *state.values(), *weights]
    if not _PLAIN.issuperset(map(type, given)):
        raise NotFusable("The loop reads text, or tensors of a special kind.")
    return given


def by_name(circuit: Circuit, slots: Slots, given: Sequence[Tensor]) -> list[Named]:
    """The inputs, the state and the weights."""
    rest, parts = iter(given), (circuit.inputs, circuit.state_names, slots)
    return [{name: next(rest) for name in names} for names in parts]


def named(circuit: Circuit, results: Sequence[Tensor]) -> tuple[Named, Named]:
    outputs = dict(zip(circuit.outputs, results, strict=False))
    return outputs, dict(zip(circuit.state_names, results[len(outputs) :], strict=True))


def eager_results(
    circuit: Circuit, slots: Slots, job: Job, given: Sequence[Tensor]
) -> list[Tensor]:
    inputs, state, weights = by_name(circuit, slots, given)
    population = {name: weights.pop(name) for name in job.population if name in weights}
    with swapped(slots, weights):
        outputs, final = run_eager(circuit, inputs, state, job._replace(population=population))
    return [*outputs.values(), *(final[name] for name in state)]


def eager_gradients(
    circuit: Circuit,
    slots: Slots,
    job: Job,
    given: Sequence[Tensor],
    seeds: Sequence[Tensor | None],
) -> list[Tensor | None]:
    """Run the loop again, and back. With gradients enabled, the answer can be differentiated."""
    create_graph = torch.is_grad_enabled()
    with torch.enable_grad():
        # A view of its own keeps each tensor's gradient apart, even if it was given twice.
        own = [tensor.view_as(tensor) for tensor in given]
        for view, tensor in zip(own, given, strict=True):
            mark_parameter(view, isinstance(tensor, torch.nn.Parameter))
        results = eager_results(circuit, slots, job, own)
    ends = [(y, seed) for y, seed in zip(results, seeds, strict=True) if seed is not None]
    found = iter(pull_back(ends, [tensor for tensor in own if tensor.requires_grad], create_graph))
    return [next(found) if tensor.requires_grad else None for tensor in own]

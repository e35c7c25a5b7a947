"""A node's `own_loop`, with the second derivative that cuDNN lacks."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from rspn.engine import flat
from rspn.engine.backward import needs_plain_gradients, pull_back
from rspn.engine.circuit import Circuit, Named, join
from rspn.engine.job import Job
from rspn.engine.weights import read, swapped, weight_slots
from rspn.graph.node import flatten, unflatten


def run_own_loop(circuit: Circuit, inputs: Named, state: Named, job: Job) -> tuple[Named, Named]:
    """As `run_eager`, for a circuit of one node."""
    if not (job.is_captured() and torch.is_grad_enabled()):
        return _run(circuit, inputs, state)
    given = [*inputs.values(), *state.values(), *read(weight_slots(circuit)).values()]
    return flat.named(circuit, _OwnLoop.apply(circuit, job, *given))


def _run(circuit: Circuit, inputs: Named, state: Named) -> tuple[Named, Named]:
    (name,) = circuit.order
    node, edges = circuit.nodes[name], circuit.wiring.edges_into(name)
    joined = join([inputs[edge.source] for edge in edges], 2)
    outputs, final = node.own_loop(joined, unflatten(node.state, state, name))
    return flatten(node.output, outputs, name), flatten(node.state, final, name)


class _OwnLoop(torch.autograd.Function):
    """Keeps the loop's graph to itself, so that a backward pass can take the eager one instead."""

    @staticmethod
    def forward(ctx: Any, circuit: Circuit, job: Job, *given: Tensor) -> tuple[Tensor, ...]:
        own = [tensor.detach().requires_grad_(tensor.requires_grad) for tensor in given]
        slots = weight_slots(circuit)
        inputs, state, weights = flat.by_name(circuit, slots, own)
        with torch.enable_grad(), swapped(slots, weights):
            outputs, final = _run(circuit, inputs, state)
        results = [*outputs.values(), *(final[name] for name in state)]
        ctx.circuit, ctx.job, ctx.own = circuit, job, own
        ctx.save_for_backward(*results, *given)
        ctx.set_materialize_grads(False)
        return tuple(result.detach() for result in results)

    @staticmethod
    def backward(ctx: Any, *seeds: Tensor | None) -> Sequence[Tensor | None]:
        saved, circuit = ctx.saved_tensors, ctx.circuit
        results, given = saved[: len(seeds)], saved[len(seeds) :]
        if needs_plain_gradients(seeds):
            slots = weight_slots(circuit)
            return None, None, *flat.eager_gradients(circuit, slots, ctx.job, given, seeds)
        ends = [(y, seed) for y, seed in zip(results, seeds, strict=True) if seed is not None]
        found = iter(pull_back(ends, [tensor for tensor in ctx.own if tensor.requires_grad]))
        return None, None, *[next(found) if tensor.requires_grad else None for tensor in ctx.own]

"""A first state that is not zero, such as a learned one, as Programs of the weights."""

from collections.abc import Collection
from typing import NamedTuple

from rspn.engine.backward import pull_back
from rspn.engine.circuit import Circuit, Named
from rspn.engine.job import Job
from rspn.engine.program import Program
from rspn.engine.updates.functions import trace_function
from rspn.engine.weights import read, swapped, weight_slots


class Start(NamedTuple):
    forward: Program
    """From the weights to one sample's state."""
    reverse: Program
    """From those and `seed/PART`, the state's gradients, to the gradients of the weights."""


def trace_start(circuit: Circuit, job: Job, state: Named, reached: Collection[str]) -> Start:
    """`state` is a fresh one, of which the parts that are `reached` get a gradient."""
    slots = weight_slots(circuit)
    weights = read(slots) | {name: rows[0] for name, rows in job.population.items()}
    seeded = [name for name, part in state.items() if name in reached and part.is_floating_point()]

    def first_state(given: Named) -> Named:
        with swapped(slots, {name: given[name] for name in weights}):
            fresh = circuit.make_room(circuit.initial_state(1, job.dtype, job.device), job.steps)
            return {name: part[0] for name, part in fresh.items()}

    def gradients(given: Named) -> Named:
        leaves = {name: given[name] for name in weights if given[name].requires_grad}
        fresh = first_state(given)
        ends = [(fresh[name], given[f"seed/{name}"]) for name in seeded]
        found = zip(leaves, pull_back(ends, list(leaves.values())), strict=True)
        return {name: gradient for name, gradient in found if gradient is not None}

    seeds = {f"seed/{name}": state[name][0] for name in seeded}
    forward = trace_function(first_state, {}, weights, job.dtype)
    return Start(forward, trace_function(gradients, seeds, weights, job.dtype))

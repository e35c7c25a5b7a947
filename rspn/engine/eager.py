"""The reference engine: any operation, on any device."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from rspn.engine.circuit import Circuit, Named, join
from rspn.engine.job import Job
from rspn.engine.weights import swapped, weight_slots
from rspn.graph.node import Node, flatten

Step = Callable[[Named, Named, torch.Tensor], tuple[Named, Named]]


def run_eager(circuit: Circuit, inputs: Named, state: Named, job: Job) -> tuple[Named, Named]:
    """Run `circuit` over [batch, time, ...] inputs; return its outputs and last real state."""
    if not circuit.state_names and not circuit.outside:
        return _run_at_once(circuit, inputs, job), {}
    step, blank = _step_with(circuit, job.population), job.blank(job.batch)
    # Unbinding once keeps the backward pass linear in the number of steps.
    by_step = {name: list(value.swapaxes(0, 1)) for name, value in inputs.items()}
    history = []
    for time in range(job.steps):
        outputs, following = step({name: by_step[name][time] for name in inputs}, state, blank)
        if job.lengths is not None and time >= job.shortest:
            real = time < job.lengths
            following = {name: choose(real, new, state[name]) for name, new in following.items()}
        history.append(outputs)
        state = following
    return {name: join([h[name][:, None] for h in history], 1) for name in circuit.outputs}, state


def initial_state(circuit: Circuit, job: Job) -> Named:
    """A fresh state. One that a node learns comes from each sample's own weights."""
    state = circuit.initial_state(job.batch, job.dtype, job.device)
    for name in {weight.partition(".")[0] for weight in job.population}:
        node = circuit.nodes[name]
        if type(node).initial_state is not Node.initial_state and node.state is not None:
            own = {n: w for n, w in job.population.items() if n.startswith(f"{name}.")}
            state |= torch.vmap(_own_start)(own, circuit=circuit, name=name, job=job)
    return state


def _own_start(weights: Named, circuit: Circuit, name: str, job: Job) -> Named:
    node = circuit.nodes[name]
    with swapped(weight_slots(circuit), weights):
        return _indexed(flatten(node.state, node.initial_state(1, job.dtype, job.device), name), 0)


def choose(mask: torch.Tensor, chosen: Any, otherwise: Any) -> Any:
    """`where` with a mask over the leading axes, for tensors or text."""
    mask = mask.reshape(*mask.shape, *[1] * (chosen.ndim - mask.ndim))
    if isinstance(chosen, np.ndarray):
        return np.where(mask.cpu().numpy(), chosen, otherwise)
    return torch.where(mask, chosen, otherwise)


def _run_at_once(circuit: Circuit, inputs: Named, job: Job) -> Named:
    """Without state, every step is just another sample."""
    if _own_population(circuit, job.population):
        step = _step_with(circuit, job.population, over_time=True)
        return step(inputs, {}, job.blank(job.batch * job.steps).view(job.batch, job.steps, 0))[0]
    rows = job.batch * job.steps
    flat = {name: value.reshape(rows, *value.shape[2:]) for name, value in inputs.items()}
    outputs, _ = circuit.step(flat, {}, job.blank(rows))
    return {
        n: value.reshape(job.batch, job.steps, *value.shape[1:]) for n, value in outputs.items()
    }


def _own_population(circuit: Circuit, population: Named) -> Named:
    return {name: w for name, w in population.items() if name.partition(".")[0] in circuit.order}


def _step_with(circuit: Circuit, population: Named, over_time: bool = False) -> Step:
    """The circuit's step, with each sample using its own row of the `population` weights."""
    own = _own_population(circuit, population)
    if not own:
        return circuit.step
    slots = weight_slots(circuit)

    def one_sample(weights: Named, *arguments: Any) -> Any:
        with swapped(slots, weights):
            if over_time:
                return circuit.step(*arguments)
            inputs, state, blank = arguments
            results = circuit.step(_indexed(inputs, None), _indexed(state, None), blank[None])
            return tuple(_indexed(result, 0) for result in results)

    return lambda *arguments: torch.vmap(one_sample, randomness="different")(own, *arguments)


def _indexed(named: Named, index: int | None) -> Named:
    return {name: value[index] for name, value in named.items()}

"""Tracing one step of a circuit, and its gradient, into a Program."""

import copy
import itertools
import pickle
import random
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import torch

from rspn.engine.backward import pull_back
from rspn.engine.checks import check_against_eager, check_samples_apart
from rspn.engine.circuit import Circuit, Named
from rspn.engine.conditional import guard_opener
from rspn.engine.program import ZERO, Gradient, Program, Value, View
from rspn.engine.recorder import EscapeWatch, Recorder
from rspn.engine.same_draws import with_batch_axes
from rspn.engine.watch import Watch
from rspn.engine.weights import read, weight_slots, write
from rspn.errors import NotFusable
from rspn.graph import Integer, Symbol, Text

PROBE_BATCH = 3


def trace(
    circuit: Circuit,
    state_shapes: Mapping[str, tuple[int, ...]],
    dtype: torch.dtype,
    gradient_of: Collection[str] | None = None,
) -> Program:
    """Trace `circuit` for states of these per-sample shapes.

    `gradient_of` names the inputs and weights to differentiate by; the state always is. With None,
    the Program has no gradient.
    """
    signals = {name: circuit.wiring.signals[name] for name in (*circuit.inputs, *circuit.outputs)}
    for name, signal in (signals | circuit.state_signals()).items():
        if isinstance(signal, Text):
            raise NotFusable(f"The signal {name!r} is text, and a Program holds only numbers.")
    # Hooks of its own keep the trace's tensors out of a caller's torch.utils.checkpoint.
    own_hooks = torch.autograd.graph.saved_tensors_hooks(torch.Tensor.detach, lambda saved: saved)
    try:
        with (
            own_hooks,
            torch.device("cpu"),  # whatever the default is
            torch.inference_mode(False),
            torch.set_grad_enabled(gradient_of is not None),
        ):
            return _checked_trace(_private_copy(circuit), state_shapes, dtype, gradient_of)
    except NotFusable:
        raise
    except Exception as error:  # if the fault is the step's own, the eager engine will show it
        raise NotFusable(f"The steps of {circuit.order} fail on a probe: {error!r}.") from error


def trace_call(
    circuit: Circuit, given: Sequence[torch.Tensor], wanted: Sequence[bool], dtype: torch.dtype
) -> Program:
    """Trace for these inputs, state and weights, with the gradients that are `wanted`."""
    names = [*circuit.inputs, *circuit.state_names, *weight_slots(circuit)]
    state = zip(circuit.state_names, given[len(circuit.inputs) :], strict=False)
    shapes = {name: tuple(part.shape[1:]) for name, part in state}
    return trace(circuit, shapes, dtype, list(itertools.compress(names, wanted)) or None)


def _checked_trace(
    circuit: Circuit,
    state_shapes: Mapping[str, tuple[int, ...]],
    dtype: torch.dtype,
    gradient_of: Collection[str] | None,
) -> Program:
    inputs, state = _probe(circuit, state_shapes, dtype)
    watch, generators = Watch(circuit), _generators()
    if watch.hooked:
        raise NotFusable(f"{watch.hooked!r} has a hook, which a kernel would not call.")
    program, _ = _record(circuit, inputs, state, dtype, gradient_of, batch=1)
    if watch.changed():
        raise NotFusable(f"A step among {circuit.order} changes attributes; it must be pure.")
    if _generators() != generators:
        raise NotFusable(f"A step among {circuit.order} seeds or draws random numbers itself.")
    pair, indexes_samples = _record(circuit, inputs, state, dtype, gradient_of, batch=2)
    program.noise = with_batch_axes(program.noise, pair.noise)
    if not indexes_samples:  # x[arange(batch), i] could reach any sample, for all the trace knows
        check_samples_apart(pair)
    check_against_eager(program, circuit, inputs, state, torch.empty(PROBE_BATCH, 0, dtype=dtype))
    return program


def _generators() -> bytes:
    return pickle.dumps((random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()))


def _private_copy(circuit: Circuit) -> Circuit:
    """A copy to trace, so that an impure step or a tensor hook cannot touch the real one."""
    weights = read(weight_slots(circuit))
    private = copy.copy(circuit)
    own = {name: circuit.nodes[name] for name in circuit.order}
    private.nodes = copy.deepcopy(own, {id(weight): weight for weight in weights.values()})
    write(weight_slots(private), {name: w.detach().cpu().clone() for name, w in weights.items()})
    return private


def _probe(
    circuit: Circuit, state_shapes: Mapping[str, tuple[int, ...]], dtype: torch.dtype
) -> tuple[Named, Named]:
    generator = torch.Generator().manual_seed(0)

    def example(signal: object, shape: tuple[int, ...]) -> torch.Tensor:
        if isinstance(signal, Integer):
            bounds = (0, signal.count) if isinstance(signal, Symbol) else (1, 2)
            return torch.randint(*bounds, (PROBE_BATCH, *shape), generator=generator)
        return torch.rand((PROBE_BATCH, *shape), generator=generator, dtype=dtype)

    signals = circuit.wiring.signals
    return (
        {name: example(signals[name], signals[name].shape) for name in circuit.inputs},
        {name: example(s, state_shapes[name]) for name, s in circuit.state_signals().items()},
    )


def _record(
    circuit: Circuit,
    inputs: Named,
    state: Named,
    dtype: torch.dtype,
    gradient_of: Collection[str] | None,
    batch: int,
) -> tuple[Program, bool]:
    """The Program, and whether it indexes at computed places. Only a batch of 1 loses its axis."""
    program = Program()
    recorder = Recorder(program, dtype)

    def sources(op: str, tensors: Named, batch_axes: int = batch == 1) -> dict[str, Value]:
        values = {n: program.add(op, t.shape[batch_axes:], label=n) for n, t in tensors.items()}
        for name, value in values.items():
            recorder.bind(tensors[name], value.view)
        return values

    def views(tensors: Named) -> dict[str, View]:
        found = {name: recorder.term(tensor).ids for name, tensor in tensors.items()}
        return {name: ids[0, ...] if batch == 1 else ids for name, ids in found.items()}

    inputs = {name: tensor[:batch].clone() for name, tensor in inputs.items()}
    state = {name: tensor[:batch].clone() for name, tensor in state.items()}
    weights = read(weight_slots(circuit))
    program.inputs, program.state = sources("input", inputs), sources("state", state)
    program.weights = sources("weight", weights, batch_axes=0)
    if gradient_of is not None:
        for name, tensor in (inputs | weights).items():
            tensor.requires_grad_(name in gradient_of and tensor.is_floating_point())
        for tensor in state.values():
            tensor.requires_grad_(tensor.is_floating_point())
    given = [*inputs.values(), *state.values(), *weights.values()]
    versions, blank = [tensor._version for tensor in given], torch.empty(batch, 0, dtype=dtype)
    token = guard_opener.set(recorder.guarded)
    try:
        with EscapeWatch(recorder), recorder:
            outputs, following = circuit.step(inputs, state, blank)
    finally:
        guard_opener.reset(token)
    if versions != [tensor._version for tensor in given]:
        raise NotFusable(f"A step among {circuit.order} writes to its inputs, state or weights.")
    program.outputs, program.next_state = views(outputs), views(following)
    if gradient_of is None:
        return program, recorder.writer.indexed

    seeds = [
        {
            name: torch.ones(t.shape, dtype=dtype)
            for name, t in part.items()
            if t.is_floating_point()
        }
        for part in (outputs, following)
    ]
    gradient = program.gradient = Gradient(sources("seed", seeds[0]), sources("seed", seeds[1]))
    ends = [
        (part[name], seed)
        for part, named in zip((outputs, following), seeds, strict=True)
        for name, seed in named.items()
    ]
    leaves = [tensor for tensor in given if tensor.requires_grad]
    with recorder:
        found = dict(zip(map(id, leaves), pull_back(ends, leaves), strict=True))

    def gradients(tensors: Named) -> Named:
        return {n: found[id(t)] for n, t in tensors.items() if found.get(id(t)) is not None}

    gradient.inputs = views(gradients(inputs))
    gradient.weights = {name: recorder.term(g).ids for name, g in gradients(weights).items()}
    unreached = {name: np.full(seed.shape, ZERO) for name, seed in gradient.state_seeds.items()}
    gradient.state = unreached | views(gradients(state))
    return program, recorder.writer.indexed

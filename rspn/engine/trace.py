"""Tracing one step of a circuit, and its gradient, into a Program."""

import itertools
import pickle
import random
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import TypeVar

import numpy as np
import torch

from rspn.engine.backward import pull_back
from rspn.engine.branches import check_branches
from rspn.engine.checks import check_against_eager, check_same_calls, check_samples_apart
from rspn.engine.circuit import Circuit, Named
from rspn.engine.conditional import guard_opener
from rspn.engine.internals import uncached_weights, version_of
from rspn.engine.program import ZERO, Gradient, Program, Value, View
from rspn.engine.recorder import EscapeWatch, Recorder
from rspn.engine.same_draws import with_batch_axes
from rspn.engine.watch import Watch, has_hooks, observed
from rspn.engine.watch.observer import users_line
from rspn.engine.weights import as_real, swapped, weight_slots
from rspn.errors import NotFusable

PROBE_BATCH = 3

AnyCircuit = TypeVar("AnyCircuit", bound=Circuit)
Shapes = Mapping[str, tuple[int, ...]]


def trace(
    circuit: Circuit,
    state_shapes: Shapes,
    dtype: torch.dtype,
    gradient_of: Collection[str] | None = None,
    watch: Watch | None = None,
) -> Program:
    """Trace `circuit` for states of these per-sample shapes.

    `gradient_of` names the inputs and weights to differentiate by; the state always is. With None,
    the Program has no gradient. `watch` learns the Python values that the result depends on, be
    that a Program or a refusal.
    """
    with apart(circuit, gradient_of is not None) as private:
        for name, module in private.named_modules() if watch is None else ():
            if has_hooks(module):
                raise NotFusable(f"{name!r} has a hook, which a Program would not call.")
        batch, survey = private.most_samples or PROBE_BATCH, private.survey(watch is not None)
        probe = private.probe(state_shapes, dtype, batch)
        with _refusing_seeds(), observed(survey, watch) as observer:
            program, _ = _record(private, *probe, dtype, gradient_of, batch=1)
        if batch > 1:
            pair, indexes_samples = _record(private, *probe, dtype, gradient_of, batch=2)
            program.noise = with_batch_axes(program.noise, pair.noise)
            check_branches(program, pair, private.per_sample)
            if not indexes_samples:  # x[arange(batch), i] could reach any sample, for all it knows
                check_samples_apart(pair, private.per_sample)
        else:  # on the traced numbers, what went past the dispatcher would look right
            probe = _scaled(probe[0]), _scaled(probe[1]), probe[2]
        check_against_eager(program, private, *probe, torch.empty(batch, 0, dtype=dtype))
        program.runs_users_code = bool(observer.lines)
        return program


def trace_call(
    circuit: Circuit,
    given: Sequence[torch.Tensor],
    wanted: Sequence[bool],
    dtype: torch.dtype,
    watch: Watch,
) -> Program:
    """Trace for these inputs, state and weights, with the gradients that are `wanted`."""
    names = [*circuit.inputs, *circuit.state_names, *weight_slots(circuit)]
    gradient_of = list(itertools.compress(names, wanted)) or None
    return trace(circuit, _state_shapes(circuit, given), dtype, gradient_of, watch)


def check_batch(
    circuit: Circuit, given: Sequence[torch.Tensor], dtype: torch.dtype, batch: int
) -> None:
    """A traced step must do at this batch size what it did for the probes."""
    if batch not in (1, PROBE_BATCH):
        with apart(circuit, grad=False) as private, torch.random.fork_rng(devices=[]):
            shapes = _state_shapes(circuit, given)
            probes = {size: private.probe(shapes, dtype, size) for size in (PROBE_BATCH, batch)}
            token = guard_opener.set(nullcontext)
            try:
                check_same_calls(private, probes, dtype)
            finally:
                guard_opener.reset(token)


def _state_shapes(circuit: Circuit, given: Sequence[torch.Tensor]) -> Shapes:
    state = zip(circuit.state_names, given[len(circuit.inputs) :], strict=False)
    return {name: tuple(part.shape[1:]) for name, part in state}


@contextmanager
def apart(circuit: AnyCircuit, grad: bool) -> Iterator[AnyCircuit]:
    """A copy of the circuit, and none of the caller's modes. Any failure is a refusal."""
    # Hooks of its own keep the trace's tensors out of a caller's torch.utils.checkpoint.
    own_hooks = torch.autograd.graph.saved_tensors_hooks(torch.Tensor.detach, lambda saved: saved)
    try:
        with (
            # A kernel derives the nodes' weights itself, once a call.
            uncached_weights() if circuit.order else nullcontext(),
            own_hooks,
            torch.device("cpu"),  # whatever the default is
            torch.inference_mode(False),
            torch.set_grad_enabled(grad),
        ):
            yield circuit.private_copy()
    except NotFusable as refusal:
        if " See " not in str(refusal):
            refusal.args = (f"{refusal}{users_line(refusal)}", *refusal.args[1:])
        raise
    except Exception as error:  # if the fault is the step's own, the eager engine will show it
        raise NotFusable(f"The steps fail on a probe: {error!r}.{users_line(error)}") from error


def _scaled(named: Named) -> Named:
    return {name: 0.9 * t if t.is_floating_point() else t for name, t in named.items()}


@contextmanager
def _refusing_seeds() -> Iterator[None]:
    with torch.random.fork_rng([]):
        torch.rand(1)  # or a step that sets the seed already in force would change nothing
        before = _generators()
        yield
        if _generators() != before:
            raise NotFusable("A step seeds or draws random numbers itself.")


def _generators() -> bytes:
    return pickle.dumps((random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()))


def _record(
    circuit: Circuit,
    inputs: Named,
    state: Named,
    weights: Named,
    dtype: torch.dtype,
    gradient_of: Collection[str] | None,
    batch: int,
) -> tuple[Program, bool]:
    """The Program, and whether it indexes at computed places. Only a batch of 1 loses its axis."""
    program = Program()
    recorder = Recorder(program, dtype)

    def sources(op: str, tensors: Named, batch_axes: int = batch == 1) -> dict[str, Value]:
        values = {
            name: program.add(op, as_real(tensor).shape[batch_axes:], label=name)
            for name, tensor in tensors.items()
        }
        for name, value in values.items():
            recorder.bind(tensors[name], value.view)
        return values

    def views(tensors: Named) -> dict[str, View]:
        found = {name: recorder.term(tensor).ids for name, tensor in tensors.items()}
        return {name: ids[0, ...] if batch == 1 else ids for name, ids in found.items()}

    inputs = {name: tensor[:batch].clone() for name, tensor in inputs.items()}
    state = {name: tensor[:batch].clone() for name, tensor in state.items()}
    rows = {name: weights[name][:batch].clone() for name in circuit.per_sample}
    shared, weights = {n: w for n, w in weights.items() if n not in rows}, weights | rows
    program.inputs, program.state = sources("input", inputs), sources("state", state)
    values = sources("weight", shared, batch_axes=0) | sources("weight", rows)
    program.weights = {name: values[name] for name in weights}
    if gradient_of is not None:
        for name, tensor in (inputs | weights).items():
            tensor.requires_grad_(name in gradient_of and as_real(tensor).is_floating_point())
        for tensor in state.values():
            tensor.requires_grad_(tensor.is_floating_point())
    given = [*inputs.values(), *state.values(), *weights.values()]
    versions, blank = [version_of(tensor) for tensor in given], torch.empty(batch, 0, dtype=dtype)
    token = guard_opener.set(recorder.guarded)
    try:
        with swapped(weight_slots(circuit), rows), EscapeWatch(recorder), recorder:
            outputs, following = circuit.step(inputs, state, blank)
    finally:
        guard_opener.reset(token)
    if versions != [version_of(tensor) for tensor in given] or any(
        recorder.is_traced(w) and (recorder.term(w).ids != values[n].view).any()  # through .data
        for n, w in shared.items()
    ):
        raise NotFusable("A step writes to its inputs, state or weights.")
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
    gradient.weights = {name: recorder.term(g).ids for name, g in gradients(shared).items()}
    gradient.weights |= views(gradients(rows))
    unreached = {name: np.full(seed.shape, ZERO) for name, seed in gradient.state_seeds.items()}
    gradient.state = unreached | views(gradients(state))
    return program, recorder.writer.indexed

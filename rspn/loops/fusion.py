"""The plan that runs a loop as a kernel."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rspn.engine.fused import call_for, launch
from rspn.engine.internals import base_of
from rspn.engine.job import Job
from rspn.engine.program import Gradient, Program
from rspn.engine.settings import Setting
from rspn.engine.sweep import Call
from rspn.engine.variants.hoisting import hoisted_call
from rspn.engine.watch import Guard, Watch, paths
from rspn.errors import NotFusable
from rspn.loops import trees
from rspn.loops.layout import Part, StepCircuit
from rspn.loops.loop import Loop
from rspn.loops.plans import Plan
from rspn.loops.rehearsal import Rehearsal, check_unshared

_PLAIN = frozenset([Tensor, torch.nn.Parameter])
_CPU = torch.device("cpu")


class Prepared(NamedTuple):
    call: Call
    given: list[Tensor]
    unused: list[int]
    """The given tensors that no gradient reaches."""
    constant: list[str]
    """The results from which none starts."""


class Fusion(Plan):
    """The loop as a kernel."""

    def __init__(self, rehearsal: Rehearsal, circuit: StepCircuit) -> None:
        layout = self.layout = circuit.layout
        self.places, self.in_place = layout.places, rehearsal.in_place
        self.overwrites = rehearsal.overwrites
        self.guard = Guard(rehearsal.survey.tests(), [*self.places, *layout.found, *layout.sizes])
        self.weights = sum(part.shape.numel() for part in layout.parts.found if part.axis is None)
        self.calls = self.breaks = self.generation = 0
        blanks: Any = [None] * len(layout.weights)  # so that the plan keeps no model alive
        self._circuit: Any = circuit.bound({}, blanks)
        self._dtype = _dtype_of([*layout.parts.memory, *layout.outputs, *layout.parts.inputs])
        results = [*layout.outputs, *layout.parts.memory]
        if any(part.dtype.to_real() == torch.float64 != self._dtype for part in results):
            raise NotFusable(f"The step gives both torch.float64 and {self._dtype}.")
        self._gives_them_as_they_are = all(not p.axis and p.dtype == self._dtype for p in results)
        self._in_state = len(trees.flatten(rehearsal.later[0])[0])
        self._made: dict[Any, Any] = {}

    def match(self, loop: Loop, state: Any, stage: int) -> Any:
        layout, values = self.layout, self.guard.read(loop.roots)
        masks = loop.reset is not None, loop.lengths is not None and layout.is_whole
        if values is None or masks != (layout.resets, False):
            return None
        first, last = len(self.places), len(self.places) + len(layout.found)
        memory, memory_form = trees.flatten([state, *values[:first]])
        context, context_form = trees.flatten(loop.context)
        if (loop.input_form, memory_form, context_form) != layout.forms[:3]:
            return None
        weights = [*context, *values[first:last]]
        if not _PLAIN.issuperset(map(type, weights)):
            return None
        forms = [((loop.batch, *x.shape[2:]), x.dtype) for x in loop.inputs]
        forms += [(tensor.shape, tensor.dtype) for tensor in (*memory, *weights)]
        forms += values[last : last + len(layout.sizes)]
        return (memory, weights) if self._fits(forms, loop.batch) else None

    def prepare(self, loop: Loop, memory: list[Tensor], weights: list[Tensor]) -> Prepared:
        layout, dtype = self.layout, self._dtype
        if any(self.overwrites):
            check_unshared([*memory, *weights], self.overwrites)
        inputs = [
            _as_rows(part, x) for part, x in zip(layout.parts.inputs, loop.inputs, strict=True)
        ]
        if loop.reset is not None:
            inputs, weights = [*inputs, loop.reset.to(dtype)], [*weights, *memory]
        if self.in_place:  # the kernel's copy must outlast the write
            memory = list(map(Tensor.clone, memory))
        weights = list(map(Part.as_rows, layout.weights.values(), weights))
        given = [*inputs, *map(Part.as_rows, layout.parts.memory, memory), *weights]
        if not _PLAIN.issuperset(map(type, given)):
            raise NotFusable("The loop reads tensors of a special kind.")
        circuit = self._circuit.bound(loop.roots, weights)
        shortest = loop.steps if loop.lengths is None else int(loop.lengths.min())
        job = Job(len(given[0]), loop.steps, dtype, _CPU, loop.lengths, shortest, {})
        call, given = self._call(circuit, given, job)
        unused, constant = self._without_gradient(call, given)
        for index in unused:
            given[index] = given[index].detach()
        return Prepared(call, call.as_taken(given), unused, constant)

    def run(
        self, roots: paths.Roots, call: Call, given: list[Tensor], constant: list[str]
    ) -> tuple[Any, Any]:
        """The outputs and the state. What the step keeps is left where it keeps it."""
        layout, (outputs, final) = self.layout, self._launch(call, given)
        self.calls, self.breaks = self.calls + 1, 0
        for name in constant:
            results = outputs if name in outputs else final
            results[name] = results[name].detach()
        y, memory = iter(outputs.values()), iter(final.values())
        if not self._gives_them_as_they_are:
            y = map(_from_rows, layout.outputs, y)
            memory = map(_own, map(Part.from_rows, layout.parts.memory, memory))
        state, *kept = trees.build(layout.forms.memory, memory)
        for place, value in zip(self.places, kept, strict=True):
            if place in self.in_place:
                paths.read(roots, place).copy_(value)
            else:
                paths.write(roots, place, value)
        return trees.build(layout.output_form, y), state

    def _fits(self, forms: list[Any], batch: int) -> bool:
        return forms == self.layout.forms_for(batch)

    def _call(self, circuit: Any, given: list[Tensor], job: Job) -> tuple[Call, list[Tensor]]:
        setting = self._setting(circuit)
        try:
            return call_for(circuit, setting, given, job, self.weights), given
        except NotFusable as refusal:
            return hoisted_call(circuit, setting, given, job, self.weights, refusal)

    def _setting(self, circuit: StepCircuit) -> Setting:
        slots = {name: (circuit.outside, name) for name in circuit.outside}
        return Setting(Watch(circuit.nodes, self.guard), slots, self._made)

    def _launch(self, call: Call, given: list[Tensor]) -> tuple[dict, dict]:
        return launch(call, given)

    def _without_gradient(self, call: Call, given: list[Tensor]) -> tuple[list[int], list[str]]:
        """`unused` and `constant`, as in Prepared.

        The plain loop would not tie those to autograd, so they must not tie one call to the next.
        """
        wanted = [tensor.requires_grad for tensor in given]
        if (key := (call.kernel, *wanted)) not in self._made:
            circuit, sources = call.circuit, _sources_of_results(call.kernel.program)
            names = [*circuit.inputs, *circuit.state_names, *circuit.outside]
            # A sample of length 0 hands its state on untouched.
            used = set(circuit.state_names[: self._in_state]).union(*sources.values())
            needy = set(itertools.compress(names, wanted))
            results = [*circuit.outputs, *circuit.state_names]
            self._made[key] = (
                [index for index, name in enumerate(names) if name in needy - used],
                [name for name in results if needy.isdisjoint(sources.get(name, ()))],
            )
        return self._made[key] if call.kernel.taped else ([], [])


def _sources_of_results(program: Program) -> dict[str, set[str]]:
    """For each output and state, the given tensors that its gradient reaches, in any steps."""
    gradient, sources = program.gradient or Gradient(), {}
    for name, seed in (gradient.output_seeds | gradient.state_seeds).items():
        reached = program.reached_from([seed.view])
        sources[name] = {source for source, view in gradient.views() if reached[view].any()}
    for _ in gradient.state_seeds:
        sources = {n: own.union(*(sources.get(s, ()) for s in own)) for n, own in sources.items()}
    return sources


def _dtype_of(parts: Sequence[Part]) -> torch.dtype:
    real = [p.dtype.to_real() for p in parts if p.dtype.is_floating_point or p.dtype.is_complex]
    dtype = real[0] if real else torch.get_default_dtype()
    if dtype not in (torch.float32, torch.float64):
        raise NotFusable(f"A kernel does not run in {dtype}.")
    return dtype


def _own(state: Tensor) -> Tensor:
    """Not a view, which could not be detached in place."""
    return state if base_of(state) is None else state.clone()


def _as_rows(part: Part, sequences: Tensor) -> Tensor:
    """`Part.as_rows` for [batch, time, ...]."""
    return part.as_rows(sequences.swapaxes(0, 1) if part.axis else sequences)


def _from_rows(part: Part, rows: Tensor) -> Tensor:
    return part.from_rows(rows).swapaxes(0, 1).contiguous() if part.axis else part.from_rows(rows)

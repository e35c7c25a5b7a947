"""What to do with a call of `scan`, decided once for as long as the step stays as it is."""

import itertools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from rspn.engine.fused import call_for, launch
from rspn.engine.job import Job
from rspn.engine.program import Gradient, Program
from rspn.engine.settings import Setting
from rspn.engine.sweep import Call
from rspn.engine.variants.hoisting import hoisted_call
from rspn.engine.watch import Guard, Watch, guard, paths
from rspn.errors import NotFusable
from rspn.loops import trees
from rspn.loops.layout import Part, StepCircuit
from rspn.loops.loop import Loop
from rspn.loops.rehearsal import Rehearsal

_PLAIN = frozenset([Tensor, torch.nn.Parameter])
_LASTING = (guard.TYPE, guard.IS, guard.HOOKED, guard.ANY)


class Plan:
    guard: Guard
    places: Sequence[paths.Path]

    def match(self, loop: Loop, state: Any, stage: int) -> Any:
        """What the plan needs of this call, or None if it is not for it."""
        raise NotImplementedError


def _call_signature(loop: Loop, memory: list[Any]) -> Any:
    inputs = [(part.shape[2:], part.dtype) for part in loop.inputs]
    masks = loop.lengths is None, loop.reset is None
    return loop.batch, inputs, loop.input_form, masks, trees.signature([memory, loop.context])


class Refusal(Plan):
    """The plain loop is always right, so only a change of kind is worth another try."""

    def __init__(self, rehearsal: Rehearsal, reason: str) -> None:
        self.reason, self.places = reason, rehearsal.places
        self.knows_places = not rehearsal.refusal
        self._signature = self._signature_of(rehearsal.loop, rehearsal.state)
        self.guard = Guard(
            test
            for test in rehearsal.survey.tests()
            if not paths.is_within(test.path, self.places)
            and (test.condition in _LASTING or _is_switch(test))
        )

    def match(self, loop: Loop, state: Any, stage: int) -> Any:
        alike = self._signature_of(loop, state) == self._signature
        return self.guard.read(loop.roots) if alike else None

    def _signature_of(self, loop: Loop, state: Any) -> Any:
        return _call_signature(loop._replace(context=()), trees.flatten(state)[0])


def _is_switch(test: guard.Test) -> bool:
    return test.condition == guard.SAME and isinstance(test.constants[0], bool | str)


class Start(Plan):
    """The first step is unlike the rest: it makes `zeros` to start from, or it must run eagerly."""

    def __init__(self, rehearsal: Rehearsal, stage: int, zeros: dict[int, Any] | None) -> None:
        self.places, self.zeros, self._stage = rehearsal.places, zeros, stage
        self._signature = _call_signature(rehearsal.loop, rehearsal.memory())
        values = rehearsal.survey.values
        tensors = [path for path, value in values.items() if isinstance(value, Tensor)]
        self.guard = Guard(rehearsal.survey.tests(), [*self.places, *tensors])

    def match(self, loop: Loop, state: Any, stage: int) -> Any:
        found = self.guard.read(loop.roots) if stage == self._stage else None
        if found is None:
            return None
        memory = [state, *found[: len(self.places)]]
        return memory if _call_signature(loop, memory) == self._signature else None

    def with_zeros(self, loop: Loop, state: Any) -> Any:
        """Puts them in the step's own places, and returns the state."""
        for index, zeros in (self.zeros or {}).items():
            if index:
                paths.write(loop.roots, self.places[index - 1], trees.mapped(Tensor.clone, zeros))
            else:
                state = trees.mapped(Tensor.clone, zeros)
        return state


class Fusion(Plan):
    """The loop as a kernel."""

    def __init__(self, rehearsal: Rehearsal, circuit: StepCircuit) -> None:
        layout = self.layout = circuit.layout
        self.places, self._in_place = layout.places, rehearsal.in_place
        self.guard = Guard(rehearsal.survey.tests(), [*self.places, *layout.found, *layout.sizes])
        self.weights = sum(part.shape.numel() for part in layout.parts.found if part.axis is None)
        self.calls = self.breaks = 0
        self._circuit = circuit.bound({}, [None] * len(layout.weights))  # it keeps no model alive
        self._dtype = _dtype_of([*layout.parts.memory, *layout.outputs, *layout.parts.inputs])
        self._in_state = len(trees.flatten(rehearsal.later[0])[0])
        self._made: dict[Any, Any] = {}
        self._expected: dict[int, list[Any]] = {}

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
        return (memory, weights) if forms == self._expected_for(loop.batch) else None

    def prepare(
        self, loop: Loop, memory: list[Tensor], weights: list[Tensor]
    ) -> tuple[Call, list[Tensor], list[str]]:
        layout, dtype = self.layout, self._dtype
        inputs = [
            _as_rows(part, x) for part, x in zip(layout.parts.inputs, loop.inputs, strict=True)
        ]
        if loop.reset is not None:
            inputs, weights = [*inputs, loop.reset.to(dtype)], [*weights, *memory]
        if self._in_place:  # the kernel's copy must outlast the write
            memory = list(map(Tensor.clone, memory))
        weights = list(map(Part.as_rows, layout.weights.values(), weights))
        given = [*inputs, *map(Part.as_rows, layout.parts.memory, memory), *weights]
        if not _PLAIN.issuperset(map(type, given)):
            raise NotFusable("The loop reads tensors of a special kind.")
        circuit = self._circuit.bound(loop.roots, weights)
        slots = {name: (circuit.outside, name) for name in circuit.outside}
        setting = Setting(Watch(circuit.nodes, self.guard), slots, self._made)
        shortest = loop.steps if loop.lengths is None else int(loop.lengths.min())
        job = Job(len(given[0]), loop.steps, dtype, _CPU, loop.lengths, shortest, {})
        try:
            call = call_for(circuit, setting, given, job, self.weights)
        except NotFusable as refusal:
            call, given = hoisted_call(circuit, setting, given, job, self.weights, refusal)
        unused, constant = self._without_gradient(call, given)
        for index in unused:
            given[index] = given[index].detach()
        return call, call.as_taken(given), constant

    def run(
        self, loop: Loop, call: Call, given: list[Tensor], constant: list[str]
    ) -> tuple[Any, Any]:
        """The outputs and the state. What the step keeps is left where it keeps it."""
        layout, (outputs, final) = self.layout, launch(call, given)
        self.calls += 1
        for name in constant:
            results = outputs if name in outputs else final
            results[name] = results[name].detach()
        memory = map(_own, map(Part.from_rows, layout.parts.memory, final.values()))
        state, *kept = trees.build(layout.forms.memory, memory)
        for place, value in zip(self.places, kept, strict=True):
            if place in self._in_place:
                paths.read(loop.roots, place).copy_(value)
            else:
                paths.write(loop.roots, place, value)
        return trees.build(
            layout.output_form, map(_from_rows, layout.outputs, outputs.values())
        ), state

    def _expected_for(self, batch: int) -> list[Any]:
        if batch not in self._expected:
            parts = [part for group in self.layout.parts for part in group]
            forms = [(part.shape_for(batch), part.dtype) for part in parts]
            self._expected[batch] = [*forms, *[batch] * len(self.layout.sizes)]
        return self._expected[batch]

    def _without_gradient(self, call: Call, given: list[Tensor]) -> tuple[list[int], list[str]]:
        """The given tensors that no gradient reaches, and the results from which none starts.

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


_CPU = torch.device("cpu")


def _dtype_of(parts: Sequence[Part]) -> torch.dtype:
    real = [p.dtype.to_real() for p in parts if p.dtype.is_floating_point or p.dtype.is_complex]
    dtype = real[0] if real else torch.get_default_dtype()
    if dtype not in (torch.float32, torch.float64):
        raise NotFusable(f"A kernel does not run in {dtype}.")
    return dtype


def _own(state: Tensor) -> Tensor:
    """Not a view, which could not be detached in place."""
    return state if state._base is None else state.clone()


def _as_rows(part: Part, sequences: Tensor) -> Tensor:
    """`Part.as_rows` for [batch, time, ...]."""
    return part.as_rows(sequences.swapaxes(0, 1) if part.axis else sequences)


def _from_rows(part: Part, rows: Tensor) -> Tensor:
    return part.from_rows(rows).swapaxes(0, 1).contiguous() if part.axis else part.from_rows(rows)

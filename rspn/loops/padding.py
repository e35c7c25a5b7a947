"""One kernel for tensors of many lengths, such as the memory that a step attends over.

The tensors are padded to a power of two, and the Program is masked. For each new length, it is
compared with the step itself, since a step may also count the positions, as a mean does.
"""

import copy
import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from rspn.engine.backward import pull_back
from rspn.engine.circuit import Named
from rspn.engine.evaluate import evaluate
from rspn.engine.fused import call_for, launch
from rspn.engine.job import Job
from rspn.engine.noise import KEY_SIZE, uniforms
from rspn.engine.program import Program
from rspn.engine.same_draws import SameDraws
from rspn.engine.sweep import Call
from rspn.engine.trace import apart
from rspn.engine.variants.masking import masked
from rspn.errors import NotFusable
from rspn.loops.fusion import Fusion
from rspn.loops.layout import Layout, Part, Parts, StepCircuit
from rspn.loops.rehearsal import Rehearsal

SHORTEST_ROOM = 16
TOLERANCE = 1e-4

Axes = dict[str, list[int]]


class NeedsOwnKernel(NotFusable):
    """A length at which padding would change the answer."""


def with_free_length(layout: Layout, other: Layout) -> Layout | None:
    """`layout` with the axes marked on which it differs from `other`, if one length is all."""
    pairs = [
        list(zip(*groups, strict=False)) for groups in zip(layout.groups, other.groups, strict=True)
    ]
    same = (layout.forms, layout.found, layout.resets) == (other.forms, other.found, other.resets)
    lengths: set[tuple[int, int]] = set()
    groups: list[list[Part]] = []
    for group in pairs if same else ():
        groups.append([])
        for ours, theirs in group:
            if (len(ours.shape), *ours[1:3]) != (len(theirs.shape), *theirs[1:3]) or ours.axis:
                return None
            sizes = list(zip(ours.shape_for(1), theirs.shape_for(1), strict=True))
            free = tuple(axis for axis, (one, two) in enumerate(sizes) if one != two)
            lengths.update(sizes[axis] for axis in free)
            groups[-1].append(ours._replace(free=free))
    if len(lengths) != 1 or not any(p.free and p.axis == 0 for group in groups[2:4] for p in group):
        return None
    return dataclasses.replace(layout, parts=Parts(*groups[:4]), outputs=groups[4])


class PaddedFusion(Fusion):
    """Its `layout` has axes of free length."""

    def __init__(self, rehearsal: Rehearsal, circuit: StepCircuit, layout: Layout) -> None:
        super().__init__(rehearsal, circuit)
        self._circuit = _PaddedCircuit(self._circuit, layout)
        parts = [part for group in layout.parts for part in group]
        self._measured = next((i, part.free[0]) for i, part in enumerate(parts) if part.free)
        self._unfit: set[int] = set()
        self._fits_none = False

    def _fits(self, forms: list[Any], batch: int) -> bool:
        index, axis = self._measured
        length = (*forms[index][0], *[0] * axis, 0)[axis]
        if not length or self._fits_none or length in self._unfit:
            return False
        return forms == self._circuit.layout_at(length).forms_for(batch)

    def _call(self, circuit: Any, given: list[Tensor], job: Job) -> tuple[Call, list[Tensor]]:
        names = [*circuit.inputs, *circuit.state_names, *circuit.outside]
        named = dict(zip(names, given, strict=True))
        name = next(name for name in circuit.outside if circuit.axes[name])
        length = circuit.length = named[name].shape[circuit.axes[name][0]]
        room = circuit.room = max(SHORTEST_ROOM, 1 << (length - 1).bit_length())
        named = _resized(named, circuit.axes, room, circuit.inputs)
        named["length"] = torch.tensor(length, dtype=job.dtype)
        circuit.outside = {name: named[name] for name in (*circuit.outside, "length")}
        try:
            call = call_for(
                circuit, self._setting(circuit), list(named.values()), job, self.weights
            )
        except NotFusable as refusal:
            self._fits_none = True
            raise NeedsOwnKernel(str(refusal)) from None
        if (call.kernel, length) not in self._made:
            try:
                circuit.check(call.kernel.program, job.dtype)
            except NotFusable as refusal:
                self._unfit.add(length)
                self._fits_none = len(self._unfit) > 1
                raise NeedsOwnKernel(str(refusal)) from None
            self._made[call.kernel, length] = True
        return call, list(named.values())

    def _launch(self, call: Call, given: list[Tensor]) -> tuple[Named, Named]:
        circuit: Any = call.circuit
        outputs, final = launch(call, given)
        outputs = _resized(outputs, circuit.axes, circuit.length, circuit.outputs)
        return outputs, _resized(final, circuit.axes, circuit.length)


class _PaddedCircuit(StepCircuit):
    """Its tensors have `room` positions, of which `length` are real. A trace takes all as real."""

    length: int
    room: int

    def __init__(self, circuit: StepCircuit, layout: Layout) -> None:
        vars(self).update(vars(circuit))
        parts = [
            *layout.parts.inputs,
            *[None] * layout.resets,
            *layout.parts.memory,
            *layout.outputs,
        ]
        names = [*self.inputs, *self.state_names, *self.outputs]
        named = dict(zip(names, parts, strict=True)) | layout.weights
        self.axes: Axes = {name: list(part.free if part else ()) for name, part in named.items()}
        self.layout_at = functools.cache(functools.partial(_at_length, layout))
        self._is_traced = False

    def private_copy(self) -> Self:
        private = super().private_copy()
        private._is_traced = True
        return private

    def probe(
        self, state_shapes: Mapping[str, tuple[int, ...]], dtype: torch.dtype, batch: int
    ) -> tuple[Named, Named, Named]:
        """Every position is filled, by repeating the real ones."""
        inputs, state, weights = super().probe(state_shapes, dtype, batch)
        weights = _resized(weights, self.axes, self.length)
        for named in (inputs, state, weights):
            for name, axis in [(n, axis) for n in named for axis in self.axes.get(n, ())]:
                turns = torch.arange(self.room) % named[name].shape[axis]
                named[name] = named[name].index_select(axis, turns)
        self.outside.update({n: w for n, w in weights.items() if n not in self.per_sample})
        return inputs, state, weights

    def step(self, inputs: Named, state: Named, blank: Tensor) -> tuple[Named, Named]:
        plain, length = copy.copy(self), self.room if self._is_traced else self.length
        plain.layout = self.layout_at(length)
        plain.outside, inputs, state = (
            _resized(named, self.axes, length) for named in (self.outside, inputs, state)
        )
        outputs, following = StepCircuit.step(plain, inputs, state, blank)
        return _resized(outputs, self.axes, self.room), _resized(following, self.axes, self.room)

    def for_kernel(self, program: Program) -> Program:
        shared = self.outside.keys() - set(self.per_sample)
        axes = {n: [a - (n not in shared) for a in own] for n, own in self.axes.items()}
        return masked(program, axes, "length")

    def check(self, program: Program, dtype: torch.dtype) -> None:
        """On one sample, `program` must give the step's results and gradients at this length."""
        key, generator = torch.zeros(KEY_SIZE, dtype=dtype), torch.Generator().manual_seed(0)
        with apart(self, program.gradient is not None) as private:
            inputs, state, weights = map(self._zero_padded, private.probe({}, dtype, 1))
            private.outside, private._is_traced = weights, False
            given, gradient = inputs | state | weights, program.gradient
            views = dict(gradient.views()) if gradient else {}
            leaves = [given[n].requires_grad_() for n in views if given[n].is_floating_point()]
            with SameDraws(program.noise, key, 1):
                outputs, following = private.step(inputs, state, torch.empty(1, 0, dtype=dtype))
            results, sources = outputs | following, program.inputs | program.state | program.weights
            numbers = {value: given[name].detach().numpy() for name, value in sources.items()}
            for value, first, _ in program.noise:
                numbers[value] = uniforms(key, 0, 0, first + np.arange(value.size))
            pairs = [
                (view, results[n]) for n, view in (program.outputs | program.next_state).items()
            ]
            if gradient:
                values = gradient.output_seeds | gradient.state_seeds
                drawn = {n: torch.rand(results[n].shape, generator=generator) for n in values}
                seeds = {n: seed.to(dtype) for n, seed in self._zero_padded(drawn).items()}
                numbers |= {values[name]: seed.numpy() for name, seed in seeds.items()}
                found = pull_back([(results[name], seed) for name, seed in seeds.items()], leaves)
                pairs += [
                    pair for pair in zip(views.values(), found, strict=True) if pair[1] is not None
                ]
        computed = evaluate(program, numbers)
        for view, tensor in pairs:
            wanted = tensor.detach().double().numpy().ravel()
            scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=TOLERANCE)
            if not np.allclose(computed[view].ravel(), wanted, 0, TOLERANCE * scale):
                raise NotFusable("Padding changes what the step computes.")

    def _zero_padded(self, named: Named) -> Named:
        padded = _resized(_resized(named, self.axes, self.length), self.axes, self.room)
        return {name: tensor.detach().clone() for name, tensor in padded.items()}


def _at_length(layout: Layout, length: int) -> Layout:
    def resized(part: Part) -> Part:
        sizes = [length if axis in part.free else size for axis, size in enumerate(part.shape)]
        return part._replace(shape=torch.Size(sizes))

    *parts, outputs = ([resized(part) for part in group] for group in layout.groups)
    return dataclasses.replace(layout, parts=Parts(*parts), outputs=outputs)


def _resized(named: Named, axes: Axes, size: int, timed: Any = ()) -> Named:
    """Cut, or padded with zeros. The tensors in `timed` have a time axis after their samples."""
    resized = dict(named)
    for name, tensor in named.items():
        for axis in (axis + (name in timed) for axis in axes.get(name, ())):
            if extra := size - tensor.shape[axis]:
                ends = [0, 0] * (tensor.ndim - 1 - axis) + [0, extra]
                tensor = resized[name] = torch.nn.functional.pad(tensor, ends)
    return resized

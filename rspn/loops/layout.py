"""A user's step as a Circuit: flat tensors, each with its samples first."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from rspn.engine.circuit import Circuit, Named, running_nodes
from rspn.engine.watch import Survey, paths
from rspn.engine.watch.survey import Lesson
from rspn.engine.weights import stand_in
from rspn.errors import NotFusable
from rspn.loops import trees
from rspn.loops.loop import output_and_state

WHOLE = -1
"""For a step that mixes samples, the whole batch is one sample of the kernel's."""


class Part(NamedTuple):
    """A tensor as the step sees it. `axis` is where its samples lie: None if they share it."""

    shape: torch.Size
    dtype: torch.dtype
    axis: int | None
    free: tuple[int, ...] = ()
    """The axes whose length differs from call to call."""

    def shape_for(self, batch: int) -> tuple[int, ...]:
        if self.axis is None or self.axis == WHOLE:
            return self.shape
        return (*self.shape[: self.axis], batch, *self.shape[self.axis + 1 :])

    def as_rows(self, tensor: Tensor) -> Tensor:
        """Real numbers, with the samples first."""
        if self.dtype.is_complex:
            tensor = torch.view_as_real(tensor.resolve_conj())
        if not self.axis:
            return tensor
        return tensor[None] if self.axis == WHOLE else tensor.movedim(self.axis, 0)

    def from_rows(self, rows: Tensor) -> Tensor:
        if self.axis:
            rows = rows[0] if self.axis == WHOLE else rows.movedim(0, self.axis).contiguous()
        if self.dtype.is_complex:
            return torch.view_as_complex(rows.contiguous())
        return rows if rows.dtype == self.dtype else rows.to(self.dtype)


class Parts(NamedTuple):
    """Something for each tensor that a step is given, or finds."""

    inputs: Sequence[Any]
    memory: Sequence[Any]
    """Of the state, and then of each place that the step writes."""
    context: Sequence[Any]
    found: Sequence[Any]
    """Parameters and other tensors that it only reads."""


@dataclass
class Layout:
    parts: Parts
    forms: Parts
    outputs: Sequence[Part]
    output_form: trees.Form
    places: Sequence[paths.Path]
    """Where the step keeps state of its own."""
    found: Sequence[paths.Path]
    sizes: Sequence[paths.Path]
    """Whole numbers that are the batch size."""
    resets: bool
    _by_batch: dict[int, list[Any]] = field(default_factory=dict, init=False)

    @property
    def groups(self) -> list[Sequence[Part]]:
        return [*self.parts, self.outputs]

    def forms_for(self, batch: int) -> list[Any]:
        """The shape and dtype of each of `parts`, and then the value of each of `sizes`."""
        if batch not in self._by_batch:
            forms = [(part.shape_for(batch), part.dtype) for group in self.parts for part in group]
            self._by_batch[batch] = [*forms, *[batch] * len(self.sizes)]
        return self._by_batch[batch]

    @cached_property
    def is_whole(self) -> bool:
        return self.parts.inputs[0].axis == WHOLE

    @cached_property
    def weights(self) -> dict[str, Part]:
        """The context, what the step finds, and with `resets` the first memory."""
        parts = [*self.parts.context, *self.parts.found, *self.parts.memory[: self.resets and None]]
        return _numbered("weight", parts)


class StepCircuit(Circuit):
    """`example` is the tensors of one real step, from which the probes are cut."""

    def __init__(self, layout: Layout, example: Parts, lessons: Sequence[Lesson]) -> None:
        self.layout, self._example, self._lessons = layout, example, lessons
        self.order, self.nodes = [], {}
        self.inputs = [*_numbered("input", layout.parts.inputs), *["reset"] * layout.resets]
        self.state_names = list(_numbered("state", layout.parts.memory))
        outputs = _numbered("output", layout.outputs)
        self.outputs, self.whole_outputs = list(outputs), []
        self.per_sample = [name for name, part in layout.weights.items() if part.axis is not None]
        self.most_samples = 1 if layout.is_whole else None

    def bound(self, roots: paths.Roots, weights: Sequence[Tensor]) -> Self:
        """The circuit of one call."""
        circuit = self.with_roots(roots)
        circuit.outside = dict(zip(self.layout.weights, weights, strict=True))
        return circuit

    def with_roots(self, roots: paths.Roots) -> Self:
        circuit = object.__new__(type(self))
        circuit.__dict__ = vars(self) | {"nodes": roots}
        return circuit

    def private_copy(self) -> Self:
        """The step's own objects are used, and put back as they were."""
        private = copy.copy(self)
        private.outside = {name: stand_in(weight) for name, weight in self.outside.items()}
        return private

    def survey(self, strict: bool) -> Survey:
        return Survey(self.nodes, self._lessons, strict=strict)

    def probe(
        self, state_shapes: Mapping[str, tuple[int, ...]], dtype: torch.dtype, batch: int
    ) -> tuple[Named, Named, Named]:
        def cut(rows: Tensor) -> Tensor:
            return rows.detach()[torch.arange(batch) % len(rows)]

        parts, example = self.layout.parts, self._example
        inputs = [*map(Part.as_rows, parts.inputs, example.inputs)]
        inputs += [torch.tensor([0.0, 0, 1], dtype=dtype)] * self.layout.resets
        memory = map(Part.as_rows, parts.memory, example.memory)
        return (
            dict(zip(self.inputs, map(cut, inputs), strict=True)),
            dict(zip(self.state_names, map(cut, memory), strict=True)),
            {n: cut(w) if n in self.per_sample else w for n, w in self.outside.items()},
        )

    def step(self, inputs: Named, state: Named, blank: Tensor) -> tuple[Named, Named]:
        layout, parts = self.layout, self.layout.parts
        weights, rows = [self.outside[name] for name in layout.weights], list(state.values())
        if layout.resets:
            first, again = weights[len(weights) - len(rows) :], inputs["reset"] != 0
            rows = [
                torch.where(again.view(-1, *[1] * (now.ndim - 1)), start, now)
                for start, now in zip(first, rows, strict=True)
            ]
        read = list(map(Part.from_rows, layout.weights.values(), weights))
        tensors = Parts(
            list(map(Part.from_rows, parts.inputs, inputs.values())),
            [part.from_rows(row).clone() for part, row in zip(parts.memory, rows, strict=True)],
            read[: len(parts.context)],
            read[len(parts.context) :][: len(parts.found)],
        )
        token = running_nodes.set((*running_nodes.get(), _name_of(self.nodes["step"])))
        try:
            output, memory = take_step(self.nodes, layout, tensors, len(blank))
        finally:
            running_nodes.reset(token)
        return (
            _checked_rows("output", layout.outputs, layout.output_form, output, len(blank)),
            _checked_rows("state", parts.memory, layout.forms.memory, memory, len(blank)),
        )


def take_step(roots: Any, layout: Layout, tensors: Parts, batch: int) -> tuple[Any, list[Any]]:
    """The output and the next memory, with `tensors` in place of those that the step would find."""
    x, (state, *kept), context = map(trees.build, layout.forms[:3], tensors[:3])
    values = [*kept, *tensors.found, *[batch] * len(layout.sizes)]
    roots = copy.copy(roots)
    places = [*layout.places, *layout.found, *layout.sizes]
    with paths.replaced(roots, zip(places, values, strict=True)):
        output, state = output_and_state(roots["step"](x, state, *context))
        return output, [state, *(paths.read(roots, place) for place in layout.places)]


def _checked_rows(role: str, parts: Sequence[Part], form: Any, tree: Any, batch: int) -> Named:
    expected = form, [(part.shape_for(batch), part.dtype) for part in parts]
    if trees.signature(tree) != expected:
        raise NotFusable(f"The step's {role} changes its form with the size of the batch.")
    return _numbered(role, list(map(Part.as_rows, parts, trees.flatten(tree)[0])))


def _numbered(role: str, items: Sequence[Any]) -> dict[str, Any]:
    return {f"{role} {index}": item for index, item in enumerate(items)}


def _name_of(step: Any) -> str:
    return getattr(step, "__name__", type(step).__name__)

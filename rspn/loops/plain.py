"""The Python loop that `scan` equals."""

import functools
from collections import deque
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from rspn.engine.watch import Guard, Observer, Survey, guard, paths
from rspn.errors import InputError, NotFusable
from rspn.loops import trees
from rspn.loops.loop import Loop, output_and_state


def run_plain(loop: Loop, state: Any, places: Sequence[paths.Path] | None = None) -> Any:
    """The outputs and the last state. `places` are where the step keeps state of its own."""
    by_step = [part.unbind(1) for part in loop.inputs]  # once, so that backward is linear in time
    if loop.input_form is Tensor:
        inputs = by_step[0]
    else:
        inputs = tuple(trees.build(loop.input_form, parts) for parts in zip(*by_step, strict=True))
    if loop.lengths is not None or loop.reset is not None:
        return _Masked(loop, places).run(inputs, state)
    outputs, step, context = [], loop.step, loop.context
    for x in inputs:
        output, state = output_and_state(step(x, state, *context))
        outputs.append(_copied(output))
    return _stacked(outputs, loop.batch), state


def _copied(output: Any) -> Any:
    """A later step may write to it in place, as to a state that is also the output."""
    return output.clone() if isinstance(output, Tensor) else trees.mapped(Tensor.clone, output)


def _stacked(outputs: list[Any], batch: int) -> Any:
    first, form = trees.flatten(outputs[0])
    if any(part.shape[:1] != (batch,) for part in first) or trees.foreign_objects(form):
        got = [list(part.shape) for part in first] + list(map(type, trees.foreign_objects(form)))
        raise InputError(f"A step's output should be tensors of {batch} rows, got {got}.")
    if form is Tensor:
        return torch.stack(outputs, 1)
    parts = zip(*(trees.flatten(output)[0] for output in outputs), strict=True)
    return trees.build(form, [torch.stack(part, 1) for part in parts])


class _Masked:
    """With `lengths` or `reset`. Its memory is the state, and what the step keeps in attributes."""

    def __init__(self, loop: Loop, places: Sequence[paths.Path] | None) -> None:
        self._loop = loop
        self._places = places and [path for path in places if not _is_shared(loop, path)]
        self._axes: dict[torch.Size, int] = {}

    def run(self, inputs: Sequence[Any], state: Any) -> Any:
        loop = self._loop
        resets = [False] * loop.steps if loop.reset is None else loop.reset.any(0).tolist()
        shortest = loop.steps if loop.lengths is None else int(loop.lengths.min())
        first, (output, following) = self._first_step(inputs[0], state)
        self._axes = _unclear_axes(loop, following)
        memory, outputs = first, []
        for time, x in enumerate(inputs):
            if loop.reset is not None and time and resets[time]:
                output, following = self._restarted(x, first, memory, loop.reset[:, time])
            elif time:
                output, following = self._step(x, memory, keep=time >= shortest)
            if loop.lengths is not None and time >= shortest:
                following = self._chosen(loop.lengths > time, following, memory)
            outputs.append(_copied(output))
            memory = following
        self._put(memory[1:])
        return _stacked(outputs, loop.batch), memory[0]

    def _first_step(self, x: Any, state: Any) -> tuple[list[Any], tuple[Any, list[Any]]]:
        """The memory before it, and its results."""
        loop = self._loop
        seen = _places_seen(loop.code)
        if self._places is None:
            known = (places for test, places in tuple(seen) if test.read(loop.roots) is not None)
            self._places = next(known, None)
        if self._places is not None:
            first = [state, *self._kept()]
            return first, self._step(x, first, keep=True)
        survey = Survey(loop.roots, strict=False)
        with Observer(survey):
            result = loop.step(x, trees.mapped(Tensor.clone, state), *loop.context)
        output, following = output_and_state(result)
        changes = survey.snapshot.changes()
        written = [*changes.assigned, *_twins(survey, changes.assigned), *changes.overwritten]
        self._places = [
            path
            for path in dict.fromkeys(written)
            if _holds_state(paths.read(loop.roots, path)) and not _is_shared(loop, path)
        ]
        test = guard.lasting(survey.tests(), changes.paths(), int | str | None)
        seen.appendleft((test, self._places))
        first = [state, *map(survey.snapshot.value_before, self._places)]
        return first, (output, [following, *self._kept()])

    def _step(self, x: Any, memory: list[Any], keep: bool) -> tuple[Any, list[Any]]:
        """With `keep`, a step that works in place leaves `memory` as it is."""
        state, *kept = trees.mapped(Tensor.clone, memory) if keep else memory
        self._put(kept)
        output, state = output_and_state(self._loop.step(x, state, *self._loop.context))
        return output, [state, *self._kept()]

    def _restarted(self, x: Any, first: list[Any], memory: list[Any], mask: Tensor) -> Any:
        if trees.signature(first) == trees.signature(memory):
            return self._step(x, self._chosen(mask, first, memory, True), keep=True)
        # The first state is of another kind, such as None, so the step is taken from both.
        afresh, going_on = self._step(x, first, keep=True), self._step(x, memory, keep=True)
        return self._chosen(mask, list(afresh), list(going_on), True)

    def _chosen(self, mask: Tensor, chosen: list, others: list, or_others: bool = False) -> Any:
        """`where` by sample. A part without samples comes from `chosen`, unless `or_others`."""

        def where(one: Tensor, other: Tensor) -> Tensor:
            if len(mask) not in one.shape:
                return other if or_others else one
            axis = self._axes.get(one.shape, one.shape.index(len(mask)))
            return torch.where(mask.view(-1, *[1] * (one.ndim - 1 - axis)), one, other)

        merged = []
        for one, other in zip(chosen, others, strict=True):
            if trees.signature(one)[1] != trees.signature(other)[1]:  # no state yet, as with None
                other = trees.mapped(torch.zeros_like, one)
            (ones, form), (rest, other_form) = trees.flatten(one), trees.flatten(other)
            merged.append(trees.build(other_form if or_others else form, map(where, ones, rest)))
        return merged

    def _kept(self) -> list[Any]:
        return [paths.read(self._loop.roots, path) for path in self._places or ()]

    def _put(self, kept: Sequence[Any]) -> None:
        for path, value in zip(self._places or (), kept, strict=True):
            paths.write(self._loop.roots, path, value)


@functools.lru_cache(maxsize=256)
def _places_seen(code: Any) -> deque[tuple[Guard, Sequence[paths.Path]]]:
    """Observing a step takes milliseconds, so what was found is kept."""
    return deque(maxlen=8)


def _holds_state(value: Any) -> bool:
    return any(not isinstance(part, torch.nn.Parameter) for part in trees.flatten(value)[0])


def _is_shared(loop: Loop, place: paths.Path) -> bool:
    """PyTorch's own buffers, such as a batch norm's, have no samples, whatever their size."""
    is_buffer = len(place) > 3 and place[-2].key == "_buffers"
    return is_buffer and type(paths.read(loop.roots, place[:-3])).__module__.startswith("torch.")


def _twins(survey: Survey, assigned: Sequence[paths.Path]) -> list[paths.Path]:
    """Neighbours that held the same tensor, as in a delay line. Later steps may write to them."""
    held = {(place[:-1], id(survey.values.get(place))) for place in assigned}
    return [
        path
        for path, value in survey.values.items()
        if isinstance(value, Tensor) and (path[:-1], id(value)) in held
        if not (value.is_leaf and value.requires_grad)
    ]


def _unclear_axes(loop: Loop, memory: list[Any]) -> dict[torch.Size, int]:
    """Where the samples lie in tensors such as nn.GRU's state, if it has as many layers."""
    shapes = [part.shape for part in trees.flatten(memory)[0] if part.ndim > 2 and part.is_cpu]
    if loop.batch == 1 or all(shape[:2] != (loop.batch, loop.batch) for shape in shapes):
        return {}
    from rspn.loops import samples  # other eager loops need none of the tracer

    if (known := _axes_seen(loop.code, *shapes)) == []:
        rehearsal = samples.Rehearsal(loop._replace(reset=None), memory[0])
        try:
            parts = () if rehearsal.refusal else samples.by_sample(rehearsal).layout.parts.memory
        except NotFusable:
            parts = ()
        known.append({part.shape: part.axis for part in parts})
    return known[0]


@functools.lru_cache(maxsize=256)
def _axes_seen(code: Any, *shapes: torch.Size) -> list[dict[torch.Size, int]]:
    return []

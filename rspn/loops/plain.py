"""The Python loop that `scan` equals."""

import functools
from collections import deque
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from rspn.engine.watch import Guard, Observer, Survey, guard, paths
from rspn.errors import InputError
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
        outputs.append(output)
    return _stacked(outputs, loop.batch), state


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
        self._loop, self._places = loop, places

    def run(self, inputs: Sequence[Any], state: Any) -> Any:
        loop = self._loop
        resets = [False] * loop.steps if loop.reset is None else loop.reset.any(0).tolist()
        shortest = loop.steps if loop.lengths is None else int(loop.lengths.min())
        first, (output, following) = self._first_step(inputs[0], state)
        memory, outputs = first, []
        for time, x in enumerate(inputs):
            if loop.reset is not None and time and resets[time]:
                output, following = self._restarted(x, first, memory, loop.reset[:, time])
            elif time:
                output, following = self._step(x, memory, keep=time >= shortest)
            if loop.lengths is not None and time >= shortest:
                following = _chosen(loop.lengths > time, following, memory)
            outputs.append(output)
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
        written = dict.fromkeys([*changes.assigned, *changes.overwritten])
        self._places = [path for path in written if _holds_state(paths.read(loop.roots, path))]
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
            return self._step(x, _chosen(mask, first, memory, True), keep=True)
        # The first state is of another kind, such as None, so the step is taken from both.
        afresh, going_on = self._step(x, first, keep=True), self._step(x, memory, keep=True)
        return _chosen(mask, list(afresh), list(going_on), True)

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


def _chosen(mask: Tensor, chosen: list[Any], others: list[Any], or_others: bool = False) -> Any:
    """`where` by sample. A part without samples comes from `chosen`, unless `or_others`."""
    merged = []
    for one, other in zip(chosen, others, strict=True):
        if trees.signature(one)[1] != trees.signature(other)[1]:  # no state yet, as with None
            other = trees.mapped(torch.zeros_like, one)
        (ones, form), (rest, other_form) = trees.flatten(one), trees.flatten(other)
        parts = [
            torch.where(by_sample(mask, a), a, b) if len(mask) in a.shape else b if or_others else a
            for a, b in zip(ones, rest, strict=True)
        ]
        merged.append(trees.build(other_form if or_others else form, parts))
    return merged


def by_sample(mask: Tensor, like: Tensor) -> Tensor:
    """`mask` [batch], along the first axis of `like` that is as long."""
    return mask.view(-1, *[1] * (like.ndim - 1 - like.shape.index(len(mask))))

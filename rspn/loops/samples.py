"""Finding where the samples lie in each tensor that a step uses."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from rspn.engine.watch import Survey
from rspn.errors import MixesSamples
from rspn.loops import trees
from rspn.loops.layout import WHOLE, Layout, Part, Parts, StepCircuit
from rspn.loops.rehearsal import Rehearsal, without_trace

MOST_GUESSES = 600
LARGEST_WHOLE = 1 << 16
"""Numbers in a step's inputs, memory and outputs. Past this, PyTorch is as quick on a batch."""


def by_sample(rehearsal: Rehearsal) -> StepCircuit:
    """The simplest reading under which the step also runs on batches of other sizes.

    A tensor from a closure may be shared or have a row for each sample, and a number that equals
    the batch size may be that, or only happen to.
    """
    loop, values = rehearsal.loop, rehearsal.survey.values
    tensors = _tensors_read(rehearsal)
    numbers = [p for p, v in _read(rehearsal) if type(v) is int and v == loop.batch]
    memory = trees.flatten(rehearsal.later)[0]
    choices: list[Sequence[Any]] = [_axes(part, loop.batch) for part in memory]
    for path in tensors:
        is_weight = isinstance(values[path], torch.nn.Parameter)
        choices.append([None, *([] if is_weight else _axes(values[path], loop.batch))])
    choices += [[False, True]] * len(numbers)
    for guess in itertools.islice(_simplest_first(choices), MOST_GUESSES if all(choices) else 0):
        axes = dict(zip(tensors, guess[len(memory) :], strict=False))
        sizes = list(itertools.compress(numbers, guess[len(memory) + len(tensors) :]))
        circuit = _circuit(rehearsal, 0, guess[: len(memory)], axes, sizes)
        if _runs(circuit, rehearsal):
            return circuit
    raise MixesSamples("The step runs only on a batch of this size.")


def as_one_sample(rehearsal: Rehearsal, reason: MixesSamples) -> StepCircuit:
    """The whole batch as one sample, within which the step may do as it likes."""
    loop, memory = rehearsal.loop, trees.flatten(rehearsal.later)[0]
    tensors = trees.flatten([loop.input_at(0), rehearsal.later, rehearsal.output])[0]
    is_large = sum(map(Tensor.numel, tensors)) > LARGEST_WHOLE
    if is_large or loop.lengths is not None or loop.reset is not None:
        raise reason
    return _circuit(
        rehearsal, WHOLE, [WHOLE] * len(memory), dict.fromkeys(_tensors_read(rehearsal)), []
    )


def _read(rehearsal: Rehearsal) -> Iterator[tuple[Any, Any]]:
    for path, value in rehearsal.survey.values.items():
        if not any(path[: len(place)] == place for place in rehearsal.places):
            yield path, value


def _tensors_read(rehearsal: Rehearsal) -> list[Any]:
    return [
        path
        for path, value in _read(rehearsal)
        if isinstance(value, Tensor) and value.layout == torch.strided and value.numel()
    ]


def _axes(tensor: Tensor, batch: int) -> list[int]:
    return [axis for axis, size in enumerate(tensor.shape) if size == batch]


def _simplest_first(choices: Sequence[Sequence[Any]]) -> Iterator[list[Any]]:
    """Every pick of one from each, by how many are not the first."""
    free = [index for index, options in enumerate(choices) if len(options) > 1]
    for count in range(len(free) + 1):
        for changed in itertools.combinations(free, count):
            options = [c[1:] if index in changed else c[:1] for index, c in enumerate(choices)]
            yield from map(list, itertools.product(*options))


def _circuit(
    rehearsal: Rehearsal, axis: int, memory_axes: Sequence[int], axes: dict[Any, Any], sizes: list
) -> StepCircuit:
    """`axis` is that of the inputs, outputs and context. Shared integers stay constants."""
    loop, values = rehearsal.loop, rehearsal.survey.values
    found = [
        path
        for path, own in axes.items()
        if own is not None or values[path].is_floating_point() or values[path].is_complex()
    ]
    given = loop.input_at(min(1, loop.steps - 1)), rehearsal.later, loop.context
    leaves, forms = zip(*map(trees.flatten, [*given, [values[p] for p in found]]), strict=True)
    same = itertools.repeat(axis)
    parts = Parts(*map(_parts, leaves, [same, memory_axes, same, map(axes.get, found)]))
    outputs, output_form = trees.flatten(rehearsal.output)
    layout = Layout(
        parts,
        Parts(*forms),
        _parts(outputs, same),
        output_form,
        rehearsal.places,
        found,
        sizes,
        resets=loop.reset is not None,
    )
    example = Parts([x.detach().clone() for x in leaves[0]], leaves[1], (), ())
    weights = [*leaves[2], *leaves[3], *leaves[1][: layout.resets and None]]
    rows = list(map(Part.as_rows, layout.weights.values(), weights))
    return StepCircuit(layout, example, rehearsal.survey.lessons).bound(loop.roots, rows)


def _parts(tensors: Sequence[Tensor], axes: Any) -> list[Part]:
    return [Part(t.shape, t.dtype, axis) for t, axis in zip(tensors, axes, strict=False)]


def _runs(circuit: StepCircuit, rehearsal: Rehearsal) -> bool:
    """Whether the step takes batches of other sizes, and gives results to match."""
    with without_trace():
        snapshot = Survey(rehearsal.loop.roots, rehearsal.survey.lessons).snapshot
        try:
            for batch in (2 if rehearsal.loop.batch == 3 else 3, 1):
                inputs, state, weights = circuit.probe({}, torch.float32, batch)
                trial = circuit.bound(circuit.nodes, list(weights.values()))
                trial.step(inputs, state, torch.empty(batch, 0))
        except Exception:
            return False
        finally:
            snapshot.undo()
    return True

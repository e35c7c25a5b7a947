"""A user's cases and batches, checked against a network and put in one form."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from rspn.errors import InputError
from rspn.graph import Text
from rspn.network import Network
from rspn.network.arguments import checked_inputs, checked_lengths
from rspn.training.modules import parameters_of
from rspn.training.task import Batch

SOLE = ""
"""The name of a target that was not given under an output's name."""


class Parts(NamedTuple):
    """One case, or many along the first axis."""

    inputs: dict[str, Any]
    targets: dict[str, Any]
    lengths: Any = None


class Target(NamedTuple):
    """[batch, ...], or if `per_step`, [real steps of all samples, ...]."""

    values: Tensor
    per_step: bool
    cases: Tensor | slice = slice(None)
    """Those that a target for each sequence is for: in a piece of a batch, those that end there."""


def parts_of(data: Any, net: torch.nn.Module) -> Parts:
    """Read `(inputs, target)`, `(inputs, target, lengths)` or a dict with those by name."""
    if not isinstance(net, Network):
        return _parts_for_module(data, net)
    names = list(net.wiring.inputs)
    if isinstance(data, Mapping):
        others = {key: value for key, value in data.items() if key not in (*names, "lengths")}
        is_unnamed = len(others) == 1 and others.keys().isdisjoint(net.wiring.outputs)
        target = next(iter(others.values())) if is_unnamed else others
        data = {name: data[name] for name in names if name in data}, target, data.get("lengths")
    inputs, target, *lengths = _as_tuple(data)
    if len(names) > 1 and isinstance(inputs, tuple | list) and len(inputs) == len(names):
        inputs = dict(zip(names, inputs, strict=True))
    inputs = dict(inputs) if isinstance(inputs, Mapping) else {names[0]: inputs}
    if inputs.keys() != set(names):
        raise InputError(f"The network takes the inputs {names}; the data has {list(inputs)}.")
    if not isinstance(target, Mapping):
        return Parts(inputs, {SOLE: target}, *lengths)
    if not target or not target.keys() <= set(net.wiring.outputs):
        raise InputError(
            f"Targets by name should be among the outputs {list(net.wiring.outputs)}, "
            f"got {list(target)}."
        )
    return Parts(inputs, dict(target), *lengths)


def _parts_for_module(data: Any, module: torch.nn.Module) -> Parts:
    """The arguments of its `forward` stand for a graph's inputs."""
    parameters = {n: p for n, p in parameters_of(module).items() if n != "lengths"}
    if isinstance(data, Mapping):
        others = {key: value for key, value in data.items() if key not in (*parameters, "lengths")}
        target = next(iter(others.values())) if len(others) == 1 else others
        data = (
            {name: data[name] for name in parameters if name in data},
            target,
            data.get("lengths"),
        )
    inputs, target, *lengths = _as_tuple(data)
    needed = sum(p.default is p.empty for p in parameters.values())
    if not isinstance(inputs, Mapping):
        # A DataLoader turns a tuple of inputs into a list, which otherwise holds cases.
        most = len(parameters) if isinstance(inputs, tuple) else needed
        are_several = isinstance(inputs, tuple | list) and max(needed, 2) <= len(inputs) <= most
        inputs = {str(i): value for i, value in enumerate(inputs if are_several else [inputs])}
    targets = dict(target) if isinstance(target, Mapping) else {SOLE: target}
    if not inputs or not targets:
        raise InputError(f"The data needs a target, and inputs from among {list(parameters)}.")
    return Parts(dict(inputs), targets, *lengths)


def _as_tuple(data: Any) -> Sequence[Any]:
    if not isinstance(data, tuple | list) or len(data) not in (2, 3):
        raise InputError(
            "Data should be (inputs, target) or (inputs, target, lengths), "
            f"or a Dataset or DataLoader of those; got {type(data).__name__}."
        )
    return data


def gathered(cases: Sequence[Parts]) -> Parts:
    """Single cases as one Parts of lists."""
    first = cases[0]
    return Parts(
        {name: [case.inputs[name] for case in cases] for name in first.inputs},
        {name: [case.targets[name] for case in cases] for name in first.targets},
        None if first.lengths is None else [int(case.lengths) for case in cases],
    )


def as_batch(parts: Parts, net: Network, per: str | None, device: torch.device) -> Batch:
    """Pad and check a batch. Its `target` maps each target's name to a Target."""
    inputs, sizes = {}, {}
    for name, signal in net.wiring.inputs.items():
        values, sizes[name] = padded(name, parts.inputs[name], isinstance(signal, Text))
        if values.ndim == 1 + len(signal.shape) and sizes[name] is None:
            values = values[:, None]  # no time axis: each case is one step
        inputs[name] = values
    inputs = checked_inputs(net.wiring, (), inputs, net.dtype, device)
    own = next(iter(sizes.values()))
    if any(other != own for other in sizes.values()):
        raise InputError(f"The inputs {list(inputs)} of one case differ in length.")
    batch = Batch(inputs, {})
    if (lengths := own if parts.lengths is None else parts.lengths) is not None:
        lengths = checked_lengths(lengths, batch.cases, batch.steps, device)
        if not lengths.all():
            raise InputError("A sequence in the data has no steps.")
        batch = batch._replace(lengths=lengths)
    for name, values in inputs.items():
        if isinstance(values, Tensor):
            check_finite(f"The input {name!r}", real_steps(values, batch.lengths))
    for name, given in parts.targets.items():
        shape = net.wiring.signals[name or net.wiring.outputs[0]].shape
        batch.target[name] = _target(given, batch, own, shape, net.dtype, device, per)
    return batch


def real_steps(values: Tensor, lengths: Tensor | None) -> Tensor:
    """[batch, time, ...] as [steps, ...], without the padding."""
    if lengths is None:
        return values.flatten(0, 1)
    real = torch.arange(values.shape[1], device=lengths.device) < lengths[:, None]
    return values[real]


def last_steps(values: Tensor, lengths: Tensor | None) -> Tensor:
    return values[:, -1] if lengths is None else values[torch.arange(len(values)), lengths - 1]


def _target(
    given: Any,
    batch: Batch,
    input_sizes: list[int] | None,
    shape: tuple[int, ...],
    dtype: torch.dtype,
    device: torch.device,
    per: str | None,
) -> Target:
    values, sizes = padded("target", given, is_text=False)
    if values.shape[:1] != (batch.cases,):
        raise InputError(f"{batch.cases} cases have targets of shape {list(values.shape)}.")
    follows_time = values.shape[1:2] == (batch.steps,) and sizes == input_sizes
    is_one_output = values.is_floating_point() and values.shape[1:] == shape and sizes is None
    per_step = follows_time and not is_one_output if per is None else per == "step"
    if (per_step and not follows_time) or (sizes is not None and not per_step):
        raise InputError("A target for each step must be as long as its case's input.")
    values = values.to(device)
    values = real_steps(values, batch.lengths) if per_step else values
    if shape == (1,) and values.ndim == 1:
        values = values[:, None]  # or a loss would broadcast [n, 1] against [n]
    is_label = not values.is_floating_point() and values.shape[1:] != shape
    values = values.long() if is_label else values.to(dtype)
    check_finite("The target", values)
    return Target(values, per_step)


def padded(name: str, given: Any, is_text: bool) -> tuple[Any, list[int] | None]:
    """The cases as one array, and their lengths if those differ."""
    try:
        if not isinstance(given, list | tuple):
            return _array(given, is_text), None
        cases = [_array(case, is_text) for case in given]
        if len({case.shape for case in cases}) == 1:
            return np.stack(cases) if is_text else torch.stack(cases), None
        sizes = [len(case) for case in cases]
        if is_text:
            rows = [[*case, *[""] * (max(sizes) - len(case))] for case in cases]
            return _array(rows, is_text), sizes
        return torch.nn.utils.rnn.pad_sequence(cases, batch_first=True), sizes
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"The cases of {name!r} should be arrays that differ only in length: {error}"
        ) from error


def _array(value: Any, is_text: bool) -> Any:
    if is_text:
        return np.asarray(value, dtype=object)
    # Through NumPy, so that Python's floats keep their precision.
    return value.detach() if isinstance(value, Tensor) else torch.from_numpy(np.array(value))


def check_finite(what: str, values: Tensor) -> None:
    if not values.isfinite().all():
        raise InputError(f"{what} holds NaN or infinity. Fill or drop those cases.")

"""Checking what a network is called with."""

from typing import Any

import numpy as np
import torch
from torch.nn.utils.rnn import PackedSequence

from rspn.engine.circuit import Named
from rspn.engine.ranges import extremes
from rspn.errors import InputError
from rspn.graph import Integer, Signal, Symbol, Text, Wiring


def by_name(wiring: Wiring, positional: tuple[Any, ...], named: Named) -> Named:
    given = dict(zip(wiring.inputs, positional, strict=False)) | named
    if given.keys() != wiring.inputs.keys() or len(given) != len(positional) + len(named):
        got = [*named, *["an unnamed input"] * len(positional)]
        raise InputError(f"The network takes the inputs {list(wiring.inputs)}, got {got}.")
    return given


UNPACK = "Unpack it with pad_packed_sequence(x, batch_first=True), and pass its lengths=."


def checked_inputs(
    wiring: Wiring,
    positional: tuple[Any, ...],
    named: Named,
    dtype: torch.dtype,
    device: torch.device,
) -> Named:
    given = by_name(wiring, positional, named)
    inputs = {
        name: _converted(name, signal, given[name], dtype, device)
        for name, signal in wiring.inputs.items()
    }
    sizes = {name: tuple(value.shape[:2]) for name, value in inputs.items()}
    if len(set(sizes.values())) > 1 or 0 in next(iter(sizes.values())):
        raise InputError(f"Inputs need the same batch and time sizes, above 0; got {sizes}.")
    return inputs


def _converted(
    name: str, signal: Signal, value: Any, dtype: torch.dtype, device: torch.device
) -> Any:
    if isinstance(value, PackedSequence):
        raise InputError(f"The input {name!r} is a PackedSequence. {UNPACK}")
    if isinstance(signal, Text):
        value = np.asarray(value, dtype=object)
    elif isinstance(signal, Integer):
        value = torch.as_tensor(value, device=device)
        if value.is_floating_point():
            raise InputError(f"The input {name!r} is {signal}: give integers, not {value.dtype}.")
        value = value.long()
    else:
        value = torch.as_tensor(value, dtype=dtype, device=device)
    if value.ndim < 2 or value.shape[2:] != signal.shape:
        expected = ", ".join(map(str, ["batch", "time", *signal.shape]))
        raise InputError(f"The input {name!r} should be [{expected}], got {list(value.shape)}.")
    return value


def check_symbols(wiring: Wiring, inputs: Named) -> None:
    for name, signal in wiring.inputs.items():
        if isinstance(signal, Symbol):
            low, high = extremes(inputs[name])
            if low < 0 or high >= signal.count:
                raise InputError(
                    f"The input {name!r} takes symbols 0 to {signal.count - 1}, "
                    f"got {low if low < 0 else high}."
                )


def checked_lengths(lengths: Any, batch: int, steps: int, device: torch.device) -> torch.Tensor:
    checked = torch.as_tensor(lengths, device=device)
    if checked.shape != (batch,) or checked.is_floating_point():
        raise InputError(
            f"lengths should be {batch} whole numbers, got {checked.dtype} {list(checked.shape)}."
        )
    low, high = extremes(checked)
    if low < 0 or high > steps:
        raise InputError(f"lengths should be 0 to {steps}, got {low if low < 0 else high}.")
    return checked.long().contiguous()


def repeat_last(value: Any, lengths: torch.Tensor) -> Any:
    """Replace padding by the last real step, so that NaN in it cannot reach a gradient."""
    batch, steps = value.shape[:2]
    time = torch.arange(steps, device=lengths.device).minimum(lengths[:, None] - 1)
    sample = torch.arange(batch, device=lengths.device)[:, None].expand_as(time)
    # A sample with no real step borrows the first step of the longest.
    rows = torch.where(time < 0, lengths.argmax() * steps, sample * steps + time).flatten()
    flat = value.reshape(batch * steps, *value.shape[2:])
    if isinstance(value, np.ndarray):
        return flat[rows.cpu().numpy()].reshape(value.shape)
    return flat.index_select(0, rows).view(value.shape)


def checked_state(state: Named, fresh: Named) -> Named:
    """The given state, with a fresh one for each part that it leaves out."""
    if not isinstance(state, dict):
        raise InputError(f"state should be a dict with the parts {list(fresh)}.")
    checked = dict(fresh)
    for name, value in state.items():
        if name not in fresh:
            raise InputError(f"The state has no part {name!r}; its parts are {list(fresh)}.")
        expected = fresh[name]
        if not isinstance(
            value, torch.Tensor if isinstance(expected, torch.Tensor) else np.ndarray
        ):
            kinds = [type(part).__name__ for part in (expected, value)]
            raise InputError(f"The state {name!r} should be a {kinds[0]}, got {kinds[1]}.")
        # A memory's capacity may differ, so only parts with one axis have a fixed size.
        fixed = 1 if expected.ndim > 2 and not name.endswith("[past]") else expected.ndim
        if value.ndim != expected.ndim or value.shape[:fixed] != expected.shape[:fixed]:
            raise InputError(
                f"The state {name!r} should be {list(expected.shape)}, got {list(value.shape)}."
            )
        checked[name] = value.to(expected) if isinstance(value, torch.Tensor) else value
    return checked


def check_population(population: Named, weights: Named, batch: int) -> None:
    for name, value in population.items():
        if name not in weights:
            raise InputError(f"The network has no weight {name!r}; it has {list(weights)}.")
        if sum(weight is weights[name] for weight in weights.values()) > 1:
            raise InputError(f"{name!r} is tied to another weight, so it cannot differ by sample.")
        expected = (batch, *weights[name].shape)
        if value.shape != expected or value.dtype != weights[name].dtype:
            raise InputError(
                f"The population's {name!r} should be {weights[name].dtype} {list(expected)}, "
                f"got {value.dtype} {list(value.shape)}."
            )

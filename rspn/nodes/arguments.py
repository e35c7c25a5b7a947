"""Checks on the arguments that nodes are made with."""

import math
from collections.abc import Collection, Sequence
from typing import Any

import torch

from rspn.errors import WiringError
from rspn.graph import Signal, positive

MOST_UPDATES = 10_000
"""Of an associative memory, within one step."""
MOST_PLACES = 1_000_000
"""Of an input whose places a node lists one by one."""


def optional_size(name: str, value: int | None) -> int | None:
    return None if value is None else positive(name, value)


def not_negative(name: str, value: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or value < 0:
        raise WiringError(f"{name} must be a whole number, 0 or more, got {value!r}.")
    return value


def above_zero(name: str, value: float) -> float:
    if not isinstance(value, int | float) or not 0 < value < math.inf:
        raise WiringError(f"{name} must be a number above 0, got {value!r}.")
    return float(value)


def layer_sizes(name: str, sizes: int | Sequence[int]) -> list[int]:
    return [positive(name, size) for size in (sizes if isinstance(sizes, Sequence) else [sizes])]


def one_of(name: str, value: Any, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise WiringError(f"{name} must be one of {', '.join(options)}, got {value!r}.")
    return value


def numbers(name: str, value: Any) -> torch.Tensor:
    """A copy of a number, or of nested lists or an array of them."""
    try:
        tensor = torch.as_tensor(value, dtype=torch.get_default_dtype()).detach().clone()
    except (TypeError, ValueError, RuntimeError) as error:
        raise WiringError(f"{name} should be numbers, in rows of one length: {error}.") from error
    if not tensor.isfinite().all():
        raise WiringError(f"{name} should be finite numbers.")
    return tensor


def check_size(port: str, signal: Signal | None, size: int) -> None:
    """For `setup`: refuse a connected port that does not carry `size` numbers.

    Args:
        port: The port's name, for the message.
        signal: What is connected to it, or None.
        size: How many numbers it must carry.
    """
    if signal is not None and signal.size != size:
        raise ValueError(f"{port} should have size {size}")


def check_places(names: str, places: Sequence[int], signal: Signal) -> None:
    """For `setup`: refuse places that lie outside a signal's numbers."""
    if not all(0 <= place < signal.size for place in places):
        raise ValueError(f"{names} must be places among {signal.size} inputs.")

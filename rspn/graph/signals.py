"""The types of signal that ports carry. Shapes are for one sample at one step."""

import math
import numbers
from typing import Any

import numpy as np
import torch

from rspn.errors import WiringError

MAX_AXES = 8
MAX_SIZE = 100_000_000
"""Numbers in one sample of a signal, a state or a delay's history; and the symbols in one."""


class Signal:
    """Any signal. As a port's annotation it accepts every type.

    Args:
        *sizes: The whole numbers that a subclass is made from.
    """

    shape: tuple[int, ...] = ()

    def __init__(self, *sizes: int) -> None:
        if not all(isinstance(size, numbers.Integral) and size > 0 for size in sizes):
            raise WiringError(f"{type(self).__name__} needs whole sizes above 0, got {sizes}.")
        self.sizes = tuple(map(int, sizes))
        if math.prod(self.sizes) > MAX_SIZE or len(sizes) > MAX_AXES:
            raise WiringError(
                f"A signal may have {MAX_SIZE:,} numbers on {MAX_AXES} axes, got {self!r:.80}."
            )

    @property
    def size(self) -> int:
        """How many numbers one sample holds at one step."""
        return math.prod(self.shape)

    def zeros(self, batch: int, dtype: torch.dtype, device: torch.device) -> Any:
        """What a delayed edge or a state holds before the first step.

        Args:
            batch: The number of samples.
            dtype: The type of real numbers.
            device: Where to make them.

        Returns:
            [batch, *shape] zeros, or empty strings for text.
        """
        return torch.zeros((batch, *self.shape), dtype=dtype, device=device)

    def accepts(self, other: "Signal") -> bool:
        """Check a connection.

        Args:
            other: The signal that is offered.

        Returns:
            Whether it is of this type, or a narrower one, and has the same sizes.
        """
        return isinstance(other, type(self)) and other.sizes == self.sizes

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Signal) and repr(other) == repr(self)

    def __deepcopy__(self, memo: Any) -> "Signal":
        return self  # it never changes, and a traced copy's is then known at a glance

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(str, self.sizes))})"


class Real(Signal):
    """Floating-point numbers: a vector or a grid."""

    def __init__(self, *shape: int) -> None:
        super().__init__(*shape)
        self.shape = self.sizes


class Vector(Real):
    """Real numbers in a row, [batch, size].

    Args:
        size: How many.
    """

    def __init__(self, size: int) -> None:
        super().__init__(size)


class Probabilities(Vector):
    """A vector that is not negative and sums to 1: `Probabilities(size)`."""


class Bits(Vector):
    """A vector of 0.0 and 1.0: `Bits(size)`."""


class Grid(Real):
    """Real numbers on several axes, channels first: `Grid(3, 28, 28)`."""


class Integer(Signal):
    """One whole number, as int64, [batch]: `Integer()`."""

    def zeros(self, batch: int, dtype: torch.dtype, device: torch.device) -> Any:
        return super().zeros(batch, torch.int64, device)

    def accepts(self, other: Signal) -> bool:
        return super().accepts(other) if self.sizes else isinstance(other, Integer)


class Symbol(Integer):
    """One of several symbols, numbered from 0, as int64, [batch].

    Args:
        count: How many symbols there are.
    """

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self.count = int(count)


class Text(Signal):
    """One string: `Text()`. A batch of them is a NumPy array of objects."""

    def zeros(self, batch: int, dtype: torch.dtype, device: torch.device) -> Any:
        return np.full(batch, "", dtype=object)


_TYPES = {
    kind.__name__.lower(): kind
    for kind in (Vector, Probabilities, Bits, Grid, Integer, Symbol, Text)
}


def signal_from_spec(spec: Any) -> Signal:
    """Read `8`, `"text"`, `{"symbol": 5}` or `{"grid": [1, 8, 8]}`."""
    if isinstance(spec, Signal):
        return spec
    if isinstance(spec, numbers.Integral):
        return Vector(int(spec))
    try:
        ((name, sizes),) = ({spec: []} if isinstance(spec, str) else spec).items()
        return _TYPES[name](*(sizes if isinstance(sizes, list) else [sizes]))
    except (AttributeError, KeyError, TypeError, ValueError):
        raise WiringError(
            f"{spec!r} is not a signal type. Give a size, or one of {', '.join(_TYPES)} "
            "with its sizes, such as {symbol: 5}."
        ) from None


def signal_to_spec(signal: Signal) -> Any:
    name = type(signal).__name__.lower()
    return signal.size if name == "vector" else {name: list(signal.sizes)}

"""The product routine's shapes, its calls, and weights packed for it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch

from rspn.engine.kernel.levels import advanced
from rspn.engine.kernel.loops import Code, pointer
from rspn.engine.program import View

ACCUMULATORS = 24 if torch.backends.cpu.get_cpu_capability() == "AVX512" else 6
"""How many 64-byte sums fit in registers beside their operands."""
WEIGHTS_FOR_A_THREAD = 40_000
"""A product with twice as many may be shared out within a step."""


class Product(NamedTuple):
    """c[row, column] (+)= Σ a[row, k] b[k, column], where `columns` is whole vectors.

    c is dense by rows, and so is b but for `b_gap` floats after each. a[row, k] is at
    (row // block_rows) a_block + (row % block_rows) a_row + (k // a_group) a_depth + k % a_group.
    With `b_in_panels`, each block of b's columns is dense on its own instead. The depth is given at
    run time. So may be a place to fetch into cache, and how far to move on from it at each turn of
    the inner loop.
    """

    rows: int
    columns: int
    block_rows: int
    block_vectors: int
    a_block: int
    a_row: int
    a_depth: int
    add: bool = False
    b_in_panels: bool = False
    a_group: int = 1
    b_gap: int = 0


class Dots(NamedTuple):
    """c[unit, row] = Σ a[row, k] b[unit, k], for weights that are not packed.

    c and a are dense by their first index, and b's units lie `stride` apart.
    """

    rows: int
    units: int
    stride: int


class Operand(NamedTuple):
    """Where the first group's matrix starts, and the stride to the next group's."""

    buffer: str
    start: int
    stride: int = 0

    def at(self, group: str = "0") -> str:
        return pointer(self.buffer, advanced(str(self.start), group, self.stride))


class Routines:
    """The shapes that a kernel calls. Shared operands are packed by `prepare`, once a call."""

    def __init__(self, prepare: Code) -> None:
        self.layout, self.prepare = prepare.layout, prepare
        self.definitions: list[str] = []
        self.largest = 0
        """The most weights in one product."""

    def call(self, shape: Product | Dots, weights: int, *operands: object) -> str:
        self.largest = max(self.largest, weights)
        routine = f"{type(shape).__name__.lower()}{tuple(shape)}"
        if weights >= 2 * WEIGHTS_FOR_A_THREAD:
            routine, operands = f"team_{routine}", (*operands, "time", "team", "sharers")
        if routine not in self.definitions:
            self.definitions.append(routine)
        return f"product{self.definitions.index(routine)}({', '.join(map(str, operands))})"

    def shape(self, rows: int, columns: int, a_row: int, a_depth: int) -> Product:
        """With a block of sums that stays in registers."""
        height = rows if rows <= 8 else 6
        # Several rows also hold b's vectors, in what is left of the registers.
        room = (ACCUMULATORS * 4 // 3 - 1) // (height + 1) if height > 1 else ACCUMULATORS
        most_vectors = max(1, min(8, ACCUMULATORS // height, room))
        vectors = _even_share(columns // self.layout.vector, most_vectors)
        block_rows = _even_share(rows, min(16, ACCUMULATORS // vectors))
        return Product(rows, columns, block_rows, vectors, block_rows * a_row, a_row, a_depth)

    def along_units(
        self, rows: int, weights: View, a_row: int, a_depth: int
    ) -> tuple[Product, Operand]:
        """The shape for `rows` samples times [groups, depth, units] weights, and those packed."""
        columns = self.layout.padded(weights.shape[2])
        shape = self.shape(rows, columns, a_row, a_depth)._replace(b_in_panels=True)
        return shape, self.packed(weights, shape.block_vectors * self.layout.vector)

    def packed(self, weights: View, panel: int) -> Operand:
        """Lay [groups, depth, units] weights out in the order that the routine reads them."""
        groups, depth, units = weights.shape
        stride = -(-units // panel) * panel * depth
        start = self.layout.reserve("shared", groups * stride)
        unit, whole = np.arange(units), units - units % panel
        addresses = start + grid(weights.shape, stride, panel, 0)
        addresses += unit // panel * panel * depth + unit % panel
        panels = (
            a[..., :whole].reshape(groups, depth, -1, panel).swapaxes(1, 2)
            for a in (addresses, weights)
        )
        self.prepare.assign("shared", *panels)
        self.prepare.assign("shared", addresses[..., whole:], weights[..., whole:])
        return Operand("shared", start, stride)


@contextmanager
def each(code: Code, stem: str, count: int) -> Iterator[str]:
    """A loop and its index, or no loop for a count of 1."""
    if count == 1:
        yield "0"
        return
    index = code.name(stem)
    with code.block(f"for {index} in range({count}):"):
        yield index


def grid(shape: tuple[int, ...], *strides: int) -> View:
    indices = np.indices(shape, sparse=True)
    return np.asarray(sum(index * stride for index, stride in zip(indices, strides, strict=True)))


def _even_share(total: int, most: int) -> int:
    """The size of the fewest near-equal blocks, none above `most`, that cover `total`."""
    return -(-total // -(-total // most))

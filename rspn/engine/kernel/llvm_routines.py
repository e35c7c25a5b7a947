"""The block routines of a kernel as LLVM instructions: products and transposes.

`numpy_ops` defines what each computes.
"""

import functools
from typing import Any

import numpy as np
from llvmlite import ir

from rspn.engine.kernel.layout import VECTOR_BYTES
from rspn.engine.kernel.llvm_blocks import (
    BYTES,
    INDEX,
    INT32,
    body_of,
    call,
    index,
    is_set,
    loop,
    variable,
)
from rspn.engine.kernel.llvm_math import Arithmetic
from rspn.engine.kernel.products import Product

IN_FLIGHT = 6
"""Sums that keep a core busy. A block with fewer splits its depth among copies of them."""


class Memory:
    """Builds loads and stores of floats, and of whole vectors of them."""

    def __init__(self, builder: ir.IRBuilder, scalar: ir.Type) -> None:
        self.builder, self.scalar = builder, scalar
        self.itemsize = 4 if isinstance(scalar, ir.FloatType) else 8
        self.width = VECTOR_BYTES // self.itemsize
        self.vector = ir.VectorType(scalar, self.width)
        self.math = Arithmetic(builder, self.vector)

    def at(self, base: ir.Value, *terms: Any) -> ir.Value:
        """`base` plus each term, where a pair stands for its product."""
        for term in terms:
            offset = self.builder.mul(*map(index, term)) if isinstance(term, tuple) else index(term)
            base = self.builder.gep(base, [offset], inbounds=True)
        return base

    def load(self, place: ir.Value) -> ir.Value:
        return self.builder.load(
            self.builder.bitcast(place, self.vector.as_pointer()), align=self.itemsize
        )

    def store(self, place: ir.Value, value: ir.Value) -> None:
        self.builder.store(
            value, self.builder.bitcast(place, value.type.as_pointer()), self.itemsize
        )

    def loop(self, start: Any, stop: Any, step: int = 1) -> Any:
        return loop(self.builder, start, stop, step)

    def fetch(self, slot: ir.Value, pace: ir.Value) -> None:
        """Ask for the line that `slot` points to, and move on. Any address is harmless."""
        builder, place = self.builder, self.builder.load(slot)
        to_second_level = [INT32(0), INT32(2), INT32(1)]
        hint = [builder.bitcast(place, BYTES), *to_second_level]
        call(builder, "llvm.prefetch.p0", ir.VoidType(), hint)
        builder.store(builder.gep(place, [pace]), slot)

    def clear(self, target: ir.Value, size: ir.Value) -> None:
        self._over_bytes("llvm.memset.p0.i64", target, BYTES.pointee(0), size)

    def copy(self, target: ir.Value, source: ir.Value, size: ir.Value) -> None:
        self._over_bytes("llvm.memcpy.p0.p0.i64", target, self.builder.bitcast(source, BYTES), size)

    def _over_bytes(self, name: str, target: ir.Value, source: ir.Value, size: ir.Value) -> None:
        builder, volatile = self.builder, ir.IntType(1)(0)
        length = builder.mul(size, INDEX(self.itemsize))
        call(
            builder, name, ir.VoidType(), [builder.bitcast(target, BYTES), source, length, volatile]
        )


def product(
    memory: Memory, c: Any, a: Any, b: Any, depth: Any, *fetch: Any, shape: Product
) -> None:
    upcoming = (variable(memory.builder, fetch[0]), fetch[1]) if fetch else None
    columns = shape.block_vectors * memory.width
    for first_column, last_column, width in _blocks(shape.columns, columns):
        with memory.loop(first_column, last_column, width) as column:
            for first_row, last_row, height in _blocks(shape.rows, shape.block_rows):
                first = first_row // shape.block_rows
                with memory.loop(first, first + (last_row - first_row) // height) as block:
                    _block(
                        memory,
                        memory.at(c, (block, shape.block_rows * shape.columns), column),
                        memory.at(a, (block, shape.a_block)),
                        memory.at(b, (column, depth if shape.b_in_panels else 1)),
                        columns if shape.b_in_panels else shape.columns,
                        depth,
                        upcoming,
                        shape._replace(block_rows=height, block_vectors=width // memory.width),
                    )


def _blocks(total: int, size: int) -> list[tuple[int, int, int]]:
    """(start, stop, size) for the whole blocks, and for what is left."""
    whole = total - total % size
    return [part for part in [(0, whole, size), (whole, total, total - whole)] if part[0] < part[1]]


def _block(
    memory: Memory, c: Any, a: Any, b: Any, b_depth: int, depth: Any, upcoming: Any, shape: Product
) -> None:
    builder, math = memory.builder, memory.math
    rows, vectors = range(shape.block_rows), range(shape.block_vectors)
    ways = range(max(1, min(4, IN_FLIGHT // (len(rows) * len(vectors)))))
    sums = {
        (row, v): [variable(builder, math.number(0)) for _ in ways] for row in rows for v in vectors
    }

    def turn(k: Any, way: int) -> None:
        if upcoming:
            memory.fetch(*upcoming)
        a_column, b_row = memory.at(a, (k, shape.a_depth)), memory.at(b, (k, b_depth))
        right = [memory.load(memory.at(b_row, v * memory.width)) for v in vectors]
        for row in rows:
            left = math.splat(builder.load(memory.at(a_column, row * shape.a_row)))
            for v in vectors:
                total = sums[row, v][way]
                builder.store(math.add(builder.load(total), math.mul(left, right[v])), total)

    whole = builder.sub(depth, builder.urem(depth, INDEX(len(ways))))
    with memory.loop(0, whole, len(ways)) as k:
        for way in ways:
            turn(builder.add(k, INDEX(way)), way)
    if len(ways) > 1:
        with memory.loop(whole, depth) as k:
            turn(k, 0)
    for (row, v), totals in sums.items():
        place = memory.at(c, row * shape.columns + v * memory.width)
        result = functools.reduce(math.add, map(builder.load, totals))
        memory.store(place, math.add(memory.load(place), result) if shape.add else result)


def transpose(
    memory: Memory,
    target: Any,
    target_stride: Any,
    source: Any,
    stride: Any,
    rows: Any,
    columns: Any,
) -> None:
    builder, width = memory.builder, memory.width
    whole_rows, whole_columns = (builder.and_(size, INDEX(-width)) for size in (rows, columns))
    with (
        memory.loop(0, whole_rows, width) as row,
        memory.loop(0, whole_columns, width) as column,
    ):
        corner = memory.at(source, (row, stride), column)
        square = [memory.load(memory.at(corner, (stride, n))) for n in range(width)]
        corner = memory.at(target, (column, target_stride), row)
        for n, vector in enumerate(_transposed_square(memory, square)):
            memory.store(memory.at(corner, (target_stride, n)), vector)

    def places(row: Any, column: Any) -> tuple[Any, Any]:
        return memory.at(source, (row, stride), column), memory.at(
            target, (column, target_stride), row
        )

    # Along each edge that is left, one side is still a whole vector.
    with (
        memory.loop(whole_columns, columns) as column,
        memory.loop(0, whole_rows, width) as row,
    ):
        (first, into), vector = places(row, column), memory.vector(None)
        for n in range(width):
            number = builder.load(memory.at(first, (stride, n)))
            vector = builder.insert_element(vector, number, INT32(n))
        memory.store(into, vector)
    with memory.loop(whole_rows, rows) as row:
        with memory.loop(0, whole_columns, width) as column:
            first, into = places(row, column)
            for n, number in enumerate(memory.math.lanes(memory.load(first))):
                builder.store(number, memory.at(into, (target_stride, n)))
        with memory.loop(whole_columns, columns) as column:
            first, into = places(row, column)
            builder.store(builder.load(first), into)


def _transposed_square(memory: Memory, vectors: list[Any]) -> list[Any]:
    """Interleaving the first half of the rows with the second, log n times, transposes them."""
    half = memory.width // 2
    masks = [
        memory.math.mask([start + n // 2 + n % 2 * memory.width for n in range(memory.width)])
        for start in (0, half)
    ]
    for _ in range(half.bit_length()):
        pairs = zip(vectors[:half], vectors[half:], strict=True)
        vectors = [memory.builder.shuffle_vector(a, b, mask) for a, b in pairs for mask in masks]
    return vectors


def take(
    memory: Memory,
    target: Any,
    array: Any,
    start: Any,
    stride: Any,
    size: Any,
    count: Any,
    repeat: Any,
    *,
    lanes: int,
) -> None:
    builder = memory.builder
    count = builder.select(is_set(builder, array), count, INDEX(0))
    with builder.if_then(is_set(builder, array)):
        if lanes == 1:
            memory.copy(target, memory.at(array, start), size)
        else:
            run(
                builder,
                transpose,
                [target, INDEX(lanes), memory.at(array, start), stride, count, size],
            )
    with memory.loop(count, lanes) as lane, memory.loop(0, size) as number:
        place = memory.at(target, (number, lanes), lane)
        builder.store(memory.scalar(0), place)
        with builder.if_then(is_set(builder, repeat)):
            builder.store(builder.load(memory.at(place, -1)), place)


def give(
    memory: Memory,
    array: Any,
    start: Any,
    stride: Any,
    source: Any,
    size: Any,
    count: Any,
    *,
    lanes: int,
) -> None:
    builder = memory.builder
    with builder.if_then(is_set(builder, array)):
        if lanes == 1:
            memory.copy(memory.at(array, start), source, size)
        else:
            run(
                builder,
                transpose,
                [memory.at(array, start), stride, source, INDEX(lanes), size, count],
            )


def run(builder: ir.IRBuilder, routine: Any, arguments: list[Any], **fixed: Any) -> None:
    """Call `routine` as a function of its own, built once for each module."""

    def define(function: ir.Function) -> None:
        function.attributes.add("noinline")
        function.attributes.add("optsize")  # it is already blocked, and needs no more unrolling
        body = body_of(function)
        routine(Memory(body, arguments[0].type.pointee), *function.args, **fixed)
        body.ret_void()

    name = "_".join(
        [routine.__name__, str(len(arguments)), *(str(int(n)) for n in np.ravel([*fixed.values()]))]
    )
    call(builder, name, ir.VoidType(), arguments, define)

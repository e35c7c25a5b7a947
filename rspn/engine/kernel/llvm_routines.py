"""The block routines of a kernel as LLVM instructions: memory and products.

`numpy_ops` defines what each computes.
"""

import functools
import itertools
from collections.abc import Iterator
from contextlib import contextmanager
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
    loop,
    variable,
)
from rspn.engine.kernel.llvm_math import Arithmetic
from rspn.engine.kernel.products.routines import Dots, Product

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

    def load(self, place: ir.Value, width: int = 0) -> ir.Value:
        kind = ir.VectorType(self.scalar, width or self.width)
        return self.builder.load(
            self.builder.bitcast(place, kind.as_pointer()), align=self.itemsize
        )

    def load_first(self, place: ir.Value, count: ir.Value | None) -> ir.Value:
        """A vector of `count` floats, or of all, and then zeros."""
        if count is None:
            return self.load(place)
        builder, numbers = self.builder, self.vector([*map(float, range(self.width))])
        mask = builder.fcmp_ordered(
            "<", numbers, self.math.splat(builder.sitofp(count, self.scalar))
        )
        name = f"llvm.masked.load.v{self.width}f{8 * self.itemsize}.p0"
        return call(
            builder, name, self.vector, [place, INT32(self.itemsize), mask, self.vector(None)]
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
    memory: Memory,
    c: Any,
    a: Any,
    b: Any,
    depth: Any,
    *fetch: Any,
    shape: Product,
    share: tuple[Any, Any, Any] | None = None,
) -> None:
    """`share` is (turn, n, of): take the nth part of the blocks, backwards if the turn is odd."""
    builder = memory.builder
    upcoming = (variable(builder, fetch[0]), fetch[1]) if fetch else None
    columns = shape.block_vectors * memory.width
    parts = itertools.product(
        _blocks(shape.rows, shape.block_rows), _blocks(shape.columns, columns)
    )
    for (row_blocks, height), (column_blocks, width) in parts:
        # The outer loop runs over the weights, or their gradient, which the caches may not hold.
        outer, inner = (column_blocks, row_blocks)[:: 1 if shape.b_in_panels else -1]
        with _over(builder, outer, share) as slow, memory.loop(inner.start, inner.stop) as fast:
            panel, block = (slow, fast) if shape.b_in_panels else (fast, slow)
            column = builder.mul(panel, INDEX(columns))
            _block(
                memory,
                memory.at(c, (block, shape.block_rows * shape.columns), column),
                memory.at(a, (block, shape.a_block)),
                memory.at(b, (column, depth if shape.b_in_panels else 1)),
                columns if shape.b_in_panels else shape.columns + shape.b_gap,
                depth,
                upcoming,
                shape._replace(block_rows=height, block_vectors=width // memory.width),
            )


def dots(
    memory: Memory, c: Any, a: Any, b: Any, depth: Any, *, shape: Dots, share: Any = None
) -> None:
    builder, math, width = memory.builder, memory.math, memory.width
    whole, size = builder.and_(depth, INDEX(-width)), max(2, 4 // shape.rows)
    for blocks, count in _blocks(shape.units, size):
        with _over(builder, blocks, share) as block:
            pairs = itertools.product(range(count), range(shape.rows))
            sums = {pair: variable(builder, math.number(0)) for pair in pairs}
            rows = [memory.at(a, (depth, row)) for row in range(shape.rows)]
            units = [
                memory.at(b, (block, size * shape.stride), n * shape.stride) for n in range(count)
            ]
            for first, last in ((0, whole), (whole, depth)):
                with memory.loop(first, last, width) as k:
                    rest = None if last is whole else builder.sub(depth, k)
                    left, right = (
                        [memory.load_first(memory.at(start, k), rest) for start in starts]
                        for starts in (units, rows)
                    )
                    for (unit, row), total in sums.items():
                        term = math.mul(left[unit], right[row])
                        builder.store(math.add(builder.load(total), term), total)
            for (unit, row), total in sums.items():
                place = memory.at(c, (block, size * shape.rows), unit * shape.rows + row)
                builder.store(math.across(builder.load(total)), place)


@contextmanager
def _over(builder: ir.IRBuilder, blocks: range, share: Any) -> Iterator[ir.Value]:
    """Going back and forth, each turn starts on what the last one left in the cache."""
    if share is None:
        with loop(builder, blocks.start, blocks.stop) as block:
            yield block
        return
    turn, number, shares = share
    start, stop = (
        builder.add(INDEX(blocks.start), builder.udiv(builder.mul(n, INDEX(len(blocks))), shares))
        for n in (number, builder.add(number, INDEX(1)))
    )
    with loop(builder, start, stop) as block:
        mirrored = builder.sub(builder.add(start, stop), builder.add(block, INDEX(1)))
        yield builder.select(builder.trunc(turn, ir.IntType(1)), mirrored, block)


def _blocks(total: int, size: int) -> list[tuple[range, int]]:
    """The numbers and the size of the whole blocks, and of what is left."""
    whole, rest = divmod(total, size)
    parts = [(range(whole), size), (range(whole, whole + 1), rest)]
    return [part for part in parts if all(part)]


def _block(
    memory: Memory, c: Any, a: Any, b: Any, b_depth: int, depth: Any, upcoming: Any, shape: Product
) -> None:
    builder, math = memory.builder, memory.math
    rows, vectors = range(shape.block_rows), range(shape.block_vectors)
    ways = range(max(1, min(4, IN_FLIGHT // (len(rows) * len(vectors)))))
    sums = {
        (row, v): [variable(builder, math.number(0)) for _ in ways] for row in rows for v in vectors
    }

    def turn(a_column: Any, b_row: Any, way: int) -> None:
        if upcoming:
            memory.fetch(*upcoming)
        right = [memory.load(memory.at(b_row, v * memory.width)) for v in vectors]
        for row in rows:
            left = math.splat(builder.load(memory.at(a_column, row * shape.a_row)))
            for v in vectors:
                total = sums[row, v][way]
                builder.store(math.add(builder.load(total), math.mul(left, right[v])), total)

    def turns(a: Any, a_depth: int, b: Any, depth: Any) -> None:
        whole = builder.sub(depth, builder.urem(depth, INDEX(len(ways))))
        with memory.loop(0, whole, len(ways)) as first:
            for way in ways:
                k = builder.add(first, INDEX(way))
                turn(memory.at(a, (k, a_depth)), memory.at(b, (k, b_depth)), way)
        if len(ways) > 1:
            with memory.loop(whole, depth) as k:
                turn(memory.at(a, (k, a_depth)), memory.at(b, (k, b_depth)), 0)

    if shape.a_group == 1:
        turns(a, shape.a_depth, b, depth)
    else:
        size = INDEX(shape.a_group)
        with memory.loop(0, builder.udiv(depth, size)) as group:
            b_rows = memory.at(b, (group, shape.a_group * b_depth))
            turns(memory.at(a, (group, shape.a_depth)), 1, b_rows, size)
    for (row, v), totals in sums.items():
        place = memory.at(c, row * shape.columns + v * memory.width)
        result = functools.reduce(math.add, map(builder.load, totals))
        memory.store(place, math.add(memory.load(place), result) if shape.add else result)


def run(builder: ir.IRBuilder, routine: Any, arguments: list[Any], **fixed: Any) -> None:
    """Call `routine` as a function of its own, built once for each module."""

    def define(function: ir.Function) -> None:
        function.attributes.add("noinline")
        function.attributes.add("optsize")  # it is already blocked, and needs no more unrolling
        body = body_of(function)
        routine(Memory(body, arguments[0].type.pointee), *function.args, **fixed)
        body.ret_void()

    name = "_".join(
        [
            routine.__name__,
            str(len(arguments)),
            *(str(int(n)) for n in np.ravel([*fixed.values()])),
        ]
    )
    call(builder, name, ir.VoidType(), arguments, define)

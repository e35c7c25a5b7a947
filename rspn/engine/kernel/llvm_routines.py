"""The block routines of a kernel as LLVM instructions: memory and products.

`numpy_ops` defines what each computes.
"""

import functools
import itertools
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

    def load(self, place: ir.Value, width: int = 0) -> ir.Value:
        kind = ir.VectorType(self.scalar, width or self.width)
        return self.builder.load(
            self.builder.bitcast(place, kind.as_pointer()), align=self.itemsize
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
    parts = itertools.product(
        _blocks(shape.rows, shape.block_rows), _blocks(shape.columns, columns)
    )
    for (first_row, last_row, height), across in parts:
        first = first_row // shape.block_rows
        down = first, first + (last_row - first_row) // height
        # Sums that are added to lie outside the caches, and are best met in their own order.
        outer, inner = (down, across) if shape.add else (across, down)
        with memory.loop(*outer) as slow, memory.loop(*inner) as fast:
            block, column = (slow, fast) if shape.add else (fast, slow)
            _block(
                memory,
                memory.at(c, (block, shape.block_rows * shape.columns), column),
                memory.at(a, (block, shape.a_block)),
                memory.at(b, (column, depth if shape.b_in_panels else 1)),
                columns if shape.b_in_panels else shape.columns,
                depth,
                upcoming,
                shape._replace(block_rows=height, block_vectors=across[2] // memory.width),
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
        [routine.__name__, str(len(arguments)), *(str(int(n)) for n in np.ravel([*fixed.values()]))]
    )
    call(builder, name, ir.VoidType(), arguments, define)

"""Moving numbers between a caller's rows and a tile's lanes, as LLVM instructions.

`numpy_ops` defines what each computes.
"""

from typing import Any

from llvmlite import ir

from rspn.engine.kernel.layout import NARROWEST_BYTES
from rspn.engine.kernel.llvm_blocks import INDEX, INT32, is_set
from rspn.engine.kernel.llvm_math import Arithmetic
from rspn.engine.kernel.llvm_routines import Memory, run


def transpose(
    memory: Memory,
    target: Any,
    target_stride: Any,
    source: Any,
    stride: Any,
    rows: Any,
    columns: Any,
) -> None:
    builder, side = memory.builder, NARROWEST_BYTES // memory.itemsize
    whole_columns, done = builder.and_(columns, INDEX(-side)), INDEX(0)

    def corners(row: Any, column: Any) -> tuple[Any, Any]:
        into = memory.at(target, (column, target_stride), row)
        return memory.at(source, (row, stride), column), into

    for height in (memory.width, side):
        first, done = done, builder.and_(rows, INDEX(-height))
        with memory.loop(first, done, height) as row:
            with memory.loop(0, whole_columns, side) as column:
                corner, into = corners(row, column)
                pieces = [memory.load(memory.at(corner, (stride, n)), side) for n in range(height)]
                for n, vector in enumerate(_columns_of(memory, pieces, side)):
                    memory.store(memory.at(into, (target_stride, n)), vector)
            with memory.loop(whole_columns, columns) as column:
                corner, into = corners(row, column)
                places = [memory.at(corner, (stride, n)) for n in range(height)]
                memory.store(into, _gathered(memory, places))
    with memory.loop(done, rows) as row, memory.loop(0, columns) as column:
        corner, into = corners(row, column)
        builder.store(builder.load(corner), into)


def _columns_of(memory: Memory, rows: list[Any], side: int) -> list[Any]:
    """Transpose rows of `side` floats, by shuffles within 16 bytes, which every processor has.

    Interleaving the first half of a square's rows with the second, log n times, transposes it.
    """
    height, half = len(rows), side // 2
    vectors = [_joined(memory, rows[n::side]) for n in range(side)]
    masks = [
        memory.math.mask(
            [n - n % side + start + n % side // 2 + n % 2 * height for n in range(height)]
        )
        for start in (0, half)
    ]
    for _ in range(half.bit_length()):
        pairs = zip(vectors[:half], vectors[half:], strict=True)
        vectors = [memory.builder.shuffle_vector(a, b, mask) for a, b in pairs for mask in masks]
    return vectors


def _joined(memory: Memory, parts: list[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    left, right = (
        _joined(memory, half) for half in (parts[: len(parts) // 2], parts[len(parts) // 2 :])
    )
    return memory.builder.shuffle_vector(
        left, right, memory.math.mask([*range(2 * len(left.type))])
    )


def _gathered(memory: Memory, places: list[Any]) -> Any:
    vector = ir.VectorType(memory.scalar, len(places))(None)
    for lane, place in enumerate(places):
        vector = memory.builder.insert_element(vector, memory.builder.load(place), INT32(lane))
    return vector


def _is_short(memory: Memory, size: Any) -> bool:
    """Whether rows are too short to be worth a call, which would cost more than a tiny step."""
    return isinstance(size, ir.Constant) and size.constant * memory.itemsize < NARROWEST_BYTES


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
    last = builder.sub(count, INDEX(1))
    with builder.if_else(is_set(builder, array)) as (given, absent):
        with absent:
            memory.clear(target, builder.mul(size, INDEX(lanes)))
        with given:
            source = memory.at(array, start)
            if lanes == 1:
                memory.copy(target, source, size)
                return
            real = [builder.icmp_signed("<", INDEX(lane), count) for lane in range(lanes)]
            if _is_short(memory, size):
                rows = [builder.select(is_real, INDEX(n), last) for n, is_real in enumerate(real)]
                with memory.loop(0, size) as number:
                    places = [memory.at(source, (row, stride), number) for row in rows]
                    memory.store(memory.at(target, (number, lanes)), _gathered(memory, places))
            else:
                run(builder, transpose, [target, INDEX(lanes), source, stride, count, size])
            with builder.if_then(builder.not_(real[-1])):
                _fill_spare_lanes(memory, target, size, count, repeat, lanes)


def _fill_spare_lanes(
    memory: Memory, tile: Any, size: Any, count: Any, repeat: Any, lanes: int
) -> None:
    builder, scalar = memory.builder, memory.scalar
    math = Arithmetic(builder, ir.VectorType(scalar, lanes))
    numbers = math.kind([*map(float, range(lanes))])
    real = math.splat(builder.sitofp(count, scalar))
    with memory.loop(0, size) as number:
        place = memory.at(tile, (number, lanes))
        last = builder.load(memory.at(place, count, -1))
        spare = math.splat(builder.select(is_set(builder, repeat), last, scalar(0)))
        memory.store(place, math.pick("<", numbers, real, memory.load(place, lanes), spare))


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
        target = memory.at(array, start)
        if lanes == 1:
            memory.copy(target, source, size)
        elif _is_short(memory, size):
            with memory.loop(0, size) as number:
                values = memory.load(memory.at(source, (number, lanes)), lanes)
                for lane in range(lanes):
                    with builder.if_then(builder.icmp_signed("<", INDEX(lane), count)):
                        value = builder.extract_element(values, INT32(lane))
                        builder.store(value, memory.at(target, (stride, lane), number))
        else:
            run(builder, transpose, [target, stride, source, INDEX(lanes), size, count])

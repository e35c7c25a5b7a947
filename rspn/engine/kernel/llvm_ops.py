"""What a kernel's source calls, as LLVM instructions on raw pointers and vectors.

With vectors spelled out, the speed does not depend on what LLVM's vectoriser can prove.
"""

import functools
from collections.abc import Callable
from typing import Any

from llvmlite import ir

from rspn.engine.kernel import llvm_moves, llvm_noise, llvm_routines, llvm_team, llvm_threads
from rspn.engine.kernel.layout import WIDTHS
from rspn.engine.kernel.llvm_blocks import INDEX, INT32, body_of, call, variable
from rspn.engine.kernel.llvm_math import INSTRUCTIONS, LONG, Arithmetic
from rspn.engine.kernel.llvm_routines import Memory
from rspn.engine.kernel.products.routines import Dots, Product


def operations(lanes: int, itemsize: int, on_x86: bool) -> dict[str, Any]:
    scalar = ir.FloatType() if itemsize == 4 else ir.DoubleType()
    vector = ir.VectorType(scalar, lanes) if lanes > 1 else scalar

    def get(builder: ir.IRBuilder, base: Any, place: Any) -> Any:
        return builder.load(builder.gep(base, [place], inbounds=True))

    def address_of(kind: ir.Type) -> Callable[..., Any]:
        return lambda builder, *at: builder.inttoptr(get(builder, *at), kind.as_pointer())

    def load(kind: ir.Type, builder: ir.IRBuilder, base: Any, place: Any) -> Any:
        start = builder.gep(base, [place], inbounds=True)
        return builder.load(builder.bitcast(start, kind.as_pointer()), align=itemsize)

    def splat(kind: ir.Type, builder: ir.IRBuilder, base: Any, place: Any) -> Any:
        return Arithmetic(builder, kind).splat(get(builder, base, place))

    def store(builder: ir.IRBuilder, base: Any, place: Any, value: Any) -> None:
        memory = Memory(builder, scalar)
        memory.store(memory.at(base, place), value)

    def list_takers(builder: ir.IRBuilder, target: Any, condition: Any, count: Any) -> Any:
        memory, taken = Memory(builder, scalar), variable(builder, INDEX(0))
        with memory.loop(0, count) as lane:
            so_far = builder.load(taken)
            builder.store(builder.sitofp(lane, scalar), memory.at(target, so_far))
            takes = builder.fcmp_unordered("!=", get(builder, condition, lane), scalar(0))
            builder.store(builder.add(so_far, builder.zext(takes, INDEX)), taken)
        return builder.load(taken)

    def shuffled(count: int, order: list[int], builder: ir.IRBuilder, *at: Any) -> Any:
        read = load(ir.VectorType(scalar, count), builder, *at)
        return builder.shuffle_vector(read, read, Arithmetic(builder, vector).mask(order))

    def by_lane(builder: ir.IRBuilder, value: Any) -> Any:
        math = Arithmetic(builder, vector)
        masks = [math.mask([*range(n, n + lanes)]) for n in range(0, len(value.type), lanes)]
        return functools.reduce(
            math.tally, [builder.shuffle_vector(value, value, m) for m in masks]
        )

    def local(builder: ir.IRBuilder, size: Any) -> Any:
        with builder.goto_entry_block():
            room = builder.alloca(ir.ArrayType(scalar, size.constant))
        return builder.bitcast(room, scalar.as_pointer())

    def inline(function: Any) -> Any:
        return lambda builder, *given: function(Memory(builder, scalar), *given, lanes=lanes)

    def routine(function: Any, **fixed: Any) -> Any:
        return lambda builder, *given: llvm_routines.run(builder, function, list(given), **fixed)

    def maker(function: Any, shape: Any) -> Any:
        return lambda *sizes: routine(function, shape=shape(*sizes))

    return {
        **{f"{op}_": functools.partial(_elementwise, op) for op in INSTRUCTIONS},
        **{
            f"{name}{width}": functools.partial(read, ir.VectorType(scalar, width))
            for name, read in (("several", load), ("copies", splat))
            for width in WIDTHS
        },
        **{f"tiled{n}": functools.partial(shuffled, lanes, [*range(lanes)] * n) for n in WIDTHS},
        **{f"each{n}": functools.partial(shuffled, n, sorted([*range(n)] * lanes)) for n in WIDTHS},
        **llvm_threads.OPERATIONS,
        "by_lane": by_lane,
        "min": lambda builder, a, b: builder.select(builder.icmp_signed("<", a, b), a, b),
        "int": lambda builder, number: builder.fptosi(number, INDEX),
        "entry": get,
        "integers": address_of(INDEX),
        "floats": address_of(scalar),
        "shift": lambda builder, base, place: builder.gep(base, [place]),
        "get": get,
        "load": functools.partial(load, vector),
        "splat": functools.partial(splat, vector),
        "spread": lambda builder, n: Arithmetic(builder, vector).splat(builder.sitofp(n, scalar)),
        "across": lambda builder, value: Arithmetic(builder, value.type).across(value),
        "store": store,
        "clear": lambda builder, base, size: Memory(builder, scalar).clear(base, size),
        "draw": routine(llvm_noise.draw, lanes=lanes),
        "copy": lambda builder, *given: Memory(builder, scalar).copy(*given),
        "local": local,
        "keep_branch": lambda builder: call(builder, "llvm.sideeffect", ir.VoidType(), []),
        "transpose": routine(llvm_moves.transpose),
        "take": inline(llvm_moves.take),
        "give": inline(llvm_moves.give),
        "list_takers": list_takers,
        "on_team": llvm_team.run,
        "product": maker(llvm_routines.product, Product),
        "team_product": maker(llvm_team.on_team(llvm_routines.product, on_x86), Product),
        "dots": maker(llvm_routines.dots, Dots),
        "team_dots": maker(llvm_team.on_team(llvm_routines.dots, on_x86), Dots),
        "flush_denormals": llvm_team.flush_denormals if on_x86 else lambda builder: INT32(0),
        "restore_denormals": lambda builder, mode: (
            on_x86 and llvm_team.control(builder, "ld", mode)
        ),
    }


def _elementwise(op: str, builder: ir.IRBuilder, *operands: ir.Value) -> ir.Value:
    """A long one is built once and inlined by LLVM, which is quicker at it than Python."""
    kind = operands[0].type
    if op not in LONG:
        return INSTRUCTIONS[op](Arithmetic(builder, kind), *operands)

    def define(function: ir.Function) -> None:
        function.attributes.add("alwaysinline")
        body = body_of(function)
        body.ret(INSTRUCTIONS[op](Arithmetic(body, kind), *function.args))

    return call(builder, f"{op} of {kind}", kind, operands, define)

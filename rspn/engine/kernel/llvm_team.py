"""Sharing a routine among threads, and setting a thread's mode, as LLVM instructions."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir

from rspn.engine.kernel.llvm_blocks import BYTES, INDEX, INT32, body_of, call, variable
from rspn.engine.kernel.llvm_routines import Memory
from rspn.engine.kernel.llvm_threads import invoke

FLUSH_DENORMALS = 0x8040


def on_team(routine: Callable[..., None], on_x86: bool) -> Callable[..., None]:
    """The routine with three more arguments: the turn, the team's address, and how many share."""

    def shared(memory: Memory, *given: Any, shape: Any) -> None:
        builder, (*operands, turn, team, shares) = memory.builder, given
        table = _record(builder, [*operands, turn, shares])
        signature = ir.FunctionType(ir.VoidType(), [table.type, INDEX])
        function = ir.Function(builder.module, signature, f"{builder.function.name}_share")
        function.linkage = "internal"
        function.attributes.add("noinline")
        function.attributes.add("optsize")

        body = body_of(function)
        mode, fields = on_x86 and flush_denormals(body), body.load(function.args[0])
        *own, own_turn, count = (body.extract_value(fields, n) for n in range(len(fields.type)))
        share = own_turn, function.args[1], count
        routine(Memory(body, memory.scalar), *own, shape=shape, share=share)
        if on_x86:
            control(body, "ld", mode)
        body.ret_void()

        run(builder, function, table, team, shares)

    shared.__name__ = f"team_{routine.__name__}"
    return shared


def run(builder: ir.IRBuilder, function: ir.Function, table: Any, team: Any, shares: Any) -> None:
    """Call `function(table, share)` for each share."""
    with builder.if_else(builder.icmp_signed(">", shares, INDEX(1))) as (together, alone):
        with together:
            job = builder.ptrtoint(_record(builder, [function, table, shares]), INDEX)
            invoke(builder, team, job, INDEX(0))
        with alone:
            builder.call(function, [table, INDEX(0)]).attributes.add("noinline")


def _record(builder: ir.IRBuilder, values: list[Any]) -> Any:
    """A pointer to the values, side by side."""
    record = ir.LiteralStructType([value.type for value in values])(None)
    for index, value in enumerate(values):
        record = builder.insert_value(record, value, index)
    return variable(builder, record)


def flush_denormals(builder: ir.IRBuilder) -> Any:
    """Faded memories and gradients become denormal, which many x86 cores handle very slowly."""
    mode = control(builder, "st", INT32(0))
    control(builder, "ld", builder.or_(mode, INT32(FLUSH_DENORMALS)))
    return mode


def control(builder: ir.IRBuilder, direction: str, mode: Any) -> Any:
    """Store (`st`) or load (`ld`) the thread's floating-point mode."""
    slot = variable(builder, mode)
    call(builder, f"llvm.x86.sse.{direction}mxcsr", ir.VoidType(), [builder.bitcast(slot, BYTES)])
    return builder.load(slot)

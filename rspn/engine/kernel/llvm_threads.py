"""What the driver of many updates calls, as LLVM instructions: other kernels, and atomics."""

from typing import Any

from llvmlite import ir

from rspn.engine.kernel.llvm_blocks import INDEX

SPINS = 4096
"""Looks at a counter before a waiting thread offers its core to another."""
_KERNEL = ir.FunctionType(ir.VoidType(), [INDEX, INDEX])


def invoke(builder: ir.IRBuilder, function: Any, table: Any, worker: Any) -> None:
    builder.call(builder.inttoptr(function, _KERNEL.as_pointer()), [table, worker])


def raise_to(builder: ir.IRBuilder, counters: Any, index: Any, least: Any) -> ir.Value:
    """Make a counter at least `least`, and return what it was."""
    return builder.atomic_rmw("max", builder.gep(counters, [index]), least, "acq_rel")


def wait_for(builder: ir.IRBuilder, counters: Any, index: Any, least: Any, give_way: Any) -> None:
    """Spin until a counter is at least `least`. `give_way` is the system's call to yield."""
    counter, before = builder.gep(counters, [index]), builder.block
    look, after = builder.append_basic_block(), builder.append_basic_block()
    builder.branch(look)
    builder.position_at_end(look)
    looks = builder.phi(INDEX)
    looks.add_incoming(INDEX(0), before)
    with builder.if_then(builder.icmp_signed(">", looks, INDEX(SPINS)), likely=False):
        invoke(builder, give_way, INDEX(0), INDEX(0))
    now = builder.load_atomic(counter, "acquire", 8)
    looks.add_incoming(builder.add(looks, INDEX(1)), builder.block)
    builder.cbranch(builder.icmp_signed(">=", now, least), after, look)
    builder.position_at_end(after)


def is_nonzero(builder: ir.IRBuilder, number: Any) -> ir.Value:
    """NaN is."""
    return builder.fcmp_unordered("!=", number, number.type(0))


OPERATIONS = {each.__name__: each for each in (invoke, raise_to, wait_for, is_nonzero)}

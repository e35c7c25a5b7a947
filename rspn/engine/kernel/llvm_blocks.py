"""The control flow and the declarations that LLVM instructions are built from."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir

INDEX, INT32, BYTES = ir.IntType(64), ir.IntType(32), ir.IntType(8).as_pointer()


def index(number: Any) -> ir.Value:
    return number if isinstance(number, ir.Value) else INDEX(int(number))


def variable(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """A slot that holds `value`. LLVM keeps those of the entry block in registers."""
    with builder.goto_entry_block():
        slot = builder.alloca(value.type)
    builder.store(value, slot)
    return slot


@contextmanager
def loop(builder: ir.IRBuilder, start: Any, stop: Any, step: Any = 1) -> Iterator[ir.Value]:
    """As `for _ in range(start, stop, step)`, with a positive step."""
    before = builder.block
    test, body, after = (builder.append_basic_block() for _ in range(3))
    builder.branch(test)
    builder.position_at_end(test)
    counter = builder.phi(INDEX)
    counter.add_incoming(index(start), before)
    builder.cbranch(builder.icmp_signed("<", counter, index(stop)), body, after)
    builder.position_at_end(body)
    yield counter
    counter.add_incoming(builder.add(counter, index(step), flags=["nsw"]), builder.block)
    builder.branch(test)
    builder.position_at_end(after)


def is_set(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """Whether an integer is not 0, or a pointer not null."""
    return builder.icmp_unsigned("!=", value, value.type(None))


def call(
    builder: ir.IRBuilder,
    name: str,
    result: ir.Type,
    arguments: Sequence[ir.Value],
    define: Callable[[ir.Function], None] | None = None,
) -> ir.Value:
    """Call a library function, or one that `define` builds the first time a module needs it."""
    function = builder.module.globals.get(name)
    if function is None:
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        function = ir.Function(builder.module, signature, name)
        if define is not None:
            function.linkage = "internal"
            define(function)
    return builder.call(function, arguments)


def body_of(function: ir.Function) -> ir.IRBuilder:
    """A builder for a new function, past an entry block that is kept for its variables."""
    builder = ir.IRBuilder(function.append_basic_block())
    start = function.append_basic_block()
    builder.branch(start)
    builder.position_at_end(start)
    return builder

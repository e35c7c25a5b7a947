"""A kernel's source as an LLVM module.

The source is a small part of Python: assignments, calls, `if`, `for` over a range, and arithmetic
on whole numbers. Every value's type follows from the call that makes it, so nothing is inferred.
"""

import ast
import functools
from typing import Any

from llvmlite import ir

from rspn.engine.kernel.llvm_blocks import INDEX, body_of, loop, variable

_SIGNATURE = ir.FunctionType(ir.VoidType(), [INDEX.as_pointer(), INDEX])
_OVERFLOW_FREE = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul"}
_OTHER_ARITHMETIC = {ast.FloorDiv: "udiv", ast.Mod: "urem", ast.BitAnd: "and_"}
"""Nothing negative is ever divided."""
_COMPARISONS = {ast.Eq: "==", ast.Gt: ">", ast.GtE: ">="}


def translate(text: str, operations: dict[str, Any]) -> ir.Module:
    """Each of `operations` takes a builder and its arguments, and builds its instructions."""
    module, operations = ir.Module(), dict(operations)
    for statement in ast.parse(text).body:
        match statement:
            case ast.Assign([ast.Name(name)], ast.Call(ast.Name(maker), sizes)):
                operations[name] = operations[maker](*map(ast.literal_eval, sizes))
            case ast.FunctionDef(name, parameters, body):
                function = ir.Function(module, _SIGNATURE, name)
                translator = _Function(body_of(function), operations)
                for parameter, argument in zip(parameters.args, function.args, strict=True):
                    translator.assign(parameter.arg, argument)
                translator.run(body)
                translator.builder.ret_void()
    return module


class _Function:
    def __init__(self, builder: ir.IRBuilder, operations: dict[str, Any]) -> None:
        self.builder, self.operations = builder, operations
        self._slots: dict[str, ir.Value] = {}
        self._counters: dict[str, ir.Value] = {}

    def assign(self, name: str, value: ir.Value) -> None:
        if name in self._slots:
            self.builder.store(value, self._slots[name])
        else:
            self._slots[name] = variable(self.builder, value)

    def run(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            match statement:
                case ast.Assign([ast.Name(name)], value):
                    self.assign(name, self._value(value))
                case ast.Expr(value):
                    self._value(value)
                case ast.For(ast.Name(name), ast.Call(ast.Name("range"), bounds), body):
                    start = [0] if len(bounds) == 1 else []
                    with loop(self.builder, *start, *map(self._value, bounds)) as counter:
                        self._counters[name] = counter
                        self.run(body)
                        del self._counters[name]
                case ast.If(test, body, other):
                    with self.builder.if_else(self._value(test)) as (then, otherwise):
                        with then:
                            self.run(body)
                        with otherwise:
                            self.run(other)
                case _:
                    raise NotImplementedError(ast.unparse(statement))

    def _value(self, expression: ast.expr) -> ir.Value:
        builder = self.builder
        match expression:
            case ast.Constant() | ast.UnaryOp():
                return INDEX(ast.literal_eval(expression))
            case ast.Name(name) if name not in self._slots and name not in self._counters:
                return builder.module.globals[name]
            case ast.Name(name):
                return self._counters.get(name) or builder.load(self._slots[name])
            case ast.Call(ast.Name(name), arguments):
                return self.operations[name](builder, *map(self._value, arguments))
            case ast.BinOp(left, op, right):
                operands = self._value(left), self._value(right)
                if type(op) in _OVERFLOW_FREE:
                    return getattr(builder, _OVERFLOW_FREE[type(op)])(*operands, flags=["nsw"])
                return getattr(builder, _OTHER_ARITHMETIC[type(op)])(*operands)
            case ast.Compare(left, [test], [right]):
                operands = self._value(left), self._value(right)
                return builder.icmp_signed(_COMPARISONS[type(test)], *operands)
            case ast.BoolOp(ast.Or(), parts):
                return functools.reduce(builder.or_, map(self._value, parts))
        raise NotImplementedError(ast.unparse(expression))

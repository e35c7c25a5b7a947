"""What a statement computes at each point of its loops."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rspn.engine.program import View


class Leaf(NamedTuple):
    """A stored number at each point of a loop. `access` names the function that reads it."""

    access: str
    buffer: str
    addresses: View
    is_zero: bool = False


class Call(NamedTuple):
    op: str
    operands: list["Leaf | Call"]


def applied(op: str, operands: list[Leaf | Call]) -> Leaf | Call:
    if op == "add" and any(map(is_zero, operands)):
        return operands[1] if is_zero(operands[0]) else operands[0]
    return Call(op, operands)


def is_zero(expression: Leaf | Call) -> bool:
    return isinstance(expression, Leaf) and expression.is_zero


def changes_nothing(target: Leaf, expression: Leaf | Call, fold: str) -> bool:
    return (
        not fold
        and isinstance(expression, Leaf)
        and expression.buffer == target.buffer
        and np.array_equal(expression.addresses, target.addresses)
    )


def leaves_of(expression: Leaf | Call) -> list[Leaf]:
    if isinstance(expression, Leaf):
        return [expression]
    return [leaf for operand in expression.operands for leaf in leaves_of(operand)]


def read_by(expression: Leaf | Call, accesses: Iterator[str]) -> Leaf | Call:
    if isinstance(expression, Leaf):
        return expression._replace(access=next(accesses))
    return Call(expression.op, [read_by(operand, accesses) for operand in expression.operands])


def printed(expression: Leaf | Call, places: Iterator[str]) -> str:
    if isinstance(expression, Leaf):
        return f"{expression.access}({expression.buffer}, {next(places)})"
    return f"{expression.op}_({', '.join(printed(part, places) for part in expression.operands)})"

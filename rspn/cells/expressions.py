"""Scalar expressions: what one cell or one bind computes.

Beside those in `OPERATIONS`, an expression's `op` is one of these.

    const, text      `data`, written in the formula
    given, list      `data`, in a cell or a range that the user may change
    field            what the user types in each row; `data` has an item a row
    position         the row's number, from 1
    keep             its operand, in a cell of its own
    carried          the same, for an operand that reads this cell in a neighbouring row
    previous, next   its operand in that row
    at               its first operand at the position given by its second
    among            one of some columns at a position: the columns, the position, which of them
    find             the first position where its first operand has the text of its second, or 0
    over             the function in `data` of a column, in the rows where others have given values
    earlier          whether a row above has the same text in its operand
    sum, amax, dot   of any number of operands; a dot's are two vectors, end to end
    call             an appliance, given as the Operation in `data`
"""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from rspn.cells.operations import OPERATIONS

LITERALS = ("const", "text")
_PER_ROW = ("field", "position", "carried")
_serials = itertools.count()


def _operator(op: str, reflected: bool = False) -> Callable[["Expr", Any], "Expr"]:
    if reflected:
        return lambda self, other: apply(op, other, self)
    return lambda self, other: apply(op, self, other)


class Expr:
    """`serial` counts up, so an operand is older than its user unless it was put in later."""

    __slots__ = ("args", "data", "home", "is_signal", "name", "op", "serial", "values", "varies")

    def __init__(
        self, op: str, args: tuple["Expr", ...] = (), data: Any = None, name: str = ""
    ) -> None:
        self.op, self.args, self.data, self.name = op, args, data, name
        self.serial: int = next(_serials)
        own_row = args[self.whole_columns :]
        self.varies: bool = op in _PER_ROW or any(arg.varies for arg in own_row)
        """Whether it differs from row to row."""
        self.home: Any = None
        """Its cell, if it has one."""
        self.is_signal = False
        """Whether it is a node's output, which gets a cell for the reader's sake."""
        self.values: Any = None

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", reflected=True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", reflected=True)
    __truediv__ = _operator("div")
    __lt__, __gt__ = _operator("lt"), _operator("lt", reflected=True)
    __le__, __ge__ = _operator("le"), _operator("le", reflected=True)
    equals = _operator("eq")

    @property
    def whole_columns(self) -> int:
        """How many of its operands, from the first, it reads as columns and not in its own row."""
        if self.op == "among":
            return len(self.args) - 2
        return (len(self.args) + 1) // 2 if self.op in ("at", "find", "over") else 0

    def is_constant(self, number: float) -> bool:
        return self.op == "const" and self.data == number

    def sides(self) -> tuple[tuple["Expr", ...], tuple["Expr", ...]]:
        """The two vectors of a `dot`."""
        half = len(self.args) // 2
        return self.args[:half], self.args[half:]


def literal(value: Any) -> Expr:
    if isinstance(value, Expr):
        return value
    return Expr("text", data=value) if isinstance(value, str) else Expr("const", data=float(value))


def apply(op: str, *operands: Any) -> Expr:
    """An operation on expressions, numbers or text, left out where it would change nothing."""
    args = tuple(map(literal, operands))
    first, last = args[0], args[-1]
    if op == "where":
        if first.op == "const":
            return args[1] if first.data else last
        if args[1] is last or (args[1].op == last.op == "text" and args[1].data == last.data):
            return last
    elif all(arg.op == "const" for arg in args):
        with np.errstate(all="ignore"):
            return literal(float(OPERATIONS[op].meaning(*(np.float64(a.data) for a in args))))
    elif op in ("sub", "eq") and first is last:
        return literal(op == "eq")
    elif op == "mul" and (first.is_constant(0) or last.is_constant(0)):
        return literal(0)
    elif op in ("add", "sub", "mul", "div"):
        neutral = 0 if op in ("add", "sub") else 1
        if last.is_constant(neutral):
            return first
        if op in ("add", "mul") and first.is_constant(neutral):
            return last
    return Expr(op, args)


def where(condition: Any, chosen: Any, otherwise: Any) -> Expr:
    return apply("where", condition, chosen, otherwise)


def first_of(cases: Sequence[tuple[Expr, Any]], otherwise: Any) -> Expr:
    """The result of the first (condition, result) that holds."""
    result = literal(otherwise)
    for condition, chosen in reversed(cases):
        result = where(condition, chosen, result)
    return result


def total(terms: Iterable[Expr]) -> Expr:
    kept = tuple(term for term in terms if not term.is_constant(0))
    if len(kept) < 3 or all(term.op == "const" for term in kept):
        return sum(kept, literal(0))
    return Expr("sum", kept)


def greatest(terms: Iterable[Expr]) -> Expr:
    kept = tuple(terms)
    return kept[0] if len(kept) == 1 else Expr("amax", kept)


def dot(left: Sequence[Expr], right: Sequence[Expr]) -> Expr:
    if any(term.op == "const" for term in (*left, *right)):
        pairs = list(zip(left, right, strict=True))
        pairs = [(a, b) for a, b in pairs if not (a.is_constant(0) or b.is_constant(0))]
        if len(pairs) < 3:
            return total(a * b for a, b in pairs)
        left, right = zip(*pairs, strict=True)
    return Expr("dot", (*left, *right))


def keep(value: Any, name: str) -> Expr:
    """`value` in a column of its own, even if it is the same in every row."""
    column = Expr("keep", (literal(value),), name=name)
    column.varies = True
    return column


def copied(value: Expr) -> Expr:
    """`value` for one more cell, since an expression has one home."""
    return Expr("keep", (value,))


def previous(value: Expr) -> Expr:
    """Above the first row is the heading, so this belongs in a branch that row does not take."""
    return Expr("previous", (value,)) if value.varies else value


def following(value: Expr) -> Expr:
    """Below the last row is an empty cell: 0, or empty text."""
    return Expr("next", (value,))


def at(column: Expr, position: Expr) -> Expr:
    """Another sheet's column must be among that sheet's `wanted`, if it is not shown."""
    return Expr("at", (column, position), name=column.name)


def among(columns: Sequence[Expr], position: Expr, which: Expr) -> Expr:
    """`which` counts from 1. The columns must lie side by side."""
    return Expr("among", (*columns, position, which))


def over(function: str, column: Expr, *conditions: tuple[Expr, Any]) -> Expr:
    """SUM, MIN, MAX or AVERAGE of a column's numbers, in the rows where each (column, number) fits.

    Of no numbers, the average is empty text and the others are 0. COUNT takes no conditions.
    """
    tested, wanted = [c for c, _ in conditions], [literal(x) for _, x in conditions]
    return Expr("over", (column, *tested, *wanted), function)


def carried(name: str, rule: Callable[[Expr], Expr]) -> Expr:
    """A column whose `rule` is given the column itself, to read with `previous` or `following`."""
    column = Expr("carried", name=name)
    column.args = (rule(column),)
    return column


def reachable(roots: Iterable[Expr], stop: Callable[[Expr], bool]) -> list[Expr]:
    """`roots` and all they read, oldest first, but nothing that only a `stop` reads."""
    pending = list(roots)
    found = set(pending)
    while pending:
        for arg in pending.pop().args:
            if arg not in found:
                found.add(arg)
                if not stop(arg):
                    pending.append(arg)
    return sorted(found, key=lambda expr: expr.serial)

"""A Program as one scalar expression for each of its numbers."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rspn.cells.expressions import LITERALS, Expr, apply, dot, greatest, literal, total, where
from rspn.engine.program import Program, Value, View

Exprs = NDArray[Any]
"""An array of expressions."""
Calls = Mapping[str, Callable[..., Expr]]
"""By the label of an appliance's stand-in, what makes its result from its ports."""

_WORDS = {"matmul": "sum", "add": "sum", "mul": "product", "amax": "max", "where": "choice"}
_WORDS |= {"sub": "difference", "div": "ratio", "lt": "test", "le": "test", "eq": "test"}


def array_of(exprs: Any, shape: tuple[int, ...]) -> Exprs:
    return np.fromiter(exprs, object).reshape(shape)


def numbered(name: str, shape: tuple[int, ...]) -> list[str]:
    """A name for each number of a signal, counted from 1: `x`, `x_2` or `grid_1_3`."""
    if all(size == 1 for size in shape):
        return [name]
    return ["_".join([name, *(str(i + 1) for i in index)]) for index in np.ndindex(shape)]


def scalars(
    program: Program,
    sources: Mapping[Value, Any],
    wanted: list[View],
    calls: Calls,
) -> Exprs:
    """By id, the expression of each number that `wanted` needs. Equal ones are one object."""
    exprs = np.empty(program.size, object)
    needed = program.needed_by(wanted)
    made: dict[Any, Expr] = {}
    for value in program.values:
        places = np.flatnonzero(needed[value.span])
        if not len(places):
            continue
        if not value.args and value.op != "const":
            exprs[value.span] = np.ravel(sources[value])
            continue
        guard = None if value.guard is None else exprs[value.guard]
        names = numbered(f"{value.label} {_WORDS.get(value.op, value.op)}", (value.size,))
        for place, operands in zip(places, _operands(value, exprs, places), strict=True):
            expr = _expression(value, operands, calls)
            expr = made.setdefault((expr.op, expr.data, *expr.args) if _plain(expr) else expr, expr)
            if guard is not None and expr.op == "dot":
                expr = where(guard, expr, 0)
            expr.name = expr.name or names[place]
            exprs[value.start + place] = expr
    return exprs


def _plain(expr: Expr) -> bool:
    """Whether its operation and operands say all about it."""
    return expr.op in LITERALS or (bool(expr.args) and expr.op not in ("keep", "carried"))


def _operands(value: Value, exprs: Exprs, places: NDArray[np.intp]) -> Any:
    if value.data is not None:
        return value.data.ravel()[places]
    if value.op == "matmul":
        left, right = exprs[value.args[0]], exprs[value.args[1]].swapaxes(1, 2)
        indices = zip(*np.unravel_index(places, value.shape), strict=True)
        return ((left[g, m].tolist(), right[g, n].tolist()) for g, m, n in indices)
    if value.op in ("sum", "amax"):
        return exprs[value.args[0].reshape(value.size, -1)[places]].tolist()
    return zip(*(exprs[view.ravel()[places]] for view in value.args), strict=True)


def _expression(value: Value, operands: Any, calls: Calls) -> Expr:
    match value.op:
        case "const":
            return literal(operands)
        case "matmul" if value.label in calls:
            return calls[value.label](*operands[0])
        case "matmul":
            return dot(*operands)
        case "amax":
            return greatest(operands)
        case "sum" if len(operands) > 3 and all(term.op == "mul" for term in operands):
            return dot(*zip(*(term.args for term in operands), strict=True))
        case "sum":
            return total(operands)
    return apply(value.op, *operands)

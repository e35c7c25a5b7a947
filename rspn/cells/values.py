"""The value stored beside each formula, so that previews show a workbook before it recalculates."""

from collections import defaultdict
from collections.abc import Iterable
from graphlib import TopologicalSorter
from typing import Any

import numpy as np
import pandas as pd

from rspn.cells.expressions import Expr, reachable
from rspn.cells.operations import OPERATIONS, each, within_range


def compute(roots: Iterable[Expr]) -> None:
    """Set `values` on `roots` and all they read: one value, or an array with one a row.

    A `carried` whose `data` is a function gets its values from that, which is quicker.
    """
    pending = list(roots)
    with np.errstate(all="ignore"):
        while pending:
            expr = pending.pop()
            if expr.values is not None:
                continue
            if expr.op == "carried" and expr.data:
                expr.values = expr.data()
            elif expr.op == "carried":
                _row_by_row(expr)
            elif unknown := [arg for arg in expr.args if arg.values is None]:
                pending += [expr, *unknown]
            else:
                expr.values = _meaning(expr, [arg.values for arg in expr.args])


def values_of(exprs: Iterable[Expr]) -> list[Any]:
    exprs = list(exprs)
    compute(exprs)
    return [expr.values for expr in exprs]


def _meaning(expr: Expr, operands: list[Any]) -> Any:
    match expr.op:
        case "const" | "given" | "text":
            is_number = isinstance(expr.data, float)
            return _boxed(within_range(expr.data) if is_number else expr.data)
        case "field" | "list":
            return expr.data
        case "position":
            return np.arange(1.0, expr.data + 1)
        case "keep" | "carried":
            return operands[0]
        case "previous" | "next" | "at" if not np.ndim(operands[0]):
            return operands[0]
        case "previous" | "next":
            shifted = np.roll(operands[0], 1 if expr.op == "previous" else -1)
            shifted[0 if expr.op == "previous" else -1] = "" if shifted.dtype == object else 0
            return shifted
        case "at":
            column, place = operands
            padded = np.append(column, 0)
            found = padded[_index(place, len(padded), 0)]
            return np.array(found, object) if isinstance(found, bool) else _boxed(found)
        case "among":
            *columns, place, which = operands
            table = np.stack(np.broadcast_arrays(*columns))
            return table[_index(which, len(table)), _index(place, table.shape[1])]
        case "find":
            places = {text.lower(): n for n, text in reversed([*enumerate(operands[0], 1)])}
            return each(lambda text: places.get(text.lower(), 0))(operands[1])[()]
        case "over":
            return _over(expr.data, operands[: expr.whole_columns], operands[expr.whole_columns :])
        case "earlier":
            return pd.Series(operands[0]).duplicated().to_numpy(float)
        case "sum":
            return sum(operands)
        case "amax":
            return np.max(np.broadcast_arrays(*operands), 0)
        case "dot":
            half = len(operands) // 2
            return sum(map(np.multiply, operands[:half], operands[half:]))
        case "call":
            return expr.data.meaning(*operands)
    return OPERATIONS[expr.op].meaning(*operands)


def _index(place: Any, count: int, least: int = 1) -> Any:
    return np.nan_to_num(np.asarray(place, float)).clip(least, count).astype(int) - 1


def _over(function: str, columns: list[Any], wanted: list[Any]) -> Any:
    numbers, *tested = np.broadcast_arrays(*map(_numbers, columns))
    if function == "COUNT":
        return np.float64(np.isfinite(numbers).sum())
    keys = np.broadcast_arrays(*map(_numbers, wanted or [0.0]))
    groups = pd.Series(numbers).groupby(tested or np.zeros(len(numbers)))
    results = groups.agg("mean" if function == "AVERAGE" else function.lower())
    index = pd.MultiIndex.from_arrays([key.ravel() for key in keys])
    found = results.reindex(index if len(keys) > 1 else keys[0].ravel()).to_numpy(float)
    found = found.reshape(keys[0].shape)
    if function == "AVERAGE":
        return np.where(np.isnan(found), "", found.astype(object))
    return np.nan_to_num(found)[()]


def _numbers(values: Any) -> Any:
    """NaN for text and for an empty cell."""
    values = np.asarray(values)
    return OPERATIONS["number"].meaning(values) if values.dtype == object else values.astype(float)


def _boxed(value: Any) -> Any:
    """Text as an object, or NumPy would turn the numbers beside it into text."""
    if isinstance(value, str):
        return np.array(value, object)
    return np.float64(value) if isinstance(value, float | int) else value


def _is_settled(expr: Expr) -> bool:
    return expr.values is not None or (expr.op == "carried" and expr.data is not None)


def _row_by_row(column: Expr) -> None:
    """Compute `column`, and every other `carried` that lies on a loop with it."""
    users = defaultdict(list)
    for user in reachable([column], _is_settled):
        for arg in () if _is_settled(user) else user.args:
            users[arg].append(user)
    loop, pending = {column}, [column]
    while pending:
        fresh = set(users[pending.pop()]) - loop
        loop |= fresh
        pending += fresh
    outside = list({arg for expr in loop for arg in expr.args} - loop)
    here = dict(zip(outside, values_of(outside), strict=True))
    if len(loop) == 1:
        column.values = here[column.args[0]]
        return
    by_row = {arg: values for arg, values in here.items() if arg.varies and np.ndim(values)}
    neighbours = [expr for expr in loop if expr.op in ("previous", "next")]
    same_row = {expr: expr.args for expr in loop.difference(neighbours)}
    steps = [expr for expr in TopologicalSorter(same_row).static_order() if expr in same_row]
    rows = range(max(map(len, by_row.values())))
    results = {expr: np.empty(len(rows), object) for expr in loop if expr.op == "carried"}
    here |= dict.fromkeys(neighbours, np.float64(0))
    for row in reversed(rows) if any(expr.op == "next" for expr in neighbours) else rows:
        here |= {arg: _boxed(values[row]) for arg, values in by_row.items()}
        for step in steps:
            here[step] = _meaning(step, [here[arg] for arg in step.args])
        here |= {expr: here[expr.args[0]] for expr in neighbours}
        for expr, values in results.items():
            values[row] = np.asarray(here[expr]).item()
    for expr, values in results.items():
        expr.values = values if any(isinstance(v, str) for v in values) else values.astype(float)

"""What a function of many rows does to one of them.

A loss treats all rows alike, and they meet only in sums and maxima. So a trace of a few rows is cut
down to one, with one of the POOLS wherever they met. Constants may depend on the number of rows, as
the divisor of a mean does; each must be linear in that number, or have a reciprocal that is.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rspn.engine.program import REDUCTIONS, Program, Value, View
from rspn.errors import NotFusable

PROBES = (3, 4, 7)
"""Numbers of rows to trace. Two would fix each constant's line, and the third tests it."""
POOLS = ("total", "greatest")
"""Ops for the sum and the maximum of an operand over all rows."""
COMMON, MIXED = -1, -2
"""In place of a row's number: a number that belongs to no one row, or to several."""


class Line(NamedTuple):
    """Constants as `intercept + slope * rows`, or where `inverted` as the reciprocal of that."""

    intercept: np.ndarray
    slope: np.ndarray
    inverted: np.ndarray


class Row(NamedTuple):
    """A Program of one row, whose values are flat."""

    program: Program
    lines: dict[Value, Line]
    """The constants that depend on the number of rows."""


def one_row(trace: Callable[[int], Program], tolerance: float) -> Row:
    """`trace(rows)` has that many rows along the first axis of each input, and of each output that
    has an input's name. `tolerance` is the relative error that its constants may have."""
    counts, programs = [], []
    for count in PROBES:
        whole = trace(count)
        labels = _rows_of(whole)
        _check_maxima(whole, labels)
        for row in range(count) if count == PROBES[0] else [count - 1]:
            counts.append(count)
            programs.append(_cut_down(whole, labels, row))
    first = programs[0]
    if any(_form(program) != _form(first) for program in programs):
        raise NotFusable("It does not treat all rows alike.")
    lines = {}
    for index, value in enumerate(first.values):
        if value.op == "const":
            numbers = np.stack([np.ravel(program.values[index].data) for program in programs])  # type: ignore[arg-type]
            if not np.array_equal(numbers, numbers[[0] * len(counts)], equal_nan=True):
                lines[value] = _line_through(np.array(counts), numbers, tolerance)
    return Row(first, lines)


def _rows_of(program: Program) -> View:
    """For each id, the row that it belongs to."""
    labels = np.full(program.size, COMMON)
    for value in program.inputs.values():
        labels[value.span] = np.repeat(np.arange(value.shape[0]), value.size // value.shape[0])
    for value in program.values:
        if value.args:
            read = np.concatenate([labels[view] for view in _by_point(value)], 1)
            highest = read.max(1)
            met = ((read != highest[:, None]) & (read != COMMON)).any(1)
            found = np.where(met, COMMON if value.op in (*REDUCTIONS, "matmul") else MIXED, highest)
            labels[value.span] = np.where((read == MIXED).any(1), MIXED, found)
    return labels


def _check_maxima(program: Program, labels: View) -> None:
    """A row is computed again after a maximum is known, and may then round another way."""
    maxima = [v.view[labels[v.view] == COMMON] for v in program.values if v.op == "amax"]
    reached = program.reached_from(maxima) & (labels != COMMON)
    if any(reached[value.span].any() for value in program.values if value.op == "eq"):
        raise NotFusable("It picks out the row that holds a maximum.")


def _by_point(value: Value) -> list[View]:
    """Each operand as [points, terms]: what each of the value's numbers reads of it."""
    views = list(value.args)
    if value.op == "matmul":
        views = list(np.broadcast_arrays(views[0][:, :, None], views[1].swapaxes(1, 2)[:, None]))
    return [view.reshape(value.size, -1) for view in views]


def _cut_down(whole: Program, labels: View, row: int) -> Program:
    """Each operand gets constants of its own, as equal ones may differ for another count."""
    outputs = {
        name: view[row] if name in whole.inputs else view for name, view in whole.outputs.items()
    }
    own = (labels == row) | (labels == COMMON)
    needed = np.zeros(whole.size, dtype=bool)
    for view in (*outputs.values(), *whole.checks.values()):
        needed[view] = True
    for value in reversed(whole.values):
        for view in _by_point(value):
            needed[view[needed[value.span] & own[value.span]]] = True
    if (labels[needed] == MIXED).any():
        raise NotFusable("It sets one row against another.")
    needed &= own

    program, ids = Program(), np.full(whole.size, -1)
    numbers, is_constant = np.zeros(whole.size), np.zeros(whole.size, dtype=bool)
    for value in whole.values:
        if value.data is not None:
            numbers[value.span], is_constant[value.span] = value.data.ravel(), True

    def moved(view: View) -> View:
        found, fixed = np.array(ids[view]), is_constant[view]
        if fixed.any():
            data = np.ravel(numbers[view][fixed])
            found[fixed] = program.add("const", data.shape, data=data).view
        if (found < 0).any():
            raise NotFusable("It sets one row against another.")
        return found

    def emit(op: str, *operands: View) -> View:
        return program.add(op, (len(operands[0]),), operands).view

    def folded(value: Value, views: list[View]) -> View:
        terms = [moved(view) for view in views]
        if value.op == "matmul":
            terms = [emit("mul", *map(np.ravel, terms)).reshape(terms[0].shape)]
        return emit("amax" if value.op == "amax" else "sum", terms[0])

    for name, value in whole.inputs.items():
        if needed[value.span].any():
            program.inputs[name] = program.add("input", value.shape[1:], label=name)
            ids[value.view[row]] = program.inputs[name].view
    for name, value in whole.weights.items():
        program.weights[name] = program.add("weight", value.shape, label=name)
        ids[value.view] = program.weights[name].view
    for value in whole.values:
        wanted = needed[value.span]
        if not (value.args and wanted.any()):
            continue
        points, views = value.view.ravel()[wanted], [view[wanted] for view in _by_point(value)]
        if value.op not in (*REDUCTIONS, "matmul"):
            ids[points] = emit(value.op, *(moved(view[:, 0]) for view in views))
            continue
        rows_read = np.max([labels[view] for view in views], 0)
        if not ((labels[points] == COMMON) & (rows_read != COMMON).any(1)).any():
            ids[points] = folded(value, views)
            continue
        is_own = rows_read == row
        if (rows_read == COMMON).any() or np.ptp(is_own.sum(1)) or not is_own.any():
            raise NotFusable("Its rows meet in something other than a sum or a maximum of all.")
        share = folded(value, [view[is_own].reshape(len(points), -1) for view in views])
        ids[points] = emit(POOLS[value.op == "amax"], share)
    program.outputs = {name: moved(view) for name, view in outputs.items()}
    program.checks = {check: moved(view) for check, view in whole.checks.items()}
    return program


def _form(program: Program) -> list[object]:
    """All of a Program but the numbers of its constants."""
    values = [(v.op, v.shape, *(view.tobytes() for view in v.args)) for v in program.values]
    return [values, *(view.tobytes() for view in program.outputs.values())]


def _line_through(counts: np.ndarray, numbers: np.ndarray, tolerance: float) -> Line:
    """`numbers` is [counts, constants]."""

    def fit(heights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        slope = (heights[-1] - heights[0]) / (counts[-1] - counts[0])
        intercept = heights[0] - slope * counts[0]
        error = np.abs(intercept + slope * counts[:, None] - heights)
        intercept[np.abs(intercept) <= tolerance * np.abs(slope)] = 0
        return intercept, slope, (error <= tolerance * np.abs(heights)).all(0)

    with np.errstate(all="ignore"):
        (*direct, is_direct), (*inverse, is_inverse) = fit(numbers), fit(1 / numbers)
    if not (is_direct | is_inverse).all():
        raise NotFusable(
            "It depends on a row's index, or on their number other than as a mean does."
        )
    intercept, slope = np.where(is_direct, direct, inverse)
    return Line(intercept, slope, ~is_direct)

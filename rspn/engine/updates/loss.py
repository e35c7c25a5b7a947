"""A loss and its gradient as Programs that pass over a batch's rows.

A row is one step of one sample. Each pass but the last adds up some totals over the rows, which
later passes read as weights. A mean takes one such pass, and a correlation three.
"""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rspn.engine.backward import pull_back
from rspn.engine.circuit import Named
from rspn.engine.lowering import Term, Writer
from rspn.engine.program import ZERO, Program, Value, View
from rspn.engine.updates.functions import drop_unread, trace_function
from rspn.engine.updates.rows import POOLS, PROBES, Line, Row, one_row
from rspn.errors import NotFusable

RowLoss = Callable[[Named, Named], Tensor]
"""From predictions and targets by name, each [rows, ...], to one number."""

SCORED = "scored"
"""The input that is 1 for a row that the loss sees, and 0 for padding."""
LOSS, TOTALS = "[loss]", "[totals]"
"""No signal can have these names."""


class Summing(NamedTuple):
    program: Program
    """Its state is TOTALS, and it has a weight for the totals of each pass before it."""
    sums: int
    """How many of the totals are sums, from the count of rows on. The rest are maxima."""


class Passes(NamedTuple):
    """Their inputs are SCORED, `prediction/NAME` and `target/NAME`, and they may read weights."""

    summing: list[Summing]
    last: Program
    """Its state is LOSS, and its outputs are the gradients of the predictions that have one."""
    direct: Program
    """Its outputs are the gradients of the weights that the loss reads, as a penalty does."""


def trace_loss(
    loss: RowLoss, predictions: Named, targets: Named, weights: Named, dtype: torch.dtype
) -> Passes:
    """`predictions` and `targets` are example rows. `weights` are those that the loss may read."""
    examples = {f"prediction/{name}": rows for name, rows in predictions.items()}
    examples |= {f"target/{name}": rows for name, rows in targets.items()}

    def with_gradient(given: Named) -> Named:
        own = {name: given[f"prediction/{name}"] for name in predictions}
        value = loss(own, {name: given[f"target/{name}"] for name in targets})
        if not (isinstance(value, Tensor) and value.numel() == 1 and value.requires_grad):
            raise NotFusable("It does not give one number that has a gradient.")
        leaves = {name: tensor for name, tensor in given.items() if tensor.requires_grad}
        found = pull_back([(value, torch.ones_like(value))], list(leaves.values()))
        named = zip(leaves, found, strict=True)
        return {LOSS: value.reshape(())} | {name: g for name, g in named if g is not None}

    def trace(count: int) -> Program:
        inputs = {name: rows[torch.arange(count) % len(rows)] for name, rows in examples.items()}
        for name, rows in inputs.items():
            rows.requires_grad_(name.startswith("prediction/") and rows.is_floating_point())
        return trace_function(with_gradient, inputs, weights, dtype, in_place=True)

    if weights:  # the rest of the work grows with those that are kept
        drop_unread(first := trace(PROBES[0]))
        weights = {n: w for n, w in weights.items() if n in first.weights or n in first.outputs}
    row = one_row(trace, 64 * torch.finfo(dtype).eps)
    levels = _levels(row)
    totals: list[list[Value]] = [[] for _ in range(max(1, *levels.values()))]
    for value in row.program.values:
        if value.op in POOLS:
            totals[levels[value] - 1].append(value)
    totals = [sorted(values, key=lambda value: POOLS.index(value.op)) for values in totals]
    summing = [_summing(row, levels, totals, level) for level in range(len(totals))]
    return Passes(summing, *_last(row, levels, totals))


def _levels(row: Row) -> dict[Value, int]:
    """How many passes must come before each value is known. The first one counts the rows."""
    levels: dict[Value, int] = {}
    for value in row.program.values:
        read = (levels[owner] for view in value.args for owner in row.program.owners(view))
        levels[value] = max(read, default=int(value in row.lines)) + (value.op in POOLS)
    return levels


def _summing(row: Row, levels: dict[Value, int], totals: list[list[Value]], level: int) -> Summing:
    program, ids, scored = _known(row, levels, totals[:level])
    terms = [program.constant([1.0]), *(ids[value.args[0]] for value in totals[level])]
    own = scored.moved(np.concatenate(terms))
    sums = 1 + sum(value.size for value in totals[level] if value.op == "total")
    program.state[TOTALS] = program.add("state", own.shape)
    so_far = scored.moved(program.state[TOTALS].view)
    pooled = [(so_far[:sums] + own[:sums]).ids, so_far[sums:].apply("max", own[sums:]).ids]
    program.next_state[TOTALS] = scored.where(scored.moved(np.concatenate(pooled)), so_far).ids
    return Summing(program, sums)


def _last(row: Row, levels: dict[Value, int], totals: list[list[Value]]) -> tuple[Program, Program]:
    (last, ids, scored), (direct, its_ids, _) = (_known(row, levels, totals) for _ in range(2))
    last.state[LOSS] = last.add("state", ())
    last.checks = {check: np.asarray(ids[view]) for check, view in row.program.checks.items()}
    for name, view in row.program.outputs.items():
        if name == LOSS:
            last.next_state[LOSS] = np.asarray(ids[view])
        elif name in row.program.weights:
            direct.outputs[name] = np.asarray(its_ids[view])
        else:
            gradient = scored.where(scored.moved(ids[view]), 0)
            last.outputs[name.removeprefix("prediction/")] = gradient.ids
    return last, direct


def _known(
    row: Row, levels: dict[Value, int], totals: list[list[Value]]
) -> tuple[Program, View, Term]:
    """A Program of all that follows from these totals, the row's ids in it, and its SCORED."""
    old, program = row.program, Program()
    writer, ids = Writer(program), np.full(old.size, ZERO)

    def source(op: str, named: dict[str, Value], name: str, shape: tuple[int, ...]) -> Term:
        named[name] = program.add(op, shape, label=name)
        return Term(writer, named[name].view)

    scored = source("input", program.inputs, SCORED, ())
    for name, value in old.inputs.items():
        ids[value.view] = source("input", program.inputs, name, value.shape).ids
    for name, value in old.weights.items():
        ids[value.view] = source("weight", program.weights, name, value.shape).ids
    for earlier, values in enumerate(totals):
        places = _ids_of(values)
        known = source("weight", program.weights, f"{TOTALS}{earlier}", (len(places) + 1,))
        count, ids[places] = known[0], known.ids[1:]
    for value in old.values:
        if levels[value] > len(totals) or value.op in ("input", "weight", *POOLS):
            continue
        if value in row.lines:
            ids[value.span] = _at(row.lines[value], count).ids
        elif value.op == "const":
            ids[value.span] = program.constant(value.data).ravel()
        else:
            operands = [ids[view] for view in value.args]
            is_lone = operands[0].ndim == 2 and operands[0].shape[1] == 1
            made = operands[0] if is_lone else writer.emit(value.op, value.shape, *operands).ids
            ids[value.span] = made.ravel()
    return program, ids, scored


def _ids_of(values: Collection[Value]) -> np.ndarray:
    return np.array([index for value in values for index in value.view], dtype=np.int64)


def _at(line: Line, count: Term) -> Term:
    height = count * line.slope + line.intercept
    return height.moved(np.where(line.inverted, (1 / height).ids, height.ids))

"""Sorting, by counting what comes before each number. It costs the square of the axis."""

from typing import Any

import numpy as np

from rspn.engine.lowering.terms import Term, rule
from rspn.engine.program import Check

TIED = Check("topk meets equal numbers, among which PyTorch has its own way to choose.", "range")


def _first(x: Term, count: int, dim: int, largest: bool) -> tuple[Term, Term]:
    """[..., count] values and indices. NaN is above every number, and equal ones keep order."""
    x = x.moved(x.ids.swapaxes(dim, -1))
    places, is_number = np.arange(x.shape[-1]), x.equals(x)
    own, other = (..., None), (..., None, slice(None))
    upper, lower = (other, own) if largest else (own, other)
    above = is_number[upper].where(x[upper] > x[lower], is_number[lower])
    level = is_number[upper].where(x[upper] >= x[lower], 1)
    rank = x.writer.term(places < places[:, None]).where(level, above).sum(-1)
    hit = rank[other].equals(places[:count, None])
    return hit.where(x[other], 0).sum(-1), hit.where(places, 0).sum(-1).as_index(len(places))


@rule("sort")
def sort(x: Term, dim: int = -1, descending: bool = False, stable: Any = None) -> list[Term]:
    return [
        x.moved(part.ids.swapaxes(dim, -1)) for part in _first(x, x.shape[dim], dim, descending)
    ]


@rule("topk")
def top(x: Term, k: int, dim: int = -1, largest: bool = True, _: bool = True) -> list[Term]:
    values, indices = _first(x, k + 1, dim, largest)
    before, after = values[..., :-1], values[..., 1:]
    x.writer.forbid(before.equals(before).where(before.equals(after), after.isnan()), TIED)
    return [x.moved(part.ids[..., :k].swapaxes(dim, -1)) for part in (values, indices)]

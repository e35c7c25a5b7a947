"""Giving a Program's floats the meaning of other dtypes, and checking that they can hold it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rspn.engine.internals import pytree
from rspn.engine.lowering.arithmetic import truncated
from rspn.engine.lowering.terms import RULES, Term
from rspn.engine.program import Check
from rspn.errors import NotFusable

CONVERSIONS: dict[str, Callable[..., Any]] = {
    "_to_copy": lambda x: x,
    "copy": lambda x, source, *_: source,
    "fill": lambda x, number: number,
    "zero": lambda x: 0,
}
TOO_LARGE = Check("An integer is too large to be held exactly in a float.", "range")
BY_ZERO = Check("An integer is divided by zero.", "error")

_DIVIDING = ("remainder", "fmod", "floor_divide", "div")
_FRACTIONAL = ("pow", "avg_pool2d", "hardtanh")
_ADDING = ("add", "sum", "index_put", "_index_put_impl", "index_add", "scatter_add")
_CANCELLING = ("sum", "cumsum", "dot", "mv", "mm", "bmm", "addmm", "addcmul")
"""These may pass through a larger integer than they give."""


def is_whole(dtype: torch.dtype) -> bool:
    return not (dtype.is_floating_point or dtype.is_complex or dtype == torch.bool)


def check_integers(name: str, args: Any, kwargs: Any, dtype: torch.dtype) -> None:
    """For an operation on integers alone: what must hold of its operands for it to be exact."""
    leaves = [x for x in pytree.tree_leaves((args, kwargs)) if isinstance(x, Term | int | float)]
    terms = [leaf for leaf in leaves if isinstance(leaf, Term)]
    if any(isinstance(x, float) for x in leaves) or not all(term.whole for term in terms):
        return
    for leaf in leaves:
        known = leaf.known if isinstance(leaf, Term) else leaf
        held = np.float32 if dtype == torch.float32 else np.float64
        for number in () if known is None else np.ravel(known).tolist():
            if int(held(number)) != number:
                raise NotFusable(f"the integer {number} is too large to be held exactly in {dtype}")
    writer = terms[0].writer
    if name in _DIVIDING and (name != "div" or kwargs.get("rounding_mode")):
        dividend, divisor = map(writer.term, args[:2])
        if divisor.known is None:
            writer.forbid(divisor.equals(0), BY_ZERO)
        if name in ("floor_divide", "div"):
            _check_range(dividend, torch.int64, dtype)
    elif name in _CANCELLING:
        _check_range(
            RULES[name](*pytree.tree_map_only(Term, abs, args), **kwargs), torch.int64, dtype
        )
    elif kwargs.get("alpha", 1) != 1:
        _check_range(writer.term(args[name != "rsub"]) * kwargs["alpha"], torch.int64, dtype)


def converted(
    term: Term, name: str, result: Tensor, read: list[Tensor], dtype: torch.dtype
) -> Term:
    """`term`, which the operation `name` made from `read`, as the `result`'s dtype holds it."""
    kind, source = result.dtype.to_real(), read[-1].dtype.to_real()
    converts = name in CONVERSIONS or name == "masked_fill"
    floats = [tensor for tensor in read if tensor.is_floating_point()]
    deciding = {tensor.dtype for tensor in [x for x in floats if x.ndim] or floats}
    if not kind.is_floating_point and torch.float64 in deciding - {dtype}:  # as to compare times
        raise NotFusable(f"it computes in torch.float64, and the network is {dtype}")
    if kind == torch.bool:
        return term.where(1, 0) if converts or name in _ADDING else term
    if kind.is_floating_point:
        selects = name == "where" and not any(x.ndim for x in read[1:])  # between Python's numbers
        rounds = source.is_floating_point and not selects and (result.ndim or kind.itemsize < 4)
        if kind != dtype and rounds:
            raise NotFusable(f"it computes in {result.dtype}, and the network is {dtype}")
        if converts and kind.itemsize < dtype.itemsize and is_whole(source):
            _check_range(term, torch.int64, kind)
        return term
    if converts and (source.is_floating_point or len(read) == 1 or name == "masked_fill"):
        term = term if is_whole(source) and name == "_to_copy" else truncated(term)
    if name in CONVERSIONS:  # a float that is whole is exact, however large
        return term if source == torch.bool else _check_range(term, kind, None)
    if read[0].is_floating_point() and name in ("sum", "cumsum", "prod", "cumprod"):
        raise NotFusable(f"the generator lacks {name} of floats as integers")
    if read[0].is_floating_point() or all(tensor.dtype == torch.bool for tensor in read):
        return term  # an index, a count or a choice of constants
    return _check_range(truncated(term) if name in _FRACTIONAL else term, kind, dtype)


def _check_range(term: Term, kind: torch.dtype, held_in: torch.dtype | None) -> Term:
    """Past its own range an integer wraps round, and past 1 / eps a float may have rounded it."""
    limits = torch.iinfo(kind)
    exact = 1 / torch.finfo(held_in).eps if held_in else np.inf
    if term.known is None or np.abs(term.known).max(initial=0) > min(exact, limits.max):
        within = (term >= max(limits.min, -exact)).where(term < min(limits.max + 1, exact), 0)
        term.writer.forbid(1 - within, TOO_LARGE)
    return term

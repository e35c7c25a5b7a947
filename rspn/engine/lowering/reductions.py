"""Operations that fold or scan an axis."""

import math
from typing import Any

import numpy as np

from rspn.engine.lowering.terms import RULES, Rule, Term, rule

RULES.update(
    sum=lambda x, dim=None, keepdim=False, dtype=None: x.sum(dim, keepdim),
    amax=Term.amax,
    amin=lambda x, dim=None, keepdim=False: -(-x).amax(dim, keepdim),
    any=lambda x, dim=None, keepdim=False: x.where(1, 0).amax(dim, keepdim),
    all=lambda x, dim=None, keepdim=False: 1 - x.equals(0).amax(dim, keepdim),
    _is_all_true=lambda x: RULES["all"](x),
    _is_any_true=lambda x: RULES["any"](x),
    argmin=lambda x, dim=None, keepdim=False: argmax(-x, dim, keepdim),
    _softmax_backward_data=lambda grad, y, dim, _: y * (grad - (grad * y).sum(dim, True)),
    _log_softmax_backward_data=lambda grad, y, dim, _: grad - y.apply("exp") * grad.sum(dim, True),
)


def _count(x: Term, dim: Any) -> int:
    return math.prod(x.shape[axis] for axis in x.axes(dim))


@rule("mean")
def mean(x: Term, dim: Any = None, keepdim: bool = False, dtype: Any = None) -> Term:
    return x.sum(dim, keepdim) / _count(x, dim)


def _centred(x: Term, dim: Any, correction: Any) -> tuple[Term, float]:
    """x less its mean, and the degrees of freedom. Less its first number, x loses no digits."""
    first = x[tuple(slice(1 if axis in x.axes(dim) else None) for axis in range(x.ids.ndim))]
    shifted = x if x.writer.treats_rows_alike else x - first
    lost = 1 if correction is None else correction
    return shifted - mean(shifted, dim, keepdim=True), max(0, _count(x, dim) - lost)


@rule("var")
def variance(x: Term, dim: Any = None, correction: Any = None, keepdim: bool = False) -> Term:
    centred, freedom = _centred(x, dim, correction)
    return (centred * (centred * (1 / freedom if freedom else math.inf))).sum(dim, keepdim)


@rule("std")
def deviation(x: Term, dim: Any = None, correction: Any = None, keepdim: bool = False) -> Term:
    """In units of the largest, since PyTorch's float32 squares are doubles and never overflow."""
    centred, freedom = _centred(x, dim, correction)
    unit = abs(centred).amax(dim, keepdim=True)
    scaled = centred / unit.equals(0).where(1, unit)
    root = ((scaled * scaled).sum(dim, keepdim=True) / freedom).apply("sqrt")
    return (root * unit).sum(dim, keepdim)


@rule("linalg_vector_norm")
def norm(x: Term, order: float = 2, dim: Any = None, keepdim: bool = False, **_: Any) -> Term:
    if order == 2:
        return (x * x).sum(dim, keepdim).apply("sqrt")
    if order in (1, math.inf):
        return x.apply("abs").reduce("sum" if order == 1 else "amax", dim, keepdim)
    if order == -math.inf:
        return -(-abs(x)).amax(dim, keepdim)
    if order == 0:
        return x.where(1, 0).sum(dim, keepdim)
    return abs(x).apply("pow", order).sum(dim, keepdim).apply("pow", 1 / order)


@rule("argmax")
def argmax(x: Term, dim: int | None = None, keepdim: bool = False) -> Term:
    """The first place that holds the largest number, or NaN."""
    shape = [size if axis in x.axes(dim) else 1 for axis, size in enumerate(x.shape)]
    last = _count(x, dim) - 1
    from_end = np.arange(last, -1, -1).reshape(shape)
    found = _holds(x, x.amax(dim, keepdim=True)).where(from_end, 0).amax(dim, keepdim)
    return (last - found).as_index(last + 1)


def _holds(x: Term, top: Term) -> Term:
    """Where the maximum `top` comes from. With a NaN among them, it is NaN."""
    return x.equals(x).where(x.equals(top), 1)


@rule("max")
def largest(x: Term, dim: int | None = None, keepdim: bool = False) -> Any:
    return x.amax() if dim is None else (x.amax(dim, keepdim), argmax(x, dim, keepdim))


@rule("min")
def smallest(x: Term, dim: int | None = None, keepdim: bool = False) -> Any:
    result = largest(-x, dim, keepdim)
    return -result if dim is None else (-result[0], result[1])


@rule("_softmax")
def softmax(x: Term, dim: int, _: bool) -> Term:
    raised = (x - x.amax(dim, keepdim=True)).apply("exp")
    return raised / raised.sum(dim, keepdim=True)


@rule("_log_softmax")
def log_softmax(x: Term, dim: int, _: bool) -> Term:
    shifted = x - x.amax(dim, keepdim=True)
    return shifted - shifted.apply("exp").sum(dim, keepdim=True).apply("log")


@rule("logsumexp")
def logsumexp(x: Term, dim: Any, keepdim: bool = False) -> Term:
    top = x.amax(dim, keepdim=True)
    top = top.apply("abs").equals(math.inf).where(0, top)
    return ((x - top).apply("exp").sum(dim, keepdim=True).apply("log") + top).sum(dim, keepdim)


@rule("native_layer_norm")
def layer_norm(x: Term, shape: list[int], weight: Any, bias: Any, epsilon: float) -> Any:
    axes = list(range(-len(shape), 0))
    centre = mean(x, axes, keepdim=True)
    centred = x - centre
    scale = 1 / (mean(centred * centred, axes, keepdim=True) + epsilon).apply("sqrt")
    scaled = centred * scale * (1 if weight is None else weight)
    return scaled + (0 if bias is None else bias), centre, scale


def running(x: Term, dim: int, op: str | Rule, neutral: Any) -> Term:
    """Doubling the reach each round takes log n element-wise operations."""
    if not x.ids.ndim:
        return x
    total, reach = x.moved(np.moveaxis(x.ids, dim, 0)), 1
    while reach < len(total.ids):
        earlier = x.writer.program.constant(np.full(total.shape, neutral))
        earlier[reach:] = total.ids[:-reach]
        before = x.moved(earlier)
        total = total.apply(op, before) if isinstance(op, str) else op(total, before)
        reach *= 2
    return x.moved(np.moveaxis(total.ids, 0, dim))


RULES.update(
    cumsum=lambda x, dim, dtype=None: running(x, dim, "add", 0),
    cumprod=lambda x, dim, dtype=None: running(x, dim, "mul", 1),
    logcumsumexp=lambda x, dim: running(x, dim, RULES["logaddexp"], -math.inf),
)


@rule("cummax")
def running_max(x: Term, dim: int) -> tuple[Term, Term]:
    """With the last place that holds each maximum."""
    tops = running(x, dim, "max", -math.inf)
    places = np.indices(x.shape)[dim]
    return tops, running(_holds(x, tops).where(places, 0), dim, "max", 0)


@rule("cummin")
def running_min(x: Term, dim: int) -> tuple[Term, Term]:
    tops, places = running_max(-x, dim)
    return -tops, places


@rule("prod")
def product(x: Term, dim: int | None = None, keepdim: bool = False, dtype: Any = None) -> Term:
    x, dim = (x.moved(x.ids.ravel()), 0) if dim is None else (x, dim)
    return x.moved(running(x, dim, "mul", 1).ids.take([-1] if keepdim else -1, dim))


@rule("var_mean")
def variance_and_mean(
    x: Term, dim: Any = None, correction: Any = None, keepdim: bool = False
) -> Any:
    return variance(x, dim, correction, keepdim), mean(x, dim, keepdim)


@rule("std_mean")
def deviation_and_mean(
    x: Term, dim: Any = None, correction: Any = None, keepdim: bool = False
) -> Any:
    return deviation(x, dim, correction, keepdim), mean(x, dim, keepdim)

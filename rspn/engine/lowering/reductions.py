"""Operations that fold or scan an axis."""

import math
from typing import Any

import numpy as np

from rspn.engine.lowering.terms import RULES, Term, rule
from rspn.errors import NotFusable

RULES.update(
    sum=lambda x, dim=None, keepdim=False, dtype=None: x.sum(dim, keepdim),
    amax=Term.amax,
    amin=lambda x, dim=None, keepdim=False: -(-x).amax(dim, keepdim),
    any=lambda x, dim=None, keepdim=False: x.where(1, 0).amax(dim, keepdim),
    all=lambda x, dim=None, keepdim=False: 1 - x.equals(0).amax(dim, keepdim),
    argmin=lambda x, dim=None, keepdim=False: argmax(-x, dim, keepdim),
    _softmax_backward_data=lambda grad, y, dim, _: y * (grad - (grad * y).sum(dim, True)),
    _log_softmax_backward_data=lambda grad, y, dim, _: grad - y.apply("exp") * grad.sum(dim, True),
)


def _count(x: Term, dim: Any) -> int:
    return math.prod(x.shape[axis] for axis in x.axes(dim))


@rule("mean")
def mean(x: Term, dim: Any = None, keepdim: bool = False, dtype: Any = None) -> Term:
    return x.sum(dim, keepdim) / _count(x, dim)


@rule("var")
def variance(x: Term, dim: Any = None, correction: Any = None, keepdim: bool = False) -> Term:
    centred = x - mean(x, dim, keepdim=True)
    freedom = _count(x, dim) - (1 if correction is None else correction)
    return (centred * centred).sum(dim, keepdim) / freedom


@rule("std")
def deviation(x: Term, *args: Any, **kwargs: Any) -> Term:
    return variance(x, *args, **kwargs).apply("sqrt")


@rule("linalg_vector_norm")
def norm(x: Term, order: float = 2, dim: Any = None, keepdim: bool = False, **_: Any) -> Term:
    if order == 2:
        return (x * x).sum(dim, keepdim).apply("sqrt")
    if order in (1, math.inf):
        return x.apply("abs").reduce("sum" if order == 1 else "amax", dim, keepdim)
    if order > 0:
        return x.apply("abs").apply("pow", order).sum(dim, keepdim).apply("pow", 1 / order)
    raise NotFusable(f"the generator lacks norms of order {order}")


@rule("argmax")
def argmax(x: Term, dim: int | None = None, keepdim: bool = False) -> Term:
    """The first place that holds the largest number."""
    shape = [size if axis in x.axes(dim) else 1 for axis, size in enumerate(x.shape)]
    last = _count(x, dim) - 1
    from_end = np.arange(last, -1, -1).reshape(shape)
    return last - x.equals(x.amax(dim, keepdim=True)).where(from_end, 0).amax(dim, keepdim)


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
    scale = 1 / (variance(x, axes, 0, keepdim=True) + epsilon).apply("sqrt")
    scaled = (x - centre) * scale * (1 if weight is None else weight)
    return scaled + (0 if bias is None else bias), centre, scale


def _scan(x: Term, dim: int, op: str, neutral: float) -> Term:
    """Doubling the reach each round takes log n element-wise operations."""
    total, reach = x.moved(np.moveaxis(x.ids, dim, 0)), 1
    while reach < len(total.ids):
        earlier = x.writer.program.constant(np.full(total.shape, neutral))
        earlier[reach:] = total.ids[:-reach]
        total, reach = total.apply(op, x.moved(earlier)), 2 * reach
    return x.moved(np.moveaxis(total.ids, 0, dim))


RULES.update(
    cumsum=lambda x, dim, dtype=None: _scan(x, dim, "add", 0),
    cumprod=lambda x, dim, dtype=None: _scan(x, dim, "mul", 1),
)


@rule("cummax")
def running_max(x: Term, dim: int) -> tuple[Term, Term]:
    """With the last place that holds each maximum."""
    tops = _scan(x, dim, "max", -math.inf)
    places = np.indices(x.shape)[dim]
    return tops, _scan(x.equals(tops).where(places, 0), dim, "max", 0)


@rule("prod")
def product(x: Term, dim: int | None = None, keepdim: bool = False, dtype: Any = None) -> Term:
    x, dim = (x.moved(x.ids.ravel()), 0) if dim is None else (x, dim)
    return x.moved(_scan(x, dim, "mul", 1).ids.take([-1] if keepdim else -1, dim))


@rule("var_mean")
def variance_and_mean(
    x: Term, dim: Any = None, correction: Any = None, keepdim: bool = False
) -> Any:
    return variance(x, dim, correction, keepdim), mean(x, dim, keepdim)


@rule("std_mean")
def deviation_and_mean(x: Term, *args: Any, **kwargs: Any) -> Any:
    spread, centre = variance_and_mean(x, *args, **kwargs)
    return spread.apply("sqrt"), centre

"""Normalising the channels of [batch, channels, ...]."""

from typing import Any

from rspn.engine.lowering.reductions import layer_norm
from rspn.engine.lowering.reductions import mean as average
from rspn.engine.lowering.terms import Term, rule
from rspn.errors import NotFusable


def _by_channel(x: Term, numbers: Term | None, default: float = 0) -> Any:
    return default if numbers is None else numbers[(..., *[None] * (x.ids.ndim - 2))]


def _inverse_deviation(variance: Term, epsilon: float) -> Term:
    return 1 / (variance + epsilon).apply("sqrt")


@rule("native_batch_norm")
def batch_norm(
    x: Term,
    weight: Any,
    bias: Any,
    mean: Term,
    variance: Term,
    training: bool,
    _: float,
    epsilon: float,
) -> tuple[Term, Term, Term]:
    if training and mean is not None:
        raise NotFusable("it updates a batch norm's running statistics")
    if training:
        others = [0, *range(2, x.ids.ndim)]
        mean = average(x, others)
        centred = x - _by_channel(x, mean)
        variance = average(centred * centred, others)
    inverse = _inverse_deviation(variance, epsilon)
    scale = inverse * (1 if weight is None else weight)
    y = (x - _by_channel(x, mean)) * _by_channel(x, scale) + _by_channel(x, bias)
    return (y, mean, inverse) if training else (y, mean[:0], mean[:0])


@rule("native_batch_norm_backward")
def batch_norm_backward(
    grad: Term,
    x: Term,
    weight: Any,
    mean: Term,
    variance: Term,
    batch_mean: Any,
    batch_scale: Any,
    training: bool,
    epsilon: float,
    wanted: Any,
) -> tuple[Term, Term, Term]:
    others = [0, *range(2, x.ids.ndim)]
    inverse = _by_channel(x, batch_scale if training else _inverse_deviation(variance, epsilon))
    normal, to_x = (x - _by_channel(x, batch_mean if training else mean)) * inverse, grad
    if training:
        to_x = grad - average(grad, others, True) - normal * average(grad * normal, others, True)
    to_x = to_x * (inverse * _by_channel(x, weight, 1))
    return to_x, (grad * normal).sum(others), grad.sum(others)


@rule("native_group_norm")
def group_norm(
    x: Term,
    weight: Any,
    bias: Any,
    batch: int,
    channels: int,
    places: int,
    groups: int,
    epsilon: float,
) -> tuple[Term, Term, Term]:
    rows = x.moved(x.ids.reshape(batch, groups, -1))
    y, centre, scale = layer_norm(rows, [rows.shape[2]], None, None, epsilon)
    y = x.moved(y.ids.reshape(x.shape)) * _by_channel(x, weight, 1) + _by_channel(x, bias)
    return y, centre[..., 0], scale[..., 0]

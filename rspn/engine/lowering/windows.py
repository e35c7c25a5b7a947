"""Convolution and pooling: each window is an array of ids, and the rest is a product or a fold."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from rspn.engine.lowering.reductions import argmax
from rspn.engine.lowering.terms import RULES, Rule, Term, rule
from rspn.engine.program import View
from rspn.errors import NotFusable

Sizes = Sequence[int]


def _windows(shape: Sizes, kernel: Sizes, stride: Sizes, padding: Sizes, dilation: Sizes) -> View:
    """Flat places in [batch, channels, *space] as [batch, channels, *result, window].

    Padding is -1.
    """
    axes = len(shape) - 2
    kernel, stride, padding, dilation = (
        np.broadcast_to(sizes, axes).tolist()
        for sizes in (kernel, stride or kernel, padding, dilation)
    )
    places = np.arange(math.prod(shape)).reshape(shape)
    places = np.pad(places, [(0, 0), (0, 0), *((p, p) for p in padding)], constant_values=-1)
    spans = [(size - 1) * gap + 1 for size, gap in zip(kernel, dilation, strict=True)]
    windows = np.lib.stride_tricks.sliding_window_view(places, spans, range(2, 2 + axes))  # type: ignore[call-overload]
    windows = windows[(..., *(slice(None, None, every) for every in (*stride, *dilation)))]
    return windows.reshape(*windows.shape[: 2 + axes], -1)


def _read(x: Term, places: View, padding: float = 0) -> Term:
    return x.moved(np.where(places < 0, x.writer.term(padding).ids, x.ids.ravel()[places]))


def _by_group(array: View, groups: int) -> View:
    """[batch, channels, ...] as [groups, channels in a group, everything else]."""
    return array.swapaxes(0, 1).reshape(groups, array.shape[1] // groups, -1)


def _columns(windows: View, groups: int) -> View:
    """Windows as [groups, channels in a group × window, batch × result]."""
    ordered = np.moveaxis(windows, (1, -1), (0, 1))
    return ordered.reshape(groups, windows.shape[1] // groups * windows.shape[-1], -1)


def _filters(weight: Term, groups: int) -> View:
    return weight.ids.reshape(groups, weight.shape[0] // groups, -1)


def _gathered(x: Term, weight: Term, windows: View, groups: int) -> Term:
    """Each window of `x` times the filters: a convolution, and a transposed one's gradient."""
    product = x.moved(_filters(weight, groups)).matmul(_read(x, _columns(windows, groups)))
    return x.moved(product.ids.reshape(-1, x.shape[0], *windows.shape[2:-1]).swapaxes(0, 1))


def _scattered(x: Term, weight: Term, windows: View, groups: int, shape: Sizes) -> Term:
    """The transpose of `_gathered`."""
    filters = x.moved(_filters(weight, groups).swapaxes(1, 2))
    shares = filters.matmul(x.moved(_by_group(x.ids, groups)))
    return shares.summed_into(_columns(windows, groups), shape)


@rule("convolution")
def convolution(
    x: Term,
    weight: Term,
    bias: Term | None,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    transposed: bool,
    extra: Sizes,
    groups: int,
) -> Term:
    window = (weight.shape[2:], stride, padding, dilation)
    if transposed:
        sizes, kernel = np.subtract(x.shape[2:], 1), np.subtract(weight.shape[2:], 1)
        space = sizes * stride + kernel * dilation - np.multiply(padding, 2) + extra + 1
        shape = (x.shape[0], weight.shape[1] * groups, *space.tolist())
        y = _scattered(x, weight, _under(x, _windows(shape, *window)), groups, shape)
    else:
        y = _gathered(x, weight, _windows(x.shape, *window), groups)
    return y + (0 if bias is None else bias[(..., *[None] * (x.ids.ndim - 2))])


@rule("convolution_backward")
def convolution_backward(
    grad: Term,
    x: Term,
    weight: Term,
    _: Any,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    transposed: bool,
    extra: Sizes,
    groups: int,
    wanted: Any,
) -> tuple[Term, Term, Term]:
    large, small = (grad, x) if transposed else (x, grad)
    windows = _under(small, _windows(large.shape, weight.shape[2:], stride, padding, dilation))
    seen = _read(large, _columns(windows, groups).swapaxes(1, 2))
    to_weight = x.moved(_by_group(small.ids, groups)).matmul(seen)
    if transposed:
        to_x = _gathered(grad, weight, windows, groups)
    else:
        to_x = _scattered(grad, weight, windows, groups, x.shape)
    to_bias = x.moved(_by_group(grad.ids, 1)[0]).sum(-1)
    return to_x, x.moved(to_weight.ids.reshape(weight.shape)), to_bias


def _under(small: Term, windows: View) -> View:
    """One window for each place of `small`; output padding can leave room for more."""
    return windows[tuple(map(slice, windows.shape[:2] + small.shape[2:]))]


def _pools(
    x: Term, kernel: Sizes, stride: Sizes, padding: Any, dilation: Any, ceil_mode: bool
) -> View:
    if ceil_mode:
        raise NotFusable("the generator lacks pooling with ceil_mode")
    planes = (1, math.prod(x.shape[:-2]), *x.shape[-2:])
    windows = _windows(planes, kernel, stride, padding, dilation)
    return windows.reshape(*x.shape[:-2], *windows.shape[2:])


@rule("max_pool2d_with_indices")
def max_pool(
    x: Term,
    kernel: Sizes,
    stride: Sizes = (),
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
) -> tuple[Term, Term]:
    windows = _pools(x, kernel, stride, padding, dilation, ceil_mode)
    seen = _read(x, windows, -math.inf)
    best = argmax(seen, -1, keepdim=True).equals(np.arange(windows.shape[-1]))
    return seen.amax(-1), best.where(_within_plane(x, windows), 0).sum(-1)


@rule("max_pool2d_with_indices_backward")
def max_pool_backward(
    grad: Term,
    x: Term,
    kernel: Sizes,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    ceil_mode: bool,
    best: Term,
) -> Term:
    windows = _pools(x, kernel, stride, padding, dilation, ceil_mode)
    shares = best[..., None].equals(_within_plane(x, windows)).where(grad[..., None], 0)
    return shares.summed_into(windows, x.shape)


def _within_plane(x: Term, windows: View) -> View:
    return windows % math.prod(x.shape[-2:])


def _averaging(
    x: Term,
    kernel: Sizes,
    stride: Sizes = (),
    padding: Any = 0,
    ceil_mode: bool = False,
    count_padding: bool = True,
    divisor: int | None = None,
) -> tuple[View, Any]:
    """The windows, and what each sum is divided by."""
    windows = _pools(x, kernel, stride, padding, 1, ceil_mode)
    return windows, divisor or (windows.shape[-1] if count_padding else (windows >= 0).sum(-1))


@rule("avg_pool2d")
def average_pool(x: Term, *settings: Any) -> Term:
    windows, divisor = _averaging(x, *settings)
    return _read(x, windows).sum(-1) / divisor


@rule("avg_pool2d_backward")
def average_pool_backward(grad: Term, x: Term, *settings: Any) -> Term:
    windows, divisor = _averaging(x, *settings)
    shares = np.broadcast_to((grad / divisor).ids[..., None], windows.shape)
    return x.moved(shares).summed_into(windows, x.shape)


def _copying_backward(name: str, grad: Term, shape: Sizes, *settings: Any) -> Term:
    """The gradient of an operation that only copies: running it on places says what went where."""
    places = torch.arange(math.prod(shape), dtype=torch.float64).view(*shape)
    return grad.summed_into(getattr(torch.ops.aten, name)(places, *settings).long().numpy(), shape)


def _padding_backward(name: str) -> Rule:
    return lambda grad, x, padding: _copying_backward(name, grad, x.shape, padding)


def _upsampling_backward(name: str) -> Rule:
    return lambda grad, size, shape, *scales: _copying_backward(name, grad, shape, size, *scales)


for _axes in ("1d", "2d", "3d"):
    for _name in (f"reflection_pad{_axes}", f"replication_pad{_axes}"):
        RULES[f"{_name}_backward"] = _padding_backward(_name)
    RULES[f"upsample_nearest{_axes}_backward"] = _upsampling_backward(f"upsample_nearest{_axes}")

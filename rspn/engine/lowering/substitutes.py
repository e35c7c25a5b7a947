"""Functions that a trace replaces, since PyTorch's own read values or have opaque gradients."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from rspn.errors import NotFusable


def _one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    if num_classes < 0:
        raise NotFusable("A step cannot be traced: one_hot needs num_classes.")
    return (tensor[..., None] == torch.arange(num_classes)).long()


def _attention(*args: Any, **kwargs: Any) -> Tensor:
    with sdpa_kernel(SDPBackend.MATH):
        return functional.scaled_dot_product_attention(*args, **kwargs)


def _bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    pairs = input1[..., :, None] * input2[..., None, :]
    return functional.linear(pairs.flatten(-2), weight.flatten(1), bias)


def _distances(x1: Tensor, x2: Tensor, p: float = 2, compute_mode: str = "") -> Tensor:
    return torch.linalg.vector_norm(x1[..., :, None, :] - x2[..., None, :, :], p, -1)


def _weight_norm(v: Tensor, g: Tensor, dim: int = 0) -> Tensor:
    return v * (g / torch.norm_except_dim(v, 2, dim))


SUBSTITUTES: dict[Any, Callable[..., Tensor]] = {
    functional.one_hot: _one_hot,
    functional.scaled_dot_product_attention: _attention,
    functional.bilinear: _bilinear,
    torch.cdist: _distances,
    torch._weight_norm: _weight_norm,
}

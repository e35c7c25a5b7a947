"""Functions that a trace replaces, since PyTorch's own read values or have opaque gradients."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode

from rspn.engine.conditional import guard_opener
from rspn.engine.internals import (
    HigherOrderOperator,
    assert_async,
    is_all_true,
    keep_cond_uncompiled,
    pytree,
    weight_norm,
)
from rspn.errors import NotFusable


def _one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    if num_classes < 0:
        raise NotFusable("A step cannot be traced: one_hot needs num_classes.")
    assert_async(((tensor >= 0) & (tensor < num_classes)).all(), "a class is out of range")
    return (tensor[..., None] == torch.arange(num_classes)).long()


def _in_plain_operations(attention: Callable[..., Any]) -> Callable[..., Any]:
    def run(*args: Any, **kwargs: Any) -> Any:
        with sdpa_kernel(SDPBackend.MATH):
            return attention(*args, **kwargs)

    return run


def _bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    pairs = input1[..., :, None] * input2[..., None, :]
    return functional.linear(pairs.flatten(-2), weight.flatten(1), bias)


def _distances(x1: Tensor, x2: Tensor, p: float = 2, compute_mode: str = "") -> Tensor:
    return torch.linalg.vector_norm(x1[..., :, None, :] - x2[..., None, :, :], p, -1)


def _weight_norm(v: Tensor, g: Tensor, dim: int = 0) -> Tensor:
    return v * (g / torch.norm_except_dim(v, 2, dim))


def _batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """With the running statistics updated in the open, so that a scan can carry them."""
    if training and running_mean is not None and running_var is not None:
        others = [0, *range(2, input.ndim)]
        with torch.no_grad():
            running_mean.lerp_(input.mean(others), momentum)
            running_var.lerp_(input.var(others), momentum)
        running_mean = running_var = None
    return functional.batch_norm(
        input, running_mean, running_var, weight, bias, training, momentum, eps
    )


MOST_SQUARINGS = 12


def _matrix_exp(input: Tensor) -> Tensor:
    """Taylor's series of the matrix halved to a norm of at most 1, squared as often."""
    norm = input.detach().abs().sum(-2, keepdim=True).amax(-1, keepdim=True)
    assert_async((norm <= 2**MOST_SQUARINGS).all(), "matrix_exp meets a very large matrix")
    small = input * math.prod(1 - (norm > 2**turn).to(norm) / 2 for turn in range(MOST_SQUARINGS))
    total = identity = torch.eye(input.shape[-1], dtype=input.dtype)
    for power in range(10 if norm.dtype == torch.float32 else 18, 0, -1):
        total = identity + small @ total / power
    for turn in range(MOST_SQUARINGS):
        total = total @ torch.where(norm > 2**turn, total, identity)
    return total


def _without_mkldnn(layers: Callable[..., Any]) -> Callable[..., Any]:
    """PyTorch's recurrent layers are then plain operations."""

    def run(*args: Any, **kwargs: Any) -> Any:
        mkldnn: Any = torch.backends.mkldnn
        enabled, mkldnn.enabled = mkldnn.enabled, False
        try:
            return layers(*args, **kwargs)
        finally:
            mkldnn.enabled = enabled

    return run


def _cond(holds: Tensor, if_so: Callable[..., Any], if_not: Callable[..., Any], given: Any) -> Any:
    """Both branches, each of which passes on a gradient only if it is the one taken."""
    holds, (operands, layout) = holds.reshape(1) != 0, pytree.tree_flatten(given)
    results = []
    for taken, branch in ((holds, if_so), (~holds, if_not)):
        # Ones stand in for operands that the branch may not be able to take.
        own = [x.where(taken[0], 1) if x.is_floating_point() else x for x in operands]
        with (guard_opener.get() or nullcontext)(taken):
            results.append(branch(*pytree.tree_unflatten(own, layout)))
    return pytree.tree_map(lambda a, b: torch.where(holds[0], a, b), *results)


SUBSTITUTES: dict[Any, Callable[..., Any]] = {
    functional.one_hot: _one_hot,
    **{
        attention: _in_plain_operations(attention)
        for attention in (
            functional.scaled_dot_product_attention,
            functional.multi_head_attention_forward,
        )
    },
    functional.batch_norm: _batch_norm,
    functional.bilinear: _bilinear,
    torch.cdist: _distances,
    weight_norm: _weight_norm,
    torch.lstm: _without_mkldnn(torch.lstm),
    **dict.fromkeys([torch.matrix_exp, torch.linalg.matrix_exp, Tensor.matrix_exp], _matrix_exp),
}


_UNCHECKED: dict[Any, Callable[..., Any]] = {
    is_all_true: lambda valid: True,
    torch.linalg.cholesky: lambda *args, **kwargs: torch.linalg.cholesky_ex(*args, **kwargs).L,
}


class Substituting(TorchFunctionMode):
    """Within it, each of SUBSTITUTES takes its function's place.

    Unless it `checks`, distributions and Cholesky take whatever a random probe gives them.
    """

    def __init__(self, checks: bool = False) -> None:
        super().__init__()
        self._substitutes = SUBSTITUTES if checks else SUBSTITUTES | _UNCHECKED

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.ops.higher_order.cond:
            with self:
                return _cond(*args)
        if isinstance(func, HigherOrderOperator):
            raise NotFusable(f"A step cannot be traced: the generator lacks {func.name()}.")
        return self._substitutes.get(func, func)(*args, **(kwargs or {}))


keep_cond_uncompiled(under=Substituting)

"""Splitting a large weight matrix on every call, for little more than the copying."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from rspn.engine.internals import is_batched
from rspn.engine.kernel.workspace import SMALLEST_KEPT, lease


def split_columns(matrix: Tensor, widths: list[int]) -> Sequence[Tensor]:
    """As `matrix.split(widths, 1)`, but each part is contiguous."""
    if matrix.is_cpu and matrix.nbytes >= SMALLEST_KEPT and type(matrix) is torch.nn.Parameter:
        return _Split.apply(matrix, widths)
    return [part.contiguous() for part in matrix.split(widths, 1)]


class _Split(torch.autograd.Function):
    """Both ways it writes to leased memory, since fresh pages cost several times the copy."""

    @staticmethod
    def forward(ctx: Any, matrix: Tensor, widths: list[int]) -> tuple[Tensor, ...]:
        parts = matrix.split(widths, 1)
        return tuple(_leased(part, part.shape[1]).copy_(part) for part in parts)

    @staticmethod
    def backward(ctx: Any, *parts: Tensor) -> tuple[Tensor, None]:
        if torch.is_grad_enabled() or any(map(is_batched, parts)):
            return torch.cat(parts, 1), None
        whole = _leased(parts[0], sum(part.shape[1] for part in parts))
        return torch.cat(parts, 1, out=whole), None


def _leased(like: Tensor, width: int) -> Tensor:
    return lease(len(like) * width, like.dtype).view(len(like), width).detach()

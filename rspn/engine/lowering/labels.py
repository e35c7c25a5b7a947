"""Losses on labels. PyTorch's own forms let stray labels pass, or spend time importing SymPy."""

import torch
from torch import Tensor

from rspn.engine.internals import assert_async
from rspn.engine.lowering.compositions import composition

NONE, MEAN = 0, 1
"""ATen's numbers for reductions. The third is the sum."""
LOWEST_LOG = -100
"""As in PyTorch, a sure and wrong answer costs this much, and not infinity."""


@composition("nll_loss_forward")
def label_loss(
    scores: Tensor, labels: Tensor, weight: Tensor | None, reduction: int, ignored: int
) -> tuple[Tensor, Tensor]:
    is_known = (labels == ignored) | ((labels >= 0) & (labels < scores.shape[-1]))
    assert_async(is_known.all(), "a label is not among the classes")
    is_chosen, weights = _chosen(scores, labels, weight, ignored)
    losses, total = -(scores * weights).where(is_chosen, 0).sum(-1), weights.sum()
    if reduction == NONE:
        return losses, total
    return losses.sum() / total if reduction == MEAN else losses.sum(), total


@composition("nll_loss_backward")
def label_loss_backward(
    gradient: Tensor,
    scores: Tensor,
    labels: Tensor,
    weight: Tensor | None,
    reduction: int,
    ignored: int,
    total: Tensor,
) -> Tensor:
    is_chosen, weights = _chosen(scores, labels, weight, ignored)
    gradient = gradient / total if reduction == MEAN else gradient
    return (-gradient[..., None] * weights).where(is_chosen, 0)


@composition("binary_cross_entropy")
def binary_loss(
    chances: Tensor, labels: Tensor, weight: Tensor | None = None, reduction: int = MEAN
) -> Tensor:
    assert_async(((labels >= 0) & (labels <= 1)).all(), "a label is not from 0 to 1")
    yes, no = (logs.clamp_min(LOWEST_LOG) for logs in (chances.log(), (-chances).log1p()))
    losses = ((labels - 1) * no - labels * yes) * (1 if weight is None else weight)
    return losses if reduction == NONE else losses.mean() if reduction == MEAN else losses.sum()


def _chosen(
    scores: Tensor, labels: Tensor, weight: Tensor | None, ignored: int
) -> tuple[Tensor, Tensor]:
    """Whether each class is the label, and its weight if so."""
    classes = torch.arange(scores.shape[-1])
    is_chosen = labels[..., None] == classes.where(classes != ignored, -1 - abs(ignored))
    ones = is_chosen.to(scores.dtype)
    return is_chosen, ones if weight is None else ones * weight

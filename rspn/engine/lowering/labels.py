"""The loss on class labels. PyTorch's own form of it imports SymPy, which takes half a second."""

import torch
from torch import Tensor

from rspn.engine.lowering.compositions import composition

NONE, MEAN = 0, 1
"""ATen's numbers for reductions. The third is the sum."""


@composition("nll_loss_forward")
def label_loss(
    scores: Tensor, labels: Tensor, weight: Tensor | None, reduction: int, ignored: int
) -> tuple[Tensor, Tensor]:
    is_known = (labels == ignored) | ((labels >= 0) & (labels < scores.shape[-1]))
    torch._assert_async(is_known.all(), "a label is not among the classes")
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


def _chosen(
    scores: Tensor, labels: Tensor, weight: Tensor | None, ignored: int
) -> tuple[Tensor, Tensor]:
    """Whether each class is the label, and its weight if so."""
    classes = torch.arange(scores.shape[-1])
    is_chosen = labels[..., None] == classes.where(classes != ignored, -1 - abs(ignored))
    ones = is_chosen.to(scores.dtype)
    return is_chosen, ones if weight is None else ones * weight

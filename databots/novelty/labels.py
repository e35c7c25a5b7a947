"""An autoencoder for a row's categories, each rebuilt from the others."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import Parameter

from databots.novelty.columns import Array
from databots.novelty.mixture import same_group
from rspn.graph import Node, Vector, positive, register

_PRIORS = np.array([0.03, 0.3, 3, 30, 300])
"""Rows' worth of belief that a column does not depend on another. The best is chosen."""
_SLIPS = 0.01
"""The share of labels that may be wrong, and so should not weaken a rule."""
_UNSEEN = 0.02
"""Rows' worth of belief in a label that no other row has."""


@register("databots.labels")
class Labels(Node):
    """Each label's logit, given those of the other groups: bias + (link + linkᵀ) labels."""

    def __init__(self, sizes: Sequence[int]) -> None:
        self.sizes = [positive("A group's size", size) for size in sizes]
        super().__init__(output=Vector(sum(self.sizes)))

    def setup(self, labels: Vector) -> None:
        if labels.size != self.output.size:
            raise ValueError(f"It needs {self.output.size} numbers in labels.")
        self.bias = Parameter(torch.zeros(labels.size))
        if len(self.sizes) > 1:
            self.link = Parameter(torch.zeros(labels.size, labels.size))

    def step(self, labels: Tensor, state: None) -> tuple[Tensor, None]:
        if len(self.sizes) == 1:
            return self.bias.expand_as(labels), None
        links = (self.link + self.link.T) * (1 - same_group(self.sizes, labels))
        return self.bias + labels @ links, None


@torch.no_grad()
def fit_labels(node: Labels, labels: Tensor, categories: int) -> None:
    """Join the columns in the tree that best predicts each row from the others (Chow and Liu).

    The first `categories` groups end in a place for all the labels that were seen only once.
    """
    counts, edges = (labels.T @ labels).numpy(), np.cumsum([0, *node.sizes])
    groups = [slice(*ends) for ends in pairwise(edges)]
    usual = [_usual(counts.diagonal()[group], at < categories) for at, group in enumerate(groups)]
    best: dict[int, tuple[float, int, Array]] = {}
    node.bias.copy_(torch.tensor(np.log(np.concatenate(usual))))
    waiting, newest = list(range(1, len(groups))), 0
    while waiting:
        for child in waiting:
            gain, links = _links(counts[groups[newest], groups[child]], usual[child])
            if child not in best or gain > best[child][0]:
                best[child] = gain, newest, links
        newest = max(waiting, key=lambda child: best[child][0])
        waiting.remove(newest)
        _, parent, links = best[newest]
        node.link[groups[parent], groups[newest]] = torch.tensor(links)


def _usual(counts: Array, has_singles: bool) -> Array:
    others = np.maximum(counts - 1, 0) + _UNSEEN
    if has_singles:  # a few are slips, and many are the column's way
        others[-1] = _UNSEEN + counts[-1] * min(1, (10 * counts[-1] / counts.sum()) ** 2)
    return others / others.sum()


def _links(counts: Array, usual: Array) -> tuple[float, Array]:
    """The parent's help, and log p(label | parent) / p(label). No row vouches for itself."""
    slips = _SLIPS * counts.sum(1, keepdims=True) * usual
    others = np.maximum(counts - 1 - slips, 0) + _PRIORS[:, None, None] * usual
    held_out = others / (counts.sum(1)[:, None] + _PRIORS[:, None, None]) / usual
    gains = (np.log(_SLIPS + held_out) * counts).sum((1, 2))
    chosen = others[gains.argmax()]
    return float(gains.max()), np.log(chosen / chosen.sum(1, keepdims=True) / usual)

"""An autoencoder for a row's categories, each rebuilt from the others."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import Parameter

from databots.novelty.inputs import Inputs, Rows
from databots.novelty.mixture import same_group
from rspn.graph import Node, Vector, positive, register
from rspn.tables.columns import Array

_PRIORS = np.array([0.03, 0.3, 3, 30, 300])
"""Rows' worth of belief that a column does not depend on another. The best is chosen."""
_SLIPS = 0.04
"""The share of labels that may be wrong, and so should not weaken a rule."""
_UNSEEN = 0.02
"""Rows' worth of belief in a label that no other row has."""
_LIKE = 0.2
"""Rows' worth of belief that a rare label lends to one that is seen only once."""


@register("databots.labels")
class Labels(Node):
    """Each label's logit, given those of the other groups: bias + (link + linkᵀ) labels.

    The groups of `context` come after those of `sizes`. They are read, and not rebuilt.
    """

    def __init__(self, sizes: Sequence[int], context: Sequence[int] = ()) -> None:
        self.sizes, self.context = list(sizes), list(context)
        self.groups = [positive("A group's size", size) for size in (*sizes, *context)]
        super().__init__(output=Vector(sum(sizes)))

    def setup(self, labels: Vector) -> None:
        if labels.size != sum(self.groups):
            raise ValueError(f"It needs {sum(self.groups)} numbers in labels.")
        self.bias = Parameter(torch.zeros(sum(self.sizes)))
        if len(self.groups) > 1:
            self.link = Parameter(torch.zeros(labels.size, labels.size))

    def step(self, labels: Tensor, state: None) -> tuple[Tensor, None]:
        if len(self.groups) == 1:
            return self.bias.expand_as(labels), None
        links = (self.link + self.link.T) * (1 - same_group(self.groups, labels))
        return self.bias + labels @ links[:, : len(self.bias)], None


def support(inputs: Inputs, rows: Rows) -> Array:
    """For each label of `rows`, how many other rows show that it belongs in its column."""
    counts = torch.cat([rows.labels, rows.cycles], 1).sum(0).numpy()
    others, ends = np.maximum(counts - 1, 0), np.cumsum(inputs.sizes, dtype=int)
    for end, size in zip(ends[: len(inputs.categories)], inputs.sizes, strict=False):
        # A few labels seen once are slips. Many, or some beside other rare ones, are usual.
        singles, rare = counts[end - 1], np.sum(counts[end - size : end - 1] < 5)
        many = min(1, 10 * max(0, singles - 2) / len(rows.x)) ** 2
        others[end - 1] = max(singles * many, min(singles, _LIKE * rare))
    others += _UNSEEN
    gaps = (1 - rows.given).sum(0).numpy()[inputs.marked]
    for end, own in zip(ends[len(inputs.categories) :], gaps, strict=True):
        # Gaps that are strewn over many columns are the table's way, though each column has few.
        strewn = gaps[gaps <= 4 * own].sum()
        others[end - 1] = max(own - 1, strewn - 3, _UNSEEN / 100)
    return others


def is_sound(rows: Rows, others: Array) -> Array:
    """By label, 0 if it may be a slip, and so must not learn to excuse its own row."""
    counts = torch.cat([rows.labels, rows.cycles], 1).sum(0).numpy()
    return np.where((others >= 1) & (counts > 1), 1.0, 0.0)


@torch.no_grad()
def fit_labels(node: Labels, rows: Rows, others: Array) -> None:
    """Join the columns in the tree that best predicts each row from the others (Chow and Liu)."""
    labels = torch.cat([rows.labels, rows.cycles], 1).numpy() * is_sound(rows, others)
    counts, edges = labels.T @ labels, np.cumsum([0, *node.groups])
    groups = [slice(*ends) for ends in pairwise(edges)]
    usual = [others[group] / others[group].sum() for group in groups]
    best: dict[int, tuple[float, int, Array]] = {}
    node.bias.copy_(torch.tensor(np.log(np.concatenate(usual)[: len(node.bias)])))
    waiting, newest = list(range(1, len(groups))), 0
    while waiting:
        for child in waiting:
            gain, links = _links(counts[groups[newest], groups[child]])
            if child not in best or gain > best[child][0]:
                best[child] = gain, newest, links
        newest = max(waiting, key=lambda child: best[child][0])
        waiting.remove(newest)
        _, parent, links = best[newest]
        node.link[groups[parent], groups[newest]] = torch.tensor(links)


def _links(counts: Array) -> tuple[float, Array]:
    """The parent's help, and log p(label | parent) / p(label). No row vouches for itself."""
    usual = np.maximum(counts.sum(0) - 1, 0) + _UNSEEN
    usual /= usual.sum()
    slips = _SLIPS * counts.sum(1, keepdims=True) * usual
    others = np.maximum(counts - 1 - slips - np.sqrt(slips), 0) + _PRIORS[:, None, None] * usual
    held_out = others / others.sum(2, keepdims=True) / usual
    gains = (np.log(_SLIPS + held_out) * counts).sum((1, 2))
    links = np.log(held_out[gains.argmax()])
    return float(gains.max()), links * counts.any(0)

"""A mixture for a wide table, with a block-diagonal covariance so that its cost stays linear."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from databots.novelty.mixture import Mixture
from rspn.graph import Node, Vector, register

WIDEST = 200
"""The most numbers that share a covariance, whose factorisation costs the cube of their count."""


@register("databots.blocks")
class Blocks(Node):
    """A Mixture of one part for each block of numbers, with the same ports as a single one.

    `order` lists the numbers block by block. The blocks are independent, given the labels.
    """

    parts = 1

    def __init__(self, order: Sequence[int], sizes: Sequence[int] = (), fills: int = 1) -> None:
        super().__init__()
        blocks = np.array_split(order, math.ceil(len(order) / WIDEST))
        self.columns = [block.tolist() for block in blocks]
        self.back = np.argsort(order).tolist()
        self.mixtures: Any = torch.nn.ModuleList(Mixture(1, sizes, fills) for _ in blocks)

    def setup(self, x: Vector, given: Vector, labels: Vector = None) -> None:  # type: ignore[assignment]
        if not x.size == given.size == len(self.back):
            raise ValueError(f"It needs {len(self.back)} numbers in x and in given.")
        for columns, mixture in self.blocks():
            mixture.setup(Vector(len(columns)), Vector(len(columns)), labels)
        self.output = {"surprise": Vector(x.size), "rebuilt": Vector(x.size), "error": Vector(1)}
        if labels:
            self.output["gain"] = Vector(labels.size)

    def blocks(self) -> list[tuple[list[int], Mixture]]:
        return list(zip(self.columns, self.mixtures, strict=True))

    @contextmanager
    def sparing(self, given: Tensor) -> Iterator[None]:
        with ExitStack() as stack:
            for columns, mixture in self.blocks():
                stack.enter_context(mixture.sparing(given[:, columns]))
            yield

    def stretch(self, x: Tensor) -> Tensor:
        return self._joined([mixture.stretch(x[:, own]) for own, mixture in self.blocks()])

    def step(self, inputs: Any, state: None) -> tuple[dict[str, Tensor], None]:
        x, given, labels = inputs
        each = [m.step((x[:, own], given[:, own], labels), None)[0] for own, m in self.blocks()]
        outputs = {port: self._joined([b[port] for b in each]) for port in ("surprise", "rebuilt")}
        # The blocks' distances add up, and so do the logs of their likelihoods.
        distances = torch.cat([block["error"] for block in each], 1).exp() - 1
        outputs["error"] = (1 + distances.sum(1, keepdim=True)).log()
        if labels is not None:
            outputs["gain"] = torch.stack([block["gain"] for block in each]).sum(0)
        return outputs, None

    def _joined(self, blocks: list[Tensor]) -> Tensor:
        return torch.cat(blocks, 1)[:, self.back]


def related_order(x: Tensor) -> list[int]:
    """The columns as Prim's algorithm joins them by correlation, so related ones lie together."""
    z = x[:1000].clamp(-3, 3).float()
    likeness = z.T.corrcoef().abs_().nan_to_num_().numpy()
    order, nearest = [0], likeness[0].copy()
    waiting = np.ones(len(nearest), bool)
    for _ in range(len(nearest) - 1):
        waiting[order[-1]] = False
        order.append(int(np.where(waiting, nearest, -1).argmax()))
        np.maximum(nearest, likeness[order[-1]], out=nearest)
    return order

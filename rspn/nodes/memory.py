"""What the machine memories share: actions that are soft or exact, and a capacity that grows."""

from typing import Any

import torch
from torch import Tensor

from rspn.graph import Node
from rspn.nodes.one_hot import highest

SMALLEST_CAPACITY = 16
NO_MATCH = -1e30
"""The logit of an empty place. It is finite, so that a softmax over nothing else is too."""


class Memory(Node):
    """A node whose actions blend from soft (`hardness` 0) to exact (`hardness` 1).

    Hardness is a buffer, so it is saved with the weights and changing it compiles nothing.

    Args:
        output: As for `rspn.Node`.
        state: As for `rspn.Node`.
        exact: Start at a hardness of 1.
    """

    hardness: Tensor

    def __init__(self, output: Any = None, state: Any = None, exact: bool = False) -> None:
        super().__init__(output, state)
        self.register_buffer("hardness", torch.tensor(float(exact)))

    @property
    def exact(self) -> bool:
        """Whether it takes the likeliest action alone. Set it to switch a trained node."""
        return bool(self.hardness == 1)

    @exact.setter
    def exact(self, exact: bool) -> None:
        self.hardness.fill_(float(exact))

    def choose(self, logits: Tensor) -> Tensor:
        """Weigh actions that exclude each other.

        Args:
            logits: [..., actions].

        Returns:
            Their softmax or, when exact, 1 for the first largest.
        """
        return self.harden(logits.softmax(-1), highest(logits))

    def gate(self, logits: Tensor) -> Tensor:
        """Weigh actions that are each taken or not.

        Args:
            logits: Of any shape.

        Returns:
            Their sigmoid or, when exact, 1 where they are above 0.
        """
        return self.harden(logits.sigmoid(), (logits > 0).to(logits.dtype))

    def harden(self, soft: Tensor, hard: Tensor) -> Tensor:
        """Blend a soft and an exact choice by the hardness.

        Args:
            soft: Of any shape.
            hard: Of the same shape.

        Returns:
            The blend. Its gradient is that of `soft`, so exact actions still learn.
        """
        fixed = soft.detach()
        return (1 - self.hardness) * fixed + self.hardness * hard + (soft - fixed)


def capacity_for(items: int) -> int:
    """Round up to a power of two, since each capacity is a kernel of its own."""
    return max(SMALLEST_CAPACITY, 1 << (items - 1).bit_length())


def rows_in_use(cells: Tensor) -> int:
    """The count of rows in [batch, rows, width] up to the last one that holds anything."""
    used = cells.detach().ne(0).any(2).any(0).nonzero()
    return int(used[-1]) + 1 if len(used) else 0


def with_room(cells: Tensor, fixed: int | None, steps: int, least: int = 0) -> Tensor:
    """[batch, rows, width] with its `fixed` rows, or with none, enough to gain one a step."""
    return with_rows(cells, fixed or capacity_for(max(rows_in_use(cells) + steps, least)))


def with_rows(cells: Tensor, rows: int) -> Tensor:
    """Cut or zero-pad [batch, rows, width] at its far end."""
    extra = rows - cells.shape[1]
    return torch.nn.functional.pad(cells, (0, 0, 0, extra)) if extra else cells


def pushed_on(cells: Tensor, row: Tensor) -> Tensor:
    """[batch, rows, width] with `row` [batch, width] first, and without its last row."""
    return torch.cat([row[:, None], cells[:, :-1]], 1)


def popped_from(cells: Tensor) -> Tensor:
    """[batch, rows, width] without its first row, and with zeros last."""
    return torch.cat([cells[:, 1:], torch.zeros_like(cells[:, :1])], 1)

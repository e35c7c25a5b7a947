"""Last in, first out."""

from typing import Any

import torch
from torch import Tensor

from rspn.graph import Grid, Vector, positive, register
from rspn.nodes.arguments import check_size, optional_size
from rspn.nodes.memory import SMALLEST_CAPACITY, Memory, popped_from, pushed_on, with_room

GAIN = 4.0
"""A call stack's actions learn this much faster, to settle before the rest of the net does."""
FIRST_KEEP, SHAKE = 2.8, 1.5


@register("stack")
class Stack(Memory):
    """A stack that learns when to push, pop or keep, and what to push (Joulin and Mikolov, 2015).

        push, pop, keep = softmax(A x + a);  v = tanh(B x + b)
        s[i] ← push s[i − 1] + pop s[i + 1] + keep s[i],  with s[−1] = v

    The output is [batch, show × width], and an empty place reads as zeros.

    Args:
        depth: The most items. A push on a full stack drops the bottom one. With None, it grows and
            is never full.
        width: The numbers in one item.
        show: How many items at the top are shown.
        exact: Take the likeliest action alone, instead of a blend of all.
    """

    def __init__(
        self, depth: int | None = None, width: int = 8, show: int = 1, exact: bool = False
    ) -> None:
        self.depth = optional_size("depth", depth)
        self.width, self.show = positive("width", width), positive("show", show)
        if depth is not None and show > depth:
            raise ValueError(f"A stack of depth {depth} cannot show {show} items.")
        super().__init__(Vector(show * width), Grid(depth or SMALLEST_CAPACITY, width), exact)

    def setup(self, x: Vector) -> None:
        self.action = torch.nn.Linear(x.size, 3)
        self.value = torch.nn.Linear(x.size, self.width)

    def make_room(self, items: Tensor, steps: int) -> Tensor:
        return with_room(items, self.depth, steps, self.show)

    def step(self, x: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
        items = self._after(self.choose(self.action(x)), x, items)
        return items[:, : self.show].flatten(1), items

    def _after(self, actions: Tensor, x: Tensor, items: Tensor) -> Tensor:
        push, pop, keep = actions[:, :, None, None].unbind(1)
        pushed = pushed_on(items, self.value(x).tanh())
        return push * pushed + pop * popped_from(items) + keep * items


@register("call_stack")
class CallStack(Stack):
    """A stack for nested input: `control` decides when x is put aside, and when it comes back.

        push, pop, keep = softmax(4 (A control + a));  y = pop s[0];  then s changes as in a Stack

    The output is the popped item, or zeros, [batch, width]. At first it nearly always keeps.
    With 3 numbers at the port `noise`, training hardens it another way: the actions stay soft, and
    1.5 × hardness × noise joins their logits, so that only a firm choice can be relied on.

    Args:
        depth: The most items. With None, it grows and is never full.
        width: The numbers in one item.
        exact: Take the likeliest action alone, instead of a blend of all.
    """

    def __init__(self, depth: int | None = None, width: int = 8, exact: bool = False) -> None:
        super().__init__(depth, width, exact=exact)

    def setup(self, x: Vector, control: Vector, noise: Vector | None = None) -> None:  # type: ignore[override]
        check_size("noise", noise, 3)
        self.action = torch.nn.Linear(control.size, 3)
        self.value = torch.nn.Linear(x.size, self.width)
        with torch.no_grad():
            self.action.weight.zero_()
            self.action.bias.copy_(torch.tensor([0.0, 0.0, FIRST_KEEP / GAIN]))

    def step(self, inputs: Any, items: Tensor) -> tuple[Tensor, Tensor]:
        x, control, noise = inputs
        logits = GAIN * self.action(control)
        if self.training and noise is not None:
            actions = (logits + SHAKE * self.hardness * noise).softmax(1)
        else:
            actions = self.choose(logits)
        return actions[:, 1:2] * items[:, 0], self._after(actions, x, items)

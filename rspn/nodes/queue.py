"""First in, first out."""

import torch
from torch import Tensor

from rspn.errors import WiringError
from rspn.graph import Grid, Vector, positive, register
from rspn.nodes.arguments import optional_size
from rspn.nodes.memory import SMALLEST_CAPACITY, Memory, popped_from, pushed_on, with_room


@register("queue")
class Queue(Memory):
    """A queue that learns when to pop its front, when to push at its back, and what to push.

        push, pop = σ(A x + a);  v = tanh(B x + b)
        q[i] ← pop q[i + 1] + (1 − pop) q[i];  then  q[i] ← q[i] + push (f[i − 1] − f[i]) [v, 1]

    f, the state's last column, is the chance that a place is filled, with f[−1] = 1. The output is
    [batch, show × width], and an empty place reads as zeros.

    Args:
        length: The most items. A full queue ignores a push. With None, it grows and is never full.
        width: The numbers in one item.
        show: How many items at the front are shown.
        exact: Take the likeliest action alone, instead of a blend of all.
        push_bias: Added to the first a for pushing.
        pop_bias: The same for popping. With 2 and −4, a new queue takes in everything and holds on
            to it.
    """

    def __init__(
        self,
        length: int | None = None,
        width: int = 8,
        show: int = 1,
        exact: bool = False,
        push_bias: float = 0.0,
        pop_bias: float = 0.0,
    ) -> None:
        self.length = optional_size("length", length)
        self.width, self.show = positive("width", width), positive("show", show)
        self.first_biases = [float(push_bias), float(pop_bias)]
        if length is not None and show > length:
            raise WiringError(f"A queue of length {length} cannot show {show} items.")
        super().__init__(Vector(show * width), Grid(length or SMALLEST_CAPACITY, width + 1), exact)

    def setup(self, x: Vector) -> None:
        self.action = torch.nn.Linear(x.size, 2)
        self.value = torch.nn.Linear(x.size, self.width)
        with torch.no_grad():
            self.action.bias.add_(torch.tensor(self.first_biases))

    def make_room(self, items: Tensor, steps: int) -> Tensor:
        return with_room(items, self.length, steps, self.show)

    def step(self, x: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
        push, pop = self.gate(self.action(x))[:, :, None, None].unbind(1)
        items = pop * popped_from(items) + (1 - pop) * items
        filled, one = items[:, :, -1:], torch.ones_like(x[:, :1])
        back = pushed_on(filled, one) - filled
        items = items + push * back * torch.cat([self.value(x).tanh(), one], 1)[:, None]
        return items[:, : self.show, :-1].flatten(1), items

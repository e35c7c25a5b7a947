"""Random access: by address, and by content."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from rspn.graph import Grid, Integer, Vector, positive, register
from rspn.nodes.arguments import above_zero, check_size, not_negative, optional_size
from rspn.nodes.memory import (
    NO_MATCH,
    SMALLEST_CAPACITY,
    Memory,
    capacity_for,
    pushed_on,
    with_room,
    with_rows,
)


class ArrayState(NamedTuple):
    cells: Any
    steps: Any


@register("array")
class Array(Memory):
    """Cells that are written and then read at an address, counted from 0.

        write = σ(C x + c);  v = tanh(B x + b);  near(p)[i] = max(0, 1 − |i − p|)
        a[i] ← a[i] + write near(write_at)[i] (v − a[i]);  y = Σ_i near(read_at)[i] a[i]

    Each address comes from its port or, with none connected, is a learned linear function of x. An
    address past an end means that end. The output is [batch, (2 reach + 1) × width], with zeros for
    blank cells and past the ends.

    Args:
        length: The number of cells. With None, there is one more on each step.
        width: The numbers in one cell.
        reach: How many cells on each side of `read_at` are also shown.
        exact: Write fully or not at all, and round the addresses, halves upward.
    """

    def __init__(
        self, length: int | None = None, width: int = 8, reach: int = 0, exact: bool = False
    ) -> None:
        self.length, self.width = optional_size("length", length), positive("width", width)
        self.reach = not_negative("reach", reach)
        state = ArrayState(Grid(length or SMALLEST_CAPACITY, width), Vector(1))
        super().__init__(Vector((2 * reach + 1) * width), state, exact)

    def setup(
        self,
        x: Vector,
        write_at: Vector | Integer | None = None,
        read_at: Vector | Integer | None = None,
    ) -> None:
        check_size("write_at", write_at, 1)
        check_size("read_at", read_at, 1)
        self.write = torch.nn.Linear(x.size, 1)
        self.value = torch.nn.Linear(x.size, self.width)
        self.write_at = None if write_at else _learned_address(x.size)
        self.read_at = None if read_at else _learned_address(x.size)

    def make_room(self, state: ArrayState, steps: int) -> ArrayState:
        rows = self.length or capacity_for(int(state.steps.detach().max()) + steps)
        return ArrayState(with_rows(state.cells, rows), state.steps)

    def step(self, inputs: tuple[Tensor, ...], state: ArrayState) -> tuple[Tensor, ArrayState]:
        x, write_at, read_at = inputs
        cells, steps = state.cells, state.steps.detach()
        last = steps if self.length is None else torch.full_like(steps, self.length - 1)
        places = torch.arange(cells.shape[1], dtype=x.dtype, device=x.device)[:, None]
        write_at = self.write_at(x) if self.write_at else write_at
        read_at = self.read_at(x) if self.read_at else read_at
        write = self.gate(self.write(x))[:, None] * self._near(write_at, last, places)
        cells = write * self.value(x).tanh()[:, None] + (1 - write) * cells
        seen = [
            (self._near(read_at, last, places - offset) * cells).sum(1)
            for offset in range(-self.reach, self.reach + 1)
        ]
        return torch.cat(seen, 1), ArrayState(cells, steps + 1)

    def _near(self, address: Tensor, last: Tensor, places: Tensor) -> Tensor:
        address = address.to(last.dtype).reshape(-1, 1).clamp_min(0).minimum(last)[:, None]
        nearest = places == (address.detach() + 0.5).floor()
        return self.harden((1 - (places - address).abs()).relu(), nearest.to(last.dtype))


def _learned_address(inputs: int) -> torch.nn.Linear:
    address = torch.nn.Linear(inputs, 1)
    torch.nn.init.ones_(address.bias)  # below 0 an address is clamped, and has no gradient
    return address


@register("content_array")
class ContentArray(Memory):
    """Values that are filed under keys, and found by the key nearest to a query.

        write = σ(C x + c);  k = tanh(K x + a);  v = tanh(B x + b);  q = tanh(Q x + d)
        (k, v, write) joins the entries;  y = Σ_i softmax_i(log write_i − sharpness |q − k_i|²) v_i

    The output is [batch, show × width]. Of equal keys the newest is found first, and with no entry
    left it reads zeros.

    Args:
        length: Keep what was written in this many latest steps. None keeps everything.
        width: The numbers in one value.
        key_width: The numbers in one key.
        show: How many of the best matches are shown.
        sharpness: How strongly a nearer key is preferred.
        exact: Take the likeliest action alone, instead of a blend of all.
    """

    def __init__(
        self,
        length: int | None = None,
        width: int = 8,
        key_width: int = 8,
        show: int = 1,
        sharpness: float = 1.0,
        exact: bool = False,
    ) -> None:
        self.length, self.width = optional_size("length", length), positive("width", width)
        self.key_width, self.show = positive("key_width", key_width), positive("show", show)
        self.sharpness = above_zero("sharpness", sharpness)
        entries = Grid(length or SMALLEST_CAPACITY, key_width + width + 1)
        super().__init__(Vector(show * width), entries, exact)

    def setup(self, x: Vector) -> None:
        self.write = torch.nn.Linear(x.size, 1)
        self.key = torch.nn.Linear(x.size, self.key_width)
        self.value = torch.nn.Linear(x.size, self.width)
        self.query = torch.nn.Linear(x.size, self.key_width)

    def make_room(self, entries: Tensor, steps: int) -> Tensor:
        return with_room(entries, self.length, steps)

    def step(self, x: Tensor, entries: Tensor) -> tuple[Tensor, Tensor]:
        entry = [self.key(x).tanh(), self.value(x).tanh(), self.gate(self.write(x))]
        entries = pushed_on(entries, torch.cat(entry, 1))
        keys, values, written = entries.split([self.key_width, self.width, 1], 2)
        distance = (keys - self.query(x).tanh()[:, None]).square().sum(2)
        available = written[:, :, 0] > 1e-12
        match = written[:, :, 0].clamp_min(1e-12).log() - self.sharpness * distance
        places, seen = torch.arange(entries.shape[1], device=x.device), []
        for _ in range(self.show):
            logits = torch.where(available, match, NO_MATCH)
            seen.append(((self.choose(logits) * available)[:, :, None] * values).sum(1))
            available = available & (places != logits.argmax(1, keepdim=True))
        return torch.cat(seen, 1), entries

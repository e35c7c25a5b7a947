"""Tapes: one without ends, and a ring whose head can jump by the input's length."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from rspn.graph import Grid, Vector, positive, register
from rspn.nodes.arguments import check_size, not_negative, optional_size
from rspn.nodes.memory import (
    SMALLEST_CAPACITY,
    Memory,
    capacity_for,
    popped_from,
    pushed_on,
    rows_in_use,
    with_rows,
)
from rspn.nodes.turmite import Turmite


@register("tape")
class Tape(Turmite):
    """A Turing machine's tape: the head may write its cell, and then stays or moves by one.

        write = σ(C x + c);  v = tanh(B x + b);  stay, left, right = softmax(A x + a)
        t[0] ← write v + (1 − write) t[0];  then  t[i] ← stay t[i] + left t[i − 1] + right t[i + 1]

    The state is [batch, length, width] with the head at length // 2. The output is the cells around
    the head, left to right, [batch, (2 reach + 1) × width]. Blank cells are zeros.

    Args:
        length: The cells in a tape that is a ring. With None, it grows and has no end.
        width: The numbers in one cell.
        reach: How many cells on each side of the head are also shown.
        exact: Take the likeliest action alone, instead of a blend of all.
    """

    def __init__(
        self, length: int | None = None, width: int = 8, reach: int = 0, exact: bool = False
    ) -> None:
        super().__init__(optional_size("length", length), width, reach, dimensions=1, exact=exact)

    @property
    def length(self) -> int | None:
        """The cells in the ring, or None. It may be changed on a trained node."""
        return self.size

    @length.setter
    def length(self, length: int | None) -> None:
        self.size = length


class FoldedTape(NamedTuple):
    """A ring of 3n cells as three runs of n, so that a jump only swaps runs."""

    here: Any
    """The head's cell and those to its right, [batch, length, width]."""
    ahead: Any
    behind: Any
    inside: Any
    """1 for each of the n places in use, [batch, length, 1]."""


@register("jump_tape")
class JumpTape(Memory):
    """A tape that can also jump by the input's length, n (Delétang et al., 2023).

    The port `counting` is above 0.5 on each step of the input, and n is their count so far. The
    tape is a ring of 3n cells: a counted step first adds three blank ones, n to the head's left.

        write = σ(C x + c);  v = tanh(B x + b);  m = softmax(A x + a)
        t[0] ← write v + (1 − write) t[0];  then  t[i] ← Σ_k m_k t[i + (0, −1, 1, −n, n)_k]

    The output is as a Tape's. Before the first counted step there is no cell, and it reads zeros.

    Args:
        length: The largest n, where counting stops. With None, it grows.
        width: The numbers in one cell.
        reach: How many cells on each side of the head are also shown.
        exact: Take the likeliest action alone, instead of a blend of all.
    """

    def __init__(
        self, length: int | None = None, width: int = 8, reach: int = 0, exact: bool = False
    ) -> None:
        self.length, self.width = optional_size("length", length), positive("width", width)
        self.reach, rows = not_negative("reach", reach), length or SMALLEST_CAPACITY
        run = Grid(rows, width)
        state = FoldedTape(run, run, run, Grid(rows, 1))
        super().__init__(Vector((2 * reach + 1) * width), state, exact)

    def setup(self, x: Vector, counting: Vector) -> None:
        check_size("counting", counting, 1)
        self.action = torch.nn.Linear(x.size, 5)
        self.write = torch.nn.Linear(x.size, 1)
        self.value = torch.nn.Linear(x.size, self.width)

    def make_room(self, tape: FoldedTape, steps: int) -> FoldedTape:
        rows = self.length or capacity_for(rows_in_use(tape.inside) + steps)
        return FoldedTape(*(with_rows(part, rows) for part in tape))

    def step(self, inputs: tuple[Tensor, Tensor], tape: FoldedTape) -> tuple[Tensor, FoldedTape]:
        x, counting = inputs
        here, ahead, behind, inside = _grown(tape, counting)
        write = self.gate(self.write(x)) * inside[:, 0]
        written = write * self.value(x).tanh() + (1 - write) * here[:, 0]
        runs = [torch.cat([written[:, None], here[:, 1:]], 1), ahead, behind]
        last = inside - popped_from(inside)
        stay, left, right, back, on = self.choose(self.action(x))[:, :, None, None].unbind(1)
        lefts, rights = _moved_left(runs, last), _moved_right(runs, last)
        runs = [
            stay * runs[i]
            + left * lefts[i]
            + right * rights[i]
            + back * runs[i - 1]
            + on * runs[i - 2]
            for i in range(3)
        ]
        seen, lefts, rights = [runs[0][:, 0]], runs, runs
        for _ in range(self.reach):
            lefts, rights = _moved_left(lefts, last), _moved_right(rights, last)
            seen = [lefts[0][:, 0], *seen, rights[0][:, 0]]
        return torch.cat(seen, 1), FoldedTape._make([*runs, inside])


def _grown(tape: FoldedTape, counting: Tensor) -> FoldedTape:
    here, ahead, behind, inside = tape
    inside = inside.detach()
    grows = (counting[:, :, None] > 0.5) & (inside[:, -1:] < 0.5)
    wider = torch.where(grows, pushed_on(inside, torch.ones_like(counting)), inside)
    return FoldedTape(
        here + (wider - inside) * ahead[:, :1],
        torch.where(grows, popped_from(ahead), ahead),
        torch.where(grows, pushed_on(behind, torch.zeros_like(behind[:, 0])), behind),
        wider,
    )


def _moved_left(runs: list[Tensor], last: Tensor) -> list[Tensor]:
    """Each run hands its last cell to the start of the next."""
    ends = [(run * last).sum(1) for run in runs]
    return [pushed_on(run * (1 - last), ends[i - 1]) for i, run in enumerate(runs)]


def _moved_right(runs: list[Tensor], last: Tensor) -> list[Tensor]:
    return [popped_from(run) + last * runs[i - 2][:, :1] for i, run in enumerate(runs)]

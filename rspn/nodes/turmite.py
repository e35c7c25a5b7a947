"""A head that walks over cells. The cells roll and the head stays at the centre, so a soft step is
exactly the average of the hard ones."""

import torch
from torch import Tensor

from rspn.errors import InputError, WiringError
from rspn.graph import Grid, Vector, positive, register
from rspn.nodes.arguments import not_negative, optional_size
from rspn.nodes.memory import SMALLEST_CAPACITY, Memory, capacity_for

MAX_DIMENSIONS = 4
MAX_NUMBERS = 1 << 22
"""In one sample's grid."""


@register("turmite")
class Turmite(Memory):
    """A Turing machine's head on a grid: it may write the cell under it, and then it moves.

        write = σ(C x + c);  v = tanh(B x + b);  m = softmax(A x + a)
        g[0] ← write v + (1 − write) g[0];  then  g[p] ← Σ_k m_k g[p + move_k]

    The moves are: stay, then −1 and +1 along each axis. The state is
    [batch, size, ..., size, width] with the head at size // 2. The output is the cells around the
    head, [batch, (2 reach + 1)^dimensions × width]. Blank cells are zeros.

    Args:
        size: The side of a grid that wraps round. With None, it grows and has no edge.
        width: The numbers in one cell.
        reach: How many cells on each side of the head are also shown.
        dimensions: The grid's axes, from 1 to 4.
        turns: The 2-D head faces up the grid, which turns with it. The moves are then: stay,
            forward, right, back, left.
        exact: Take the likeliest action alone, instead of a blend of all.
    """

    def __init__(
        self,
        size: int | None = None,
        width: int = 4,
        reach: int = 0,
        dimensions: int = 2,
        turns: bool = False,
        exact: bool = False,
    ) -> None:
        self.size, self.width = optional_size("size", size), positive("width", width)
        self.reach, self.dimensions = (
            not_negative("reach", reach),
            positive("dimensions", dimensions),
        )
        self.turns, seen = turns, 2 * reach + 1
        if dimensions > MAX_DIMENSIONS or (turns and dimensions != 2):
            raise WiringError(
                f"A grid has 1 to {MAX_DIMENSIONS} dimensions, and 2 with turns; got {dimensions}."
            )
        if size is not None and seen > size:
            raise WiringError(f"A reach of {reach} needs {seen} cells on an axis, got {size}.")
        cells = Grid(*[size or SMALLEST_CAPACITY] * dimensions, width)
        super().__init__(Vector(seen**dimensions * width), cells, exact)

    def setup(self, x: Vector) -> None:
        self.action = torch.nn.Linear(x.size, 1 + 2 * self.dimensions)
        self.write = torch.nn.Linear(x.size, 1)
        self.value = torch.nn.Linear(x.size, self.width)

    def make_room(self, cells: Tensor, steps: int) -> Tensor:
        held = cells.shape[1]
        size = self.size or capacity_for(2 * (_radius_in_use(cells) + steps + self.reach) + 1)
        if size**self.dimensions * self.width > MAX_NUMBERS:
            raise InputError(
                f"{steps} steps need {size} cells on each of {self.dimensions} axes, which is over "
                f"{MAX_NUMBERS:,} numbers a sample. Give the memory a smaller, fixed size."
            )
        if size == held:
            return cells
        before = size // 2 - held // 2
        margins = (before, size - held - before) * self.dimensions
        return torch.nn.functional.pad(cells, (0, 0, *margins))

    def step(self, x: Tensor, cells: Tensor) -> tuple[Tensor, Tensor]:
        under = cells[self._around(cells, 0)]
        write = self.gate(self.write(x))
        written = write * self.value(x).tanh() + (1 - write) * under.flatten(1)
        cells = cells.clone()
        cells[self._around(cells, 0)] = written.reshape(under.shape)
        stay, *moves = self.choose(self.action(x))[(..., *[None] * (cells.ndim - 1))].unbind(1)
        moved = stay * cells
        for weight, option in zip(moves, self._after_each_move(cells), strict=True):
            moved = moved + weight * option
        return moved[self._around(moved, self.reach)].flatten(1), moved

    def _around(self, cells: Tensor, reach: int) -> tuple[slice, ...]:
        head = cells.shape[1] // 2
        return (slice(None), *[slice(head - reach, head + reach + 1)] * self.dimensions)

    def _after_each_move(self, cells: Tensor) -> list[Tensor]:
        if not self.turns:
            return [cells.roll(by, axis) for axis in range(1, cells.ndim - 1) for by in (1, -1)]
        facings = [cells]
        for _ in range(3):
            # Flipping an even axis moves its centre by one, which the roll undoes.
            facings.append(facings[-1].transpose(1, 2).flip(1).roll(1 - cells.shape[1] % 2, 1))
        return [facing.roll(1, 1) for facing in facings]


def _radius_in_use(cells: Tensor) -> int:
    """How far from the head, along any axis, the farthest cell that holds anything lies."""
    used = cells.detach().ne(0).any(-1).any(0).nonzero()
    return int((used - cells.shape[1] // 2).abs().max()) if len(used) else 0

"""A tur-mite that follows a table of rules, which evolution can change."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from rspn.errors import WiringError
from rspn.graph import Bits, Grid, Node, positive, register
from rspn.nodes.arguments import check_size, numbers
from rspn.nodes.one_hot import one_hot


class RuleState(NamedTuple):
    cells: Any
    head: Any
    """[batch, 4 headings, size, size], with a single 1."""
    mood: Any


@register("rule_turmite")
class RuleTurmite(Node):
    """The classic tur-mite, on a `size` × `size` grid that wraps round. No gradient passes.

    At each step where `moving` is 1 the head writes, turns and goes one cell forward. It starts at
    the centre of a grid of colour 0, facing up, in state 0. The output is the grid of colours,
    [batch, size, size].

    Args:
        size: The grid's side.
        colours: How many colours a cell can have.
        states: How many states the head has.
        rules: `rules[state][colour]` is (colour to write, quarter turns to the right, next state).
            None draws them at random. Langton's ant is `[[[1, 1, 0], [0, 3, 0]]]`.
    """

    differentiable = False
    write: Tensor
    turn: Tensor
    following: Tensor

    def __init__(
        self, size: int = 16, colours: int = 2, states: int = 1, rules: Any = None
    ) -> None:
        grid = Grid(size, size)
        super().__init__(grid, RuleState(grid, Grid(4, size, size), Bits(states)))
        self.choices = {"write": positive("colours", colours), "turn": 4, "following": states}
        self.colours = colours
        counts = torch.tensor(list(self.choices.values()))
        shape = (states, colours, 3)
        table = (torch.rand(shape) * counts).floor() if rules is None else numbers("rules", rules)
        if table.shape != shape or ((table % 1 != 0) | (table < 0) | (table >= counts)).any():
            raise WiringError(
                f"rules should be {list(shape)} whole numbers, each three below {counts.tolist()}."
            )
        for name, column in zip(self.choices, table.long().unbind(2), strict=True):
            self.register_buffer(name, column.clone())

    def setup(self, moving: Bits) -> None:
        check_size("moving", moving, 1)

    def initial_state(self, batch: int, dtype: torch.dtype, device: torch.device) -> RuleState:
        state = super().initial_state(batch, dtype, device)
        centre = self.output.shape[0] // 2
        state.head[:, 0, centre, centre] = state.mood[:, 0] = 1
        return state

    def step(self, moving: Tensor, state: RuleState) -> tuple[Tensor, RuleState]:
        cells, head, mood = state
        under = head.sum(1)
        colour = (under * cells).sum((1, 2))
        rule = mood[:, :, None] * one_hot(colour, self.colours, mood.dtype)[:, None]
        write, turn, following = (
            (rule * table).sum((1, 2)) for table in (self.write, self.turn, self.following)
        )
        turns = one_hot(turn, 4, mood.dtype)[:, :, None, None, None]
        turned = torch.stack([head.roll(by, 1) for by in range(4)], 1).mul(turns).sum(1)
        up, right, down, left = turned.unbind(1)
        moved = RuleState(
            cells + under * (write - colour)[:, None, None],
            torch.stack([up.roll(-1, 1), right.roll(1, 2), down.roll(1, 1), left.roll(-1, 2)], 1),
            one_hot(following, mood.shape[1], mood.dtype),
        )
        kept = RuleState._make(
            torch.where(moving.reshape(-1, *[1] * (new.ndim - 1)) > 0, new, old)
            for new, old in zip(moved, state, strict=True)
        )
        return kept.cells, kept

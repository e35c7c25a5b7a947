"""Machines with finitely many states: one alone, and a grid of them under one rule."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from rspn.graph import Grid, Probabilities, Symbol, Vector, positive, register
from rspn.network import as_node
from rspn.nodes.arguments import numbers
from rspn.nodes.grids import CONVOLUTIONS, dimensions_of
from rspn.nodes.memory import Memory
from rspn.nodes.nesting import call, connect
from rspn.nodes.one_hot import one_hot


@register("automaton")
class Automaton(Memory):
    """A finite-state automaton that starts in state 0. Its output is the chance of each state.

        p ← Σ_s p[s] softmax(transition(x, s))

    Symbols are read one-hot. The output is [batch, states].

    Args:
        states: How many there are.
        transition: Any node or graph without state that gives `states` logits. It reads x and the
            one-hot state on two ports, or joined on one. With None, each state has a linear layer,
            which for symbols is a full table.
        exact: Go to the likeliest state alone.
    """

    def __init__(self, states: int, transition: Any = None, exact: bool = False) -> None:
        super().__init__(Probabilities(states), Probabilities(states), exact)
        self.transition = None if transition is None else as_node(transition)
        self.differentiable = self.transition is None or self.transition.differentiable

    def setup(self, x: Vector | Symbol) -> None:
        states = self.output.size
        self.inputs = x.count if isinstance(x, Symbol) else x.size
        if self.transition is None:
            self.logits = torch.nn.Linear(self.inputs, states * states)
            return
        self.joined = len(self.transition.ports()) == 1
        sizes = [self.inputs + states] if self.joined else [self.inputs, states]
        if not Vector(states).accepts(connect("transition", self.transition, *map(Vector, sizes))):
            raise ValueError(f"transition should give a vector of {states} logits")

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {"transition": self.transition}

    def initial_state(self, batch: int, dtype: torch.dtype, device: torch.device) -> Tensor:
        return torch.eye(self.output.size, dtype=dtype, device=device)[:1].repeat(batch, 1)

    def step(self, x: Tensor, chances: Tensor) -> tuple[Tensor, Tensor]:
        if not x.is_floating_point():
            x = one_hot(x, self.inputs, chances.dtype)
        chances = (chances[:, :, None] * self.choose(self._logits(x))).sum(1)
        return chances, chances

    def table(self, inputs: Any = None) -> list[list[int]]:
        """The learned transitions.

        Args:
            inputs: [rows, size] inputs to ask about. None takes each symbol.

        Returns:
            The likeliest next state, by state and then by input.
        """
        rows = torch.eye(self.inputs) if inputs is None else numbers("inputs", inputs)
        return self._logits(rows.to(self.hardness)).argmax(2).T.tolist()

    def table_text(self, inputs: Any = None, labels: Sequence[str] | None = None) -> str:
        """The table's rows for the states that can be reached from the start.

        Args:
            inputs: As for `table`.
            labels: A heading for each input.

        Returns:
            Lines that are ready to print.
        """
        table, reached = self.table(inputs), [0]
        for state in reached:
            reached += sorted(set(table[state]) - set(reached))
        header = ["state", *(f"on {label}" for label in labels or range(len(table[0])))]
        rows = [header, *(map(str, [state, *table[state]]) for state in sorted(reached))]
        return "\n".join(
            "  ".join(cell.rjust(len(title)) for cell, title in zip(row, header, strict=True))
            for row in rows
        )

    def _logits(self, x: Tensor) -> Tensor:
        """[batch, from state, to state]."""
        states = self.output.size
        if self.transition is None:
            return self.logits(x).view(-1, states, states)
        each = torch.eye(states, dtype=x.dtype, device=x.device).repeat(len(x), 1)
        values = [x[:, None].expand(-1, states, -1).flatten(0, 1), each]
        values = [torch.cat(values, 1)] if self.joined else values
        return call(self.transition, *values).reshape(-1, states, states)


@register("cellular")
class Cellular(Memory):
    """A cellular automaton on a 1-D or 2-D grid, whose cells all follow one learned rule.

        cells ← σ(V ∗ tanh(W ∗ (cells + x) + b) + c)

    Cells start at 0, so give a pattern as x on the first step and zeros after. The output has the
    input's shape.

    Args:
        hidden: The features that W gives each cell, and V reads.
        reach: How far W sees on each side.
        wrap: Whether the edges meet. Otherwise they border on zeros.
        exact: Round the cells to 0 or 1.
    """

    def __init__(
        self, hidden: int = 16, reach: int = 1, wrap: bool = True, exact: bool = False
    ) -> None:
        super().__init__(exact=exact)
        self.hidden, self.reach = positive("hidden", hidden), positive("reach", reach)
        self.wrap = wrap

    def setup(self, x: Grid) -> None:
        convolution, channels = CONVOLUTIONS[dimensions_of(x)], x.shape[0]
        if min(x.shape[1:]) < self.reach:
            raise ValueError(f"the grid is smaller than the reach of {self.reach}")
        self.see = convolution(channels, self.hidden, 2 * self.reach + 1)
        self.decide = convolution(self.hidden, channels, 1)
        self.output = self.state = x

    def step(self, x: Tensor, cells: Tensor) -> tuple[Tensor, Tensor]:
        cells = cells + x
        for axis in range(2, cells.ndim):
            edges = [cells.narrow(axis, start, self.reach) for start in (-self.reach, 0)]
            before, after = edges if self.wrap else map(torch.zeros_like, edges)
            cells = torch.cat([before, cells, after], axis)
        cells = self.gate(self.decide(self.see(cells).tanh()))
        return cells, cells

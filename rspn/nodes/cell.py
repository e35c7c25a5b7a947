"""Any recurrent cell as a layer over sequences, and as a node."""

import functools
from typing import Any, Self

import torch
from torch import Tensor

from rspn.engine.watch.hooks import derived_weights
from rspn.errors import WiringError
from rspn.graph import Integer, Node, Signal, Vector, register
from rspn.graph.node import copy_of, flatten, unflatten
from rspn.graph.signals import Real, signal_from_spec
from rspn.loops import scan, trees
from rspn.loops.loop import checked_loop
from rspn.nodes.grids import real_signal
from rspn.nodes.recurrent import LSTMState
from rspn.nodes.wrapped import module_from_data, module_to_data


@register("recurrent")
class Recurrent(Node):
    """A cell run over time: `y, state = layer(x, state)` with x and y [batch, time, ...].

    Args:
        cell: A module whose `cell(x, state)` returns (output, state), or one tensor that is both.
            `nn.RNNCell`, `GRUCell` and `LSTMCell` output their `h`. As for `Wrapped`, it may also
            be plain data.
        state: The size or signal of the state, or a tuple of them, for a cell that does not take
            None as its first state. It then starts from zeros.
        output: The size or signal of the output, only if a loop in a graph needs it known early.
        bidirectional: A second cell reads backwards. The outputs are joined on their last axis,
            and the state is a pair: forwards, backwards.
        engine: For calls of the layer, as in `rspn.scan`. In a graph, the network's is used.
    """

    def __init__(
        self,
        cell: Any,
        state: Any = None,
        output: Signal | int | None = None,
        bidirectional: bool = False,
        engine: str = "auto",
    ) -> None:
        cell = cell if isinstance(cell, torch.nn.Module) else module_from_data(cell)
        if not isinstance(cell, torch.nn.Module) or isinstance(cell, torch.nn.RNNBase):
            raise WiringError(
                f"Expected a module that takes one step, as nn.GRUCell; got {cell!r}."
            )
        if isinstance(cell, torch.nn.RNNCellBase):
            output = size = Vector(cell.hidden_size)
            state = LSTMState(size, size) if isinstance(cell, torch.nn.LSTMCell) else size
        elif isinstance(state, tuple | list):
            state = tuple(map(signal_from_spec, state))
        elif state is not None:
            state = signal_from_spec(state)
        super().__init__(None if output is None else signal_from_spec(output), state)
        self.cell, self.engine, self.bidirectional = cell, engine, bidirectional
        self.backward_cell = copy_of(cell) if bidirectional else None
        if hasattr(self.backward_cell, "reset_parameters"):
            self.backward_cell.reset_parameters()  # type: ignore[union-attr, operator]
        self._form: trees.Form = None
        """How the cell nests its state, if `setup` had to find that out."""
        self._makes_own_start = False

    def forward(self, x: Any, state: Any = None, **options: Any) -> tuple[Any, Any]:
        """Run the cell over time, as `rspn.scan` does.

        Args:
            x: [batch, time, ...].
            state: The state before the first step, or None.
            **options: The keywords of `rspn.scan`, such as `lengths`.

        Returns:
            `y`, [batch, time, ...], and the last state.
        """
        options = {"engine": self.engine} | options
        if self.backward_cell is None:
            return self._run(self.cell, x, state, options)
        forwards, backwards = state or (None, None)
        y, forwards = self._run(self.cell, x, forwards, options)
        back, backwards = self._run(self.backward_cell, x, backwards, _other_way(options))
        return trees.joined([y, back], -1), (forwards, backwards)

    def _run(self, cell: Any, x: Any, state: Any, options: dict[str, Any]) -> tuple[Any, Any]:
        if state is None and self.state is not None and self._form is None and torch.is_tensor(x):
            like = x if x.is_floating_point() else next(self.parameters(), torch.empty(0))
            state = self.initial_state(len(x), like.dtype, x.device)
        return scan(functools.partial(_advance, cell), x, state, **options)

    def directions(self) -> tuple[Self, Self]:
        """They hold this layer's own cells, and it stays whole."""
        cells = self.cell, copy_of(self.cell) if self.backward_cell is None else self.backward_cell
        forwards, backwards = (
            copy_of(self, {id(self.cell): cell, id(self.backward_cell): None}) for cell in cells
        )
        return forwards, backwards

    def setup(self, x: Real | Integer) -> None:
        from rspn.loops.rehearsal import Rehearsal

        like = next(self.parameters(), torch.empty(0))
        blank = x.zeros(2, like.dtype, like.device)[:, None]
        start = None if self.state is None else self.initial_state(2, like.dtype, like.device)
        twin = copy_of(self.cell).eval()  # so that the trial leaves running statistics alone
        try:
            with torch.no_grad(), torch.random.fork_rng(devices=[]):
                y, later = _advance(copy_of(twin), blank[:, 0], start)
        except (RuntimeError, TypeError, IndexError, AttributeError) as error:
            hint = "" if start is not None else ". If it needs a first state, give state=SIZE"
            raise ValueError(f"the cell refuses it: {error}{hint}") from error
        parts, form = trees.flatten(later)
        if not all(
            torch.is_tensor(t) and t.is_floating_point() and t.shape[:1] == (2,)
            for t in (y, *parts)
        ):
            raise ValueError("the cell's output and state should be [batch, ...] real numbers")
        step = functools.partial(_advance, twin)
        rehearsal = Rehearsal(checked_loop(step, blank, None, None, None), start)
        derived = set().union(*map(derived_weights, twin.modules()))
        if any(place[-1].key not in derived for place in rehearsal.places):
            raise ValueError("the cell keeps values in attributes, which only rspn.scan carries")
        self.output = self.output or real_signal(y.shape[1:])
        if self.state is None:
            self._form = form
            self._makes_own_start = bool(rehearsal.refusal) or not rehearsal.zeros_to_start()
            signals = [real_signal(part.shape[1:]) for part in parts]
            signals += [Vector(1)] * self._makes_own_start
            self.state = signals[0] if len(signals) == 1 else tuple(signals)

    def step(self, x: Tensor, state: Any) -> tuple[Tensor, Any]:
        if self._form is None:
            return _advance(self.cell, x, state)
        given = list(flatten(self.state, state, "").values())
        results = self._flat_step(x, given)
        if self._makes_own_start:  # the last part of the state says whether a step has been taken
            first, started = self._flat_step(x, None), given[-1] > 0
            results = [
                torch.where(started.view(-1, *[1] * (later.ndim - 1)), later, start)
                for later, start in zip(results, first, strict=True)
            ]
            results.append(torch.ones_like(given[-1]))
        names = flatten(self.state, self.state, "")
        return results[0], unflatten(self.state, dict(zip(names, results[1:], strict=True)), "")

    def _flat_step(self, x: Tensor, parts: list[Tensor] | None) -> list[Tensor]:
        y, state = _advance(self.cell, x, parts and trees.build(self._form, parts))
        own = trees.flatten(state)[0]
        return [y[:, None] if y.ndim == 1 else y, *own]

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {"cell": module_to_data(self.cell)}


def _other_way(options: dict[str, Any]) -> dict[str, Any]:
    """Read in the other direction, an episode starts at the step before the next one's reset."""
    reverse, reset = options.get("reverse", False), options.get("reset")
    if reset is not None:
        reset = torch.as_tensor(reset).roll(1 if reverse else -1, -1)
    return options | {"reverse": not reverse, "reset": reset}


def _advance(cell: Any, x: Any, state: Any, *context: Any) -> tuple[Any, Any]:
    result = cell(x, state, *context)
    if isinstance(cell, torch.nn.LSTMCell):
        return result[0], LSTMState(*result)
    return (result, result) if isinstance(result, Tensor) else result

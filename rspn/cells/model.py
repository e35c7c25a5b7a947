"""A network as expressions: its weights, and its step on given inputs."""

import copy
import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch

from rspn.cells.appliances import with_stand_ins
from rspn.cells.expressions import Expr, keep, previous, where
from rspn.cells.limits import check_traced, check_untraced
from rspn.cells.scalars import Exprs, array_of, numbered, scalars
from rspn.cells.values import values_of
from rspn.engine.circuit import Circuit
from rspn.engine.exportable import memory_grows
from rspn.engine.program import Program, Value, View
from rspn.engine.trace import trace
from rspn.engine.weights import read, weight_slots
from rspn.errors import InputError
from rspn.graph.node import copy_of
from rspn.network import Network

Signals = dict[str, Exprs]


class Step(NamedTuple):
    outputs: Signals
    next_state: Signals
    by_id: Exprs


class Model:
    """A float64 copy of `net`, with memories large enough for sequences of `steps`."""

    def __init__(self, net: Network, steps: int) -> None:
        self.net = copy_of(net).cpu().double().eval()
        self.steps = steps
        self.start = self.net.circuit.make_room(self.net.initial_state(1), steps)
        self.shapes = {name: tuple(part.shape[1:]) for name, part in self.start.items()}
        tensors = read(weight_slots(self.net.circuit))
        first_names = {id(tensor): name for name, tensor in reversed(tensors.items())}
        self.home_of = {name: first_names[id(tensor)] for name, tensor in tensors.items()}
        """The first name of each tensor, which differs for a tied one."""
        self.tensors = {n: t for n, t in tensors.items() if self.home_of[n] == n and t.numel()}
        check_untraced(self.tensors, self.start)
        self.circuit, self.calls = with_stand_ins(self.net)
        self.weights: Signals = {name: given(name, t) for name, t in self.tensors.items()}
        self.program = self.traced(self.circuit)

    @functools.cached_property
    def grows(self) -> bool:
        """Whether a longer sequence would need a larger memory."""
        return memory_grows(self.net.circuit, self.start, self.steps)

    def traced(self, circuit: Circuit, gradient_of: list[str] | None = None) -> Program:
        """The Program, with every node's output among its outputs so that they can be named."""
        circuit = copy.copy(circuit)
        if gradient_of is None:
            circuit.outputs = [s for s in circuit.wiring.signals if s not in circuit.inputs]
        program = trace(circuit, self.shapes, torch.float64, gradient_of)
        check_traced(program)
        return program

    def step(self, inputs: Signals, state: Signals, weights: Signals | None = None) -> Step:
        """One step. Each node's output has a cell, named after it."""
        step = self.express(self.program, inputs, state, self.weights | (weights or {}))
        for name, exprs in reversed(step.outputs.items()):
            for expr, label in zip(exprs.flat, numbered(name, exprs.shape), strict=True):
                if expr.args and expr.op not in ("keep", "carried"):
                    expr.name, expr.is_signal = label, True
        return step._replace(outputs={n: step.outputs[n] for n in self.net.wiring.outputs})

    def express(
        self,
        program: Program,
        inputs: Signals,
        state: Signals,
        weights: Signals,
        seeds: Mapping[Value, Any] | None = None,
        also: tuple[View, ...] = (),
    ) -> Step:
        sources = {value: inputs[name] for name, value in program.inputs.items()}
        sources |= {value: state[name] for name, value in program.state.items()}
        sources |= {v: weights[self.home_of[n]] for n, v in program.weights.items() if v.size}
        wanted = [*program.outputs.values(), *program.next_state.values(), *also]
        by_id = scalars(program, sources | dict(seeds or {}), wanted, self.calls)
        outputs, following = (
            {name: by_id[view.ravel()].reshape(view.shape) for name, view in views.items()}
            for views in (program.outputs, program.next_state)
        )
        return Step(outputs, following, by_id)

    def run(self, inputs: Signals, restart: Expr) -> tuple[Signals, Signals]:
        """Step down the rows, afresh wherever `restart` holds. Gives the outputs and the state."""
        state = self.state_columns()
        if all(cells.flat[0].op == "given" for cells in self.weights.values()):
            self.replay(state, inputs, restart)
        step = self.step(inputs, state)
        self.feed_back(state, step.next_state, restart)
        return step.outputs, state

    def state_columns(self) -> Signals:
        """The state before each row's step, for `feed_back` to define."""
        return {name: columns(name, shape, " before") for name, shape in self.shapes.items()}

    def feed_back(
        self, state: Signals, next_state: Signals, restart: Expr, start: Signals | None = None
    ) -> None:
        """`start` is the state at a restart, if that is not the network's own first one."""
        for name, part in state.items():
            firsts = start[name].flat if start else self.start[name].flatten().tolist()
            for cell, first, after in zip(part.flat, firsts, next_state[name].flat, strict=True):
                cell.args = (where(restart, first, previous(after)),)

    def replay(
        self, state: Signals, inputs: Signals, restart: Expr, start: Signals | None = None
    ) -> None:
        """Take the stored values of the state's columns from the network itself, which is quick."""
        history = functools.cache(lambda: self._history(inputs, restart, start or {}))
        for name, part in state.items():
            for place, cell in enumerate(part.flat):
                cell.data = lambda name=name, place=place: history()[name][:, place]

    def _history(self, inputs: Signals, restart: Expr, start: Signals) -> dict[str, Any]:
        """[rows, size] by name."""
        restarts = values_of([restart])[0]
        given = {}
        for name, exprs in inputs.items():
            like = self.net.wiring.inputs[name].zeros(1, torch.float64, torch.device("cpu"))
            rows = table_of(exprs, len(restarts)).reshape(len(restarts), 1, *exprs.shape)
            given[name] = rows if isinstance(like, np.ndarray) else torch.tensor(rows).to(like)
        saved = {name: torch.tensor(table_of(s, len(restarts))) for name, s in start.items()}

        def first(row: int) -> dict[str, Any]:
            like = self.start
            return like | {n: s[row].view_as(like[n]).to(like[n]) for n, s in saved.items()}

        states, blank = [first(0)], torch.empty(1, 0, dtype=torch.float64)
        with torch.no_grad():
            for row, afresh in enumerate(restarts[1:]):
                here = {name: rows[row] for name, rows in given.items()}
                states.append(
                    first(row + 1) if afresh else self.net.circuit.step(here, states[-1], blank)[1]
                )
        return {name: _stacked([state[name] for state in states]) for name in self.start}


def given(name: str, tensor: torch.Tensor) -> Exprs:
    """An editable cell for each number of a weight."""
    numbers = tensor.detach().double().flatten()
    if numbers.isnan().any():
        raise InputError(f"The weight {name} is not a number (NaN), which no cell can hold.")
    return array_of((Expr("given", data=n) for n in numbers.tolist()), tuple(tensor.shape))


def columns(name: str, shape: tuple[int, ...], suffix: str = "") -> Exprs:
    """A `carried` column for each number of a signal. The caller gives their rules."""
    made = (Expr("carried", name=label + suffix) for label in numbered(name, shape))
    return array_of(made, shape)


def kept(exprs: list[Expr], names: list[str], shape: tuple[int, ...]) -> Exprs:
    """Cells side by side, as a range needs them."""
    return array_of((keep(expr, name) for expr, name in zip(exprs, names, strict=True)), shape)


def table_of(exprs: Exprs, rows: int) -> Any:
    """The values of `exprs` as [rows, size]."""
    return np.stack([np.broadcast_to(values, rows) for values in values_of(exprs.flat)], 1)


def _stacked(parts: list[Any]) -> Any:
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts).reshape(len(parts), -1)
    return torch.cat(parts).reshape(len(parts), -1).double().numpy()

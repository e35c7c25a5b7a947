"""One time step of a set of wired nodes, in plain PyTorch."""

import copy
from collections.abc import Collection, Iterator, Mapping
from contextvars import ContextVar
from typing import Any, Self

import numpy as np
import torch

from rspn.engine.watch import Survey
from rspn.engine.watch.hooks import call_step
from rspn.engine.watch.paths import module_path
from rspn.engine.weights import is_weight, read, stand_in, weight_slots, write
from rspn.errors import NotFusable, WiringError
from rspn.graph.node import Node, flatten, state_parts, unflatten
from rspn.graph.signals import Integer, Symbol, Text
from rspn.graph.wiring import Edge, Wiring

Named = dict[str, Any]
"""Tensors by name. Text is held in NumPy arrays."""

running_nodes: ContextVar[tuple[str, ...]] = ContextVar("running_nodes", default=())
"""The path to the node whose step is running, by which a trace labels its values."""


class Circuit:
    """The nodes of a graph, or those in `members`, with the signals that they take and give.

    State is one flat dict: `node` or `node.part`, and `signal[past]` for a delayed signal's
    history, [batch, delay, ...] with the newest first.
    """

    outside: Named = {}  # noqa: RUF012
    """Weights that belong to no node."""
    per_sample: Collection[str] = ()
    """Weights that the step itself takes with a row for each sample."""
    most_samples: int | None = None
    """If the step takes no more, as when a sample stands for a whole batch."""

    def __init__(
        self, wiring: Wiring, nodes: Mapping[str, Any], members: Collection[str] | None = None
    ) -> None:
        self.wiring, self.nodes = wiring, nodes
        members = None if members is None else set(members)
        self.order = [name for name in wiring.order if members is None or name in members]
        edges = [edge for name in self.order for edge in wiring.edges_into(name)]
        self.delays = {edge.source: wiring.delays[edge.source] for edge in edges if edge.delay}
        if members is None:
            self.inputs, self.outputs = list(wiring.inputs), list(wiring.outputs)
        else:
            self.inputs = list(dict.fromkeys(e.source for e in edges if e.origin not in members))
            self.outputs = wiring.leaving(members)
        self.state_names = list(self.state_signals())
        self._with_state = [name for name in self.order if nodes[name].state is not None]
        self.shown_state = {
            name: shown for name in self._with_state if (shown := _shown(wiring, nodes[name], name))
        }
        """By node, the signals that show its state, and the part that each shows."""
        self.whole_outputs = [s for s in self.outputs if isinstance(wiring.signals[s], Integer)]

    def state_signals(self) -> Named:
        """The declared type of each state. A history has the type of one of its steps."""
        declared = {f"{source}[past]": self.wiring.signals[source] for source in self.delays}
        for name in self.order:
            declared |= flatten(self.nodes[name].state, self.nodes[name].state, name)
        return declared

    def initial_state(self, batch: int, dtype: torch.dtype, device: torch.device) -> Named:
        state = {}
        for source, delay in self.delays.items():
            signal = self.wiring.signals[source]
            zeros = signal.zeros(batch * delay, dtype, device)
            state[f"{source}[past]"] = zeros.reshape(batch, delay, *signal.shape)
        for name in self._with_state:
            node = self.nodes[name]
            if _starts_at_zero(node):  # the same, in half the time
                for part, signal in flatten(node.state, node.state, name).items():
                    state[part] = signal.zeros(batch, dtype, device)
            else:
                start = node.initial_state(batch, dtype, device)
                state |= _one_row_each(flatten(node.state, start, name), batch)
        return state

    def starts_at_zero(self) -> bool:
        return all(_starts_at_zero(self.nodes[name]) for name in self._with_state)

    def make_room(self, state: Named, steps: int) -> Named:
        roomy = dict(state)
        for name in self._with_state:
            node = self.nodes[name]
            if type(node).make_room is not Node.make_room:
                grown = node.make_room(unflatten(node.state, state, name), steps)
                batch = next(iter(state.values())).shape[0]
                roomy |= _one_row_each(flatten(node.state, grown, name), batch)
        return roomy

    def step(self, inputs: Named, state: Named, blank: torch.Tensor) -> tuple[Named, Named]:
        """Advance one step. `blank` is the [batch, 0] input of nodes without ports."""
        signals = dict(inputs)
        following: Named = {}
        outer = running_nodes.get()
        try:
            for name in self.order:
                node = self.nodes[name]
                running_nodes.set((*outer, name))
                ports = [_read(edges, signals, state) for edges in self.wiring.feeds[name].values()]
                given = tuple(ports) if len(ports) > 1 else ports[0] if ports else blank
                result = call_step(node, given, unflatten(node.state, state, name))
                outputs, kept = self._check_result(name, result, state, len(blank))
                signals |= outputs
                following |= kept
                for signal, part in self.shown_state.get(name, {}).items():
                    signals[signal] = _as_declared(signal, kept[part], self.wiring)
        finally:
            running_nodes.set(outer)
        for source in self.delays:
            history = state[f"{source}[past]"]
            following[f"{source}[past]"] = join([signals[source][:, None], history[:, :-1]], 1)
        return {name: signals[name] for name in self.outputs}, following

    def named_modules(self) -> Iterator[tuple[str, torch.nn.Module]]:
        """A module that is reached by several paths counts once, under the first."""
        seen: set[torch.nn.Module] = set()
        for name in self.order:
            yield from self.nodes[name].named_modules(seen, prefix=name)

    def private_copy(self) -> Self:
        """A copy to trace, so that an impure step or a tensor hook cannot touch the real one."""
        weights, private = read(weight_slots(self)), copy.copy(self)
        clones = {name: stand_in(weight) for name, weight in weights.items()}
        own, private.outside = {name: self.nodes[name] for name in self.order}, dict(self.outside)
        private.nodes = copy.deepcopy(own, {id(weights[n]): clones[n] for n in reversed(weights)})
        write(weight_slots(private), clones)
        return private

    def probe(
        self, state_shapes: Mapping[str, tuple[int, ...]], dtype: torch.dtype, batch: int
    ) -> tuple[Named, Named, Named]:
        """Inputs, state and weights on which to try the step."""
        generator, signals = torch.Generator().manual_seed(0), self.wiring.signals
        ends = {name: signals[name] for name in (*self.inputs, *self.outputs)}
        for name, signal in (ends | self.state_signals()).items():
            if isinstance(signal, Text):
                raise NotFusable(f"The signal {name!r} is text, and a Program holds only numbers.")

        def example(signal: object, shape: tuple[int, ...]) -> torch.Tensor:
            if isinstance(signal, Integer):
                bounds = (0, signal.count) if isinstance(signal, Symbol) else (1, 2)
                return torch.randint(*bounds, (batch, *shape), generator=generator)
            return torch.rand((batch, *shape), generator=generator, dtype=dtype)

        return (
            {name: example(signals[name], signals[name].shape) for name in self.inputs},
            {name: example(s, state_shapes[name]) for name, s in self.state_signals().items()},
            read(weight_slots(self)),
        )

    def survey(self, strict: bool) -> Survey:
        """The Python values that the step can read, for an Observer to add to."""
        weights = [
            module_path(f"{path}.{key}", table)
            for path, module in self.named_modules()
            for table in ("_parameters", "_buffers")
            for key, weight in getattr(module, table).items()
            if is_weight(weight)
        ]
        return Survey(
            {name: self.nodes[name] for name in self.order}, weights=weights, strict=strict
        )

    def for_kernel(self, program: Any) -> Any:
        """The Program to compile, given the traced one."""
        return program

    def _check_result(
        self, name: str, result: Any, state: Named, batch: int
    ) -> tuple[Named, Named]:
        node = self.nodes[name]
        if not isinstance(result, tuple) or len(result) != 2:
            raise WiringError(f"The step of {name!r} must return (output, state).")
        outputs, kept = flatten(node.output, result[0], name), flatten(node.state, result[1], name)
        for signal, value in outputs.items():
            _check_shape("output", signal, value, (batch, *self.wiring.signals[signal].shape))
        for part, value in kept.items():
            _check_shape("state", part, value, state[part].shape)
        return outputs, kept


def _shown(wiring: Wiring, node: Node, name: str) -> dict[str, str]:
    return {s: part for s, part in state_parts(node, name).items() if s in wiring.signals}


def _as_declared(signal: str, value: Any, wiring: Wiring) -> Any:
    if value.shape[1:] != wiring.signals[signal].shape:
        raise WiringError(f"{signal!r} grows with the sequence. To read it, fix the node's size.")
    return value


def _starts_at_zero(node: Node) -> bool:
    return getattr(node.initial_state, "__func__", None) is Node.initial_state


def _one_row_each(state: Named, batch: int) -> Named:
    """A kernel trusts this, and would write past the end of a shorter part."""
    for name, part in state.items():
        if not part.ndim or part.shape[0] != batch:
            raise WiringError(
                f"The state {name!r} should have {batch} rows, got {list(part.shape)}."
            )
    return state


def _check_shape(role: str, name: str, value: Any, expected: tuple[int, ...]) -> None:
    shape = getattr(value, "shape", None)
    if shape != expected:
        got = type(value).__name__ if shape is None else list(shape)
        raise WiringError(f"The {role} {name!r} should have shape {list(expected)}, got {got}.")


def _read(edges: tuple[Edge, ...], signals: Named, state: Named) -> Any:
    values = [
        state[f"{source}[past]"][:, delay - 1] if delay else signals[source]
        for source, delay in edges
    ]
    return join(values, 1) if values else None


def join(values: list[Any], axis: int) -> Any:
    """Concatenate tensors, or arrays of text."""
    if len(values) == 1:
        return values[0]
    if isinstance(values[0], np.ndarray):
        return np.concatenate(values, axis)
    return torch.cat(values, axis)

"""The Program: one time step of one sample, and its gradient, in 30 primitives.

Every number in a Program has an integer id, and each Value owns a run of them. An operand is a
View: an array of ids. So slicing, joining, broadcasting and every other way of moving data is
just another View, and no back end has to know about it. Truth values and integers are numbers.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

View = NDArray[np.int64]

ZERO = 0
"""The id of the constant 0."""

UNARY = (
    *("neg", "abs", "floor", "sqrt", "exp", "expm1", "log", "log1p"),
    *("tanh", "sigmoid", "sin", "cos", "erf", "erfc"),
)
BINARY = ("add", "sub", "mul", "div", "mod", "pow", "atan2", "max", "min", "lt", "le", "eq")
"""`mod` is exact, and has the sign of its divisor."""
ELEMENTWISE = (*UNARY, *BINARY, "where")
"""Operands have the shape of the result. `where(c, a, b)` is a unless c is 0."""
REDUCTIONS = {"sum": "add", "amax": "max"}
"""Each folds the last axis of its operand with a binary primitive."""
# The last primitive is `matmul`: [groups, m, k] × [groups, k, n] -> [groups, m, n].
# The ops without operands are `input`, `state`, `weight`, `noise`, `seed` and `const`.


@dataclass(eq=False)
class Value:
    op: str
    shape: tuple[int, ...]
    start: int
    args: tuple[View, ...] = ()
    label: str = ""
    """A source's own name, or the path of the node that computes the value."""
    data: NDArray[np.float64] | None = None
    """The numbers of a `const`."""
    guard: int | None = None
    """The id of a condition. Where that is 0, the value is not needed and may be skipped."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.size)

    @property
    def view(self) -> View:
        return np.arange(self.start, self.start + self.size).reshape(self.shape)


class Draw(NamedTuple):
    """Uniform numbers in (0, 1), fresh at each step. `first` counts those drawn before them."""

    value: Value
    first: int
    axis: int | None = None
    """Where the samples lie when a batch draws them. With None, all samples share the numbers."""


KINDS = ("branch", "error", "range")
"""Of a broken check: eager would run other Python, or raise, or compute what a kernel cannot."""


class Check(NamedTuple):
    """Something that a Program takes to be so. A call that finds otherwise must run eagerly."""

    message: str
    kind: str


@dataclass
class Gradient:
    """The vector-Jacobian product: seeds are gradients that arrive, the rest those that leave."""

    output_seeds: dict[str, Value] = field(default_factory=dict)
    state_seeds: dict[str, Value] = field(default_factory=dict)
    inputs: dict[str, View] = field(default_factory=dict)
    state: dict[str, View] = field(default_factory=dict)
    weights: dict[str, View] = field(default_factory=dict)

    def views(self) -> list[tuple[str, View]]:
        return [*self.inputs.items(), *self.state.items(), *self.weights.items()]


class Program:
    """`values` is in the order of evaluation. No shape here has a batch axis."""

    def __init__(self) -> None:
        self.values: list[Value] = []
        self.size = 0
        self.inputs: dict[str, Value] = {}
        self.state: dict[str, Value] = {}
        self.weights: dict[str, Value] = {}
        """Parameters and buffers, under their `state_dict` names."""
        self.outputs: dict[str, View] = {}
        self.next_state: dict[str, View] = {}
        self.noise: list[Draw] = []
        self.checks: dict[Check, View] = {}
        """For each, one number that is 1 where it is broken and else 0."""
        self.branches: list[tuple[View, Any]] = []
        """What Python read, before any `all` or `any`, and the value that it was given."""
        self.gradient: Gradient | None = None
        self.runs_users_code = True
        self._starts: list[int] = []
        self._scalars: dict[str, Value] = {}
        self.constant(0.0)

    def add(
        self, op: str, shape: tuple[int, ...], args: tuple[View, ...] = (), **rest: Any
    ) -> Value:
        value = Value(op, tuple(shape), self.size, args, **rest)
        if value.size:
            self.values.append(value)
            self._starts.append(value.start)
            self.size += value.size
        return value

    def constant(self, numbers: Any) -> View:
        data = np.array(numbers, dtype=np.float64)
        if not data.size or (data != data.flat[0]).any():
            return self.add("const", data.shape, data=data).view
        number = float(data.flat[0]) + 0.0
        if number.hex() not in self._scalars:
            self._scalars[number.hex()] = self.add("const", (), data=np.array(number))
        return np.full(data.shape, self._scalars[number.hex()].start)

    def owner_index(self, view: View) -> NDArray[np.intp]:
        """For each id, the place in `values` of the Value that owns it."""
        return np.searchsorted(self._starts, view, side="right") - 1

    def owners(self, view: View) -> list[Value]:
        if not view.size:
            return []
        first, last = self.owner_index(np.array([view.min(), view.max()]))
        if first == last:
            return [self.values[first]]
        return [self.values[index] for index in np.unique(self.owner_index(view))]

    def needed_by(self, views: list[View]) -> NDArray[np.bool_]:
        """For each id, whether any of `views` depends on it."""
        needed = np.zeros(self.size, dtype=bool)
        for view in views:
            needed[view] = True
        for value in reversed(self.values):
            wanted = needed[value.span].reshape(value.shape)
            if value.op == "matmul":
                left, right = value.args
                needed[left[wanted.any(2)]] = True
                needed[right.swapaxes(1, 2)[wanted.any(1)]] = True
            else:
                for operand in value.args:
                    needed[operand[wanted]] = True
            if value.guard is not None and wanted.any():
                needed[value.guard] = True
        return needed

    def reached_from(self, views: list[View]) -> NDArray[np.bool_]:
        """For each id, whether it depends on any of `views`."""
        reached = np.zeros(self.size, dtype=bool)
        for view in views:
            reached[view] = True
        for value in self.values:
            parts: list[Any] = [reached[operand] for operand in value.args]
            if value.op == "matmul":
                parts = [parts[0].any(2)[:, :, None] | parts[1].any(1)[:, None]]
            elif value.op in REDUCTIONS:
                parts = [parts[0].any(-1)]
            for part in parts:
                reached[value.span] |= part.ravel()
        return reached

    def gradients_reached(self, outputs: Collection[str], state: Collection[str]) -> set[str]:
        """The inputs, state and weights that get a gradient if only these results are given one."""
        gradient, given = self.gradient or Gradient(), set(state)
        while True:
            seeds = [seed for name, seed in gradient.output_seeds.items() if name in outputs]
            seeds += [seed for name, seed in gradient.state_seeds.items() if name in given]
            reached = self.reached_from([seed.view for seed in seeds])
            earlier = {name for name, view in gradient.state.items() if reached[view].any()}
            if earlier <= given:
                return given | {name for name, view in gradient.views() if reached[view].any()}
            given |= earlier

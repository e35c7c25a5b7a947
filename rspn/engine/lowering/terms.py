"""Arrays of Program numbers with arithmetic, in which the lowering rules are written."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rspn.engine.circuit import running_nodes
from rspn.engine.program import ZERO, Check, Program, View

Rule = Callable[..., Any]
RULES: dict[str, Rule] = {}
"""By ATen name. A rule takes the operation's arguments, with a Term for each tensor."""


def rule(*names: str) -> Callable[[Rule], Rule]:
    def add(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(names, function))
        return function

    return add


class Writer:
    """Appends values to a Program."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.guard: int | None = None
        self.condition: Term | None = None
        """Of the branch being written. Unlike `guard`, it is set even if no value is skipped."""
        self.treats_rows_alike = False
        """As a loss must. A rule may then not single out the first number along an axis."""
        self.indexed = False
        """Whether a tensor was indexed as a whole at places that are computed."""
        self.counts: dict[int, int] = {}
        """By id, for a number that is sure to be an index: how many places it chooses among."""
        self._one = int(program.constant(1.0))

    def term(self, operand: Any) -> "Term":
        if isinstance(operand, Term):
            return operand
        return Term(self, self.program.constant(operand), known=np.asarray(operand))

    def emit(self, op: str, shape: tuple[int, ...], *args: View) -> "Term":
        label = ".".join(running_nodes.get())
        return Term(self, self.program.add(op, shape, args, label=label, guard=self.guard).view)

    def forbid(self, broken: "Term", check: Check) -> None:
        """Make the Program report a step in which any of the truth values `broken` holds."""
        if self.program.gradient is not None or not broken.ids.size:
            return  # a gradient only meets again what its step has met
        anywhere, guard = broken.amax(), self.guard
        self.guard = None
        if self.condition is not None:
            anywhere = self.condition.where(anywhere, 0)
        if check in self.program.checks:
            anywhere = anywhere.apply("max", Term(self, self.program.checks[check]))
        self.program.checks[check], self.guard = anywhere.ids, guard

    def elementwise(self, op: str, *operands: Any) -> "Term":
        views = np.broadcast_arrays(*(self.term(operand).ids for operand in operands))
        neutral = {"add": ZERO, "sub": ZERO, "mul": self._one, "div": self._one}.get(op)
        if neutral is not None:
            if (views[1] == neutral).all():
                return Term(self, views[0])
            if op in ("add", "mul") and (views[0] == neutral).all():
                return Term(self, views[1])
        return self.emit(op, views[0].shape, *views)


def _operator(op: str, reflected: bool = False) -> Callable[["Term", Any], "Term"]:
    if reflected:
        return lambda self, other: self.writer.elementwise(op, other, self)
    return lambda self, other: self.writer.elementwise(op, self, other)


class Term:
    """A View with NumPy-like arithmetic. `known` holds its numbers if it is a constant."""

    def __init__(self, writer: Writer, ids: Any, known: Any = None, whole: bool = False) -> None:
        self.writer, self.ids, self.known, self.whole = writer, np.asarray(ids), known, whole

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", reflected=True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", reflected=True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", reflected=True)
    __lt__, __gt__ = _operator("lt"), _operator("lt", reflected=True)
    __le__, __ge__ = _operator("le"), _operator("le", reflected=True)
    equals = _operator("eq")

    def __neg__(self) -> "Term":
        return self.apply("neg")

    def __abs__(self) -> "Term":
        return self.apply("abs")

    def __getitem__(self, index: Any) -> "Term":
        return self.moved(self.ids[index])

    @property
    def shape(self) -> tuple[int, ...]:
        return self.ids.shape

    def moved(self, ids: Any) -> "Term":
        return Term(self.writer, ids)

    def apply(self, op: str, *others: Any) -> "Term":
        return self.writer.elementwise(op, self, *others)

    def where(self, chosen: Any, otherwise: Any) -> "Term":
        return self.apply("where", chosen, otherwise)

    def isnan(self) -> "Term":
        return 1 - self.equals(self)

    def as_index(self, count: int) -> "Term":
        """Note that these numbers are from range(count), so that using them needs no check."""
        self.writer.counts |= dict.fromkeys(self.ids.ravel().tolist(), count)
        return self

    def axes(self, dim: int | Sequence[int] | None) -> list[int]:
        """PyTorch's `dim` as axes counted from 0. None and [] mean all."""
        dims = [dim] if isinstance(dim, int) else dim or range(self.ids.ndim)
        return [axis % self.ids.ndim for axis in dims] if self.ids.ndim else []

    def reduce(self, op: str, dim: Any = None, keepdim: bool = False) -> "Term":
        axes = self.axes(dim)
        kept = [axis for axis in range(self.ids.ndim) if axis not in axes]
        shape = tuple(self.shape[axis] for axis in kept)
        if not self.ids.size:
            result = np.full(shape, ZERO)
        else:
            rows = self.ids.transpose(*kept, *axes).reshape(*shape, -1)
            result = rows[..., 0] if rows.shape[-1] == 1 else self.writer.emit(op, shape, rows).ids
        return self.moved(np.expand_dims(result, axes) if keepdim else result)

    def sum(self, dim: Any = None, keepdim: bool = False) -> "Term":
        return self.reduce("sum", dim, keepdim)

    def amax(self, dim: Any = None, keepdim: bool = False) -> "Term":
        return self.reduce("amax", dim, keepdim)

    def matmul(self, other: "Term") -> "Term":
        """[groups, m, k] × [groups, k, n]."""
        shape = (*self.shape[:2], other.shape[2])
        if not self.shape[2]:
            return self.moved(np.full(shape, ZERO))
        return self.writer.emit("matmul", shape, self.ids, other.ids)

    def summed_into(self, places: Any, shape: Sequence[int]) -> "Term":
        """The transpose of a gather: add each number at its flat place, unless that is -1."""
        ids, places = self.ids.ravel(), np.ravel(places)
        order = np.argsort(places, kind="stable")
        order = order[places[order] >= 0]
        ids, places = ids[order], places[order]
        turn = np.arange(len(places)) - np.searchsorted(places, places)
        addends = np.full((int(np.prod(shape)), turn.max(initial=0) + 1), ZERO)
        addends[places, turn] = ids
        return self.moved(addends.reshape(*shape, -1)).sum(-1)


def joined(parts: Sequence[Term], axis: int) -> Term:
    return parts[0].moved(np.concatenate([part.ids for part in parts], axis))

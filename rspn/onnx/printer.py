"""A Program's values as ONNX tensors, each with the batch as its first axis."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from rspn.engine.evaluate import evaluate
from rspn.engine.program import Program, Value, View
from rspn.onnx.primitives import ELEMENTWISE, Nodes, integers


class _Tensor(NamedTuple):
    name: str
    ids: View
    """The number that each place of one sample holds."""


class Printer:
    """What no input or state reaches is computed here, once, and written as a constant.

    `sources` has the ONNX name of each input and state, and `batch` that of the batch's size.
    """

    def __init__(
        self,
        node: Nodes,
        program: Program,
        weights: Mapping[Value, Any],
        sources: Mapping[Value, str],
        batch: str,
    ) -> None:
        self.node, self.program, self.batch = node, program, batch
        self.numbers = evaluate(program, weights)
        self.varies = program.reached_from([value.view for value in sources])
        self.tensors: list[_Tensor] = []
        self.holder, self.index = np.zeros((2, program.size), np.intp)
        """By id, the tensor that holds it, and its flat index there."""
        for value, name in sources.items():
            self._hold(name, value.view)

    def compute(self, wanted: list[View]) -> None:
        """Add the operators that these views need."""
        needed = self.program.needed_by(wanted) & self.varies
        for value in self.program.values:
            if not value.args or not needed[value.span].any():
                continue
            if value.op == "matmul":
                self._product(value.args[0], value.args[1], value.view)
            elif value.op == "sum":
                terms = self.batched(value.args[0])
                self._hold(self.node("ReduceSum", terms, integers(-1), keepdims=0), value.view)
            elif value.op == "amax":
                terms = self.batched(value.args[0])
                self._hold(self.node("ReduceMax", terms, axes=[-1], keepdims=0), value.view)
            else:
                self._elementwise(value)

    def batched(self, view: View) -> str:
        """[batch, *view.shape], gathered from wherever its numbers lie."""
        node, ids = self.node, view.ravel()
        varies = self.varies[ids]
        if not varies.any():
            return self._repeated(self.numbers[view])
        holders = [self.tensors[index] for index in np.unique(self.holder[ids[varies]])]
        if len(holders) == 1 and np.array_equal(holders[0].ids, view):
            return holders[0].name
        parts, indices, start = [], np.zeros(len(ids), np.int64), 0
        for tensor in holders:
            own = varies & (self.holder[ids] == self.holder[tensor.ids.flat[0]])
            indices[own] = start + self.index[ids[own]]
            parts.append(self._shaped(tensor.name, tensor.ids.shape, (tensor.ids.size,)))
            start += tensor.ids.size
        if not varies.all():
            constants, inverse = np.unique(ids[~varies], return_inverse=True)
            indices[~varies] = start + inverse
            parts.append(self._repeated(self.numbers[constants]))
            start += len(constants)
        row = node("Concat", *parts, axis=1) if len(parts) > 1 else parts[0]
        if (np.diff(indices) != 1).any():
            return node("Gather", row, indices.astype(np.int32).reshape(view.shape), axis=1)
        if len(ids) < start:
            row = node("Slice", row, indices[:1], indices[-1:] + 1, integers(1))
        return self._shaped(row, ids.shape, view.shape)

    def _hold(self, name: str, ids: View) -> None:
        self.holder[ids], self.index[ids] = (
            len(self.tensors),
            np.arange(ids.size).reshape(ids.shape),
        )
        self.tensors.append(_Tensor(name, ids))

    def _shaped(self, x: str, shape: tuple[int, ...], wanted: tuple[int, ...]) -> str:
        return x if shape == wanted else self.node("Reshape", x, integers(-1, *wanted))

    def _repeated(self, numbers: Any) -> str:
        shape = self.node("Concat", self.batch, integers(*numbers.shape), axis=0)
        return self.node("Expand", np.asarray(numbers), shape)

    def _elementwise(self, value: Value) -> None:
        views = list(map(_unbroadcast, value.args))
        if np.broadcast_shapes(*(view.shape for view in views)) != value.shape:
            views = list(value.args)
        operands = [
            self.batched(view)
            if self.varies[view].any()
            else self.node.constant(self.numbers[view])
            for view in views
        ]
        self._hold(ELEMENTWISE[value.op](self.node, *operands), value.view)

    def _product(self, left: View, right: View, result: View) -> None:
        """Weights go on the right, with the samples as rows, so that each group is one product."""
        node = self.node
        if not self.varies[left].any():
            left, right, result = (view.swapaxes(1, 2) for view in (right, left, result))
        if self.varies[right].any():
            self._hold(node("MatMul", self.batched(left), self.batched(right)), result)
            return
        (groups, rows, inner), weights = left.shape, self.numbers[right]
        if groups == 1:
            left, result = (view[0, 0] if rows == 1 else view[0] for view in (left, result))
            self._hold(node("MatMul", self.batched(left), weights[0]), result)
            return
        by_group = node("Transpose", self.batched(left), perm=[1, 0, 2, 3])
        product = node("MatMul", node("Reshape", by_group, integers(groups, -1, inner)), weights)
        product = node("Reshape", product, integers(groups, -1, *result.shape[1:]))
        self._hold(node("Transpose", product, perm=[1, 0, 2, 3]), result)


def _unbroadcast(view: View) -> View:
    """With length 1 on each axis along which it only repeats itself."""
    for axis in range(view.ndim):
        first = view.take([0], axis)
        view = first if (view == first).all() else view
    return view

"""An ONNX graph under construction, and each elementwise primitive in its operators."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

OPSET, IR_VERSION = 17, 8
"""Of 2022, so that older runtimes read the file."""


class Nodes:
    """`nodes("Add", a, b)` adds an operator, and returns the name of its result.

    An operand is such a name, a Python number, or a NumPy array. Real ones get the graph's `dtype`.
    """

    def __init__(self, dtype: Any) -> None:
        self.dtype = np.dtype(dtype)
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._known: dict[Any, str] = {}

    def __call__(self, op: str, *operands: Any, **attributes: Any) -> str:
        names = [x if isinstance(x, str) else self.constant(x) for x in operands]
        key = (op, *names, repr(attributes))
        if key not in self._known:
            self._known[key] = self.fresh_name()
            self.nodes.append(helper.make_node(op, names, [self._known[key]], **attributes))
        return self._known[key]

    def constant(self, numbers: Any) -> str:
        array = np.asarray(numbers)
        if not isinstance(numbers, np.ndarray) or array.dtype.kind == "f":
            with np.errstate(over="ignore"):
                array = array.astype(self.dtype)
        key = (array.shape, array.dtype, array.tobytes())
        if key not in self._known:
            self._known[key] = self.fresh_name()
            self.constants.append(numpy_helper.from_array(array, self._known[key]))
        return self._known[key]

    def fresh_name(self) -> str:
        return f"_{len(self._known)}"  # no signal's name starts so

    def cast(self, x: str, dtype: Any = None) -> str:
        return self("Cast", x, to=type_code(dtype or self.dtype))

    def rename(self, x: str, name: str) -> None:
        self.nodes.append(helper.make_node("Identity", [x], [name]))


def type_code(dtype: Any) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def integers(*values: int) -> Any:
    return np.array(values, np.int64)


def _plain(op: str) -> Callable[..., str]:
    return lambda node, *operands: node(op, *operands)


def _test(op: str) -> Callable[..., str]:
    return lambda node, a, b: node.cast(node(op, a, b))


def _in_float32(node: Nodes, op: str, x: str) -> str:
    """For the operators that ONNX Runtime lacks in float64."""
    if node.dtype == np.float32:
        return node(op, x)
    return node.cast(node(op, node("Cast", x, to=TensorProto.FLOAT)))


def _expm1(node: Nodes, x: str) -> str:
    """tanh(x/2) (exp(x) + 1), which keeps its digits near 0."""
    return node("Mul", node("Tanh", node("Mul", x, 0.5)), node("Add", node("Exp", x), 1))


def _log1p(node: Nodes, x: str) -> str:
    """log(u) with u = 1 + x, less the first-order effect of rounding u."""
    u = node("Add", x, 1)
    rounding = node("Div", node("Sub", node("Sub", u, 1), x), u)
    return node("Sub", node("Log", u), node("Where", node("Less", node("Abs", x), 1), rounding, 0))


def _sigmoid(node: Nodes, x: str) -> str:
    """ONNX Runtime's own gives 0 below about -18, whose logarithm is infinite."""
    return node("Div", 1, node("Add", 1, node("Exp", node("Neg", x))))


def _erfc(node: Nodes, x: str) -> str:
    """1 − erf(x) loses the tail. There, this is the trapezoid rule with steps of 1/4 on

    erfc(x) = x exp(−x²) / π ∫ exp(−t²) / (x² + t²) dt, over all t.
    """
    t = np.arange(-24, 25) / 4
    near = node("Min", x, 30)  # past which it is 0, and infinity would give NaN
    square = node("Mul", near, near)
    spread = node("Add", node("Unsqueeze", square, integers(-1)), t**2)
    terms = node("Div", np.exp(-(t**2)) / (4 * math.pi), spread)
    integral = node("ReduceSum", terms, integers(-1), keepdims=0)
    tail = node("Mul", node("Mul", near, node("Exp", node("Neg", square))), integral)
    middle = node("Sub", 1, _in_float32(node, "Erf", x))
    return node("Where", node("Greater", x, 0.75), tail, middle)


def _mod(node: Nodes, a: str, b: str) -> str:
    """ONNX's has the sign of the dividend."""
    rest = node("Mod", a, b, fmod=1)
    return node(
        "Where", node("Less", node("Mul", rest, node("Sign", b)), 0), node("Add", rest, b), rest
    )


def _atan2(node: Nodes, y: str, x: str) -> str:
    angle = _in_float32(node, "Atan", node("Where", node("Equal", y, 0), 0, node("Div", y, x)))
    half_turn = node("Where", node("Less", y, 0), -math.pi, math.pi)
    return node("Where", node("Less", x, 0), node("Add", angle, half_turn), angle)


_SAME_NAME = ["neg", "abs", "floor", "sqrt", "exp", "log", "tanh", "sin", "cos"]
_SAME_NAME += ["add", "sub", "mul", "div", "pow", "max", "min"]

ELEMENTWISE: dict[str, Callable[..., str]] = {
    **{op: _plain(op.capitalize()) for op in _SAME_NAME},
    "lt": _test("Less"),
    "le": _test("LessOrEqual"),
    "eq": _test("Equal"),
    "expm1": _expm1,
    "log1p": _log1p,
    "sigmoid": _sigmoid,
    "erf": lambda node, x: _in_float32(node, "Erf", x),
    "erfc": _erfc,
    "mod": _mod,
    "atan2": _atan2,
    "where": lambda node, condition, a, b: node("Where", node.cast(condition, bool), a, b),
}

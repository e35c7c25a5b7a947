"""What each primitive means, in NumPy, and a Program run that way."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rspn.engine.program import Program, Value

MEANING: dict[str, Callable[..., Any]] = {
    "neg": np.negative,
    "abs": np.abs,
    "floor": np.floor,
    "exp": np.exp,
    "expm1": np.expm1,
    "log": np.log,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "tanh": np.tanh,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "sin": np.sin,
    "cos": np.cos,
    "erf": np.vectorize(math.erf, otypes=[float]),
    "erfc": np.vectorize(math.erfc, otypes=[float]),
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "mod": np.mod,
    "pow": np.power,
    "atan2": np.arctan2,
    "max": np.maximum,
    "min": np.minimum,
    "lt": lambda a, b: 1.0 * (a < b),
    "le": lambda a, b: 1.0 * (a <= b),
    "eq": lambda a, b: 1.0 * (a == b),
    "where": lambda condition, a, b: np.where(condition != 0, a, b),
    "sum": lambda x: x.sum(-1),
    "amax": lambda x: x.max(-1),
    "matmul": np.matmul,
}


def evaluate(program: Program, sources: Mapping[Value, Any]) -> NDArray[np.float64]:
    """Every number of the Program for one sample, by id. Sources left out are zero."""
    numbers = np.zeros(program.size)
    with np.errstate(all="ignore"):
        for value in program.values:
            if value.args:
                result = MEANING[value.op](*(numbers[operand] for operand in value.args))
            else:
                result = value.data if value.op == "const" else sources.get(value, 0.0)
            numbers[value.span] = np.ravel(result)
    return numbers

"""A Program as the Python source of a kernel.

Each function takes a table of arguments and a worker's number. The source holds only numbers and
names made here, and calls only what `llvm_ops` and `numpy_ops` both define.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from rspn.engine.kernel.layout import Layout
from rspn.engine.kernel.plan import Plan
from rspn.engine.kernel.recompute import with_recomputation
from rspn.engine.kernel.sweeps import Sweeps
from rspn.engine.program import Program, Value

COUNTS = ("batch", "steps", "start", "stop", "shortest", "workers", "team", "sharers")
BUFFERS = ("shared", "all_scratch", "all_totals", "tape")
_READERS = dict.fromkeys(COUNTS, "entry") | {"tables": "integers"}


@dataclass(frozen=True)
class Source:
    text: str
    functions: tuple[str, ...]
    sizes: dict[str, int]
    """In floats: `shared`, a worker's `scratch` and `totals`, and a tile's `frame`."""
    constants: np.ndarray
    tables: np.ndarray
    work: int
    """Roughly the operations in one sample's step."""
    largest_product: int = 0
    """In weights."""


def generate(program: Program, population: Collection[str], lanes: int, itemsize: int) -> Source:
    if program.gradient and lanes > 1:  # a lone sample's tape stays in cache
        program = with_recomputation(program, population)
    plan = Plan(program, population)
    layout = Layout(plan, lanes, itemsize)
    sweeps = Sweeps(layout)
    routines = sweeps.products.routines
    text = [f"product{n} = {routine}" for n, routine in enumerate(routines.definitions)]
    for name, code in sweeps.functions.items():
        body = "\n".join(code.lines)
        for buffer in ("frame", "scratch", "totals"):
            body = body.replace(f"{buffer.upper()}_SIZE", str(layout.sizes[buffer]))
        pace = min(layout.vector, -(-layout.sizes["frame"] // (code.fetched or 1)))
        body = body.replace("PACE", str(pace))
        used = set(re.findall(r"\w+", body))
        text += [f"\n\ndef {name}(table, worker):", "    mode = flush_denormals()"]
        text += [
            f"    {argument} = {_READERS.get(argument, 'floats')}(table, {index})"
            for index, argument in enumerate(
                _table(plan, is_reverse=name in ("reverse", "write", "finish"))
            )
            if argument in used
        ]
        text += [body, "    restore_denormals(mode)"]
    return Source(
        "\n".join(text) + "\n",
        tuple(sweeps.functions),
        dict(layout.sizes),
        np.concatenate(layout.constants),
        np.array(sweeps.tables, dtype=np.int64),
        sum(_work(value) for value in plan.values if value.args),
        routines.largest,
    )


def _table(plan: Plan, is_reverse: bool) -> list[str]:
    program = plan.program
    weights = [
        ("own", list(plan.own_weights).index(name))
        if name in plan.own_weights
        else ("weight", list(plan.shared_weights).index(name))
        for name in program.weights
    ]
    given = [*_numbered("input", program.inputs), *_numbered("state", program.state), *weights]
    results = [*_numbered("output", program.outputs), *_numbered("final", program.state)]
    parts = [(given, ""), (results, "_seed" if is_reverse else ""), (given, "_gradient")]
    arrays = [f"{stem}{role}{index}" for part, role in parts for stem, index in part]
    return [*COUNTS, *BUFFERS, "constants", "tables", "lengths", *arrays]


def _numbered(stem: str, things: Collection[str]) -> list[tuple[str, int]]:
    return [(stem, index) for index in range(len(things))]


def _work(value: Value) -> int:
    return value.size * (value.args[0].shape[2] if value.op == "matmul" else 4)

"""Printing the statements that compute a Program's values."""

import itertools

import numpy as np

from rspn.engine.kernel.loops import Code, pointer
from rspn.engine.kernel.plan import Phase
from rspn.engine.kernel.products.multiplying import Products
from rspn.engine.noise import KEY_SIZE
from rspn.engine.program import REDUCTIONS, ZERO, Value


def compute(code: Code, products: Products, phase: Phase) -> None:
    """Print the stored values of one phase, in order."""
    plan = code.plan
    stored = [v for v in plan.values if v.args and plan.phase[v] is phase and v not in plan.inlined]
    for guard, values in itertools.groupby(stored, lambda v: None if code.once else v.guard):
        if guard is None:
            for value in values:
                _store(code, products, value)
            continue
        code.line(
            f"takers = {pointer('scratch', code.layout.reserve('scratch', code.layout.lanes))}"
        )
        code.line(f"taken = list_takers(takers, {code.in_a_row(np.array([guard]))}, count)")
        with code.block("if taken > 0:"):
            for value in values:
                _store(code, products, value)


def draw_noise(code: Code) -> None:
    """Spare lanes repeat the last sample's numbers, and shared ones are the first sample's."""
    for value, first, axis in code.program.noise:
        if code.plan.wanted(value).any():
            target = pointer(code.layout.buffer[value], code.layout.start(value))
            samples = "0, 1" if axis is None else "sample + int(get(shared, 2)), count"
            code.line(f"draw({target}, shared, {samples}, time, {first}, {value.size})")


def clear_flags(code: Code) -> None:
    if code.program.checks:
        code.line(f"clear(shift(shared, {KEY_SIZE}), {len(code.program.checks)})")


def raise_flags(code: Code) -> None:
    """Workers may write one flag at once, but none ever writes 0."""
    for flag, view in enumerate(code.program.checks.values(), KEY_SIZE):
        row = code.in_a_row(view.reshape(1))
        code.line(f"broken = across({'load' if code.wide else 'get'}({row}, 0))")
        with code.block("if int(broken) > 0:"):
            code.line(f"store(shared, {flag}, broken)")


def _store(code: Code, products: Products, value: Value) -> None:
    if code.plan.is_product(value):
        products.multiply(code, value)
        return
    code.layout.place(value)
    buffer, wanted = code.layout.buffer[value], code.plan.wanted(value)
    addresses = code.layout.addresses(value)[wanted]
    if value.op == "matmul":
        left, right = value.args
        views = np.broadcast_arrays(left[:, :, None], right.swapaxes(1, 2)[:, None])
        code.assign(buffer, addresses, np.array(ZERO))
        code.assign(buffer, addresses[:, None], *(v[wanted] for v in views), op="mul", fold="add")
    elif value.op in REDUCTIONS:
        code.assign(
            buffer, addresses, np.array(ZERO) if value.op == "sum" else code.plan.minus_infinity
        )
        code.assign(buffer, addresses[:, None], value.args[0][wanted], fold=REDUCTIONS[value.op])
    else:
        code.assign(buffer, addresses, *(view[wanted] for view in value.args), op=value.op)

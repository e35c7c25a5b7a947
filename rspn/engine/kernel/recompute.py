"""Computing forward values again in the reverse sweep, where that is cheaper than taping them."""

from collections.abc import Collection

import numpy as np

from rspn.engine.program import REDUCTIONS, Gradient, Program, Value, View

TAPING = 12
"""Writing a number to the tape and reading it back, in multiplications."""
_EFFORT = {"div": 4, "sqrt": 4, "pow": 50, "erf": 50, "erfc": 50, "atan2": 30} | dict.fromkeys(
    ("exp", "expm1", "log", "log1p", "tanh", "sigmoid", "sin", "cos", "mod"), 12
)
_JUMPS = ("eq", "lt", "le", "floor", "mod")


def with_recomputation(program: Program, population: Collection[str]) -> Program:
    """An equal Program, whose gradient reads copies of the forward values that are cheap."""
    first_seed = min((v.start for v in program.values if v.op == "seed"), default=program.size)
    sources = {v: {o for view in v.args for o in program.owners(view)} for v in program.values}
    again = _cheap_values(program, population, sources, first_seed)
    return _rewritten(program, sources, again, first_seed) if again else program


def _cheap_values(
    program: Program, population: Collection[str], sources: dict[Value, set[Value]], first_seed: int
) -> set[Value]:
    forward = [value for value in program.values if value.start < first_seed]
    read = {source for value in program.values[len(forward) :] for source in sources[value]}
    # A copy may round differently, and then x == max(x) would hold nowhere, and for a large x,
    # exp(x − logsumexp(x)) would overflow.
    compared: set[Value] = set()
    for value in reversed(program.values):
        cancels = value.op == "exp" and any(source.op == "sub" for source in sources[value])
        if value.op in _JUMPS or ((cancels or value in compared) and value.start >= first_seed):
            compared |= sources[value]
    shared = {weight for name, weight in program.weights.items() if name not in population}
    at_hand = {*program.state.values(), *program.weights.values()}
    for view in program.next_state.values():
        at_hand.update(owner for owner in program.owners(view) if owner.size == view.size)

    price: dict[Value, float] = {}
    again = set()
    for value in forward:
        if value.op == "const" or (value.args and sources[value] <= shared):
            shared.add(value)
        if value in shared or value in at_hand:
            price[value] = 0
            continue
        price[value] = TAPING * value.size
        if value.args and value.guard is None and value not in compared:
            computed = _effort(value) + sum(price[source] for source in sources[value])
            if computed < price[value]:
                price[value] = computed
                again.add(value)
        if value in read:  # it is there for the others, whichever way it comes
            price[value] = 0
    return again


def _effort(value: Value) -> float:
    if value.op == "matmul":
        return value.size * (1 + value.args[0].shape[2] / 2)
    return value.args[0].size if value.op in REDUCTIONS else value.size * _EFFORT.get(value.op, 1)


def _rewritten(
    old: Program, sources: dict[Value, set[Value]], again: set[Value], first_seed: int
) -> Program:
    """Each copy comes just before the first value that needs it."""
    new, moved = Program(), {old.values[0]: old.values[0]}
    ids = np.zeros(old.size, dtype=np.int64)

    def add(value: Value) -> Value:
        guard = None if value.guard is None else int(ids[value.guard])
        args = tuple(ids[view] for view in value.args)
        added = new.add(value.op, value.shape, args, data=value.data, guard=guard)
        ids[value.span] = added.view.ravel()
        return added

    def views(named: dict[str, View]) -> dict[str, View]:
        return {name: np.asarray(ids[view]) for name, view in named.items()}

    def values(named: dict[str, Value]) -> dict[str, Value]:
        return {name: moved.get(value, value) for name, value in named.items()}  # or it is empty

    moved |= {value: add(value) for value in old.values[1:] if value.start < first_seed}
    new.outputs, new.next_state = views(old.outputs), views(old.next_state)
    new.noise = [draw._replace(value=moved[draw.value]) for draw in old.noise]
    new.checks = {check: np.asarray(ids[view]) for check, view in old.checks.items()}
    for value in old.values[len(moved) :]:
        copies: list[Value] = []
        waiting = [value]
        while waiting:
            fresh = sources[waiting.pop()] & again
            again -= fresh
            copies += fresh
            waiting += fresh
        for copy in sorted(copies, key=lambda copy: copy.start):
            add(copy)
        moved[value] = add(value)
    new.inputs, new.state, new.weights = map(values, (old.inputs, old.state, old.weights))
    gradient = old.gradient or Gradient()
    new.gradient = Gradient(
        values(gradient.output_seeds),
        values(gradient.state_seeds),
        *map(views, (gradient.inputs, gradient.state, gradient.weights)),
    )
    return new

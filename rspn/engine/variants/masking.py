"""Making a Program that was traced with a long axis serve every shorter one.

Each number gets a position: the furthest along that axis of the numbers that it comes from, or -1.
Those at or past the true length are padding, and are left out wherever numbers are folded together.
"""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from rspn.engine.program import REDUCTIONS, Gradient, Program, Value, View

_NEUTRAL = {"sum": 0.0, "amax": -np.inf, "matmul": 0.0}


def masked(program: Program, axes: Mapping[str, Sequence[int]], length: str) -> Program:
    """`axes` are the padded ones of each source and result. The weight `length` is the true one."""
    return _Masking(program, axes, length).program


class _Masking:
    def __init__(self, old: Program, axes: Mapping[str, Sequence[int]], length: str) -> None:
        self.program = new = Program()
        self._ids, self._positions = np.zeros(old.size, np.int64), np.full(old.size, -1)
        limit = old.weights[length]
        moved = {limit: new.add("weight", (), label=length)}
        room = max(v.shape[a] for v in old.values if not v.args for a in axes.get(v.label, ()))
        ends = new.constant(np.arange(-1, room)), np.full(room + 1, moved[limit].start)
        self._is_real = new.add("lt", (room + 1,), ends).view

        def copy_all(values: list[Value]) -> None:
            for value in values:
                moved[value] = moved.get(value) or self._copy(value, axes)
                self._ids[value.span] = moved[value].view.ravel()

        def sources(values: dict[str, Value]) -> dict[str, Value]:
            return {name: moved.get(value, value) for name, value in values.items()}

        def results(views: dict) -> dict:
            return {key: self._without_padding(view, 0.0) for key, view in views.items()}

        # A kernel takes all that follows the first seed as the gradient's.
        forward = list(itertools.takewhile(lambda value: value.op != "seed", old.values))
        copy_all(forward)
        new.outputs, new.next_state = results(old.outputs), results(old.next_state)
        new.checks = results(old.checks)
        new.inputs, new.state, new.weights = map(sources, (old.inputs, old.state, old.weights))
        new.noise = [draw._replace(value=moved[draw.value]) for draw in old.noise]
        copy_all(old.values[len(forward) :])
        if gradient := old.gradient:
            new.gradient = Gradient(
                sources(gradient.output_seeds),
                sources(gradient.state_seeds),
                *map(results, (gradient.inputs, gradient.state, gradient.weights)),
            )

    def _copy(self, value: Value, axes: Mapping[str, Sequence[int]]) -> Value:
        given = [self._positions[operand] for operand in value.args]
        operands = [self._ids[operand] for operand in value.args]
        if value.op == "matmul":
            left, right = given
            positions = np.maximum(left.min(2)[:, :, None], right.min(1)[:, None])
            folded = [2, 1]
        elif value.op in REDUCTIONS:
            positions, folded = given[0].min(-1), [-1]
        else:
            own = given or list(np.indices(value.shape)[list(axes.get(value.label, ()))])
            positions, folded = np.max([np.full(value.shape, -1), *own], 0), []
        for index, axis in enumerate(folded):
            if np.ptp(given[index], axis).any():
                operands[index] = self._without_padding(value.args[index], _NEUTRAL[value.op])
        self._positions[value.span] = np.ravel(positions)
        guard = value.guard if value.guard is None else int(self._ids[value.guard])
        rest = {"label": value.label, "data": value.data, "guard": guard}
        return self.program.add(value.op, value.shape, tuple(operands), **rest)

    def _without_padding(self, view: View, neutral: float) -> View:
        """`view` is of the old Program, and the result of the new."""
        positions, ids = self._positions[view], np.asarray(self._ids[view])
        if (positions <= 0).all():
            return ids
        operands = (
            self._is_real[positions + 1],
            ids,
            self.program.constant(np.full(ids.shape, neutral)),
        )
        return self.program.add("where", ids.shape, tuple(map(np.asarray, operands))).view

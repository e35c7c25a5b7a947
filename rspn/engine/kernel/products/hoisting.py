"""Multiplying by an input's weights for many steps at once.

With very few lanes, a large product waits for its weights to arrive. The part that reads an input,
and the part that gives an input's gradient, hang on no other step. So they run on several steps'
rows together, and leave the cache to the weights that each step needs.
"""

from typing import NamedTuple

import numpy as np

from rspn.engine.kernel.loops import Code, pointer
from rspn.engine.kernel.plan import Phase
from rspn.engine.kernel.products.routines import Routines
from rspn.engine.program import Value, View

MOST_LANES, FEWEST_WEIGHTS = 4, 32_000
STEPS, ROWS = 32, 8
"""Steps taken together, and the rows of one call of the routine."""


class Rows(NamedTuple):
    """[step, lane, width] in scratch."""

    start: int
    width: int

    def at(self, row: str) -> str:
        return pointer("scratch", f"{self.start} + {row} * {self.width}")


class Hoisting:
    def __init__(self, routines: Routines) -> None:
        self.routines, self.layout, self.plan = routines, routines.layout, routines.layout.plan
        self.lanes, self.program = self.layout.lanes, self.plan.program
        self.given: set[str] = set()
        """The inputs whose gradients are written here."""

    def take_inputs_ahead(
        self, code: Code, value: Value, samples: View, weights: View
    ) -> tuple[View, View, str]:
        """The samples and weights left for each step, and a pointer to the others' product."""
        if not self._suits(value, samples, Phase.FORWARD):
            return samples, weights, ""
        for index, source in enumerate(self.program.inputs.values()):
            part = _find(source.view, samples)
            if part is None or source.size * weights.shape[2] < FEWEST_WEIGHTS:
                continue
            size, step = source.size, code.name("step")
            rows, tile = self._rows(size), self._tile(size)
            with code.block(f"if (time - start) % {STEPS} == 0:"):
                count = f"min({STEPS}, stop - time)"
                with code.block(f"for {step} in range({count}):"):
                    at = f"(sample * steps + time + {step}) * {size}, steps * {size}"
                    code.line(f"take({tile}, input{index}, {at}, {size}, count, 1)")
                    self._stash(code, rows, step, tile)
                found = self._multiply(code, rows, weights[:, part], count)
            begun = found.at(f"(time - start) % {STEPS} * {self.lanes}")
            return np.delete(samples, part, 2), np.delete(weights, part, 1), begun
        return samples, weights, ""

    def put_off_input_gradients(
        self, code: Code, value: Value, samples: View, weights: View, result: View
    ) -> tuple[View, View]:
        """The weights and the result left for each step."""
        if not self.program.gradient or not self._suits(value, samples, Phase.REVERSE):
            return weights, result
        for index, name in enumerate(self.program.inputs):
            view = self.program.gradient.inputs.get(name)
            if view is None or view.size * samples.size < FEWEST_WEIGHTS:
                continue
            part = _find(view, result)
            if part is None or self.plan.count_readers(view) > 1:
                continue
            size, step, slot = view.size, code.name("step"), f"done % {STEPS}"
            rows, tile = self._rows(samples.size), self._tile(size)
            self._stash(code, rows, slot, code.in_a_row(samples))
            with code.block(f"if {slot} == {STEPS - 1} or time == 0:"):
                found = self._multiply(code, rows, weights[..., part], f"({slot} + 1)")
                with code.block(f"for {step} in range({slot} + 1):"):
                    own = f"{self.lanes} * {step} * {found.width}, {found.width}"
                    code.line(f"take({tile}, {found.at('0')}, {own}, {size}, {self.lanes}, 0)")
                    at = f"(sample * steps + time + {slot} - {step}) * {size}, steps * {size}"
                    code.line(f"give(input_gradient{index}, {at}, {tile}, {size}, count)")
            self.given.add(name)
            weights, result = np.delete(weights, part, 2), np.delete(result, part, 2)
        return weights, result

    def _suits(self, value: Value, samples: View, phase: Phase) -> bool:
        is_plain = samples.shape[:2] == (1, 1) and value.guard is None
        return is_plain and self.lanes <= MOST_LANES and self.plan.phase[value] is phase

    def _rows(self, width: int) -> Rows:
        return Rows(self.layout.reserve("scratch", STEPS * self.lanes * width), width)

    def _tile(self, size: int) -> str:
        return pointer("scratch", self.layout.reserve("scratch", size * self.lanes))

    def _stash(self, code: Code, rows: Rows, step: str, tile: str) -> None:
        into = rows.at(f"{step} * {self.lanes}")
        code.line(f"give({into}, 0, {rows.width}, {tile}, {rows.width}, {self.lanes})")

    def _multiply(self, code: Code, rows: Rows, weights: View, steps: str) -> Rows:
        """Rows past the last step hold anything, and their results are never read."""
        shape, packed = self.routines.along_units(ROWS, weights, rows.width, 1)
        found, row = self._rows(shape.columns), code.name("row")
        with code.block(f"for {row} in range(0, {steps} * {self.lanes}, {ROWS}):"):
            operands = found.at(row), rows.at(row), packed.at(), rows.width
            code.line(self.routines.call(shape, weights.size, *operands))
        return found


def _find(part: View, whole: View) -> slice | None:
    """Where the ids of `part` lie in a row among those of `whole`, if they do."""
    part, whole = part.ravel(), whole.ravel()
    for start in np.flatnonzero(whole == part[0])[:1] if part.size else ():
        if np.array_equal(whole[start : start + part.size], part):
            return slice(start, start + part.size)
    return None

"""Weight gradients: outer products, stashed for several steps and then added up as one product."""

from typing import NamedTuple

import numpy as np

from rspn.engine.kernel.loops import Code, pointer
from rspn.engine.kernel.plan import Phase
from rspn.engine.kernel.products.routines import Operand, Routines, each, grid
from rspn.engine.program import Value, View

GATHER_DEPTH = 128
"""How many samples' outer products are stashed before they are added up."""


class Outer(NamedTuple):
    """[groups, rows, places] × [groups, places, width], for the ids in `result`."""

    value: Value
    tall: View
    flat: View
    result: View


class Gathering:
    """A tall operand stays in lanes, as [step, place, group, row, lane]. A flat one is turned to
    [group, step, place, lane, width]. Layers that read one signal share its stash.
    """

    def __init__(self, code: Code, routines: Routines) -> None:
        self.code, self.routines = code, routines
        self.layout, self.plan = code.layout, code.plan
        gathered = [value for value in self.plan.values if self.plan.phase[value] is Phase.GATHER]
        self._outers = list(map(self._oriented, gathered))
        most_places = max((outer.tall.shape[2] for outer in self._outers), default=1)
        self._slots = max(1, GATHER_DEPTH // (most_places * code.lanes))
        self._tall: dict[tuple, tuple[str, Operand]] = {}
        """Each one's pointer to this step's slot, and its first slot."""
        self._flat: dict[tuple, Operand] = {}

    def begin_step(self) -> None:
        """Find this step's slots, so that what belongs there can be computed there."""
        code = self.code
        if self._outers:
            code.line(f"slot = done % {self._slots}")
        for tall in (outer.tall for outer in self._outers):
            if _key(tall) not in self._tall:
                size, name = tall.shape[2] * self._place_size(tall), code.name("stash")
                start = self.layout.reserve("scratch", self._slots * size)
                code.line(f"{name} = shift(scratch, {start} + slot * {size})")
                first = Operand("scratch", start, tall.shape[1] * code.lanes)
                self._tall[_key(tall)] = name, first
                if tall.shape[2] == 1:
                    code.keep_row_in(name, tall)

    def end_step(self) -> None:
        code, lanes = self.code, self.code.lanes
        for tall in {_key(outer.tall): outer.tall for outer in self._outers}.values():
            (name, first), by_place = self._tall[_key(tall)], tall.transpose(2, 0, 1)
            if len(by_place) > 1 or code.row_of(tall) != (name, 0):
                addresses = grid(by_place.shape, self._place_size(tall), first.stride, lanes)
                code.assign(name, addresses, by_place)
        for outer in self._outers:
            if _key(outer.flat) not in self._flat:
                self._flat[_key(outer.flat)] = self._turned(outer.flat)
        if self._outers:
            with code.block(f"if slot == {self._slots - 1} or time == 0:"):
                for outer in self._outers:
                    self._add_up(outer)

    def _oriented(self, value: Value) -> Outer:
        def cost(rows: int, width: int) -> int:
            return (rows + 8) * self.layout.padded(width)  # turning costs about 8 more rows

        tall, flat = value.args
        if cost(*value.shape[:0:-1]) < cost(*value.shape[1:]):
            return Outer(value, *(part.swapaxes(1, 2) for part in (flat, tall, value.view)))
        return Outer(value, tall, flat, value.view)

    def _place_size(self, tall: View) -> int:
        """An odd number of vectors, or steps would fight over the same cache sets."""
        return self.layout.padded(tall[..., 0].size * self.code.lanes) | self.layout.vector

    def _row_size(self, width: int) -> int:
        """The same holds for long rows of a flat operand."""
        columns = self.layout.padded(width)
        return columns | self.layout.vector if columns >= 8 * self.layout.vector else columns

    def _turned(self, flat: View) -> Operand:
        code, lanes = self.code, self.code.lanes
        if (flat == flat[0]).all():
            flat = flat[:1]
        (groups, places, width), columns = flat.shape, self._row_size(flat.shape[2])
        stride, source = self._slots * places * lanes * columns, code.in_a_row(flat)
        stash = Operand("scratch", self.layout.reserve("scratch", groups * stride), stride)
        with each(code, "group", groups) as group, each(code, "place", places) as place:
            into = pointer(stash.at(group), f"(slot * {places} + {place}) * {lanes * columns}")
            row = pointer(source, f"({group} * {places} + {place}) * {width * lanes}")
            code.line(f"give({into}, 0, {columns}, {row}, {width}, {lanes})")
        return stash if groups > 1 else stash._replace(stride=0)

    def _add_up(self, outer: Outer) -> None:
        layout, lanes = self.layout, self.code.lanes
        groups, rows, width = outer.result.shape
        columns = layout.padded(width)
        sums = Operand("totals", layout.reserve("totals", groups * rows * columns), rows * columns)
        layout.buffer[outer.value] = "totals"
        layout.address[outer.result] = sums.start + grid(
            outer.result.shape, sums.stride, columns, 1
        )
        shape = self.routines.shape(rows, columns, lanes, self._place_size(outer.tall))
        shape = shape._replace(add=True, a_group=lanes, b_gap=self._row_size(width) - columns)
        operands = sums, self._tall[_key(outer.tall)][1], self._flat[_key(outer.flat)]
        depth = f"(slot + 1) * {outer.tall.shape[2] * lanes}"
        with each(self.code, "group", groups) as group:
            pointers = (operand.at(group) for operand in operands)
            self.code.line(self.routines.call(shape, rows * width, *pointers, depth))


def _key(view: View) -> tuple[tuple[int, ...], bytes]:
    return view.shape, np.ascontiguousarray(view).tobytes()

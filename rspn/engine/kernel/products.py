"""Arranging matrix products for one register-blocked routine."""

from typing import Any, NamedTuple

import numpy as np
import torch

from rspn.engine.job import BRIEF
from rspn.engine.kernel.layout import Layout
from rspn.engine.kernel.loops import Code, pointer
from rspn.engine.program import ZERO, Value, View

ACCUMULATORS = 24 if torch.backends.cpu.get_cpu_capability() == "AVX512" else 6
"""How many 64-byte sums fit in registers beside their operands."""
MANY_TO_PACK = 4096
WEIGHTS_FOR_A_THREAD = 40_000
"""A product with twice as many may be shared out within a step."""
GATHER_DEPTH = 128
"""How many samples' outer products are stashed before they are added up."""


class Product(NamedTuple):
    """c[row, column] (+)= Σ a[row, k] b[k, column], where `columns` is whole vectors.

    c and b are dense by rows. a[row, k] is at (row // block_rows) a_block + (row % block_rows)
    a_row + (k // a_group) a_depth + k % a_group. With `b_in_panels`, each block of b's columns is
    dense on its own instead. The depth is given at run time. So may be a place to fetch into
    cache, and how far to move on from it at each turn of the inner loop.
    """

    rows: int
    columns: int
    block_rows: int
    block_vectors: int
    a_block: int
    a_row: int
    a_depth: int
    add: bool = False
    b_in_panels: bool = False
    a_group: int = 1


class Gathered(NamedTuple):
    """An outer product's call, with {} for its depth, and its depth for each step stashed."""

    call: str
    depth: int


class Products:
    """Prints products. Shared operands are packed by `prepare`, once a call."""

    def __init__(self, layout: Layout, prepare: Code) -> None:
        self.layout, self.plan, self.prepare = layout, layout.plan, prepare
        self.routines: list[str] = []
        self.largest = 0
        self.gathered: list[Gathered] = []
        self._stashed: dict[Any, int] = {}
        """Where each operand is, since layers that read one signal share it."""

    def multiply(self, code: Code, value: Value) -> None:
        """Print shared weights times each sample."""
        left, right = (operand[0] for operand in value.args)
        result, wanted = value.view[0], self.plan.wanted(value)[0]
        if self.plan.is_shared(left):
            left, right, result, wanted = right.T, left.T, result.T, wanted.T
        places, units = wanted.any(1), wanted.any(0)
        samples, weights, result = left[places], right[:, units], result[places][:, units]
        buffer = self.layout.buffer[value] = self.layout.home(value)
        if self._may_stay_unpacked(samples, weights):
            self._packed_or_not(code, samples, weights, result, buffer)
        else:
            self._packed(code, samples, weights, result, buffer, value.guard)

    def _may_stay_unpacked(self, samples: View, weights: View) -> bool:
        """Whether a brief call could read these weights where they are, each unit's in a row."""
        program = self.plan.program
        return (
            not program.gradient
            and self.layout.lanes <= BRIEF
            and len(samples) == 1
            and weights.size >= MANY_TO_PACK
            and len(program.owners(weights)) == 1
            and bool((np.diff(self.layout.address[weights], axis=0) == 1).all())
        )

    def _packed_or_not(
        self, code: Code, samples: View, weights: View, result: View, buffer: str
    ) -> None:
        """Packing takes as long as several products, so `prepare` leaves it out of brief calls."""
        flag = self.layout.reserve("shared", 1)
        self.prepare.line(f"store(shared, {flag}, get(constants, {self.layout.address[ZERO]}))")
        row = code.row_of(samples)
        with (
            code.block(f"if int(get(shared, {flag})) > 0:"),
            self.prepare.block(f"if batch * steps > {BRIEF}:"),
        ):
            self.prepare.line(f"store(shared, {flag}, across(spread(1)))")
            self._packed(code, samples, weights, result, buffer, None)
        with code.block("else:"):
            code.dot(buffer, self.layout.address[result[0]], weights.T, *row)

    def _packed(
        self, code: Code, samples: View, weights: View, result: View, buffer: str, guard: int | None
    ) -> None:
        if self.layout.lanes == 1:
            self._by_rows(code, samples, weights, result, buffer)
        elif len(samples) * self.layout.lanes % self.layout.vector:
            self._by_units(code, samples, weights, result, buffer)
        else:
            self._by_lanes(code, samples, weights, result, buffer, guard)

    def _by_rows(self, code: Code, samples: View, weights: View, result: View, buffer: str) -> None:
        """One sample: vectors run along the units."""
        (places, depth), columns = samples.shape, self.layout.padded(weights.shape[1])
        start = self.layout.reserve(buffer, places * columns)
        self.layout.address[result] = start + _grid(places, weights.shape[1], columns)
        shape, packed = self._rows_routine(places, weights, depth, 1)
        target, source = pointer(buffer, start), code.in_a_row(samples)
        code.line(self._call(shape, weights.size, target, source, packed, depth))

    def _by_units(
        self, code: Code, samples: View, weights: View, result: View, buffer: str
    ) -> None:
        """A narrow tile: vectors run along the units, and the result is turned back to lanes."""
        layout, (depth, units) = self.layout, weights.shape
        rows, columns = len(samples) * layout.lanes, layout.padded(units)
        addresses = layout.reserve_lanes(buffer, result.size)
        layout.address[result.T.ravel()] = addresses
        found = pointer("scratch", layout.reserve("scratch", rows * columns))
        shape, packed = self._rows_routine(rows, weights, 1, rows)
        code.line(self._call(shape, weights.size, found, code.in_a_row(samples.T), packed, depth))
        target = pointer(buffer, addresses[0])
        code.line(f"transpose({target}, {rows}, {found}, {columns}, {rows}, {units})")

    def _by_lanes(
        self, code: Code, samples: View, weights: View, result: View, buffer: str, guard: int | None
    ) -> None:
        """A tile of samples: vectors run along the lanes, and weights are broadcast."""
        (places, depth), units = samples.shape, weights.shape[1]
        addresses = self.layout.reserve_lanes(buffer, result.size)
        self.layout.address[result.T.ravel()] = addresses
        columns = places * self.layout.lanes
        block_rows, vectors = self._blocking(units, columns)
        shape = Product(units, columns, block_rows, vectors, block_rows * depth, 1, block_rows)
        target, source = pointer(buffer, addresses[0]), code.in_a_row(samples.T)
        operands = [target, self._packed_panels(weights, block_rows), source, depth]
        if code.fetched is not None:
            operands += [f"shift(upcoming, {code.fetched} * PACE)", "PACE"]
            code.fetched += (
                -(-units // block_rows) * -(-columns // (vectors * self.layout.vector)) * depth
            )
        dense = self._call(shape, weights.size, *operands)
        if guard is None or places > 1 or min(units, depth) < 2 * self.layout.vector:
            code.line(dense)
            return
        with code.block(f"if taken > {self.layout.lanes // 2}:"):
            code.line(dense)
        with code.block("else:"):
            self._for_takers(code, target, source, weights)

    def _for_takers(self, code: Code, target: str, source: str, weights: View) -> None:
        """Multiply only the lanes listed in `takers`, two at a time to share the weights' loads."""
        layout, (depth, units) = self.layout, weights.shape
        columns, lanes = layout.padded(units), layout.lanes
        rows = layout.reserve("scratch", 2 * depth)
        results = layout.reserve("scratch", 2 * columns)
        shape, packed = self._rows_routine(2, weights, depth, 1)
        pair, row = code.name("pair"), code.name("row")
        each_row = f"for {row} in range(min(2, taken - {pair})):"
        taker = f"int(get(takers, {pair} + {row}))"
        with code.block(f"for {pair} in range(0, taken, 2):"):
            with code.block(each_row):
                into = pointer("scratch", f"{rows} + {row} * {depth}")
                code.line(f"transpose({into}, 0, {pointer(source, taker)}, {lanes}, {depth}, 1)")
            operands = pointer("scratch", results), pointer("scratch", rows), packed, depth
            code.line(self._call(shape, weights.size, *operands))
            with code.block(each_row):
                found = pointer("scratch", f"{results} + {row} * {columns}")
                code.line(f"transpose({pointer(target, taker)}, {lanes}, {found}, 0, 1, {units})")

    def stash(self, code: Code, value: Value, steps: int) -> None:
        """Print the copying of an outer product's operands into place `slot` of `steps`."""
        layout, lanes = self.layout, self.layout.lanes
        tall, flat, result = value.args[0][0], value.args[1][0], value.view[0]
        if self._gather_cost(*result.T.shape) < self._gather_cost(*result.shape):
            tall, flat, result = flat.T, tall.T, result.T
        (rows, places), width = tall.shape, flat.shape[1]
        depth, columns = places * lanes, layout.padded(width)
        # Rows that lie a power of two apart would fight over the same cache sets.
        a_depth = layout.padded(rows * lanes) | layout.vector
        c = layout.reserve("totals", rows * columns)
        layout.buffer[value] = "totals"
        layout.address[result] = c + _grid(rows, width, columns)

        keys = ("tall", tall.shape, tall.tobytes()), ("flat", flat.shape, flat.tobytes())
        if (a := self._stashed.get(keys[0])) is None:
            a = layout.reserve("scratch", steps * places * a_depth)
            slot = code.name("stash")
            code.line(f"{slot} = shift(scratch, {a} + slot * {places * a_depth})")
            code.assign(slot, _grid(places, rows, a_depth, lanes), tall.T)
        if (b := self._stashed.get(keys[1])) is None:
            b = layout.reserve("scratch", steps * depth * columns)
            source, place = code.in_a_row(flat), code.name("place")
            with code.block(f"for {place} in range({places}):"):
                into = f"shift(scratch, {b} + (slot * {places} + {place}) * {lanes * columns})"
                row = f"shift({source}, {place} * {width * lanes})"
                code.line(f"give({into}, 0, {columns}, {row}, {width}, {lanes})")
        self._stashed |= {keys[0]: a, keys[1]: b}
        shape = self._shape(rows, columns, lanes, a_depth)._replace(add=True, a_group=lanes)
        pointers = pointer("totals", c), pointer("scratch", a), pointer("scratch", b)
        self.gathered.append(Gathered(self._call(shape, result.size, *pointers, "{}"), depth))

    def _gather_cost(self, rows: int, width: int) -> int:
        return (rows + 8) * self.layout.padded(width)  # transposing costs about 8 more rows

    def _rows_routine(
        self, rows: int, weights: View, a_row: int, a_depth: int
    ) -> tuple[Product, str]:
        """The routine for `rows` samples times [depth, units] weights, and those packed."""
        columns = self.layout.padded(weights.shape[1])
        shape = self._shape(rows, columns, a_row, a_depth)._replace(b_in_panels=True)
        packed = self._packed_panels(weights, shape.block_vectors * self.layout.vector)
        return shape, packed

    def _packed_panels(self, weights: View, panel: int) -> str:
        """Lay [depth, units] weights out in the order that the routine reads them."""
        depth, units = weights.shape
        start = self.layout.reserve("shared", -(-units // panel) * panel * depth)
        unit, whole = np.arange(units), units - units % panel
        addresses = start + _grid(depth, units, panel, 0)
        addresses += unit // panel * panel * depth + unit % panel
        panels = (
            a[:, :whole].reshape(depth, -1, panel).swapaxes(0, 1) for a in (addresses, weights)
        )
        self.prepare.assign("shared", *panels)
        self.prepare.assign("shared", addresses[:, whole:], weights[:, whole:])
        return pointer("shared", start)

    def _blocking(self, rows: int, columns: int) -> tuple[int, int]:
        """Rows and vectors for a block of sums that stays in registers."""
        most_vectors = max(1, min(8, ACCUMULATORS // (rows if rows <= 8 else 6)))
        vectors = _even_share(columns // self.layout.vector, most_vectors)
        return _even_share(rows, min(16, ACCUMULATORS // vectors)), vectors

    def _shape(self, rows: int, columns: int, a_row: int, a_depth: int) -> Product:
        block_rows, vectors = self._blocking(rows, columns)
        return Product(rows, columns, block_rows, vectors, block_rows * a_row, a_row, a_depth)

    def _call(self, shape: Product, weights: int, *operands: object) -> str:
        self.largest = max(self.largest, weights)
        routine = f"product{tuple(shape)}"
        if weights >= 2 * WEIGHTS_FOR_A_THREAD:
            routine, operands = f"team_{routine}", (*operands, "time", "team", "sharers")
        if routine not in self.routines:
            self.routines.append(routine)
        return f"product{self.routines.index(routine)}({', '.join(map(str, operands))})"


def _grid(rows: int, columns: int, row_stride: int, column_stride: int = 1) -> View:
    return np.arange(rows)[:, None] * row_stride + np.arange(columns) * column_stride


def _even_share(total: int, most: int) -> int:
    """The size of the fewest near-equal blocks, none above `most`, that cover `total`."""
    return -(-total // -(-total // most))

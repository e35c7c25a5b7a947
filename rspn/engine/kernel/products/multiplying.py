"""Printing a step's products of shared weights and samples."""

from typing import NamedTuple

import numpy as np

from rspn.engine.job import BRIEF
from rspn.engine.kernel.loops import Code, pointer
from rspn.engine.kernel.products.hoisting import Hoisting
from rspn.engine.kernel.products.routines import Dots, Operand, Routines, each, grid
from rspn.engine.program import ZERO, Value, View

MANY_TO_PACK = 4096


class Factors(NamedTuple):
    """[groups, places, depth] samples × [groups, depth, units] weights, for the ids in `result`."""

    value: Value
    samples: View
    weights: View
    result: View


class Products:
    def __init__(self, prepare: Code) -> None:
        """`prepare` is where the weights are packed."""
        self.layout, self.plan, self.prepare = prepare.layout, prepare.plan, prepare
        self.routines = Routines(prepare)
        self.hoisting = Hoisting(self.routines)

    def multiply(self, code: Code, value: Value) -> None:
        parts = [*value.args, value.view, self.plan.wanted(value)]
        if self.plan.is_shared(value.args[0]):
            parts = [part.swapaxes(1, 2) for part in (parts[1], parts[0], *parts[2:])]
        samples, weights, result, wanted = parts
        places, units = wanted.any((0, 2)), wanted.any((0, 1))
        self.layout.buffer[value] = self.layout.home(value)
        factors = Factors(
            value, samples[:, places], weights[..., units], result[:, places][..., units]
        )
        if self._may_stay_unpacked(factors):
            self._packed_or_not(code, factors)
        else:
            self._packed(code, factors)

    def _may_stay_unpacked(self, factors: Factors) -> bool:
        """Whether a brief call could read these weights where they are, each unit's in a row."""
        program, weights = self.plan.program, factors.weights
        may = (
            not program.gradient
            and self.layout.lanes <= BRIEF
            and factors.samples.shape[:2] == (1, 1)
            and weights.size >= MANY_TO_PACK
            and len(program.owners(weights)) == 1
        )
        if not may:
            return False
        addresses = self.layout.address[weights[0]]
        stride = addresses[0, -1] - addresses[0, max(0, weights.shape[2] - 2)]
        return np.array_equal(addresses, addresses[0, 0] + grid(addresses.shape, 1, stride))

    def _packed_or_not(self, code: Code, factors: Factors) -> None:
        """Packing takes as long as several products, so `prepare` leaves it out of brief calls."""
        layout, flag = self.layout, self.layout.reserve("shared", 1)
        self.prepare.line(f"store(shared, {flag}, get(constants, {layout.address[ZERO]}))")
        with (
            code.block(f"if int(get(shared, {flag})) > 0:"),
            self.prepare.block(f"if batch * steps > {BRIEF}:"),
        ):
            self.prepare.line(f"store(shared, {flag}, across(spread(1)))")
            self._packed(code, factors)
        with code.block("else:"):
            self._unpacked(code, factors)

    def _unpacked(self, code: Code, factors: Factors) -> None:
        layout, lanes, (value, samples, weights, result) = self.layout, code.lanes, factors
        (owner,), (_, depth, units) = self.plan.program.owners(weights), weights.shape
        starts = layout.address[weights[0, 0]].tolist()
        rows = pointer("scratch", layout.reserve("scratch", lanes * depth))
        code.line(f"give({rows}, 0, {depth}, {code.in_a_row(samples)}, {depth}, {lanes})")
        target = pointer(layout.buffer[value], layout.address[result.flat[0]])
        shape = Dots(lanes, units, starts[-1] - starts[max(0, units - 2)])
        operands = target, rows, pointer(layout.buffer[owner], starts[0]), depth
        code.line(self.routines.call(shape, weights.size, *operands))

    def _packed(self, code: Code, factors: Factors) -> None:
        lanes, places = self.layout.lanes, factors.samples.shape[1]
        if lanes > 1 and places * lanes % self.layout.vector == 0:
            self._along_lanes(code, factors)
        else:
            self._along_units(code, factors)

    def _along_units(self, code: Code, factors: Factors) -> None:
        """Few lanes: vectors run along the units, and a tile's result is turned back to lanes."""
        layout, lanes, buffer = self.layout, self.layout.lanes, self.layout.buffer[factors.value]
        value, samples, weights, result = factors
        weights, result = self.hoisting.put_off_input_gradients(code, *factors)
        if not result.size:
            return
        (groups, places, units), columns = result.shape, layout.padded(result.shape[2])
        rows = places * lanes
        if lanes == 1:
            found = target = self._reserve(buffer, groups, rows * columns)
            layout.address[result] = target.start + grid(result.shape, target.stride, columns, 1)
        else:
            found, target = (
                self._reserve("scratch", groups, rows * columns),
                self._tile(factors, result),
            )
        samples, weights, begun = self.hoisting.take_inputs_ahead(code, value, samples, weights)
        if begun:
            code.line(f"copy({found.at()}, {begun}, {rows * columns})")
        depth = samples.shape[2]
        if depth:
            source = _in_a_row(code, samples if lanes == 1 else samples.swapaxes(1, 2))
            strides = (depth, 1) if lanes == 1 else (1, rows)
            shape, packed = self.routines.along_units(rows, weights, *strides)
            with each(code, "group", groups) as group:
                operands = (operand.at(group) for operand in (found, source, packed))
                shape = shape._replace(add=bool(begun))
                code.line(self.routines.call(shape, weights[0].size, *operands, depth))
        if lanes > 1:
            with each(code, "group", groups) as group:
                sizes = f"{columns}, {rows}, {units}"
                code.line(f"transpose({target.at(group)}, {rows}, {found.at(group)}, {sizes})")

    def _along_lanes(self, code: Code, factors: Factors) -> None:
        """A whole tile of samples: vectors run along the lanes, and weights are broadcast."""
        layout, (value, samples, weights, result) = self.layout, factors
        (groups, places, depth), units = samples.shape, weights.shape[2]
        shape = self.routines.shape(units, places * layout.lanes, 1, 0)
        shape = shape._replace(a_block=shape.block_rows * depth, a_depth=shape.block_rows)
        target, source = self._tile(factors, result), _in_a_row(code, samples.swapaxes(1, 2))
        packed = self.routines.packed(weights, shape.block_rows)
        with each(code, "group", groups) as group:
            operands = [*(operand.at(group) for operand in (target, packed, source)), depth]
            if code.fetched is not None:
                panels = -(-shape.columns // (shape.block_vectors * layout.vector))
                turns = -(-units // shape.block_rows) * panels * depth
                operands += [
                    f"shift(upcoming, ({code.fetched} + {group} * {turns}) * PACE)",
                    "PACE",
                ]
                code.fetched += groups * turns
            dense = self.routines.call(shape, weights[0].size, *operands)
            if value.guard is None or groups * places > 1 or min(units, depth) < 2 * layout.vector:
                code.line(dense)
                return
            with code.block(f"if taken > {layout.lanes // 2}:"):
                code.line(dense)
            with code.block("else:"):
                self._for_takers(code, target.at(), source.at(), weights)

    def _for_takers(self, code: Code, target: str, source: str, weights: View) -> None:
        """Multiply only the lanes listed in `takers`, two at a time to share the weights' loads."""
        layout, (_, depth, units) = self.layout, weights.shape
        columns, lanes = layout.padded(units), layout.lanes
        rows = layout.reserve("scratch", 2 * depth)
        results = layout.reserve("scratch", 2 * columns)
        shape, packed = self.routines.along_units(2, weights, depth, 1)
        pair, row = code.name("pair"), code.name("row")
        each_row = f"for {row} in range(min(2, taken - {pair})):"
        taker = f"int(get(takers, {pair} + {row}))"
        with code.block(f"for {pair} in range(0, taken, 2):"):
            with code.block(each_row):
                into = pointer("scratch", f"{rows} + {row} * {depth}")
                code.line(f"transpose({into}, 0, {pointer(source, taker)}, {lanes}, {depth}, 1)")
            operands = pointer("scratch", results), pointer("scratch", rows), packed.at(), depth
            code.line(self.routines.call(shape, weights.size, *operands))
            with code.block(each_row):
                found = pointer("scratch", f"{results} + {row} * {columns}")
                code.line(f"transpose({pointer(target, taker)}, {lanes}, {found}, 0, 1, {units})")

    def _reserve(self, buffer: str, groups: int, floats: int) -> Operand:
        return Operand(buffer, self.layout.reserve(buffer, groups * floats), floats)

    def _tile(self, factors: Factors, result: View) -> Operand:
        """Place the result as [groups, units, places, lanes]."""
        layout = self.layout
        tile = self._reserve(
            layout.buffer[factors.value], len(result), result[0].size * layout.lanes
        )
        layout.address[result.swapaxes(1, 2).ravel()] = (
            tile.start + np.arange(result.size) * layout.lanes
        )
        return tile


def _in_a_row(code: Code, samples: View) -> Operand:
    """An ensemble's first layers all read the same numbers, which need be there only once."""
    if (samples == samples[0]).all():
        return Operand(*code.row_of(samples[0]))
    return Operand(*code.row_of(samples), samples[0].size * code.lanes)

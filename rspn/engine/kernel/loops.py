"""Printing loops that compute Views and store them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from rspn.engine.kernel.layout import Layout
from rspn.engine.kernel.plan import Phase
from rspn.engine.program import ZERO, Value, View


class Leaf(NamedTuple):
    """A stored number at each point of a loop. `access` names the function that reads it."""

    access: str
    buffer: str
    addresses: View
    is_zero: bool = False


class Call(NamedTuple):
    op: str
    operands: list["Leaf | Call"]


class Level(NamedTuple):
    """One loop of a nest, and each leaf's stride along it."""

    length: int
    strides: View


class Code:
    """The body of one kernel function. With `once`, it runs once a call, on plain numbers."""

    def __init__(self, layout: Layout, tables: list[int], once: bool) -> None:
        self.layout, self.plan, self.program = layout, layout.plan, layout.plan.program
        self.tables, self.once = tables, once
        self.wide = not once and layout.lanes > 1
        self.lines: list[str] = []
        self._depth = 1
        self.fetched: int | None = None
        """In a step whose products fetch the next frame, the turns that they have taken so far."""
        self._names = 0
        self._rows: dict[bytes, tuple[str, int]] = {}

    def line(self, text: str) -> None:
        self.lines.append("    " * self._depth + text)

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        rows = dict(self._rows)
        self.line(header)
        self._depth += 1
        yield
        self._depth -= 1
        self._rows = rows  # what a block copied may not have run

    def name(self, stem: str) -> str:
        self._names += 1
        return f"{stem}{self._names}"

    def in_a_row(self, view: View) -> str:
        """A pointer to these per-sample numbers in a row, copying them only if they are not."""
        key = view.tobytes()
        found = self.layout.run_of(view) or self._rows.get(key)
        if found is None:
            addresses = self.layout.reserve_lanes("scratch", view.size)
            self.assign("scratch", addresses, view.ravel())
            found = self._rows[key] = ("scratch", int(addresses[0]))
        return pointer(*found)

    def assign(
        self, buffer: str, addresses: View, *views: View, op: str = "", fold: str = ""
    ) -> None:
        """buffer[addresses] = op(*views), or the one view itself; `fold` combines with the old."""
        addresses, *flat = (array.ravel() for array in np.broadcast_arrays(addresses, *views))
        if not addresses.size:
            return
        kinds = _combined([self._kinds(view) for view in flat])
        for points in _groups(kinds):
            operands = [self._expression(view[points]) for view in flat]
            expression = _call(op, operands) if op else operands[0]
            target = Leaf("load" if self.wide else "get", buffer, addresses[points])
            if not (fold == "add" and _is_zero(expression)) and not _same(target, expression, fold):
                self._nest(target, expression, fold)

    def _kinds(self, ids: View) -> View:
        """Equal numbers for the points whose expressions have the same form."""
        kinds = self.program.owner_index(ids)
        inner = np.zeros_like(kinds)
        for owner in self.program.owners(ids):
            if self._is_inlined(owner):
                points = (ids >= owner.start) & (ids < owner.span.stop)
                own = ids[points] - owner.start
                inner[points] = _combined([self._kinds(view.ravel()[own]) for view in owner.args])
        return _combined([kinds, inner])

    def _is_inlined(self, owner: Value) -> bool:
        summed = self.once and self.plan.phase.get(owner) is Phase.REVERSE
        return owner in self.plan.inlined and not summed

    def _expression(self, ids: View) -> Leaf | Call:
        (owner,) = self.program.owners(ids)
        if self._is_inlined(owner):
            own = ids - owner.start
            return _call(owner.op, [self._expression(view.ravel()[own]) for view in owner.args])
        if self.once and self.plan.summed[ids[0]]:
            return Leaf("get", "totals", self.layout.total_address[ids])
        access = "get" if not self.wide else "splat" if self.plan.shared[ids[0]] else "load"
        return Leaf(access, self.layout.buffer[owner], self.layout.address[ids], ids[0] == ZERO)

    def _nest(self, target: Leaf, expression: Leaf | Call, fold: str) -> None:
        leaves = [target, *_leaves(expression)]
        levels, starts = find_levels(np.stack([leaf.addresses for leaf in leaves]))
        if not self.wide:  # LLVM vectorises the innermost loop if its strides are 0 or 1
            levels.sort(key=lambda level: int(((level.strides < 0) | (level.strides > 1)).sum()))
        depth = self._depth
        places = self._open_irregular(starts)
        if not fold and isinstance(expression, Leaf) and self._transposes(leaves, levels, places):
            self._depth = depth
            return
        folded = [level for level in levels if fold and not level.strides[0]]
        if not self.wide and folded and folded[0] is not levels[0]:
            folded = []
        others = [level for level in levels if not any(level is f for f in folded)]
        places = self._open(others, places)
        old = f"{target.access}({target.buffer}, {places[0]})"
        if folded:
            total, outer = self.name("total"), self._depth
            self.line(f"{total} = {old}")
            text = _text(expression, iter(self._open(folded, places)[1:]))
            self.line(f"{total} = {'tally' if fold == 'add' else fold}_({total}, {text})")
            self._depth, text = outer, total
        else:
            text = _text(expression, iter(places[1:]))
            text = f"{fold}_({old}, {text})" if fold else text
        self.line(f"store({target.buffer}, {places[0]}, {text})")
        self._depth = depth

    def _transposes(self, leaves: list[Leaf], levels: list[Level], places: list[str]) -> bool:
        """Print a copy whose two sides run along different loops as block transposes, if it is."""
        long = [level for level in levels if level.length >= self.layout.vector]
        rows, columns = ([level for level in long if level.strides[side] == 1] for side in (0, 1))
        if self.wide or not rows or not columns or rows[0] is columns[0]:
            return False
        (row, *_), (column, *_) = rows, columns
        places = self._open(
            [other for other in levels if other is not row and other is not column], places
        )
        target, source = (pointer(leaf.buffer, p) for leaf, p in zip(leaves, places, strict=True))
        strides = f"{column.strides[0]}, {source}, {row.strides[1]}"
        self.line(f"transpose({target}, {strides}, {row.length}, {column.length})")
        return True

    def _open(self, levels: list[Level], places: list[str]) -> list[str]:
        for length, strides in reversed(levels):
            index = self._loop(length)
            places = [_advanced(p, index, int(s)) for p, s in zip(places, strides, strict=True)]
        return places

    def _open_irregular(self, starts: View) -> list[str]:
        """An outer loop for what has no regular stride; its addresses come from a table."""
        if starts.shape[1] == 1:
            return [str(start) for start in starts[:, 0]]
        index, places = self._loop(starts.shape[1]), []
        for row in starts:
            strides = np.diff(row)
            if (strides == strides[0]).all():
                places.append(_advanced(str(row[0]), index, int(strides[0])))
            else:
                places.append(f"entry(tables, {len(self.tables)} + {index})")
                self.tables += row.tolist()
        return places

    def _loop(self, length: int) -> str:
        index = self.name("i")
        self.line(f"for {index} in range({length}):")
        self._depth += 1
        return index


def pointer(buffer: str, address: object) -> str:
    return f"shift({buffer}, {address})" if address else buffer


def find_levels(addresses: View) -> tuple[list[Level], View]:
    """Factor [leaves, points] addresses into loops, innermost first, and what is left over."""
    levels = []
    while addresses.shape[1] > 1:
        strides = np.diff(addresses)
        breaks = np.flatnonzero((strides != strides[:, :1]).any(0)) + 1
        length = int(np.gcd.reduce(breaks, initial=addresses.shape[1]))
        if length == 1:
            break
        levels.append(Level(length, strides[:, 0]))
        addresses = addresses[:, ::length]
    return levels, addresses


def _combined(labels: list[View]) -> View:
    """One label for each distinct combination."""
    result = np.zeros_like(labels[0])
    for label in labels:
        if label.min() != label.max():
            result = np.unique(result * (label.max() + 1) + label, return_inverse=True)[1]
    return result


def _groups(kinds: View) -> list[View | slice]:
    if not kinds.any():
        return [slice(None)]
    return [np.flatnonzero(kinds == kind) for kind in range(kinds.max() + 1)]


def _call(op: str, operands: list[Leaf | Call]) -> Leaf | Call:
    if op == "add" and any(map(_is_zero, operands)):
        return operands[1] if _is_zero(operands[0]) else operands[0]
    return Call(op, operands)


def _is_zero(expression: Leaf | Call) -> bool:
    return isinstance(expression, Leaf) and expression.is_zero


def _same(target: Leaf, expression: Leaf | Call, fold: str) -> bool:
    return (
        not fold
        and isinstance(expression, Leaf)
        and expression.buffer == target.buffer
        and np.array_equal(expression.addresses, target.addresses)
    )


def _leaves(expression: Leaf | Call) -> list[Leaf]:
    if isinstance(expression, Leaf):
        return [expression]
    return [leaf for operand in expression.operands for leaf in _leaves(operand)]


def _text(expression: Leaf | Call, places: Iterator[str]) -> str:
    if isinstance(expression, Leaf):
        return f"{expression.access}({expression.buffer}, {next(places)})"
    return f"{expression.op}_({', '.join(_text(part, places) for part in expression.operands)})"


def _advanced(place: str, index: str, stride: int) -> str:
    if not stride:
        return place
    step = index if stride == 1 else f"{index} * {stride}"
    return step if place == "0" else f"{place} + {step}"

"""Printing loops that compute Views and store them."""

import functools
import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from rspn.engine.kernel.expressions import (
    Call,
    Leaf,
    applied,
    changes_nothing,
    is_zero,
    leaves_of,
    printed,
    read_by,
)
from rspn.engine.kernel.layout import Layout
from rspn.engine.kernel.levels import Level, advanced, find_levels, parted
from rspn.engine.kernel.plan import Phase
from rspn.engine.program import ZERO, Value, View

LONG_SUM = 24
"""From this many terms a sum keeps several totals, as each addition waits for the one before."""


class Code:
    """The body of one kernel function. With `once`, it runs once a call, on plain numbers."""

    def __init__(self, layout: Layout, tables: list[int], once: bool) -> None:
        self.layout, self.plan, self.program = layout, layout.plan, layout.plan.program
        self.tables, self.once = tables, once
        self.lanes = 1 if once else layout.lanes
        self.wide = self.lanes > 1
        self._room = layout.vector // self.lanes
        """How many numbers one vector holds."""
        self.lines: list[str] = []
        self.in_shares = False
        """Whether each of `shares` workers runs its part of each outermost loop."""
        self._depth = self._outermost = 1
        self.fetched: int | None = None
        """In a step whose products fetch the next frame, the turns that they have taken so far."""
        self._names = 0
        self._rows: dict[bytes, tuple[str, int]] = {}
        self._homes: dict[bytes, str] = {}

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
        return pointer(*self.row_of(view))

    def row_of(self, view: View) -> tuple[str, int]:
        key = view.tobytes()
        found = self.layout.run_of(view) or self._rows.get(key)
        if found is None:
            if key in self._homes:
                found = self._homes[key], 0
            else:
                found = "scratch", self.layout.reserve("scratch", view.size * self.lanes)
            self.assign(found[0], found[1] + np.arange(view.size) * self.lanes, view.ravel())
            self._rows[key] = found
        return found

    def keep_row_in(self, buffer: str, view: View) -> None:
        """Have `row_of` use the start of `buffer`, and compute there what can be."""
        ids = view.ravel()
        self._homes.setdefault(view.tobytes(), buffer)
        for owner in self.program.owners(ids):
            (indices,) = np.nonzero((ids >= owner.start) & (ids < owner.span.stop))
            is_free = owner not in self.layout.buffer and not self.plan.is_product(owner)
            is_whole = np.array_equal(ids[indices], owner.view.ravel())
            if is_free and is_whole and self.layout.home(owner) == "scratch":
                self.layout.put(owner, buffer, indices * self.lanes)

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
            expression = applied(op, operands) if op else operands[0]
            target = Leaf("load" if self.wide else "get", buffer, addresses[points])
            if not (fold == "add" and is_zero(expression)) and not changes_nothing(
                target, expression, fold
            ):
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
            return applied(owner.op, [self._expression(view.ravel()[own]) for view in owner.args])
        if self.once and self.plan.summed[ids[0]]:
            return Leaf("get", "totals", self.layout.total_address[ids])
        access = "get" if not self.wide else "splat" if self.plan.shared[ids[0]] else "load"
        return Leaf(access, self.layout.buffer[owner], self.layout.address[ids], ids[0] == ZERO)

    def _nest(self, target: Leaf, expression: Leaf | Call, fold: str) -> None:
        leaves = [target, *leaves_of(expression)]
        levels, starts = find_levels(np.stack([leaf.addresses for leaf in leaves]))
        dense = np.array([self.lanes if leaf.access == "load" else 1 for leaf in leaves])

        def scattered(level: Level) -> int:
            return int(((level.strides != 0) & (level.strides != dense)).sum())

        if self._room > 1:  # the innermost loop runs on vectors if each leaf is dense or fixed
            levels.sort(key=scattered)
        depth = self._outermost = self._depth
        places = self._open_irregular(starts)
        if not fold and isinstance(expression, Leaf) and self._transposes(leaves, levels, places):
            pass
        elif (
            self._room > 1
            and levels
            and not scattered(levels[0])
            and (levels[0].strides[0] or fold == "add")
        ):
            self._in_parts(target, expression, fold, levels, places)
        else:
            self._on_numbers(target, expression, fold, levels, places)
        self._depth = depth

    def _in_parts(
        self, target: Leaf, expression: Leaf | Call, fold: str, levels: list[Level], at: list[str]
    ) -> None:
        """The innermost loop's whole vectors, and then what is left of it."""
        (length, strides), *outer = levels
        depth, rest = self._depth, length % self._room
        for first, count in ((0, length - rest), (length - rest, rest)):
            places = [advanced(p, str(first), int(s)) for p, s in zip(at, strides, strict=True)]
            if count > 1:
                part = [Level(count, strides), *outer]
                self._on_vectors(target, expression, fold, part, places, min(count, self._room))
            elif count:
                self._on_numbers(target, expression, fold, outer, places)
            self._depth = depth

    def _on_numbers(
        self, target: Leaf, expression: Leaf | Call, fold: str, levels: list[Level], at: list[str]
    ) -> None:
        """Each is one float, or one for each lane."""
        in_place = not self.wide and levels and levels[0].strides[0]
        folded, others = parted(levels, "" if in_place else fold)
        at = self._open(others, at)
        if folded:
            zeros = f"splat(constants, {self.layout.address[ZERO]})" if self.wide else ""
            text = self._folded(printed(target, iter(at)), zeros, expression, fold, folded, at)
        else:
            text = printed(expression, iter(at[1:]))
            text = f"{fold}_({printed(target, iter(at))}, {text})" if fold else text
        self.line(f"store({target.buffer}, {at[0]}, {text})")

    def _on_vectors(
        self,
        target: Leaf,
        expression: Leaf | Call,
        fold: str,
        levels: list[Level],
        at: list[str],
        width: int,
    ) -> None:
        """With few lanes, the innermost loop runs `width` turns at a time."""
        length, strides = levels[0]
        levels = [Level(length // width, strides * width), *levels[1:]]
        several, copies = (f"{name}{width * self.lanes}" for name in ("several", "copies"))
        fixed_or_dense = {
            "get": (copies, several),
            "load": (f"tiled{width}", several),
            "splat": (copies, f"each{width}"),
        }
        leaves = zip([target, *leaves_of(expression)], strides, strict=True)
        reads = iter(fixed_or_dense[leaf.access][bool(stride)] for leaf, stride in leaves)
        targets, expression = read_by(target, reads), read_by(expression, reads)
        folded, others = parted(levels, fold)
        at = self._open(others, at)
        zeros = f"{copies}(constants, {self.layout.address[ZERO]})"
        if not strides[0]:
            total = self._folded(zeros, zeros, expression, fold, folded, at)
            total = f"by_lane({total})" if self.wide else f"across({total})"
            text = f"add_({printed(target, iter(at))}, {total})"
        elif fold:
            text = self._folded(printed(targets, iter(at)), zeros, expression, fold, folded, at)
        else:
            text = printed(expression, iter(at[1:]))
        self.line(f"store({target.buffer}, {at[0]}, {text})")

    def _folded(
        self,
        first: str,
        zeros: str,
        expression: Leaf | Call,
        fold: str,
        levels: list[Level],
        at: list[str],
    ) -> str:
        """Print a running total over `levels`, and return it. `zeros` starts a vector's others."""
        ways = 1
        if zeros and fold == "add" and math.prod(level.length for level in levels) >= LONG_SUM:
            length, strides = levels[0]
            ways = next(n for n in (4, 3, 2, 1) if length % n == 0)
            levels = [Level(length // ways, strides * ways), *levels[1:]]
        totals, outer = [self.name("total") for _ in range(ways)], self._depth
        for way, total in enumerate(totals):
            self.line(f"{total} = {zeros if way else first}")
        at = self._open(levels, at)
        for way, total in enumerate(totals):
            places = [f"{p} + {way * s}" for p, s in zip(at, strides, strict=True)] if way else at
            text = printed(expression, iter(places[1:]))
            self.line(f"{total} = {'tally' if fold == 'add' else fold}_({total}, {text})")
        self._depth = outer
        return functools.reduce(lambda a, b: f"add_({a}, {b})", totals)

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
            places = [advanced(p, index, int(s)) for p, s in zip(places, strides, strict=True)]
        return places

    def _open_irregular(self, starts: View) -> list[str]:
        """An outer loop for what has no regular stride; its addresses come from a table."""
        if starts.shape[1] == 1:
            return [str(start) for start in starts[:, 0]]
        index, places = self._loop(starts.shape[1]), []
        for row in starts:
            strides = np.diff(row)
            if (strides == strides[0]).all():
                places.append(advanced(str(row[0]), index, int(strides[0])))
            else:
                places.append(f"entry(tables, {len(self.tables)} + {index})")
                self.tables += row.tolist()
        return places

    def _loop(self, length: int | str) -> str:
        index = self.name("i")
        if self.in_shares and self._depth == self._outermost:
            length = f"{length} * worker // shares, {length} * (worker + 1) // shares"
        self.line(f"for {index} in range({length}):")
        self._depth += 1
        return index


def pointer(buffer: str, address: object) -> str:
    return f"shift({buffer}, {address})" if address else buffer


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

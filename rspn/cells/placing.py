"""Choosing the expressions that get a cell. The rest are written inside their one user."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from rspn.cells.expressions import LITERALS, Expr, copied, reachable
from rspn.cells.sheets import Sheet

MAX_DEPTH = 12
"""Of operations in a formula. Each takes at most 4 of a spreadsheet's 64 levels of brackets."""
SHORTEST_RANGE = 3
_READ_AS_CELLS = ("earlier", "label", "as_text", "as_number", "coded", "call")


def needing_cells(
    roots: Sequence[Expr], inner: Sequence[Expr], wanted: Sequence[Expr]
) -> list[Expr]:
    """Those of `inner` that are wanted, named, shared, deep or read as a range, oldest first."""
    users = dict.fromkeys([*roots, *inner])
    uses = Counter(arg for user in users for arg in user.args)
    pinned = {arg for user in users for arg in _read_as_cells(user)} | set(wanted)
    depth: dict[Expr, int] = {}
    chosen = []
    for expr in inner:
        depth[expr] = 1 + max((depth.get(arg, 0) for arg in expr.args), default=0)
        is_address = expr.op in ("previous", "next", "number", "days") and depth[expr] == 1
        shared = uses[expr] > 1 and not is_address
        deep = depth[expr] >= MAX_DEPTH and expr.op != "previous"  # which may read the heading
        if shared or deep or expr.is_signal or expr in pinned or expr.op in ("keep", "carried"):
            chosen.append(expr)
            depth[expr] = 0
    return chosen


def place(sheet: Sheet, derived: Sheet | None = None) -> None:
    """Give cells to what `sheet` reads. What is the same in every row goes to `derived`, once."""

    def elsewhere(expr: Expr) -> bool:
        return expr.home is not None or expr.op in LITERALS

    def stops(expr: Expr) -> bool:
        return elsewhere(expr) or (derived is not None and not expr.varies)

    roots = sheet.expressions()
    inner = [expr for expr in reachable([*roots, *sheet.wanted], stops) if not stops(expr)]
    for expr in needing_cells(roots, inner, sheet.wanted):
        sheet.hold(expr)
    if derived is not None:
        users = [*roots, *inner]
        _lay_out_vectors([user for user in users if user.op == "dot"], derived)
        for expr in dict.fromkeys(arg for user in users for arg in user.args):
            if stops(expr) and not elsewhere(expr):
                derived.hold(expr)


def runs(vectors: Sequence[Sequence[Expr]]) -> list[tuple[int, int]]:
    """The (start, stop) of each stretch where all the vectors' cells lie side by side."""
    count = len(vectors[0])
    breaks = {
        place
        for vector in vectors
        for place, (a, b) in enumerate(pairwise(vector), 1)
        if not (a.home and b.home and b.home == (a.home.sheet, a.home.row, a.home.column + 1))
    }
    edges = [0, *sorted(breaks), count]
    return list(pairwise(edges))


def _read_as_cells(expr: Expr) -> tuple[Expr, ...]:
    if expr.op in _READ_AS_CELLS or (expr.op == "dot" and len(expr.args) >= 2 * SHORTEST_RANGE):
        return expr.args
    return expr.args[: expr.whole_columns]


def _lay_out_vectors(dots: list[Expr], derived: Sheet) -> None:
    """SUMPRODUCT needs a row of cells: masked, constant or transposed weights get one here."""
    laid: dict[tuple[Expr, ...], tuple[Expr, ...]] = {}
    for product in dots:
        sides = list(product.sides())
        for place, side in enumerate(sides):
            if len(side) < SHORTEST_RANGE or any(term.varies for term in side):
                continue
            if side not in laid and len(runs([side])) > max(1, len(side) // 8):
                row = derived.line(f"for {product.name}")
                laid[side] = tuple(
                    derived.put(row, column, copied(term), "number")
                    for column, term in enumerate(side, 1)
                )
            sides[place] = laid.get(side, side)
        product.args = sides[0] + sides[1]

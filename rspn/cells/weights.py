"""The Weights sheet: each tensor as a labelled, named and coloured range."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from rspn.cells.expressions import Expr, reachable
from rspn.cells.model import Signals
from rspn.cells.operations import within_range
from rspn.cells.scalars import Exprs
from rspn.cells.sheets import Sheet, address

_COLOURS = {
    "type": "3_color_scale",
    "min_color": "#F4A582",
    "mid_color": "#FFFFFF",
    "max_color": "#92C5DE",
    **{f"{point}_type": "num" for point in ("min", "mid", "max")},
}


class Block(NamedTuple):
    """Where a tensor is: in the range `name`, with its axes in `order`, row by row."""

    name: str
    order: list[int]


class Use(NamedTuple):
    """A sum of products, the weights in it and what they multiply."""

    product: Expr
    weights: tuple[Expr, ...]
    others: tuple[Expr, ...]


def uses_of_weights(roots: Iterable[Expr]) -> dict[Expr, Use]:
    """By its first weight, the first use of each vector of weights in a sum of products."""
    uses: dict[Expr, Use] = {}
    for expr in reachable(roots, lambda expr: not expr.args):
        if expr.op == "dot":
            left, right = expr.sides()
            for weights, others in ((left, right), (right, left)):
                if not weights[0].varies:
                    uses.setdefault(weights[0], Use(expr, weights, others))
    return uses


def add_weights(
    sheet: Sheet, weights: Signals, uses: dict[Expr, Use], prefix: str = ""
) -> dict[str, Block]:
    """Lay each tensor out so that the weights of one sum lie along a row, as SUMPRODUCT needs."""
    blocks: dict[str, Block] = {}
    taken: set[str] = set()
    for name, cells in weights.items():
        across = _axes_across(cells, uses.get(cells.flat[0]))
        down = [axis for axis in range(cells.ndim) if axis not in across]
        grid = cells.transpose(*down, *across).reshape(-1, _count(cells, across))
        blocks[name] = Block(_range_name(prefix + name, taken), [*down, *across])
        shape = " × ".join(map(str, cells.shape)) or "one number"
        title = sheet.line(f"{name}  ({shape})", style="subtitle", gap=1)
        used = [uses.get(row[0]) for row in grid]
        sources = {use and use.others for use in used}
        others = sources.pop() if len(sources) == 1 else None
        headings = _indices(cells, across)
        if others and len(others) == len(headings) and all(other.name for other in others):
            headings = [re.sub("[._]", " ", other.name.removesuffix(" in")) for other in others]
            sheet.heights[title + 1] = 15 * (1 + max(map(len, headings)) // 9)
        sheet.line("to ╲ from" if others else "", *headings, style="heading")
        for label, row in zip(_indices(cells, down), grid, strict=True):
            place = sheet.line(label or "value", style="heading")
            for column, cell in enumerate(row, 1):
                sheet.put(place, column, cell, "number")
        _name_and_colour(sheet, blocks[name].name, grid)
    sheet.widths |= dict.fromkeys(range(sheet.width), 13)
    return blocks


def _axes_across(cells: Exprs, use: Use | None) -> list[int]:
    if use is not None and cells.ndim > 1 and len(use.weights) > 1:
        for axis in range(cells.ndim):
            for axes in ([axis], list(range(axis, cells.ndim))):
                line = cells[tuple(slice(None) if a in axes else 0 for a in range(cells.ndim))]
                if tuple(line.flat) == use.weights:
                    return axes
    return list(range(min(1, cells.ndim - 1), cells.ndim)) if cells.ndim else []


def _count(cells: Exprs, axes: list[int]) -> int:
    return int(np.prod([cells.shape[axis] for axis in axes]))


def _indices(cells: Exprs, axes: list[int]) -> list[str]:
    indices = np.ndindex(*(cells.shape[axis] for axis in axes))
    return [", ".join(str(place + 1) for place in index) for index in indices]


def _range_name(name: str, taken: set[str]) -> str:
    """Names ignore letter case. A tensor's has a dot, so this never reads as a cell's address."""
    plain = re.sub(r"\W", "_", name, flags=re.ASCII)[:200]
    plain = f"_{plain}" if re.match(r"[rRcC]\d", plain) else plain
    while plain.lower() in taken:
        plain += "_"
    taken.add(plain.lower())
    return plain


def _name_and_colour(sheet: Sheet, name: str, grid: Exprs) -> None:
    first, last = grid[0, 0].home, grid[-1, -1].home

    def touch(book: Any, page: Any) -> None:
        book.define_name(name, f"={sheet.name}!{address(first)}:{address(last)}")
        sizes = np.abs([cell.data if cell.op == "given" else cell.values for cell in grid.flat])
        reach = within_range(float(sizes[np.isfinite(sizes)].max(initial=0))) or 1
        scale = _COLOURS | {"min_value": -reach, "mid_value": 0, "max_value": reach}
        page.conditional_format(first.row, first.column, last.row, last.column, scale)

    sheet.touches.append(touch)

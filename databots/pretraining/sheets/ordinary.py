"""Seeded sheets, with their true ranges and roles."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from databots.pretraining.sheets import cells as made
from databots.pretraining.sheets.cells import Block, Chance, Line
from databots.pretraining.sheets.tables import table
from databots.world import Area, Format, Page
from rspn.tables.layout import Role


class Generated(NamedTuple):
    page: Page
    tables: list[Area]
    roles: NDArray[np.uint8]
    """The Role of each cell, from A1 on."""


def generate(seed: int) -> Generated:
    """Up to six tables among titles, notes and stray cells. Half the sheets have no formats."""
    rng = Chance(seed)
    draft = Draft(rng)
    bands = rng.choices(
        [[], [1], [1, 1], [2], [3], [1, 2], [2, 1], [1, 1, 1], [2, 2, 2]],
        [3, 58, 13, 10, 2, 3, 3, 4, 4],
    )[0]
    top, margin = rng.pick(0, 0, 0, 1, 3), rng.pick(0, 0, 0, 1, 1, 2)
    if not bands or rng.odds(0.2):
        top = draft.put(_preamble(rng), top, rng.pick(0, margin)).bottom + rng.pick(0, 1, 1, 1, 2)
    # Small multiples share their columns, their height and the way that they are titled.
    multiples, titles = sum(bands) > 1 and rng.odds(0.3), rng.pick(0, 1, 1)
    for count in bands:
        left, level, bottom = margin + rng.odds(0.15), multiples or rng.odds(0.7), top
        tallest, widest = (
            (rng.randint(1, 6), 5) if multiples else (26 // len(bands), 18 // count - 2)
        )
        for _ in range(count):
            block = table(Chance(f"form {seed}") if multiples else rng, rng, tallest, widest)
            row = top if level else top + rng.randint(0, 4)
            if multiples or (level and count > 1):
                row = draft.put_titles(block, row, left, titles, gaps=False)
            else:
                row = draft.put_titles(
                    block, row, left, rng.pick(0, 0, 0, 0, 1, 1, 1, 2, 3), gaps=True
                )
            around = draft.put_table(block, row, left, notes=rng.odds(0.1 if multiples else 0.3))
            left, bottom = around.right + rng.pick(1, 1, 1, 2, 3), max(bottom, around.bottom)
        top = bottom + (0 if not multiples and rng.odds(0.04) else rng.pick(1, 1, 1, 2, 2, 3))
    for _ in range(rng.pick(0, 0, 0, 0, 0, 0, 1, 1, 3)):
        draft.put_stray()
    return draft.finished(formats=rng.odds(0.5))


def _preamble(rng: Chance) -> Block:
    """What an export or an author says before, or after, the data."""
    colon, case, count = rng.pick(":", ":", ""), rng.case(), rng.pick(1, 2, 2, 3, 4, 7)
    keys = [case(str(name)) + colon for name in made.names(rng, count + 1)]
    rows: list[list[Any]] = rng.pick(
        [[key, made.anything(rng)] for key in keys[: count if colon else 3]],
        [[key, made.anything(rng)] for key in keys[: count if colon else 3]],
        [[f"{key.rstrip(':')}: {made.anything(rng)}"] for key in keys],
        [[f"# {rng.prose(1, 8)}"] for _ in keys],
        [[rng.prose(3, 14) + "."] for _ in keys],
        [[key, rng.prose(6, 14) + rng.pick(".", "")] for key in keys[: count if colon else 2]],
        [[rng.prose(1, 4).lower() if rng.odds(0.35) else None for _ in range(6)] for _ in keys[:4]],
    )
    lines = [Line([made.title(rng)], Role.TITLE, rng.pick(0, Format.BOLD))] * rng.odds(0.5)
    for row in rows:
        lines += [Line(["*" * 20], Role.NOTE)] * rng.odds(0.04)
        lines += [Line([])] * (bool(lines) and rng.odds(0.1)) + [Line(row, Role.NOTE)]
    return Block(lines)


class Draft:
    """A sheet in the making."""

    def __init__(self, rng: Chance) -> None:
        self.rng = rng
        self.cells: dict[tuple[int, int], tuple[Any, Role, int]] = {}
        self.merged: list[Area] = []
        self.tables: list[Area] = []
        self.defined: list[Area] = []

    def put(self, block: Block, top: int, left: int, look: int = 0) -> Area:
        """Returns the bounds of the block's filled cells."""
        places = []
        for row, line in enumerate(block.lines, top):
            for column, value in enumerate(line.values):
                if value is not None:
                    flags = line.look | look | Format.FORMULA.value * (column in line.formulas)
                    self.cells[row, left + column] = value, line.role, int(flags)
                    places.append((row, left + column))
        self.merged += [Area(a + top, b + left, c + top, d + left) for a, b, c, d in block.merged]
        rows, columns = zip(*places or [(top, left)], strict=True)
        return Area(min(rows), min(columns), max(rows) + 1, max(columns) + 1)

    def put_titles(self, block: Block, row: int, left: int, count: int, gaps: bool) -> int:
        """Returns the row for the table that they head."""
        rng = self.rng
        for _ in range(count):
            line = Line([made.title(rng)], Role.TITLE, rng.pick(0, Format.BOLD, Format.BOLD))
            if block.width > 3 and rng.odds(0.06):
                line.values += [None] * (block.width - 2) + [rng.pick(rng.day(), "Unit: kg")]
            wide = [Area(0, 0, 1, block.width)] * (len(line.values) == 1 and rng.odds(0.25))
            shift = 0 if wide or line.values[1:] or rng.odds(0.9) else block.width // 2
            outdent = left == 1 and rng.odds(0.4)
            row = self.put(Block([line], wide), row, left + shift - outdent).bottom
            row += gaps * rng.pick(0, 0, 0, 1, 1, 2)
        return row

    def put_table(self, block: Block, top: int, left: int, notes: bool) -> Area:
        """Returns the bounds of the table and its notes."""
        rng = self.rng
        ruled = (Format.LINE_ABOVE | Format.LINE_BELOW) * rng.odds(0.2) | Format.SHADED * rng.odds(
            0.07
        )
        area = self.put(block, top, left, ruled)
        self.tables.append(area)
        for place in [(r, area.left) for r in range(area.top, area.bottom)] * rng.odds(0.1):
            if place in self.cells:
                self.cells[place] = *self.cells[place][:2], self.cells[place][2] | Format.BOLD
        if block.lines[0].role == Role.HEADER and rng.odds(0.3):
            outgrown = rng.pick(0, 0, 0, 0, 0, 0, 0, 1, 2)
            self.defined.append(area._replace(bottom=max(area.top + 2, area.bottom - outgrown)))
        if block.lines[0].role == Role.HEADER and len(block.lines) > 4 and rng.odds(0.03):
            row, remark = rng.randrange(area.top + 2, area.bottom + 1), [rng.prose(4, 9)]
            self.put(Block([Line(remark, Role.NOTE)]), row, area.right)
            area = area._replace(right=area.right + 1)
        if not notes:
            return area
        look, count = rng.pick(0, 0, Format.ITALIC), rng.pick(1, 1, 2, 4)
        below = Block([Line([made.note(rng)], Role.NOTE, look) for _ in range(count)])
        gap = rng.pick(0, 0, 1, 1, 2)
        if rng.odds(0.3):
            below, gap = _preamble(rng), gap or int(block.width < 4)
        around = self.put(below, area.bottom + gap, left - (left == 1 and rng.odds(0.3)))
        return Area(top, left, around.bottom, max(area.right, around.right))

    def put_stray(self) -> None:
        """A remark or a side sum that touches nothing."""
        rng = self.rng
        height, width = (max(axis) + 4 for axis in zip((0, 0), *self.cells, strict=True))
        rows: list[list[Any]] = rng.pick(
            [[made.anything(rng)]],
            [[made.note(rng)]],
            [[made.note(rng)] for _ in range(rng.randint(2, 4))],
            [[made.names(rng, 1)[0], made.numbers(rng)(0)]],
        )
        for _ in range(8):
            top, left = rng.randrange(height), rng.randrange(width)
            near = [(top + r, left + c) for r in range(-1, len(rows) + 1) for c in range(-1, 3)]
            inside = any(a <= r < c2 and b <= c < d for a, b, c2, d in self.tables for r, c in near)
            if not inside and not any(place in self.cells for place in near):
                self.put(Block([Line(row, Role.NOTE) for row in rows]), top, left)
                return

    def finished(self, formats: bool) -> Generated:
        cells = self.cells or {(0, 0): ("Nothing here", Role.NOTE, 0)}
        values = {place: value for place, (value, *_) in cells.items()}
        page = Page.from_cells(values)
        roles, flags = marks = np.zeros((2, *page.shape), np.uint8)
        marks[:, *np.array(list(cells)).T] = np.array([cell[1:] for cell in cells.values()]).T
        if formats:
            page.merged, page.tables = self.merged, self.defined
            for patch in page.patches:
                patch.cells.flags[:] = flags[np.ix_(patch.rows, patch.columns)]
        return Generated(page, self.tables, roles)

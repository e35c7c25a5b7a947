"""A bot's way from one table to the next, round whatever lies between."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
import torch

from databots.bot.maze import MOVES, SIDE, maze_planner, situation_of
from databots.bot.shipped import shipped
from databots.bot.site import Cell, Region
from rspn.network import Network
from rspn.tables import Area

DETOURS = 6
"""How many ways round are planned in one workbook. After that a bot jumps over obstacles."""
_MAPPED = (SIDE - 2) // 3
"""Each obstacle takes three lines of the map each way: before it, on it and after it."""


class Router:
    def __init__(self) -> None:
        self.detours_left = DETOURS

    @cached_property
    def planner(self) -> Network:
        return maze_planner(shipped("pathfinder"), horizon=2 * SIDE)

    def route(self, sheet: int, start: Cell, goal: Cell, obstacles: Sequence[Region]) -> list[Cell]:
        """The corners of a way that touches no obstacle, or the goal alone if none is found."""
        ends = [Region.of_cell(sheet, cell) for cell in (start, goal)]
        near = [o for o in obstacles if o.sheet == sheet and not any(map(o.overlaps, ends))]
        way = [start, (goal[0], start[1]), goal]
        if (in_the_way := _crossed(sheet, way, near)) and self.detours_left:
            self.detours_left -= 1
            middle = _leg(sheet, start, goal)
            others = sorted(set(near) - set(in_the_way), key=lambda o: (not middle.overlaps(o), o))
            way = self._planned(sheet, start, goal, [*in_the_way, *others][:_MAPPED], near)
        return way if way[-1] == goal and not _crossed(sheet, way, near) else [goal]

    @torch.no_grad()
    def _planned(
        self, sheet: int, start: Cell, goal: Cell, mapped: list[Region], obstacles: list[Region]
    ) -> list[Cell]:
        """The map keeps only the rows and columns of the two ends and round `mapped` obstacles."""
        rows, columns = (
            sorted({start[axis], goal[axis], *(n for o in mapped for n in _lines(o.area, axis))})
            for axis in (0, 1)
        )
        blocked = np.ones((SIDE, SIDE), bool)
        blocked[: len(rows), : len(columns)] = False
        for _, (top, left, bottom, right) in obstacles:
            down, across = (
                np.searchsorted(rows, [top, bottom]),
                np.searchsorted(columns, [left, right]),
            )
            blocked[slice(*down), slice(*across)] = True
        here, end = ((rows.index(row), columns.index(column)) for row, column in (start, goal))
        signals, _ = self.planner(situation_of(blocked, here, end)[None, None])
        way = [start]
        for move in signals["planner.plan"].view(-1, len(MOVES)).argmax(1):
            here = (here[0] + MOVES[move][0], here[1] + MOVES[move][1])
            if way[-1] == goal or not (0 <= min(here) <= max(here) < SIDE) or blocked[here]:
                break
            way.append((rows[here[0]], columns[here[1]]))
        return way


def _lines(area: Area, axis: int) -> list[int]:
    first, beyond = area[axis::2]
    return [max(first - 1, 0), first, beyond]


def _leg(sheet: int, start: Cell, end: Cell) -> Region:
    (top, bottom), (left, right) = map(sorted, zip(start, end, strict=True))
    return Region(sheet, Area(top, left, bottom + 1, right + 1))


def _crossed(sheet: int, way: list[Cell], obstacles: list[Region]) -> list[Region]:
    legs = [_leg(sheet, *ends) for ends in pairwise(way)]
    return [obstacle for obstacle in obstacles if any(map(obstacle.overlaps, legs))]

"""Generated workbook layouts with planted faults, on which nervous systems evolve."""

import numpy as np

from databots.bot import Cell, Region, Site
from rspn.tables import Area

Layout = tuple[Site, list[list[Cell]]]
"""A site, and the faulty cells of each of its tables."""


def random_layout(random: np.random.Generator) -> Layout:
    """1 to 4 sheets, from crowded to nearly empty, each with 1 to 4 tables and some stray cells."""
    sheets = [f"Sheet{number + 1}" for number in range(random.integers(1, 5))]
    tables: list[Region] = []
    loose = []
    for sheet in range(len(sheets)):
        room = _between(random, 30, 30_000), _between(random, 10, 500)
        for _ in range(random.integers(1, 5)):
            top, left = random.integers(room).tolist()
            bottom, right = top + _between(random, 12, 600), left + _between(random, 3, 16)
            if _is_clear(table := Region(sheet, Area(top, left, bottom, right)), tables):
                tables.append(table)
        strays = random.integers(room, size=(random.integers(6), 2)).tolist()
        loose += [Region.of_cell(sheet, cell) for cell in strays]
    faults = [
        random.integers((top + 1, left), (bottom, right), (random.integers(4), 2)).tolist()
        for _, (top, left, bottom, right) in tables
    ]
    site = Site(sheets, tables, [stray for stray in loose if _is_clear(stray, tables)])
    return site, [sorted(set(map(tuple, cells))) for cells in faults]


def _between(random: np.random.Generator, least: int, most: int) -> int:
    return round(least * (most / least) ** random.random())


def _is_clear(region: Region, tables: list[Region]) -> bool:
    top, left, bottom, right = region.area
    padded = Region(region.sheet, Area(top - 3, left - 2, bottom + 3, right + 2))
    return not any(map(padded.overlaps, tables))

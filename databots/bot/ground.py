"""The world's side of a look: what lies round the window, and what the window has met.

A place is a sheet, a row and a column. Rows and columns are counted in windows.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from databots.bot.site import Cell, Region
from rspn.tables import Area

WINDOW = (16, 8)
"""Rows and columns."""
DIRECTIONS, BANDS = 6, 18
"""Back and forth along each axis; and distances that double, from half a window to a sheet."""
LOOSE_IN_SIGHT, FAULTS_IN_SIGHT = 256, 5
ALWAYS = -1

_SCALE = np.array([1, *WINDOW])


def _beacon(region: Region, cells: int, wanted: bool, after: int = ALWAYS) -> list[float]:
    """A range that pulls as `cells` cells do, once the beacon numbered `after` has been met."""
    top, left, bottom, right = region.area
    corners = np.array([(region.sheet, top, left), (region.sheet, bottom - 1, right - 1)]) / _SCALE
    return [*corners.flat, float(cells) ** 2, wanted, after]


def beacons(tables: Sequence[Region], loose: Iterable[Region]) -> list[list[float]]:
    """The tables, under their own numbers, and then the largest loose ranges."""
    largest = sorted(loose, key=lambda region: -region.cells)[:LOOSE_IN_SIGHT]
    return [_beacon(each, max(each.cells, 1), True) for each in tables] + [
        _beacon(each, each.cells, False) for each in largest
    ]


def fault_beacons(table: Region, odd: Sequence[Cell], after: int = ALWAYS) -> list[list[float]]:
    """A table's oddest cells, each of which pulls as the whole table did."""
    cells = [Region.of_cell(table.sheet, cell) for cell in odd[:FAULTS_IN_SIGHT]]
    return [_beacon(cell, table.cells, True, after) for cell in cells]


def window_at(place: np.ndarray) -> Region:
    """The cells that `Ground.look` meets from a place."""
    sheet, *middle = place * _SCALE
    first = np.ceil(np.array(middle) - np.array(WINDOW) / 2).astype(int)
    return Region(int(sheet), Area(*np.maximum(first, 0).tolist(), *(first + WINDOW).tolist()))


class Ground:
    """The beacons of several bots, [bots, beacons, 9]. Rows of zeros are padding."""

    def __init__(self, rows: np.ndarray) -> None:
        self.rows = rows
        self.met = rows[..., 6] == 0

    def add(self, rows: Sequence[list[float]]) -> None:
        """More beacons, for a ground of one bot."""
        self.rows = np.concatenate([self.rows, np.reshape(rows, (1, -1, 9))], 1)
        self.met = np.pad(self.met, [(0, 0), (0, len(rows))])

    def keep(self, bots: np.ndarray) -> None:
        self.rows, self.met = self.rows[bots], self.met[bots]

    @property
    def limits(self) -> np.ndarray:
        """The last sheet, row and column that hold anything, [bots, 3]."""
        return self.rows[..., 3:6].max(1)

    @property
    def left(self) -> np.ndarray:
        """How many wanted beacons each bot has yet to meet."""
        return (self.rows[..., 7] * ~self.met).sum(1)

    def look(self, places: np.ndarray) -> np.ndarray:
        """Put each window's middle at its place. Returns the wanted beacons that it newly met."""
        first, last = self.rows[..., :3], self.rows[..., 3:6]
        self.offsets = np.clip(places[:, None], first, last) - places[:, None]
        inside = ((self.offsets >= -0.5) & (self.offsets < 0.5)).all(-1)
        before = self.met.copy()
        self.met |= inside & self._lit()
        self.met |= inside & self._lit()  # what the first have lit in this same window
        return self.met & ~before & (self.rows[..., 7] > 0)

    def sight(self) -> np.ndarray:
        """log(1 + Σ cells²) of what is not yet met, [bots, DIRECTIONS × BANDS], after a look.

        Squaring makes one cluster outweigh as many cells that lie scattered.
        """
        lengths = np.abs(self.offsets)
        axis = np.where(lengths[..., 0] > 0, 0, 1 + (lengths[..., 2] > lengths[..., 1]))
        along = np.take_along_axis(self.offsets, axis[..., None], -1)[..., 0]
        # A range on another sheet seems as far as it would on this one, and a band more a sheet.
        band = np.frexp(lengths[..., 1:].max(-1))[1].clip(0) + lengths[..., 0].astype(int)
        band = band.clip(max=BANDS - 1)
        bots = np.arange(len(along))[:, None]
        sector = (bots * DIRECTIONS + 2 * axis + (along > 0)) * BANDS + band
        masses = self.rows[..., 6] * (self._lit() & ~self.met)
        sums = np.bincount(sector.ravel(), masses.ravel(), len(along) * DIRECTIONS * BANDS)
        return np.log1p(sums).reshape(len(along), -1)

    def _lit(self) -> np.ndarray:
        after = self.rows[..., 8].astype(int)
        return (after == ALWAYS) | np.take_along_axis(self.met, after, 1)

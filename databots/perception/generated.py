"""Seeded sheets, with their true ranges and roles."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from databots.perception.found import Role
from databots.world import Area, Page


class Generated(NamedTuple):
    page: Page
    tables: list[Area]
    roles: NDArray[np.uint8]
    """The Role of each cell, from A1 on."""


def generate(seed: int) -> Generated:
    rng = np.random.default_rng(seed)
    height, width = int(rng.integers(5, 30)), int(rng.integers(2, 8))
    rows = [["Title"], [], [f"name {c}" for c in range(width)], *rng.random((height, width))]
    roles = np.zeros((height + 3, width), np.uint8)
    roles[0, 0], roles[2], roles[3:] = Role.TITLE, Role.HEADER, Role.DATA
    return Generated(Page.from_rows(rows), [Area(2, 0, height + 3, width)], roles)

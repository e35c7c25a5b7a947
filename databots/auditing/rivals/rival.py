"""A formula that a cell might have in place of what it has."""

import enum
from typing import NamedTuple

from databots.auditing.sheet import Index
from rspn.tables.formats import Formula


class Origin(enum.Enum):
    NEIGHBOUR = enum.auto()
    """A copy of a formula in the same column or row."""
    VALUES = enum.auto()
    """It gives the numbers that are typed along the line."""
    LABEL = enum.auto()
    """The line is called a total."""
    LONGER = enum.auto()
    """The cell's own, with what its range or its sum left out."""
    ONCE = enum.auto()
    """The cell's own, without what it counts twice."""
    UNPATCHED = enum.auto()
    """The cell's own, without the number added at its end."""
    ANCHORED = enum.auto()
    """The cell's own, with a reference that no longer drifts as it is copied."""
    IMAGINED = enum.auto()
    """The cell's own, with a reference that the imaginer moved."""


class Rival(NamedTuple):
    """`axis` is the way along which it is, or would be, copied."""

    at: Index
    formula: Formula
    origin: Origin
    axis: int
    source: Index | None = None
    """The neighbour that has it, or the first cell that an edit is about."""
    on_both_sides: bool = False
    headings: int = 0
    """Between the cell and its source."""
    share: float = 0.0
    """A neighbour's share of the line, what a range leaves out, or the imaginer's probability."""

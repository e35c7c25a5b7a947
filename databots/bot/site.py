"""Where a bot works, and the record of what it did there."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rspn.tables import Area

Cell = tuple[int, int]
"""A row and a column, from 0."""


class Region(NamedTuple):
    """A block of cells on one sheet.

    Attributes:
        sheet: The sheet's index.
        area: The block.
    """

    sheet: int
    area: Area

    @classmethod
    def of_cell(cls, sheet: int, cell: Cell) -> "Region":
        """The region of a single cell.

        Args:
            sheet: The sheet's index.
            cell: Its (row, column), from 0.

        Returns:
            A region of one row and one column.
        """
        row, column = cell
        return cls(sheet, Area(row, column, row + 1, column + 1))

    @property
    def cells(self) -> int:
        """How many cells it has."""
        top, left, bottom, right = self.area
        return (bottom - top) * (right - left)

    def overlaps(self, other: "Region") -> bool:
        """Compare two regions.

        Args:
            other: A region on any sheet.

        Returns:
            Whether they share a cell.
        """
        a, b = self.area, other.area
        crosses = a.top < b.bottom and b.top < a.bottom and a.left < b.right and b.left < a.right
        return crosses and self.sheet == other.sheet

    def nearest(self, cell: Cell) -> Cell:
        """Find the way into the region.

        Args:
            cell: Any (row, column).

        Returns:
            The (row, column) in the region that is nearest to it.
        """
        top, left, bottom, right = self.area
        return min(max(cell[0], top), bottom - 1), min(max(cell[1], left), right - 1)


class Site(NamedTuple):
    """A workbook's layout.

    Attributes:
        sheets: The sheets' names.
        tables: Where its tables are.
        loose: Its other filled ranges.
    """

    sheets: Sequence[str]
    tables: Sequence[Region]
    loose: Sequence[Region] = ()


class Look(NamedTuple):
    bot: int
    window: Region


class Visit(NamedTuple):
    """`route` holds the corners of the bot's way to the table, or only its end if it jumped."""

    bot: int
    table: int
    route: list[Cell]


@dataclass
class Walk:
    """`actions` and `odd` give, by a table's number, what was done there and what was found."""

    site: Site
    path: list[Look] = field(default_factory=list)
    visits: list[Visit] = field(default_factory=list)
    actions: dict[int, tuple[str, ...]] = field(default_factory=dict)
    odd: dict[int, Sequence[Cell]] = field(default_factory=dict)

    @property
    def looks(self) -> int:
        return len(self.path)

    @classmethod
    def joined(cls, walks: Mapping[str, "Walk"]) -> "Walk":
        """The walks in several files as one, whose sheets are called [file]sheet."""
        sheets: list[str] = []
        regions: tuple[list[Region], ...] = ([], [])
        whole = cls(Site(sheets, *regions))
        for file, walk in walks.items():
            sheet, table = len(sheets), len(whole.site.tables)
            sheets += [f"[{file}]{name}" for name in walk.site.sheets]
            for gathered, own in zip(regions, walk.site[1:], strict=True):
                gathered += [Region(sheet + number, area) for number, area in own]
            whole.path += [Look(bot, Region(sheet + n, area)) for bot, (n, area) in walk.path]
            whole.visits += [visit._replace(table=table + visit.table) for visit in walk.visits]
            whole.actions |= {table + number: done for number, done in walk.actions.items()}
            whole.odd |= {table + number: cells for number, cells in walk.odd.items()}
        return whole

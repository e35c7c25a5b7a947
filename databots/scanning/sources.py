"""The tables that there are to scan in a file, a DataFrame or a database."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from databots.perception import FoundTable, Loose, survey, totals_of
from databots.world import Area
from rspn.errors import InputError
from rspn.files import PathLike
from rspn.tables import Table
from rspn.tables.columns.column import Column
from rspn.tables.reader import checked_spelling
from rspn.tables.sources import check_choice, is_database, source_name

if TYPE_CHECKING:
    from rspn.tables.formats.databases.tables import DatabaseTable

FRAME = "DataFrame"
"""The name of a DataFrame's file and of its sheet."""
WHOLE_CELLS = 2_500_000
"""A database's table of more cells is learned from a sample, and scored in chunks."""


@dataclass
class Subject:
    """One table. `lesson` gives the rows to learn from, and `chunks` all, if those are not."""

    sheet: str
    area: Area
    lesson: Callable[[], FoundTable]
    chunks: Callable[[Table], Iterator[FoundTable]] | None = None
    keys: list[str] = field(default_factory=list)

    @property
    def cells(self) -> int:
        return (self.area.bottom - self.area.top) * (self.area.right - self.area.left)


@dataclass
class Source:
    file: str
    subjects: list[Subject]
    loose: list[Loose] = field(default_factory=list)
    hidden_sheets: int = 0
    hidden_columns: int = 0
    notes: list[str] = field(default_factory=list)
    index: pd.Index | None = None


def open_source(
    source: pd.DataFrame | PathLike,
    *,
    table: str | None = None,
    sheet: str | None = None,
    range: str | None = None,
    ignore: str | Iterable[str] = (),
    hidden: bool = False,
    decimal: str | None = None,
    dates: str | None = None,
    seed: int = 0,
) -> Source:
    ignore = [ignore] if isinstance(ignore, str) else list(ignore)
    if isinstance(source, pd.DataFrame):
        if (table, sheet, range) != (None, None, None):
            raise InputError("A DataFrame is one table, so it takes no table, sheet or range.")
        found = frame_table(source, ignore, decimal, dates)
        return Source(FRAME, [_subject(found)], index=source.index)
    check_choice(source, table=table, sheet=sheet, range=range)
    if is_database(source):
        return _database_source(source, table, ignore, decimal, dates, seed)
    seen = survey(
        source, sheet=sheet, range=range, ignore=ignore, hidden=hidden, decimal=decimal, dates=dates
    )
    if not (seen.tables or seen.loose or seen.hidden_sheets or seen.hidden_columns):
        raise InputError(f"{source} has no filled cells{f' on {sheet!r}' if sheet else ''}.")
    subjects = [_subject(found) for found in seen.tables if found.table.names and len(found.table)]
    return Source(
        source_name(source), subjects, seen.loose, seen.hidden_sheets, seen.hidden_columns
    )


def frame_table(
    frame: pd.DataFrame, ignore: Sequence[str], decimal: str | None, dates: str | None
) -> FoundTable:
    """A DataFrame as it would lie in a sheet: the names in row 1, and its first row in row 2."""
    whole = Table.from_frame(frame, checked_spelling(decimal, dates))
    if not len(whole) or not whole.without(ignore).names:
        raise InputError("The DataFrame has no rows, or no columns.")
    found = _laid_out(FRAME, whole, ignore, len(whole))
    found.totals = totals_of(whole)
    return found


def _subject(found: FoundTable) -> Subject:
    return Subject(found.sheet, found.area, lambda: found)


def _laid_out(
    sheet: str, whole: Table, ignore: Sequence[str], count: int, first: int = 0
) -> FoundTable:
    table = whole.without(filter(whole.find, ignore))
    columns = np.array([whole.names.index(name) for name in table.names], np.intp)
    as_text = np.zeros((len(table), len(columns)), bool)
    for place, column in enumerate(table.columns.values()):
        # A column with no stored number was declared as text, so nothing in it is a slip.
        if column.stored is not None and 0 < np.isnan(column.stored).sum() < len(table):
            as_text[:, place] = np.isnan(column.stored) & np.isfinite(column.numbers)
    rows, area = np.arange(len(table)) + first + 2, Area(0, 0, count + 1, len(whole.names))
    return FoundTable(sheet, area, table, rows, columns, np.zeros(len(table), bool), as_text)


def _database_source(
    source: PathLike,
    name: str | None,
    ignore: Sequence[str],
    decimal: str | None,
    dates: str | None,
    seed: int,
) -> Source:
    from rspn.tables.formats.databases.tables import Database

    database = Database(source, decimal=decimal, dates=dates)
    opened, unknown = Source(database.name, []), set(ignore)
    for each in database.table_names() if name is None else [name]:
        try:
            table = database.table(each)
            count = table.count()
        except InputError as refusal:
            if name is not None:
                raise
            opened.notes.append(f"The table {each!r} was left out. {refusal}")
            continue
        ignored = [column for column in ignore if table.heading.find(column)]
        unknown.difference_update(ignored)
        if count and table.heading.without(ignored).names:
            opened.subjects.append(_database_subject(table, count, ignore, seed))
        else:
            opened.notes.append(f"The table {table.name!r} is empty.")
    if unknown:
        raise InputError(f"No table has a column {min(unknown)!r} to ignore.")
    return opened


def _database_subject(
    table: "DatabaseTable", count: int, ignore: Sequence[str], seed: int
) -> Subject:
    lay_out = partial(_laid_out, table.name, ignore=ignore, count=count)
    area, most = Area(0, 0, count + 1, len(table.names)), WHOLE_CELLS // len(table.names)
    if count <= most:
        return Subject(table.name, area, lambda: lay_out(table.read()), keys=table.keys)

    def chunks(sample: Table) -> Iterator[FoundTable]:
        """Each chunk is read as the sample was, whatever its own cells would suggest."""
        first = 0
        readings = {
            name: (c.kind, replace(c.spelling, dates=c.spelling.dates or _date_order(c)))
            for name, c in sample.columns.items()
        }
        for chunk in table.chunks():
            for name, (kind, spelling) in readings.items():
                chunk[name].spelling = spelling
                if kind != "empty":
                    chunk[name].kind = kind
            yield lay_out(chunk, first=first)
            first += len(chunk)

    return Subject(
        table.name, area, lambda: lay_out(table.sample(most // 2, seed)), chunks, table.keys
    )


def _date_order(column: Column) -> str:
    return (column.kind == "date" and column.date_order) or "dmy"

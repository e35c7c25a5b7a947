"""The tables that there are to scan in a file, a DataFrame or a database."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from databots.perception import FoundTable, Loose, survey, totals_of
from databots.world import Area, Book
from rspn.errors import InputError
from rspn.files import PathLike
from rspn.tables import ReadOptions, Table, check_choice, is_database, source_name

if TYPE_CHECKING:
    from rspn.tables.formats.databases import DatabaseTable

FRAME = "DataFrame"
"""The name of a DataFrame's file and of its sheet."""
WHOLE_CELLS = 2_500_000
"""A database's table of more cells is learned from a sample, and scored in chunks."""


@dataclass
class Subject:
    """One table. `sample` gives the rows to learn from, and `chunks` all, if those are not."""

    sheet: str
    area: Area
    sample: Callable[[], FoundTable]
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
    book: Book | None = None
    """The pages of a file."""
    options: ReadOptions = field(default_factory=ReadOptions)


def open_source(
    source: pd.DataFrame | PathLike, *, hidden: bool = False, seed: int = 0, **reading: Any
) -> Source:
    options = ReadOptions(**reading)
    check_choice(source, options)
    if isinstance(source, pd.DataFrame):
        return Source(FRAME, [_subject(frame_table(source, options))], index=source.index)
    if is_database(source):
        return _database_source(source, options, seed)
    seen, sheet = survey(source, hidden=hidden, **reading), options.sheet
    if not (seen.tables or seen.loose or seen.hidden_sheets or seen.hidden_columns):
        raise InputError(f"{source} has no filled cells{f' on {sheet!r}' if sheet else ''}.")
    subjects = [_subject(found) for found in seen.tables if found.table.names and len(found.table)]
    left_out = seen.hidden_sheets, seen.hidden_columns
    return Source(
        source_name(source), subjects, seen.loose, *left_out, book=seen.book, options=options
    )


def frame_table(frame: pd.DataFrame, options: ReadOptions) -> FoundTable:
    """A DataFrame as it would lie in a sheet: the names in row 1, and its first row in row 2."""
    whole = Table.from_frame(frame, options.spelling)
    if not len(whole) or not options.applied(whole).names:
        raise InputError("The DataFrame has no rows, or no columns.")
    found = _laid_out(FRAME, whole, options, len(whole))
    found.totals = totals_of(whole)
    return found


def _subject(found: FoundTable) -> Subject:
    return Subject(found.sheet, found.area, lambda: found)


def _laid_out(
    sheet: str, whole: Table, options: ReadOptions, count: int, first: int = 0
) -> FoundTable:
    table = options.applied(whole, strict=False)
    columns = np.array([whole.names.index(name) for name in table.names], np.intp)
    as_text = np.zeros((len(table), len(columns)), bool)
    for place, column in enumerate(table.columns.values()):
        # A column with no stored number was declared as text, so nothing in it is a slip.
        if column.stored is not None and 0 < np.isnan(column.stored).sum() < len(table):
            as_text[:, place] = np.isnan(column.stored) & np.isfinite(column.numbers)
    rows, area = np.arange(len(table)) + first + 2, Area(0, 0, count + 1, len(whole.names))
    return FoundTable(sheet, area, table, rows, columns, np.zeros(len(table), bool), as_text)


def _database_source(source: PathLike, options: ReadOptions, seed: int) -> Source:
    from rspn.tables.formats.databases import Database

    database = Database(source, decimal=options.decimal, dates=options.dates)
    opened, headings, name = Source(database.name, []), [], options.table
    for each in database.table_names() if name is None else [name]:
        try:
            table = database.table(each)
            count = table.count()
        except InputError as refusal:
            if name is not None:
                raise
            opened.notes.append(f"The table {each!r} was left out. {refusal}")
            continue
        headings.append(table.heading)
        if count and options.applied(table.heading, strict=False).names:
            opened.subjects.append(_database_subject(table, count, options, seed))
        else:
            opened.notes.append(f"The table {table.name!r} is empty.")
    options.check_names(headings)
    return opened


def _database_subject(
    table: "DatabaseTable", count: int, options: ReadOptions, seed: int
) -> Subject:
    lay_out = partial(_laid_out, table.name, options=options, count=count)
    area, most = Area(0, 0, count + 1, len(table.names)), WHOLE_CELLS // len(table.names)
    if count <= most:
        return Subject(table.name, area, lambda: lay_out(table.read()), keys=table.keys)

    def chunks(sample: Table) -> Iterator[FoundTable]:
        """Each chunk is read as the sample was, whatever its own cells would suggest."""
        first, profiles = 0, {name: sample.profile(name) for name in sample.names}
        for chunk in table.chunks():
            for name, column in sample.columns.items():
                order = column.spelling.dates or profiles[name].date_order or "dmy"
                chunk[name].spelling = replace(column.spelling, dates=order)
            yield lay_out(chunk.read_as(profiles), first=first)
            first += len(chunk)

    return Subject(
        table.name, area, lambda: lay_out(table.sample(most // 2, seed)), chunks, table.keys
    )

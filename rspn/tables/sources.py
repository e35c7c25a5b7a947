"""What a command is told to read: a file of cells, an SQLite file or a database's URL."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from rspn.errors import InputError
from rspn.files import PathLike
from rspn.tables.formats.databases.detection import is_database, is_url
from rspn.tables.options import ReadOptions
from rspn.tables.reader import read_table
from rspn.tables.table import Table


def source_files(source: PathLike) -> list[Path]:
    """The files that no output may replace, as `check_output` takes them."""
    if not is_database(source):
        return [Path(source)]
    from rspn.tables.formats.databases.url import parse_url, sqlite_file

    file = sqlite_file(parse_url(source))
    return [Path(f"{file}{end}") for end in ("", "-wal", "-shm", "-journal")] if file else []


def source_name(source: PathLike) -> str:
    """A name that is safe to share: no folder, host, user or password."""
    if not is_url(source):
        return Path(source).name
    from rspn.tables.formats.databases.url import database_name

    return database_name(source)


def check_choice(source: pd.DataFrame | PathLike, options: ReadOptions) -> None:
    """Refuse an option that belongs to another kind of source."""
    in_workbook = options.sheet is not None or options.range is not None
    if isinstance(source, pd.DataFrame):
        if in_workbook or options.table is not None:
            raise InputError("A DataFrame is one table, so it takes no table, sheet or range.")
    elif is_database(source):
        if in_workbook:
            raise InputError("A database has no sheets or ranges. Choose with --table.")
    elif options.table is not None:
        raise InputError("--table is for databases. In a file, choose with --sheet and --range.")


def read_source(source: Any, *, wanted: Iterable[str] = (), **reading: Any) -> Table:
    """One whole table: a DataFrame, a file or a database. `reading` is as in `ReadOptions`."""
    options = ReadOptions(**reading)
    is_path = isinstance(source, str | os.PathLike)
    if is_path or isinstance(source, pd.DataFrame):
        check_choice(source, options)
    if not is_path:
        return options.applied(Table.from_frame(source, options.spelling))
    if not is_database(source):
        return read_table(source, wanted=list(wanted), **reading)
    from rspn.tables.formats.databases.tables import Database

    database = Database(source, decimal=options.decimal, dates=options.dates)
    return options.applied(database.table(options.table).read())

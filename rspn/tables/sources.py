"""What a command is told to read: a file of cells, an SQLite file or a database's URL."""

from pathlib import Path

import pandas as pd

from rspn.errors import InputError
from rspn.files import PathLike
from rspn.tables.options import ReadOptions
from rspn.urls import is_url

_SQLITE_MARK = b"SQLite format 3\0"


def is_database(source: PathLike) -> bool:
    """Whether this is a URL, or the path of an SQLite file."""
    if is_url(source):
        return True
    if not Path(source).is_file():
        return False
    with Path(source).open("rb") as file:
        return file.read(len(_SQLITE_MARK)) == _SQLITE_MARK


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

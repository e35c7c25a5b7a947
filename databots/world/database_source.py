"""Telling a database from a file of cells, without importing SQLAlchemy for the file."""

import re
from collections.abc import Iterable
from pathlib import Path

from rspn.errors import InputError
from rspn.files import PathLike
from rspn.tables import Table, read_table

_SQLITE_MARK = b"SQLite format 3\0"
_URL = r"://|^\s*\w[\w+]+:/|^\w[\w+]+:[^\\]*@|(?i:(^|[\s;?&])(password|pwd)\s*=)"


def is_url(source: PathLike) -> bool:
    """A mistyped URL counts too, or "no such file" would repeat its password."""
    return bool(re.search(_URL, str(source)))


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
    from databots.world.database_url import parse_url, sqlite_file

    file = sqlite_file(parse_url(source))
    return [Path(f"{file}{end}") for end in ("", "-wal", "-shm", "-journal")] if file else []


def source_name(source: PathLike) -> str:
    """A name that is safe to share: no folder, host, user or password."""
    if not is_url(source):
        return Path(source).name
    from databots.world.database_url import parse_url

    url = parse_url(source)
    return Path(url.database or url.get_backend_name()).name


def check_choice(
    source: PathLike, *, table: str | None, sheet: str | None, range: str | None
) -> None:
    """Refuse an option that belongs to the other kind of source."""
    if is_database(source):
        if sheet is not None or range is not None:
            raise InputError("A database has no sheets or ranges. Choose with --table.")
    elif table is not None:
        raise InputError("--table is for databases. In a file, choose with --sheet and --range.")


def read_source(
    source: PathLike,
    *,
    table: str | None = None,
    sheet: str | None = None,
    range: str | None = None,
    ignore: Iterable[str] = (),
    wanted: Iterable[str] = (),
    decimal: str | None = None,
    dates: str | None = None,
) -> Table:
    """One whole table, from a file or from a database."""
    check_choice(source, table=table, sheet=sheet, range=range)
    if not is_database(source):
        return read_table(
            source,
            sheet=sheet,
            range=range,
            ignore=ignore,
            wanted=list(wanted),
            decimal=decimal,
            dates=dates,
        )
    from databots.world.database import Database

    return Database(source, decimal=decimal, dates=dates).table(table).read().without(ignore)

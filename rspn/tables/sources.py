"""What a command is told to read: a file of cells, an SQLite file or a database's URL."""

from collections.abc import Iterable
from pathlib import Path

from rspn.errors import InputError
from rspn.files import PathLike
from rspn.tables.formats.databases.detection import is_database, is_url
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
    from rspn.tables.formats.databases.tables import Database

    return Database(source, decimal=decimal, dates=dates).table(table).read().without(ignore)

"""From a URL to read-only connections, with its password kept out of every message."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import unquote, unquote_plus

import sqlalchemy as sql

from rspn.errors import InputError
from rspn.files import PathLike
from rspn.urls import is_url, sqlite_uri

_FORM = "Write it like postgresql://user:password@host/name or sqlite:///file.db"
_UNREADABLE = f"The database's URL cannot be read. {_FORM}."
_LAST_PORT = 65_535
_SECRET_OPTION = re.compile(r"(?:pass|pwd|secret|token|key)\w*=(.*)", re.IGNORECASE | re.DOTALL)
_CONNECT_SECONDS = "15"


def parse_url(source: PathLike) -> sql.URL:
    if not is_url(source):
        return sql.URL.create("sqlite", database=str(source))
    text = str(source).strip()
    try:
        url = sql.make_url(text)
    except (sql.exc.ArgumentError, ValueError):
        raise InputError(_UNREADABLE) from None
    # A bare @ in a password makes the rest of it pass for the host's or the database's name.
    if url.password is not None and re.search(r"@.*@|\?\w+=.*@", text.split(":", 2)[2], re.DOTALL):
        raise InputError(
            "The database's URL has an @ in its password or after it. Write it as %40."
        )
    if _has_strayed_password(url):
        raise InputError(_UNREADABLE)
    if url.drivername in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    return url


def _has_strayed_password(url: sql.URL) -> bool:
    """A slip can make it a part of the host, the port or the database, which messages name."""
    if url.get_backend_name() == "sqlite":
        return is_url((url.database or "").removeprefix("file:"))
    return "@" in f"{url.host}{url.database}" or (url.port or 0) > _LAST_PORT


def database_name(source: PathLike) -> str:
    url = parse_url(source)
    return Path(url.database or url.get_backend_name()).name


def sqlite_file(url: sql.URL) -> Path | None:
    if url.get_backend_name() != "sqlite":
        return None
    name = url.database or ""
    return Path(unquote(name.removeprefix("file:")) if "uri" in url.query else name)


class Connector:
    """Opens connections that cannot write. Whatever a driver raises becomes an InputError."""

    def __init__(self, source: PathLike) -> None:
        url = parse_url(source)
        self._secrets = _secrets(str(source), url)
        self.backend = url.get_backend_name()
        with self._guarded():
            self._engine = _engine(url)

    @contextmanager
    def connect(self) -> Iterator[sql.Connection]:
        with self._guarded(), self._engine.connect() as connection:
            yield connection

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except Exception as error:  # drivers raise their own kinds, with the URL's parts in them
            cause = str(getattr(error, "orig", None) or error)
            for secret in self._secrets:
                cause = re.sub(secret, "***", cause)
            cause = cause.strip().partition("\n")[0].rstrip(".")
            raise InputError(f"Cannot read the database: {cause}.") from None


def _secrets(text: str, url: sql.URL) -> list[str]:
    """Patterns for each password, then for the pieces that a driver may have cut it into."""
    wholes = {url.password or url.username or ""}  # with its colon mistyped, it joins the user
    for form in (text, unquote(text), unquote_plus(text)):
        wholes.update(_SECRET_OPTION.findall(form))
    pieces = {piece for whole in wholes for piece in re.findall(r"[^\W_]+", whole)}
    return [
        re.escape(secret) if len(secret) > 3 else rf"\b{re.escape(secret)}\b"
        for secret in sorted((wholes | pieces) - {""}, key=lambda x: (-len(x), x))
    ]


def _engine(url: sql.URL) -> sql.Engine:
    # Without a pool nothing stays open between reads, so there is nothing to close.
    create = partial(sql.create_engine, poolclass=sql.NullPool)
    if file := sqlite_file(url):
        if not file.is_file():
            raise InputError(f"There is no SQLite file {file}.")
        return create("sqlite://", creator=partial(_open_sqlite, file))
    is_postgresql = url.get_backend_name() == "postgresql"
    if url.drivername == "postgresql+psycopg":
        url = url.set(query={"connect_timeout": _CONNECT_SECONDS, **url.query})
    try:
        return create(url, execution_options={"postgresql_readonly": True} if is_postgresql else {})
    except sql.exc.NoSuchModuleError:
        raise InputError(f"{url.drivername!r} is not a kind of database. {_FORM}.") from None
    except ImportError as error:
        remedy = (
            'Run pip install ".[postgresql]" and start the URL with postgresql://'
            if is_postgresql
            else f"Install the module {error.name!r}"
        )
        raise InputError(f"The driver for {url.drivername} is not installed. {remedy}.") from None


def _open_sqlite(file: Path) -> sqlite3.Connection:
    with file.open("rb") as opened:
        idle_log = opened.read(19)[18:] == b"\2" and not Path(f"{file}-wal").exists()
    # In write-ahead mode, any reader makes two side files, and mode=ro could not remove them.
    mode = "rw" if idle_log else "ro"
    connection = sqlite3.connect(f"{sqlite_uri(file.resolve())}?mode={mode}", uri=True)
    connection.execute("PRAGMA query_only = ON")
    connection.text_factory = partial(str, encoding="utf-8", errors="replace")
    return connection

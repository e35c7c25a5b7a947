"""The tables of a database, read in chunks by queries made of SQLAlchemy's expressions."""

import itertools
import warnings
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sql

from rspn.errors import InputError
from rspn.files import PathLike
from rspn.tables.columns.cells import tidy
from rspn.tables.columns.column import Spelling
from rspn.tables.columns.table import Table, unique_names
from rspn.tables.formats.databases.cells import Rows, to_table
from rspn.tables.formats.databases.url import Connector, database_name
from rspn.tables.options import ReadOptions

CHUNK_CELLS = 1_000_000
MAX_WHOLE_CELLS = 50_000_000
_BATCH_ROWS = 500
_LISTED = 30
_SYSTEM_SCHEMAS = {"information_schema", "mysql", "performance_schema", "sys"}
_PLAIN_TYPES = (sql.Integer, sql.Numeric, sql.Float, sql.Boolean, sql.LargeBinary)


class Bookmark(NamedTuple):
    """Where reading stopped: the key's last value, and how many rows had it. It fits in JSON."""

    key: Any
    ties: int

    @staticmethod
    def after(keys: list[Any], earlier: "Bookmark | None") -> "Bookmark":
        """From the keys of the rows that were read after `earlier`."""
        ties = earlier.ties if earlier and earlier.key == keys[-1] else 0
        return Bookmark(keys[-1], ties + keys.count(keys[-1]))


def _untyped(value: Any) -> Any:
    """The server reads it as the type of the column that it is compared with."""
    return sql.bindparam("value", value, type_=sql.types.NullType())


class Database:
    """A database to read tables from. No connection stays open between reads.

    Args:
        source: A URL or an SQLite file.
        decimal: `.` or `,`, for numbers that are kept as text.
        dates: `dmy` or `mdy`, for dates that are kept as text.
    """

    def __init__(
        self, source: PathLike, *, decimal: str | None = None, dates: str | None = None
    ) -> None:
        self.name = database_name(source)
        self._spelling = ReadOptions(decimal=decimal, dates=dates).spelling
        self._connector = Connector(source)

    def table_names(self, views: bool = False) -> list[str]:
        """List its tables.

        Args:
            views: List its views too.

        Returns:
            Their names. Those outside the default schema read `SCHEMA.NAME`.
        """
        return [name for name, (_, _, view) in self._places.items() if views or not view]

    def table(self, name: str | None = None) -> "DatabaseTable":
        """Open a table or a view.

        Args:
            name: Its name, in any letter case. None takes the only table.

        Returns:
            A handle, whose `read` gives a `Table`.
        """
        names = self.table_names(views=name is not None)
        if name is not None:
            wanted = name if name in names else name.removeprefix(f"{self._default_schema}.")
            alike = [own for own in names if own.casefold() == wanted.casefold()]
            names = [wanted] if wanted in names else alike
        if len(names) != 1:
            listed = ", ".join(map(repr, list(self._places)[:_LISTED])) or "no tables"
            fault = "Choose a table with --table" if name is None else f"There is no table {name!r}"
            raise InputError(f"{fault}. {self.name} has {listed}.")
        return DatabaseTable(self._connector, names[0], *self._places[names[0]], self._spelling)

    @cached_property
    def _default_schema(self) -> str | None:
        with self._connector.connect() as connection:
            return sql.inspect(connection).default_schema_name

    @cached_property
    def _places(self) -> dict[str, tuple[str | None, str, bool]]:
        """Each one's schema, its own name, and whether it is a view."""
        places = {}
        with self._connector.connect() as connection:
            inspector = sql.inspect(connection)
            others = set(inspector.get_schema_names()) - _SYSTEM_SCHEMAS - {self._default_schema}
            # MySQL's schemas are other databases, which the URL did not name.
            for schema in [None, *([] if connection.dialect.name == "mysql" else sorted(others))]:
                views = inspector.get_view_names(schema)
                if self._connector.backend == "postgresql":
                    views += inspector.get_materialized_view_names(schema)
                for own in sorted(inspector.get_table_names(schema)) + sorted(views):
                    places[f"{schema}.{own}" if schema else own] = (schema, own, own in views)
        return places


class DatabaseTable:
    """`names` are its columns, and `keys` those of its primary key, by which rows are ordered."""

    def __init__(
        self,
        connector: Connector,
        name: str,
        schema: str | None,
        own: str,
        is_view: bool,
        spelling: Spelling,
    ) -> None:
        self.name, self.spelling, self._connector = name, spelling, connector
        with connector.connect() as connection, warnings.catch_warnings():
            warnings.simplefilter("ignore", sql.exc.SAWarning)  # about types that it does not know
            inspector = sql.inspect(connection)
            found = inspector.get_columns(own, schema)
            primary = inspector.get_pk_constraint(own, schema)["constrained_columns"]
        written = [column["name"] for column in found]
        self.names = unique_names([tidy(name) or "unnamed" for name in written])
        self.keys = [self.names[written.index(name)] for name in primary]
        # Untyped columns give values as they are stored, where a declared type would refuse some.
        columns: list[Any] = [sql.column(sql.quoted_name(name, True)) for name in written]
        self._table = sql.table(sql.quoted_name(own, True), *columns, schema=schema)
        self._columns = dict(zip(self.names, columns, strict=True))
        self._order = [self._columns[name] for name in self.keys]
        if connector.backend == "sqlite" and not primary and not is_view:
            self._order = [sql.column("_rowid_")]
        # Python has no dates for PostgreSQL's "infinity" or years BC, so the server writes them.
        self._values = {
            name: column.cast(sql.Text).label(None)
            if connector.backend == "postgresql" and not isinstance(kind["type"], _PLAIN_TYPES)
            else column
            for (name, column), kind in zip(self._columns.items(), found, strict=True)
        }

    @property
    def heading(self) -> Table:
        """The columns, with no rows."""
        return to_table([], self.names, self.spelling)

    def count(self) -> int:
        with self._connector.connect() as connection:
            return connection.scalar(sql.select(sql.func.count()).select_from(self._table)) or 0

    def read(self, cut_texts: bool = True) -> Table:
        """Every row at once. Long texts are cut, as in chunks and samples, if `cut_texts`."""
        if self.count() * len(self.names) > MAX_WHOLE_CELLS:
            raise InputError(f"The table {self.name!r} has over {MAX_WHOLE_CELLS:,} cells.")
        return to_table(self._batches(), self.names, self.spelling, cut_texts=cut_texts)

    def chunks(self, cells: int = CHUNK_CELLS) -> Iterator[Table]:
        """Every row, from one query, in tables of about this many cells."""
        batches, first = self._batches(), 0
        size = max(1, cells // (_BATCH_ROWS * max(1, len(self.names))))
        while chunk := to_table(itertools.islice(batches, size), self.names, self.spelling, first):
            first += len(chunk)
            yield chunk

    def sample(self, size: int, seed: int = 0) -> Table:
        """At most `size` rows, drawn evenly from the whole table and kept in its order."""
        count = self.count()
        chosen = np.sort(np.random.default_rng(seed).choice(count, min(size, count), replace=False))
        picked, first = [], 0
        for rows in self._batches():
            low, high = np.searchsorted(chosen, [first, first + len(rows)])
            picked += [rows[place - first] for place in chosen[low:high]]
            first += len(rows)
        return to_table([picked], self.names, self.spelling)

    def rows_after(
        self, bookmark: Bookmark | None, key: str | None = None, limit: int = 10_000
    ) -> tuple[Table, Bookmark | None]:
        """The next rows in the order of the column `key`, and the bookmark to go on from.

        Without `key` that is the primary key, or SQLite's own row number. Rows whose key is
        null are left out.
        """
        rows, keys = self.keyed_rows(bookmark, key, limit)
        return rows, Bookmark.after(keys, bookmark) if keys else bookmark

    def keyed_rows(
        self, bookmark: Bookmark | None, key: str | None = None, limit: int = 10_000
    ) -> tuple[Table, list[Any]]:
        """The rows of `rows_after`, and each one's key as a bookmark holds it."""
        column = self._key_column(key)
        shown = column.cast(sql.Text) if self._connector.backend == "postgresql" else column
        query = self._select().add_columns(shown.label(None)).where(column.is_not(None))
        if bookmark is not None:
            query = query.where(column >= _untyped(bookmark.key)).offset(bookmark.ties)
        with self._connector.connect() as connection:
            rows = connection.execute(query.order_by(column, *self._order).limit(limit)).all()
        table = to_table([[row[:-1] for row in rows]], self.names, self.spelling)
        return table, [row[-1] for row in rows]

    def count_below(self, value: Any, key: str | None = None) -> int:
        """The rows whose `key`, as for `rows_after`, is less than `value`."""
        query = sql.select(sql.func.count()).select_from(self._table)
        with self._connector.connect() as connection:
            return connection.scalar(query.where(self._key_column(key) < _untyped(value))) or 0

    def _key_column(self, key: str | None) -> Any:
        if key is None and len(self._order) != 1:
            raise InputError(
                f"The table {self.name!r} has no primary key of one column. Name a column that "
                "rises with each new row."
            )
        return self._order[0] if key is None else self._columns[self.heading[key].name]

    def _select(self) -> sql.Select[Any]:
        return sql.select(*self._values.values()).select_from(self._table)

    def _batches(self) -> Iterator[Rows]:
        if not self.names:
            return
        with self._connector.connect() as connection:
            query = self._select().order_by(*self._order).execution_options(yield_per=_BATCH_ROWS)
            yield from connection.execute(query).partitions()

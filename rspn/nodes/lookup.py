"""Reading a database."""

import sqlite3
from contextlib import closing
from pathlib import Path, PureWindowsPath
from typing import Any

from rspn.errors import InputError
from rspn.files import PathLike
from rspn.graph import Integer, Text, register
from rspn.graph.signals import signal_from_spec
from rspn.nodes.appliance import Appliance
from rspn.urls import sqlite_uri


@register("lookup")
class Lookup(Appliance):
    """The `value` column of the row of an SQLite table whose `key` column equals the input.

    The file is opened read-only. A run saves its relative path, never its rows. Rows that disagree
    are an error.

    Args:
        database: The SQLite file, relative to the working folder.
        table: The table's name.
        key: The column to search.
        value: The column to give.
        output: The value's signal type: `text`, `integer`, or 1 for a real number.
        otherwise: What no such row, or NULL, gives. With None, that is an error.
    """

    def __init__(
        self,
        database: PathLike,
        table: str,
        key: str,
        value: str,
        output: Any = "text",
        otherwise: Any = None,
    ) -> None:
        super().__init__(signal_from_spec(output))
        self.database, self.otherwise = Path(database).as_posix(), otherwise
        self.table, self.key, self.value = table, key, value

    def setup(self, key: Text | Integer) -> None:
        pass

    def arguments(self) -> dict[str, Any]:
        if PureWindowsPath(self.database).anchor:  # which knows both kinds of root
            raise InputError(
                f"A run holds no absolute path, so the lookup in {self.database} cannot be saved. "
                "Give the database's path relative to the working folder."
            )
        return super().arguments() | {"database": self.database}

    def step(self, keys: Any, state: None) -> tuple[Any, None]:
        table, key, value = (
            "`" + n.replace("`", "``") + "`" for n in (self.table, self.key, self.value)
        )
        query = f"SELECT DISTINCT {value} FROM {table} WHERE {key} = ? LIMIT 2"
        address = f"{sqlite_uri(Path(self.database).resolve())}?mode=ro"
        try:
            with closing(sqlite3.connect(address, uri=True)) as database:
                found = {k: database.execute(query, [k]).fetchall() for k in set(keys.tolist())}
        except sqlite3.Error as error:
            raise self.failure(f"cannot read {self.database}: {error}") from error
        return self.as_batch([self._only(k, found[k]) for k in keys.tolist()]), None

    def _only(self, key: Any, rows: list[tuple[Any]]) -> Any:
        if len(rows) > 1:
            raise self.failure(f"finds more than one {self.value} for {key!r} in {self.table}")
        if not rows or rows[0][0] is None:
            return self.undefined(self.otherwise, f"finds no {self.value} for {key!r}")
        return rows[0][0]

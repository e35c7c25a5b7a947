"""A database's table as a stream: the rows whose key is past the last one read, and late ones."""

import logging
import time
from typing import Any

from databots.watching.late_rows import LateRows
from rspn.errors import InputError
from rspn.tables import Piece, Rows
from rspn.tables.formats.databases import Bookmark, DatabaseTable

log = logging.getLogger("databots")

_SECONDS_BETWEEN_QUERIES = 0.5


class GrowingTable:
    """Without a `key` it goes by the primary key, or by `clock` if that key does not rise.

    While `patient`, a database that stops answering is asked again until it does.
    """

    ended = False

    def __init__(
        self,
        table: DatabaseTable,
        key: str | None,
        clock: str | None,
        patient: bool,
        saved: dict[str, Any] | None,
    ) -> None:
        self._table, self._clock, self._patient = table, clock, patient
        self._key = saved["key"] if saved else key or (None if len(table.keys) == 1 else clock)
        self._bookmark = Bookmark(*saved["bookmark"]) if saved and saved["bookmark"] else None
        self._late = LateRows(table, saved.get("late") if saved else None, self._bookmark)
        self._has_answered = self._is_down = False
        self._next_query = 0.0

    def poll(self) -> list[Piece] | None:
        if time.monotonic() < self._next_query:
            return None
        try:
            rows, keys = self._table.keyed_rows(self._bookmark, self._key)
            late = [] if rows else self._late.find(self._key, self._bookmark, self._patient)
        except InputError as error:
            if not (self._patient and self._has_answered):
                raise
            if not self._is_down:
                log.info("%s Waiting for the database.", error)
            self._is_down, rows, late = True, None, []
        else:
            self._has_answered, self._is_down = True, False
        if not rows:
            self._next_query = time.monotonic() + _SECONDS_BETWEEN_QUERIES
            return late or None
        primary = [rows[name] for name in self._table.keys]
        if self._key is None and any(key.has_text and key.kind == "text" for key in primary):
            if self._clock is None:
                raise InputError(
                    f"The primary key of {self._table.name!r} is text, so new rows may sort before "
                    "old ones. Name a column that rises with each new row with --key."
                )
            self._key, self._bookmark = self._clock, None
            self._late = LateRows(self._table, None, None)
            return []
        self._bookmark = Bookmark.after(keys, self._bookmark)
        self._late.add(keys)
        return [Rows(rows, None)]

    def close(self, complete: bool) -> list[Piece]:
        return []

    def snapshot(self) -> dict[str, Any]:
        return {"key": self._key, "bookmark": self._bookmark, "late": self._late.snapshot()}

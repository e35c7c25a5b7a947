"""Rows that reach a database's table with a key below the last one read."""

import time
from collections import Counter
from typing import Any

from rspn.tables import BadRow, Piece, Rows
from rspn.tables.formats.databases import Bookmark, DatabaseTable

RECENT = 2000
"""The keys that are remembered. A late row among them is read, and an older one is counted."""
_LEAST_PAUSE, _IDLE_SHARE = 1.0, 20
"""Seconds between looks, and at least so many times as long as a look takes."""


class LateRows:
    """`_recent` has the latest keys in order. `_older` rows lay below those, if that is known."""

    def __init__(
        self, table: DatabaseTable, saved: dict[str, Any] | None, bookmark: Bookmark | None
    ) -> None:
        self._table, self._next_look = table, 0.0
        self._recent: list[Any] = [bookmark.key] * bookmark.ties if bookmark else []
        self._older: int | None = None if bookmark else 0
        self._read = 0
        if saved:
            self._recent, self._older, self._read = saved["recent"], saved["older"], saved["read"]

    def add(self, keys: list[Any]) -> None:
        self._read += len(keys)
        self._remember(self._recent + keys)

    def find(self, key: str | None, bookmark: Bookmark | None, may_wait: bool) -> list[Piece]:
        """The late rows, and a BadRow for any that are too old to tell from the others."""
        start = time.monotonic()
        if bookmark is None or (may_wait and start < self._next_look):
            return []
        floor = None if self._older == 0 else Bookmark(self._recent[0], 0)
        older = self._table.count_below(floor.key, key) if floor else 0
        rows, keys = self._table.keyed_rows(floor, key, 10 * len(self._recent) + RECENT)
        self._next_look = start + max(_LEAST_PAUSE, _IDLE_SHARE * (time.monotonic() - start))
        pieces: list[Piece] = []
        if self._older is not None and older > self._older:
            reason = f"rows arrived with a key too far back to be read: {older - self._older:,}"
            pieces.append(BadRow(self._read + 2, reason, f"below {self._recent[0]}"))
        self._older = older
        # From the bookmark's key on, the rows are the stream's own to read.
        known = Counter(self._recent)
        ends = (at + 1 for at in reversed(range(len(keys))) if keys[at] in known)
        end = keys.index(bookmark.key) if bookmark.key in keys else next(ends, 0)
        late = []
        for at, own in enumerate(keys[:end]):
            known[own] -= 1
            late += [at] * (known[own] < 0)
        self._read += len(late)
        self._remember(keys[:end] + [bookmark.key] * bookmark.ties)
        return pieces + [Rows(rows.take(late), None)] * bool(late)

    def snapshot(self) -> dict[str, Any]:
        return {"recent": self._recent, "older": self._older, "read": self._read}

    def _remember(self, keys: list[Any]) -> None:
        """Rows with one key are kept or forgotten together."""
        first = keys.index(keys[-RECENT]) if len(keys) > RECENT else 0
        self._recent = keys[first:]
        self._older = None if self._older is None else self._older + first

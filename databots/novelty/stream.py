"""A detector for endless rows, which learns only from the stretches that are new to it."""

from typing import Any, Self

import numpy as np
import pandas as pd

from databots.novelty.columns import as_table
from databots.novelty.detector import Detector
from databots.novelty.examination import Examination
from rspn.tables import Profile, Table

BLOCK = 100
"""Rows that pass the gate, or are skipped, together."""
MEMORY = 2000
"""The most rows that it keeps to learn from."""
_USUAL, _NEW = 0.1, 0.25
"""A block is new if `_NEW` of its rows are rebuilt as badly as the worst `_USUAL` of known rows."""


class StreamDetector:
    """Scores each row before it learns from it. How the rows come in chunks changes nothing.

    `seen` counts the rows given, and `learned` those that passed the gate.

    Args:
        seed: Seeds each training.
        gated: Whether rows that look odd are kept out of what it learns.
    """

    def __init__(self, seed: int = 0, gated: bool = True) -> None:
        self.seed, self.gated = seed, gated
        self.seen = self.learned = 0
        self._names: list[str] = []
        self._kinds: dict[str, tuple[str, bool]] = {}  # of the columns that came with a profile
        self._memory: list[list[str]] = []
        self._lesson: list[list[str]] = []  # the memory as it was at the last training
        self._block: list[list[str]] = []
        self._badly_rebuilt = 0
        self._open = MEMORY  # rows still to let through, so that no stale one is kept
        self._waiting, self._wait = 0, BLOCK  # new rows: since training, and needed for the next
        self._detector: Detector | None = None

    def update(self, rows: Any) -> list[Examination]:
        """Examine the next rows, and learn from them.

        Args:
            rows: A DataFrame or a Table.

        Returns:
            Their verdicts in order, in pieces that end wherever it trained.
        """
        table, pieces = as_table(rows), []
        self._names = self._names or table.names
        for name, column in table.columns.items():
            if column.known:
                self._kinds[name] = column.known.kind, column.known.overruled
        while len(table):
            found = self._examine(table.take(slice(4 * MEMORY)))
            count = self._take_in(table, found)
            pieces.append(found.first(count))
            table = table.take(slice(count, None))
        return pieces

    def state(self) -> dict[str, Any]:
        """Plain JSON data for `from_state`. It holds up to 4,100 of the rows."""
        kept = {name: value for name, value in vars(self).items() if name != "_detector"}
        return kept | {"_block": list(self._block)}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore a detector.

        Args:
            state: What `state` gave.

        Returns:
            A detector that goes on exactly as that one would have.
        """
        stream = cls()
        vars(stream).update(state, _block=list(state["_block"]))
        if stream._lesson:
            stream._train()
        return stream

    def _examine(self, table: Table) -> Examination:
        if self._detector:
            return self._detector.examine(table.read_as(self._detector.profiles_))
        none = np.zeros((len(table), 0))
        return Examination([], np.zeros(len(table)), np.zeros(len(table), bool), none, none)

    def _take_in(self, table: Table, found: Examination) -> int:
        """Put rows through the gate until it is time to train, and return how many."""
        badly = np.zeros(len(found), bool)
        if self._detector:
            badly = found.score > np.quantile(self._detector.decision_scores_, 1 - _USUAL)
        start = 0
        while start < len(found):
            stop = min(len(found), start + BLOCK - self.seen % BLOCK)
            self.seen += stop - start
            self._badly_rebuilt += int(badly[start:stop].sum())
            if self.seen % BLOCK:
                self._block += self._texts(table.take(slice(start, stop)))
                return stop
            if self._badly_rebuilt >= _NEW * BLOCK:
                self._open = MEMORY
            if self._open or not self.gated:
                block = self._block + self._texts(table.take(slice(start, stop)))
                self._memory = (self._memory + block)[-MEMORY:]
                self.learned += BLOCK
                self._waiting += BLOCK
                self._open = max(0, self._open - BLOCK)
            else:
                self._wait = 2 * BLOCK
            self._block, self._badly_rebuilt, start = [], 0, stop
            has_shut = self.gated and self._waiting and not self._open
            if self._waiting >= self._wait or has_shut:
                # Training again and again would fall behind a quick stream, so the wait doubles.
                self._waiting, self._wait = 0, min(2 * self._wait, MEMORY)
                self._lesson = self._memory
                self._train()
                break
        return start

    def _texts(self, table: Table) -> list[list[str]]:
        columns = [table[name].text[table.rows].tolist() for name in self._names]
        return list(map(list, zip(*columns, strict=True)))

    def _train(self) -> None:
        table = Table.from_frame(pd.DataFrame(self._lesson, columns=self._names))
        profiles = {name: Profile(*kind) for name, kind in self._kinds.items()}
        self._detector = Detector(self.seed).fit(table.read_as(profiles))

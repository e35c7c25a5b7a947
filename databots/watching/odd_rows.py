"""Watching rows that are no time series, with the novelty detector."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from databots.novelty import Detector, Examination, StreamDetector
from databots.novelty.stream import BLOCK
from databots.watching.alert import MOST_SCORE, Oddity, Runs
from databots.watching.layout import Layout
from rspn.tables import Column, Profile, Table
from rspn.tables.columns import Array, Spelling

_ODD_ROW = 1.5
"""A scan flags a score above 1, which in a stream would be a false alert every few hundred rows."""


class OddRows:
    first_rows = BLOCK
    """No detector has been trained until this many rows have come."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._detector, self._runs = layout, StreamDetector(), Runs()

    def examine(self, table: Table, values: Array) -> Iterator[Oddity]:
        """`values` has the table's numbers, [rows, columns]."""
        before, start = self._detector.seen, 0
        for found in self._detector.update(self._read(table, values)):
            yield from _oddities(found, start, before, self._runs)
            start += len(found)

    def review(self, table: Table, values: Array) -> Iterator[Oddity]:
        """Judge the first rows by what can be learned from them."""
        return _oddities(Detector().fit(self._read(table, values)).examination_, 0, 0, Runs())

    def _read(self, table: Table, values: Array) -> Table:
        columns = [
            Column(name, str, Spelling(), stored=own)
            for name, own in zip(self._layout.numbers, values.T, strict=True)
        ]
        columns += [
            Column(name, str, Spelling(dates="dmy"), table[name].text[table.rows])
            for name in self._layout.labels
        ]
        # The numbers have been read, so that of their profiles only the kind still counts.
        kinds = {name: Profile(p.kind, p.overruled) for name, p in self._layout.profiles.items()}
        return Table(columns, np.arange(len(table))).read_as(kinds)

    def snapshot(self) -> dict[str, Any]:
        return {"detector": self._detector.state(), "runs": self._runs.latest}

    def restore(self, saved: dict[str, Any]) -> None:
        # Format 1 kept no kinds, and its numbers must not become codes by their names.
        known = [name for name in self._layout.numbers if name not in self._layout.unsure]
        kinds = dict.fromkeys(known, ("number", False))
        self._detector = StreamDetector.from_state({"_kinds": kinds} | saved["detector"])
        self._runs.latest = saved["runs"]


def _oddities(found: Examination, start: int, before: int, runs: Runs) -> Iterator[Oddity]:
    """`found` begins at the row `start` of a chunk, which has so many rows `before` it."""
    for row in np.flatnonzero(found.score > _ODD_ROW).tolist():
        expected = {cell.column: cell.expected for cell in found.odd_cells(row)}
        name = next(iter(expected), None)
        if name and runs.starts(name, before + start + row):
            score = min(float(found.score[row]), MOST_SCORE)
            yield Oddity(start + row, score, f"{name} does not fit its row", expected)

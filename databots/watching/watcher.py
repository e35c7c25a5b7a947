"""`Watcher`: rows go in, in chunks of any size, and alerts come out."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from databots.watching.alert import MOST_SCORE, Alert, Cell, Runs
from databots.watching.layout import choose_layout
from databots.watching.saving import read_state, write_state
from databots.watching.stream import Stream
from rspn import Network
from rspn.errors import InputError
from rspn.files import PathLike
from rspn.tables import Column, ReadOptions, Table
from rspn.tables.columns import Spelling, decimal_mark, typed_cells

log = logging.getLogger("databots")

FIRST_ROWS = 32
"""The columns are sorted out once this many rows have come."""


class Watcher:
    """Learns a stream as it passes, and reports each odd event once.

    Rows with other columns than those before start a new stream.

    Args:
        time: The time column. With None, it is found.
        ignore: Columns to leave out.
        decimal: `.` or `,`, where the cells leave the decimal mark open.
        dates: `dmy` or `mdy`, where they leave the order of day and month open.
        category: Columns to read as categories, whatever their cells suggest.
        number: Columns to read as numbers.
    """

    def __init__(
        self,
        time: str | None = None,
        ignore: Iterable[str] = (),
        decimal: str | None = None,
        dates: str | None = None,
        category: Iterable[str] = (),
        number: Iterable[str] = (),
    ) -> None:
        self.time, self.rows_seen = time, 0
        self.reading = ReadOptions(
            ignore=ignore, category=category, number=number, decimal=decimal, dates=dates
        )
        self._spelling = self.reading.spelling
        self._names: list[str] = []
        self._first: list[list[Any]] = []  # each row's number, then its cells
        self._stream: Stream | None = None
        self._broken = Runs()

    @property
    def options(self) -> dict[str, Any]:
        """The arguments as JSON data. They name a state's usual folder, so their form is fixed."""
        given = self.reading
        usual = {"time": self.time, "ignore": list(given.ignore), "decimal": given.decimal}
        overruled = {"category": list(given.category), "number": list(given.number)}
        return usual | {"dates": given.dates} | {k: v for k, v in overruled.items() if v}

    @property
    def net(self) -> Network | None:
        """A time series' predictor, once there is one."""
        return self._stream.net if self._stream else None

    def feed(self, rows: pd.DataFrame | Table, numbers: Sequence[int] | None = None) -> list[Alert]:
        """Take the stream's next rows.

        Args:
            rows: A DataFrame or a Table.
            numbers: A number for each row. Without them, the stream's first row is row 2, as under
                a header in a spreadsheet.

        Returns:
            The alerts that these rows raise.
        """
        table = rows if isinstance(rows, Table) else Table.from_frame(rows, self._spelling)
        numbers = (
            range(self.rows_seen + 2, self.rows_seen + 2 + len(table))
            if numbers is None
            else numbers
        )
        if len(numbers) != len(table):
            raise InputError(f"There are {len(table)} rows, but {len(numbers)} row numbers.")
        if not len(table):
            return []
        alerts = [] if set(table.names) == set(self._names) else self._start_again(table)
        self.rows_seen += len(table)
        if self._stream is None:
            count = FIRST_ROWS - len(self._first)
            cells = [_cells(table[name], table.rows[:count]) for name in self._names]
            self._first += map(list, zip(map(int, numbers[:count]), *cells, strict=True))
            if len(self._first) == FIRST_ROWS:
                alerts += self._sort_out_columns()
            table, numbers = table.take(slice(count, None)), numbers[count:]
        return alerts + (self._stream.examine(table, numbers) if self._stream and table else [])

    def reject(self, row: int, reason: str, text: str) -> list[Alert]:
        """Report a row that cannot be split into its columns.

        Args:
            row: The row's number.
            reason: What is wrong with it, in words.
            text: The row as it was read.

        Returns:
            One alert, or none if the row continues a run of such rows.
        """
        if not self._broken.starts("row", self.rows_seen):
            return []
        return [Alert(row, None, MOST_SCORE, reason, [Cell(f"A{row}", "", text, None)])]

    def finish(self) -> list[Alert]:
        """Judge the rows of a stream that ended before it had taught enough."""
        alerts = self._sort_out_columns()
        return alerts + (self._stream.review() if self._stream else [])

    def _sort_out_columns(self) -> list[Alert]:
        if not self._first:
            return []
        numbers, *cells = zip(*self._first, strict=True)
        written = [cell for column in cells for cell in column if isinstance(cell, str)]
        given = self._spelling
        spelling = replace(
            given, decimal=decimal_mark(written) or given.decimal or given.usual_decimal
        )
        either_order = replace(spelling, dates=spelling.dates or "dmy")
        columns = [
            Column(name, lambda at: f"A cell of row {numbers[at]}", either_order, *typed_cells(own))
            for name, own in zip(self._names, cells, strict=True)
        ]
        table = Table(columns, np.arange(len(numbers)))
        time, kept = self.time, self.reading.applied(table, strict=False)
        layout = choose_layout(kept, time if time and kept.find(time) else None, spelling)
        self._first, self._stream = [], Stream(layout, spelling, table)
        log.info(self._stream.summary(kept.names))
        return self._stream.examine(table, numbers)

    def save(self, folder: PathLike) -> None:
        """Keep all that has been learned.

        Args:
            folder: Where to keep it, in place of any earlier state there.
        """
        write_state(folder, {"watcher": self.snapshot()})

    @classmethod
    def load(cls, folder: PathLike) -> Self:
        """Open a saved watcher.

        Args:
            folder: What `save` wrote.

        Returns:
            A watcher that goes on exactly as the saved one would have.
        """
        return cls.restored(read_state(folder)["watcher"])

    def snapshot(self) -> dict[str, Any]:
        """Nested dicts of JSON data and arrays, for `restored`."""
        return {
            "options": self.options,
            "rows_seen": self.rows_seen,
            "spelling": asdict(self._spelling),
            "names": self._names,
            "first": self._first,
            "broken": self._broken.latest,
            "stream": self._stream and self._stream.snapshot(),
        }

    @classmethod
    def restored(cls, saved: dict[str, Any]) -> Self:
        """As `load`, from memory.

        Args:
            saved: What `snapshot` gave.

        Returns:
            A watcher that goes on from there.
        """
        watcher = cls(**saved["options"])
        watcher.rows_seen, watcher._spelling = saved["rows_seen"], Spelling(**saved["spelling"])
        watcher._names, watcher._first = saved["names"], saved["first"]
        watcher._broken.latest = saved["broken"]
        watcher._stream = saved["stream"] and Stream.restored(saved["stream"])
        return watcher

    def _start_again(self, table: Table) -> list[Alert]:
        if self._names:
            log.info("The columns have changed, so learning starts again.")
        else:  # later, a missing column is no reason to stop
            for name in filter(None, [self.time, *self.reading.columns]):
                if not table.find(name):
                    raise InputError(table.lacks(name))
        alerts = self.finish()
        self._names, self._stream = table.names, None
        self._spelling = table[table.names[0]].spelling
        return alerts


def _cells(column: Column, rows: np.ndarray) -> list[float | str]:
    stored = np.full(len(rows), np.nan) if column.stored is None else column.stored[rows]
    return [
        number if abs(number) < 2**53 else str(column.text[row])
        for number, row in zip(stored.tolist(), rows, strict=True)
    ]

"""A stream whose columns are known: its bad cells, and its odd rows or events."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from databots.watching.alert import MOST_SCORE, Alert, Cell, Oddity, Runs
from databots.watching.cells import Clock, is_blank, numbers_in
from databots.watching.layout import Layout
from databots.watching.series import Series
from rspn import Network
from rspn.tables import Table, cell_name
from rspn.tables.columns import Array, Spelling

if TYPE_CHECKING:
    from databots.watching.odd_rows import OddRows

_BLANK_HOLD = 1000
"""A blank is news if its column has had none for this many rows."""
_LONGEST_TEXT = 200


class Stream:
    """A time series goes to the recurrent predictor, and other rows to the novelty detector."""

    def __init__(self, layout: Layout, spelling: Spelling, first: Table | None) -> None:
        self.layout, self.spelling = layout, spelling
        self._clock = Clock(layout.time, layout.dated, spelling) if layout.time else None
        self._runs, self._seen = Runs(), 0
        self._early: list[tuple[int, dict[str, str]]] = []  # numbers and cells, for `review`
        self._model: Series | OddRows
        if layout.is_series:
            values = self._values(first) if first else np.empty((0, len(layout.numbers)))
            self._model = Series(layout.numbers, values, layout.day)
        else:
            from databots.watching import odd_rows  # a time series is spared its imports

            self._model = odd_rows.OddRows(layout)

    @property
    def net(self) -> Network | None:
        return self._model.predictor.net if isinstance(self._model, Series) else None

    def summary(self, names: list[str]) -> str:
        layout = self.layout
        watched = layout.numbers + ([] if layout.is_series else layout.labels)
        how = f"over {layout.time or 'the rows'}" if layout.is_series else "row by row"
        left_out = [name for name in names if name not in watched and name != layout.time]
        rest = f" Left out: {', '.join(left_out)}." if left_out else ""
        return f"Watching {', '.join(watched)} {how}.{rest}"

    def examine(self, table: Table, numbers: Sequence[int]) -> list[Alert]:
        room = 0 if isinstance(self._model, Series) else self._model.first_rows - self._seen
        if room <= 0:
            return self._examine(table, numbers)
        head, rest = table.take(slice(room)), table.take(slice(room, None))
        alerts = self._examine(head, numbers[:room])
        told = {alert.row for alert in alerts}
        self._early += [
            (int(number), {name: column.text[row] for name, column in head.columns.items()})
            for number, row in zip(numbers[:room], head.rows, strict=True)
            if number not in told
        ]
        alerts += self.review() if len(head) == room else []
        return alerts + (self._examine(rest, numbers[room:]) if rest else [])

    def review(self) -> list[Alert]:
        """The alerts for the rows that came before there was a detector to judge them."""
        early, self._early = self._early, []
        if not early or isinstance(self._model, Series):
            return []
        table = Table.from_frame(pd.DataFrame([cells for _, cells in early]), self.spelling)
        values = self._values(table)
        found = self._model.review(table, values)
        return [self._alert(x, table, early[x.place][0], values[x.place]) for x in found]

    def _examine(self, table: Table, numbers: Sequence[int]) -> list[Alert]:
        values = self._values(table)
        gaps = self._clock.gaps(table) if self._clock else np.ones(len(table))
        if isinstance(self._model, Series):
            found, forecasts = self._model.examine(values, gaps / self.layout.step)
        else:
            found = list(self._model.examine(table, values))
            forecasts = np.full(values.shape, np.nan)
        # A row has one alert, in which a bad cell comes first.
        by_place = {oddity.place: oddity for oddity in found}
        for fault in self._faults(table, np.c_[gaps, values], forecasts):
            if also := by_place.get(fault.place):
                fault.expected.update(also.expected)
            by_place[fault.place] = fault
        self._seen += len(table)
        return [
            self._alert(by_place[at], table, int(numbers[at]), values[at])
            for at in sorted(by_place)
        ]

    def snapshot(self) -> dict[str, Any]:
        return {
            "layout": asdict(self.layout),
            "spelling": asdict(self.spelling),
            "latest": self._clock and self._clock.latest,
            "runs": self._runs.latest,
            "seen": self._seen,
            "early": self._early,
            "model": self._model.snapshot(),
        }

    @classmethod
    def restored(cls, saved: dict[str, Any]) -> Self:
        stream = cls(Layout.restored(saved["layout"]), Spelling(**saved["spelling"]), None)
        stream._runs.latest, stream._seen = saved["runs"], saved["seen"]
        stream._early = saved.get("early", [])
        if stream._clock:
            stream._clock.latest = saved["latest"]
        stream._model.restore(saved["model"])
        return stream

    def _values(self, table: Table) -> Array:
        layout, decimal = self.layout, self.spelling.decimal
        columns = [numbers_in(table, n, decimal, layout.profile(n)) for n in layout.numbers]
        return np.reshape(columns, (-1, len(table))).T

    def _faults(self, table: Table, read: Array, forecasts: Array) -> Iterator[Oddity]:
        """Rows whose cells could not be `read`: the time, then each column of numbers."""
        names = [self.layout.time or "", *self.layout.numbers]
        lacking = np.isnan(read) & ~np.isin(names, self.layout.unsure)
        for place in np.flatnonzero(lacking.any(1)).tolist():
            reasons, expected, now = [], {}, self._seen + place
            for column in np.flatnonzero(lacking[place]):
                name = names[column]
                blank = is_blank(table[name].text[table.rows[place]])
                reason = (
                    f"{name} is {'blank' if blank else 'not a number' if column else 'not a time'}"
                )
                # Blanks among the first rows show that this stream has them.
                is_new = self._runs.starts(reason, now, _BLANK_HOLD if blank else None)
                if is_new and (self._seen or not blank):
                    reasons.append(reason)
                    expected[name] = forecasts[place, column - 1] if column else None
            if reasons:
                yield Oddity(place, MOST_SCORE, reasons[0], expected)

    def _alert(self, oddity: Oddity, table: Table, row: int, values: Array) -> Alert:
        def written(name: str) -> str | None:
            return table[name].text[table.rows[oddity.place]].strip()[:_LONGEST_TEXT] or None

        pairs = zip(self.layout.numbers, values.tolist(), strict=True)
        read = {name: value for name, value in pairs if not np.isnan(value)}
        cells = [
            Cell(
                cell_name(row - 1, table.names.index(name)),
                name,
                read[name] if name in read else written(name),
                _rounded(expected, read.get(name, 0)),
            )
            for name, expected in oddity.expected.items()
        ]
        time = written(self.layout.time) if self.layout.time else None
        return Alert(row, time, round(oddity.score, 3), oddity.reason, cells)


def _rounded(expected: Any, value: float) -> Any:
    """Six digits, or as many as it takes to show how it differs from the value."""
    if not isinstance(expected, float):
        return expected
    if not np.isfinite(expected):
        return None
    digits = 6 if abs(expected - value) > 1e-4 * abs(value) else 12
    return float(f"{expected:.{digits}g}")

"""A history laid out with one row for each step of its clock."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rspn.errors import InputError
from rspn.tables.clock import Clock
from rspn.tables.columns.cells import Mask
from rspn.tables.columns.dates import to_stamps
from rspn.tables.columns.encodings import Category, Date, Input, whole_if_possible
from rspn.tables.columns.profile import Profile
from rspn.tables.columns.table import Table

MAX_STEPS_A_ROW = 50
"""A history that is nearly all gaps has a mistyped time in it."""


@dataclass
class Timeline:
    """Series after series, each from its first value to its last, and then `horizon` rows more.

    Rows are in order of time. A missing time gets a blank row, and rows that share a time become
    one, with the mean of their numbers and the last of their labels.
    """

    frame: pd.DataFrame
    starts: NDArray[np.intp]
    lengths: NDArray[np.intp]
    """Of each series' history, without the rows to forecast."""
    horizon: int
    notes: list[str]
    profiles: dict[str, Profile] = field(default_factory=dict)

    def table(self, frame: pd.DataFrame | None = None) -> Table:
        """`frame`, or a changed copy of it, with each column of the kind that it was."""
        return Table.from_frame(self.frame if frame is None else frame).read_as(self.profiles)

    @property
    def origins(self) -> NDArray[np.intp]:
        """The last row of each series' history."""
        return self.starts + self.lengths - 1

    @property
    def future(self) -> NDArray[np.intp]:
        """The rows to forecast."""
        return (self.origins[:, None] + 1 + np.arange(self.horizon)).ravel()

    @property
    def series(self) -> NDArray[np.intp]:
        """The number of each row's series."""
        return np.repeat(np.arange(len(self.starts)), self.lengths + self.horizon)


def numbered(table: Table, key: str | None) -> NDArray[np.intp]:
    """For each row, the number of its series or sequence, in order of appearance."""
    if key is None:
        return np.zeros(len(table), np.intp)
    labels = table.labels(key)
    if (labels == "").any():
        row = table.rows[(labels == "").argmax()]
        raise InputError(f"{table[key].where(row)} is blank, so its row belongs nowhere.")
    return pd.factorize(labels)[0]


def lay_out(
    table: Table,
    clock: Clock,
    key: str | None,
    targets: Sequence[str],
    columns: Sequence[Input],
    horizon: int,
) -> Timeline:
    """`columns` are those to keep, the targets among them. Their types say how each is read."""
    times, series = clock.read(table), numbered(table, key)
    filled = ~np.all([np.isnan(table.numbers(name)) for name in targets], 0)
    if (stray := filled & np.isnan(times)).any():
        cell = table[clock.name].where(table.rows[stray.argmax()])
        raise InputError(f"{cell} is blank, so its row has no place in time.")
    spans = pd.Series(np.where(filled, times, np.nan)).groupby(series).agg(["min", "max"])
    first, last = spans.to_numpy().T
    if np.isnan(last).any():
        which = f" for {table.labels(key)[np.isnan(last)[series]][0]!r}" if key else ""
        raise InputError(f"There is no value of {targets[0]!r}{which} to forecast from.")
    lengths = 1 - clock.ticks(first, last)
    if lengths.sum() > MAX_STEPS_A_ROW * len(table) + 1000:
        loneliest = np.nanargmax(np.abs(times - np.nanmedian(times)))
        raise InputError(
            f"Nearly all steps of {clock.name!r} are missing. "
            f"Check {table[clock.name].where(table.rows[loneliest])}, which lies furthest out."
        )
    starts = np.cumsum(lengths + horizon) - lengths - horizon
    line = Timeline(pd.DataFrame(), starts, lengths, horizon, [])
    ticks = clock.ticks(np.where(np.isnan(times), last[series], times), last[series])
    used = ~np.isnan(times) & (ticks > -lengths[series]) & (ticks <= horizon)
    rows = (line.origins[series] + ticks)[used]
    _check_repeats(table, clock, key, filled[used], times[used], rows, line)

    every = np.arange(len(line.series))
    steps = clock.times(last[line.series], every - line.origins[line.series])
    cells = {key: pd.unique(table.labels(key))[line.series]} if key else {}
    cells[clock.name] = (
        whole_if_possible(steps.round(9)) if clock.unit == "number" else to_stamps(steps)
    )
    for column in columns:
        if column.name not in cells:
            cells[column.name] = _merged(column, table.take(used), rows).reindex(every)
    line.frame = pd.DataFrame(cells)
    kinds = {column.name: _kind(column) for column in columns}
    kinds |= {key: table[key].kind} if key else {}
    kinds[clock.name] = "number" if clock.unit == "number" else "date"
    line.profiles = {name: Profile(kind) for name, kind in kinds.items()}
    if gaps := lengths.sum() - len(np.unique(rows[filled[used]])):
        line.notes.append(f"Steps with no value: {gaps:,}. The one before stands in for each.")
    return line


def _merged(column: Input, table: Table, rows: NDArray[np.intp]) -> pd.Series:
    if isinstance(column, Category):
        labels = np.array([*column.labels, None], object)
        known = pd.Series(labels[table.indices(column.name, column.labels)], dtype=object)
        written = table.labels(column.name)
        return known.fillna(pd.Series(written).mask(written == "")).groupby(rows).last()
    if isinstance(column, Date):
        return pd.Series(to_stamps(table.days(column.name))).groupby(rows).last()
    return pd.Series(table.numbers(column.name)).groupby(rows).mean()


def _kind(column: Input) -> str:
    return "text" if isinstance(column, Category) and column.holds == "number" else column.holds


def _check_repeats(
    table: Table,
    clock: Clock,
    key: str | None,
    filled: Mask,
    times: NDArray[np.float64],
    rows: NDArray[np.intp],
    line: Timeline,
) -> None:
    steps = len(np.unique(rows[filled]))
    moments = len(pd.DataFrame({"row": rows, "time": times})[filled].drop_duplicates())
    if moments > 1.9 * steps:
        raise InputError(
            f"The times in {clock.name!r} are closer together than the model's step. "
            "Give it one row a step, as in the table that it learned from."
        )
    if filled.sum() > 1.5 * steps and key is None and len(rows) == len(table):
        for name in table.names:
            if table[name].kind != "date" and 1 < len(set(table.labels(name))) * 4 <= len(table):
                pairs = pd.DataFrame({"row": rows, "label": table.labels(name)})
                if not pairs.duplicated().any():
                    raise InputError(
                        f"Each time comes once for each {name!r}, so these are several series. "
                        f"Fit with --series {name!r}, or keep the rows of one."
                    )
    if repeats := filled.sum() - steps:
        line.notes.append(
            f"Rows that repeat a time: {repeats:,}. Each was averaged with the others there."
        )

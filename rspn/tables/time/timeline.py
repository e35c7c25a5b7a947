"""A history laid out with one row for each step of its clock."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from rspn.errors import InputError
from rspn.tables.columns.cells import Array, Mask
from rspn.tables.columns.dates import to_stamps
from rspn.tables.columns.encodings import Category, Date, Input, whole_if_possible
from rspn.tables.columns.profile import Profile
from rspn.tables.columns.table import Table
from rspn.tables.time.checks import check_steps
from rspn.tables.time.clock import Clock
from rspn.tables.time.closures import closed_steps
from rspn.tables.time.unfinished import whole_periods, without_strays

MAX_STEPS = 20_000_000

Rows = NDArray[np.intp]


@dataclass
class Timeline:
    """Series after series, each from its first value to its last, and then `horizon` rows more.

    Rows are in order of time, and a missing time gets a blank row. Rows that share a time become
    one: a target is combined as the clock says, and other columns give the mean of their numbers
    or the last of their labels. Under "sum", a missing time is 0, and all series end together.
    """

    clock: Clock
    starts: Rows
    lengths: Rows
    """Of each series' history, without the rows to forecast."""
    horizon: int
    source: Table
    """The user's rows that were used, in order of time."""
    rows: Rows
    """For each of those, its row here."""
    times: Array
    frame: pd.DataFrame = field(default_factory=pd.DataFrame)
    notes: list[str] = field(default_factory=list)
    profiles: dict[str, Profile] = field(default_factory=dict)
    drivers: list[str] = field(default_factory=list)
    """For fitting: the columns that are read up to the time of a forecast."""
    known: list[str] = field(default_factory=list)
    """For fitting: the columns that are read ahead too, with that of the holidays."""
    closed: Mask = field(default_factory=lambda: np.zeros((1, 1), bool))
    """[series, cycle]: whether a series is regularly closed so many steps after its last one."""

    def table(self, frame: pd.DataFrame | None = None) -> Table:
        """`frame`, or a changed copy of it, with each column of the kind that it was."""
        return Table.from_frame(self.frame if frame is None else frame).read_as(self.profiles)

    def values(self, name: str) -> Array:
        """A column of numbers, with NaN for a gap."""
        return self.frame[name].to_numpy(np.float64, copy=True)

    def label(self, rows: ArrayLike) -> list[str]:
        """The times of these rows, in the user's spelling."""
        return self.clock.labels(self.times[np.atleast_1d(rows)])

    def where(self, row: int, name: str) -> str:
        """The user's cell behind a row's value, or the first of them."""
        own = np.sort(self.source.rows[self.rows == row])
        if not len(own):
            return "no row"
        cell = self.source[name].where(int(own[0]))
        return cell if len(own) == 1 else f"{len(own):,} rows from {cell}"

    @property
    def origins(self) -> Rows:
        """The last row of each series' history."""
        return self.starts + self.lengths - 1

    @property
    def future(self) -> Rows:
        """The rows to forecast."""
        return (self.origins[:, None] + 1 + np.arange(self.horizon)).ravel()

    @property
    def is_shut(self) -> Mask:
        """Which of the `future` rows get no forecast, as their series is closed then."""
        ahead = np.arange(1, self.horizon + 1) % self.closed.shape[1]
        on_holiday = (
            self.clock.holidays_in(self.times[self.future], True) if self.clock.closed_on else 0
        )
        return self.closed[:, ahead].ravel() | (on_holiday > 0)

    @property
    def series(self) -> Rows:
        """The number of each row's series."""
        return np.repeat(np.arange(len(self.starts)), self.lengths + self.horizon)


def numbered(table: Table, key: str | None) -> Rows:
    """For each row, the number of its series or sequence, in order of appearance."""
    if key is None:
        return np.zeros(len(table), np.intp)
    labels = table.labels(key)
    if (labels == "").any():
        row = table.rows[(labels == "").argmax()]
        raise InputError(f"{table[key].where(row)} is blank, so its row belongs nowhere.")
    return pd.factorize(labels)[0]


def has_value(table: Table, targets: Sequence[str]) -> Mask:
    return ~np.all([np.isnan(table.numbers(name)) for name in targets], 0)


def lay_out(
    table: Table,
    clock: Clock,
    key: str | None,
    targets: Sequence[str],
    columns: Sequence[Input],
    horizon: int,
) -> Timeline:
    """`columns` are those to keep, the targets among them. Their types say how each is read."""
    table, notes = _rows_in_time(table, clock, targets)
    if clock.combine == "sum":
        table = without_strays(table, clock, has_value(table, targets), notes)
    times, series, filled = clock.read(table), numbered(table, key), has_value(table, targets)
    if len(lacking := np.setdiff1d(series, series[filled])) or not len(table):
        which = f" for {table.labels(key)[series == lacking[0]][0]!r}" if key and len(table) else ""
        raise InputError(f"There is no value of {targets[0]!r}{which} to forecast from.")
    ends = pd.Series(times[filled]).groupby(series[filled]).max().to_numpy()
    if clock.combine == "sum":
        ends = np.full(len(ends), ends.max())
    ticks = clock.ticks(times, ends[series])
    history = table.take(filled)
    check_steps(history, clock, key, series[filled], ticks[filled])
    firsts, last = pd.Series(ticks[filled]).groupby(series[filled]).min().to_numpy(), 0
    if clock.combine == "sum" and clock.every:
        firsts, last, cuts = whole_periods(history, clock, series[filled], ticks[filled], firsts)
        notes += cuts
    kept = firsts <= last
    lengths = (1 + last - firsts)[kept]
    if lengths.sum() > MAX_STEPS:
        raise InputError(f"The history has over {MAX_STEPS:,} steps. Choose a longer --every.")
    starts = np.cumsum(lengths + horizon) - lengths - horizon
    # The rows of an unfinished last period stay, for what they know ahead.
    used = np.flatnonzero(kept[series] & (ticks >= firsts[series]) & (ticks <= last + horizon))
    moments = clock.moments(table)
    if np.sign(np.diff(moments)).sum() < 0:  # newest first, so a day's last row is its top one
        used = used[::-1]
    used = used[np.argsort(moments[used], kind="stable")]
    rows = starts[np.cumsum(kept)[series[used]] - 1] + (ticks - firsts[series])[used]
    owners = np.repeat(np.flatnonzero(kept), lengths + horizon)
    ages = np.arange(len(owners)) - np.repeat(starts, lengths + horizon)
    steps = clock.times(ends[owners], firsts[owners] + ages)
    line = Timeline(clock, starts, lengths, horizon, table.take(used), rows, steps, notes=notes)
    keys = {key: pd.unique(table.labels(key))[owners]} if key else {}
    _fill(line, keys, targets, columns)
    line.profiles |= {key: Profile(table[key].kind)} if key else {}
    _note_gaps_and_repeats(line, rows[(filled & (ticks <= last))[used]], targets[0])
    _find_closures(line, targets)
    return line


def _rows_in_time(table: Table, clock: Clock, targets: Sequence[str]) -> tuple[Table, list[str]]:
    """The rows that have a time at which the clock is open."""
    times, filled = clock.read(table), has_value(table, targets)
    if (stray := filled & np.isnan(times)).any():
        cell = table[clock.name].where(table.rows[stray.argmax()])
        raise InputError(f"{cell} is blank, so its row has no place in time.")
    closed, notes = clock.is_closed(times), []
    if count := (closed & filled).sum():
        cell = table[clock.name].where(table.rows[(closed & filled).argmax()])
        notes.append(f"Left out rows at times that are usually closed: {count:,}, first {cell}.")
    return table.take(~closed & ~np.isnan(times)), notes


def _fill(
    line: Timeline, keys: dict[str, NDArray[Any]], targets: Sequence[str], columns: Sequence[Input]
) -> None:
    """Give `line` its frame, and the kind of each column."""
    clock, every = line.clock, np.arange(len(line.times))
    is_number = clock.unit == "number"
    times = whole_if_possible(line.times.round(9)) if is_number else to_stamps(line.times)
    cells = keys | {clock.name: times}
    kinds = {column.name: _kind(column) for column in columns}
    kinds[clock.name] = "number" if is_number else "date"
    if clock.holiday:
        cells[clock.holiday], kinds[clock.holiday] = clock.holidays_in(line.times), "number"
    for column in columns:
        if column.name in cells:
            continue
        how = (clock.combine or "mean") if column.name in targets else "mean"
        merged = _merged(column, line.source, line.rows, how).reindex(every)
        if column.name in targets:
            merged = merged.fillna(0) if how == "sum" else merged
            if how == "sum" and clock.closed_on:
                merged = merged.mask((merged == 0) & (clock.holidays_in(line.times, True) > 0))
            merged.iloc[line.future] = np.nan
        elif clock.combine == "sum":
            # A blank price on the days without a sale would pass for the cause of their zeros.
            is_own = np.isin(every, np.concatenate([line.rows, line.starts, line.future]))
            merged = merged.iloc[np.maximum.accumulate(every * is_own)]
        cells[column.name] = merged.to_numpy()
    line.frame = pd.DataFrame(cells)
    line.profiles = {name: Profile(kind) for name, kind in kinds.items()}


def _merged(column: Input, table: Table, rows: Rows, how: str) -> pd.Series:
    if isinstance(column, Category):
        labels = np.array([*column.labels, None], object)
        known = pd.Series(labels[table.indices(column.name, column.labels)], dtype=object)
        written = table.labels(column.name)
        return known.fillna(pd.Series(written).mask(written == "")).groupby(rows).last()
    if isinstance(column, Date):
        return pd.Series(to_stamps(table.days(column.name))).groupby(rows).last()
    return pd.Series(table.numbers(column.name)).groupby(rows).agg(how)


def _kind(column: Input) -> str:
    return "text" if isinstance(column, Category) and column.holds == "number" else column.holds


def _find_closures(line: Timeline, targets: Sequence[str]) -> None:
    series = line.series
    ahead = np.arange(len(series)) - line.origins[series]
    empty = line.frame[list(targets)].isna().all(axis=1).to_numpy()
    past = ahead <= 0
    line.closed = closed_steps(line.clock, series[past], ahead[past], empty[past])
    if count := line.is_shut.sum():
        first = line.label(line.future[line.is_shut][0])[0]
        line.notes.append(
            f"Steps that are usually closed get no forecast: {count:,}, first {first}."
        )


def _note_gaps_and_repeats(line: Timeline, filled: Rows, target: str) -> None:
    clock, steps = line.clock, len(np.unique(filled))
    gaps, repeats, periods = line.lengths.sum() - steps, len(filled) - steps, f"{clock.period}s"
    if clock.combine and repeats:
        how = f"the {clock.combine} of each {clock.period}"
        line.notes.append(f"Combined {len(filled):,} rows into {clock.periods(steps)}, as {how}.")
    elif repeats:
        line.notes.append(
            f"Rows that repeat a time: {repeats:,}. Each was averaged with the others there."
        )
    if clock.combine == "sum":
        gaps = line.frame[target].count() - steps  # a closed holiday is no zero
    if gaps and clock.combine == "sum":
        line.notes.append(f"{periods.capitalize()} with no row, which count as 0: {gaps:,}.")
    elif gaps:
        may_be_zeros = not clock.combine and gaps > steps / 10
        hint = " If those are 0, fit with --combine sum." if may_be_zeros else ""
        line.notes.append(f"{periods.capitalize()} with no value: {gaps:,}.{hint}")

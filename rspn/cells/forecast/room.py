"""How many rows each sheet gets, and how much of a history stays live.

Each live step costs a row of the network's cells. So a long history is cut: the network runs over
its older steps here, and the workbook goes on from the state that it reached.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import torch

from rspn.cells.expressions import Expr, literal, reachable
from rspn.cells.fields import Fields, Typed
from rspn.cells.forecast.clock import ClockCells
from rspn.cells.model import Model, columns
from rspn.cells.placing import needing_cells
from rspn.cells.signal_columns import contents
from rspn.cells.table_columns import TableColumns
from rspn.cells.values import values_of
from rspn.errors import InputError
from rspn.tables import Schema, Table
from rspn.tables.answers import Rows, forecast_inputs, timeline_of
from rspn.tables.columns.cells import Array, Mask
from rspn.tables.columns.dates import YEAR
from rspn.tables.columns.encodings import Category, Number
from rspn.tables.columns.numerals import number_text
from rspn.tables.schema import INPUT
from rspn.tables.time import Timeline
from rspn.tables.time.days import first_of_month

STEP_CELLS = 200_000
"""What the live history may take. So many formulas open in about two seconds."""
_FEWEST_SPARE, _USUAL_SPARE = 3, 60
_FEWEST_DRAWN, _MOST_DRAWN, _MOST_EARLIER = 48, 400, 20_000
_MOST_LISTED_AHEAD = 2000
_PERIODS_PASTED, _MOST_PASTED = 6, 2000
_ROWS_WITHOUT_DATA, _SERIES_WITHOUT_DATA = 100, 10
_USUAL_YEARS = 1990, 2060
_YEARS_LISTED, _COUNTS_LISTED = 20, 1000
_STEPS_AT_ONCE = 8192


@dataclass
class Room:
    """The rows of Predict, Steps and Series, the past steps in a chart, and what they all hold."""

    entries: int
    steps: int
    series: int
    drawn: int
    span: tuple[float, float]
    """The times for which holidays and the names of periods are listed."""
    typed: Typed = field(default_factory=dict)
    names: list[str] = field(default_factory=list)
    anchor: float | None = None
    """The time of tick 0."""
    ended_before: float | None = None
    """A series whose last tick is earlier has ended, and is no part of the total's forecast."""
    quiet: float | None = None
    """Of transactions, the most days that a period has gone on for after its last one."""
    cuts: list[float | None] = field(default_factory=list)
    """The first live tick of each series that was cut."""
    saved: dict[str, Array] = field(default_factory=dict)
    """The state before each series' first live step, as [series, size] by name."""
    earlier: list[list[Any]] = field(default_factory=list)
    """The series, the tick and then each target, for the steps that are cut but still drawn."""
    closed: Mask = field(default_factory=lambda: np.zeros((1, 1), bool))
    """[series, tick modulo a week or a year]: whether a series is regularly closed then."""
    sizes: dict[str, Array] = field(default_factory=dict)
    """By target, the usual size of each series' values."""


def make_room(schema: Schema, model: Model, data: Table | None, rows: int | None) -> Room:
    """`rows` is the count of live steps, if the user chose it."""
    cells, reach = _cost_of_a_step(schema, model)
    affordable = STEP_CELLS // cells
    if data is not None:
        line = timeline_of(schema, data)
        # The saved state must not have read what is known after the history, which may change.
        live = _live_steps(schema, line.lengths, rows or affordable, max(1, reach))
        spare = min(affordable // 2 // len(live), max(_USUAL_SPARE, 4 * schema.horizon))
        steps = rows or int(live.sum()) + max(_FEWEST_SPARE, spare) * len(live)
        if live.sum() > steps:
            raise InputError(f"The data needs {live.sum():,} rows, and only {steps:,} are live.")
        return _filled(schema, model, line, live, steps)
    known = [
        len(c.labels) for c in schema.inputs if isinstance(c, Category) and c.name == schema.key
    ]
    series = max(known, default=_SERIES_WITHOUT_DATA) if schema.key else 1
    steps = rows or max(_ROWS_WITHOUT_DATA, min(affordable, 2 * _ROWS_WITHOUT_DATA * series))
    series = _with_spare(schema, min(series, 1 + steps // 4))
    entries = steps + series * schema.horizon
    return Room(entries, steps, series, _drawn(schema, series), _usual_span(schema))


def numbers_its_series(schema: Schema) -> bool:
    """Whether the network reads a series' name as an amount, as some of format 1 do."""
    return any(isinstance(read, Number) and read.name == schema.key for read in schema.inputs)


def _usual_span(schema: Schema) -> tuple[float, float]:
    years, notation = np.array(_USUAL_YEARS, float), schema.clock and schema.clock.notation
    if not notation or notation.is_dated:
        first, last = first_of_month(12 * years)
    else:
        first, last = notation.start_of(years, np.array([1.0, _COUNTS_LISTED]))
    return first, last


def _live_steps(schema: Schema, lengths: Rows, allowed: int, least: int) -> Rows:
    """Of each series: all of them if they fit, and otherwise no more than a chart shows."""
    if lengths.sum() <= allowed:
        return lengths
    each = min(_drawn(schema, len(lengths)), allowed // 2 // len(lengths))
    return lengths.clip(max=max(least, each))


def _filled(schema: Schema, model: Model, line: Timeline, live: Rows, steps: int) -> Room:
    table, series, lengths, times = line.table(), line.series, line.lengths, line.times
    anchor = float(times[line.origins].max())
    later = _COUNTS_LISTED if line.clock.unit == "number" else _YEARS_LISTED * YEAR
    span = (
        float(times[np.maximum(line.starts, line.origins - _MOST_DRAWN - live)].min()),
        times.max() + later,
    )
    clock = ClockCells(line.clock, Fields(0, {}, []), *span)
    (last,) = values_of([clock.tick(Expr("field", data=times[line.origins]), literal(anchor))])
    ahead = np.arange(len(table)) - line.origins[series]
    ticks, is_cut = last[series] + ahead, ahead <= -live[series]

    # The rows to come follow the history, with their times, ready for their values.
    is_typed_ahead = any(column.name in schema.columns for column in schema.known)
    listed_ahead = schema.horizon if is_typed_ahead else max(1, _MOST_LISTED_AHEAD // len(live))
    listed = np.flatnonzero(~is_cut & (ahead <= listed_ahead))
    listed = listed[np.lexsort((ticks[listed], ahead[listed] > 0))]
    typed = dict(TableColumns(schema).from_table(table.take(listed), False))
    typed.pop(str(line.clock.holiday), None)
    dated = listed if schema.key or is_typed_ahead else listed[ahead[listed] <= 0]
    typed |= clock.typed(times[dated])

    pasted = _PERIODS_PASTED * len(line.rows) // lengths.max() if line.clock.every else 0
    entries = len(listed) + max(steps - live.sum(), min(pasted, _MOST_PASTED))
    # Only an axis of dates hides the repeats that fill a short history up.
    drawn = min(_drawn(schema, len(live)), lengths.max() * (2 if clock.has_date_axis else 1))
    room = Room(int(entries), steps, _with_spare(schema, len(live)), int(drawn), span, typed)
    room.anchor, room.ended_before = anchor, -np.ceil(schema.horizon / 2)
    room.quiet = _longest_quiet(line)
    cycle = np.arange(line.closed.shape[1])
    room.closed = np.take_along_axis(
        line.closed, (cycle - last[:, None].astype(int)) % len(cycle), 1
    )
    if schema.key:
        room.names = table.labels(schema.key)[line.starts].tolist()
        if numbers_its_series(schema):
            room.names = list(map(number_text, table.numbers(schema.key)[line.starts].tolist()))
        typed[schema.key] = [room.names[number] for number in series[listed]]
    values = {target.name: line.values(target.name) for target in schema.targets}
    for name, column in values.items():
        room.sizes[name] = np.add.reduceat(np.nan_to_num(abs(column)), line.starts) / lengths
    if is_cut.any():
        room.cuts = contents(np.where(live < lengths, last - live + 1, np.nan))
        x = forecast_inputs(schema, table)
        room.saved = _state_after(model, x, line.starts, lengths - live)
        shown = is_cut & (ticks > np.minimum(last, room.ended_before)[series] - drawn)
        room.earlier = [contents(c[shown]) for c in (series + 1.0, ticks, *values.values())]
    return room


def _longest_quiet(line: Timeline) -> float | None:
    if not line.clock.every:
        return None
    is_past = line.rows <= line.origins[line.series[line.rows]]
    _, ends = line.clock.span(line.times[line.rows])
    quiet = pd.Series(ends - line.clock.moments(line.source))[is_past]
    return float(quiet.groupby(ends[is_past]).min().max())


@torch.no_grad()
def _state_after(model: Model, x: Array, starts: Rows, lengths: Rows) -> dict[str, Array]:
    """[series, size] by name, after each series' first `lengths` rows of x."""
    net, done = model.net, 0
    net.expect_steps(int(lengths.max()))
    state = {name: part.clone() for name, part in net.initial_state(len(starts)).items()}
    while len(going := np.flatnonzero(lengths > done)):
        left = (lengths[going] - done).clip(max=1 + _STEPS_AT_ONCE // len(going))
        rows = starts[going, None] + done + np.minimum(np.arange(left.max()), left[:, None] - 1)
        own = {name: part[going] for name, part in state.items()}
        _, own = net(
            **{INPUT: torch.from_numpy(x[rows])}, lengths=torch.from_numpy(left), state=own
        )
        for name, part in own.items():
            state[name][going] = part
        done += int(left.max())
    return {name: part.reshape(len(starts), -1).double().numpy() for name, part in state.items()}


def _cost_of_a_step(schema: Schema, model: Model) -> tuple[int, int]:
    """The cells of a row of Steps, and how many steps ahead its state reads what is known."""
    x = columns(INPUT, (schema.width,))
    step = model.step({INPUT: x}, model.state_columns())
    state = [expr for part in step.next_state.values() for expr in part.flat]
    read = [expr for expr in reachable(state, lambda expr: not expr.varies) if expr.varies]
    needed = set(read)
    ahead = x[sum(column.width for column in schema.inputs) :].reshape(schema.horizon, -1)
    reach = max((k for k, block in enumerate(ahead, 1) if needed.intersection(block)), default=0)
    return max(1, len(needing_cells([], read, state))), reach


def _with_spare(schema: Schema, series: int) -> int:
    return series + 2 + series // 20 if schema.key else 1


def _drawn(schema: Schema, series: int) -> int:
    return max(_FEWEST_DRAWN, min(3 * schema.horizon, _MOST_DRAWN, _MOST_EARLIER // series))

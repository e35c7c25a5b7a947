"""A forecaster's network, with each part on the sheet where it is computed the fewest times."""

from functools import cached_property

from rspn.cells.expressions import (
    Expr,
    apply,
    at,
    carried,
    first_of,
    keep,
    literal,
    over,
    previous,
    reachable,
    total,
    where,
)
from rspn.cells.fields import Answer, is_empty
from rspn.cells.forecast.entries import Computed, column
from rspn.cells.forecast.room import numbers_its_series
from rspn.cells.forecast.series import SeriesSheet
from rspn.cells.model import Model, Signals
from rspn.cells.scalars import array_of
from rspn.cells.sheets import Rows
from rspn.cells.table_columns import TableColumns, encoded, joined
from rspn.tables.columns.encodings import Input
from rspn.tables.schema import OUTPUT


class Network:
    """`steps` has a row for each live step, and `ahead` one for each series.

    On `steps`, `series` is 0 in the spare rows, and `values` has each target's history. On `ahead`,
    `answers` has each answer's columns, one for each step ahead.
    """

    def __init__(self, table: SeriesSheet, model: Model) -> None:
        self._table, self._entries = table, table.entries
        schema, room = self._entries.schema, self._entries.room
        self.steps, self.ahead = steps, ahead = (
            Rows("Steps", room.steps),
            Rows("Ahead", room.series),
        )
        starting = keep(over("MAX", table.number, (table.start, steps.position)), "series to start")
        owner = carried(
            "series, or the last", lambda above: where(starting, starting, previous(above))
        )
        self._owner = column(steps, owner, owner.name)
        self._age = age = column(steps, steps.position - at(table.start, owner), "steps before")
        self.series = column(steps, owner * (age < at(table.length, owner)), "series")
        self._tick = column(steps, at(table.first, owner) + age, "tick, or a spare one")
        self.tick = column(steps, where(self.series, self._tick, ""), "tick")
        restart = keep(where(self.series, age.equals(0), 1), "starts afresh")
        self._fields = Computed(self._entries.lists, {})
        self.values = {
            t.name: column(steps, self._value(t.name, 0), t.name) for t in schema.targets
        }
        self._fields.cells |= self.values | {str(schema.key): table.name}
        if numbers_its_series(schema):
            number = apply("as_number", where(is_empty(table.name), "0", table.name))
            self._fields.cells[str(schema.key)] = keep(number, str(schema.key))

        inputs, lacking = self._inputs()
        state = model.state_columns()
        step = model.step(inputs, state)
        by_step = [
            TableColumns(schema).answers({OUTPUT: block}, self._fields)
            for block in step.outputs[OUTPUT].reshape(schema.horizon, -1)
        ]
        self.number = column(ahead, ahead.position, "series")
        column(ahead, at(table.name, ahead.position), "name")
        last_row = column(ahead, at(table.end, ahead.position), "last row of Steps")
        self.latest = {
            name: column(
                ahead,
                where(at(table.has_values, self.number), at(value, last_row), ""),
                f"latest {name}",
            )
            for name, value in self.values.items()
        }
        rows = {
            (table.sheet, steps): owner,
            (table.sheet, ahead): ahead.position,
            (steps, ahead): last_row,
        }
        results = [lacking, *(answer.value for answers in by_step for answer in answers)]
        parts = _Parts(table.sheet, steps, ahead, rows, state, step.next_state, results)

        start = table.saved_state(model, owner)
        model.replay(state, parts.in_steps(inputs), restart, start)
        model.feed_back(state, parts.in_steps(step.next_state), restart, start)
        steps.wanted += [cell for part in state.values() for cell in part.flat]
        self.problem = column(ahead, parts.read(lacking, ahead), "problem")
        self.answers: list[tuple[Answer, list[Expr]]] = []
        for answers in zip(*by_step, strict=True):
            cells = [
                column(
                    ahead, parts.read(answer.value, ahead), f"{answer.name}, {k} ahead", "number"
                )
                for k, answer in enumerate(answers, 1)
            ]
            self.answers.append((answers[0], cells))

    @cached_property
    def _latest_with_rows(self) -> Expr:
        """The tick whose drivers a step takes, which is an earlier one if it has no transaction."""
        entries, name = self._entries, "latest tick with a row"
        row = over("MAX", entries.row, (entries.series, self.series), (entries.tick, self._tick))
        latest = carried(name, lambda t: where(self._age.equals(0) + row, self._tick, previous(t)))
        return column(self.steps, latest, name)

    def _inputs(self) -> tuple[Signals, Expr]:
        """The network's input, and a message if something is not known far enough ahead."""
        schema, clock = self._entries.schema, self._table.clock
        parts = [self._encoded(read, 0) for read in schema.inputs]
        later = range(1, schema.horizon + 1)
        parts += [self._encoded(read, ahead) for ahead in later for read in schema.known]
        lacking = [
            (
                total(self._fields.by_name[_heading(read.name, ahead)].blank for ahead in later),
                f"{read.name}: needed for the next {clock.periods(schema.horizon)}",
            )
            for read in schema.known
            if read.name in schema.columns and read.name != clock.name and not read.marks_blank
        ]
        return joined(parts), first_of(lacking, "")

    def _encoded(self, read: Input, ahead: int) -> tuple[str, list[Expr]]:
        name = _heading(read.name, ahead)
        if name not in self._fields.cells:
            self._fields.cells[name] = keep(self._value(read.name, ahead), name)
        return encoded(self._fields, read, name)

    def _value(self, name: str, ahead: int) -> Expr:
        clock, tick = self._table.clock, self._tick + ahead
        time, entries = self._table.time(self._owner, tick), self._entries
        if name in (clock.name, clock.holiday):
            return time if name == clock.name else entries.clock.holidays_in(time)
        if clock.combine == "sum" and name not in (t.name for t in entries.schema.targets):
            row = at(self._table.start, self._owner) + self._age
            is_past = tick <= at(self._table.last, self._owner)
            tick = where(is_past, at(self._latest_with_rows, row + ahead), tick)
        value = entries.value(name, self.series, tick, entries.clock.is_closed_holiday(time))
        return where(self.series, value, "")


def _heading(name: str, ahead: int) -> str:
    return f"{name}, {ahead} ahead" if ahead else name


class _Parts:
    """Shares out a step's expressions, and has each read the other sheets' by row number.

    What depends on the series alone goes to `series`, what else the next state needs to `steps`,
    and what only `results` need to `ahead`. `rows` has, for (read sheet, reading sheet), the row.
    """

    def __init__(
        self,
        series: Rows,
        steps: Rows,
        ahead: Rows,
        rows: dict[tuple[Rows, Rows], Expr],
        state: Signals,
        next_state: Signals,
        results: list[Expr],
    ) -> None:
        self._steps, self._ahead, self._rows = steps, ahead, rows
        self._copies: dict[tuple[Expr, Rows], Expr] = {}
        following = [expr for part in next_state.values() for expr in part.flat]
        for_state = set(reachable(following, _is_settled))
        self._sheets = {cell: steps for part in state.values() for cell in part.flat}
        inner = [e for e in reachable([*following, *results], _is_settled) if not _is_settled(e)]
        for expr in inner:
            if expr in self._sheets:
                continue
            if all(self._sheet_of(arg) is series for arg in _own_row(expr)):
                self._sheets[expr] = series
            else:
                self._sheets[expr] = steps if expr in for_state else ahead
        # Copies are made in their originals' order, so that a vector's still lie side by side.
        reads = {(arg, self._sheets[expr]): None for expr in inner for arg in _own_row(expr)}
        for arg, sheet in sorted(reads, key=lambda read: read[0].serial):
            self.read(arg, sheet)
        for expr in inner:
            columns, own = expr.args[: expr.whole_columns], expr.args[expr.whole_columns :]
            expr.args = (*columns, *(self.read(arg, self._sheets[expr]) for arg in own))

    def read(self, expr: Expr, sheet: Rows) -> Expr:
        if not expr.varies or (source := self._sheet_of(expr)) is sheet:
            return expr
        if (expr, sheet) not in self._copies:
            source.wanted.append(expr)
            self._copies[expr, sheet] = at(expr, self._rows[source, sheet])
        return self._copies[expr, sheet]

    def in_steps(self, signals: Signals) -> Signals:
        """With 0 for each number that the state does not need."""

        def read(expr: Expr) -> Expr:
            is_needed = not expr.varies or self._sheets.get(
                expr, expr.home and expr.home.sheet
            ) not in (None, self._ahead)
            return self.read(expr, self._steps) if is_needed else literal(0)

        return {name: array_of(map(read, part.flat), part.shape) for name, part in signals.items()}

    def _sheet_of(self, expr: Expr) -> Rows:
        return expr.home.sheet if expr.home else self._sheets[expr]


def _is_settled(expr: Expr) -> bool:
    return expr.home is not None or not expr.varies


def _own_row(expr: Expr) -> list[Expr]:
    return [arg for arg in expr.args[expr.whole_columns :] if arg.varies]

"""A forecaster's columns on a page with one row."""

from rspn.cells.fields import Answer, Fields, Typed
from rspn.cells.model import Signals
from rspn.cells.table_columns import TableColumns, encoded, joined
from rspn.tables.answers import timeline_of
from rspn.tables.columns.table import Table
from rspn.tables.schema import OUTPUT


class OneRowForecast(TableColumns):
    """What is known ahead is typed, and every step ahead is shown."""

    def read(self, fields: Fields) -> Signals:
        schema = self.schema
        parts = [encoded(fields, column) for column in schema.inputs]
        for ahead in range(1, schema.horizon + 1):
            parts += [encoded(fields, c, f"{c.name}, {ahead} ahead") for c in schema.known]
        return joined(parts)

    def answers(self, outputs: Signals, fields: Fields) -> list[Answer]:
        return [
            answer._replace(name=f"{answer.name}, {ahead} ahead")
            for ahead, block in enumerate(outputs[OUTPUT].reshape(self.schema.horizon, -1), 1)
            for answer in TableColumns.answers(self, {OUTPUT: block}, fields)
        ]

    def from_table(self, table: Table, with_targets: bool) -> Typed:
        return super().from_table(timeline_of(self.schema, table).table(), with_targets)

"""Putting a forecaster's sheets together."""

from typing import Any

from rspn.cells.about import rows_held
from rspn.cells.forecast.entries import Entries
from rspn.cells.forecast.network import Network
from rspn.cells.forecast.results import Results
from rspn.cells.forecast.room import make_room
from rspn.cells.forecast.series import SeriesSheet
from rspn.cells.front.outlook import outlook_sheets
from rspn.cells.model import Model
from rspn.cells.predict import Body
from rspn.errors import InputError
from rspn.tables import Schema, Table

_WORKING = (
    "Entries, Series, Steps and Ahead hold the working, most of it folded away; the + above the "
    "columns opens it. Chart holds the points that are drawn. In Excel, it needs version 2019 on."
)


def forecast_body(
    schema: Schema, summary: dict[str, Any], data: Table | None, rows: int | None, model: Model
) -> Body:
    """`summary` is the run's, and `rows` the count of live steps, if the user chose it."""
    if model.grows:
        raise InputError("A forecaster whose memory grows with its history cannot be exported.")
    room = make_room(schema, model, data, rows)
    entries = Entries(schema, room)
    table = SeriesSheet(entries)
    network = Network(table, model)
    results = Results(table, network)
    outlook, points = outlook_sheets(results, summary)
    # Each sheet is given its cells before those that read it, and that goes from the last.
    working = [points, network.ahead, network.steps, table.sheet, entries.sheet]
    working += [results.earlier_sheet] if results.earlier_sheet else []
    body = Body([outlook], entries.predict, [results.sheet], working, entries.lists)

    clock = entries.clock.clock
    where = f"its {schema.key} and its" if schema.key else "its"
    body.usage = [
        f"On Predict, type each new {clock.period} in the yellow cells, with {where} {clock.name}. "
        "Use the first free rows or any others: their order does not matter. Summary and Forecasts "
        "then move on. A row with no time is the step after the row above it.",
        *[
            f"Ahead of the history, fill in {name}."
            for name in dict.fromkeys(c.name for c in schema.known)
            if name in schema.columns
        ],
        f"There is room for {room.steps:,} steps in all. Summary says when it is used up.",
        _WORKING,
    ]
    listed = max(map(len, room.typed.values()), default=0)
    body.holds = [rows_held(listed)]
    if room.saved:
        body.holds.append(
            f"On Earlier, {len(room.earlier[0]):,} older values for the charts. On Series, the "
            "network's state after all the older rows, which can give some of them away."
        )
    return body

"""Running a table model on a table."""

import copy
import itertools
import logging
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from rspn.errors import InputError
from rspn.network import Network
from rspn.tables.columns.cells import Array
from rspn.tables.columns.dates import to_stamps
from rspn.tables.columns.encodings import Input, Number, label_array, whole_if_possible
from rspn.tables.columns.table import Table
from rspn.tables.columns.values import frame_of
from rspn.tables.schema import INPUT, OUTPUT, Schema, encode
from rspn.tables.time.timeline import Timeline, lay_out, numbered

log = logging.getLogger(__name__)

MARK = "outside_training"
"""The column that names a row's values that lie beyond those the model learned from."""
NOTHING_TO_SAY = "too far out to predict"
_CHUNK, _CHUNK_NUMBERS = 8192, 8_000_000
"""The most steps, over all cases, that go through the network at once, and their signals' size."""
_CASES = 2048
"""The most separate cases at once, so that an ensemble's hidden layers stay in the cache."""

_STEPS_TO_FUSE = 2_000
"""One pass over fewer steps ends before a kernel would have compiled."""

Rows = NDArray[np.intp]


def predict_frame(net: Network, encodings: dict[str, Any], data: Any) -> pd.DataFrame:
    """What `Run.predict` does for a table model."""
    schema = Schema.from_json(encodings)
    table = schema.read(data)
    new = answers(net, schema, table)
    if schema.job == "forecast":
        return new
    return beside(data if isinstance(data, pd.DataFrame) else frame_of(table, new.index), new)


def beside(own: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """A user's columns and the answers. An earlier answer of the same name gets a prefix."""
    renamed = {name: f"earlier_{name}" for name in own.columns if name in new.columns}
    return pd.concat([own.rename(columns=renamed), new.set_axis(own.index)], axis=1)


def answers(net: Network, schema: Schema, table: Table) -> pd.DataFrame:
    """The new columns for each row of `table`. For a forecast, the rows that come next."""
    check_columns(schema, table)
    net = copy.deepcopy(net).double().eval()
    if schema.job == "forecast":
        return _forecasts(net, schema, table)
    if schema.job == "sequences":
        order, starts, lengths = sequence_rows(table, schema.key, schema.order)
        outputs = run(net, encode(schema.inputs, table)[order], starts, lengths)[OUTPUT]
        outputs = outputs[starts + lengths - 1][numbered(table, schema.key)]
    else:
        chunks = np.array_split(np.arange(len(table)), 1 + len(table) // 200_000)
        parts = [run(net, encode(schema.inputs, table.take(chunk)))[OUTPUT] for chunk in chunks]
        outputs = np.concatenate(parts)
    return pd.DataFrame(schema.decode(outputs) | {MARK: _outside(schema.inputs, table)})


def check_columns(schema: Schema, table: Table) -> None:
    if missing := [name for name in schema.columns if table.find(name) is None]:
        others = f" The model also needs {', '.join(map(repr, missing[1:]))}." * (len(missing) > 1)
        raise InputError(table.lacks(missing[0]) + others)


def masked(net: Network, schema: Schema, x: NDArray[Any], absent: NDArray[np.bool_]) -> Array:
    """A rows model's outputs, [rows, the targets' blocks], with some columns unknown.

    x is [rows, width] from `encode`. `absent` is [rows, inputs] or [inputs], in the schema's order.
    """
    widths = [column.width for column in schema.inputs]
    owners, unknown = np.repeat(np.arange(len(widths)), widths), np.zeros(x.shape[1], x.dtype)
    unknown[np.cumsum(widths) - 1] = [column.marks_absent for column in schema.inputs]
    return run(net, np.where(absent[..., owners], unknown, x))[OUTPUT]


@torch.no_grad()
def run(
    net: Network,
    x: NDArray[Any],
    starts: Rows | None = None,
    lengths: Rows | None = None,
    wanted: Rows | None = None,
) -> dict[str, Array]:
    """The outputs at each row of x, or at those `wanted`, none of them twice.

    Rows are separate cases, or else the given stretches.
    """
    wanted = np.arange(len(x)) if wanted is None else wanted
    places = np.full(len(x), -1)
    places[wanted] = np.arange(len(wanted))
    sizes = {name: net.wiring.signals[name].size for name in net.wiring.outputs}
    outputs = {name: np.zeros((len(wanted), size)) for name, size in sizes.items()}
    are_stretches = starts is not None and lengths is not None
    if starts is None or lengths is None:
        starts, lengths = np.arange(len(x)), np.ones(len(x), np.intp)
    numbers = sum(signal.size for signal in net.wiring.signals.values())
    room = int(np.clip(_CHUNK_NUMBERS // numbers, 64, _CHUNK if are_stretches else _CASES))
    batches = list(_batches(lengths, room))
    if are_stretches and net.engine == "auto":
        net = copy.deepcopy(net)
        steps_in_turn = sum(lengths[batch[0]] for batch in batches)
        if steps_in_turn < _STEPS_TO_FUSE:
            net.engine = "eager"
        net.expect_steps(int(lengths.sum()))
    for batch in batches:
        longest, state = int(lengths[batch[0]]), None
        for begin, end in itertools.pairwise([*range(0, longest, room // len(batch)), longest]):
            steps = np.arange(begin, end)
            real = steps < lengths[batch, None]
            rows = starts[batch, None] + steps * real
            signals, state = net(**{INPUT: torch.from_numpy(x[rows]).to(net.dtype)}, state=state)
            kept = real & (places[rows] >= 0)
            for name, values in signals.items():
                outputs[name][places[rows[kept]]] = values.numpy()[kept]
    return outputs


def _batches(lengths: Rows, most: int) -> Iterator[Rows]:
    """Stretches of like length go together, longest first, so that little is spent on padding."""
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        alike = int(np.sum(2 * lengths[order[:most]] >= lengths[order[0]]))
        batch, order = np.split(order, [min(most, max(64, alike))])
        yield batch


def sequence_rows(table: Table, key: str | None, by: str | None) -> tuple[Rows, Rows, Rows]:
    """The rows, sequence by sequence, and where each sequence starts there, and its length."""
    sequence = numbered(table, key)
    keys = [] if by is None else [(table.days if table[by].kind == "date" else table.numbers)(by)]
    lengths = np.bincount(sequence)
    return np.lexsort((*keys, sequence)), np.cumsum(lengths) - lengths, lengths


def timeline_of(schema: Schema, table: Table) -> Timeline:
    assert schema.clock is not None
    targets = [target.name for target in schema.targets]
    columns = [*schema.inputs, *schema.known]
    return lay_out(table, schema.clock, schema.key, targets, columns, schema.horizon)


def forecast_inputs(schema: Schema, steps: Table) -> Array:
    """The network's input at each row of a timeline."""
    known = encode(schema.known, steps)
    ahead = [np.roll(known, -step, 0) for step in range(1, schema.horizon + 1)]
    return np.concatenate([encode(schema.inputs, steps), *ahead], 1)


def _forecasts(net: Network, schema: Schema, table: Table) -> pd.DataFrame:
    assert schema.clock is not None
    line = timeline_of(schema, table)
    for note in line.notes:
        log.info("%s", note)
    steps = line.table()
    future = steps.take(line.future)
    for column in schema.known:
        if not getattr(column, "marks_blank", False) and future.blanks(column.name).any():
            (when,) = line.label(line.future[future.blanks(column.name)][0])
            raise InputError(
                f"{column.name!r} is needed for {when}. Add rows for the next {schema.horizon} "
                "times, with it filled and the target blank."
            )
    x = forecast_inputs(schema, steps)
    outputs = run(net, x, line.starts, line.lengths, line.origins)[OUTPUT]
    clock, own = schema.clock, {}
    if schema.key:
        own[schema.key] = _typed(future, schema.key, True)
    own |= clock.written(line.times[line.future])
    own |= {c.name: _typed(future, c.name, False) for c in schema.known if c.name not in own}
    frame = pd.DataFrame(own | schema.decode(outputs.reshape(len(future), -1)))
    return frame[~line.is_shut].reset_index(drop=True)


def _typed(table: Table, name: str, is_key: bool) -> NDArray[Any]:
    column = table[name]
    if column.kind == "date":
        return to_stamps(table.days(name))
    if column.holds == "number" or (column.kind == "number" and not is_key):
        return whole_if_possible(table.numbers(name))
    return label_array(table.labels(name).tolist(), column.holds)


def _outside(columns: list[Input], table: Table) -> NDArray[np.object_]:
    marks = np.full(len(table), "", object)
    for column in columns:
        for remark, rows in _remarks(column, table).items():
            marks[rows] += np.where(marks[rows] == "", "", "; ").astype(object) + remark
    return marks


def _remarks(column: Input, table: Table) -> dict[str, NDArray[np.bool_]]:
    name = column.name
    remarks = {name: column.outside(table)}
    if column.marks_absent and not column.marks_blank:
        remarks[f"{name} (blank)"] = table.blanks(name)
    if column.marks_absent and isinstance(column, Number):
        x, (low, high) = column.values(table), column.limits
        too_far = remarks[f"{name} ({NOTHING_TO_SAY})"] = (x < low) | (x > high)
        remarks[name] &= ~too_far
    return remarks

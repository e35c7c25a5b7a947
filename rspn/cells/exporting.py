"""`rspn.export`: a network or a run as a workbook, an XForms page or an ONNX model."""

import copy
import dataclasses
import functools
import importlib.util
import logging
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from rspn.cells import trainable as training
from rspn.cells.book import Plan, assemble
from rspn.cells.expressions import Expr
from rspn.cells.fields import Fields, Typed
from rspn.cells.forecast.one_row import OneRowForecast
from rspn.cells.forecast.sheets import forecast_body
from rspn.cells.limits import TooWide, check_rows
from rspn.cells.model import Model
from rspn.cells.model_file import SUFFIXES, read_model_file
from rspn.cells.predict import Columns, row_form
from rspn.cells.signal_columns import Labels, SignalColumns
from rspn.cells.table_columns import TableColumns
from rspn.cells.xforms import write_page
from rspn.cells.xlsx import expected_size, write_workbook
from rspn.errors import InputError
from rspn.files import PathLike, atomic_file, write_bytes
from rspn.network import Network
from rspn.runs import Run, load, snapshot
from rspn.tables import check_outputs, read_table
from rspn.tables.options import ReadOptions
from rspn.tables.schema import Schema

log = logging.getLogger(__name__)

LARGE_FILE = 50e6
"""Bytes. A larger workbook is announced before it is written."""
LAYOUTS = ("rows", "neurons")
DEFAULT_ROWS = 100
SPARE_ROWS = 20


def export(
    source: Network | Run | PathLike,
    path: PathLike,
    *,
    data: Any = None,
    rows: int | None = None,
    labels: Labels | None = None,
    layout: str = "rows",
    trainable: bool = False,
    from_trained: bool = False,
    updates: int = 100,
    learning_rate: float = 0.1,
    seed: int = 0,
    overwrite: bool = False,
    **reading: Any,
) -> Path:
    """Write a network as a workbook of formulas, an XForms page or an ONNX model of one step.

    Args:
        source: A network, a run, a run folder or a YAML model.
        path: The file to write. It ends in `.xlsx`, `.xhtml` for XForms, or `.onnx`.
        data: What fills the inputs: a file, a DataFrame, or [rows, ...] or [batch, time, ...]
            arrays by signal name.
        rows: How many rows are live: by default 100, or 20 more than the data needs. A memory
            that grows gets room for as many steps. A forecaster gets as many live steps.
        labels: By signal, a name for each of its numbers, where no table gives them.
        layout: "rows", or "neurons" to add a block for each neuron.
        trainable: Whether the workbook trains itself on `data`, which then holds the targets too.
        from_trained: Whether that training starts from the network's weights, or from new ones.
        updates: Its steps of gradient descent.
        learning_rate: Their rate.
        seed: Draws the new weights, and those that a YAML model leaves out.
        overwrite: Whether to replace a file that exists.
        **reading: How to read a file of `data`, as in `rspn.tables.ReadOptions`.

    Returns:
        The path of the file.
    """
    check_outputs((path, [".xlsx", ".xhtml", ".onnx"]), sources=[source, data], overwrite=overwrite)
    out = Path(path)
    _check_options(out, layout, trainable, from_trained, learning_rate, seed)
    is_onnx = out.suffix.lower() == ".onnx"
    if is_onnx:
        _check_onnx({"data": data, "labels": labels} | ReadOptions(**reading).keywords)
    if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() in SUFFIXES:
        source, in_file = read_model_file(Path(source), seed)
        labels = labels or in_file
    run = _as_run(source)
    if is_onnx:
        _write_onnx(out, run, DEFAULT_ROWS if rows is None else rows)
        return out
    if trainable and run.reads_tables:
        run = dataclasses.replace(run, encodings=(run.encodings or {}) | {"intervals": False})
    columns = _columns(run, labels, trainable)
    if isinstance(columns, OneRowForecast) and out.suffix.lower() == ".xlsx":
        write(_forecast_plan(run, columns, data, rows, layout, reading), run.net, out)
        return out
    typed = _typed(columns, data, trainable, reading)
    if out.suffix.lower() == ".xhtml":
        _write_xforms(out, run, columns, typed, DEFAULT_ROWS if rows is None else rows)
        return out
    needed = max(map(len, typed.values()), default=0)
    least = getattr(columns, "default_rows", DEFAULT_ROWS)
    plan = Plan(run, columns, max(least, needed + SPARE_ROWS) if rows is None else rows, typed)
    plan.neurons, net = layout == "neurons", run.net
    if trainable:
        check_rows(updates)
        plan.learn = functools.partial(training.descent, updates=updates, rate=learning_rate)
        if not from_trained:
            training.draw_weights(net := copy.deepcopy(net), seed)
    write(plan, net, out)
    return out


def write(plan: Plan, net: Network, out: Path) -> None:
    check_rows(plan.rows)
    try:
        sheets, formulas = assemble(plan, Model(net, plan.rows))
    except TooWide as error:
        fitting = _rows_that_fit(plan, net)
        advice = f"Its memory grows with the rows, and --rows {fitting} would fit."
        raise InputError(f"{error.problem} {advice}") if fitting else error from None
    if (size := expected_size(sheets, formulas)) > LARGE_FILE:
        advice = "Fewer rows, or a smaller model, make it smaller."
        log.warning("%s will take about %d MB. %s", out.name, round(size / 1e6), advice)
    with atomic_file(out) as draft:
        write_workbook(draft, sheets, formulas)


def _rows_that_fit(plan: Plan, net: Network) -> int:
    """Fewer rows need a smaller memory, if the memory grows. 0 if no count of rows fits."""

    def shapes(rows: int) -> list[Any]:
        return [part.shape for part in net.circuit.make_room(net.initial_state(1), rows).values()]

    rows, too_large = plan.rows, shapes(plan.rows)
    while rows := rows // 2:
        if shapes(rows) != too_large:
            try:
                assemble(dataclasses.replace(plan, rows=rows, typed={}), Model(net, rows))
                break
            except TooWide:
                too_large = shapes(rows)
    return rows


def _check_options(
    out: Path, layout: str, trainable: bool, from_trained: bool, rate: float, seed: int
) -> None:
    if layout not in LAYOUTS:
        raise InputError(f"The layout should be one of {', '.join(LAYOUTS)}, got {layout!r}.")
    if (layout == "neurons") + trainable + (out.suffix.lower() != ".xlsx") > 1:
        raise InputError(
            "Choose one of --layout neurons, --trainable and an output other than .xlsx."
        )
    if from_trained and not trainable:
        raise InputError("--from-trained goes with --trainable.")
    if not math.isfinite(rate) or rate < 0:
        raise InputError(f"The learning rate should be a number, 0 or more, got {rate}.")
    if seed < 0:
        raise InputError(f"The seed should be 0 or more, got {seed}.")


def _check_onnx(unused: dict[str, Any]) -> None:
    for name in (name for name, value in unused.items() if value is not None):
        raise InputError(f"The option {name} does not go with an .onnx output, which has no rows.")
    if not importlib.util.find_spec("onnx"):
        raise InputError(
            'This needs the onnx package. In the source folder, run: pip install ".[onnx]"'
        )


def _write_onnx(out: Path, run: Run, steps: int) -> None:
    from rspn.onnx import step_model

    if isinstance(steps, bool) or not isinstance(steps, int) or steps < 1:
        raise InputError(f"rows, the longest sequence, should be 1 or more, got {steps!r}.")
    write_bytes(out, step_model(run.net, steps, run.encodings).SerializeToString())


def _as_run(source: Any) -> Run:
    if isinstance(source, str | os.PathLike):
        return load(source)
    run = source if isinstance(source, Run) else Run(source, Path())
    snapshot.check_network(run.net)
    return run


def _columns(run: Run, labels: Labels | None, trainable: bool) -> Columns:
    if (run.encodings or {}).get("own_columns"):
        return run.offered("sheet_columns")(run)
    if not run.reads_tables:
        return SignalColumns(run.net, labels)
    schema = Schema.from_json(run.encodings or {})
    if labels:
        raise InputError("A table's model has its columns' names, so it takes no labels.")
    if trainable and schema.job != "rows":
        raise InputError(
            "A forecaster or a model of whole sequences cannot train in a workbook, since its "
            "gradient runs back through many rows."
        )
    return (OneRowForecast if schema.job == "forecast" else TableColumns)(schema)


def _forecast_plan(
    run: Run,
    columns: TableColumns,
    data: Any,
    rows: int | None,
    layout: str,
    reading: dict[str, Any],
) -> Plan:
    if layout == "neurons":
        raise InputError("A forecaster has no neurons layout. Leave --layout out.")
    history = columns.schema.read(data, **reading) if _is_table(data, reading) else None
    if history is None and data is not None:
        raise InputError(f"data should be a file or a DataFrame, got {type(data)}.")
    body = functools.partial(forecast_body, columns.schema, run.summary, history, rows)
    return Plan(run, columns, DEFAULT_ROWS if rows is None else rows, body=body)


def _is_table(data: Any, reading: dict[str, Any]) -> bool:
    if isinstance(data, str | os.PathLike | pd.DataFrame):
        return True
    if given := ReadOptions(**reading).keywords:
        raise InputError(f"Options for reading a file need a file as data: {', '.join(given)}.")
    return False


def _typed(columns: Columns, data: Any, with_targets: bool, reading: dict[str, Any]) -> Typed:
    if _is_table(data, reading):
        if isinstance(columns, TableColumns):
            return columns.from_table(columns.schema.read(data, **reading), with_targets)
        table = read_table(data, wanted=columns.headings, **reading)
        return columns.from_table(table, with_targets)
    if data is None:
        return {}
    if isinstance(data, Mapping) and isinstance(columns, SignalColumns):
        return columns.from_arrays(data, with_targets)
    raise InputError(f"data should be a file, a DataFrame or arrays by signal, got {type(data)}.")


def _write_xforms(out: Path, run: Run, columns: Columns, typed: Typed, steps: int) -> None:
    check_rows(steps)
    fields = Fields(1, {name: cells[:1] for name, cells in typed.items()}, columns.headings)
    form = row_form(
        columns, Model(run.net, steps), fields, Expr("position", name="step"), parted=False
    )
    with atomic_file(out) as draft:
        write_page(draft, "A neural network", form)

"""`rspn predict`."""

import io
import logging
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from rspn.cli.options import Overwrite, Plugins, RunFolder
from rspn.cli.reading import reads_tables
from rspn.errors import InputError

log = logging.getLogger(__name__)


@reads_tables()
def predict(
    run: RunFolder,
    file: Annotated[
        str,
        typer.Argument(metavar="FILE|URL", help="The rows to predict, or a forecast's history."),
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="OUT.csv", help="Default: standard output.")
    ] = None,
    why: Annotated[
        bool, typer.Option("--why", help="Add each column's part in the prediction.")
    ] = False,
    overwrite: Overwrite = False,
    plugin: Plugins = None,
    **reading: Any,
) -> None:
    """Add a run's predictions to the rows of a table."""
    from rspn.files import atomic_file
    from rspn.runs import load
    from rspn.runs.folder import RECORD, WEIGHTS
    from rspn.tables import Schema, check_outputs
    from rspn.tables.answers import MARK, answers
    from rspn.tables.writer import write_csv

    check_outputs((out, [".csv"]), sources=[file, run / RECORD, run / WEIGHTS], overwrite=overwrite)
    saved = load(run)
    if not saved.reads_tables:
        raise InputError(f"{run} was not made by rspn fit, so it does not read tables.")
    schema = Schema.from_json(saved.encodings or {})
    table = schema.read(file, **reading)
    new = answers(saved.net, schema, table)
    if why:
        from rspn.tabular.explanations import explanations

        new = new.join(explanations(saved.net, schema, table).add_prefix("why_"))
    for note in table.notes:
        log.info("%s", note)
    if marked := (new[MARK] != "").sum() if MARK in new else 0:
        log.info("Rows with values unlike the training rows: %d. See the column %s.", marked, MARK)
    own = None if schema.job == "forecast" else table
    if out is None:
        if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
            sys.stdout.reconfigure(encoding="utf-8", newline="")  # the same bytes as in a file
        write_csv(sys.stdout, own, new)
        return
    with atomic_file(out) as draft, draft.open("w", encoding="utf-8", newline="") as text:
        write_csv(text, own, new)
    typer.echo(f"Wrote {len(new):,} rows to {out}")

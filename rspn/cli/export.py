"""`rspn export` and `rspn import`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rspn.cli.options import Overwrite, Plugins
from rspn.cli.reading import reads_tables


@reads_tables()
def export(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run folder, or MODEL.yaml.")],
    out: Annotated[
        Path, typer.Argument(metavar="OUT", help="BOOK.xlsx, PAGE.xhtml for XForms, or NET.onnx.")
    ],
    data: Annotated[
        str | None, typer.Option(metavar="FILE|URL", help="A table whose rows fill the inputs.")
    ] = None,
    rows: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Live rows: 100, or 20 more than the data. Also the steps that a memory holds.",
        ),
    ] = None,
    layout: Annotated[
        str, typer.Option(metavar="rows|neurons", help="neurons adds a block for each neuron.")
    ] = "rows",
    trainable: Annotated[
        bool, typer.Option("--trainable", help="The workbook trains itself on its examples.")
    ] = False,
    from_trained: Annotated[
        bool, typer.Option("--from-trained", help="Train on from the run's weights.")
    ] = False,
    updates: Annotated[int, typer.Option(metavar="N", help="Rows of training.")] = 100,
    learning_rate: Annotated[float, typer.Option(metavar="RATE", help="Of that training.")] = 0.1,
    seed: Annotated[int, typer.Option(metavar="N", help="Of the starting weights.")] = 0,
    overwrite: Overwrite = False,
    plugin: Plugins = None,
    **reading: Any,
) -> None:
    """Write a run as a workbook of live formulas, or one step of it as ONNX."""
    from rspn import cells

    cells.export(
        run,
        out,
        data=data,
        rows=rows,
        layout=layout,
        trainable=trainable,
        from_trained=from_trained,
        updates=updates,
        learning_rate=learning_rate,
        seed=seed,
        overwrite=overwrite,
        **reading,
    )
    typer.echo(f"Wrote {out}")


def import_(
    book: Annotated[Path, typer.Argument(metavar="BOOK.xlsx", help="A workbook from rspn export.")],
    out: Annotated[Path, typer.Option(metavar="RUN", help="The run folder to write.")],
    overwrite: Overwrite = False,
    plugin: Plugins = None,
) -> None:
    """Read a workbook's weights, edited or trained there, into a run."""
    from rspn.cells import import_workbook

    typer.echo(f"Saved {import_workbook(book, out, overwrite=overwrite).path}")

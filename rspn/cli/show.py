"""`rspn show`."""

from pathlib import Path
from typing import Annotated

import typer

from rspn.cli.options import Overwrite, Plugins, RunFolder
from rspn.cli.results import print_metrics

Picture = Annotated[
    Path | None, typer.Option(metavar="PICTURE", help="Also draw the graph: .png, .svg or .pdf.")
]


def show(
    run: RunFolder, out: Picture = None, overwrite: Overwrite = False, plugin: Plugins = None
) -> None:
    """Print a run's graph and metrics."""
    from rich.console import Console
    from rich.table import Column, Table

    from rspn.files import PICTURE_ENDINGS, check_output, write_bytes
    from rspn.runs import load
    from rspn.training.growth.pictures import draw_run
    from rspn.training.overview import HEADINGS, graph_rows

    if out is not None:
        check_output(out, PICTURE_ENDINGS, overwrite=overwrite, inputs=[run])
    opened = load(run)
    if out is not None:
        write_bytes(out, draw_run(opened, out.suffix.lower().removeprefix(".")))
    columns = [Column(title, overflow="fold") for title in HEADINGS[:-1]]
    table = Table(*columns, Column(HEADINGS[-1], justify="right"), box=None, pad_edge=False)
    for row in graph_rows(opened):
        table.add_row(*row)
    Console(markup=False, highlight=False).print(table)
    typer.echo(f"\nOutputs: {', '.join(opened.net.wiring.outputs)}")
    if opened.gates:
        typer.echo("Gates:")
        for name, formula in opened.gates.items():
            typer.echo(f"  {name} = {formula}")
    if opened.engine_used:
        typer.echo(f"Engine in training: {opened.engine_used}")
    print_metrics(opened.metrics)

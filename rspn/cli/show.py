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
    from rspn.training.monitoring.picture import signals_of

    if out is not None:
        check_output(out, PICTURE_ENDINGS, overwrite=overwrite, inputs=[run])
    opened = load(run)
    net, wiring = opened.net, opened.net.wiring
    if out is not None:
        write_bytes(out, draw_run(opened, out.suffix.lower().removeprefix(".")))
    columns = [Column(title, overflow="fold") for title in ("Name", "Kind", "Reads", "Gives")]
    table = Table(*columns, Column("Weights", justify="right"), box=None, pad_edge=False)
    for name in wiring.inputs:
        table.add_row(name, "input", "", signals_of(net, name))
    for name in wiring.feeds:
        reads = ", ".join(str(edge).replace("'", "") for edge in wiring.edges_into(name))
        weights = f"{sum(weight.numel() for weight in net[name].parameters()):,}"
        if "prune" in opened.config:
            kept = sum(int(weight.count_nonzero()) for weight in net[name].parameters())
            weights = f"{kept:,} of {weights}"
        table.add_row(name, type(net[name]).__name__, reads, signals_of(net, name), weights)
    Console(markup=False, highlight=False).print(table)
    typer.echo(f"\nOutputs: {', '.join(wiring.outputs)}")
    if opened.gates:
        typer.echo("Gates:")
        for name, formula in opened.gates.items():
            typer.echo(f"  {name} = {formula}")
    if opened.engine_used:
        typer.echo(f"Engine in training: {opened.engine_used}")
    print_metrics(opened.metrics)

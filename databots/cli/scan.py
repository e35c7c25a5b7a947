"""`databots scan`."""

from typing import Annotated, Any

import typer

from databots.cli.options import FOUND, Accept, Device, FailOnFindings, Hidden, Seed
from rspn.cli import Overwrite, Source, reads_tables


def _path(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


@reads_tables()
def scan(
    source: Source,
    out: Annotated[str | None, _path("REPORT.xlsx", "Write a report workbook.")] = None,
    json: Annotated[str | None, _path("OUT.json", "Write every row's score.")] = None,
    marked: Annotated[
        str | None, _path("COPY.xlsx", "Write a copy of the workbook with the cells marked.")
    ] = None,
    accept: Accept = None,
    fail_on_findings: FailOnFindings = False,
    archive: Annotated[
        bool, typer.Option("--archive", help="Add sheets of the ordinary and the odd rows.")
    ] = False,
    replay: Annotated[
        bool, typer.Option("--replay", help="Draw the bot's path in the report.")
    ] = False,
    save: Annotated[
        str | None, _path("RUN", "Save the largest table's detector, for rspn export.")
    ] = None,
    bot: Annotated[str | None, _path("RUN", "A nervous system from databots colony.")] = None,
    hidden: Hidden = False,
    seed: Seed = 0,
    device: Device = "auto",
    overwrite: Overwrite = False,
    **reading: Any,
) -> None:
    """Find the tables in a workbook or database, and say what in them looks wrong.

    For example: databots scan sales.xlsx --out report.xlsx --json scores.json
    """
    from databots import scanning

    result = scanning.scan(
        source,
        out=out,
        json=json,
        marked=marked,
        accept=accept,
        save=save,
        archive=archive,
        replay=replay,
        bot=bot,
        hidden=hidden,
        seed=seed,
        device=device,
        overwrite=overwrite,
        **reading,
    )
    typer.echo(scanning.summary(result))
    for path in filter(None, (out, json, marked, save)):
        typer.echo(f"Saved {path}")
    if fail_on_findings and result.placed:
        raise typer.Exit(FOUND)

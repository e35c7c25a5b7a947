"""`databots find`."""

from typing import Annotated, Any

import typer

from databots.cli.options import Hidden
from rspn.cli import Overwrite, reads_tables

_LISTED = 20


@reads_tables("table")
def find(
    file: Annotated[str, typer.Argument(metavar="FILE", help="CSV, TSV, xlsx, xlsm, xls or ods.")],
    like: Annotated[
        list[str],
        typer.Option(metavar="RANGE", help="Examples, such as A5:F6 or Sales!5:6. Repeatable."),
    ],
    out: Annotated[
        str | None, typer.Option(metavar="OUT.xlsx", help="Gather the matches on one sheet.")
    ] = None,
    match: Annotated[
        str | None, typer.Option(metavar="rows|blocks", help="Instead of the automatic choice.")
    ] = None,
    count: Annotated[
        int | None, typer.Option(metavar="N", help="The N nearest, instead of a cut from the data.")
    ] = None,
    hidden: Hidden = False,
    overwrite: Overwrite = False,
    **reading: Any,
) -> None:
    """Find the rows or blocks of cells that resemble some examples, anywhere in a workbook.

    For example: databots find orders.xlsx --like A5:F6 --out alike.xlsx
    """
    from databots import finding
    from databots.finding.gathering import match_line

    matches = finding.find(
        file,
        like,
        out=out,
        match=match,
        count=count,
        hidden=hidden,
        overwrite=overwrite,
        **reading,
    )
    if matches.empty:
        typer.echo("Nothing resembles the examples. --count N gives the nearest anyway.")
    else:
        typer.echo(
            f"{len(matches):,} {'match' if len(matches) == 1 else 'matches'}, nearest first:"
        )
    for rank, found in enumerate(matches.head(_LISTED).to_dict("records"), 1):
        typer.echo(f"{rank:2}. {match_line(found)}")
    if len(matches) > _LISTED:
        typer.echo(f"… and {len(matches) - _LISTED:,} more")
    if out:
        typer.echo(f"Saved {out}")

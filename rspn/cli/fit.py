"""`rspn fit`."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from rspn.cli.options import Overrides, Overwrite, Plugins
from rspn.cli.reading import Source, reads_tables
from rspn.cli.running import leads


def _column(help: str) -> Any:
    return typer.Option(metavar="COL", help=help)


@reads_tables()
def fit(
    source: Source,
    overrides: Overrides = None,
    target: Annotated[
        list[str] | None,
        _column("The column to predict. Repeatable. Not needed if periods run across the top."),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="RUN", help="The run folder.")] = None,
    task: Annotated[
        str | None,
        typer.Option(metavar="regression|classification", help="Instead of the automatic choice."),
    ] = None,
    time: Annotated[
        list[str] | None, _column("Forecast along these times. Twice for a year and a month.")
    ] = None,
    horizon: Annotated[
        int | None, typer.Option(metavar="N", help="How many steps to forecast. Default: 1.")
    ] = None,
    series: Annotated[str | None, _column("Each value here is a series of its own.")] = None,
    known: Annotated[
        list[str] | None, _column("A driver whose future is known. Repeatable.")
    ] = None,
    every: Annotated[
        str | None,
        typer.Option(metavar="PERIOD", help="A step: hour, day, week, month, quarter or year."),
    ] = None,
    combine: Annotated[
        str | None,
        typer.Option(metavar="sum|mean|last", help="How a step's rows make its one value."),
    ] = None,
    holidays: Annotated[
        str | None,
        typer.Option(metavar="COUNTRY", help="Learn the effect of its holidays: US, or US-CA."),
    ] = None,
    sequence: Annotated[str | None, _column("Rows that share this have one answer.")] = None,
    group: Annotated[str | None, _column("Rows that share this are held out together.")] = None,
    split: Annotated[str | None, _column("Hold out the rows marked 'test' here.")] = None,
    overwrite: Overwrite = False,
    plugin: Plugins = None,
    **reading: Any,
) -> None:
    """Learn to predict a column of a table, and report how well that works.

    For example: rspn fit sales.xlsx --target price --out runs/price model=tiny

    resume=true continues an interrupted fit in --out.
    """
    from rspn.tabular import fitting

    run = fitting.fit(
        source,
        target or (),
        out=out,
        task=task,
        time=time or (),
        horizon=horizon,
        series=series,
        known=known or (),
        every=every,
        combine=combine,
        holidays=holidays,
        sequence=sequence,
        group=group,
        split=split,
        overwrite=overwrite,
        overrides=overrides or (),
        **reading,
    )
    if leads():
        assert run.path
        typer.echo(_shortened((run.path / fitting.REPORT).read_text(encoding="utf-8")))
        typer.echo(f"Saved {run.path}")


def _shortened(report: str) -> str:
    """With each long indented list cut, such as one of a thousand series."""

    def cut(found: re.Match[str]) -> str:
        more = found[2].count("\n")
        return f"{found[1]}  and {more:,} more, in report.txt\n"

    return re.sub(r"(?m)((?:^  .*\n){20})((?:^  .*\n){5,})", cut, report)

"""`databots invent`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from databots.cli.options import Seed
from rspn.cli import Overwrite, Source, reads_tables

_SHOWN = 10


def _many(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=f"{help} Repeatable.")


@reads_tables()
def invent(
    source: Source,
    minimize: Annotated[
        list[str] | None, _many("COL", "A result, or a formula of columns, to make small.")
    ] = None,
    maximize: Annotated[list[str] | None, _many("COL", "The same, to make large.")] = None,
    match: Annotated[list[str] | None, _many("COL=V", "The same, to bring close to V.")] = None,
    require: Annotated[
        list[str] | None,
        _many('"COL<=N"', "A limit on a result or a formula; also <, >=, >, =LABEL, !=LABEL."),
    ] = None,
    outcome: Annotated[list[str] | None, _many("COL", "A result that is only predicted.")] = None,
    choice: Annotated[
        list[str] | None,
        _many("COL", "A column that you set, though a goal or requirement names it."),
    ] = None,
    fix: Annotated[list[str] | None, _many("COL=V", "Hold a choice at this value.")] = None,
    bound: Annotated[
        list[str] | None,
        _many(
            "COL=LO:HI", "A choice's range, instead of the table's. LO:HI:STEP sets its step too."
        ),
    ] = None,
    count: Annotated[int, typer.Option(metavar="N", help="How many ideas.")] = 32,
    out: Annotated[
        Path | None, typer.Option(metavar="OUT.csv|xlsx", help="The ideas. xlsx adds a picture.")
    ] = None,
    picture: Annotated[
        Path | None, typer.Option(metavar="OUT.png", help="Draw the ideas among the rows.")
    ] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="RUN", help="Keep the machine, for rspn export.")
    ] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    **reading: Any,
) -> None:
    """Propose new rows worth trying, from a table of past designs and their results.

    For example: databots invent beams.csv --minimize cost --require "stress<=300" --out new.csv
    """
    from databots import inventing

    found = inventing.invent(
        source,
        minimize=minimize or (),
        maximize=maximize or (),
        match=match or (),
        require=require or (),
        outcome=outcome or (),
        choice=choice or (),
        fix=fix or (),
        bound=bound or (),
        count=count,
        seed=seed,
        out=out,
        picture=picture,
        save=save,
        overwrite=overwrite,
        tell=typer.echo,
        **reading,
    )
    shown = found.comparison.head(len(found.best) + _SHOWN) if out else found.comparison
    typer.echo(f"\n{shown.to_string(index=False)}\n")
    if out:
        typer.echo(f"Wrote {len(found.ideas)} ideas to {out}")
    for verb, path in (("Drew", picture), ("Saved", save)):
        if path:
            typer.echo(f"{verb} {path}")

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
    minimize: Annotated[list[str] | None, _many("COL", "A result to make small.")] = None,
    maximize: Annotated[list[str] | None, _many("COL", "A result to make large.")] = None,
    require: Annotated[
        list[str] | None, _many('"COL<=N"', "A limit on a result; also <, >=, >, =LABEL, !=LABEL.")
    ] = None,
    outcome: Annotated[list[str] | None, _many("COL", "A result that is only predicted.")] = None,
    fix: Annotated[list[str] | None, _many("COL=V", "Hold a choice at this value.")] = None,
    bound: Annotated[
        list[str] | None, _many("COL=LO:HI", "A choice's range, instead of the table's.")
    ] = None,
    count: Annotated[int, typer.Option(metavar="N", help="How many ideas.")] = 32,
    out: Annotated[
        Path | None, typer.Option(metavar="OUT.csv|xlsx", help="The ideas. xlsx adds a picture.")
    ] = None,
    picture: Annotated[
        Path | None, typer.Option(metavar="OUT.png", help="Draw the ideas, and what noise does.")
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

    ideas = inventing.invent(
        source,
        minimize=minimize or (),
        maximize=maximize or (),
        require=require or (),
        outcome=outcome or (),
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
    ).ideas
    shown = ideas.head(_SHOWN) if out else ideas
    typer.echo(f"\n{shown.to_string(index=False)}\n")
    if out:
        typer.echo(f"Wrote {len(ideas)} ideas to {out}")
    for verb, path in (("Drew", picture), ("Saved", save)):
        if path:
            typer.echo(f"{verb} {path}")

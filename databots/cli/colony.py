"""`databots colony`."""

from typing import Annotated, Any

import typer

from databots.cli.options import FOUND, Accept, Device, FailOnFindings, Hidden, Seed
from rspn.cli import Overwrite, reads_tables
from rspn.errors import InputError

_Names = list[str] | None


def _option(metavar: str, help: str, **limits: Any) -> Any:
    return typer.Option(metavar=metavar, help=help, **limits)


@reads_tables()
def colony(
    source: Annotated[
        str,
        typer.Argument(metavar="FILE|FOLDER|URL", help="What scan reads, or a folder of files."),
    ],
    out: Annotated[str | None, _option("REPORT.xlsx", "Write one report workbook.")] = None,
    json: Annotated[str | None, _option("OUT.json", "Write every row's score.")] = None,
    accept: Accept = None,
    fail_on_findings: FailOnFindings = False,
    bots: Annotated[int, _option("N", "How many bots start. They clone as the data grow.")] = 2,
    bot: Annotated[str | None, _option("RUN", "The nervous system to start with.")] = None,
    archive: Annotated[
        bool, typer.Option("--archive", help="Add sheets of the ordinary and the odd rows.")
    ] = False,
    replay: Annotated[
        bool, typer.Option("--replay", help="Draw the bots' paths in the report.")
    ] = False,
    evolve: Annotated[
        str | None, _option("RUN", "Then evolve the nervous system, and save it for --bot.")
    ] = None,
    generations: Annotated[int, _option("N", "How long to evolve.", min=1)] = 60,
    link: Annotated[
        str | None, _option("IDEAS.csv", "Then link the bots into one machine that invents rows.")
    ] = None,
    minimize: Annotated[_Names, _option("COL", "With --link, a result to make small.")] = None,
    maximize: Annotated[_Names, _option("COL", "With --link, a result to make large.")] = None,
    require: Annotated[_Names, _option('"COL<=N"', "With --link, a limit on a result.")] = None,
    choice: Annotated[_Names, _option("COL", "With --link, a named column that you set.")] = None,
    outcome: Annotated[_Names, _option("COL", "With --link, a column that you measure.")] = None,
    hidden: Hidden = False,
    seed: Seed = 0,
    device: Device = "auto",
    overwrite: Overwrite = False,
    **reading: Any,
) -> None:
    """Let several bots scan a workbook, a folder or a database, and compare a folder's files.

    For example: databots colony exports --out report.xlsx --bots 4
    """
    from databots.colony import Colony
    from databots.colony.colony import check_link
    from databots.scanning import summary
    from rspn.tables import check_outputs

    goals = {"minimize": minimize or (), "maximize": maximize or (), "require": require or ()}
    if any(goals.values()) != (link is not None):
        raise InputError("--link IDEAS.csv goes together with --minimize, --maximize or --require.")
    reading["overwrite"] = overwrite
    members = Colony(bots, bot, seed, device)
    if link is not None:
        check_link(source, bots)
    # All at once, so that no scan is made for a step that would then be refused.
    files = (out, [".xlsx"]), (json, ()), (link, [".csv", ".xlsx"])
    check_outputs(*files, run=evolve, sources=[source, bot, accept], overwrite=overwrite)
    result = members.scan(
        source,
        out=out,
        json=json,
        accept=accept,
        archive=archive,
        replay=replay,
        hidden=hidden,
        **reading,
    )
    typer.echo(summary(result))
    if (replay or bot or evolve) and result.walk:
        clones, looks = len(members) - bots, result.walk.looks
        typer.echo(f"Bots: {len(members)}, of which clones: {clones}. Looks: {looks:,}.")
    for path in filter(None, (out, json)):
        typer.echo(f"Saved {path}")
    if link is not None:
        goals |= {"choice": choice or (), "outcome": outcome or ()}
        ideas = members.link(source, out=link, tell=typer.echo, **goals, **reading).ideas
        typer.echo(f"Wrote {len(ideas)} ideas to {link}")
    if evolve is not None:
        scores = members.evolve(evolve, generations, overwrite).metrics
        before, after = scores["test/starting_looks"], scores["test/looks"]
        typer.echo(f"Saved {evolve}. Looks a workbook: {before:.1f} before, {after:.1f} after.")
    if fail_on_findings and result.placed:
        raise typer.Exit(FOUND)

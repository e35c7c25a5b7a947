"""`rspn damage`."""

from pathlib import Path
from typing import Annotated

import typer

from rspn.cli.options import Overwrite, Plugins, RunFolder
from rspn.cli.reading import Dates, Decimal, Ignore, Range, Sheet


def damage(
    run: RunFolder,
    out: Annotated[
        Path, typer.Option(metavar="PICTURE", help="The plot: .png, .svg or .pdf.")
    ] = Path("damage.png"),
    data: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For a table's run, the rows to score.")
    ] = None,
    trials: Annotated[int, typer.Option(metavar="N", help="Random draws at each level.")] = 5,
    seed: Annotated[int, typer.Option(metavar="N", help="Of those draws.")] = 0,
    ignore: Ignore = None,
    sheet: Sheet = None,
    range: Range = None,
    decimal: Decimal = None,
    dates: Dates = None,
    overwrite: Overwrite = False,
    plugin: Plugins = None,
) -> None:
    """Plot a run's score against removed weights and noisy inputs."""
    from rspn.files import PICTURE_ENDINGS, write_bytes
    from rspn.runs import load
    from rspn.tables import check_outputs
    from rspn.tasks.damage import damage, picture, table_schema

    check_outputs((out, PICTURE_ENDINGS), sources=[run, data], overwrite=overwrite)
    file_format = out.suffix.lower().removeprefix(".")
    saved = load(run)
    given = {"ignore": ignore, "sheet": sheet, "range": range, "decimal": decimal, "dates": dates}
    table = None if data is None else table_schema(saved).read(data, **given)
    score, curves = damage(saved, table, trials, seed)
    write_bytes(out, picture(score, curves, file_format))
    for harm, levels, scores in curves:
        typer.echo(f"{harm}  {score}")
        for level, mean in zip(levels, scores.mean(1), strict=True):
            typer.echo(f"{level:>{len(harm)}g}  {mean:.4g}")
        typer.echo()
    typer.echo(f"Wrote {out}")

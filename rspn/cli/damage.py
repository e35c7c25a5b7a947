"""`rspn damage`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rspn.cli.options import Overwrite, Plugins, RunFolder
from rspn.cli.reading import reads_tables


@reads_tables()
def damage(
    run: RunFolder,
    out: Annotated[
        Path, typer.Option(metavar="PICTURE", help="The plot: .png, .svg or .pdf.")
    ] = Path("damage.png"),
    data: Annotated[
        str | None, typer.Option(metavar="FILE|URL", help="For a table's run, the rows to score.")
    ] = None,
    trials: Annotated[int, typer.Option(metavar="N", help="Random draws at each level.")] = 5,
    seed: Annotated[int, typer.Option(metavar="N", help="Of those draws.")] = 0,
    overwrite: Overwrite = False,
    plugin: Plugins = None,
    **reading: Any,
) -> None:
    """Plot a run's score against removed weights and noisy inputs."""
    from rspn.files import PICTURE_ENDINGS, write_bytes
    from rspn.runs import load
    from rspn.tables import check_outputs
    from rspn.tasks.damage import damage, picture, table_schema

    check_outputs((out, PICTURE_ENDINGS), sources=[run, data], overwrite=overwrite)
    file_format = out.suffix.lower().removeprefix(".")
    saved = load(run)
    table = None if data is None else table_schema(saved).read(data, **reading)
    score, curves = damage(saved, table, trials, seed)
    write_bytes(out, picture(score, curves, file_format))
    for harm, levels, scores in curves:
        typer.echo(f"{harm}  {score}")
        for level, mean in zip(levels, scores.mean(1), strict=True):
            typer.echo(f"{level:>{len(harm)}g}  {mean:.4g}")
        typer.echo()
    typer.echo(f"Wrote {out}")

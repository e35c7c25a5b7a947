"""`rspn lesson`."""

from pathlib import Path
from typing import Annotated

import typer

from rspn.cli.options import Overwrite


def lesson(
    name: Annotated[str, typer.Argument(metavar="NAME", help="One of the lessons above.")],
    out: Annotated[Path, typer.Option(metavar="BOOK.xlsx", help="The workbook to write.")],
    overwrite: Overwrite = False,
) -> None:
    """Write a small workbook to teach from.

    NAME is threshold, threshold_learning, threshold_evolving, fruit, majority, newton_chain or
    newton_loop.
    """
    from rspn.cells.lessons import write_lesson

    typer.echo(f"Wrote {write_lesson(name, out, overwrite=overwrite)}")

"""Options that several databots commands share. The rest come from `rspn.cli`."""

from typing import Annotated

import typer

# Text, because a Path would spoil a URL's slashes and show its password in a usage error.
Source = Annotated[
    str,
    typer.Argument(
        metavar="FILE|URL",
        help="CSV, TSV, xlsx, xlsm, xls, ods, an SQLite file, or a database's SQLAlchemy URL.",
    ),
]
TableName = Annotated[
    str | None,
    typer.Option(
        "--table", metavar="NAME", help="The database's table or view: NAME or SCHEMA.NAME."
    ),
]
Seed = Annotated[int, typer.Option(metavar="N", min=0, help="The same seed gives the same result.")]
Hidden = Annotated[bool, typer.Option("--hidden", help="Read hidden sheets and columns too.")]
Device = Annotated[
    str, typer.Option(metavar="auto|cpu|cuda", help="Where the detectors score the rows.")
]

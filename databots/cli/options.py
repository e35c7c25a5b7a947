"""Options that several databots commands share. The rest come from `rspn.cli`."""

from typing import Annotated

import typer

Seed = Annotated[int, typer.Option(metavar="N", min=0, help="The same seed gives the same result.")]
Hidden = Annotated[bool, typer.Option("--hidden", help="Read hidden sheets and columns too.")]
Accept = Annotated[
    str | None,
    typer.Option(metavar="REPORT.xlsx", help="Keep quiet about what is marked as fine in it."),
]
FailOnFindings = Annotated[
    bool, typer.Option("--fail-on-findings", help="Exit with status 3 if anything is found.")
]
FOUND = 3
"""That exit status."""
Device = Annotated[
    str, typer.Option(metavar="auto|cpu|cuda", help="Where the detectors score the rows.")
]

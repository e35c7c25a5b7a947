"""Options that several databots commands share. The rest come from `rspn.cli`."""

from typing import Annotated

import typer

Seed = Annotated[int, typer.Option(metavar="N", min=0, help="The same seed gives the same result.")]
Hidden = Annotated[bool, typer.Option("--hidden", help="Read hidden sheets and columns too.")]
Device = Annotated[
    str, typer.Option(metavar="auto|cpu|cuda", help="Where the detectors score the rows.")
]

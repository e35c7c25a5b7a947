"""Refusing, before a scan starts, what the linking or evolution after it could not do."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from databots.colony.folders import is_folder
from rspn.errors import InputError
from rspn.files import PathLike
from rspn.runs.folder import check_folder
from rspn.tables.sources import source_files


def check_link(source: pd.DataFrame | PathLike, bots: int) -> None:
    if bots < 2:
        raise InputError("Linking takes at least 2 bots: an imaginer and a critic.")
    if is_folder(source):
        raise InputError("Bots link on one table, so give a file or a database, not a folder.")


def check_request(
    source: str,
    bots: int,
    bot: str | None,
    reports: Sequence[str | None],
    ideas: str | None,
    run: str | None,
    overwrite: bool,
) -> None:
    if ideas is not None:
        from databots.inventing import outputs

        check_link(source, bots)
        outputs.check(source, ideas, None, None, overwrite)
    if run is not None:
        check_folder(run, overwrite=overwrite, inputs=[*source_files(source), *filter(None, [bot])])
    for one, other in itertools.permutations(filter(None, [*reports, ideas, run]), 2):
        if Path(one).resolve().is_relative_to(Path(other).resolve()):
            raise InputError(f"The output {other} would replace the output {one}.")

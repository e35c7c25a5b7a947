"""The check that a command makes on all its outputs, before any work."""

import itertools
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from rspn.errors import InputError
from rspn.files import PathLike, check_output
from rspn.runs.folder import check_folder
from rspn.tables.sources import source_files
from rspn.urls import is_url


def check_outputs(
    *files: tuple[PathLike | None, Sequence[str]],
    run: PathLike | None = None,
    sources: Iterable[object] = (),
    overwrite: bool,
) -> None:
    """Refuse outputs that clash with each other, with a source, or with what is there already.

    Each of `files` is a path and the endings that it may have, and `run` is a run folder. An
    output of None is not wanted. Of `sources`, only paths and database URLs count.
    """
    named = [source for source in sources if isinstance(source, str | os.PathLike)]
    inputs = [file for source in named for file in source_files(source)]
    given = [path for path in (*(path for path, _ in files), run) if path is not None]
    if any(map(is_url, given)):
        raise InputError("An output must be a file's name, and not a URL.")
    for path, endings in files:
        if path is not None:
            check_output(path, endings, overwrite=overwrite, inputs=inputs)
    if run is not None:
        check_folder(run, overwrite=overwrite, inputs=inputs)
    for one, other in itertools.permutations(given, 2):
        if Path(one).resolve().is_relative_to(Path(other).resolve()):
            raise InputError(f"The output {other} would replace the output {one}.")

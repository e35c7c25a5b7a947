"""Taking a run folder for training, afresh or to resume, for one process or a team."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rspn.errors import InputError
from rspn.files import PathLike
from rspn.runs.folder import RECORD, checkpoints_in, drafting, locate, unused_folder
from rspn.training.checkpoint import differences
from rspn.training.distributed.team import current_team

log = logging.getLogger(__name__)


def folder_for(out: PathLike | None, resume: bool) -> Path:
    """`out`, or else a new folder."""
    if resume and not out:
        raise InputError("resume=true needs the run to continue: out=RUN, or --out RUN for fit.")
    return Path(out or current_team().leaders(str(unused_folder())))


@contextmanager
def claimed(
    folder: Path | None, setup: dict[str, Any], overwrite: bool, inputs: Iterable[PathLike]
) -> Iterator[Path | None]:
    """The draft to write the run in, or None without a `folder` or in a process that follows.

    `setup` is the config, with anything else that the processes must have in common.
    """
    team = current_team()
    for key, (theirs, ours) in differences(team.leaders(setup), setup).items():
        if key not in ("engine", "device"):
            raise InputError(f"Process 0 has {key}={theirs}, and process {team.rank} has {ours}.")
    if folder is None or not team.leads:
        yield None
        return
    with drafting(folder, overwrite=overwrite, resume=setup["resume"], inputs=inputs) as draft:
        if setup["resume"] and not checkpoints_in(draft):
            if not overwrite and locate(folder, RECORD).exists():
                raise InputError(f"{folder} has no checkpoint to resume from.")
            log.info("%s has no checkpoint yet, so training starts from the beginning.", folder)
        try:
            yield draft
        except KeyboardInterrupt:
            if checkpoints_in(draft):
                log.info("To go on from the last checkpoint, add resume=true.")
            raise

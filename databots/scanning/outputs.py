"""A scan's outputs: all checked before the work, and all written or none."""

import itertools
import logging
import os
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from databots.bot import draw_replay
from databots.scanning.json_file import write_json
from databots.scanning.report import write_report
from databots.scanning.result import Scan
from rspn.errors import InputError
from rspn.files import PathLike, atomic_file, check_output
from rspn.runs.folder import check_folder
from rspn.tables.sources import is_url

log = logging.getLogger(__name__)


@dataclass
class Outputs:
    """`out` is the report, and `save` a run folder. None may replace one of `inputs`."""

    out: PathLike | None = None
    json: PathLike | None = None
    save: PathLike | None = None
    archive: bool = False
    replay: bool = False
    overwrite: bool = False
    inputs: Sequence[PathLike] = ()

    def __post_init__(self) -> None:
        if self.out is None and (self.archive or self.replay):
            raise InputError("--archive and --replay add sheets to the report, so they need --out.")
        given = [path for path in (self.out, self.json, self.save) if path is not None]
        for path in given:
            _check_place(path, self.overwrite, self.inputs, is_folder=path is self.save)
        if self.out is not None and Path(self.out).suffix.lower() != ".xlsx":
            raise InputError(f"--out is a workbook, so {self.out} must end in .xlsx.")
        for one, other in itertools.permutations(given, 2):
            if Path(one).resolve().is_relative_to(Path(other).resolve()):
                raise InputError(f"The output {other} would replace the output {one}.")

    def write(self, scan: Scan) -> None:
        with ExitStack() as drafts:
            if self.json is not None:
                write_json(scan, drafts.enter_context(atomic_file(self.json)))
            if self.out is not None:
                picture = None
                if self.replay and scan.walk is not None:
                    picture = Path(drafts.enter_context(tempfile.TemporaryDirectory()), "path.png")
                    draw_replay(scan.walk, picture)
                write_report(
                    scan, drafts.enter_context(atomic_file(self.out)), self.archive, picture
                )
            if self.save is not None:  # last, since it puts itself in place
                _save_detector(scan, self.save, self.overwrite)


def _check_place(
    path: PathLike, overwrite: bool, inputs: Sequence[PathLike], is_folder: bool
) -> None:
    if is_url(path):
        raise InputError("An output must be a file's name, and not a URL.")
    output = (check_folder if is_folder else check_output)(path, overwrite=overwrite, inputs=inputs)
    if output.is_dir() and not is_folder:
        raise InputError(f"The output {output} is a folder.")
    folder = next(parent for parent in output.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write {output}: {folder} is not a folder that can be written.")


def _save_detector(scan: Scan, path: PathLike, overwrite: bool) -> None:
    learned = [t for t in scan.tables if not t.detector.too_small_]
    if not learned:
        raise InputError("No table has enough rows to learn from, so there is nothing to --save.")
    table = max(learned, key=lambda table: table.row_count * len(table.columns))
    table.detector.save(path, overwrite=overwrite)
    if len(learned) > 1:
        log.warning(
            "Saved the detector of the largest table, %s!%s. Choose another with --sheet and "
            "--range, or --table.",
            table.sheet,
            table.range,
        )

"""A scan's outputs: all checked before the work, and all written or none."""

import logging
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from databots.bot import draw_replay
from databots.scanning.accepting import read_accepted, without_accepted
from databots.scanning.reporting.json_file import write_json
from databots.scanning.reporting.marked import marked_ending, write_marked
from databots.scanning.reporting.report import write_report
from databots.scanning.reporting.summary import headline
from databots.scanning.result import Scan
from rspn.errors import InputError
from rspn.files import PathLike, atomic_file
from rspn.tables import check_outputs

log = logging.getLogger(__name__)


class FindingsError(Exception):
    """A scan with `fail_on_findings` found something.

    Args:
        scan: Its result, which is kept as the attribute `scan`.
    """

    def __init__(self, scan: Scan) -> None:
        super().__init__(headline(scan))
        self.scan = scan


@dataclass
class Outputs:
    """`out` is the report, and `save` a run folder. None may replace one of `sources`.

    `marked` is a copy of the first source, and `accept` an earlier report.
    """

    out: PathLike | None = None
    json: PathLike | None = None
    save: PathLike | None = None
    archive: bool = False
    replay: bool = False
    overwrite: bool = False
    sources: Sequence[Any] = ()
    marked: PathLike | None = None
    accept: PathLike | None = None
    fail_on_findings: bool = False

    def __post_init__(self) -> None:
        if self.out is None and (self.archive or self.replay):
            raise InputError("--archive and --replay add sheets to the report, so they need --out.")
        endings = [] if self.marked is None else [marked_ending(self.sources[0])]
        files = (self.out, [".xlsx"]), (self.json, ()), (self.marked, endings)
        sources = [*self.sources, self.accept]
        check_outputs(*files, run=self.save, sources=sources, overwrite=self.overwrite)
        self._accepted = [] if self.accept is None else read_accepted(self.accept)

    def deliver(self, scan: Scan) -> Scan:
        """Leave out the accepted findings, write the outputs, and fail if so asked."""
        scan = without_accepted(scan, self._accepted) if self._accepted else scan
        self.write(scan)
        if self.fail_on_findings and scan.placed:
            raise FindingsError(scan)
        return scan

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
            if self.marked is not None:
                write_marked(scan, self.sources[0], drafts.enter_context(atomic_file(self.marked)))
            if self.save is not None:  # last, since it puts itself in place
                _save_detector(scan, self.save, self.overwrite)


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

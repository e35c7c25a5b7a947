"""Several bots on one source."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from databots.bot import Crew
from databots.colony.comparing import compare_tables
from databots.colony.folders import Folder, has_column, is_folder
from databots.colony.foraging import GENERATIONS, Foraging, evolve
from databots.colony.formulas import compare_formulas
from databots.colony.sharing import Scanned, scan_files
from databots.novelty.placement import check_device
from databots.scanning import Outputs, Scan, explore, open_source
from rspn.errors import InputError
from rspn.files import PathLike
from rspn.network import Network
from rspn.runs import Run
from rspn.tables import ReadOptions, read_table

if TYPE_CHECKING:
    from databots.inventing import Invention

log = logging.getLogger(__name__)

MOST_CLONES = 16
"""Bots stop cloning when there are this many."""
_FOLDS = 5


class Colony:
    """Several bots that share one job.

    Args:
        bots: How many there are at first.
        bot: A run folder or a network with their nervous system. None takes the shipped one.
        seed: The same seed gives the same result.
        device: Where rows are scored: `auto`, `cpu`, `cuda` or `cuda:N`.
    """

    def __init__(
        self,
        bots: int = 2,
        bot: PathLike | Network | None = None,
        seed: int = 0,
        device: str = "auto",
    ) -> None:
        check_device(device)
        self.device = device
        self.crew, self.seed = Crew(bot, bots, MOST_CLONES, seed), seed
        self._founders = bots
        self._bot = bot

    def __len__(self) -> int:
        """The bots, with their clones."""
        self.crew.walks()
        return len(self.crew.loads)

    def scan(
        self,
        source: pd.DataFrame | PathLike,
        *,
        out: PathLike | None = None,
        json: PathLike | None = None,
        accept: PathLike | None = None,
        fail_on_findings: bool = False,
        archive: bool = False,
        replay: bool = False,
        overwrite: bool = False,
        **reading: Any,
    ) -> Scan:
        """Scan a DataFrame, a file, a folder or a database. A folder's like files are compared.

        Args:
            source: A DataFrame, the path of a file or folder, or a database's URL.
            out: The report to write, an .xlsx file.
            json: A JSON file to write, with every row's score and every finding.
            accept: An earlier report. What is marked as fine in it is not listed again.
            fail_on_findings: Raise `FindingsError` at any finding, once the outputs are written.
            archive: Add each table's ordinary and odd rows to the report.
            replay: Add a picture of the bots' paths to the report.
            overwrite: Replace outputs that exist.
            **reading: The fields of `rspn.tables.ReadOptions`, such as `sheet` and `ignore`.

        Returns:
            The findings and scores of all the files, as one `Scan`.
        """
        folder = Folder(Path(source)) if is_folder(source) else None
        sources = [self._bot, *(folder.files.values() if folder else [source])]
        outputs = Outputs(
            out, json, None, archive, replay, overwrite, sources, None, accept, fail_on_findings
        )
        if folder:
            result = self._scan_all(folder, archive, reading)
        else:
            result = self._scan_one(source, archive, reading)
        return outputs.deliver(result)

    def evolve(
        self, out: PathLike | None = None, generations: int = GENERATIONS, overwrite: bool = False
    ) -> Run:
        """Evolve the bots' nervous system on the layouts that they have scanned and on others.

        Args:
            out: The run folder to write. With None, nothing is saved.
            generations: How long to evolve.
            overwrite: Replace that folder if it exists.

        Returns:
            The evolved nervous system, which `bot=` takes.
        """
        layouts = [(w.site, [list(w.odd[n]) for n in sorted(w.odd)]) for w in self.crew.walks()]
        task = Foraging(self._founders, layouts)
        return evolve(
            self.crew.nerves, out, generations, task=task, seed=self.seed, overwrite=overwrite
        )

    def link(self, source: pd.DataFrame | PathLike, **request: Any) -> "Invention":
        """Invent rows as one Creativity Machine.

        The first bot's autoencoder learns every row, and is the imaginer. Each other bot's
        predictors learn all but its own part of the rows, and are the critics.

        Args:
            source: The known designs: a DataFrame, a file or a database's URL.
            **request: The goals, limits and other keywords of `databots.invent`.

        Returns:
            The ideas, as from `databots.invent`.
        """
        from databots.inventing import invent

        check_link(source, len(self))
        table: Any = source
        if not isinstance(source, pd.DataFrame):
            goals = [*np.ravel(request.get("minimize", ())), *np.ravel(request.get("maximize", ()))]
            reading = ReadOptions.among(request)[0].keywords
            table = read_table(source, wanted=map(str, goals), **reading)
        rows, critics = np.arange(len(table)), len(self) - 1
        parts = np.random.default_rng(self.seed).permutation(rows) % max(critics, _FOLDS)
        shares = [rows, *(rows[parts != critic] for critic in range(critics))]
        return invent(source, shares=shares, seed=self.seed, **request)

    def _scan_one(
        self, source: pd.DataFrame | PathLike, archive: bool, reading: dict[str, Any]
    ) -> Scan:
        opened = open_source(source, seed=self.seed, **reading)
        return explore(opened, self.crew, archive=archive, seed=self.seed, device=self.device)

    def _scan_all(self, folder: Folder, archive: bool, reading: dict[str, Any]) -> Scan:
        """A column that an option names need only be in some of the files."""
        options, others = ReadOptions.among(reading)
        own = {
            file: [name for name in options.columns if has_column(path, name, reading)]
            for file, path in folder.files.items()
        }
        if unknown := set(options.columns).difference(*own.values()):
            raise InputError(f"No file has a column {min(unknown)!r}.")
        readings = {
            path: others | options.only(own[x]).keywords for x, path in folder.files.items()
        }
        results = scan_files(readings, archive=archive, seed=self.seed, device=self.device)
        scans, books = {}, {}
        for (file, path), scanned in zip(folder.files.items(), results, strict=True):
            if isinstance(scanned, Scanned):
                log.info("Scanned %s", file)
                scans[file], books[file] = scanned.scan, scanned.outlines
                scanned.scan.take_walk = self.crew.assign(*scanned.assignment)
            else:
                folder.leave_out(path, scanned)
        if not scans:
            raise InputError(f"No file could be read. {folder.notes[-1]}")
        result = Scan.merged(scans)
        result.notes += [f"{file} has no table." for file in scans if not scans[file].tables]
        result.notes += folder.notes
        # A cell has one finding, and its own file's scan knows what a repair would change.
        taken = {placed[:3] for placed in result.placed if placed.finding.repair}
        compared = [placed for placed in compare_formulas(books) if placed[:3] not in taken]
        compared += compare_tables(result.tables)
        return replace(result, cell_findings=result.cell_findings + compared)


def check_link(source: pd.DataFrame | PathLike, bots: int) -> None:
    if bots < 2:
        raise InputError("Linking takes at least 2 bots: an imaginer and a critic.")
    if is_folder(source):
        raise InputError("Bots link on one table, so give a file or a database, not a folder.")

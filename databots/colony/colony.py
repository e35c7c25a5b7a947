"""Several bots on one source."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from databots.bot import Crew, Walk
from databots.colony.folders import READING, data_files, has_column, is_folder
from databots.colony.foraging import GENERATIONS, Foraging, evolve
from databots.colony.layouts import Layout
from databots.colony.requests import check_link
from databots.scanning import Outputs, Scan, scan
from databots.world.database_source import read_source, source_files
from rspn.errors import InputError
from rspn.files import PathLike
from rspn.network import Network
from rspn.runs import Run

if TYPE_CHECKING:
    from databots.inventing import Invention

log = logging.getLogger(__name__)

MOST_CLONES = 16
"""Bots stop cloning when there are this many."""
_FOLDS = 5


class Colony:
    """`bots` bots, with the nervous system of the run or network `bot`, or else the shipped one."""

    def __init__(self, bots: int = 2, bot: PathLike | Network | None = None, seed: int = 0) -> None:
        self.crew, self.seed = Crew(bot, bots, MOST_CLONES, seed), seed
        self._founders = bots
        self._run = [] if bot is None or isinstance(bot, Network) else [bot]
        self._layouts: list[Layout] = []

    def __len__(self) -> int:
        """The bots, with their clones."""
        return len(self.crew.loads)

    def scan(
        self,
        source: pd.DataFrame | PathLike,
        *,
        out: PathLike | None = None,
        json: PathLike | None = None,
        archive: bool = False,
        replay: bool = False,
        overwrite: bool = False,
        **reading: Any,
    ) -> Scan:
        """Scan a DataFrame, a file, a folder or a database. `reading` is as for `databots.scan`."""
        files = data_files(Path(source)) if is_folder(source) else {}
        alone = [] if files or isinstance(source, pd.DataFrame) else source_files(source)
        inputs = [*files.values(), *alone, *self._run]
        outputs = Outputs(out, json, None, archive, replay, overwrite, inputs)
        self.crew.archives = archive
        result = self._scan_all(files, reading) if files else self._scan_one(source, reading)
        outputs.write(result)
        return result

    def evolve(
        self, out: PathLike | None = None, generations: int = GENERATIONS, overwrite: bool = False
    ) -> Run:
        """Evolve the bots' nervous system on the layouts that they have scanned and on others."""
        task = Foraging(self._founders, self._layouts)
        nerves = self.crew.nerves
        nerves.engine = "auto"
        return evolve(nerves, out, generations, task=task, seed=self.seed, overwrite=overwrite)

    def link(self, source: pd.DataFrame | PathLike, **request: Any) -> "Invention":
        """Invent rows as one Creativity Machine. `request` is as for `databots.invent`.

        The first bot's autoencoder learns every row, and is the imaginer. Each other bot's
        predictors learn all but its own part of the rows, and are the critics.
        """
        from databots.inventing import invent

        check_link(source, len(self))
        table: Any = source
        if not isinstance(source, pd.DataFrame):
            goals = [*np.ravel(request.get("minimize", ())), *np.ravel(request.get("maximize", ()))]
            reading: Any = {name: request.get(name) for name in READING}
            table = read_source(source, wanted=map(str, goals), **reading)
        rows, critics = np.arange(len(table)), len(self) - 1
        parts = np.random.default_rng(self.seed).permutation(rows) % max(critics, _FOLDS)
        shares = [rows, *(rows[parts != critic] for critic in range(critics))]
        return invent(source, shares=shares, seed=self.seed, **request)

    def _scan_one(self, source: pd.DataFrame | PathLike, reading: dict[str, Any]) -> Scan:
        result = scan(source, bot=self.crew, seed=self.seed, **reading)
        if walk := result.walk:
            self._layouts.append((walk.site, [list(walk.odd[n]) for n in sorted(walk.odd)]))
        return result

    def _scan_all(self, files: dict[str, Path], reading: dict[str, Any]) -> Scan:
        """A column to ignore need only be in some of the files."""
        ignore = [str(name) for name in np.ravel(reading.get("ignore", ()))]
        own = {
            file: [name for name in ignore if has_column(path, name, reading)]
            for file, path in files.items()
        }
        if unknown := set(ignore).difference(*own.values()):
            raise InputError(f"No file has a column {min(unknown)!r} to ignore.")
        scans, refusals = {}, []
        for file, path in files.items():
            log.info("Scanning %s", file)
            try:
                scans[file] = self._scan_one(path, reading | {"ignore": own[file]})
            except (InputError, OSError) as error:
                cause = getattr(error, "strerror", None) or str(error).replace(str(path), file)
                refusals.append(f"Left out {file}: {cause}")
        if not scans:
            raise InputError(f"No file could be read. {refusals[0]}")
        result = Scan.merged(scans)
        result.notes += [f"{file} has no table." for file in scans if not scans[file].tables]
        result.notes += refusals
        result.walk = Walk.joined({name: each.walk for name, each in scans.items() if each.walk})
        return result

"""`databots.scan`: from a source to its findings and their files."""

import logging
from typing import Any

import pandas as pd

from databots.bot import Cell, Crew, Region, Site
from databots.novelty import Detector
from databots.novelty.placement import check_device
from databots.scanning.examining import scan_table
from databots.scanning.findings import TableScan
from databots.scanning.formulas import check_formulas
from databots.scanning.reporting.outputs import Outputs
from databots.scanning.result import LooseRange, Scan
from databots.scanning.sources import Source, open_source
from rspn.files import PathLike

log = logging.getLogger(__name__)

REPORT_CELLS = 6_000_000
"""The values that a scan holds for its report. A table past that keeps only its flagged rows."""
_MOST_ROWS = 1_048_576
_SLOW_CELLS = 500_000


def scan(
    source: pd.DataFrame | PathLike,
    *,
    out: PathLike | None = None,
    json: PathLike | None = None,
    marked: PathLike | None = None,
    accept: PathLike | None = None,
    fail_on_findings: bool = False,
    save: PathLike | None = None,
    archive: bool = False,
    replay: bool = False,
    bot: PathLike | None = None,
    hidden: bool = False,
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
    **reading: Any,
) -> Scan:
    """Find the tables of a DataFrame, a file or a database, and what is odd in them.

    The arguments are the options of `databots scan`, and `reading` has those of
    `rspn.tables.ReadOptions`. With no output, nothing is written. With `fail_on_findings`, any
    finding raises `FindingsError` once the outputs are written.
    """
    outputs = Outputs(
        out, json, save, archive, replay, overwrite, [source, bot], marked, accept, fail_on_findings
    )
    check_device(device)
    crew = Crew(bot, seed=seed)
    opened = open_source(source, hidden=hidden, seed=seed, **reading)
    return outputs.deliver(explore(opened, crew, archive=archive, seed=seed, device=device))


def explore(
    source: Source, crew: Crew, *, archive: bool = False, seed: int = 0, device: str = "auto"
) -> Scan:
    """Scan a source's tables, and assign the walk to a crew. Nothing is written."""
    tables, whole = [], _held_whole(source)
    for number, subject in enumerate(source.subjects):
        if subject.cells > _SLOW_CELLS:
            log.info("Scanning %s!%s", subject.sheet, subject.area)
        table = scan_table(source.file, subject, Detector(seed, device), number in whole)
        if not table.is_whole:
            table.notes.append("It is too large for the report, which holds only flagged rows.")
        tables.append(table)
    cell_findings, notes = check_formulas(source, tables)
    walk = crew.assign(_site(source), list(map(_odd_cells, tables)), archive)
    loose = [LooseRange(source.file, x.sheet, x.range, x.role) for x in source.loose]
    hidden = source.hidden_sheets, source.hidden_columns
    return Scan(tables, loose, *hidden, source.notes + notes, walk, source.index, cell_findings)


def _odd_cells(table: TableScan) -> list[Cell]:
    ranked = sorted(table.findings, key=lambda finding: -finding.score)
    return [(f.row - 1, table.columns.get(f.column or "", table.area.left)) for f in ranked]


def _site(source: Source) -> Site:
    sheets = list(
        dict.fromkeys([x.sheet for x in source.subjects] + [x.sheet for x in source.loose])
    )
    tables = [Region(sheets.index(x.sheet), x.area) for x in source.subjects]
    return Site(sheets, tables, [Region(sheets.index(x.sheet), x.area) for x in source.loose])


def _held_whole(source: Source) -> set[int]:
    """The tables whose every value fits in the report, smallest first."""
    room, held = REPORT_CELLS, set()
    for number, subject in sorted(enumerate(source.subjects), key=lambda pair: pair[1].cells):
        if subject.cells <= room and subject.area.bottom - subject.area.top <= _MOST_ROWS:
            room -= subject.cells
            held.add(number)
    return held

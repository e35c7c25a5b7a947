"""`databots.scan`: from a source to its findings and their files."""

import logging
from typing import Any

import pandas as pd

from databots.bot import Cell, Crew, Region, Site
from databots.novelty import Detector
from databots.novelty.placement import check_device
from databots.scanning.examining import scan_table
from databots.scanning.findings import Placed, TableScan
from databots.scanning.formulas import check_formulas
from databots.scanning.reporting.outputs import Outputs
from databots.scanning.result import LooseRange, Scan
from databots.scanning.sources import Source, open_source
from rspn.files import PathLike
from rspn.tables import cell_place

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

    With no output named, nothing is written.

    Args:
        source: A DataFrame, a path or a database's URL. It is never changed.
        out: The report to write, an .xlsx file.
        json: A JSON file to write, with every row's score and every finding.
        marked: A copy of the workbook to write, with each finding's cell coloured and annotated.
        accept: An earlier report. What is marked as fine in it is not listed again.
        fail_on_findings: Raise `FindingsError` at any finding, once the outputs are written.
        save: A run folder for the detector of the largest table, which `rspn.export` takes.
        archive: Add each table's ordinary and odd rows to the report.
        replay: Add a picture of the bot's path to the report.
        bot: The run of a nervous system that a colony evolved. It changes the path, and no score.
        hidden: Scan hidden sheets and columns too.
        seed: The same seed gives the same result.
        device: Where rows are scored: `auto`, `cpu`, `cuda` or `cuda:N`.
        overwrite: Replace outputs that exist.
        **reading: The fields of `rspn.tables.ReadOptions`, such as `sheet` and `ignore`.

    Returns:
        The result. Its `findings` has a row for each cell, and its `rows` a score for each data
        row.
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
    odd = [_odd_cells(table, cell_findings) for table in tables]
    walk = crew.assign(_site(source), odd, archive)
    loose = [LooseRange(source.file, x.sheet, x.range, x.role) for x in source.loose]
    hidden = source.hidden_sheets, source.hidden_columns
    return Scan(tables, loose, *hidden, source.notes + notes, walk, source.index, cell_findings)


def _odd_cells(table: TableScan, cell_findings: list[Placed]) -> list[Cell]:
    """Its own findings, and then the faults of formulas that lie in it."""
    ranked = sorted(table.findings, key=lambda finding: -finding.score)
    own = [(f.row - 1, table.columns.get(f.column or "", table.area.left)) for f in ranked]
    top, left, bottom, right = table.area
    faults = (cell_place(x.cell) for x in cell_findings if x.sheet == table.sheet)
    return own + [(r, c) for r, c in faults if top <= r < bottom and left <= c < right]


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

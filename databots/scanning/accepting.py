"""Findings that a person has marked as fine in an earlier report."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from databots.scanning.findings import Fault, Finding, Placed, TableScan
from databots.scanning.result import Scan
from rspn.errors import InputError
from rspn.files import PathLike
from rspn.tables import cell_name
from rspn.tables.columns import fold, number_text, plain
from rspn.tables.formats import Sheet, tabs_of

RANK, FINE, FINGERPRINT = "Rank", "Fine?", "Fingerprint"
"""The headings that are read back from a report."""
_YES = {"yes", "y", "x", "ok", "fine", "true", "1", "accept", "accepted", "✓", "✔"}
_NO = {"no", "n", "false", "0"}
_MOST_COLUMNS = 24
"""A report has 13 at most, and a person may add some."""


def fingerprints(findings: Sequence[Placed]) -> list[str]:
    """Each finding's two hashes, neither of which changes when rows move.

    The loose one has the column, the value and the row's labels. The exact one adds the file and
    the rest of the row. Outside a table, the row's number stands for that.
    """
    rows = _rows_of(findings)
    prints = []
    for placed in findings:
        finding = placed.finding
        row = rows.get((id(placed.table), finding.row), [finding.row])
        labels = [value for value in row if isinstance(value, str)]
        column = finding.column or placed.cell.partition(":")[0].rstrip("0123456789")
        loose = [placed.sheet, finding.kind, column, _content(finding)]
        loose += [] if finding.kind == Fault.SPELLING else labels
        prints.append(f"{_hash(loose)}-{_hash([placed.file, loose, row])}")
    return prints


def read_accepted(report: PathLike) -> list[str]:
    """The fingerprints of the cells that are marked as fine, by themselves or by their line."""
    tabs = {tab.name: tab for tab in tabs_of(Path(report))}
    if not {"Findings", "Cells"} <= set(tabs):
        raise InputError(
            f"{report} has no sheets Findings and Cells. --accept takes a report from --out."
        )
    lines = {rank: fine for fine, rank in _marks(report, tabs["Findings"].read(), RANK)}
    cells = _marks(report, tabs["Cells"].read(), RANK, FINGERPRINT)
    return [
        fingerprint
        for fine, rank, fingerprint in cells
        if fine or (fine is None and rank and lines.get(rank))
    ]


def without_accepted(scan: Scan, accepted: Sequence[str]) -> Scan:
    """Each accepted fingerprint silences one finding, so a like fault in a new row still shows.

    A spelling that is fine is fine in every row.
    """
    findings, prints = scan.placed, fingerprints(scan.placed)
    exact, loose = Counter(accepted), Counter(map(_loose, accepted))
    spellings, is_fine = set(loose), [False] * len(findings)
    for index, fingerprint in enumerate(prints):
        if exact[fingerprint]:
            exact[fingerprint] -= 1
            loose[_loose(fingerprint)] -= 1
            is_fine[index] = True
    for index, short in enumerate(map(_loose, prints)):
        is_spelling = findings[index].finding.kind == Fault.SPELLING and short in spellings
        if not is_fine[index] and (loose[short] > 0 or is_spelling):
            loose[short] -= 1
            is_fine[index] = True
    return scan.accepting([placed for placed, fine in zip(findings, is_fine, strict=True) if fine])


def _content(finding: Finding) -> Any:
    """A formula's value changes with its inputs, and its references' rows as rows move."""
    if formula := finding.formula:
        return formula.pieces, [(x.sheet, x.left, x.right) for x in formula.references]
    return plain(finding.value)


def _loose(fingerprint: str) -> str:
    return fingerprint.partition("-")[0]


def _hash(values: list[Any]) -> str:
    """It starts with a letter, so that no spreadsheet program reads it as a number."""
    return "h" + hashlib.sha256(json.dumps(values, default=str).encode()).hexdigest()[:12]


def _rows_of(findings: Sequence[Placed]) -> dict[tuple[int, int], list[Any]]:
    """The values of each finding's row, by its table's `id` and its number."""
    wanted: dict[int, tuple[TableScan, list[int]]] = {}
    for placed in findings:
        if placed.table:
            wanted.setdefault(id(placed.table), (placed.table, []))[1].append(placed.finding.row)
    rows = {}
    for key, (table, numbers) in wanted.items():
        held = table.values[table.values.index.isin(numbers)]
        for number, values in zip(held.index, held.to_numpy(object).tolist(), strict=True):
            rows[key, number] = list(map(plain, values))
    return rows


def _marks(report: PathLike, sheet: Sheet, *names: str) -> list[tuple[Any, ...]]:
    """For each row under the headings: True, False or None for its mark, and the named cells."""
    height = max((int(patch.rows[-1]) + 1 for patch in sheet.patches), default=0)
    cells = sheet.cells(np.arange(height), np.arange(_MOST_COLUMNS))
    written, is_number = np.strings.strip(cells.written), np.isfinite(cells.stored)
    written[is_number] = [number_text(number) for number in cells.stored[is_number]]
    text = written.tolist()
    wanted = [FINE, *names]
    top = next((at for at, row in enumerate(text) if set(wanted) <= set(row)), None)
    if top is None:
        raise InputError(
            f"The sheet {sheet.name} of {report} has lost one of the headings {', '.join(wanted)}."
        )
    fine, *columns = map(text[top].index, wanted)
    marks = []
    for at, row in enumerate(text[top + 1 :], top + 1):
        if row[fine] and fold(row[fine]) not in _YES | _NO:
            raise InputError(
                f"{sheet.name}!{cell_name(at, fine)} of {report} is {row[fine][:40]!r}. Write yes "
                "for a finding that is fine, and no or nothing for any other."
            )
        marks.append((fold(row[fine]) in _YES if row[fine] else None, *(row[c] for c in columns)))
    return marks

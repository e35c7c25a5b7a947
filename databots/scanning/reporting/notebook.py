"""A scan in a notebook."""

import tempfile
from pathlib import Path

import pandas as pd

from databots.bot import draw_replay
from databots.scanning.ranking import Group
from databots.scanning.reporting.summary import headline, ranges_of, remarks, sheet_of, shown
from databots.scanning.result import Scan
from rspn.notebook import as_html

_LISTED_ROWS = 6


def scan_as_html(scan: Scan) -> str:
    """The headline, a line for each of the highest findings, and the picture of the bots' walk."""
    lines = []
    for group in scan.groups:
        finding = group[0].finding
        lines.append(
            {
                "where": _where(scan, group),
                "column": finding.column,
                "kind": str(finding.kind),
                "value": shown(finding.value)
                if finding.column or finding.value is not None
                else "",
                "expected": "" if finding.correction is None else shown(finding.correction),
                "why": finding.why,
            }
        )
    return as_html("Scan", headline(scan), pd.DataFrame(lines), *remarks(scan), _picture(scan))


def _where(scan: Scan, group: Group) -> str:
    """A DataFrame's rows go by its own labels."""
    if scan.index is None:
        return f"{sheet_of(scan, group[0])}!{ranges_of(group)}"
    rows = dict.fromkeys(placed.finding.row for placed in group)
    labels = [str(scan.key(None, row)) for row in sorted(rows)[:_LISTED_ROWS]]
    return f"row{'s' * (len(rows) > 1)} {', '.join(labels + ['…'] * (len(rows) > _LISTED_ROWS))}"


def _picture(scan: Scan) -> bytes | None:
    if not scan.tables or scan.walk is None:
        return None
    with tempfile.TemporaryDirectory() as folder:
        draw_replay(scan.walk, path := Path(folder, "walk.png"))
        return path.read_bytes()

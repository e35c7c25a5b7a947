"""The report workbook."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from databots.scanning.accepting import FINE, FINGERPRINT, RANK, fingerprints
from databots.scanning.findings import Placed, TableScan
from databots.scanning.reporting.summary import counted, headline, ranges_of, remarks
from databots.scanning.reporting.table_sheets import archive_parts, place_in_report, write_values
from databots.scanning.result import Scan
from rspn.tables import Worksheet, new_workbook

MOST_LISTED = 50_000
"""Excel allows a sheet 65,530 links."""
MOST_COMMENTS = 5000
"""Spreadsheet programs are slow to open more."""
_MOST_CELLS = 1_000_000
_LISTED_RANGES = 12
_WIDTHS = {
    RANK: 8,
    FINE: 8,
    "File": 22,
    "Sheet": 16,
    "Cell": 11,
    "Key": 16,
    "Column": 20,
    "Value": 19,
    "Expected": 19,
    "Why": 62,
    "Cells": 26,
    "Kind": 16,
    "Score": 9,
    FINGERPRINT: 30,
}
_STYLES = {FINE: "typed"} | dict.fromkeys(["Value", "Expected", "Why", "Cells"], "wrapped")


def write_report(scan: Scan, path: Path, archive: bool, picture: Path | None) -> None:
    """`archive` adds sheets of each table's ordinary and odd rows. `picture` is the bot's path."""
    with new_workbook(path, len(scan.tables) * (3 if archive else 1)) as book:
        listing, contents = book.add_sheet("Findings"), book.add_sheet("Tables")
        cells = book.add_sheet("Cells")
        if picture:
            replay = book.add_sheet("Replay")
            replay.page.hide_gridlines(2)
            replay.page.fit_to_pages(1, 1)
            replay.write(0, 0, "The bot's path", "title")
            replay.page.insert_image(2, 0, str(picture), {"description": "The bot's path"})
        annotated = {id(placed.finding) for placed in scan.ranked[:MOST_COMMENTS]}
        sheets, by_table = {}, defaultdict(list)
        for placed in scan.ranked:
            by_table[id(placed.table)].append(placed.finding)
        for table in scan.tables:
            marks = by_table[id(table)]
            sheets[id(table)] = sheet = book.add_sheet(table.sheet)
            write_values(sheet, table, table.values, marks, annotated)
            for name, rows in archive_parts(table).items() if archive else ():
                part = book.add_sheet(sheet.page.name, f" {name}")
                write_values(part, table, rows, marks if name == "odd" else [], annotated)
        _write_findings(listing, scan, sheets)
        _write_cells(cells, scan)
        _write_contents(contents, scan, sheets)


def _write_findings(sheet: Worksheet, scan: Scan, sheets: dict[int, Worksheet]) -> None:
    source = scan.files[0] if len(scan.files) == 1 else counted(len(scan.files), "file")
    lines = [headline(scan), *remarks(scan)]
    if notes := sum(len(table.notes) for table in scan.tables):
        lines.append(f"See also {counted(notes, 'note')} on the sheet Tables.")
    if len(scan.groups) > MOST_LISTED:
        lines.append(f"The first {MOST_LISTED:,} findings are listed.")
    if len(scan.ranked) > MOST_COMMENTS:
        lines.append(f"The first {MOST_COMMENTS:,} cells have a comment.")
    if scan.groups:
        lines.append(f"Write yes under {FINE} and pass this report to --accept to silence a line.")
    groups, names = scan.groups[:MOST_LISTED], _headings(scan, FINGERPRINT)
    top = _write_headings(sheet, f"Findings in {source}", lines, names, len(groups))
    for rank, group in enumerate(groups, 1):
        _, _, cell, finding, table = group[0]
        cells = f"{len(group):,} in {ranges_of(group, _LISTED_RANGES)}" * (len(group) > 1)
        _write_entry(sheet, top + rank, names, scan, group[0], {RANK: rank, "Cells": cells})
        if table and (target := place_in_report(table, finding)):
            sheet.link(top + rank, names.index("Cell"), cell, sheets[id(table)], target)


def _write_cells(sheet: Worksheet, scan: Scan) -> None:
    """Accepted cells stay listed, so that this report can be the next one given to --accept."""
    listed = [({RANK: rank}, x) for rank, group in enumerate(scan.groups, 1) for x in group]
    entries: list[tuple[dict[str, Any], Placed]] = listed[: _MOST_CELLS - len(scan.accepted)]
    entries += [({FINE: "yes"}, placed) for placed in scan.accepted]
    lines = [f"Under {FINE} a yes or no for one cell overrules its line on the sheet Findings."]
    names = _headings(scan, "Why", "Cells", "Score")
    top = _write_headings(sheet, "Every cell of every finding", lines, names, len(entries))
    prints = fingerprints([placed for _, placed in entries])
    for row, ((own, placed), fingerprint) in enumerate(zip(entries, prints, strict=True), top + 1):
        _write_entry(sheet, row, names, scan, placed, own | {FINGERPRINT: fingerprint})


def _headings(scan: Scan, *without: str) -> list[str]:
    unused = {"File": len(scan.files) < 2, "Key": not any(table.keys for table in scan.tables)}
    return [name for name in _WIDTHS if not unused.get(name) and name not in without]


def _write_headings(
    sheet: Worksheet, title: str, lines: Sequence[str], names: list[str], count: int
) -> int:
    """For a list of `count` entries. Returns the headings' row."""
    top, fine = _write_top(sheet, title, lines, [_WIDTHS[n] for n in names]), names.index(FINE)
    sheet.write_row(top, names, "text heading")
    sheet.page.autofilter(top, 0, top + count, len(names) - 1)
    choices = {"validate": "list", "source": ["yes", "no"]}
    sheet.page.data_validation(top + 1, fine, top + max(count, 1), fine, choices)
    return top


def _write_entry(
    sheet: Worksheet, row: int, names: list[str], scan: Scan, placed: Placed, own: dict[str, Any]
) -> None:
    finding = placed.finding
    entries = own | {"File": placed.file, "Sheet": placed.sheet, "Cell": placed.cell}
    entries |= {"Key": scan.key(placed.table, finding.row), "Column": finding.column}
    entries |= {"Value": finding.value, "Expected": finding.correction, "Why": finding.why}
    entries |= {"Kind": str(finding.kind), "Score": round(finding.score, 2) or None}
    for column, name in enumerate(names):
        sheet.write(row, column, entries.get(name), _STYLES.get(name, "listed"))


def _write_contents(sheet: Worksheet, scan: Scan, sheets: dict[int, Worksheet]) -> None:
    row = _write_top(sheet, "Tables", [], [24, 20, 14, 11, 11, 9, 24, 80])
    names = ["File", "Sheet", "Range", "Rows", "Flagged", "Totals", "In this report", "Notes"]
    sheet.write_row(row, names, "text heading")
    for table in scan.tables:
        row, target = row + 1, sheets[id(table)]
        counts = table.row_count, table.flag_count, len(table.totals)
        sheet.write_row(row, [table.file, table.sheet, table.range, *counts], "listed")
        sheet.link(row, 6, target.page.name, target, "A1")
        sheet.write(row, 7, "\n".join(_notes(table)) or None, "wrapped")
    if scan.loose:
        sheet.write(row + 2, 0, "Filled ranges outside any table", "subtitle")
        sheet.write_row(row + 3, ["File", "Sheet", "Range", "Looks like"], "text heading")
        for place, loose in enumerate(scan.loose, row + 4):
            sheet.write_row(place, loose, "listed")


def _notes(table: TableScan) -> list[str]:
    if table.detector.too_small_:
        return [*table.notes, "It has too little to learn from, so only the rules were applied."]
    left_out = table.detector.left_out_.items()
    return table.notes + [f"{name!r} is not learned: {why}." for name, why in left_out]


def _write_top(sheet: Worksheet, title: str, lines: Sequence[str], widths: list[int]) -> int:
    """Returns the row for the headings."""
    sheet.page.hide_gridlines(2)
    sheet.page.fit_to_pages(1, 0)
    for column, width in enumerate(widths):
        sheet.page.set_column(column, column, width)
    sheet.write(0, 0, title, "title")
    for row, line in enumerate(lines, 1):
        sheet.write(row, 0, line, "faint")
    return len(lines) + 2

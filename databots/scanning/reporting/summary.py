"""A scan in words."""

import re
from collections import Counter
from typing import Any

from databots.scanning.findings import Fault, Finding, Placed, TableScan
from databots.scanning.ranking import Group
from databots.scanning.result import LooseRange, Scan
from rspn.tables import cell_name, cell_place
from rspn.tables.columns import plain

_LISTED_TABLES, _LISTED_FINDINGS, _LISTED_LOOSE = 30, 15, 8
_LISTED_RANGES, _LONGEST_TEXT = 6, 60
_TOLD_IN_FULL = (Fault.WRONG_FORMULA, Fault.MISSING_FORMULA)
"""Their `why` has the value and the repair in it."""
_OF_A_TABLE = (Fault.OTHER_UNITS, Fault.RENAMED_COLUMN)


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def shown(value: Any) -> str:
    value = plain(value)
    if isinstance(value, str):
        return value if len(value) <= _LONGEST_TEXT else f"{value[:_LONGEST_TEXT]}…"
    return "blank" if value is None else f"{value:.10g}" if isinstance(value, float) else str(value)


def printable(line: str) -> str:
    """A cell's text must not move the terminal's cursor."""
    return "".join(x if x.isprintable() else " " for x in line)


def comment(finding: Finding) -> str:
    """The note on a finding's cell."""
    if finding.correction is None or finding.kind in _TOLD_IN_FULL:
        return finding.why
    return f"{finding.why}\nExpected: {shown(finding.correction)}"


def ranges_of(group: Group, most: int = _LISTED_RANGES) -> str:
    """The cells in the sheet's order, with neighbours joined as in "B2:B9, D4"."""
    spans = [[*map(cell_place, (placed.cell.split(":") * 2)[:2])] for placed in group]
    for across in (0, 1):
        joined: list[list[tuple[int, int]]] = []
        for first, last in sorted(spans, key=lambda span: (span[0][1 - across], span[0][across])):
            start, end = joined[-1] if joined else (first, first)
            in_line = (start[1 - across], end[1 - across]) == (first[1 - across], last[1 - across])
            if joined and in_line and first[across] == end[across] + 1:
                joined[-1][1] = last
            else:
                joined.append([first, last])
        spans = joined
    names = [":".join(cell_name(*x) for x in dict.fromkeys(span)) for span in sorted(spans)[:most]]
    return ", ".join(names + ["…"] * (len(spans) > most))


def headline(scan: Scan) -> str:
    if not scan.tables and not scan.ranked:
        return "Found no table. If there is one, pass its cells with --range."
    rows = sum(table.row_count for table in scan.tables)
    flags = sum(table.flag_count for table in scan.tables)
    kinds = Counter(group[0].finding.kind for group in scan.groups)
    listed = ", ".join(f"{kind} {kinds[kind]:,}" for kind in Fault if kinds[kind])
    cells = f" in {len(scan.ranked):,} cells" * (len(scan.ranked) > kinds.total())
    found = f"{counted(kinds.total(), 'finding')}{cells}: {listed}" if kinds else "No findings"
    return (
        f"{counted(len(scan.tables), 'table')}, {counted(rows, 'row')}, {flags:,} flagged. {found}."
    )


def remarks(scan: Scan) -> list[str]:
    """What was left out."""
    lines = []
    if scan.hidden_sheets or scan.hidden_columns:
        sheets = counted(scan.hidden_sheets, "hidden sheet")
        columns = counted(scan.hidden_columns, "hidden column")
        lines.append(f"Left out {sheets} and {columns}. Pass --hidden to scan them.")
    if scan.accepted:
        lines.append(f"Left out {counted(len(scan.accepted), 'cell')} marked as fine.")
    return lines + scan.notes


def summary(scan: Scan) -> str:
    """The tables, the highest findings and what lies outside the tables, for a terminal."""
    lines = [headline(scan), ""]
    for table in scan.tables[:_LISTED_TABLES]:
        sizes = f"{counted(table.row_count, 'row')}, {table.flag_count:,} flagged"
        sizes += " (too little to learn from)" * table.detector.too_small_
        lines += [
            f"{sheet_of(scan, table)}!{table.range}: {sizes}",
            *(f"  {n}" for n in table.notes),
        ]
    lines += [*_more(len(scan.tables) - _LISTED_TABLES), ""]
    for rank, group in enumerate(scan.groups[:_LISTED_FINDINGS], 1):
        lines.append(f"{rank:2}. {_line(scan, group)}")
    lines += [*_more(len(scan.groups) - _LISTED_FINDINGS), ""]
    if scan.loose:
        ranges = [f"{sheet_of(scan, x)}!{x.range} ({x.role})" for x in scan.loose[:_LISTED_LOOSE]]
        ranges += _more(len(scan.loose) - _LISTED_LOOSE)
        lines.append(f"Outside any table: {', '.join(ranges)}")
    safe = map(printable, lines + remarks(scan))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(safe)).strip()


def _line(scan: Scan, group: Group) -> str:
    _, _, cell, finding, table = group[0]
    line = f"{sheet_of(scan, group[0])}!{cell}"
    if table and table.keys and (key := scan.key(table, finding.row)):
        line += f" ({key})"
    if finding.kind not in _TOLD_IN_FULL:
        is_text = finding.kind == Fault.NUMBER_AS_TEXT
        is_blank = finding.column and finding.kind != Fault.ERROR
        line += f" {finding.column}" * (finding.column is not None)
        if finding.kind not in _OF_A_TABLE and (finding.value is not None or is_blank):
            line += f" is {repr(finding.value) if is_text else shown(finding.value)}"
        if finding.correction is not None:
            line += f", expected {shown(finding.correction)}"
    cells = f" {len(group):,} cells: {ranges_of(group)}" if len(group) > 1 else ""
    if finding.why.startswith(f"{cell} "):
        return f"{line}{finding.why.removeprefix(cell)}{cells}"
    return f"{line}. {finding.why}{cells}"


def sheet_of(scan: Scan, table: TableScan | LooseRange | Placed) -> str:
    return f"[{table.file}]{table.sheet}" if len(scan.files) > 1 else table.sheet


def _more(count: int) -> list[str]:
    return [f"… and {count:,} more"] if count > 0 else []

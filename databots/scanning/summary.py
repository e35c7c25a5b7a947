"""A scan in words."""

import re
from collections import Counter
from typing import Any

from databots.scanning.findings import Fault, Placed, TableScan
from databots.scanning.result import LooseRange, Scan
from rspn.tables.columns import plain

_LISTED_TABLES, _LISTED_FINDINGS, _LISTED_LOOSE = 30, 15, 8
_LONGEST_TEXT = 60


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def shown(value: Any) -> str:
    value = plain(value)
    if isinstance(value, str):
        return value if len(value) <= _LONGEST_TEXT else f"{value[:_LONGEST_TEXT]}…"
    return "blank" if value is None else f"{value:.10g}" if isinstance(value, float) else str(value)


def headline(scan: Scan) -> str:
    if not scan.tables and not scan.ranked:
        return "Found no table. If there is one, pass its cells with --range."
    rows = sum(table.row_count for table in scan.tables)
    flags = sum(table.flag_count for table in scan.tables)
    kinds = Counter(placed.finding.kind for placed in scan.ranked)
    listed = ", ".join(f"{kind} {kinds[kind]:,}" for kind in Fault if kinds[kind])
    found = f"{counted(kinds.total(), 'finding')}: {listed}" if kinds else "No findings"
    return (
        f"{counted(len(scan.tables), 'table')}, {counted(rows, 'row')}, {flags:,} flagged. {found}."
    )


def remarks(scan: Scan) -> list[str]:
    """What was left out."""
    if not scan.hidden_sheets and not scan.hidden_columns:
        return scan.notes
    sheets = counted(scan.hidden_sheets, "hidden sheet")
    columns = counted(scan.hidden_columns, "hidden column")
    return [f"Left out {sheets} and {columns}. Pass --hidden to scan them.", *scan.notes]


def summary(scan: Scan) -> str:
    """The tables, the highest findings and what lies outside the tables, for a terminal."""
    lines = [headline(scan), ""]
    for table in scan.tables[:_LISTED_TABLES]:
        sizes = f"{counted(table.row_count, 'row')}, {table.flag_count:,} flagged"
        sizes += " (too little to learn from)" * table.detector.too_small_
        lines += [f"{_sheet(scan, table)}!{table.range}: {sizes}", *(f"  {n}" for n in table.notes)]
    lines += [*_more(len(scan.tables) - _LISTED_TABLES), ""]
    for rank, placed in enumerate(scan.ranked[:_LISTED_FINDINGS], 1):
        table, finding = placed.table, placed.finding
        line = f"{rank:2}. {_sheet(scan, placed)}!{placed.cell}"
        if table and table.keys and (key := scan.key(table, finding.row)):
            line += f" ({key})"
        if finding.column is not None:
            is_text = finding.kind == Fault.NUMBER_AS_TEXT
            line += (
                f" {finding.column} is {repr(finding.value) if is_text else shown(finding.value)}"
            )
        expected = "" if finding.correction is None else f", expected {shown(finding.correction)}"
        lines.append(f"{line}{expected}. {finding.why}")
    lines += [*_more(len(scan.ranked) - _LISTED_FINDINGS), ""]
    if scan.loose:
        ranges = [f"{_sheet(scan, x)}!{x.range} ({x.role})" for x in scan.loose[:_LISTED_LOOSE]]
        ranges += _more(len(scan.loose) - _LISTED_LOOSE)
        lines.append(f"Outside any table: {', '.join(ranges)}")
    # A cell's text must not move the terminal's cursor.
    safe = ("".join(x if x.isprintable() else " " for x in line) for line in lines + remarks(scan))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(safe)).strip()


def _sheet(scan: Scan, table: TableScan | LooseRange | Placed) -> str:
    return f"[{table.file}]{table.sheet}" if len(scan.files) > 1 else table.sheet


def _more(count: int) -> list[str]:
    return [f"… and {count:,} more"] if count > 0 else []

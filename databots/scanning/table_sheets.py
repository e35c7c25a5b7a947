"""A table's values in the report, with its odd cells marked and annotated."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from databots.scanning.findings import Finding, TableScan
from databots.scanning.summary import shown
from databots.scanning.workbook import Worksheet
from rspn.tables.cell_names import MAX_COLUMNS, cell_name

_BLOCK_ROWS = 5000


def write_values(
    sheet: Worksheet,
    table: TableScan,
    values: pd.DataFrame,
    marks: list[Finding],
    annotated: set[int],
) -> None:
    """Row 1 has the names. The findings whose `id` is in `annotated` get a comment."""
    values = values.iloc[:, : MAX_COLUMNS - 2]
    names = ["Row", *values.columns, "Score"]
    scores = table.rows["score"].reindex(values.index)
    by_row, totals = defaultdict(list), set(table.totals)
    for finding in marks:
        by_row[finding.row].append(finding)
    sheet.fit_columns(names, [(*cells, 0) for cells in values.head(100).itertuples(name=None)])
    sheet.write_row(0, names, "heading")
    sheet.page.freeze_panes(1, 1)
    sheet.page.repeat_rows(0)
    sheet.page.autofilter(0, 0, len(values), len(names) - 1)
    for line, (row, cells, score) in enumerate(_rows(values, scores), 1):
        style = "odd row" if row in by_row else "total" if row in totals else "plain"
        sheet.write(line, 0, row, "place")
        if style == "plain":
            _write_plain(sheet, line, cells)
        else:
            sheet.write_row(line, cells, style, first=1)
        for finding in by_row.get(row, ()):
            column = _column(table, finding)
            if column > len(cells):
                continue
            is_number = not isinstance(finding.value, str) and column
            value = cells[column - 1] if is_number else finding.value if column else row
            sheet.write(line, column, value, "odd cell")
            if id(finding) in annotated:
                expected = (
                    "" if finding.expected is None else f"\nExpected: {shown(finding.expected)}"
                )
                sheet.page.write_comment(line, column, finding.why + expected, {"x_scale": 2})
        sheet.write(line, len(names) - 1, score, "score")


def place_in_report(table: TableScan, finding: Finding) -> str | None:
    """The finding's cell on its table's sheet, if that holds its row."""
    if finding.row not in table.values.index:
        return None
    return cell_name(table.values.index.get_loc(finding.row) + 1, _column(table, finding))


def archive_parts(table: TableScan) -> dict[str, pd.DataFrame]:
    """The ordinary rows, if the scan holds them, and the odd ones. Totals are neither."""
    flagged = table.rows["flagged"]
    parts = {"ordinary": ~flagged, "odd": flagged} if table.is_whole else {"odd": flagged}
    held = table.values.index
    return {name: table.values[np.isin(held, rows.index[rows])] for name, rows in parts.items()}


def _column(table: TableScan, finding: Finding) -> int:
    return 0 if finding.column is None else table.values.columns.get_loc(finding.column) + 1


def _rows(values: pd.DataFrame, scores: pd.Series) -> Iterator[tuple[int, list[Any], float]]:
    for start in range(0, len(values), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        cells = values.iloc[block].to_numpy(object).tolist()
        yield from zip(
            values.index[block].tolist(), cells, scores.iloc[block].tolist(), strict=True
        )


def _write_plain(sheet: Worksheet, line: int, cells: list[Any]) -> None:
    """Nearly every cell of a report comes this way, so numbers take a short cut."""
    write_number = sheet.page.write_number
    for column, value in enumerate(cells, 1):
        if type(value) is not float:
            sheet.write(line, column, value)
        elif value == value:
            write_number(line, column, value)

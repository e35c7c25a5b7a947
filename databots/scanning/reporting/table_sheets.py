"""A table's values in the report, with its odd cells marked and annotated."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from databots.scanning.findings import Finding, TableScan
from databots.scanning.reporting.summary import comment
from rspn.tables import Worksheet, cell_name

_BLOCK_ROWS = 5000


def write_values(
    sheet: Worksheet,
    table: TableScan,
    values: pd.DataFrame,
    marks: list[Finding],
    annotated: set[int],
) -> None:
    """Row 1 has the names. The findings whose `id` is in `annotated` get a comment."""
    names = ["Row", *values.columns, "Score"]
    verdicts = table.rows.reindex(values.index)
    by_row, totals = defaultdict(list), set(table.totals)
    for finding in marks:
        by_row[finding.row].append(finding)
    sheet.write_names(names, [(*cells, 0.0) for cells in values.head(100).itertuples(name=None)])
    sheet.page.freeze_panes(1, 1)
    sheet.page.autofilter(0, 0, len(values), len(names) - 1)
    rows = zip(values.index.tolist(), _cells(values), verdicts["score"].tolist(), strict=True)
    flagged = set(verdicts.index[verdicts["flagged"].eq(True)])
    for line, (row, cells, score) in enumerate(rows, 1):
        style = "odd row" if row in by_row and row in flagged else "plain"
        sheet.write(line, 0, row, "place")
        sheet.write_row(line, cells, "total" if row in totals else style, first=1)
        sheet.write(line, len(names) - 1, score, "faint:0.00")
        for finding in by_row.get(row, ()):
            column = _column(table, finding)
            sheet.write(line, column, finding.value if column else row, "odd cell")
            if id(finding) in annotated:
                sheet.page.write_comment(line, column, comment(finding), {"x_scale": 2})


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


def _cells(values: pd.DataFrame) -> Iterator[list[Any]]:
    for start in range(0, len(values), _BLOCK_ROWS):
        yield from values.iloc[start : start + _BLOCK_ROWS].to_numpy(object).tolist()

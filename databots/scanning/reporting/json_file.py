"""A scan as JSON, one row a line, written as it goes."""

import heapq
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from databots.scanning.findings import Finding, TableScan
from databots.scanning.result import Scan
from rspn.tables import column_letters
from rspn.tables.columns import plain


def write_json(scan: Scan, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write('{"tables": [')
        for order, table in enumerate(scan.tables):
            head = {"file": table.file} if len(scan.files) > 1 else {}
            head |= {"sheet": table.sheet, "range": table.range}
            file.write(f'{"," * (order > 0)}\n{json.dumps(head)[:-1]}, "rows": [')
            for place, (_, line) in enumerate(_lines(table)):
                file.write(f",\n{line}" if place else f"\n{line}")
            file.write("\n]}")
        file.write('\n], "findings": [')
        for order, record in enumerate(scan.records()):
            line = json.dumps(
                {name: plain(value) for name, value in record.items()}, default=_label
            )
            file.write(f",\n{line}" if order else f"\n{line}")
        file.write("\n]}\n")


def _label(key: Any) -> Any:
    """A DataFrame's index may hold anything."""
    return key.item() if isinstance(key, np.generic) else str(key)


def _lines(table: TableScan) -> Iterator[tuple[int, str]]:
    """Every data row, and any total that has a finding."""
    cells = defaultdict(list)
    for finding in table.findings:
        if finding.column is not None:
            cells[finding.row].append(finding)
    totals = [
        (row, _line(row, 0, True, _cells(table, cells[row])))
        for row in table.totals
        if row in cells
    ]
    return heapq.merge(_data_lines(table, cells), totals)


def _data_lines(table: TableScan, found: dict[int, list[Finding]]) -> Iterator[tuple[int, str]]:
    letters = [column_letters(column) for column in table.columns.values()]
    for part in table.verdicts:
        columns = (array.tolist() for array in part)
        for row, score, flagged, place, value, expected in zip(*columns, strict=True):
            cells = (
                f'[{{"cell": "{letters[place]}{row}", "value": {value}, "expected": {expected}}}]'
            )
            if len(found.get(row, ())) > 1:
                cells = _cells(table, found[row])
            yield row, _line(row, score, flagged, cells)


def _cells(table: TableScan, findings: list[Finding]) -> str:
    return json.dumps(
        [
            {
                "cell": table.cell(f.row, f.column),
                "value": plain(f.value),
                "expected": plain(f.expected),
            }
            for f in findings
        ]
    )


def _line(row: int, score: float, flagged: bool, cells: str) -> str:
    flag = "true" if flagged else "false"
    return f'{{"row": {row}, "score": {float(score)!r}, "flagged": {flag}, "cells": {cells}}}'

"""The detector's view of some rows and the rules' view, joined into one verdict a row."""

import functools
import itertools
import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from databots.novelty import Detector, Examination
from databots.perception import FoundTable
from databots.scanning.findings import Fault, Finding, Verdicts
from databots.scanning.reasons import odd_value
from databots.scanning.rules import cell_faults, out_of_scale
from databots.scanning.words import with_words
from rspn.tables.columns import TEXT, plain

Cells = dict[str, NDArray[Any]]
_UNREADABLE = (Fault.ERROR, Fault.STRAY_TEXT)


def judge(
    found: FoundTable,
    values: pd.DataFrame,
    detector: Detector,
    examination: Examination,
    as_text: list[Finding],
) -> tuple[Verdicts, list[Finding]]:
    """The verdicts on the data rows, and one finding a cell, with each row's oddest first."""
    rows, names = found.rows[~found.totals], found.table.names
    cells = {name: values[name].to_numpy()[~found.totals] for name in names}
    places, value, expected = _oddest_cells(cells, examination)
    scores, flagged = np.nan_to_num(examination.score.astype(float)), np.zeros(len(rows), bool)
    findings: dict[tuple[int, str | None], Finding] = {}
    learned = [] if detector.too_small_ else examination.names
    odd = out_of_scale(found) if detector.too_small_ else _odd_values(rows, cells, examination)
    weighed = with_words(found, cells, odd, detector.seed)
    known = {(x.row, x.column): x.expected for x in weighed if x.kind == Fault.BROKEN_RULE}
    for finding in itertools.chain(cell_faults(found), weighed, as_text):
        at, name = int(rows.searchsorted(finding.row)), str(finding.column)
        if at < len(rows) and rows[at] == finding.row:  # or else it lies in a total
            if finding.kind != Fault.NUMBER_AS_TEXT:
                # To the detector a bad cell was only a blank, which may have seemed ordinary.
                scores[at] = max(scores[at], detector.threshold_)
            if finding.kind in _UNREADABLE and known.get((finding.row, name)) is not None:
                finding = finding._replace(expected=known[finding.row, name])
            elif finding.kind in _UNREADABLE and name in learned:
                finding = finding._replace(expected=examination.expected(at, name))
            if not flagged[at]:
                flagged[at], places[at] = True, names.index(name)
                value[at], expected[at] = finding.value, finding.expected
            finding = finding._replace(score=float(scores[at]))
        findings.setdefault((finding.row, name), finding)
    verdicts = Verdicts(rows, scores, flagged, places, _as_json(value), _as_json(expected))
    return verdicts, list(findings.values())


def _odd_values(
    rows: NDArray[np.intp], cells: Cells, examination: Examination
) -> Iterator[Finding]:
    """Where a whole row is out of scale, it suggests nothing sound, and the median stands in."""

    @functools.cache
    def quantiles(name: str) -> NDArray[np.float64]:
        ordinary = pd.Series(pd.to_numeric(cells[name][~examination.flagged], errors="coerce"))
        return ordinary.quantile([0, 0.5, 1]).to_numpy()

    for at in np.flatnonzero(examination.flagged).tolist():
        for name, _, expected in examination.odd_cells(at):
            value = cells[name].item(at)
            if isinstance(value, float) and isinstance(expected, float):
                low, median, high = quantiles(name).tolist()
                if min(value, expected) > 2 * high - low or max(value, expected) < 2 * low - high:
                    expected = median
            yield odd_value(int(rows[at]), name, value, expected, float(examination.score[at]))


def _oddest_cells(
    cells: Cells, examination: Examination
) -> tuple[NDArray[np.int16], NDArray[Any], NDArray[Any]]:
    """Each row's place, value and expected value. With nothing learned, it is the first cell."""
    value = next(iter(cells.values())).astype(object)
    places, expected = np.zeros(len(value), np.int16), np.full(len(value), None)
    if examination.columns:
        oddest = examination.oddness.argmax(1)
        for place, column in enumerate(examination.columns):
            at = np.flatnonzero(oddest == place)
            places[at], value[at] = list(cells).index(column.name), cells[column.name][at]
            expected[at] = [column.decode(x) for x in examination.outputs[at, place].tolist()]
    return places, value, expected


def _as_json(values: NDArray[Any]) -> NDArray[Any]:
    """One call writes them all, parted by line breaks, which JSON has nowhere else."""
    listed = json.dumps([plain(value) for value in values.tolist()], separators=("\n", ":"))
    return np.array(listed[1:-1].split("\n")[: len(values)], TEXT)

"""Learning one table, and then judging each of its rows."""

import itertools
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from databots.novelty import Detector, Examination
from databots.perception import FoundTable
from databots.scanning.findings import Fault, Finding, TableScan, Verdicts
from databots.scanning.reasons import why_odd
from databots.scanning.repeats import cell_hashes, find_repeats
from databots.scanning.rules import cell_faults, look_past_strays, numbers_as_text, uncomputed
from databots.scanning.sources import Subject
from databots.scanning.totals import check_totals
from databots.scanning.values import frame_of, plain, settle
from rspn.tables import Table
from rspn.tables.column import TEXT

MOST_OF_A_KIND = 50_000
"""Findings of one kind that a table keeps. Past that, rows are still flagged."""
_MOST_HELD_CELLS = 1_000_000
_UNREADABLE = (Fault.ERROR, Fault.STRAY_TEXT)


def scan_table(file: str, subject: Subject, seed: int, keep_all: bool) -> TableScan:
    """With `keep_all`, the result holds every row's values, and not only the flagged rows'."""
    lesson = subject.lesson()
    data = lesson.table.take(~lesson.totals)
    notes = settle(lesson.table) + uncomputed(lesson.table)
    look_past_strays(data)
    detector = Detector(seed).fit(data)
    verdicts, hashes, held = [], [], []
    findings: list[Finding] = []
    counts: Counter[Fault] = Counter()
    room = _MOST_HELD_CELLS // len(data.names)
    for found in subject.chunks(data) if subject.chunks else [lesson]:
        values = frame_of(found.table, found.rows)
        examination = detector.examine(found.table) if subject.chunks else detector.examination_
        as_text, remarks = numbers_as_text(found)
        judged, cells = _judge(found, values, detector, examination, as_text)
        verdicts.append(judged)
        hashes.append(cell_hashes(found.table.take(~found.totals)).sum(1))
        findings += _capped(cells, counts)
        notes += remarks
        held.append(values if keep_all else values.loc[judged.rows[judged.flagged][:room]])
        room = max(0, room - len(held[-1]))

    repeats = _flag_repeats(verdicts, np.concatenate(hashes), data, notes)
    findings += _capped(repeats, counts)
    notes += [
        f"Only the first {MOST_OF_A_KIND:,} of {count:,} findings of the kind '{kind}' are listed."
        for kind, count in counts.items()
        if count > MOST_OF_A_KIND
    ]
    if detector.too_small_:
        notes.append("It has too few rows to learn from, so only the rules were applied.")
    return TableScan(
        file=file,
        sheet=subject.sheet,
        area=subject.area,
        columns=dict(zip(data.names, lesson.columns.tolist(), strict=True)),
        detector=detector,
        values=pd.concat(held),
        is_whole=keep_all,
        verdicts=verdicts,
        findings=check_totals(lesson, findings),
        totals=lesson.rows[lesson.totals].tolist(),
        notes=list(dict.fromkeys(notes)),
        keys=[key for key in subject.keys if key in data.names],
    )


def _judge(
    found: FoundTable,
    values: pd.DataFrame,
    detector: Detector,
    examination: Examination,
    as_text: list[Finding],
) -> tuple[Verdicts, list[Finding]]:
    """The verdicts on the data rows, and the findings, with each row's oddest cell first."""
    rows, names = found.rows[~found.totals], found.table.names
    cells = {name: values[name].to_numpy()[~found.totals] for name in names}
    learned = [] if detector.too_small_ else examination.names
    places, value, expected = _oddest_cells(cells, examination if learned else None)
    scores, flagged = np.nan_to_num(examination.score.astype(float)), examination.flagged.copy()

    odd = [
        Finding(int(rows[at]), name, Fault.ODD_VALUE, why_odd(seen, usual), seen, usual)
        for at in np.flatnonzero(flagged).tolist()
        for name, _, usual in examination.odd_cells(at)
        for seen in [cells[name].item(at)]
    ]
    findings: dict[tuple[int, str | None], Finding] = {}
    judged: set[int] = set()
    for finding in itertools.chain(cell_faults(found), odd, as_text):
        at = int(rows.searchsorted(finding.row))
        if at < len(rows) and rows[at] == finding.row:
            if finding.kind in _UNREADABLE and finding.column in learned:
                finding = finding._replace(expected=examination.expected(at, finding.column))
                # The detector saw only a blank here, which may have seemed ordinary to it.
                scores[at] = max(scores[at], detector.threshold_)
            if at not in judged:
                judged.add(at)
                flagged[at], places[at] = True, names.index(str(finding.column))
                value[at], expected[at] = finding.value, finding.expected
            finding = finding._replace(score=float(scores[at]))
        findings.setdefault((finding.row, finding.column), finding)
    verdicts = Verdicts(rows, scores, flagged, places, _as_json(value), _as_json(expected))
    return verdicts, list(findings.values())


def _oddest_cells(
    cells: dict[str, NDArray[Any]], examination: Examination | None
) -> tuple[NDArray[np.int16], NDArray[Any], NDArray[Any]]:
    """Each row's place, value and expected value. With nothing learned, it is the first cell."""
    value = next(iter(cells.values())).astype(object)
    places, expected = np.zeros(len(value), np.int16), np.full(len(value), None)
    if examination is not None:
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


def _flag_repeats(
    verdicts: list[Verdicts], hashes: NDArray[np.uint64], sample: Table, notes: list[str]
) -> Iterator[Finding]:
    """A repeat changes its row's flag, and never its score."""
    rows = np.concatenate([part.rows for part in verdicts])
    repeats = find_repeats(hashes, rows, sample)
    if repeats.note:
        notes.append(repeats.note)
    else:
        for part in verdicts:
            part.flagged[np.isin(part.rows, repeats.rows)] = True
    scores = np.concatenate([part.scores for part in verdicts])[rows.searchsorted(repeats.rows)]
    return (
        Finding(int(row), None, Fault.REPEAT, f"The same as row {original}.", score=float(score))
        for row, original, score in zip(repeats.rows, repeats.originals, scores, strict=True)
    )


def _capped(findings: Iterable[Finding], counts: Counter[Fault]) -> Iterator[Finding]:
    for finding in findings:
        counts[finding.kind] += 1
        if counts[finding.kind] <= MOST_OF_A_KIND:
            yield finding

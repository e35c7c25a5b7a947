"""Learning one table, and then judging each of its rows."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from databots.novelty import Detector
from databots.scanning.findings import Fault, Finding, TableScan, Verdicts
from databots.scanning.judging import judge
from databots.scanning.repeats import cell_hashes, find_repeats, is_telling
from databots.scanning.rules import numbers_as_text, uncomputed, usual_text
from databots.scanning.sources import Subject
from databots.scanning.totals import check_totals, totals_across
from rspn.tables import Table
from rspn.tables.columns import frame_of, remarks, settle

MOST_OF_A_KIND = 50_000
"""Findings of one kind that a table keeps. Past that, rows are still flagged."""
_MOST_HELD_CELLS = 1_000_000


def scan_table(file: str, subject: Subject, detector: Detector, keep_all: bool) -> TableScan:
    """With `keep_all`, the result holds every row's values, and not only the flagged rows'."""
    sample = subject.sample()
    data = sample.table.take(~sample.totals)
    notes = settle(sample.table) + uncomputed(sample.table)
    notes += usual_text(data)
    detector.fit(data)
    notes += remarks(data, detector.profiles_)
    verdicts, hashes, telling, held = [], [], [], []
    findings: list[Finding] = []
    counts: Counter[Fault] = Counter()
    room = _MOST_HELD_CELLS // len(data.names)
    for found in subject.chunks(data) if subject.chunks else [sample]:
        values = frame_of(found.table, found.rows)
        examination = detector.examine(found.table) if subject.chunks else detector.examination_
        as_text, stored_notes = numbers_as_text(found)
        across = [] if subject.chunks else totals_across(found, examination.flagged)
        judged, cells = judge(found, values, detector, examination, across + as_text)
        verdicts.append(judged)
        own = found.table.take(~found.totals)
        telling.append(is_telling(own))
        hashes.append(cell_hashes(own).sum(1))
        findings += _capped(cells, counts)
        notes += stored_notes
        held.append(values if keep_all else values.loc[judged.rows[judged.flagged][:room]])
        room = max(0, room - len(held[-1]))

    repeats = _flag_repeats(verdicts, np.concatenate(hashes), np.concatenate(telling), data, notes)
    findings += _capped(repeats, counts)
    notes += [
        f"Only the first {MOST_OF_A_KIND:,} of {count:,} findings of the kind '{kind}' are listed."
        for kind, count in counts.items()
        if count > MOST_OF_A_KIND
    ]
    return TableScan(
        file=file,
        sheet=subject.sheet,
        area=subject.area,
        columns=dict(zip(data.names, sample.columns.tolist(), strict=True)),
        detector=detector,
        values=pd.concat(held),
        is_whole=keep_all,
        verdicts=verdicts,
        findings=check_totals(sample, findings),
        totals=sample.rows[sample.totals].tolist(),
        notes=list(dict.fromkeys(notes)),
        keys=[key for key in subject.keys if key in data.names],
    )


def _flag_repeats(
    verdicts: list[Verdicts],
    hashes: NDArray[np.uint64],
    telling: NDArray[np.bool_],
    sample: Table,
    notes: list[str],
) -> Iterator[Finding]:
    """A repeat changes its row's flag, and never its score."""
    rows = np.concatenate([part.rows for part in verdicts])
    repeats = find_repeats(hashes[telling], rows[telling], sample)
    if repeats.note:
        notes.append(repeats.note)
    else:
        for part in verdicts:
            part.flagged[np.isin(part.rows, repeats.rows)] = True
    scores = np.concatenate([part.scores for part in verdicts])[rows.searchsorted(repeats.rows)]
    weights: dict[str, Any] = {
        "probability": 0.1 if repeats.note else 0.6,
        "impact": 0.5,
        "cause": Fault.REPEAT,
    }
    return (
        Finding(
            int(row),
            None,
            Fault.REPEAT,
            f"The same as row {original}.",
            score=float(score),
            **weights,
        )
        for row, original, score in zip(repeats.rows, repeats.originals, scores, strict=True)
    )


def _capped(findings: Iterable[Finding], counts: Counter[Fault]) -> Iterator[Finding]:
    for finding in findings:
        counts[finding.kind] += 1
        if counts[finding.kind] <= MOST_OF_A_KIND:
            yield finding

"""Cells that are wrong on their face, which takes no learning to see."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from databots.perception import FoundTable
from databots.scanning.findings import Fault, Finding
from rspn.tables import Column, Table
from rspn.tables.columns import BLANKS, ERRORS, NO_NUMBER, UNCOMPUTED, Array
from rspn.tables.layout import TOTAL_WORD

_ERROR_CAUSES = {
    "#DIV/0!": "A formula divides by zero.",
    "#N/A": "A formula found no match.",
    "#REF!": "A formula refers to a cell that was deleted.",
    "#NAME?": "A formula has a name that is not known.",
    "#VALUE!": "A formula got the wrong kind of value.",
    "#NUM!": "A formula gives an impossible number.",
}
_FEW = 3
_LEAST_NUMBERS, _DWARFS = 6, 20
_HABIT_ROWS, _HABIT, _MOST_STRAYS = 5, 0.05, 0.2
"""A word in more rows than both is the column's habit. With this much text it is mixed."""


def usual_text(table: Table) -> Iterator[str]:
    """A note on each column whose text among numbers or dates is too common to be findings."""
    for name, column in table.columns.items():
        kind, amounts = _reading(column)
        if amounts is None or not 0 < 2 * np.isnan(amounts[table.rows]).sum() < len(table):
            continue
        passed = np.isnan(amounts[table.rows])
        if column.kind == kind:
            passed &= ~_rare_words(column, amounts, table.rows)
        texts = np.strings.strip(column.text[table.rows[passed]]).tolist()
        if words := Counter(x for x in texts if x not in BLANKS | ERRORS and not _is_dash(x)):
            yield (
                f"{words.total() / len(table):.0%} of {name!r} is text among {kind}s, such as "
                f"{words.most_common(1)[0][0][:40]!r}. That is usual here, so it is not listed."
            )


def cell_faults(found: FoundTable) -> Iterator[Finding]:
    """Errors anywhere, and text among numbers or dates outside the totals."""
    table, data = found.table, np.flatnonzero(~found.totals)
    strays = _strays(table.take(data))
    for name, column in table.columns.items():
        if column.amounts is not None and not np.isnan(column.amounts).any():
            continue
        text = column.text[table.rows]
        for at in np.flatnonzero(np.strings.startswith(text, "#")):
            if text[at] in ERRORS:
                yield error_finding(int(found.rows[at]), name, text[at])
        for at in data[strays[name]] if name in strays else ():
            word, why = text[at], f"Text among {column.kind}s."
            is_placeholder = word.strip().lower() in NO_NUMBER
            finding = Finding(int(found.rows[at]), name, Fault.STRAY_TEXT, why, word, impact=0.6)
            cause = name, word.strip() if is_placeholder else None
            yield finding._replace(probability=0.3 if is_placeholder else 0.7, cause=cause)


def error_finding(row: int, column: str | None, error: str) -> Finding:
    why = _ERROR_CAUSES.get(error, "A formula gives an error.")
    return Finding(row, column, Fault.ERROR, why, error, probability=0.95, impact=0.6, cause=error)


def numbers_as_text(found: FoundTable) -> tuple[list[Finding], list[str]]:
    """Findings where they are the exception in a column, and a note where they are the rule."""
    findings, notes, table = [], [], found.table
    why = "A number stored as text, which SUM and sorting pass over."
    for (name, column), marked in zip(table.columns.items(), found.numbers_as_text.T, strict=True):
        if not marked.any() or column.kind not in ("number", "text"):
            continue
        numbers = column.numbers[table.rows]
        if column.kind == "text" and np.isnan(numbers).mean() > _MOST_STRAYS:
            continue
        places = np.flatnonzero(marked & np.isfinite(numbers))
        texts = column.text[table.rows[places]].tolist()
        stored = np.isfinite(numbers).sum() - len(places)
        if stored <= 0 or len(places) > max(_FEW, stored):
            if column.kind == "number":
                notes.append(f"The numbers in {name!r} are mostly or all stored as text.")
            continue
        findings += [
            Finding(
                int(found.rows[at]),
                name,
                Fault.NUMBER_AS_TEXT,
                why,
                text,
                float(numbers[at]),
                probability=0.8,
                impact=0.4,
                cause=name,
            )
            for at, text in zip(places, texts, strict=True)
            if len(places) <= _FEW or not _is_code(text)
        ]
    return findings, notes


def out_of_scale(found: FoundTable) -> list[Finding]:
    """For a table too small to learn: a number that dwarfs its column, or is dwarfed by it.

    A row with several such numbers is only large, or small.
    """
    data, rows, findings = found.table.take(~found.totals), found.rows[~found.totals], []
    for name, column in data.columns.items():
        numbers = column.numbers[data.rows] if column.kind == "number" else np.zeros(0)
        places = np.flatnonzero(np.abs(numbers) > 0)
        if len(places) < _LEAST_NUMBERS:
            continue
        places = places[np.abs(numbers[places]).argsort()]
        sizes = np.log(np.abs(numbers[places]))
        for at, gap, rest in (
            (places[0], sizes[1] - sizes[0], sizes[1:]),
            (places[-1], sizes[-1] - sizes[-2], sizes[:-1]),
        ):
            if gap > max(np.log(_DWARFS), 1.5 * np.ptp(rest)):
                why, usual = "Far out of scale with its column.", numbers[places[len(places) // 2]]
                cell = float(numbers[at]), float(usual)
                findings.append(
                    Finding(int(rows[at]), name, Fault.ODD_VALUE, why, *cell, probability=0.4)
                )
    in_row = Counter(finding.row for finding in findings)
    return [finding for finding in findings if in_row[finding.row] == 1]


def uncomputed(table: Table) -> list[str]:
    """A note on formulas that were saved without their values."""
    gapped = (c for c in table.columns.values() if c.kind != "number" or np.isnan(c.numbers).any())
    count = sum(int((column.text == UNCOMPUTED).sum()) for column in gapped)
    advice = "Open the file in a spreadsheet program and save it, to have their values checked."
    return [f"Formulas with no stored value count as blank ({count:,} here). {advice}"] * (
        count > 0
    )


def _is_code(text: str) -> bool:
    """01062 is text on purpose."""
    return bool(re.fullmatch(r"0\d+", text))


def _reading(column: Column) -> tuple[str, Array | None]:
    """A column's kind and quantities, or those that it would have without its text."""
    if column.kind != "text" or column.known:
        return column.kind, column.amounts
    glimpse = column.text[:: 1 + len(column.text) // 200].tolist()
    filled = [text for text in glimpse if text.strip().lower() not in NO_NUMBER]
    figures = sum(bool(re.match(r"\W{0,2}\d", text)) for text in filled)
    if 2 * figures <= len(filled) or any(map(_is_code, filled)):
        return "text", None
    if 2 * np.isfinite(column.numbers).sum() > (~column.lacking).sum():
        return "number", column.numbers
    return "date", column.days


def _is_dash(text: str) -> bool:
    """Such as - or ?, which people write for nothing on purpose."""
    return text in NO_NUMBER and not re.search(r"\w", text)


def _strays(table: Table) -> dict[str, NDArray[np.bool_]]:
    """The rare words of each column of numbers or dates, but for headings and habits."""
    amounts = {name: x.amounts for name, x in table.columns.items() if x.amounts is not None}
    strays = {name: _rare_words(table[name], x, table.rows) for name, x in amounts.items()}
    if not any(marks.any() for marks in strays.values()):
        return {}
    texts = {name: np.strings.strip(table[name].text[table.rows[x]]) for name, x in strays.items()}
    counts = Counter(word for words in texts.values() for word in words.tolist())
    figures = sum(np.isfinite(x[table.rows]).astype(int) for x in amounts.values())
    # A row with more words than figures is a heading or a note.
    is_heading = (np.sum(list(strays.values()), 0) > figures) & (len(amounts) > 1)
    most = max(_HABIT_ROWS, _HABIT * len(table))
    for name, marks in strays.items():
        marks[marks] = [
            counts[x] <= most and x != name and not TOTAL_WORD.search(x)
            for x in texts[name].tolist()
        ]
        marks &= ~is_heading
    return strays


def _rare_words(column: Column, amounts: Array, rows: NDArray[np.intp]) -> NDArray[np.bool_]:
    unread = np.isnan(amounts[rows])
    places, words = pd.factorize(np.strings.strip(column.text[rows[unread]]).astype(object))
    counts, most = Counter(places.tolist()), max(_HABIT_ROWS, _HABIT * len(rows))
    rare = [
        word not in BLANKS and word not in ERRORS and not _is_dash(word) and counts[at] <= most
        for at, word in enumerate(words)
    ]
    strays = np.zeros(len(rows), bool)
    strays[unread] = np.array(rare, bool)[places]
    is_mixed = strays.sum() > min(max(_FEW, _MOST_STRAYS * len(rows)), (~unread).sum())
    return strays & (not is_mixed)

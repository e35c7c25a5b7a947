"""Totals and subtotals. A word such as "Max" or "Total" may be a name, so it is never enough."""

import re
from collections import Counter

import numpy as np

from rspn.tables.columns.cells import Array
from rspn.tables.formats.grid import Format, Places
from rspn.tables.layout.block import SAMPLE_ROWS, Block

_STATISTIC = r"overall|all|average|avg|mean|median|min|max"
TOTAL_WORD = re.compile(
    r"\b(?:(?:sub|sous|grand)?tota(?:l[es]?|les|al|ux|lt)|sum|\w*summ[ea]|suma|soma|somme"
    rf"|(?:ins)?gesamt\w*|razem|celkem|toplam|yhteensä|összesen|итого|всего|{_STATISTIC})\b"
    r"|[合总總小][计計]",
    re.IGNORECASE,
)
"""Also a clue of the shipped perception nets, which learned with just these words."""
_BARE = re.compile(
    rf"\W*(?:(?:grand|sub|sous|column)[ -])?(?:{TOTAL_WORD.pattern}|count)(?: g[eé]n?[eé]?ral)?"
    r"(?: ?\(.*\))?\W*",
    re.IGNORECASE,
)
NOT_A_SUM = re.compile(rf"\b(?:{_STATISTIC}|count)\b", re.IGNORECASE)
_ONE_OF_THE_TERMS = re.compile("min|max|median", re.IGNORECASE)
"""An ordinary last row often equals these."""
_LONGEST_LABEL = 60
_LABEL_COLUMNS, _MOST_SUBTOTALS = 3, 1000
_TOLERANCE = 1e-3
"""A total may be rounded."""
_TELLING_ADDITIONS = 3
"""A number equals the result of fewer additions by chance too often."""


def has_total_word(label: str) -> bool:
    return len(label) < _LONGEST_LABEL and bool(TOTAL_WORD.search(label) or _BARE.fullmatch(label))


def is_only_total(label: str) -> bool:
    """Whether a label says "total" and nothing else, in any of a dozen languages."""
    return has_total_word(label) and bool(_BARE.fullmatch(label)) and not NOT_A_SUM.search(label)


def is_total(block: Block, row: int, above: Places) -> bool:
    """Whether a row sums up the rows `above`. It takes two signs besides a word for a total.

    If the label has other words too, one of the signs must be in the numbers.
    """
    words = block.words(row)
    column = next((column for column, word in words.items() if has_total_word(word)), None)
    if column is None:
        if words:
            return False
        share, additions = _summed(block, row, above)
        fewest = 1 if block.lacks_labels(row) else _TELLING_ADDITIONS
        return share > 0.5 and additions >= fewest
    if block.typed[column] and column == min(block.row(row)):  # no case begins so
        return True
    if block.repeats(row, column, above):
        return False
    follows_summary = False
    while len(above) and _BARE.fullmatch(block.words(above[-1]).get(column, "")):
        above, follows_summary = above[:-1], True
    label = words[column]
    is_bare = bool(_BARE.fullmatch(label))
    statistic = label if is_bare else "sum"
    share, additions = _summed(block, row, above, statistic)
    was_formula, is_formula = block.cells.flags[[row - 1, row]] & Format.FORMULA.value > 0
    turns_to_formula = bool((is_formula & ~was_formula).any())
    is_telling = additions >= _TELLING_ADDITIONS and not _ONE_OF_THE_TERMS.search(statistic)
    signs = [
        is_only_total(label),
        block.lacks_labels(row),
        block.is_set_apart(row) or (follows_summary and is_bare),
        turns_to_formula,
        share > 0,
        share > 0.5 and is_telling,
    ]
    return sum(signs) >= 2 and (is_bare or share > 0 or turns_to_formula)


def subtotals(block: Block, end: int) -> list[int]:
    """The rows before `end` that are called a total, and sum the rows since the last such one."""
    labels: dict[int, tuple[int, str]] = {}
    for column in np.arange(len(block.typed))[:_LABEL_COLUMNS].tolist():
        cells = block.cells.written[:end, column]
        called = sum(np.strings.find(cells, part) >= 0 for part in ("otal", "OTAL", "umme"))
        for row in np.flatnonzero(called)[:_MOST_SUBTOTALS].tolist():
            if has_total_word(cells[row]):
                labels.setdefault(row, (column, cells[row].strip()))
    found, start = [], 0
    for row, (column, label) in sorted(labels.items()):
        is_odd = block.typed[column] or block.lacks_labels(row)
        share, additions = _summed(block, row, np.arange(start, row))
        fewest = 1 if is_only_total(label) else _TELLING_ADDITIONS
        if share > 0 if is_odd else share >= 0.5 and additions >= fewest:
            found.append(row)
        start = row + 1
    # A label that adds up on only a few of its rows is a name, as of the oil company.
    uses, sums = (Counter(labels[row] for row in rows) for rows in (labels, found))
    return [row for row in found if 2 * sums[labels[row]] >= uses[labels[row]]]


def _summed(block: Block, row: int, above: Places, label: str = "") -> tuple[float, int]:
    """The share of a row's numbers that sum up those `above`, and the additions that they took.

    `label` names the statistic. With none, a column is read only if its last cells could add up.
    """
    recent = np.append(above[-SAMPLE_ROWS:], row)
    glimpses = {c: block.numbers(recent, c) for c in np.flatnonzero(block.typed).tolist()}
    own = {c: numbers[-1] for c, numbers in glimpses.items() if _counts(numbers)}
    matches = []
    for column, value in own.items():
        if label or abs(value) * (1 + _TOLERANCE) >= abs(np.nansum(glimpses[column][:-1])):
            numbers = block.numbers(np.append(above, row), column)  # all show the decimal mark
            value, terms = numbers[-1], numbers[:-1][~np.isnan(numbers[:-1])]
            if value and len(terms) and np.isclose(value, _statistic(terms, label), _TOLERANCE, 0):
                matches.append(np.count_nonzero(terms) - 1)
    return len(matches) / max(1, len(own)), int(sum(matches))


def _counts(numbers: Array) -> bool:
    """The last of these tells nothing if it is blank, or is a zero among zeros."""
    return not np.isnan(numbers[-1]) and bool(np.nan_to_num(numbers).any())


def _statistic(terms: Array, label: str) -> float:
    named = NOT_A_SUM.search(label)
    name = named[0].lower() if named else "sum"
    if name == "count":
        return len(terms)
    if name in ("average", "avg", "mean"):
        return terms.mean() if np.ptp(terms) else np.nan  # any case equals a constant's mean
    return float(getattr(np, name if name in ("median", "min", "max") else "sum")(terms))

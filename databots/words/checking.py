"""A table's spellings, looks and rules, weighed together so that each fault has one cell."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from databots.words.coding import BLANK, Coded, Indices
from databots.words.dependencies import Rule, exceptions, find_rules
from databots.words.look import misfits
from databots.words.spelling import decoded, variants
from databots.words.writing import other_forms
from rspn.tables import Table
from rspn.tables.columns import UNCOMPUTED, Mask

_QUOTED = 40
_FEW_TYPOS = 3
"""More in one column are one cause, which is how that column is filled in."""


class Slip(NamedTuple):
    """`row` counts a table's rows from 0. The right value is `text`, or that of the row `like`."""

    row: int
    column: str
    why: str
    probability: float
    cause: Hashable
    like: int | None = None
    text: str | None = None
    breaks_rule: bool = False


class Checked(NamedTuple):
    """A cell may have several `slips`, and then its best explanation comes first.

    `vouched` has, by column, the rows that a rule bears out or that are exceptions for a reason.
    """

    slips: list[Slip]
    vouched: dict[str, Mask]


def check_words(table: Table, seed: int = 0) -> Checked:
    """The cells that are misspelt, do not fit their column's look, or break a rule."""
    columns = [Coded.of(column, table.rows) for column in table.columns.values()]
    rules = find_rules(columns)
    excused = [exceptions(rule, columns) for rule in rules]
    vouched = {column.name: np.zeros(len(table), bool) for column in columns}
    for rule, own in zip(rules, excused, strict=True):
        vouched[rule.dependent.name] |= rule.confirms | own
    texts = [column for column in columns if column.is_text]
    slips = [slip for x in texts for slip in _misspelt(x, rules, vouched[x.name])]
    slips += _broken(rules, excused, {(slip.row, slip.column) for slip in slips})
    slips += [slip for x in texts for slip in _misshapen(x, seed)]
    slips += [slip for column in columns for slip in _written_otherwise(column)]
    return Checked(slips, vouched)


def _rows_by_code(column: Coded, codes: list[int]) -> dict[int, list[int]]:
    rows = defaultdict(list)
    for row in np.flatnonzero(np.isin(column.codes, codes)).tolist():
        rows[int(column.codes[row])].append(row)
    return rows


def _misspelt(column: Coded, rules: list[Rule], vouched: Mask) -> Iterator[Slip]:
    name, labels = column.name, column.labels
    garbled = {at: decoded(x) for at, x in enumerate(labels) if decoded(x) or "\ufffd" in x}
    why = "Garbled by being read in the wrong encoding."
    for code, rows in _rows_by_code(column, list(garbled)).items():
        yield from (Slip(row, name, why, 0.95, (name, why), text=garbled[code]) for row in rows)
    found = variants(labels, column.counts)
    by_code = _rows_by_code(column, [variant.label for variant in found])
    has_many_typos = sum(variant.is_typo for variant in found) > _FEW_TYPOS
    fixed = [rule for rule in rules if rule.key is column]
    for label, usual, how, probability, is_typo in found:
        rows = by_code[label]
        if is_typo and (vouched[rows].mean() > 0.5 or _is_another_thing(rows, usual, fixed)):
            continue
        count, like = column.counts[usual], int(column.first_rows[usual])
        why = f"{_quoted(labels[usual])}, which {_rows(count, 'has', 'have')}, {how}."
        cause = name, "typos" if is_typo and has_many_typos else label
        yield from (Slip(row, name, why, probability, cause, like) for row in rows)


def _is_another_thing(rows: list[int], usual: int, fixed: list[Rule]) -> bool:
    """Iran is no slip for Iraq in a row whose capital is Tehran."""
    known = [rule for rule in fixed if rule.usual[usual] != BLANK]
    differs = [(rule.dependent.codes[rows] != rule.usual[usual]).mean() for rule in known]
    return bool(known) and float(np.mean(differs)) >= 0.5


def _broken(
    rules: list[Rule], excused: list[Mask], misspelt: set[tuple[int, str]]
) -> Iterator[Slip]:
    """A cell is blamed if more rules accuse it than confirm it, and their keys are not to blame."""
    accusers: dict[int, dict[str, list[Rule]]] = defaultdict(lambda: defaultdict(list))
    confirmed: dict[str, Indices] = {}
    for rule, own in zip(rules, excused, strict=True):
        name = rule.dependent.name
        confirmed[name] = confirmed.get(name, 0) + rule.confirms.astype(np.intp)
        for row in np.flatnonzero((rule.dissents | rule.lacks) & ~own).tolist():
            accusers[row][name].append(rule)
    for row, accused in sorted(accusers.items()):
        as_key = Counter(rule.key.name for own in accused.values() for rule in own)
        blamed = {name for name in as_key if (row, name) in misspelt}
        for key in _overruled_keys(accused, confirmed, row):
            if key not in blamed and key not in accused:
                blamed.add(key)
                yield _wrong_key(key, [x for own in accused.values() for x in own], row)
        # One wrong key breaks all its rules, so the cell that is in most broken ones goes first.
        for name in sorted(accused, key=lambda name: -len(accused[name]) - as_key[name]):
            left = [rule for rule in accused[name] if rule.key.name not in blamed]
            if len(left) > confirmed[name][row]:
                blamed.add(name)
                yield from _accusation(max(left, key=lambda rule: rule.votes[row]), row)


def _overruled_keys(
    accused: dict[str, list[Rule]], confirmed: dict[str, Indices], row: int
) -> list[str]:
    """The keys from which several cells dissent, of which one is borne out by another column."""
    dependents = defaultdict(list)
    for rule in (rule for own in accused.values() for rule in own if rule.dissents[row]):
        dependents[rule.key.name].append(confirmed[rule.dependent.name][row])
    return [key for key, own in dependents.items() if len(own) > 1 and any(own)]


def _wrong_key(key: str, broken: list[Rule], row: int) -> Slip:
    own = [rule for rule in broken if rule.key.name == key and rule.dissents[row]]
    usual = (f"{x.dependent.name} {_quoted(x.dependent.labels[x.expected[row]])}" for x in own[:2])
    why = f"Elsewhere it goes with {' and '.join(usual)}."
    return Slip(row, key, why, 0.7, (key, False), breaks_rule=True)


def _accusation(rule: Rule, row: int) -> Iterator[Slip]:
    key, dependent, votes = rule.key, rule.dependent, int(rule.votes[row])
    is_blank = bool(rule.lacks[row])
    if is_blank and dependent.column.text[dependent.rows[row]] == UNCOMPUTED:
        return
    others = _rows(votes, "has", "have", "other ")
    usual, own = dependent.labels[rule.expected[row]], key.labels[key.codes[row]]
    why = f"Where {key.name} is {_quoted(own)}, {others} {_quoted(usual)}."
    probability = rule.strength * (0.75 if is_blank else 1) * votes / (votes + 1)
    like, cause = int(dependent.first_rows[rule.expected[row]]), (dependent.name, is_blank)
    yield Slip(row, dependent.name, why, probability, cause, like, breaks_rule=True)


def _misshapen(column: Coded, seed: int) -> Iterator[Slip]:
    found = misfits(column.labels, column.counts, seed)
    if found:
        usual = np.setdiff1d(np.arange(len(column.labels)), found)
        example = _quoted(column.labels[usual[len(usual) // 2]])
        why = f"It does not look like the rest of its column, such as {example}."
        for row in np.flatnonzero(np.isin(column.codes, found)).tolist():
            yield Slip(row, column.name, why, 0.7, (column.name, why))


def _written_otherwise(column: Coded) -> Iterator[Slip]:
    rows, forms, usual = other_forms(column.column, column.rows)
    for row, form in zip(rows.tolist(), forms.tolist(), strict=True):
        own, example = (_quoted(column.column.text[column.rows[at]]) for at in (row, usual))
        why = f"Written as {own}, where most of its column is like {example}."
        yield Slip(row, column.name, why, 0.5, (column.name, "form", form))


def _quoted(text: str) -> str:
    return f"“{text[:_QUOTED]}{'…' * (len(text) > _QUOTED)}”"


def _rows(count: int, one: str, many: str, other: str = "") -> str:
    return f"1 {other}row {one}" if count == 1 else f"{count:,} {other}rows {many}"

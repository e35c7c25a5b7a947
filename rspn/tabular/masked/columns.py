"""The encodings of a model of rows. Each ends in a mark for a value that is unknown."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rspn.tables import Table
from rspn.tables.columns.cells import Array
from rspn.tables.columns.encodings import Category, Input
from rspn.tables.columns.learning import MAX_ONE_HOT, counted_labels, learn_input
from rspn.tables.schema import encode
from rspn.tabular.job import spans
from rspn.tabular.linear import ridge
from rspn.tabular.privacy import is_address

FEWEST_IN_A_LABEL = 5
"""Rarer labels are pooled, so that no one row can be read back from what a label adds."""
MAX_LABELS = 20_000
_FEWEST_TO_MARK = 10
"""From fewer rows, it cannot be learned what a blank or a rare label says."""
_SAMPLE = 20_000
_MOST_CODES = 8

Indices = NDArray[np.intp]


def learn_columns(table: Table, names: list[str]) -> tuple[list[Input], list[str]]:
    """The encodings, as yet without codes, and notes on what was pooled."""
    columns: list[Input] = []
    notes = []
    enough = min(_FEWEST_TO_MARK, max(2, len(table) // 10))
    for name in names:
        blanks = int(table.blanks(name).sum())
        if blanks == len(table):
            continue
        if table[name].kind in ("number", "date"):
            column = learn_input(table, name)
        else:
            column, note = _category(table, name, len(table) - blanks, enough)
            notes += [note] * bool(note)
        if not isinstance(column, Category) or column.labels:
            columns.append(replace(column, marks_blank=blanks >= enough, marks_absent=True))
    return columns, notes


def _category(table: Table, name: str, filled: int, enough: int) -> tuple[Category, str]:
    on_purpose = table.profile(name).overruled
    fewest = 1 if on_purpose else min(FEWEST_IN_A_LABEL, max(2, len(table) // 20))
    counts = counted_labels(table, name)
    common = [label for label, count in counts.items() if count >= fewest]
    shareable = [label for label in common if on_purpose or not is_address(label)]
    rare = f"in under {fewest} rows" + " or an e-mail address" * (len(shareable) < len(common))
    labels = shareable[:MAX_LABELS]
    category = Category(table[name].name, labels, holds=table[name].holds)
    keep = "--category keeps them"
    if not labels:
        return category, f"Left out {name!r}: each value is {rare}. {keep}."
    pooled = filled - int((table.indices(name, labels) >= 0).sum())
    category = replace(category, fewest=counts[labels[-1]], pools=pooled >= enough)
    if not pooled:
        return category, ""
    why = f"each is {rare}. {keep}"
    if len(shareable) > len(labels):
        why = f"only the commonest {MAX_LABELS:,} are learned"
    values = f"{len(counts) - len(labels):,} of the {len(counts):,} values of {name!r}"
    return category, f"Pooled {values}, in {pooled / len(table):.1%} of the rows: {why}."


def standardised_targets(amounts: Array, classes: Indices, counts: list[int]) -> Array:
    """The targets as a few standardised columns of numbers."""
    parts = [np.nan_to_num(amounts)]
    for indices, count in zip(classes.T, filter(None, counts), strict=True):
        commonest = np.argsort(-np.bincount(indices[indices >= 0], minlength=count), kind="stable")
        parts.append(indices[:, None] == commonest[: 1 if count == 2 else _MOST_CODES])
    standardised = np.hstack(parts)[:, :_MOST_CODES]
    return (standardised - standardised.mean(0)) / (standardised.std(0) + 1e-9)


def encode_for_training(
    columns: list[Input], table: Table, targets: Array, folds: Indices, room: int
) -> tuple[list[Input], NDArray[np.float32]]:
    """Gives codes to the categories of many labels, and keeps the columns that fit in `room`.

    A label's code is its effect on what a line through the other columns leaves of the `targets`.
    """
    many = [c for c in columns if isinstance(c, Category) and len(c.labels) > MAX_ONE_HOT]
    plain = _within([c for c in columns if c not in many], table, targets, room)
    left, unseen = targets, {}
    if many and plain:
        x = encode(plain, table, np.float32)
        left = targets - ridge(x, targets, np.ones(len(x)), folds).predict(x)
    for column in many:
        indices, count = table.indices(column.name, column.labels), len(column.labels)
        prior = _prior_rows(indices, count, left)
        column.codes = _effects(indices, count, left, prior).round(6).tolist()
        # A row's own target must not reach its code, or the code would look too good.
        codes = unseen[column.name] = np.zeros_like(left)
        for fold in range(folds.max() + 1):
            own = (folds == fold) & (indices >= 0)
            codes[own] = _effects(np.where(own, -1, indices), count, left, prior)[indices[own]]
    columns = _within([c for c in columns if c in many or c in plain], table, targets, room)
    x = encode(columns, table, np.float32)
    for name, span in spans(columns).items():
        if name in unseen:
            x[:, span][:, : left.shape[1]] = unseen[name]
    return columns, x


def _effects(indices: Indices, count: int, answers: Array, prior: Array | float) -> Array:
    """Each label's mean of `answers`, as if it had `prior` more rows of 0."""
    known = indices >= 0
    sums = [np.bincount(indices[known], answer, count) for answer in answers[known].T]
    return np.stack(sums, 1) / (np.bincount(indices[known], minlength=count)[:, None] + prior)


def _prior_rows(indices: Indices, count: int, answers: Array) -> Array:
    """Empirical Bayes: the variance within labels over the variance between them."""
    known = indices >= 0
    within = np.square(answers - _effects(indices, count, answers, 1e-9)[indices])[known].sum(0)
    within = (within + answers.var(0)) / (known.sum() - count + 1)
    return (within / (answers[known].var(0) - within).clip(1e-9)).clip(0.1, 10)


def _within(columns: list[Input], table: Table, targets: Array, room: int) -> list[Input]:
    """If the input is too wide, the columns that go most with the target."""
    if sum(column.width - 1 for column in columns) <= room:
        return columns
    rows = np.arange(0, len(table), 1 + len(table) // _SAMPLE)

    def relevance(column: Input) -> float:
        x = column.encode(table.take(rows))
        x = np.hstack([x, np.abs(x)])
        return float(np.abs((x - x.mean(0)).T @ targets[rows] / (x.std(0)[:, None] + 1e-9)).max())

    kept = set()
    for column in sorted(columns, key=relevance, reverse=True):
        if column.width - 1 <= room:
            kept.add(column.name)
            room -= column.width - 1
    return [column for column in columns if column.name in kept]

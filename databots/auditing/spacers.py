"""Totals whose range takes in a spacer or a heading, where the totals around them do not.

Padding changes no value, and is often meant: a row that is inserted there falls within the range.
So it is reported only where it is the exception, which suggests a slip of the mouse.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from databots.auditing.sheet import Content, FormulaSheet, Index
from databots.auditing.traits import traits_of
from rspn.tables.formats import Formula

_TOTALS = {f"={name}(@)" for name in ("SUM", "AVERAGE", "MIN", "MAX")}


class Total(NamedTuple):
    """`tight` is its formula over the figures alone, which lie along `axis` in the lines `span`."""

    at: Index
    axis: int
    span: tuple[int, int]
    tight: Formula
    is_padded: bool
    ends_in_heading: bool

    @property
    def group(self) -> tuple:
        """The same for totals that stand side by side, over the same lines."""
        return self.axis, self.at[self.axis], self.span


def odd_paddings(sheet: FormulaSheet) -> Iterator[tuple[Total, Index]]:
    """Each padded total that is an exception, with a tight one to compare it with."""
    totals = list(_totals(sheet))
    tight: dict[tuple, list[Index]] = defaultdict(list)
    for total in (x for x in totals if not x.is_padded):
        tight[total.group].append(total.at)
        tight[(total.axis,)].append(total.at)
    for total in (x for x in totals if x.is_padded):
        others = tight[total.group]
        if total.ends_in_heading:
            others = [*dict.fromkeys(others[:2] + tight[(total.axis,)][:2])]
        if len(others) > 1:
            yield total, others[0]


def _totals(sheet: FormulaSheet) -> Iterator[Total]:
    """Those of one range in their own column or row."""
    is_term = sheet.is_data | (sheet.content == Content.ERROR)
    for row, column in np.argwhere(sheet.is_aggregate & (sheet.family >= 0)).tolist():
        cell = sheet.cell((row, column))
        formula = sheet.formulas[cell]
        reference = formula.references[0]
        if reference.prefix or any(reference.fixed) or traits_of(formula).skeleton not in _TOTALS:
            continue
        area = reference.area(*cell)
        axis = int(area.right - area.left > 1)
        if area[1 - axis :: 2] != (cell[1 - axis], cell[1 - axis] + 1):
            continue
        slices = sheet.slices(area)
        terms = np.flatnonzero(is_term[slices])
        if len(terms) < 2:
            continue
        first, last = (sheet.lines[axis][slices[axis].start + terms[x]] for x in (0, -1))
        headings = sheet.is_heading[slices].ravel()
        if not headings[terms[-1] + 1 :].all():
            continue  # it ends in an item that has no figures yet
        changes = first - area[axis], last + 1 - area[axis + 2]
        tight = formula._replace(references=(reference.stretched(axis, *changes),))
        ends_in_heading = bool(headings[: terms[0]].any() or headings[terms[-1] + 1 :].any())
        yield Total((row, column), axis, (first, last), tight, any(changes), ends_in_heading)

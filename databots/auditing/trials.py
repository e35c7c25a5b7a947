"""Trying a rival in a cell: whether it could belong there, and what it gives."""

import math
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from databots.auditing.book import FormulaBook, Value
from databots.auditing.digits import digits_of
from databots.auditing.reach import Reach, cells_of, leads_to, reach_of, refers_to
from databots.auditing.rivals import Origin, Rival
from databots.auditing.sheet import Cell, FormulaSheet, Index
from databots.auditing.traits import traits_of
from rspn.tables.formats import Formula, Reference

_NEAR = 0.25
_MANY = 4
_BY_A_RATE = ("=@*#", "=#*@", "=-@*#", "=@*(#+#)")


class Tried(NamedTuple):
    rival: Rival
    value: Value
    agrees: bool
    """With the cell's value, as far as that was rounded."""
    reach: Reach
    cells: set[tuple]


class Trials:
    """The rivals of one sheet that were kept, and how each line bears them out."""

    def __init__(self, book: FormulaBook, sheet: FormulaSheet) -> None:
        self.book, self.sheet = book, sheet
        self.slack, self.digits = np.zeros((2, *sheet.shape))
        known = np.isfinite(sheet.numbers)
        self.slack[known], self.digits[known] = digits_of(sheet.numbers[known])
        self.kept: dict[Index, list[Tried]] = defaultdict(list)
        self.line_digits: dict[tuple, float] = defaultdict(float)
        self.explained: set[Cell] = set()
        self.line_votes: Counter[tuple] = Counter()

    def trial(self, rival: Rival) -> bool:
        """Keep a rival unless it plainly cannot belong. True if it gives the cell's value."""
        sheet, index, formula = self.sheet, rival.at, rival.formula
        cell, is_typed = sheet.cell(index), sheet.is_typed[index]
        if rival.origin is Origin.NEIGHBOUR and self._slides(rival):
            return False
        reach = reach_of(self.book, sheet, cell, formula)
        if not reach.is_whole or (rival.origin is Origin.NEIGHBOUR and self._misfits(rival, reach)):
            return False
        cells = cells_of(sheet, cell, formula)
        if self._is_circular(rival, cells) or self._is_known(rival, cells):
            return False
        value, own = self.book.value(sheet, cell, formula), sheet.value(index)
        agrees = value == own
        if isinstance(value, float) and isinstance(own, float):
            agrees = abs(value - own) <= (self.slack[index] if is_typed else 1e-9 * (1 + abs(own)))
        if rival.headings and not (agrees and self.digits[index] > 1):
            return False
        if (
            not agrees
            and not self._is_vouched_for(rival)
            and self._is_no_better(rival, value, cells)
        ):
            return False
        if is_typed and not agrees and _may_be_the_mean(formula, value, own, reach):
            mean = formula._replace(pieces=("=AVERAGE(", ")"))
            return self.trial(Rival(index, mean, Origin.LABEL, rival.axis))
        if not is_typed and agrees and self._is_respelling(rival, cells, reach):
            return True
        line = self.line(rival)
        self.line_votes[*line, agrees] += bool(not agrees or own)
        self.explained.update([cell] * bool(agrees))
        self.line_digits[line] += agrees * self.digits[index]
        if not (agrees and self._is_control_total(rival, cells)):
            self.kept[index].append(Tried(rival, value, bool(agrees), reach, cells))
        return bool(agrees)

    def _is_known(self, rival: Rival, cells: set[tuple]) -> bool:
        """An idea that a neighbour or an edit has offered already, with better grounds."""
        known = self.kept.get(rival.at, ()) if rival.origin is Origin.IMAGINED else ()
        return any(
            x.cells == cells and x.rival.formula.pieces == rival.formula.pieces for x in known
        )

    def _slides(self, rival: Rival) -> bool:
        """A total that is copied along its own line: a lone one, or onto a term of another.

        Or a lone formula over a block, whose copy would take in most of that block again.
        """
        sheet, index, axis = self.sheet, rival.at, rival.axis
        assert rival.source
        is_lone = sheet.copies[axis][rival.source] < 2
        if is_lone and any(_is_loose_block(x) for x in rival.formula.references):
            return not rival.headings
        is_term = (
            sheet.is_aggregate[rival.source]
            and sheet.is_used[axis][index]
            and sheet.is_used[2][index]
        )
        return bool((is_lone or is_term) and not rival.headings and recurs(rival))

    def _is_vouched_for(self, rival: Rival) -> bool:
        """It stands on both sides, and has something to work on where it stands."""
        if not (rival.on_both_sides and rival.source):
            return False
        cell = self.sheet.cell(rival.source)
        return bool(reach_of(self.book, self.sheet, cell, rival.formula).figures)

    def _is_no_better(self, rival: Rival, value: Value, cells: set[tuple]) -> bool:
        """A forecast, a neighbour that cannot be evaluated, or a sum that leaves out amounts."""
        sheet, cell = self.sheet, self.sheet.cell(rival.at)
        if rival.origin is not Origin.NEIGHBOUR:
            return False
        if sheet.is_typed[rival.at] and _is_forecast(rival):
            return True
        if value is None:
            return bool(sheet.copies[rival.axis][rival.source] < _MANY)
        own = sheet.formulas.get(cell)
        if not own or {traits_of(x).skeleton for x in (own, rival.formula)} != {"=SUM(@)"}:
            return False
        own_cells = cells_of(sheet, cell, own)
        extra = [x for x in own_cells - cells if len(x) == 2]
        return cells < own_cells and not any(
            sheet.is_aggregate[x] or sheet.is_year[x] for x in extra
        )

    def _misfits(self, rival: Rival, reach: Reach) -> bool:
        """A copy that refers to words or to nothing, where its source does not."""
        sheet, source = self.sheet, rival.source
        assert source
        if reach.figures and not reach.lone_texts:
            return False
        usual = reach_of(self.book, sheet, sheet.cell(source), rival.formula)
        is_empty = not reach.figures and usual.figures and not rival.on_both_sides
        return bool(is_empty or reach.lone_texts > usual.lone_texts)

    def _is_circular(self, rival: Rival, cells: set[tuple]) -> bool:
        """Whether a cell that it refers to is, or seems to be, worked out from this one."""
        sheet, cell = self.sheet, self.sheet.cell(rival.at)
        terms = [x for x in cells if len(x) == 2]
        if sheet.uses[rival.at] and leads_to(sheet, terms, cell):
            return True
        for index in terms if rival.origin is Origin.VALUES else ():
            others = (x.rival for x in self.kept.get(index, ()) if x.agrees)
            formulas = (x.formula for x in others if x.source or traits_of(x.formula).only_adds)
            is_typed = sheet.family[index] < 0
            if is_typed and any(refers_to(x, sheet.cell(index), cell) for x in formulas):
                return True
        return False

    def _is_control_total(self, rival: Rival, cells: set[tuple]) -> bool:
        """A total that is typed from elsewhere, for a formula over the same terms to check."""
        is_used, terms = self.sheet.is_used[1 - rival.axis], (x for x in cells if len(x) == 2)
        is_sum = rival.origin is Origin.VALUES and traits_of(rival.formula).only_adds
        return is_sum and not is_used[rival.at] and all(is_used[x] for x in terms)

    def _is_respelling(self, rival: Rival, cells: set[tuple], reach: Reach) -> bool:
        """Of a rival that agrees: it takes the same cells, or adds only a blank that is not there
        to be filled, as the last of some bands has no upper bound.
        """
        sheet, cell = self.sheet, self.sheet.cell(rival.at)
        own = sheet.formulas[cell]
        own_cells = cells_of(sheet, cell, own)
        if rival.origin is Origin.UNPATCHED:
            return False
        if cells > own_cells and not rival.on_both_sides:
            return len(cells - own_cells) == reach.lone_blanks
        has_same_literals = traits_of(own).literals == traits_of(rival.formula).literals
        return cells == own_cells and (bool(sheet.value(rival.at)) or has_same_literals)

    def line(self, rival: Rival) -> tuple:
        family = traits_of(rival.formula).family if rival.origin is Origin.NEIGHBOUR else None
        return rival.origin, rival.axis, rival.at[1 - rival.axis], family


def recurs(rival: Rival) -> bool:
    """Whether it refers to cells before or after its own, in the line that it is copied along."""
    axis = rival.axis
    for reference in rival.formula.references:
        first, last = reference.span(1 - axis)
        is_relative = not (reference.prefix or any(reference.fixed[:2]))
        if is_relative and reference.span(axis)[0] and first <= 0 <= last:
            return True
    return False


def _is_loose_block(reference: Reference) -> bool:
    is_block = reference.top != reference.bottom and reference.left != reference.right
    return is_block and not any(reference.fixed)


def _is_forecast(rival: Rival) -> bool:
    """Whether it lies further along the row, and multiplies by an assumption as a forecast does."""
    is_later = rival.axis == 1 and rival.source is not None and rival.source > rival.at
    skeleton = traits_of(rival.formula).skeleton
    is_assumed = skeleton in _BY_A_RATE or any(x.fixed[1] for x in rival.formula.references)
    return is_later and is_assumed and "*" in skeleton


def _may_be_the_mean(formula: Formula, value: Value, own: Value, reach: Reach) -> bool:
    """Whether a number that is typed in a row of sums is near the mean of their terms instead."""
    if traits_of(formula).skeleton != "=SUM(@)" or reach.figures < 3:
        return False
    if isinstance(value, float) and isinstance(own, float):
        return math.isclose(value / reach.figures, own, rel_tol=_NEAR)
    return False

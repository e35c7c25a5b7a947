"""Totals, differences and ratios that typed numbers obey, where no formula says so.

Each stretch of a line between headings takes the relation that explains most of its digits. The
arrays here are turned so that a relation joins rows, and is copied along them.
"""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from databots.auditing.digits import digits_of
from databots.auditing.rivals.edits import summed
from databots.auditing.rivals.rival import Origin, Rival
from databots.auditing.sheet import FormulaSheet, Index, Label, earliest, latest
from rspn.tables.columns import Array, Mask
from rspn.tables.formats import Formula, Places, Reference

MOST_TYPED = 100_000
_LEAST_DIGITS = 4.5
"""Some hundreds of relations are tried, so fewer digits agree by chance."""
_LABEL_DIGITS = {Label.TOTAL: 2.5, Label.DERIVED: 1.0}
"""What a fitting word before the line is worth."""
_MISS_DIGITS, _ROUNDED_DIGITS = 1.0, 0.3
"""What it costs to miss a number, and to give it only once rounded."""
_GUESS_MISS = 0.3
"""A number further than this from the sum and the mean above it is something else."""
_UNROUNDED, _LEAST_MULTIPLES = 1e-7, 4
"""So many fractions, each given so closely, are no multiples of another line by chance."""
_RUNS_ABOVE, _RUNS_BELOW, _NEAR = np.arange(32, 1, -1), np.arange(16, 1, -1), range(1, 8)
_PAIRS = np.array(list(itertools.permutations(_NEAR, 2))).T[::-1, :, None]
_OPERATIONS: dict[str, Callable[[Array, Array], Array]] = {
    "=a+b": np.add,
    "=a-b": np.subtract,
    "=a*b": np.multiply,
    "=a/b": np.divide,
    "=a/b*100": lambda a, b: a / b * 100,
    "=a/b-1": lambda a, b: a / b - 1,
    "=(a/b-1)*100": lambda a, b: (a / b - 1) * 100,
}


class Family(NamedTuple):
    """[relations, typed cells]: what each gives, or NaN, and whether agreeing shows anything."""

    values: Array
    is_telling: Mask
    label: Label
    formula: Callable[[int, int], Formula]
    """From the number of a relation and of a typed cell."""


def relations(sheet: FormulaSheet) -> Iterator[Rival]:
    if 0 < sheet.is_typed.sum() <= MOST_TYPED:
        for axis in (0, 1):
            with np.errstate(all="ignore"):
                rivals = _Search(sheet, axis).rivals()
            yield from rivals


class _Search:
    """For relations that are copied along `axis`."""

    def __init__(self, sheet: FormulaSheet, axis: int) -> None:
        self.sheet, self.axis = sheet, axis
        self.numbers, self.headings = (
            self._turned(sheet.window.stored),
            self._turned(sheet.is_heading),
        )
        self.rows, self.columns = np.nonzero(self._turned(sheet.is_typed))
        own = self.rows, self.columns
        self.typed, self.labels = self.numbers[own], self._turned(sheet.labels[axis])[own]
        self.slack, self.digits = digits_of(self.typed)
        self.tops, self.bottoms = latest(self.headings, 0)[own] + 1, earliest(self.headings, 0)[own]
        breaks = self.headings.copy()
        breaks[:, 0] = True
        self.all_stretches = breaks.cumsum().reshape(breaks.shape)
        _, self.starts, self.stretch = np.unique(self.all_stretches[own], True, True)
        self.best = np.full(len(self.starts), _LEAST_DIGITS)
        self.chosen: dict[int, tuple[Any, int, Array]] = {}

    def rivals(self) -> list[Rival]:
        above = np.vstack([self.tops, self.tops + 1, self.rows - _RUNS_ABOVE[:, None]])
        is_total = self._turned(self.sheet.is_aggregate).copy()
        self._weigh(self._sums(above, self.rows, fewest=1))
        self._weigh(self._sums(self.rows + 1, self.rows + 1 + _RUNS_BELOW[:, None]))
        is_total[self.rows, self.columns] |= np.isin(self.stretch, list(self.chosen))
        self._weigh(self._sums(above, self.rows, only=is_total))
        self._weigh(self._sums(above[:2], self.rows, mean=True))
        for family in itertools.chain(self._pairs(), self._shares(), self._multiples()):
            self._weigh(family)
        found = [
            Rival(self._index(at), formula(number, at), Origin.VALUES, self.axis)
            for formula, number, cells in self.chosen.values()
            for at in cells.tolist()
        ]
        return found + list(self._guesses(is_total))

    def _weigh(self, family: Family) -> None:
        residuals, applies = np.abs(family.values - self.typed), np.isfinite(family.values)
        digits = (self.digits - _ROUNDED_DIGITS * (residuals > 1e-6)) * family.is_telling
        gains = np.where(residuals <= self.slack, digits, -_MISS_DIGITS * applies)
        scores = np.add.reduceat(gains, self.starts, 1)
        scores += _LABEL_DIGITS[family.label] * (self.labels[self.starts] >= family.label)
        numbers, stops = scores.argmax(0), [*self.starts[1:], len(self.typed)]
        for stretch in np.flatnonzero(scores.max(0) > self.best + 1e-6).tolist():
            number, start = int(numbers[stretch]), self.starts[stretch]
            self.best[stretch] = scores[number, stretch]
            cells = start + np.flatnonzero(applies[number, start : stops[stretch]])
            self.chosen[stretch] = family.formula, number, cells

    def _sums(
        self,
        starts: Places,
        stops: Places,
        only: Mask | None = None,
        mean: bool = False,
        fewest: int = 2,
    ) -> Family:
        """Of the rows from `starts` up to `stops`, or of `only` some cells in them.

        A line that is called a total needs only the `fewest` amounts to show that it is one.
        """
        starts, stops = np.broadcast_arrays(starts, stops)
        numbers = self.numbers if only is None else np.where(only, self.numbers, np.nan)
        terms = np.nan_to_num(numbers)
        layers = np.zeros((3, len(terms) + 1, terms.shape[1]))
        layers[:, 1:] = np.cumsum([terms, terms != 0, np.isfinite(numbers)], 1)
        first, last = starts.clip(0, len(terms)), stops.clip(0, len(terms))
        total, nonzero, count = layers[:, last, self.columns] - layers[:, first, self.columns]
        is_within = (starts >= self.tops) & (stops <= self.bottoms) & (count > 0)
        values = np.where(is_within, total / count if mean else total, np.nan)

        def formula(number: int, at: int) -> Formula:
            column, rows = self.columns[at], range(first[number, at], last[number, at])
            if only is not None:
                cells = [self._index(at, row) for row in rows if only[row, column]]
                return summed(self.sheet, self._index(at), cells)
            cells = [x for row in rows if self.sheet.is_data[x := self._index(at, row)]]
            area = self.sheet.area(cells[0 if mean else self._past_totals(cells)], cells[-1])
            reference = Reference.to(area, *self.sheet.cell(self._index(at)))
            return Formula(("=AVERAGE(" if mean else "=SUM(", ")"), (reference,))

        # A number before two others that add up to it is more often the start of a difference.
        is_likely = (not mean) & (nonzero > 1 + (starts > self.rows))
        is_called = (self.labels == Label.TOTAL) & (nonzero >= fewest)
        return Family(values, is_likely | is_called, Label.TOTAL, formula)

    def _past_totals(self, cells: list[Index]) -> int:
        """How many cells at the start of a sum are earlier totals of nothing, and their terms."""
        sheet = self.sheet
        zeros = itertools.takewhile(lambda x: not np.nan_to_num(sheet.numbers[x]), cells[:-1])
        totals = (sheet.is_aggregate[x] or sheet.labels[self.axis][x] == Label.TOTAL for x in zeros)
        return max((count for count, is_total in enumerate(totals, 1) if is_total), default=0)

    def _pairs(self) -> Iterator[Family]:
        rows = self.rows - _PAIRS
        a, b = np.where(rows >= self.tops, self.numbers[rows.clip(0), self.columns], np.nan)
        is_telling = (a != 0) & (b != 0) & (a != 1) & (b != 1) & (a != b) & (b != 100)

        def formula(text: str, number: int, at: int) -> Formula:
            return self._written(text, at, *((row, None) for row in rows[:, number, at].tolist()))

        for text, operation in _OPERATIONS.items():
            yield Family(operation(a, b), is_telling, Label.DERIVED, partial(formula, text))

    def _shares(self) -> Iterator[Family]:
        """Of a nearby line's largest number, which is its total."""
        sizes, stretches = np.nan_to_num(np.abs(self.numbers)).ravel(), self.all_stretches.ravel()
        order = np.lexsort((sizes, stretches))
        largest = order[np.searchsorted(stretches, stretches, "right") - 1] % self.numbers.shape[1]
        rows = (self.rows - np.array(_NEAR)[:, None]).clip(0)
        wholes = largest.reshape(self.numbers.shape)[rows, self.columns]
        shares = self.numbers[rows, self.columns] / self.numbers[rows, wholes]
        shares[rows < self.tops] = np.nan

        def formula(text: str, number: int, at: int) -> Formula:
            row = int(rows[number, at])
            return self._written(text, at, (row, None), (row, int(wholes[number, at])))

        for text, scale in ("=a/b", 1), ("=a/b*100", 100):
            yield Family(scale * shares, shares != 1, Label.DERIVED, partial(formula, text))

    def _multiples(self) -> Iterator[Family]:
        """Of a nearby line, by a number that the sheet lacks, such as a rate or a grand total."""
        is_pasted = (self.slack < _UNROUNDED * np.abs(self.typed)) & (self.typed % 1 != 0)
        if not is_pasted.any():
            return
        rows = self.rows - np.array(_NEAR)[:, None]
        bases = np.where(rows >= self.tops, self.numbers[rows.clip(0), self.columns], np.nan)
        ratios = pd.DataFrame((self.typed / bases).T).groupby(self.stretch)
        factors = ratios.transform("median").to_numpy().T
        # Two lines that do not vary are multiples of each other, whatever they mean.
        is_telling = is_pasted & (self.typed != np.roll(self.typed, 1)) & (np.abs(factors) != 1)
        is_telling &= np.abs(bases * factors - self.typed) <= self.slack
        hits = np.add.reduceat(is_telling, self.starts, 1, dtype=np.intp)
        is_telling &= hits[:, self.stretch] >= _LEAST_MULTIPLES
        is_telling[:, self.starts] = False  # one cell is spent on finding the number

        def formula(number: int, at: int) -> Formula:
            factor = factors[number, at]
            text = min(f"=a*{factor:.12G}", f"=a/{1 / factor:.12G}", key=len)
            return self._written(text, at, (int(rows[number, at]), None))

        yield Family(bases * factors, is_telling, Label.DERIVED, formula)

    def _guesses(self, is_total: Mask) -> Iterator[Rival]:
        """For a line that is called a total, though no relation gives its numbers."""
        wanted = (self.labels == Label.TOTAL) & ~np.isin(self.stretch, list(self.chosen))
        if not wanted.any():
            return
        ends = is_total | self._turned(
            self.sheet.is_year | (self.sheet.labels[self.axis] == Label.TOTAL)
        )
        after_total = latest(ends, 0)[(self.rows - 1).clip(0), self.columns] + 1
        starts = np.maximum(self.tops, after_total)[None]
        for mean in (False, True):
            family = self._sums(starts, self.rows[None], mean=mean)
            is_near = np.abs(family.values - self.typed) <= _GUESS_MISS * np.abs(self.typed)
            for at in np.flatnonzero(wanted & is_near[0] & family.is_telling[0]).tolist():
                yield Rival(self._index(at), family.formula(0, at), Origin.LABEL, self.axis)

    def _written(self, text: str, at: int, *operands: tuple[int, int | None]) -> Formula:
        """`text` with a and b for two rows. One with a column of its own is fixed to it."""
        references, cell = [], self.sheet.cell(self._index(at))
        for row, column in operands:
            index = self._index(at, row, column)
            area = self.sheet.area(index, index)
            fixed = Reference.to(area, 0, 0)._replace(fixed=(True,) * 4)
            references.append(Reference.to(area, *cell) if column is None else fixed)
        return Formula(tuple(text.replace("b", "a").split("a")), tuple(references))

    def _index(self, at: int, row: int | None = None, column: int | None = None) -> Index:
        row = self.rows.item(at) if row is None else row
        column = self.columns.item(at) if column is None else column
        return (row, column) if self.axis else (column, row)

    def _turned(self, cells: NDArray[Any]) -> NDArray[Any]:
        return cells if self.axis else cells.T

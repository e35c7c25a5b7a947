"""A column as one small whole number for each distinct value."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rspn.tables import Column
from rspn.tables.columns import UNCOMPUTED

Indices = NDArray[np.intp]
BLANK = -1
_MANTISSA = 2.0**40
"""Numbers that agree in this much are the same, whatever sums made them."""


@dataclass
class Coded:
    """`codes` has each row's index among the distinct values, or BLANK."""

    column: Column
    rows: Indices
    """Each row's index in `column`."""
    codes: Indices

    @classmethod
    def of(cls, column: Column, rows: Indices) -> "Coded":
        if column.amounts is None:
            indices, labels = column.distinct_labels
            named = np.array([None if x in ("", UNCOMPUTED) else x for x in labels], object)
            codes = pd.factorize(named)[0][indices[rows]].astype(float)
            return cls(column, rows, pd.factorize(np.where(codes < 0, np.nan, codes))[0])
        mantissa, exponent = np.frexp(column.amounts[rows])
        codes = pd.factorize(np.ldexp(np.round(mantissa * _MANTISSA) / _MANTISSA, exponent))[0]
        stray = np.flatnonzero((codes == BLANK) & ~column.lacking[rows])
        if len(stray):
            texts = column.text[rows[stray]].astype(object)
            texts[texts == UNCOMPUTED] = None
            own = pd.factorize(texts)[0]
            codes[stray] = np.where(own < 0, BLANK, own + codes.max() + 1)
        return cls(column, rows, codes)

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def is_text(self) -> bool:
        return self.column.kind == "text"

    @cached_property
    def counts(self) -> Indices:
        return np.bincount(self.codes[self.codes != BLANK])

    @cached_property
    def first_rows(self) -> Indices:
        codes, first = np.unique(self.codes, return_index=True)
        return first[codes != BLANK]

    @cached_property
    def labels(self) -> list[str]:
        """Each value as text."""
        cells = self.column.labels if self.is_text else self.column.text
        return cells[self.rows[self.first_rows]].tolist()

"""The detector, with PyOD's methods."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from databots.novelty.columns import Quantity, as_table, learn_columns
from databots.novelty.examination import Examination

MIN_ROWS = 20


class Detector:
    """Learns a table's ordinary rows. `X` is an array, a DataFrame or an `rspn.tables.Table`.

    After `fit`, `left_out_` says why each unlearned column is so, and `too_small_` whether there
    were too few rows to learn from, in which case no row is flagged.
    """

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def fit(self, X: Any, y: Any = None) -> Self:
        table = as_table(X)
        self.names_ = table.names
        self.columns_, self.left_out_ = learn_columns(table)
        self.too_small_ = len(table) < MIN_ROWS
        self.threshold_ = 8.0
        self.examination_ = self.examine(table)
        self.decision_scores_ = self.examination_.score
        self.labels_ = self.examination_.flagged.astype(int)
        return self

    def examine(self, X: Any) -> Examination:
        table = as_table(X, self.names_)
        oddness = np.zeros((len(table), len(self.columns_)))
        for place, column in enumerate(self.columns_):
            if isinstance(column, Quantity):
                oddness[:, place] = np.abs(np.nan_to_num(column.read(table)))
        score = oddness.max(1, initial=0)
        flagged = (score > self.threshold_) & (not self.too_small_)
        return Examination(self.columns_, score, flagged, oddness, 0 * oddness)

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        return self.examine(X).score

    def predict(self, X: Any) -> NDArray[np.int_]:
        return self.examine(X).flagged.astype(int)

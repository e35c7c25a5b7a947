"""The detector, with PyOD's methods and what scikit-learn asks of an estimator."""

import numbers
import sys
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import rspn
from databots.novelty.columns import (
    as_table,
    check_width,
    columns_from_json,
    columns_to_json,
    learn_columns,
)
from databots.novelty.examination import Examination
from databots.novelty.examining import examine
from databots.novelty.inputs import Inputs
from databots.novelty.network import MIN_ROWS
from databots.novelty.placement import check_device, on_device
from databots.novelty.training import train
from databots.novelty.verdict import THRESHOLD
from rspn.errors import InputError
from rspn.files import PathLike
from rspn.runs import seeded
from rspn.tables import Profile
from rspn.tables.columns import Array, Category, Quantity

TASK = "databots.novelty"


class Detector:
    """Learns a table's ordinary rows without labels, and scores how odd any row is.

    Args:
        seed: Of the training.
        device: Where rows are scored: "auto", "cpu", "cuda" and so on.

    Attributes:
        threshold_: The score above which a row is flagged.
        decision_scores_: [rows] The scores of the fitted rows.
        labels_: [rows] 1 for each of them that is flagged, and 0 for the rest.
        examination_: What `examine` would give for them.
        left_out_: By name, why each unlearned column is so.
        too_small_: Whether there was too little to learn from, so that no row is flagged.
        names_: The table's columns.
        columns_: The encoding of each that is learned.
        profiles_: By name, what each of those holds.
        net_: The network.
    """

    threshold_ = THRESHOLD
    net_: rspn.Network | None
    names_: list[str]
    columns_: list[Quantity | Category]
    profiles_: dict[str, Profile]
    left_out_: dict[str, str]
    too_small_: bool
    examination_: Examination
    decision_scores_: Array
    labels_: NDArray[np.int_]

    def __init__(self, seed: int = 0, device: str = "auto") -> None:
        self.seed, self.device = seed, device

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn what is ordinary. The rows may include odd ones.

        Args:
            X: A DataFrame, a [rows, columns] array or an `rspn.tables.Table`.
            y: Ignored.

        Returns:
            This detector.
        """
        if not isinstance(self.seed, numbers.Integral) or self.seed < 0:
            raise InputError(f"The seed should be a whole number, 0 or more, got {self.seed!r}.")
        check_device(self.device)
        table = as_table(X)
        check_width(len(table.names))
        self.names_ = table.names
        self.columns_, self.left_out_ = learn_columns(table)
        self.profiles_ = {column.name: table.profile(column.name) for column in self.columns_}
        self.too_small_ = len(table) < MIN_ROWS or not self.columns_
        inputs = Inputs(self.columns_)
        cells = inputs.read(table)
        with seeded(self.seed):
            self.net_ = train(inputs, cells) if self.columns_ else None
        self.examination_ = self._examine(inputs, cells)
        self.decision_scores_ = self.examination_.score
        self.labels_ = self.examination_.flagged.astype(int)
        return self

    def examine(self, X: Any) -> Examination:
        """Judge rows and their cells, each row on its own, so a large table may come in chunks.

        Args:
            X: Rows as for `fit`. A number in another unit than its column had there is refused.

        Returns:
            `score` and `flagged` by row, `oddness` by row and column, and the expected values.
        """
        self._check_fitted()
        inputs = Inputs(self.columns_)
        given = as_table(X, self.names_)
        table = given.read_as(self.profiles_)
        if table.columns != given.columns:  # whoever has read it so already reports such cells
            table.check_units()
        return self._examine(inputs, inputs.read(table))

    def decision_function(self, X: Any) -> Array:
        """Score rows as PyOD does.

        Args:
            X: Rows as for `fit`.

        Returns:
            [rows] Higher is odder, and a row is flagged above `threshold_`.
        """
        return self.examine(X).score

    def score_samples(self, X: Any) -> Array:
        """Score rows as scikit-learn does.

        Args:
            X: Rows as for `fit`.

        Returns:
            [rows] The opposite of `decision_function`, so lower is odder.
        """
        return -self.decision_function(X)

    def score(self, X: Any, y: Any = None) -> float:
        """What `cross_val_score` and a grid search use, unless they are given another scoring.

        Args:
            X: Rows as for `fit`.
            y: [rows] 1 for an odd row and 0 for an ordinary one, or as in scikit-learn, -1 and 1.

        Returns:
            The ROC-AUC, or NaN if the rows are all of one kind. Without `y`, the mean of
            `score_samples`.
        """
        scores = self.decision_function(X)
        return -float(scores.mean()) if y is None else _roc_auc(scores, np.ravel(y))

    def predict(self, X: Any) -> NDArray[np.int_]:
        """Flag the odd rows.

        Args:
            X: Rows as for `fit`.

        Returns:
            [rows] 1 for a flagged row, and 0 for an ordinary one.
        """
        return self.examine(X).flagged.astype(int)

    def fit_predict(self, X: Any, y: Any = None) -> NDArray[np.int_]:
        """Fit, and flag the odd ones among the same rows.

        Args:
            X: Rows as for `fit`.
            y: Ignored.

        Returns:
            [rows] `labels_`.
        """
        return self.fit(X).labels_

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings, for scikit-learn's `clone`.

        Args:
            deep: Ignored, since no setting is an estimator.

        Returns:
            The constructor's arguments by name.
        """
        return {"seed": self.seed, "device": self.device}

    def set_params(self, **params: Any) -> Self:
        """Change settings, as a grid search does.

        Args:
            **params: Some of the constructor's arguments.

        Returns:
            This detector.
        """
        if unknown := params.keys() - self.get_params().keys():
            raise InputError(f"A detector's settings are seed and device, not {min(unknown)!r}.")
        vars(self).update(params)
        return self

    @property
    def n_features_in_(self) -> int:
        """How many columns the fitted table had."""
        return len(self.names_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "net_")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags  # only scikit-learn calls this

        inputs = InputTags(sparse=True, categorical=True, string=True, allow_nan=True)
        return Tags("outlier_detector", TargetTags(required=False), input_tags=inputs)

    def __repr__(self) -> str:
        return f"Detector(seed={self.seed}, device={self.device!r})"

    def save(self, path: PathLike, *, overwrite: bool = False) -> rspn.Run:
        """Write a run folder for `load` and `rspn export`. It holds no training row.

        Args:
            path: The folder.
            overwrite: Whether to replace a run that is there.

        Returns:
            The run.
        """
        self._check_fitted()
        if self.net_ is None or self.too_small_:
            raise InputError(
                f"There is no bot to save: it takes {MIN_ROWS} rows, with some column that is not "
                "an ID or free text."
            )
        encodings = {
            "own_columns": True,
            "names": self.names_,
            "left_out": self.left_out_,
            **columns_to_json(self.columns_, self.profiles_),
        }
        config = {"task": {"type": TASK}, "seed": int(self.seed)}
        return rspn.save(self.net_, path, overwrite=overwrite, config=config, encodings=encodings)

    @classmethod
    def load(cls, source: PathLike | rspn.Run) -> Self:
        """Open a saved detector.

        Args:
            source: A run, or its folder, from `save` or `databots scan --save`.

        Returns:
            A detector that examines new rows. It has no scores of the rows that it learned from.
        """
        saved = source if isinstance(source, rspn.Run) else rspn.load(source)
        if saved.config.get("task") != {"type": TASK} or not saved.encodings:
            raise InputError(f"{saved.path} is not a run from databots scan or Detector.save.")
        detector, encodings = cls(saved.config["seed"]), saved.encodings
        detector.net_, detector.too_small_ = saved.net, False
        detector.names_, detector.left_out_ = encodings["names"], encodings["left_out"]
        detector.columns_, detector.profiles_ = columns_from_json(encodings)
        return detector

    def _examine(self, inputs: Inputs, cells: Array) -> Examination:
        with on_device(self.net_, self.device, len(cells)):
            return examine(self.net_, inputs, cells)

    def _check_fitted(self) -> None:
        if self.__sklearn_is_fitted__():
            return
        error: type = InputError
        if theirs := sys.modules.get("sklearn.exceptions"):  # whose callers catch its own error
            error = type("NotFittedError", (InputError, theirs.NotFittedError), {})
        raise error("This detector has learned nothing yet. Call fit first.")


def _roc_auc(scores: Array, labels: NDArray[Any]) -> float:
    """The chance that an odd row scores above an ordinary one, with half for a tie."""
    kinds = set(labels.tolist())
    if len(labels) != len(scores) or not (kinds <= {0, 1} or kinds <= {-1, 1}):
        raise InputError("y should have 1 for each odd row and 0 for the rest, or else -1 and 1.")
    if len(kinds) < 2:
        return np.nan
    odd = labels == (-1 if -1 in kinds else 1)
    rank = pd.Series(scores).rank().to_numpy()[odd].mean()
    return float((rank - (odd.sum() + 1) / 2) / (~odd).sum())

"""The table model as scikit-learn estimators. Importing this module needs scikit-learn."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from rspn.tables import Table
from rspn.tables.answers import answers
from rspn.tabular.fitting import table_config
from rspn.tabular.request import Request
from rspn.tabular.rows import Rows
from rspn.tabular.trainer import EnsembleTrainer

__all__ = ["Classifier", "Regressor"]


class _Estimator(BaseEstimator):
    """Learns the model that `rspn.fit` would save, without its report or its run folder.

    X is an array of numbers, or a DataFrame that may also hold categories and dates. Either may
    have blanks. `overrides` change the config, as in `["trainer.steps=200"]`.
    """

    def __init__(
        self, model: str = "medium", random_state: Any = 0, overrides: Sequence[str] = ()
    ) -> None:
        self.model = model
        self.random_state = random_state
        self.overrides = overrides

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _inputs(self, X: Any, **checks: Any) -> pd.DataFrame:
        if isinstance(X, pd.DataFrame):
            frame = validate_data(self, X, skip_check_array=True, reset=checks["reset"])
        else:
            frame = pd.DataFrame(validate_data(self, X, ensure_all_finite="allow-nan", **checks))
        names = [f"x{place}" for place in range(frame.shape[1])]
        return frame.set_axis(names, axis=1).reset_index(drop=True)

    def _training_inputs(self, X: Any, y: Any) -> pd.DataFrame:
        frame = self._inputs(X, reset=True, ensure_min_samples=2)
        if y is None:
            raise ValueError("This estimator requires y to be passed, but the target y is None.")
        return frame

    def _learn(self, frame: pd.DataFrame, y: NDArray[Any], task: str) -> None:
        check_consistent_length(frame, y)
        targets = {f"y{place}": column for place, column in enumerate(y.reshape(len(y), -1).T)}
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        config = table_config([f"model={self.model}", f"seed={seed}", *self.overrides])
        table, request = Table.from_frame(frame.assign(**targets)), Request([*targets], task)
        job = Rows(table, request, EnsembleTrainer(config))
        model = job.learn_all("all")
        self.net_, self.schema_ = model.net, model.schema

    def _answers(self, X: Any, prefix: str) -> NDArray[np.float64]:
        check_is_fitted(self)
        found = answers(self.net_, self.schema_, self.schema_.read(self._inputs(X, reset=False)))
        return found.filter(regex=f"^{prefix}_").to_numpy(np.float64)


class Regressor(RegressorMixin, _Estimator):
    """Predicts one number or several, and their 90% intervals."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Learn to predict numbers.

        Args:
            X: [rows, columns], as a DataFrame or an array.
            y: [rows], or [rows, targets].

        Returns:
            The estimator itself.
        """
        frame = self._training_inputs(X, y)
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        self._learn(frame, y, "regression")
        self.target_shape_ = y.shape[1:]
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Answer for new rows.

        Args:
            X: [rows, columns], as in `fit`.

        Returns:
            [rows], or [rows, targets], as `y` was.
        """
        return self._answers(X, "predicted").reshape(-1, *self.target_shape_)

    def predict_interval(self, X: Any) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Give each answer its 90% interval.

        Args:
            X: [rows, columns], as in `fit`.

        Returns:
            The lower ends and the upper ends, each shaped as from `predict`.
        """
        lower, upper = (self._answers(X, end) for end in ("lower", "upper"))
        return lower.reshape(-1, *self.target_shape_), upper.reshape(-1, *self.target_shape_)


class Classifier(ClassifierMixin, _Estimator):
    """Predicts a class, and the probability of each."""

    def fit(self, X: Any, y: Any) -> Self:
        """Learn to predict classes.

        Args:
            X: [rows, columns], as a DataFrame or an array.
            y: [rows] labels.

        Returns:
            The estimator itself.
        """
        frame = self._training_inputs(X, y)
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(y)
        classes, places = np.unique(y, return_inverse=True)
        self._learn(frame, places, "classification")
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Say how likely each class is.

        Args:
            X: [rows, columns], as in `fit`.

        Returns:
            [rows, classes], in the order of `classes_`.
        """
        return self._answers(X, "probability")

    def predict(self, X: Any) -> NDArray[Any]:
        """Answer for new rows.

        Args:
            X: [rows, columns], as in `fit`.

        Returns:
            [rows], the likeliest label of each.
        """
        likeliest = self.predict_proba(X).argmax(1)
        return self.classes_[likeliest]

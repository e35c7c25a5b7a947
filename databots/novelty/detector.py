"""The detector, with PyOD's methods."""

import numbers
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

import rspn
from databots.novelty.columns import as_table, columns_from_json, columns_to_json, learn_columns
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
MAX_COLUMNS = 2000


class Detector:
    """Learns a table's ordinary rows. `X` is an array, a DataFrame or an `rspn.tables.Table`.

    After `fit`, `examination_` covers the rows given, `net_` is the network, and `left_out_` says
    why each unlearned column is so. If `too_small_`, there was too little to learn from, and no
    row is flagged.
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
        """`y` is ignored."""
        if not isinstance(self.seed, numbers.Integral) or self.seed < 0:
            raise InputError(f"The seed should be a whole number, 0 or more, got {self.seed!r}.")
        check_device(self.device)
        table = as_table(X)
        if len(table.names) > MAX_COLUMNS:
            raise InputError(
                f"The table has {len(table.names):,} columns, and {MAX_COLUMNS:,} can be learned."
            )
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
        """Each row is judged on its own, so a large table may come in chunks.

        A number in another unit than its column had in training is refused.
        """
        self._check_fitted()
        inputs = Inputs(self.columns_)
        given = as_table(X, self.names_)
        table = given.read_as(self.profiles_)
        if table.columns != given.columns:  # whoever has read it so already reports such cells
            table.check_units()
        return self._examine(inputs, inputs.read(table))

    def decision_function(self, X: Any) -> Array:
        """Higher is odder, and a row is flagged above `threshold_`."""
        return self.examine(X).score

    def predict(self, X: Any) -> NDArray[np.int_]:
        """1 for a flagged row, and 0 for an ordinary one."""
        return self.examine(X).flagged.astype(int)

    def fit_predict(self, X: Any, y: Any = None) -> NDArray[np.int_]:
        return self.fit(X).labels_

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"seed": self.seed, "device": self.device}

    def set_params(self, **params: Any) -> Self:
        vars(self).update(vars(type(self)(**self.get_params() | params)))
        return self

    def __repr__(self) -> str:
        return f"Detector(seed={self.seed}, device={self.device!r})"

    def save(self, path: PathLike, *, overwrite: bool = False) -> rspn.Run:
        """Write a run folder for `load` and `rspn export`. It holds no training row."""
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
        if not hasattr(self, "net_"):
            raise InputError("This detector has learned nothing yet. Call fit first.")

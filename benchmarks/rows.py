"""`rspn fit` on rows beside CatBoost: error, time, and how often the 90% intervals hold.

Both have default settings, learn from the same four fifths of a table and predict the rest.
"""

import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import catboost
import numpy as np
import pandas as pd

import rspn
from benchmarks.table_sets import UNTUNED, friedman
from benchmarks.timing import print_table
from rspn.estimators import Classifier, Regressor

HEADINGS = ["Table", "Rows", "Error ÷ CatBoost's", "`rspn.fit`, s", "Estimator, s", "CatBoost, s"]
HEADINGS += ["Coverage", "With a blank, least"]


def error(truth: pd.Series, answers: np.ndarray) -> float:
    """The RMSE of the number, or of the probabilities of the classes in their sorted order."""
    wanted = pd.get_dummies(truth) if answers.ndim == 2 else truth
    return float(np.sqrt(np.square(answers - wanted.to_numpy(float)).mean()))


def coverage(run: rspn.Run, rows: pd.DataFrame) -> float:
    found = run.predict(rows)
    return float(found["y"].between(found["lower_y"], found["upper_y"]).mean())


def compared(name: str, folder: Path) -> list[float]:
    frame = UNTUNED[name]().sample(frac=1, random_state=0, ignore_index=True)
    seen, new = frame[len(frame) // 5 :], frame[: len(frame) // 5]
    x, new_x = seen.drop(columns="y"), new.drop(columns="y")
    has_classes = frame["y"].dtype.kind not in "iuf"
    ask = "predict_proba" if has_classes else "predict"
    labels = [column for column in x if x[column].dtype.kind not in "iuf"]
    peer = catboost.CatBoostClassifier if has_classes else catboost.CatBoostRegressor
    ours = Classifier if has_classes else Regressor
    ours(overrides=["trainer.steps=1"]).fit(x, seen["y"])  # loads this shape's kernel

    times = [time.perf_counter()]
    run = rspn.fit(seen, "y", out=folder / name)
    answers = run.predict(new_x).filter(like="probability_" if has_classes else "predicted_")
    times.append(time.perf_counter())
    getattr(ours().fit(x, seen["y"]), ask)(new_x)
    times.append(time.perf_counter())
    fitted = peer(verbose=0, allow_writing_files=False, cat_features=labels).fit(x, seen["y"])
    theirs = getattr(fitted, ask)(new_x)
    times.append(time.perf_counter())

    truth = new["y"].astype(pd.CategoricalDtype(fitted.classes_)) if has_classes else new["y"]
    ratio = error(truth, answers.to_numpy().reshape(theirs.shape)) / error(truth, theirs)
    covered = [np.nan, np.nan]
    if not has_classes:
        blanked = (coverage(run, new.assign(**{column: np.nan})) for column in x)
        covered = [coverage(run, new), min(blanked)]
    return [len(seen), ratio, *np.diff(times), *covered]


def beside_catboost(names: Iterable[str], folder: Path) -> None:
    found = {name: compared(name, folder) for name in names}
    table = [
        [name, f"{row[0]:,}", *(f"{x:.2f}" for x in row[1:5])]
        + ["" if np.isnan(x) else f"{x:.0%}" for x in row[5:]]
        for name, row in found.items()
    ]
    means = np.exp(np.log([row[1:5] for row in found.values()]).mean(0))
    print_table(HEADINGS, [*table, ["Geometric mean", "", *(f"{x:.3f}" for x in means), "", ""]])


def far_out(folder: Path) -> None:
    """Each of the inputs that matter in Friedman's function, in turn, far past its range of 1."""
    run, random = rspn.fit(friedman(1000), "y", out=folder / "far"), np.random.default_rng(1)
    table = []
    for times in (3, 10, 30):
        x = random.uniform(size=(1000, 10))
        x[np.arange(1000), np.arange(1000) % 5] = times
        y = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2
        y += 10 * x[:, 3] + 5 * x[:, 4] + random.normal(size=1000)
        rows = pd.DataFrame(x).add_prefix("x").assign(y=y)
        table.append([str(times), f"{coverage(run, rows):.0%}"])
    print_table(["Times the range", "Coverage"], table)


def main(data: Path | None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        far_out(Path(folder))
        beside_catboost(UNTUNED, Path(folder))

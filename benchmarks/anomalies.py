"""ROC-AUC on labelled anomaly sets, through `databots scan`, and the novelty gate on a stream."""

import io
import json
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.anomaly_sets import anomaly_sets
from benchmarks.timing import print_table
from databots.cli import main as databots
from databots.novelty import StreamDetector


def scan(file: Path) -> Path:
    """The command itself, from the CSV file to the JSON file, in this process."""
    out = file.with_suffix(".json")
    with suppress(SystemExit), redirect_stdout(io.StringIO()):
        databots(["scan", str(file), "--json", str(out)])
    return out


def scores_in(out: Path) -> np.ndarray:
    (table,) = json.loads(out.read_text("utf-8"))["tables"]
    return np.array([row["score"] for row in sorted(table["rows"], key=lambda row: row["row"])])


def forest(x: np.ndarray) -> np.ndarray:
    from sklearn.ensemble import IsolationForest

    return -IsolationForest(random_state=0).fit(x).score_samples(x)


def autoencoder(x: np.ndarray) -> np.ndarray:
    from pyod.models.auto_encoder import AutoEncoder

    return AutoEncoder(random_state=0, verbose=0).fit(x).decision_scores_


def measure(rows: pd.DataFrame, y: np.ndarray, file: Path) -> list[float]:
    """Each method's ROC-AUC, then its seconds. Only the peers get their rows standardised."""
    from sklearn.metrics import roc_auc_score
    from sklearn.preprocessing import scale

    rows.to_csv(file, index=False)
    numbers = pd.get_dummies(rows).astype(float)
    standard = scale(numbers.fillna(numbers.median()))
    methods: list[Callable[[], np.ndarray | Path]] = [
        lambda: scan(file),
        lambda: forest(standard),
        lambda: autoencoder(standard),
    ]
    areas, seconds = [], []
    for method in methods:
        start = time.perf_counter()
        scores = method()
        seconds.append(time.perf_counter() - start)
        areas.append(roc_auc_score(y, scores_in(scores) if isinstance(scores, Path) else scores))
    return areas + seconds


def gate(gated: bool) -> list[object]:
    """100,000 rows that repeat one pattern and then another, with 0.2% of them spoiled."""
    random, count = np.random.default_rng(100), 100_000
    x = random.normal(size=(count, 3)) @ random.normal(size=(3, 8))
    x += 0.2 * random.normal(size=x.shape)
    x[count // 2 :, 0] += 5
    spoiled = random.random(count) < 0.002
    x[spoiled, random.integers(0, 8, spoiled.sum())] += 3
    stream, start = StreamDetector(gated=gated), time.perf_counter()
    pieces = [piece for chunk in np.split(x.round(3), 20) for piece in stream.update(chunk)]
    speed = count / (time.perf_counter() - start)
    flagged = np.concatenate([piece.flagged for piece in pieces])
    shares = 1 - stream.learned / count, flagged[spoiled].mean(), flagged[~spoiled].mean()
    return ["on" if gated else "off", *(100 * share for share in shares), speed]


def main(data: Path | None) -> None:
    print_table(
        ["Gate", "% skipped", "% of spoiled flagged", "% of others flagged", "Rows a second"],
        [gate(True), gate(False)],
    )
    sets = list(anomaly_sets())
    groups = {"UCI, development": sets[::2], "UCI, held out": sets[1::2]}
    if data is not None:
        files = {file.stem: np.load(file) for file in sorted((data / "anomalies").glob("*.npz"))}
        groups["ADBench"] = [(name, _frame(x["X"]), x["y"]) for name, x in files.items()]
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        warm_up = np.random.default_rng(0).normal(size=(64, 3))  # so that no one pays for imports
        measure(_frame(warm_up), np.arange(64) % 2, Path(folder, "warm-up.csv"))
        for group, sets in groups.items():
            results = {name: measure(x, y, Path(folder, f"{name}.csv")) for name, x, y in sets}
            lines += [[name, *row] for name, row in results.items()]
            lines.append([f"Mean, {group}", *np.mean(list(results.values()), 0)])
    names = ["Scan", "Isolation Forest", "PyOD AutoEncoder", "Scan, s", "Forest, s", "PyOD, s"]
    print_table(["Set", *names], lines)


def _frame(x: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(x).add_prefix("x")

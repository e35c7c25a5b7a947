"""Cascade-correlation on the two spirals, scikit-learn's digits and parity, and pruning."""

import tempfile
import time
from pathlib import Path
from statistics import mean
from typing import Any

import torch
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

import rspn
from benchmarks.experiments import by_seed, measured
from benchmarks.timing import print_table
from rspn.nodes import Dense

SEEDS = range(10)


def main(data: Path | None) -> None:
    spirals = [measured("two_spirals", f"seed={seed}") for seed in SEEDS]
    _print_seeds(spirals, "test/accuracy", "hidden_units", "test/accuracy_between", "seconds")
    rows = [_related("None", None), _related("194 points", 1), _related("770 points", 4)]
    header = ["Run on offer", "Solved", "Recruits", "Epochs", "Mean epochs", "Mean CPU seconds"]
    print_table(header, rows)
    pruned = [measured("majority", "prune=skeleton", f"seed={seed}") for seed in SEEDS]
    for run in pruned:
        run["majority gates"] = sum("MAJORITY" in gate for gate in run["gates"].values())
    _print_seeds(pruned, "test/accuracy", "weights_kept", "majority gates", "seconds")
    digits_and_parity()


def digits_and_parity() -> None:
    for shuffled in (True, False):
        print("Digits, a random third" if shuffled else "Digits, the last third")
        runs = [_digits(seed, shuffled) for seed in SEEDS]
        _print_seeds(
            runs,
            "test/loss",
            "logistic loss",
            "test/accuracy",
            "logistic accuracy",
            "hidden_units",
            "seconds",
        )
    for per in ("step", "sequence"):
        print(f"Parity, a target for each {per}")
        _print_seeds(
            [_parity(seed, per) for seed in SEEDS], "test/accuracy", "hidden_units", "seconds"
        )


def _digits(seed: int, shuffled: bool) -> dict[str, Any]:
    """The peer also sees our validation cases."""
    x, test_x, y, test_y = train_test_split(
        *load_digits(return_X_y=True), test_size=1 / 3, shuffle=shuffled, random_state=seed
    )
    peer = LogisticRegression(max_iter=5000).fit(x, y)
    return _grown(64, 10, (x, y), (test_x, test_y), seed) | {
        "logistic loss": log_loss(test_y, peer.predict_proba(test_x)),
        "logistic accuracy": peer.score(test_x, test_y),
    }


def _parity(seed: int, per: str) -> dict[str, Any]:
    """Learned from 500 strings of 20 bits, and scored on 500 of 100."""

    def cases(length: int) -> tuple[torch.Tensor, torch.Tensor]:
        bits = torch.randint(2, (500, length, 1))
        parities = bits.cumsum(1)[..., 0] % 2
        return bits.float(), parities if per == "step" else parities[:, -1]

    torch.manual_seed(seed)
    return _grown(1, 2, cases(20), cases(100), seed)


def _grown(inputs: int, classes: int, data: Any, test: Any, seed: int) -> dict[str, Any]:
    graph, start = rspn.Graph(x=inputs), time.process_time()
    graph.add("y", Dense(classes), "x")
    metrics = rspn.train(graph.build(), data, test=test, grow=True, seed=seed).metrics
    return metrics | {"seconds": time.process_time() - start}


def _related(label: str, density: int | None) -> list[Any]:
    """Learn turned spirals, given a run that learned the upright ones from another seed."""
    runs = []
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "source")
        for seed in SEEDS:
            if density:
                measured("two_spirals", f"seed={seed + 10}", f"task.density={density}", out=source)
            offer = [f"grow.runs=['{source.as_posix()}']"] if density else []
            runs.append(
                measured("two_spirals", f"seed={seed}", f"task.turn={15 + 17 * seed}", *offer)
            )
    return [
        label,
        sum(run["test/accuracy"] == 1 for run in runs),
        mean(run["hidden_units"] + run["recruited_runs"] for run in runs),
        by_seed(runs, "train/steps"),
        round(mean(run["train/steps"] for run in runs)),
        mean(run["seconds"] for run in runs),
    ]


def _print_seeds(runs: list[dict[str, Any]], *keys: str) -> None:
    rows = [[key, by_seed(runs, key), mean(run[key] for run in runs)] for key in keys]
    print_table(["Metric", "Seeds 0 to 9", "Mean"], rows)

"""How much of a hidden group `databots.find` gathers from a few of its rows."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import databots
from benchmarks.scan import orders
from benchmarks.timing import print_table

Case = tuple[pd.DataFrame, np.ndarray]
"""A table, and which of its rows are in the group."""
SEEDS = range(100, 130)
"""`find` was developed on seeds 0 to 29."""


def segment(seed: int) -> Case:
    """One of several kinds of row, among columns that have nothing to do with kind."""
    random, rows = np.random.default_rng(seed), (100, 300, 2000)[seed % 3]
    kinds = random.integers(random.integers(3, 7), size=rows)
    frame = pd.DataFrame({"name": [f"r{row}" for row in range(rows)]})
    for place in range(random.integers(3, 7)):
        frame[f"m{place}"] = random.normal(random.normal(100, 25, 6)[kinds], 4).round(1)
    for place in range(random.integers(3)):
        frame[f"noise{place}"] = random.normal(size=rows).round(2)
    for place in range(random.integers(3)):
        frame[f"tag{place}"] = random.choice([*"wxyz"][: random.integers(2, 5)], rows)
    return frame, kinds == 0


def pattern(seed: int) -> Case:
    """Twelve orders that share unusual values in two or three columns."""
    random, rows = np.random.default_rng(seed), (100, 300, 2000)[seed % 3]
    frame, group = orders(rows, 12, seed), random.permutation(rows) < 12
    for name in random.choice(frame.columns[7:], random.integers(2, 4), replace=False):
        place = frame[name].mean() + random.choice([-4, 4]) * frame[name].std()
        frame.loc[group, name] = random.normal(place, 0.2 * frame[name].std(), 12).round(2)
    return frame, group


def measure(cases: list[Case], examples: int) -> list[float]:
    """Precision and recall at the automatic cut, and precision given the group's size."""
    figures = []
    for seed, (frame, group) in enumerate(cases):
        like = np.random.default_rng(seed).choice(np.flatnonzero(group), examples, replace=False)
        others = int(group.sum()) - examples
        found = group[databots.find(frame, like).index]
        nearest = group[databots.find(frame, like, count=others).index]
        precision = found.mean() if len(found) else np.nan
        figures.append([precision, found.sum() / others, nearest.mean()])
    return np.nanmean(figures, 0).round(2).tolist()


def sets(data: Path | None) -> Iterator[tuple[str, list[Case]]]:
    for make in (segment, pattern):
        yield make.__name__, list(map(make, SEEDS))
    if data:
        penguins = pd.read_csv(data / "tables" / "penguins.csv")
        species = penguins.pop("species")
        yield "penguins", [(penguins, (species == x).to_numpy()) for x in species.unique()] * 10


def main(data: Path | None) -> None:
    header = ["Group", "Examples", "Precision", "Recall", "Precision with --count"]
    print_table(header, ([name, n, *measure(x, n)] for name, x in sets(data) for n in (1, 3)))

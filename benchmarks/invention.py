"""`databots invent` beside two peers, scored by true functions that none of them sees."""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor

import databots
from benchmarks.invention_peers import COUNT, gaussian_process, gradient_ascent
from benchmarks.invention_problems import DEVELOPMENT, UNSEEN, Frame, Problem, optimum
from benchmarks.timing import print_table

SEEDS = (100, 101)
"""Not used in development."""


def ours(problem: Problem, table: Frame, seed: int) -> Frame:
    require = [f"{name}<={limit}" for name, limit in problem.limits.items()]
    options = {"minimize": problem.goals, "require": require, "bound": problem.bounds}
    return databots.invent(table, count=COUNT, seed=seed, **options).ideas


METHODS = {"databots": ours, "GP and DE": gaussian_process, "Gradient ascent": gradient_ascent}


def area(points: np.ndarray, corner: np.ndarray) -> float:
    """That two goals dominate, up to the corner."""
    points = points[(points < corner).all(1)]
    first, second = points[points[:, 0].argsort()].T
    return float(np.diff(first, append=corner[0]) @ (corner[1] - np.minimum.accumulate(second)))


def scores(problem: Problem, table: Frame, ideas: Frame) -> tuple[float, float, bool]:
    """The share of the gap closed, the share of valid ideas, and if the median beats the best row.

    With two goals the gap is in the area dominated, up to that of 32 points of the true Pareto set
    picked greedily, and an idea wins if no row dominates it.
    """
    valid = problem.valid(ideas)
    ours = np.where(valid[:, None], problem.truth(ideas)[problem.goals], np.inf)
    known = problem.truth(table)[problem.goals].to_numpy()[problem.valid(table)]
    if len(problem.goals) == 1:
        best = known.min()
        closed = (best - min(best, ours.min())) / (best - optimum(problem))
        return closed, valid.mean(), np.median(ours) < best
    dense = problem.designs(np.random.default_rng(0).uniform(-0.1, 1.1, (10**6, len(problem.box))))
    ideal = problem.truth(dense)[problem.goals].to_numpy()[problem.valid(dense)]
    corner = np.quantile(known, 0.9, axis=0)
    start, reached = area(known, corner), area(np.vstack([known, ours]), corner)
    beaten = (known <= ours[:, None]).all(2).any(1)
    ideal = ideal[ideal[:, 0].argsort()]
    ideal = ideal[ideal[:, 1] == np.minimum.accumulate(ideal[:, 1])]
    ideal, chosen = ideal[:: 1 + len(ideal) // 300], known
    for _ in range(COUNT):
        chosen = max((np.vstack([chosen, point]) for point in ideal), key=lambda x: area(x, corner))
    return (reached - start) / (area(chosen, corner) - start), valid.mean(), beaten.mean() < 0.5


def coverage(problem: Problem, ideas: Frame) -> float:
    """How often a new measurement of an idea falls within its interval."""
    truth = problem.truth(ideas)
    truth *= 1 + problem.noise * np.random.default_rng(0).standard_normal(truth.shape)
    return np.mean([truth[x].between(ideas[f"lower_{x}"], ideas[f"upper_{x}"]) for x in truth])


def compare(problems: list[Problem]) -> None:
    rows, means = [], []
    for problem in problems:
        tables = [problem.table(500, seed) for seed in SEEDS]
        ideas = [
            [way(problem, *own) for own in zip(tables, SEEDS, strict=True)]
            for way in METHODS.values()
        ]
        found = np.array(
            [[scores(problem, *own) for own in zip(tables, way, strict=True)] for way in ideas]
        )
        covered = np.mean([coverage(problem, own) for own in ideas[0]])
        rows.append([problem.name, *map(_cell, found), f"{covered:.0%}"])
        means.append((found, covered))
    found = np.concatenate([own for own, _ in means], 1)
    mean = [f"{gap:.1%}; {valid:.0%}; {wins:.0%}" for gap, valid, wins in found.mean(1)]
    rows.append(["Mean", *mean, f"{np.mean([own for _, own in means]):.0%}"])
    print_table(["Problem", *METHODS, "Within interval"], rows)


def _cell(found: np.ndarray) -> str:
    gaps, valid, wins = found.T
    return f"{', '.join(f'{gap:.0%}' for gap in gaps)}; {valid.mean():.0%}; {wins.sum():.0f}"


def concrete(data: Path) -> None:
    """Real mixes have no true function, so trees that saw every row stand in for one."""
    mixes = pd.read_csv(data / "tables" / "concrete.csv")
    parts = list(mixes.columns.drop("strength"))
    trees = HistGradientBoostingRegressor(random_state=0).fit(mixes[parts], mixes.strength)
    weaker = mixes[mixes.strength < mixes.strength.quantile(0.8)].reset_index(drop=True)
    box = {name: (weaker[name].min(), weaker[name].max()) for name in parts}
    problem = Problem(
        "concrete", box, lambda d: {"weakness": -trees.predict(d[parts])}, ["weakness"]
    )
    table = weaker[parts].assign(weakness=-weaker.strength)
    rows = [["The rows that were kept", weaker.strength.max(), weaker.strength.median()]]
    for name, way in METHODS.items():
        strengths = trees.predict(way(problem, table, SEEDS[0])[parts])
        rows.append([name, float(strengths.max()), float(np.median(strengths))])
    print_table(["Concrete, MPa", "Best", "Median"], rows)


def main(data: Path | None) -> None:
    print("Gap closed on each seed; valid ideas; seeds on which the median beats the best row.\n")
    compare(DEVELOPMENT)
    compare(UNSEEN)
    if data:
        concrete(data)
    beam = DEVELOPMENT[1]
    table, start = beam.table(1050, 0)[:1000], time.perf_counter()
    ours(beam, table, 0)
    print(f"1,000 rows of the welded beam, six results: {time.perf_counter() - start:.1f} s")

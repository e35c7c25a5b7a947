"""`databots invent` beside two peers, scored by true functions that none of them sees."""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor

import databots
from benchmarks.invention_peers import COUNT, gaussian_process, gradient_ascent
from benchmarks.invention_problems import DEVELOPMENT, UNSEEN, Frame, Problem, optimum
from benchmarks.timing import print_table

SEEDS = (100, 101)
"""Not used in development."""
CONCRETE = {
    "Least cement, for 45 MPa": ({"minimize": "cement", "choice": "cement"}, 45),
    "Cheapest binder, for 45 MPa": ({"minimize": "0.11*cement+0.06*slag"}, 45),
    "Least water, for 60 MPa": ({"minimize": "water", "choice": "water"}, 60),
}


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


def scores(problem: Problem, table: Frame, ideas: Frame) -> tuple[float, float]:
    """The share of the gap that the best valid idea closes, and the share of valid ideas.

    With two goals the gap is in the area dominated, up to that of 32 points of the true Pareto set
    picked greedily.
    """
    valid = problem.valid(ideas)
    ours = np.where(valid[:, None], problem.truth(ideas)[problem.goals], np.inf)
    known = problem.truth(table)[problem.goals].to_numpy()[problem.valid(table)]
    if len(problem.goals) == 1:
        best = known.min()
        closed = (best - min(best, ours.min())) / (best - optimum(problem))
        return closed, valid.mean()
    dense = problem.designs(np.random.default_rng(0).uniform(-0.1, 1.1, (10**6, len(problem.box))))
    ideal = problem.truth(dense)[problem.goals].to_numpy()[problem.valid(dense)]
    corner = np.quantile(known, 0.9, axis=0)
    start, reached = area(known, corner), area(np.vstack([known, ours]), corner)
    ideal = ideal[ideal[:, 0].argsort()]
    ideal = ideal[ideal[:, 1] == np.minimum.accumulate(ideal[:, 1])]
    ideal, chosen = ideal[:: 1 + len(ideal) // 300], known
    for _ in range(COUNT):
        chosen = max((np.vstack([chosen, point]) for point in ideal), key=lambda x: area(x, corner))
    return (reached - start) / (area(chosen, corner) - start), valid.mean()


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
        means.append([*found[..., 0].mean(1), found[0, :, 1].mean(), covered])
        gaps = [" and ".join(f"{gap:.0%}" for gap in own) for own in found[..., 0]]
        rows.append([problem.name, *gaps, *(f"{share:.0%}" for share in means[-1][-2:])])
    rows.append(["Mean", *(f"{share:.1%}" for share in np.mean(means, 0))])
    print_table(["Problem", *METHODS, "Our valid ideas", "Within interval"], rows)


def concrete_shares(data: Path, seed: int) -> list[float]:
    """Of the ideas for each of three jobs, those that meet the requirement.

    Real mixes have no true function, so a forest that saw every row stands in for one.
    """
    mixes = pd.read_csv(data / "tables" / "concrete.csv")
    parts = list(mixes.columns.drop("strength"))
    forest = RandomForestRegressor(random_state=0).fit(mixes[parts], mixes.strength)
    shares = []
    for options, least in CONCRETE.values():
        need = f"strength>={least}"
        ideas = databots.invent(mixes, require=need, fix={"age": 28}, seed=seed, **options).ideas
        shares.append(float((forest.predict(ideas[parts]) >= least).mean()))
    return shares


def concrete(data: Path) -> None:
    shares = np.transpose([concrete_shares(data, seed) for seed in SEEDS])
    rows = [[job, *(f"{x:.0%}" for x in own)] for job, own in zip(CONCRETE, shares, strict=True)]
    print_table(["Concrete", *(f"Seed {seed}" for seed in SEEDS)], rows)


def speed() -> None:
    """In a warm process, so each size runs once before it is timed."""
    rows = []
    for choices in (6, 60):
        x = np.random.default_rng(0).random((500, choices)).round(3)
        table = Frame(x).add_prefix("x").assign(y=np.square(x - 0.3).sum(1) + np.sin(6 * x[:, 0]))
        for _ in range(2):
            start = time.perf_counter()
            databots.invent(table, minimize="y")
        rows.append([choices, f"{time.perf_counter() - start:.1f}"])
    print_table(["Choices, in 500 rows", "Seconds"], rows)


def main(data: Path | None) -> None:
    print("The share of the gap that each method closes, on each seed.\n")
    compare(DEVELOPMENT)
    compare(UNSEEN)
    if data:
        concrete(data)
    speed()

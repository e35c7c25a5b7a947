"""`databots invent` beside two peers, scored by true functions that none of them sees."""

import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import NonlinearConstraint, differential_evolution

import databots
from benchmarks.invention_problems import DEVELOPMENT, UNSEEN, Frame, Problem
from benchmarks.timing import print_table

COUNT = 32


def ours(problem: Problem, table: Frame, seed: int) -> Frame:
    require = [f"{name}<={limit}" for name, limit in problem.limits.items()]
    return databots.invent(table, minimize=problem.goals, require=require, seed=seed).ideas


def optimum(problem: Problem) -> float:
    """The published one, or differential evolution's on the true functions."""
    if problem.optimum is not None:
        return problem.optimum

    def cost(units: np.ndarray) -> np.ndarray:
        designs = problem.designs(units.T)
        return np.where(problem.valid(designs), problem.truth(designs)[problem.goals[0]], 1e9)

    bounds = [(0, 1)] * len(problem.box)
    options = {"vectorized": True, "updating": "deferred", "polish": False, "tol": 1e-6}
    found = differential_evolution(cost, bounds, (), "rand1bin", 250, 60, seed=0, **options)
    problem.optimum = float(found.fun)
    return problem.optimum


def area(points: np.ndarray, corner: np.ndarray) -> float:
    """That two goals dominate, up to the corner."""
    points = points[(points < corner).all(1)]
    first, second = points[points[:, 0].argsort()].T
    return float(np.diff(first, append=corner[0]) @ (corner[1] - np.minimum.accumulate(second)))


def scores(problem: Problem, table: Frame, ideas: Frame) -> tuple[float, float, bool]:
    """The share of the gap closed, the share of valid ideas, and if the median beats the best row.

    With two goals the gap is in the area dominated, and an idea wins if no row dominates it.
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
    return (reached - start) / (area(ideal, corner) - start), valid.mean(), beaten.mean() < 0.5

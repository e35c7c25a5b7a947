"""`databots invent` beside BoTorch, as people work: from 15 rows, five rounds of four ideas."""

import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

import databots
from benchmarks.invention_campaigns import Experiment, Lookup, development, held_out
from benchmarks.invention_problems import Frame
from benchmarks.timing import print_table

ROUNDS, COUNT, SEEDS = 5, 4, range(5)
Campaign = Experiment | Lookup


class Outcome(NamedTuple):
    regret: float
    """The share of the gap from the best first row to the optimum that is left."""
    seconds: float
    covered: float
    """The share of the ideas' measured results that lie within their intervals."""


def ours(campaign: Campaign, table: Frame, seed: int) -> Frame:
    require = [f"{name}<={limit}" for name, limit in campaign.limits.items()]
    bound = {name: span[:2] for name, span in campaign.box.items()}
    options = {"require": require, "bound": bound, "number": list(bound)}
    return databots.invent(table, minimize=campaign.goal, count=COUNT, seed=seed, **options).ideas


def botorch(campaign: Campaign, table: Frame, seed: int) -> Frame:
    """qLogNoisyExpectedImprovement on a default SingleTaskGP, searched as its tutorials do."""
    from botorch.acquisition.logei import qLogNoisyExpectedImprovement
    from botorch.acquisition.objective import GenericMCObjective
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from botorch.models.transforms import Normalize
    from botorch.optim import optimize_acqf
    from gpytorch.mlls import ExactMarginalLogLikelihood

    torch.manual_seed(seed)
    x = torch.tensor(table[list(campaign.box)].to_numpy(float))
    y = torch.tensor(table[[campaign.goal, *campaign.limits]].to_numpy(float))
    bounds = x.new_tensor([span[:2] for span in campaign.box.values()]).T
    model = SingleTaskGP(x, y, input_transform=Normalize(x.shape[1], bounds=bounds))
    limits = [
        lambda draws, index=index, limit=limit: draws[..., index] - limit
        for index, limit in enumerate(campaign.limits.values(), 1)
    ]
    goal = GenericMCObjective(lambda draws, X=None: -draws[..., 0])
    with warnings.catch_warnings(action="ignore"):
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        gain = qLogNoisyExpectedImprovement(model, x, objective=goal, constraints=limits or None)
        found = optimize_acqf(gain, bounds, COUNT, num_restarts=10, raw_samples=512)[0]
    ideas = Frame(found.numpy(), columns=list(campaign.box))
    steps = {name: span[2] for name, span in campaign.box.items() if len(span) == 3}
    return ideas.assign(**{x: (ideas[x] / step).round() * step for x, step in steps.items()})


def run(campaign: Campaign, method: Callable[..., Frame], seed: int) -> Outcome:
    table, seconds, inside = campaign.start(seed), 0.0, []
    first = campaign.best(table)
    for number in range(ROUNDS):
        start = time.process_time()
        ideas = method(campaign, table, ROUNDS * seed + number)
        seconds += time.process_time() - start
        rows = campaign.measure(ideas)
        table = pd.concat([table, rows], ignore_index=True)
        if method is ours and isinstance(campaign, Experiment):
            results = [campaign.goal, *campaign.limits]
            inside += [rows[x].between(ideas[f"lower_{x}"], ideas[f"upper_{x}"]) for x in results]
    regret = (campaign.best(table) - campaign.optimum) / (first - campaign.optimum)
    return Outcome(regret, seconds, np.concatenate(inside).mean() if inside else np.nan)


def compare(campaigns: list[Campaign]) -> None:
    found = np.array(
        [[[run(own, way, seed) for seed in SEEDS] for way in (ours, botorch)] for own in campaigns]
    )
    report([own.name for own in campaigns], found)


def report(names: list[str], found: np.ndarray) -> None:
    """From [campaigns, methods, seeds, Outcome]."""
    rows = []
    for name, (regret, seconds, covered) in zip(names, found.transpose(0, 3, 1, 2), strict=True):
        cells = [f"{x.mean():.0%} ({' '.join(f'{100 * own:.0f}' for own in x)})" for x in regret]
        within = "" if np.isnan(covered[0, 0]) else f"{covered[0].mean():.0%}"
        rows.append([name, *cells, *(f"{x.mean():.1f}" for x in seconds), within])
    regret, seconds, _ = found.mean((0, 2)).T
    means = [*(f"{x:.1%}" for x in regret), *(f"{x:.1f}" for x in seconds)]
    rows.append(["Mean", *means, f"{np.nanmean(found[:, 0, :, 2]):.0%}"])
    header = ["Problem", "Regret", "BoTorch's", "Seconds", "BoTorch's", "Within interval"]
    print_table(header, rows)


def main(data: Path | None) -> None:
    if data is None:
        print("It needs --data.")
        return
    torch.set_num_threads(1)
    compare(development(data))
    compare(held_out())

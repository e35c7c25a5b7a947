"""Running the machine until it has many good ideas."""

import torch
from torch import Tensor

from databots.creativity import SEEDS, Thoughts, imagine
from databots.inventing.inventor import Inventor
from databots.inventing.verdict import measure

SAFE, MIDDLING, BOLD, RECKLESS = CAUTIONS = (4.0, 2.5, 1.5, 0.0)
STREAMS = 96


def search(
    inventor: Inventor, count: int, cautions: tuple[float, ...] = CAUTIONS, leaps: int = 2
) -> Tensor:
    """Legal designs, good and bad. Each stream of thought has a situation of its own.

    The streams start from known rows. Then, a few times over, they leap under noise from the best
    idea so far. After each start the ideas are refined along the critics' gradient.
    """
    rows, goals = inventor.rows, len(inventor.verdict.goals)
    situations = rows.new_zeros(STREAMS, inventor.situation_size)
    situations[:, 0] = rows.new_tensor(cautions).repeat(STREAMS)[:STREAMS]
    if inventor.is_pareto:  # each goal alone, to find the ends of the Pareto set
        own = torch.arange(STREAMS) // len(cautions) % goals
        situations[:, 1:] = 1e3 * (torch.eye(goals)[own] - 1)
    cues = rows[torch.randint(len(rows), (STREAMS,))]
    ideas = _think(inventor, cues, 0.5, 20, situations).best[:, -1]
    pool = _developed(inventor, ideas, situations, 24)
    for leap in range(leaps + inventor.is_pareto):
        if inventor.is_pareto:
            _rescale(inventor, pool)
            shares = -torch.rand(STREAMS, goals).log()
            situations[:, 1:] = 1.2 * shares / shares.sum(1, keepdim=True)
        noise = 0.8 / (1 + leap) * torch.rand(STREAMS, 1) ** 2
        ideas = _think(inventor, _best_for(inventor, pool, situations), noise, 1, situations).ideas
        pool = torch.cat([pool, _developed(inventor, ideas[:, 0], situations, 18)])
    # Neighbours of the best ideas, near and far, from which a varied batch can be picked.
    noise = 0.02 * 25 ** torch.rand(STREAMS, 1)
    best = _best_for(inventor, pool, situations)
    near = _think(inventor, best, noise, 12 + count // 8, situations).ideas
    mended = [_developed(inventor, near[:, k], situations, 3, 1) for k in range(2)]
    wild = _think(inventor, cues, 1.5, 4 + count // 16, situations).ideas
    return torch.cat([pool, *mended, near.flatten(0, 1), wild.flatten(0, 1)]).unique(dim=0)


def on_front(worths: Tensor) -> Tensor:
    """Which rows no other beats in one worth while matching it in all."""
    left, front = worths.sum(1).argsort(descending=True), torch.zeros(len(worths), dtype=torch.bool)
    while len(left):
        front[left[0]] = True
        left = left[(worths[left] > worths[left[0]]).any(1)]
    return front


def _think(
    inventor: Inventor, cues: Tensor, noise: float | Tensor, rounds: int, situations: Tensor
) -> Thoughts:
    return imagine(inventor.machine, cues, noise, rounds, int(torch.randint(SEEDS, ())), situations)


def _developed(
    inventor: Inventor, ideas: Tensor, situations: Tensor, rounds: int, polish: int = 6
) -> Tensor:
    """The first thought has no noise, so it is the refined idea itself, made legal."""
    noise = torch.tensor([0.0] + [0.05] * (polish - 1))
    thoughts = _think(
        inventor, inventor.refined(ideas, situations, rounds), noise, polish, situations
    )
    return thoughts.ideas.flatten(0, 1)


def _best_for(inventor: Inventor, pool: Tensor, situations: Tensor) -> Tensor:
    best = pool.new_empty(len(situations), pool.shape[1])
    for caution in situations[:, 0].unique():
        own = situations[:, 0] == caution
        scores = inventor.verdict.score(inventor.views(pool, caution), situations[own, None])
        best[own] = pool[scores.expand(int(own.sum()), -1, 1)[..., 0].argmax(1)]
    return best


def _rescale(inventor: Inventor, pool: Tensor) -> None:
    """Make each goal go from 0 to 1 over the Pareto set so far."""
    verdict, views = inventor.verdict, inventor.views(pool, BOLD)
    met = (measure(verdict.needs, views) >= 0).all(1)
    worths = measure(verdict.goals, views[met] if met.any() else views)
    front = worths[on_front(worths + 0.001 * worths.sum(1, keepdim=True))]
    ends = zip(verdict.goals, front.amin(0).tolist(), front.amax(0).tolist(), strict=True)
    verdict.goals = [
        aim._replace(origin=aim.origin + low * aim.scale, scale=aim.scale * max(high - low, 1e-2))
        for aim, low, high in ends
    ]

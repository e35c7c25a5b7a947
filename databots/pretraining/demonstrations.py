"""Example paths and visits, from which the planners' policies learn."""

from collections import deque

import numpy as np
import torch
from torch import Tensor

from databots.bot.chores import ACTIONS, HEAVIEST
from databots.bot.maze import FOOTPRINT, MOVES, SIDE, situation_of
from databots.bot.site import Cell

KINDS = ("scattered", "blocks", "walls", "dead ends")


def obstacle_map(
    random: np.random.Generator, kind: str, side: int = SIDE
) -> tuple[np.ndarray, Cell, Cell]:
    """A map, a start and a goal. They are at least half a side apart, and a way joins them."""
    while True:
        blocked = _obstacles(random, kind, side)
        start, goal = map(tuple, random.choice(np.argwhere(~blocked), 2).tolist())
        apart = np.abs(np.subtract(start, goal)).sum()
        if apart >= side / 2 and distances(blocked, goal)[start] < np.inf:
            return blocked, start, goal


def _obstacles(random: np.random.Generator, kind: str, side: int) -> np.ndarray:
    blocked = random.random((side, side)) < (0.28 if kind == "scattered" else 0.03)
    for _ in range(0 if kind == "scattered" else round(6 * (side / SIDE) ** 2)):
        height, width = random.integers(3, 7, 2)
        if kind == "walls":
            height, width = 1, random.integers(5, 13)
        shape = np.ones((height, width), bool)
        if kind == "dead ends":
            shape[:-1, 1:-1] = False
        shape = np.rot90(shape, int(random.integers(4)))[:side, :side]
        top, left = random.integers(side + 1 - np.array(shape.shape))
        blocked[top : top + shape.shape[0], left : left + shape.shape[1]] |= shape
    return blocked


def distances(blocked: np.ndarray, goal: Cell) -> np.ndarray:
    """The moves from each square to the goal, by breadth-first search."""
    found = np.full(blocked.shape, np.inf)
    found[goal] = 0
    unseen = {(row, column) for row, column in np.argwhere(~blocked).tolist()} - {goal}
    queue = deque([goal])
    while queue:
        here = queue.popleft()
        for square in unseen.intersection(_neighbours(here)):
            unseen.remove(square)
            found[square] = found[here] + 1
            queue.append(square)
    return found


def _neighbours(square: Cell) -> list[Cell]:
    return [(square[0] + down, square[1] + right) for down, right in MOVES]


def example_paths(maps: int, seed: int) -> tuple[Tensor, Tensor]:
    """The situations along a shortest path over each of some maps, and the moves made."""
    random, situations, moves = np.random.default_rng(seed), [], []
    for number in range(maps):
        blocked, here, goal = obstacle_map(random, KINDS[number % len(KINDS)])
        left, trodden = dict(np.ndenumerate(distances(blocked, goal))), 1.0 * blocked
        while here != goal:
            ahead = _neighbours(here)
            nearer = [move for move, to in enumerate(ahead) if left.get(to, np.inf) < left[here]]
            situations.append(situation_of(trodden, here, goal))
            moves.append(random.choice(nearer))
            trodden[here], here = FOOTPRINT, ahead[moves[-1]]
    return torch.stack(situations), torch.tensor(moves)


def example_visits(count: int, seed: int) -> tuple[Tensor, Tensor]:
    """Situations at a table, and what an orderly bot does next in each."""
    random = np.random.default_rng(seed)
    due, load = random.random((count, 3)) < 0.4, random.uniform(0, HEAVIEST, count)
    urges = np.c_[load > 1, due, np.ones(count)]
    order = np.array(
        [ACTIONS.index(name) for name in ("clone", "learn", "mark", "archive", "leave")]
    )
    return torch.tensor(np.c_[due, load]).float(), torch.tensor(order[urges.argmax(1)])

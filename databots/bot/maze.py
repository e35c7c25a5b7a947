"""Going round obstacles, as a task for the planner.

A situation is the rows and columns left to the goal, the bot's square, and a walled map, row by
row. On the map an obstacle is 1, and each imagined visit to a square leaves a footprint.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from databots.bot.planner import Planner
from rspn.graph import Node, Vector, positive, register
from rspn.network import Graph, Network
from rspn.nodes import MLP

MOVES = ((-1, 0), (1, 0), (0, -1), (0, 1))
SIDE = 16
REACH = 3
"""The policy sees this many squares each way."""
FOOTPRINT = 1 / 8
_AVERSION = 400.0


@register("databots.maze")
class Maze(Node):
    """The model of a map of `side` by `side`. A move costs 1, and getting nearer by 1 earns 1."""

    moves: Tensor

    def __init__(self, side: int = SIDE) -> None:
        width = positive("side", side) + 2
        super().__init__(output={"next": Vector(3 + width**2), "reward": Vector(1)})
        moves = [(-down, -right, down * width + right) for down, right in MOVES]
        self.register_buffer("moves", torch.tensor(moves, dtype=torch.get_default_dtype()))

    def setup(self, situation: Vector, action: Vector) -> None:
        pass

    def step(self, inputs: Any, state: None) -> tuple[dict[str, Tensor], None]:
        situation, action = inputs
        before = situation[:, :3]
        tried = before + action @ self.moves
        distance = before[:, :2].abs().sum(1, keepdim=True)
        under_way = distance > 0
        is_free = situation.gather(1, 3 + tried[:, 2:].long()) < 1
        after = torch.where(is_free & under_way, tried, before)
        reward = distance - after[:, :2].abs().sum(1, keepdim=True) - 1.0 * under_way
        here = before[:, 2:].long()
        worn = (situation.gather(1, 3 + here) + FOOTPRINT).clamp_max(1 - FOOTPRINT)
        following = torch.cat([after, situation[:, 3:]], 1).scatter(1, 3 + here, worn)
        return {"next": following, "reward": reward}, None


@register("databots.pathfinder")
class Pathfinder(Node):
    """Scores the moves from the squares within REACH and the goal's bearing. It never searches.

    Whatever the net says, it prefers a free square to a trodden one, and that to an obstacle.
    """

    offsets: Tensor

    def __init__(self, side: int = SIDE, hidden: int = 48) -> None:
        super().__init__(output=Vector(len(MOVES)))
        self.width, self.net = side + 2, MLP(len(MOVES), hidden)

    def setup(self, situation: Vector) -> None:
        span = range(-REACH, REACH + 1)
        around = [(down, right) for down in span for right in span if abs(down) + abs(right) > 1]
        offsets = [3 + down * self.width + right for down, right in [*MOVES, *around]]
        self.register_buffer("offsets", torch.tensor(offsets), persistent=False)
        self.net.setup(Vector(len(offsets) + 4))

    def step(self, situation: Tensor, state: None) -> tuple[Tensor, None]:
        squares = (situation[:, 2:3].long() + self.offsets).clamp(3, situation.shape[1] - 1)
        near, goal = situation.gather(1, squares), situation[:, :2]
        seen = torch.cat([(near > 0).to(near.dtype), goal.clamp(-1, 1), (goal / 6).tanh()], 1)
        return self.net.step(seen, None)[0] - _AVERSION * near[:, : len(MOVES)], None


def situation_of(blocked: np.ndarray, start: Any, goal: Any) -> Tensor:
    """From a square map that is True at obstacles, and two pairs of row and column."""
    walled = np.pad(blocked, 1, constant_values=True)
    square = (start[0] + 1) * len(walled) + start[1] + 1
    return torch.tensor(np.r_[np.subtract(goal, start), square, walled.ravel()]).float()


def pathfinder(side: int = SIDE) -> Network:
    """An untrained policy. Its weights suit a map of any side."""
    graph = Graph(situation=Maze(side).output["next"])
    graph.add("scores", Pathfinder(side), "situation")
    return graph.build()


def maze_planner(policy: Network, side: int = SIDE, **settings: Any) -> Network:
    graph = Graph(situation=Maze(side).output["next"])
    settings = {"horizon": 3 * side} | settings
    graph.add("planner", Planner(Maze(side), len(MOVES), policy=policy, **settings), "situation")
    return graph.build(engine="eager")

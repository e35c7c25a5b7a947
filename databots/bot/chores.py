"""What to do at a table, as a task for the planner.

A situation is whether the table is still to be learned, has findings to mark and is to be archived,
and then the bot's load as a multiple of what one bot should carry.
"""

from typing import Any

import torch
from torch import Tensor

from databots.bot.planner import Planner
from rspn.graph import Node, Vector, register
from rspn.network import Graph, Network
from rspn.nodes import MLP

ACTIONS = ("learn", "mark", "archive", "clone", "leave")
HEAVIEST = 2.0
_EFFORT = 0.125


@register("databots.chores")
class Chores(Node):
    """The model of a visit. A chore earns 1 if it is due and those before it are done.

    A clone takes half the load, which repays its keep above a load of 1. Leaving ends the visit,
    and every other action costs a little.
    """

    def __init__(self) -> None:
        super().__init__(output={"next": Vector(4), "reward": Vector(1)})

    def setup(self, situation: Vector, action: Vector) -> None:
        pass

    def step(self, inputs: Any, state: None) -> tuple[dict[str, Tensor], None]:
        situation, action = inputs
        due, load = situation[:, :3], situation[:, 3:]
        clones, stays = action[:, 3:4], 1 - action[:, 4:]
        done = action[:, :3] * due * (due.cumsum(1) == 1)
        reward = done.sum(1, keepdim=True) + clones * (load - 1 + _EFFORT) - _EFFORT * stays
        following = torch.cat([due - done, load - clones * load / 2], 1)
        return {"next": following * stays, "reward": reward}, None


def habits() -> Network:
    """An untrained policy."""
    graph = Graph(situation=4)
    graph.add("scores", MLP(len(ACTIONS), 16), "situation")
    return graph.build()


def chore_planner(policy: Network) -> Network:
    graph = Graph(situation=4)
    graph.add("planner", Planner(Chores(), len(ACTIONS), 4, policy, ideas=16), "situation")
    return graph.build(engine="eager")

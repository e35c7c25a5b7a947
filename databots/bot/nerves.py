"""A bot's nervous system: quadrant detectors that feel the pull of data, and a fovea that moves."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from databots.bot.ground import BANDS, DIRECTIONS, Ground
from databots.creativity import Imaginer
from rspn.graph import Node, Vector, delayed, register
from rspn.network import Graph, Network
from rspn.nodes import Dense

_NEVER = -1e4


@register("databots.quadrants")
class Quadrants(Node):
    """The pull of unseen data, from `Ground.sight`, as `sheets` [1] and `cells` [2], in windows.

    There is a detector for each of up, down, left, right, earlier sheets and later sheets.

    appeal = greed · sight − thrift · band + leaning[direction]
    share = softmax(exp(rivalry) · appeal), over the directions and bands that hold data
    cells = Σ share · distance[band] · direction;  sheets = Σ share · direction

    The first weights give the plain vector sum, in which each range counts by its size squared.
    """

    bands: Tensor

    def __init__(self) -> None:
        super().__init__(output={"sheets": Vector(1), "cells": Vector(2)})
        self.greed = torch.nn.Parameter(torch.ones(1))
        self.thrift = torch.nn.Parameter(torch.zeros(1))
        self.rivalry = torch.nn.Parameter(torch.zeros(1))
        self.leaning = torch.nn.Parameter(torch.zeros(DIRECTIONS, 1))
        self.register_buffer("bands", torch.arange(float(BANDS)))

    def setup(self, sight: Vector) -> None:
        if sight.size != DIRECTIONS * BANDS:
            raise ValueError(f"it reads {DIRECTIONS} directions by {BANDS} bands")

    def step(self, sight: Tensor, state: None) -> tuple[dict[str, Tensor], None]:
        sight = sight.unflatten(1, (DIRECTIONS, BANDS))
        appeal = self.greed * sight - self.thrift * self.bands + self.leaning
        rivals = torch.where(sight > 0, appeal, _NEVER) * self.rivalry.exp()
        shares = rivals.flatten(1).softmax(1).view_as(sight)
        firing = shares * (sight > 0)
        pull = firing[:, 1::2] - firing[:, ::2]
        return {"sheets": pull[:, :1].sum(2), "cells": pull[:, 1:] @ 2 ** (self.bands - 1)}, None


@register("databots.saccade")
class Saccade(Node):
    """place + move, on a whole sheet and from 0 to the `limits`: [batch, 3] each."""

    def __init__(self) -> None:
        super().__init__(output=Vector(3))

    def setup(self, place: Vector, move: Vector, limits: Vector) -> None:
        pass

    def step(self, inputs: Any, state: None) -> tuple[Tensor, None]:
        place, move, limits = inputs
        place = torch.minimum(place + move, limits).clamp_min(0)
        return torch.cat([(place[:, :1] + 0.5).floor(), place[:, 1:]], 1), None


def fovea() -> Network:
    """The window's next `place`, from its last one and the pulls of `sheets` and `cells`.

    Noise on the weights of `move` keeps it wandering, and `interest` from 0 to 1 damps the noise.
    At first it follows the pull as it is. The damping is frozen, so evolution cannot undo it.
    """
    graph = Graph(sheets=1, cells=2, interest=1, limits=3, seed=1)
    graph.add("unrest", Dense(1, "sigmoid"), "interest")
    graph.add("move", Imaginer(Dense(2, bias=False), 2), "cells", "unrest", "seed")
    graph.add("turn", Dense(1, bias=False), "sheets")
    graph.add("place", Saccade(), delayed("place"), ["turn", "move"], "limits")
    net = graph.build()
    torch.nn.init.eye_(net["move"].body.linear.weight)
    torch.nn.init.ones_(net["turn"].linear.weight)
    torch.nn.init.constant_(net["unrest"].linear.weight, -2.0).requires_grad_(False)
    torch.nn.init.zeros_(net["unrest"].linear.bias)
    return net


def nervous_system() -> Network:
    """Quadrant detectors and a fovea, before any evolution. Each time step is one look."""
    graph = Graph(sight=DIRECTIONS * BANDS, interest=1, limits=3, seed=1)
    graph.add("quadrants", Quadrants(), "sight")
    graph.add("fovea", fovea(), "quadrants.sheets", "quadrants.cells", "interest", "limits", "seed")
    return graph.build()


class Gaze:
    """The windows of the bots on a ground, which start at the first sheet's top left."""

    def __init__(self, net: Network, seeds: np.ndarray, population: Any = None) -> None:
        self.net, self.seeds, self.population = net, seeds[:, None], population
        self.places = np.zeros((len(seeds), 3))
        self.state: dict[str, Tensor] | None = None

    @torch.no_grad()
    def move(self, ground: Ground, met: np.ndarray) -> None:
        """Let the network choose the next places, after a look. What it `met` stirs interest."""
        features = {
            "sight": ground.sight(),
            "interest": np.count_nonzero(met, 1)[:, None] > 0,
            "limits": ground.limits,
        }
        inputs = {name: 1.0 * x[:, None] for name, x in (features | {"seed": self.seeds}).items()}
        signals, self.state = self.net(**inputs, state=self.state, population=self.population)
        self.places = signals["fovea"][:, 0].nan_to_num().double().cpu().numpy()

    def keep(self, bots: np.ndarray) -> None:
        self.places, self.seeds = self.places[bots], self.seeds[bots]
        self.state, self.population = (
            named and {name: value[bots] for name, value in named.items()}
            for named in (self.state, self.population)
        )

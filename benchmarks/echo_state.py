"""A reservoir run forward, beside reservoirpy on the same weights, in float64 as it does.

reservoirpy keeps its default, sparse, matrix. Ours is the same matrix held densely.
"""

import functools
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from benchmarks.stack_net import INPUTS
from benchmarks.timing import best_time, peak_megabytes
from rspn import Graph, Node, Vector

SIZES = [(1, 100), (32, 100), (1, 500), (32, 500)]
STEPS, LEAK = 500, 0.3


class Reservoir(Node):
    def __init__(self, weights: np.ndarray) -> None:
        super().__init__(output=Vector(len(weights)), state=Vector(len(weights)))
        self.register_buffer("weights", torch.tensor(weights))

    def step(self, x: torch.Tensor, h: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        h = (1 - LEAK) * h + LEAK * torch.tanh(torch.cat([x, h], 1) @ self.weights.T)
        return h, h


@torch.no_grad()
def measure(name: str, auto_over_best: Callable[..., float]) -> list[dict[str, Any]]:
    from reservoirpy import nodes

    found, baseline = [], peak_megabytes()
    for batch, units in SIZES:
        x = np.random.default_rng(0).standard_normal((batch, STEPS, INPUTS))
        peer = nodes.Reservoir(units, lr=LEAK, sr=0.9, seed=0)
        expected = peer.run(x)
        graph = Graph(x=INPUTS)
        graph.add("h", Reservoir(np.hstack([peer.Win.toarray(), peer.W.toarray()])), "x")
        net = graph.build().double()
        net.expect_steps(10**6)
        run, start = functools.partial(net, torch.tensor(x)), time.perf_counter()
        states, first = run()[0]["h"], time.perf_counter() - start
        np.testing.assert_allclose(states, expected, atol=1e-9)
        ours, theirs = (best_time(f, 0.3, 3) for f in (run, functools.partial(peer.run, x)))
        row = [name, f"{batch} × {units}", ours, "reservoirpy", theirs, peak_megabytes() - baseline]
        found.append({"row": row, "first": first, "auto": auto_over_best(net, run)})
    return found

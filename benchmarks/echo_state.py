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

    found, cases, baseline = [], [], peak_megabytes()
    for batch, units in SIZES:
        x = np.random.default_rng(0).standard_normal((batch, STEPS, INPUTS))
        peer = nodes.Reservoir(units, lr=LEAK, sr=0.9, seed=0)
        peer.initialize(x[0])
        graph = Graph(x=INPUTS)
        graph.add("h", Reservoir(np.hstack([peer.Win.toarray(), peer.W.toarray()])), "x")
        net = graph.build().double()
        net.expect_steps(10**6)
        run, start = functools.partial(net, torch.tensor(x)), time.perf_counter()
        run()
        first, ours = time.perf_counter() - start, best_time(run, 0.3, 3)
        row = [name, f"{batch} × {units}", ours, "reservoirpy", None, peak_megabytes() - baseline]
        found.append({"row": row, "first": first})
        cases.append((net, run, functools.partial(peer.run, x)))
    for result, (net, run, theirs) in zip(found, cases, strict=True):  # after our memory is known
        np.testing.assert_allclose(run()[0]["h"], theirs(), atol=1e-9)
        result["row"][4], result["auto"] = best_time(theirs, 0.3, 3), auto_over_best(net, run)
    return found

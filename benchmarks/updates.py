"""What one small update costs for each kind of job, and what a population does."""

import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from torch.utils.data import DataLoader, TensorDataset

import rspn
from benchmarks.cell_nets import with_read_out
from benchmarks.stack_net import INPUTS, OUTPUTS
from benchmarks.timing import best_time, print_table
from rspn.nodes import GRU

BATCH, UNITS, STEPS, ROUND = 16, 16, 10, 500
X, Y = torch.randn(2048, STEPS, INPUTS), torch.randn(2048, STEPS, OUTPUTS)


class Sampled(rspn.Task):
    def sample(self, size: int) -> rspn.Batch:
        cases = torch.randint(len(X), (size,))
        return rspn.Batch({"x": X[cases]}, Y[cases])

    def loss(self, outputs: Any, batch: rspn.Batch) -> torch.Tensor:
        return functional.mse_loss(outputs["y"], batch.target)


JOBS: dict[str, tuple[Any, dict[str, Any]]] = {
    "Tensors": ((X, Y), {}),
    "Unequal lengths and an own loss": (
        (X, Y, torch.randint(1, STEPS + 1, (len(X),))),
        {"loss": lambda prediction, target: (prediction - target).square().mean().sqrt()},
    ),
    "A DataLoader": (DataLoader(TensorDataset(X, Y), BATCH, shuffle=True), {}),
    "`torch.optim.RMSprop`": ((X, Y), {"optimiser": "RMSprop"}),
    "A Task": (Sampled(), {}),
}


def update_time(data: Any, **settings: Any) -> float:
    """In µs, with a round's share of its validation."""
    moments: list[float] = []
    rspn.train(
        with_read_out(GRU(UNITS)),
        data,
        steps=4 * ROUND,
        validate_every=ROUND,
        batch_size=BATCH,
        callback=lambda _: moments.append(time.perf_counter()),
        **settings,
    )
    return 1e6 * float(np.diff(moments).min()) / ROUND


def population_time(members: int) -> float:
    """In seconds: GRUs of 4 units, each with 100 steps of data, for 200 updates."""
    net, x = with_read_out(GRU(4)), torch.randn(members, 100, INPUTS)
    return best_time(lambda: rspn.train_population(net, (x, x[..., :OUTPUTS]), steps=200), 0, 2)


def main(data: Path | None) -> None:
    rows = [[name, update_time(given, **settings)] for name, (given, settings) in JOBS.items()]
    print_table(["Job", "An update, µs"], rows)
    print_table(["Members", "Seconds"], [[n, population_time(n)] for n in (100, 1000, 10_000)])

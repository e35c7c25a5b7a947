"""A user's own cell beside JAX: one pass through `rspn.scan`, and an update in `rspn.train`."""

from typing import Any

import torch

import rspn
from benchmarks import networks, whole_training
from benchmarks.stack_net import INPUTS, STEPS
from benchmarks.timing import best_time

CELL, SIZES = "LEM", [(4, 24), (64, 128)]
"""The kernel generator was not tuned on this cell. Sizes are the batch and the units."""
TRAINED = 16, 48


def one_pass(batch: int, units: int) -> tuple[float, float]:
    net, x = networks.network(CELL, units), torch.randn(batch, STEPS, INPUTS)
    cell, read_out, weights = net["cell"], net["y"].linear, list(net.parameters())
    first = (torch.zeros(batch, units),) * 2

    def step(x: torch.Tensor, state: Any) -> tuple[torch.Tensor, Any]:
        h, state = cell.step(x, state)
        return read_out(h), state

    def run() -> tuple[Any, Any]:
        loss = rspn.scan(step, x, first)[0].square().mean()
        return loss.detach(), torch.autograd.grad(loss, weights)

    best_time(run, 2)  # until `auto` has compiled
    return best_time(run, 0.3), networks.jax_time(CELL, net, x, run())


def one_update(batch: int, units: int) -> tuple[float, float]:
    ours, theirs = whole_training.compare(CELL, f"{batch}x{units}x{STEPS}", None)[3:5]
    return ours / 1e6, theirs / 1e6


def rows() -> list[dict[str, Any]]:
    timed = [("cell, a pass", size, one_pass(*size)) for size in SIZES]
    timed.append(("cell, an update", TRAINED, one_update(*TRAINED)))
    return [
        {"job": job, "input": f"{batch} × {units} units", "python": ours}
        | {"peers": {"JAX": {"python": theirs}}}
        for job, (batch, units), (ours, theirs) in timed
    ]

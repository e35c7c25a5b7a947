"""What ten times the steps, batch or population costs."""

import json
import sys
import tempfile
from pathlib import Path

import torch

from benchmarks import stack_net
from benchmarks.timing import best_time, in_new_process, peak_megabytes, print_table

HIDDEN = 64
CASES = {
    "steps": [(64, 200, 0), (64, 2000, 0)],
    "batch": [(128, 100, 0), (1280, 100, 0)],
    "population": [(1024, 100, 1), (10240, 100, 1)],
}
"""Batch, steps, and whether each sample has weights of its own and takes no gradient."""


def measure(batch: int, steps: int, evolves: int) -> dict[str, float]:
    net = stack_net.build_network(16 if evolves else HIDDEN)
    net.expect_steps(10**6)
    weights = dict(net.named_parameters())

    def run(batch: int, steps: int) -> float:
        x = torch.randn(batch, steps, stack_net.INPUTS)
        if evolves:
            own = {name: torch.randn(batch, *w.shape) / 4 for name, w in weights.items()}
            return best_time(torch.no_grad()(lambda: net(x, population=own)), 0.3, 3)
        return best_time(lambda: net(x)[0]["y"].square().mean().backward(), 0.3, 3)

    run(16, 2)  # so that the kernel is not counted
    baseline = peak_megabytes()
    return {"time": run(batch, steps), "memory": peak_megabytes() - baseline}


def ten_times(caches: str) -> None:
    rows = []
    for name, pair in CASES.items():
        in_new_process("benchmarks.scaling", 16, 2, pair[0][2], caches=caches)  # to compile
        one, ten = (in_new_process("benchmarks.scaling", *case, caches=caches) for case in pair)
        times = [1e3 * one["time"], 1e3 * ten["time"], ten["time"] / one["time"]]
        rows.append([name, *times, one["memory"], ten["memory"], ten["memory"] / one["memory"]])
    print_table(["ten times the", "ms", "then", "ratio", "MB", "then", "ratio"], rows)


def main(data: Path | None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        ten_times(folder)


if __name__ == "__main__":
    print(json.dumps(measure(*map(int, sys.argv[1:]))))

"""What random draws add to a fused loop, and what PyTorch's own generator would."""

from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

import rspn
from benchmarks.timing import best_time, print_table

SIZES = [(1, 32, 100), (16, 32, 100), (64, 128, 100)]
CELLS = {"RNN": torch.nn.RNNCell, "GRU": torch.nn.GRUCell}
INPUTS = 8
NOISES: dict[str, Callable[[Tensor], Tensor]] = {
    "none": lambda h: h,
    "dropout": lambda h: functional.dropout(h, 0.2),
    "normal noise": lambda h: h + 0.1 * torch.randn_like(h),
}


def costs(kind: str, batch: int, units: int, steps: int) -> tuple[object, ...]:
    """Forward and backward, with noise on the state. The others are shares of that without it."""
    cell, x, start = (
        CELLS[kind](INPUTS, units),
        torch.randn(batch, steps, INPUTS),
        torch.zeros(batch, units),
    )

    def update(noise: Callable[[Tensor], Tensor]) -> Callable[[], None]:
        def step(x: Tensor, h: Tensor) -> tuple[Tensor, Tensor]:
            return (cell(x, noise(h)),) * 2

        return lambda: rspn.scan(step, x, start, engine="fused")[0].square().mean().backward()

    runs = [*map(update, NOISES.values()), lambda: torch.empty(batch, steps, units).bernoulli_(0.8)]
    rounds = [[best_time(run, 0.05) for run in runs] for _ in range(5)]
    plain, *noisy, masks = map(min, zip(*rounds, strict=True))
    shares = [*(time / plain - 1 for time in noisy), masks / plain]
    return kind, f"{batch} × {units} × {steps}", 1e6 * plain, *(f"{share:.0%}" for share in shares)


def main(data: Path | None) -> None:
    header = ["cell", "batch × units × steps", "µs", *list(NOISES)[1:], "PyTorch's masks alone"]
    print_table(header, [costs(kind, *size) for kind in CELLS for size in SIZES])

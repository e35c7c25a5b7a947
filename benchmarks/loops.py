"""`rspn.scan` against the plain loop on other packages' cells, and against a cell as a graph."""

import functools
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

import rspn
from benchmarks.published_cells import BATCH, CASES, INPUTS, STEPS, UNITS, Case
from benchmarks.timing import best_time, print_table
from rspn.loops import trees

TOLERANCE = 1e-3
"""In float32, over 100 steps, as a share of each tensor's largest number."""


def plain(step: Any, x: torch.Tensor, state: Any) -> tuple[Any, Any]:
    outputs = []
    for now in x.unbind(1):
        y, state = step(now, state)
        outputs.append(y if isinstance(y, tuple) else (y,))
    return [torch.stack(parts, 1) for parts in zip(*outputs, strict=True)], state


fused = functools.partial(rspn.scan, engine="fused")


def forward_and_backward(make: Callable[[], Case], loop: Any) -> Callable[[], list[torch.Tensor]]:
    torch.manual_seed(0)
    case = make()
    x = torch.randn(BATCH, STEPS, case.inputs)

    @torch.set_grad_enabled(bool(case.weights))
    def run() -> list[torch.Tensor]:
        case.restart()
        y, state = loop(case.step, x, case.state)
        outputs = trees.flatten(y)[0]
        loss = sum(part.square().mean() for part in outputs)
        gradients = case.weights and torch.autograd.grad(loss, case.weights, materialize_grads=True)
        return [*outputs, *trees.flatten(state)[0], *gradients]

    return run


def largest_difference(found: list[torch.Tensor], expected: list[torch.Tensor]) -> float:
    pairs = zip(found, expected, strict=True)
    shares = [(a - b).abs().max() / b.abs().max().clamp(min=1e-4) for a, b in pairs]
    return torch.stack(shares).max().item()


def difference_of(make: Callable[[], Case], dtype: torch.dtype = torch.float32) -> float:
    """Over two calls. A chaotic cell magnifies rounding, so a difference is tried in float64."""
    torch.set_default_dtype(dtype)
    try:
        ours, theirs = (forward_and_backward(make, loop) for loop in (fused, plain))
        difference = max(largest_difference(ours(), theirs()) for _ in range(2))
    finally:
        torch.set_default_dtype(torch.float32)
    is_settled = difference <= TOLERANCE or dtype == torch.float64
    return difference if is_settled else difference_of(make, torch.float64)


def published(names: list[str], seconds: float) -> None:
    rows = []
    for name in names:
        runs = [forward_and_backward(CASES[name], loop) for loop in (fused, plain)]
        try:
            difference = difference_of(CASES[name])
        except rspn.NotFusable as refusal:
            print(f"{name} does not fuse. {refusal}", flush=True)
            rows.append((name, "", "", 1.0, 0.0))
            continue
        ours, theirs = (1000 * best_time(run, seconds, at_least=3) for run in runs)
        rows.append((name, theirs, ours, theirs / ours, difference))
    print_table(["cell", "plain loop, ms", "scan, ms", "times as fast", "largest difference"], rows)
    print(
        f"{sum(row[1] != '' for row in rows)} of {len(rows)} fuse, "
        f"{sum(not row[4] <= TOLERANCE for row in rows)} differ, and the geometric mean is "
        f"{statistics.geometric_mean(row[3] for row in rows):.1f} times the plain loop.\n"
    )


def against_a_graph(batch: int, units: int, steps: int) -> tuple[Any, ...]:
    cell, x = torch.nn.GRUCell(INPUTS, units), torch.randn(batch, steps, INPUTS)
    graph = rspn.Graph(x=INPUTS)
    graph.add("h", rspn.Recurrent(cell), "x")
    net, layer = graph.build(engine="fused"), rspn.Recurrent(cell, engine="fused")
    calls = [
        lambda: net(x)[0]["h"],
        lambda: fused(lambda x, h: (cell(x, h),) * 2, x, torch.zeros(batch, units))[0],
        lambda: fused(lambda x, h: (cell(x, h),) * 2, x, None)[0],
        lambda: layer(x)[0],
    ]
    runs = [lambda call=call: call().square().mean().backward() for call in calls]
    rounds = [[best_time(run, 0.1) for run in runs] for _ in range(5)]
    graphs, *others = map(min, zip(*rounds, strict=True))
    return f"{batch} × {units} × {steps}", 1e6 * graphs, *(other / graphs for other in others)


def overheads() -> None:
    sizes = [(1, 12, 24), (BATCH, UNITS, STEPS), (64, 64, 100)]
    header = ["batch × units × steps", "graph, µs", "scan", "scan from None", "Recurrent"]
    print_table(header, [against_a_graph(*size) for size in sizes])


def harder_steps() -> None:
    """Under `auto`. Each job is 20 calls, and the attention's have ten lengths from 10 to 55."""
    cell, x = torch.nn.GRUCell(UNITS, UNITS), torch.randn(BATCH, STEPS, UNITS)
    norm, table = torch.nn.BatchNorm1d(UNITS), torch.nn.Linear(UNITS, UNITS)

    def attending(length: int) -> Any:
        keys = torch.randn(BATCH, length, UNITS)
        return lambda x, h: (cell(((keys @ h[..., None]).softmax(1) * keys).sum(1) + x, h),) * 2

    jobs = {
        "Attention over memories of many lengths": list(map(attending, range(10, 60, 5))) * 2,
        "A Bessel function of the input": [lambda x, h: (cell(table(x).i0(), h),) * 2] * 20,
        "A batch norm in training": [lambda x, h: (norm(cell(x, h)),) * 2] * 20,
        "A Bessel function of the state, which is eager": [lambda x, h: (cell(x, h.i0()),) * 2]
        * 20,
    }

    def run(loop: Any, steps: list[Any]) -> None:
        for step in steps:
            trees.flatten(loop(step, x, x[:, 0])[0])[0][0].square().mean().backward()

    rows = []
    for name, steps in jobs.items():
        ours, theirs = (
            best_time(functools.partial(run, loop, steps), 0, 3) for loop in (rspn.scan, plain)
        )
        rows.append((name, 50 * theirs, 50 * ours, theirs / ours))
    print_table(["step", "plain loop, ms", "scan, ms", "times as fast"], rows)


def main(data: Path | None) -> None:
    published(list(CASES), seconds=0.2)
    overheads()
    harder_steps()


if __name__ == "__main__":
    published([name for name in CASES if any(word in name for word in sys.argv[1:])], seconds=0.2)

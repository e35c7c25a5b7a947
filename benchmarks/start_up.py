"""`rspn.train` of 100 small updates with its kernels cached, as the first call of a process."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.timing import print_table

NETS = ("GRU", "LSTM and stack")
PROCESSES = 3


def main(data: Path | None) -> None:
    rows = []
    for name in NETS:
        _in_a_process(name, False, "fused")  # fills the cache
        unsaved, saved = (
            [_in_a_process(name, saves) for _ in range(PROCESSES)] for saves in (False, True)
        )
        columns = [*zip(*unsaved, strict=True), *zip(*saved, strict=True)]
        rows.append([name, *map(statistics.median, columns)])
    print_table(["Seconds", "First call", "Second", "First, with `out`", "Second"], rows)


def _in_a_process(name: str, saves: bool, engine: str = "auto") -> list[float]:
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", __name__, name, f"{scratch}/run" * saves, engine]
        return list(map(float, subprocess.check_output(command).split()))


def _time_two_calls(name: str, out: str, engine: str) -> None:
    import torch

    import rspn
    from rspn.nodes import GRU, LSTM, Dense, Stack

    graph, has_stack = rspn.Graph(x=4), "stack" in name
    graph.add("h", (GRU if name == "GRU" else LSTM)(16), "x", *[rspn.delayed("stack")] * has_stack)
    if has_stack:
        graph.add("stack", Stack(depth=10, width=4), "h")
    graph.add("y", Dense(1), "h")
    x = torch.randn(2048, 10, 4)
    for net in (graph.build(engine=engine), graph.build(engine=engine)):
        start = time.perf_counter()
        rspn.train(
            net, (x, x[..., :1].cumsum(1)), steps=100, batch_size=16, out=out, overwrite=True
        )
        print(time.perf_counter() - start)


if __name__ == "__main__":
    _time_two_calls(*sys.argv[1:])

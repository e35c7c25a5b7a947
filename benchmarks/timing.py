"""Measuring one piece of work in a process of its own."""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple


class Row(NamedTuple):
    """One comparison. Times are in seconds, and the memory is our peak."""

    name: str
    size: str
    ours: float
    peer: str
    peers_time: float | None
    megabytes: float | None


class ColdStart(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str


def best_time(work: Callable[[], Any], seconds: float = 1.5, at_least: int = 5) -> float:
    """The shortest of repeated runs, in seconds."""
    times: list[float] = []
    while len(times) < at_least or sum(times) < seconds:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_megabytes() -> float:
    """Linux only. `ru_maxrss` would not do, since a child starts with its parent's."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def in_new_process(module: str, *arguments: object, caches: str) -> dict[str, Any]:
    """Run a module that prints JSON, with every library's compile cache under `caches`."""
    environment = os.environ | {
        "RSPN_CACHE": f"{caches}/rspn",
        "TORCHINDUCTOR_CACHE_DIR": f"{caches}/inductor",
        "JAX_COMPILATION_CACHE_DIR": f"{caches}/jax",
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    command = [sys.executable, "-m", module, *map(str, arguments)]
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def cold_start(module: str, *arguments: object, folder: str | Path) -> ColdStart:
    """Run a module in `folder` with an empty kernel cache. Its peak starts from this process's."""
    command = [sys.executable, "-m", module, *map(str, arguments)]
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile("w+") as output:
        settings = os.environ | {"RSPN_CACHE": cache, "PYTHONPATH": str(Path(__file__).parents[1])}
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=settings, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        printed = output.read()
    if status:
        raise RuntimeError(f"{' '.join(command[2:])} failed:\n{printed}")
    return ColdStart(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, printed)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in itertools.chain([header, ["---"] * len(header)], rows):
        cells = (
            f"{float(f'{cell:.3g}'):g}" if isinstance(cell, float) else str(cell) for cell in row
        )
        print(f"| {' | '.join(cells)} |")
    print(flush=True)

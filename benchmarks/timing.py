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


def settings(caches: str | Path) -> dict[str, str]:
    """The environment, with every library's compile cache under `caches`."""
    return os.environ | {
        "PYTHONPATH": str(Path(__file__).parents[1]),
        "RSPN_CACHE": f"{caches}/rspn",
        "TORCHINDUCTOR_CACHE_DIR": f"{caches}/inductor",
        "JAX_COMPILATION_CACHE_DIR": f"{caches}/jax",
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }


def in_new_process(module: str, *arguments: object, caches: str) -> dict[str, Any]:
    """Run a module that prints JSON."""
    command = [sys.executable, "-m", module, *map(str, arguments)]
    printed = subprocess.check_output(command, env=settings(caches), text=True)
    return json.loads(printed.splitlines()[-1])


def cold_start(
    module: str, *arguments: object, folder: str | Path, caches: Path | None = None
) -> ColdStart:
    """Run a module in `folder`, by default with empty caches. Its peak starts from our own."""
    command = [sys.executable, "-m", module, *map(str, arguments)]
    with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=folder, env=settings(caches or empty), stdout=output, stderr=output
        )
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

"""Timing a job through Python and as a command, with each side in processes of its own."""

import contextlib
import importlib
import json
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.overview import peers
from benchmarks.overview.jobs import JOBS
from benchmarks.timing import ColdStart, best_time, cold_start

OURS = "rspn"


def rows_of(name: str) -> list[dict[str, Any]]:
    print(f"Timing {name}", file=sys.stderr)
    if name == "workbooks" and not shutil.which("soffice"):
        return []
    with tempfile.TemporaryDirectory() as folder:
        if name in JOBS:
            return job_rows(name, Path(folder))
        return returned(cold_start(__name__, "module_rows", name, folder=folder))


def returned(child: ColdStart) -> Any:
    return json.loads(child.output.splitlines()[-1])


def job_rows(name: str, folder: Path) -> list[dict[str, Any]]:
    job = JOBS[name]

    def run(*arguments: object, size: object = "") -> ColdStart:
        return cold_start(*arguments, folder=folder / str(size), caches=folder / "caches")

    def command(size: int) -> ColdStart:
        return run(*job.command.format(size=size).split(), size=size)

    cold_start(__name__, "prepare", name, folder=folder)  # with caches of its own
    rows = [{"job": name, "input": label, "peers": {}} for label in job.sizes.values()]
    rows[0]["first"] = command(min(job.sizes)).seconds
    for row, seconds in zip(rows, returned(run(__name__, "calls", name, OURS)), strict=True):
        row["python"] = seconds
    for row, done in zip(rows, map(command, job.sizes), strict=True):
        row |= {"command": done.seconds, "megabytes": done.megabytes}
    for peer in job.peers:
        calls = returned(run(__name__, "calls", name, peer))
        for row, size, seconds in zip(rows, job.sizes, calls, strict=True):
            script = run(__name__, "script", name, peer, size, size=size)
            row["peers"][peer] = {"python": seconds, "command": script.seconds}
    return rows


# The rest runs in the child processes.


def module_rows(name: str) -> list[dict[str, Any]]:
    return importlib.import_module(f"benchmarks.overview.{name}").rows()


def prepare(name: str) -> None:
    JOBS[name].prepare()
    for size in JOBS[name].sizes:
        Path(str(size)).mkdir()
        with contextlib.chdir(str(size)):
            JOBS[name].write(size)


def calls(name: str, side: str) -> list[float]:
    """For each size, the best of at least two calls, so that imports and compiling are left out."""
    job, found = JOBS[name], []
    for size in job.sizes:
        with contextlib.chdir(str(size)):
            call = partial(job.call if side == OURS else job.peers[side], job.read(size))
            found.append(best_time(call, 1.5, at_least=2))
    return found


def script(name: str, peer: str, size: str) -> None:
    job = JOBS[name]
    result = job.peers[peer](job.read(int(size)))
    if job.peers_output:
        peers.write(result, Path(job.peers_output))


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))

"""Timing each job through Python, a cold command and the workbook, each in a process of its own."""

import json
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks import jobs
from benchmarks.timing import Row, best_time, cold_start, peak_megabytes

LIVE_ROWS = (30, 300)


def child(folder: str, *arguments: object) -> tuple[Any, float]:
    """What a function of this module returns, and how long its whole process took."""
    done = cold_start(__name__, *arguments, folder=folder)
    return json.loads(done.output.splitlines()[-1]), done.seconds


def job_rows(name: str) -> Iterator[Row]:
    job = jobs.JOBS[name]
    with tempfile.TemporaryDirectory() as folder:
        if job.prepare:
            child(folder, "prepare", name)
        for rows in job.sizes:
            child(folder, "write_table", name, rows)
            (seconds, megabytes), size = child(folder, "call", name)[0], f"{rows:,}"
            peers = child(folder, "peers_call", name)[0] if job.peer else None
            yield Row(f"{name}, Python", size, seconds, job.peer, peers, megabytes)
            if rows in (job.sizes[0], job.sizes[-1]):
                overwrite = ["--overwrite"] * ("--out" in job.command or name == "export")
                ours = cold_start(*job.command.format(rows=rows).split(), *overwrite, folder=folder)
                peers = child(folder, "peers_script", name)[1] if job.peer else None
                yield Row(f"{name}, command", size, ours.seconds, job.peer, peers, ours.megabytes)


def workbook_rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        for name, rows, seconds in sorted(child(folder, "recalculate")[0]):
            yield Row(f"{name}, workbook", str(rows), seconds, "", None, None)


def write_table(name: str, rows: str) -> None:
    jobs.JOBS[name].table(int(rows)).to_csv("table.csv", index=False)


def prepare(name: str) -> None:
    jobs.JOBS[name].prepare()


def call(name: str) -> list[float]:
    """Once imports are done and kernels are compiled, as in a notebook's second cell."""
    job, frame = jobs.JOBS[name], pd.read_csv("table.csv")
    job.call(frame[: job.sizes[0]])
    return [best_time(lambda: job.call(frame), 0.5, at_least=1), peak_megabytes()]


def peers_call(name: str) -> float:
    job, frame = jobs.JOBS[name], pd.read_csv("table.csv")
    job.peers_call(frame[: job.sizes[0]])
    return best_time(lambda: job.peers_call(frame), 0.5, at_least=1)


def peers_script(name: str) -> None:
    result = jobs.JOBS[name].peers_call(pd.read_csv("table.csv"))
    if isinstance(result, pd.DataFrame):
        result.to_csv("peer.csv")


def recalculate() -> list[tuple[str, int, float]]:
    """LibreOffice's time to open, recalculate and save, less its time for an empty workbook."""
    from tests.cells.programs import libreoffice

    def seconds(book: Path) -> float:
        start = time.perf_counter()
        libreoffice([book], ".", "csv")
        return time.perf_counter() - start

    jobs.fit_both()
    found = []
    for rows in LIVE_ROWS:
        books = jobs.workbooks(rows)
        empty = books.pop("empty")
        idle = min(seconds(empty), seconds(empty))
        found += [(name, rows, seconds(book) - idle) for name, book in books.items()]
    return found


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))

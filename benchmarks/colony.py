"""A folder of monthly files, scanned in one process and in as many as the colony chooses."""

import tempfile
import time
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import databots
from benchmarks.timing import print_table
from databots.colony import sharing

FILES, ROWS = 200, 2000


def write_month(path: Path, seed: int) -> None:
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"shop": random.choice(["Bath", "York", "Leeds"], ROWS)})
    frame["units"] = random.integers(1, 40, ROWS)
    frame["price"] = random.lognormal(2, 0.3, ROWS).round(2)
    frame.assign(amount=(frame.units * frame.price).round(2)).to_csv(path, index=False)


def main(data: Path | None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(FILES):
            write_month(Path(folder, f"{seed:03}.csv"), seed)
        databots.scan(Path(folder, "000.csv"))
        lines = []
        for title, setting in (
            ("One", mock.patch.object(sharing, "MOST_PROCESSES", 1)),
            ("As chosen, with their start", nullcontext()),
        ):
            start = time.perf_counter()
            with setting:
                found = databots.Colony().scan(folder)
            compared = sum(placed.finding.row == 1 for placed in found.placed)
            lines.append([title, time.perf_counter() - start, compared])
    print_table(["Processes", "Seconds", "Differences between files"], lines)

"""How long `rspn fit` takes from a cold start, and how much memory it needs."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import cold_start


def write_table(path: Path, rows: int) -> None:
    """27 numbers, a category of 6, one of 300, a boolean, and a target."""
    random = np.random.default_rng(0)
    x = random.uniform(size=(rows, 27)).round(5)
    frame = pd.DataFrame(x).add_prefix("x")
    frame["kind"] = random.choice(list("abcdef"), rows)
    frame["place"] = np.char.add("p", random.integers(300, size=rows).astype(str))
    frame["flag"] = random.random(rows) < 0.3
    smooth = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3]
    frame["y"] = smooth + 5 * (x[:, 4] > 0.3) * (frame["kind"] == "a") + random.normal(size=rows)
    frame.round(5).to_csv(path, index=False)


def measure(name: str, rows: int, *options: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "table.csv")
        # In a process of its own, since a child starts with its parent's peak memory.
        subprocess.run([sys.executable, "-m", __name__, file, str(rows)], check=True)
        done = cold_start("rspn", "fit", file, "--target=y", "--out=run", *options, folder=folder)
    figures = f"{done.seconds:.1f} | {done.cpu_seconds:.1f} | {done.megabytes / 1000:.2f}"
    print(f"| {name} | {figures} |", flush=True)


def main(data: Path | None) -> None:
    print("| 30 columns by | Seconds | CPU seconds | Peak GB |\n|---|---|---|---|")
    measure("1,000 rows", 1000)
    measure("100,000 rows", 100_000)
    measure("1,000,000 rows, with 200 steps", 1_000_000, "trainer.steps=200")


if __name__ == "__main__":
    write_table(Path(sys.argv[1]), int(sys.argv[2]))

"""How long `databots scan` takes from a cold start, and how much memory it needs."""

import hashlib
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import xlsxwriter

from benchmarks.timing import cold_start, print_table


def orders(rows: int, columns: int, seed: int = 0) -> pd.DataFrame:
    """An ID, a date, two categories, a product of two columns, and measurements."""
    random = np.random.default_rng(seed)
    kind, units = random.integers(8, size=rows), random.integers(1, 60, rows)
    days = np.datetime64("2022-01-01") + random.integers(900, size=rows)
    frame = pd.DataFrame(
        {
            "id": np.arange(rows) + seed * rows,
            "day": days.astype(str),
            "region": random.choice(["North", "South", "East", "West"], rows),
            "product": np.char.add("P", kind.astype(str)),
            "units": units,
            "price": 2.5 * (kind + 1),
            "amount": 2.5 * (kind + 1) * units,
        }
    )
    factors = random.normal(size=(rows, 3))
    for place, mix in enumerate(np.random.default_rng(0).normal(size=(columns - 7, 3))):
        frame[f"m{place}"] = (50 + 5 * factors @ mix + random.normal(size=rows)).round(2)
    return frame


def write(path: Path, rows: int, columns: int) -> None:
    """The file's name says what to write."""
    if path.suffix == ".csv":
        orders(rows, columns).to_csv(path, index=False)
    elif path.suffix == ".db":
        with closing(sqlite3.connect(path)) as database:
            for seed in range(rows // 100_000):
                frame = orders(100_000, columns, seed)
                frame.to_sql("orders", database, if_exists="append", index=False)
    else:
        with xlsxwriter.Workbook(path, {"constant_memory": True}) as book:
            sheet, frame = book.add_worksheet(), orders(rows, columns)
            for row, values in enumerate([frame.columns, *frame.to_numpy().tolist()]):
                sheet.write_row(row, 0, values)
            if path.stem == "stray":
                sheet.write("XFD1048576", "x")


def measure(name: str, rows: int, columns: int) -> list[object]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, name)
        # In a process of its own, since a child starts with its parent's peak memory.
        writer = [sys.executable, "-m", __name__, file, str(rows), str(columns)]
        subprocess.run(writer, check=True)
        before = _digest(file)
        outputs = "--out", "report.xlsx", "--json", "rows.json"
        seconds, cpu, megabytes, _ = cold_start("databots", "scan", name, *outputs, folder=folder)
        with Path(folder, "rows.json").open() as lines:
            flags = [('"flagged": true' in line) for line in lines if line.startswith('{"row"')]
        same = "yes" if _digest(file) == before else "NO"
    costs = [seconds, cpu, megabytes / 1000]
    return [f"{name}, {rows:,} × {columns}", *costs, f"{len(flags):,}", f"{sum(flags):,}", same]


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def main(data: Path | None) -> None:
    cases = [
        ("small.xlsx", 1000, 10),
        ("stray.xlsx", 1000, 10),
        ("large.xlsx", 100_000, 20),
        ("large.csv", 100_000, 20),
        ("orders.db", 5_000_000, 10),
    ]
    header = ["Source", "Seconds", "CPU seconds", "Peak GB", "Rows scored", "Flagged", "Unchanged"]
    print_table(header, (measure(*case) for case in cases))


if __name__ == "__main__":
    write(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))

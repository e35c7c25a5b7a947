"""Every feature through each interface, beside its peers. Slices are timed apart, then merged."""

import compileall
import json
from collections.abc import Sequence
from pathlib import Path

from benchmarks.overview import interfaces, report
from benchmarks.overview.jobs import JOBS

SLICES = ("cell", *JOBS, "workbooks")
RESULTS = Path("build/speed")


def run(slices: Sequence[str]) -> None:
    """Time these slices, and show them with the latest results of the others."""
    for package in ("benchmarks", "databots", "rspn"):  # as pip leaves them
        compileall.compile_dir(Path(__file__).parents[2] / package, quiet=1)
    RESULTS.mkdir(parents=True, exist_ok=True)
    files = {name: RESULTS / f"{name}.json" for name in SLICES}
    for name in slices:
        files[name].write_text(json.dumps(interfaces.rows_of(name), indent=1))
    found = {name: json.loads(file.read_text()) for name, file in files.items() if file.exists()}
    books = found.pop("workbooks", [])
    rows = [row for own in found.values() for row in own]
    report.show(rows, books)
    if rows:
        report.draw(rows, RESULTS / "speed.png")

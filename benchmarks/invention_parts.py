"""`databots invent` with each part of its machine left out in turn."""

import contextlib
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.invention import SEEDS, concrete_shares, ours, scores
from benchmarks.invention_problems import DEVELOPMENT, UNSEEN
from benchmarks.timing import print_table
from databots.inventing.search import imaginer, machine, streams

_SILENT = (1e-12, 1e-12)
PARTS = {
    "Nothing": contextlib.nullcontext,
    "The imaginer's learning": lambda: patch.object(imaginer, "FEWEST_ROWS", 10**9),
    "The noise on its weights": lambda: patch.multiple(streams, _LOUD=_SILENT, _SOFT=_SILENT),
    "The climb": lambda: patch.object(machine.Machine, "climb", lambda _, designs, *__: designs),
}


def main(data: Path | None) -> None:
    rows, seed = [], SEEDS[0]
    for part, without in PARTS.items():
        with without():
            rows.append([part])
            for problems in (DEVELOPMENT, UNSEEN):
                tables = [(problem, problem.table(500, seed)) for problem in problems]
                found = [scores(*own, ours(*own, seed)) for own in tables]
                rows[-1].append(f"{np.mean(found, 0)[0]:.1%}")
            rows[-1].append(f"{np.mean(concrete_shares(data, seed)):.0%}" if data else "")
    print_table(["Left out", "Gap closed, tuned", "Gap closed, others", "Sound concrete"], rows)

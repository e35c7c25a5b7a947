"""What the detector loses without each part, on real tables that no setting was chosen on."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd

from benchmarks.anomaly_sets import keel_table
from benchmarks.spoiled_cells import caught, is_category, spoil
from benchmarks.timing import print_table
from databots.novelty import Detector, labels, network
from databots.novelty.clues import Clues

TABLES = """regression/autoMPG6 regression/baseball regression/compactiv regression/ele_1
regression/mortgage regression/wankara classification/abalone9-18 classification/saheart
classification/cleveland classification/contraceptive classification/segment
classification/vehicle0"""


def unchanged(node: Clues, inputs: Any, state: None) -> tuple[dict[str, Any], None]:
    return dict(zip(["oddness", "evidence", "expected"], inputs[2:], strict=True)), None


def ablations() -> Iterator[tuple[str, AbstractContextManager[Any]]]:
    yield "Nothing", nullcontext()
    for name in network.MIXTURES:
        rest = {other: kind for other, kind in network.MIXTURES.items() if other != name}
        yield name, mock.patch.dict(network.MIXTURES, rest, clear=True)
    yield "cells", mock.patch.object(Clues, "step", unchanged)
    yield "logits' links", mock.patch.object(labels, "_links", lambda counts: (0.0, 0 * counts))


def with_formulas(table: pd.DataFrame) -> pd.DataFrame:
    """As people keep a table in a sheet: with a product and a sum of its own columns."""
    a, b, *_, c, d = (table[name] for name in table if not is_category(table[name]))
    return table.assign(product=(a * d).round(4), sum=(b + c).round(4))


def measure(tables: list[pd.DataFrame]) -> list[float]:
    found, others = [], []
    for table, spoiled in (spoil(clean, seed) for clean in tables for seed in range(3)):
        detector = Detector().fit(table)
        found.append(caught(detector, spoiled).mean())
        others.append(np.delete(detector.labels_, [cell.row for cell in spoiled]).mean())
    return [100 * np.mean(found), 100 * np.mean(others)]


def main(data: Path | None) -> None:
    tables = [keel_table(name).add_prefix("x")[:2000] for name in TABLES.split()]
    computed = [with_formulas(t) for t in tables if sum(not is_category(t[x]) for x in t) >= 4]
    lines = []
    for name, ablation in ablations():
        with ablation:
            lines.append([name, *measure(tables), *measure(computed)])
    shares = ["% of spoiled cells caught", "% of other rows flagged"]
    print_table(["Without", *shares, *(f"With formulas, {share}" for share in shares)], lines)

"""Wrong cells in dirty tables, with no labels, and word findings in clean ones."""

import random
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import databots
from benchmarks.anomaly_sets import keel_table
from benchmarks.dirty_tables import KINDS, Cell, Dirty, codes, other_codes, wrong_cells
from benchmarks.timing import print_table
from databots.words import check_words, look
from rspn.tables import Table, read_table

SEEDS = range(100, 105)
"""Seeds 0 to 2 served for development."""
CLEAN = """australian automobile car contraceptive crx dermatology fars flare
kddcup-guess_passwd_vs_satan kr-vs-k-zero_vs_eight led7digit lymphography mammographic nursery
poker-8-9_vs_6 post-operative splice tae zoo"""
CLEAN_HELD_OUT = """balance bupa cleveland haberman hayes-roth kr-vs-k
kddcup-rootkit-imap_vs_back monk-2 pima saheart segment vowel wisconsin"""


def scores(found: set[Cell], wrong: set[Cell]) -> list[float]:
    """Precision, recall and F1."""
    hits = len(found & wrong)
    return [hits / max(1, len(found)), hits / len(wrong), 2 * hits / (len(found) + len(wrong))]


def scanned(source: pd.DataFrame | Path) -> set[Cell]:
    """Every cell that a default scan lists, of whatever kind. A repeated row is no cell."""
    findings = databots.scan(source).findings.dropna(subset="column")
    return set(zip(findings.row - 2, findings.column, strict=True))


def slips(table: Table) -> set[Cell]:
    return {(slip.row, slip.column) for slip in check_words(table).slips}


def _by_ngrams(shapes: list[str], asked: list[str], seed: int, size: int, told: str) -> set[str]:
    """The shapes with a character that seldom follows those before it.

    Each of those may come with its "run" or its "position", both of which the net is told.
    """

    def ngrams(shape: str) -> list[tuple]:
        text = "^" * size + shape + "$"
        seen = [
            (x, {"run": at - len(text[:at].rstrip(x)), "position": at}.get(told))
            for at, x in enumerate(text)
        ]
        return [(*seen[at - size + 1 : at], text[at]) for at in range(size, len(text))]

    whole = Counter(x for shape in shapes for x in ngrams(shape))
    starts = Counter(x[:-1] for x in whole.elements())
    return {s for s in asked if any(whole[x] < 0.02 * starts[x[:-1]] for x in ngrams(s))}


LOOKS: dict[str, Callable[[list[str], list[str], int], set[str]]] = {
    "The recurrent net": look.unlikely,
    "A rare shape": lambda shapes, asked, seed: set(asked),
    "A rare trigram": partial(_by_ngrams, size=3, told=""),
    "A rare trigram, by position": partial(_by_ngrams, size=3, told="position"),
    "A rare 5-gram, with run lengths": partial(_by_ngrams, size=5, told="run"),
}


def look_ablation(kind: Callable[[random.Random], Dirty], seeds: range) -> None:
    tables, lines = [kind(random.Random(seed)) for seed in seeds], []
    names = [name for name in tables[0][0] if name != "day"]
    for method, unlikely in LOOKS.items():
        f1s = []
        for dirty, wrong in tables:
            with mock.patch.object(look, "unlikely", unlikely):
                found = slips(Table.from_frame(dirty[names]))
            own = [[{x for x in cells if x[1] == n} for cells in (found, wrong)] for n in names]
            f1s.append([scores(*pair)[2] for pair in own])
        lines.append([method, *(f"{x:.2f}" for x in [*np.mean(f1s, 0), np.mean(f1s)])])
    print_table(["F1 by column", *names, "Mean"], lines)


def generated(seeds: range) -> None:
    lines = []
    for kind in KINDS:
        drawn = [kind(random.Random(seed)) for seed in seeds]
        each = np.array([scores(scanned(dirty), wrong) for dirty, wrong in drawn])
        means = [f"{x:.2f}" for x in each.mean(0)]
        lines.append([kind.__name__, *means, " ".join(f"{x:.2f}" for x in each[:, 2])])
    print_table(["Generated", "Precision", "Recall", "F1", "F1 by seed"], lines)


def real(data: Path) -> None:
    lines = []
    for path in sorted(data.glob("dirty/*_dirty.csv")):
        pair = path, path.with_name(path.name.replace("_dirty", "_clean"))
        wrong = wrong_cells(*(pd.read_csv(x, dtype=str, keep_default_na=False) for x in pair))
        lines.append([path.name, len(wrong), *(f"{x:.3f}" for x in scores(scanned(path), wrong))])
    print_table(["Real", "Wrong cells", "Precision", "Recall", "F1"], lines)


def clean(data: Path | None) -> None:
    def keel(names: str) -> dict[str, Table]:
        frames = {name: keel_table(f"classification/{name}") for name in names.split()}
        return {name: Table.from_frame(frame.add_prefix("x")) for name, frame in frames.items()}

    files = sorted(data.glob("tables/*.csv")) if data else []
    development = {path.stem: read_table(path) for path in files} | keel(CLEAN)
    lines = []
    for title, tables in ("Development", development), ("Held out", keel(CLEAN_HELD_OUT)):
        counts = {name: len(slips(table)) for name, table in tables.items()}
        cells = sum(len(table) * len(table.names) for table in tables.values())
        where = ", ".join(f"{name} {count}" for name, count in counts.items() if count)
        lines.append([title, len(tables), cells, sum(counts.values()), where])
    print_table(["Clean tables", "Tables", "Cells", "Listed", "Where"], lines)


def main(data: Path | None) -> None:
    generated(SEEDS)
    look_ablation(codes, SEEDS)
    look_ablation(other_codes, SEEDS)
    if data:
        real(data)
    clean(data)

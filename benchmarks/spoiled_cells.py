"""Single spoiled cells in real tables, and false flags in clean generated ones."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks.timing import print_table
from databots.novelty import Detector
from rspn.tables.columns.encodings import Quantity

DEVELOPMENT = ("bike_day", "penguins")
HELD_OUT = ("concrete", "penguins_raw", "winequality-red")
UNREAD = ["instant", "dteday", "Sample Number", "Individual ID", "Date Egg", "Comments"]
"""IDs, dates and free text are neither spoiled nor given to the peer."""
KINDS = ("decimal point", "unit", "category", "wrong for its row")
UNITS = (1000, 0.001, 2.2046, 2.54, 1 / 2.54)
SHARE, PEER_FLAGS = 0.02, 0.02
"""Of rows: how many are spoiled, and how many more than those the peer may flag."""


class Spoiled(NamedTuple):
    row: int
    column: str
    kind: str


def read(data: Path, name: str) -> pd.DataFrame:
    return pd.read_csv(data / "tables" / f"{name}.csv", sep=";" if "wine" in name else ",")


def is_category(cells: pd.Series) -> bool:
    return cells.nunique() <= 12


def spoil(clean: pd.DataFrame, seed: int) -> tuple[pd.DataFrame, list[Spoiled]]:
    """One cell in each of some rows. Any column may be hit, whether or not the rest predict it."""
    random = np.random.default_rng(seed)
    names = [name for name in clean if name not in UNREAD and clean[name].nunique() > 1]
    categories = [name for name in names if is_category(clean[name])]
    amounts = [name for name in names if name not in categories]
    table, spoiled = clean.astype(dict.fromkeys(amounts, float)), []
    kinds = [kind for kind in KINDS if categories or kind != "category"]
    for row in random.permutation(np.flatnonzero(clean[names].notna().all(axis=1))):
        kind = kinds[(seed + len(spoiled)) % len(kinds)]
        name = str(random.choice(categories if kind == "category" else amounts))
        cells, value = clean[name].dropna(), clean[name][row]
        if kind == "category":
            others = cells[cells != value].unique()
        elif kind == "wrong for its row":
            others = cells[(cells - value).abs() > 2 * cells.std()]
        else:
            others = [
                value * factor for factor in (UNITS if kind == "unit" else (10, 0.1)) if value
            ]
        if len(others):
            table.loc[row, name] = random.choice(np.asarray(others))
            spoiled.append(Spoiled(int(row), name, kind))
        if len(spoiled) >= SHARE * len(clean):
            break
    return table, spoiled


def boosted(table: pd.DataFrame) -> Callable[[pd.DataFrame], pd.DataFrame]:
    """Each column from the others, on logarithms, in 3 folds. Gives each cell's error as a z."""
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    names = [name for name in table if name not in UNREAD and table[name].nunique() > 1]
    labels = {n: pd.Index(table[n].dropna().unique()) for n in names if is_category(table[n])}

    def encoded(rows: pd.DataFrame) -> pd.DataFrame:
        columns = {
            name: np.where(rows[name].isna(), np.nan, labels[name].get_indexer(rows[name]))
            if name in labels
            else np.arcsinh(100 * rows[name] / table[name].abs().mean())
            for name in names
        }
        return pd.DataFrame(columns)

    x, folds, guesses = encoded(table), np.arange(len(table)) % 3, {}
    for name in names:
        guess = guesses[name] = np.zeros((len(x), len(labels[name])) if name in labels else len(x))
        for fold in range(3):
            train, test = (folds != fold) & x[name].notna(), folds == fold
            rest = x.drop(columns=name)
            if name in labels:
                model = HistGradientBoostingClassifier(max_iter=40, l2_regularization=1)
                model.fit(rest[train], x[name][train])
                guess[np.ix_(test, model.classes_.astype(int))] = model.predict_proba(rest[test])
            else:
                model = HistGradientBoostingRegressor(loss="absolute_error", max_iter=60)
                guess[test] = model.fit(rest[train], x[name][train]).predict(rest[test])

    def errors(rows: pd.DataFrame) -> pd.DataFrame:
        z = encoded(rows)
        for name, guess in guesses.items():
            if name in labels:
                chance = guess[np.arange(len(z)), z[name].fillna(0).astype(int)]
                z[name] = (z[name] * 0 - 4 * np.log(chance.clip(1e-9, 1))) ** 0.5
            else:
                z[name] = (z[name] - guess).abs() / (x[name] - guess).abs().quantile(0.9) * 1.645
        return z.fillna(0)

    return errors


def evident(errors: pd.DataFrame, spoiled: list[Spoiled]) -> np.ndarray:
    """Whether boosting on the clean table puts the cell 5 standard errors out, or under 0.2%."""
    return np.array([errors[cell.column][cell.row] > 5 for cell in spoiled])


def caught(detector: Detector, spoiled: list[Spoiled]) -> np.ndarray:
    found = detector.examination_
    return np.array(
        [found.flagged[row] and found.odd_cells(row)[0].column == name for row, name, _ in spoiled]
    )


def clean_tables(rows: int, seed: int) -> Iterator[tuple[str, pd.DataFrame]]:
    random = np.random.default_rng(seed)
    normal, u = random.normal(size=(rows, 12)), random.uniform(-1, 1, (rows, 4))
    yield "correlated", pd.DataFrame(normal @ random.normal(size=(12, 12)))
    yield "log-normal", pd.DataFrame(np.exp(normal[:, :6] + normal[:, 6:7]).round(2))
    tails = [random.standard_t(3, (rows, 3)), random.pareto(2, (rows, 2))]
    yield "heavy tails", pd.DataFrame(np.hstack(tails))
    counts = [
        random.poisson([0.3, 2, 9], (rows, 3)),
        (u[:, :2] > 0.6) * random.gamma(2, 9, (rows, 2)),
    ]
    yield "counts and zeros", pd.DataFrame(np.hstack(counts).round(1))
    yield "sparse", pd.DataFrame((random.random((rows, 8)) < 0.05) * np.exp(normal[:, :8]).round(2))
    curves = [u[:, 0], np.sin(4 * u[:, 0]), u[:, 1], u[:, 1] ** 2, u[:, 0] * u[:, 1]]
    yield "curves", pd.DataFrame(np.stack(curves, 1) + 0.03 * normal[:, :5])
    centres = (
        4 * random.normal(size=(5, 6))[random.choice(5, rows, p=[0.5, 0.25, 0.15, 0.06, 0.04])]
    )
    yield "clusters", pd.DataFrame(centres + normal[:, :6]).mask(random.random((rows, 6)) < 0.05)
    product = random.choice(30, rows, p=(p := 1 / np.arange(1, 31)) / p.sum())
    orders: dict[str, Any] = {
        "order": np.arange(rows) + 1001,
        "ordered": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 700, rows), "D"),
        "region": random.choice(["North", "South", "East", "West", None], rows),
        "product": [f"P{number}" for number in product],
        "group": [f"G{number % 4}" for number in product],
        "quantity": random.geometric(0.2, rows),
        "price": (random.lognormal(3, 1, 30)[product] * (1 + 0.05 * normal[:, 0])).round(2),
    }
    orders["shipped"] = orders["ordered"] + pd.to_timedelta(random.poisson(3, rows), "D")
    yield (
        "orders",
        pd.DataFrame(orders | {"total": (orders["quantity"] * orders["price"]).round(2)}),
    )
    team = random.integers(0, 6, rows)
    tickets = {
        "team": team,
        "desk": np.where(random.random(rows) < 0.85, team, random.integers(0, 6, rows)),
        "site": np.where(random.random(rows) < 0.9, team % 2, 2),
        "status": random.choice(4, rows, p=[0.7, 0.2, 0.07, 0.03]),
    }
    yield "loose rules", ("c" + pd.DataFrame(tickets).astype(str)).assign(hours=normal[:, 0] + 9)


def trials(data: Path, name: str, seeds: range) -> pd.DataFrame:
    """A row for each spoiled cell."""
    clean, results = read(data, name), defaultdict(list)
    on_clean = boosted(clean)
    learned = Detector().fit(clean).columns_
    decimals = {c.name: c.decimals for c in learned if isinstance(c, Quantity)}
    for seed in seeds:
        table, spoiled = spoil(clean, seed)
        detector, errors = Detector().fit(table), boosted(table)(table)
        worst = errors.max(axis=1)
        flags = worst > worst.quantile(1 - SHARE - PEER_FLAGS)
        rows = [cell.row for cell in spoiled]
        results["kind"] += [cell.kind for cell in spoiled]
        results["evident"] += list(evident(on_clean(table), spoiled))
        results["ours"] += list(caught(detector, spoiled))
        results["rounded"] += list(caught(Detector().fit(table.round(decimals)), spoiled))
        results["peer"] += [flags[r] and errors.loc[r].idxmax() == c for r, c, _ in spoiled]
        results["others flagged"] += [np.delete(detector.labels_, rows).mean()] * len(rows)
    return pd.DataFrame(results).assign(table=name)


def main(data: Path | None) -> None:
    sizes, shares = (50, 300, 3000), defaultdict(list)
    for rows in sizes:
        for seed in range(100, 103):
            for name, table in clean_tables(rows, seed):
                shares[name, rows].append(100 * Detector().fit(table).labels_.mean())
    print_table(
        ["Clean table", *(f"% flagged of {rows:,}" for rows in sizes)],
        [[name, *(np.mean(shares[name, n]) for n in sizes)] for name, _ in clean_tables(50, 0)],
    )
    large = pd.DataFrame(np.random.default_rng(0).normal(size=(100_000, 20)).cumsum(1))
    start = time.perf_counter()
    Detector().fit(large)
    print(f"100,000 rows by 20 columns: {time.perf_counter() - start:.1f} s\n")
    if data is None:
        return
    cells = pd.concat(trials(data, name, range(100, 103)) for name in DEVELOPMENT + HELD_OUT)
    methods = {"% caught": "ours", "If rounded": "rounded", "Boosting": "peer"}
    parts = [*cells.groupby("table", sort=False), *cells.groupby("kind"), ("all", cells)]
    print_table(
        ["Spoiled", "Cells", *methods, "Evident", *methods, "% others"],
        [
            [
                name,
                *(
                    figure
                    for some in (part, part[part.evident])
                    for figure in (len(some), *100 * some[list(methods.values())].mean())
                ),
                100 * part["others flagged"].mean(),
            ]
            for name, part in parts
        ],
    )

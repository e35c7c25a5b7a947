"""`rspn fit` beside gradient boosting and plain forecasts.

Each score is that of the model which `fit` scores: default settings, and `fit`'s own split. The
peer gets the same rows and columns.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from rspn.tables import Table, read_table
from rspn.tables.columns.encodings import Choice
from rspn.tabular.fitting import JOBS, table_config
from rspn.tabular.job import Job, Trial
from rspn.tabular.request import Request
from rspn.tabular.scores import NETWORK, compared
from rspn.tabular.trainer import EnsembleTrainer

SEEDS = (0, 1, 2)
TABLES = [
    ("concrete", "strength", []),
    ("winequality-red", "quality", []),
    ("bike_day", "cnt", ["casual", "registered"]),
    ("penguins", "body_mass_g", []),
    ("penguins", "species", []),
]
SERIES = [
    ("sunspots_yearly", "SUNACTIVITY", "YEAR", (1, 10)),
    ("co2_weekly", "co2", "date", (1, 26)),
    ("nab_nyc_taxi", "value", "timestamp", (1, 48)),
    ("nab_ambient_temperature_system_failure", "value", "timestamp", (1, 24)),
]


def held_out(table: Table, seed: int, target: str, **options: Any) -> tuple[Job, Trial]:
    request = Request([target], **options).checked(table)
    job = JOBS[request.job](table, request, EnsembleTrainer(table_config([f"seed={seed}"])))
    assert job.held is not None
    return job, job.trials(job.learn(~job.held, "held_out"), job.held)[0]


def errors(job: Job, trial: Trial) -> tuple[float, float]:
    """Ours and the peer's: the RMSE of the amount, or of the class probabilities."""
    table, held, target = job.table, job.held, trial.target
    assert held is not None
    readers = {"number": table.numbers, "date": table.days}
    x = pd.DataFrame({n: readers.get(table[n].kind, table.labels)(n) for n in job.names})
    x = x.astype({name: "category" for name in x if table[name].kind not in readers})
    if isinstance(target, Choice):
        y = table.indices(target.name, target.labels)
        peer = HistGradientBoostingClassifier(random_state=0).fit(x[~held], y[~held])
        truth, answers = np.eye(target.width)[y[held]], (trial.answers, peer.predict_proba(x[held]))
    else:
        y = table.numbers(target.name)
        peer = HistGradientBoostingRegressor(random_state=0).fit(x[~held], y[~held])
        truth, answers = y[held], (trial.answers[:, 0], peer.predict(x[held]))
    ours, theirs = (float(np.sqrt(np.square(each - truth).mean())) for each in answers)
    return ours, theirs


def untuned_tables() -> Iterator[tuple[str, Table, str]]:
    for name in ("diabetes", "breast_cancer", "wine", "digits"):
        frame = getattr(datasets, f"load_{name}")(as_frame=True).frame
        if name != "diabetes":
            frame["target"] = "class " + frame["target"].astype(str)
        yield name, Table.from_frame(frame), "target"
    x, y = datasets.make_friedman1(2000, noise=1.0, random_state=0)
    yield "friedman1", Table.from_frame(pd.DataFrame(x).assign(y=y)), "y"
    steps = 4 * (x[:, 0] > 0.3) * (x[:, 1] > 0.6) + 2 * np.floor(4 * x[:, 2])
    noise = np.random.default_rng(0).normal(size=len(x))
    yield "sharp steps", Table.from_frame(pd.DataFrame(x).assign(y=steps + noise)), "y"


def rows(title: str, tables: Iterator[tuple[str, Table, str]], seeds: tuple[int, ...]) -> None:
    print(f"| {title} | Error | Boosting | Ratio | By seed | Coverage |\n|---|---|---|---|---|---|")
    ratios = []
    for name, table, target in tables:
        results = [held_out(table, seed, target) for seed in seeds]
        pairs = np.array([errors(*result) for result in results])
        ours, theirs = np.sqrt(np.square(pairs).mean(0))
        ratios.append(ours / theirs)
        each = ", ".join(f"{a / b:.2f}" for a, b in pairs)
        covered = [compared(trial)[NETWORK].get("coverage", np.nan) for _, trial in results]
        coverage = "" if np.isnan(covered).any() else f"{np.mean(covered):.1%}"
        print(f"| {name} | {ours:.4g} | {theirs:.4g} | {ratios[-1]:.3f} | {each} | {coverage} |")
    print(f"| Geometric mean | | | {np.exp(np.log(ratios).mean()):.3f} | | |\n", flush=True)


def forecasts(folder: Path) -> None:
    print("| Series | Horizon | RMSE | Best plain forecast | Ratio | Coverage |")
    print("|---|---|---|---|---|---|")
    ratios = []
    for name, target, time, horizons in SERIES:
        for horizon in horizons:
            table = read_table(folder / f"{name}.csv")
            scores = compared(held_out(table, 0, target, time=time, horizon=horizon)[1])
            ours = scores.pop(NETWORK)
            best = min(scores, key=lambda way: scores[way]["rmse"])
            ratios.append(ours["rmse"] / scores[best]["rmse"])
            print(
                f"| {name} | {horizon} | {ours['rmse']:.4g} | {scores[best]['rmse']:.4g} ({best}) "
                f"| {ratios[-1]:.3f} | {ours['coverage']:.1%} |"
            )
    print(f"| Geometric mean | | | | {np.exp(np.log(ratios).mean()):.3f} | |\n", flush=True)


def vowels(folder: Path) -> None:
    table = read_table(folder / "japanese_vowels.csv")
    print("| Seed | Accuracy on Japanese vowels |\n|---|---|")
    for seed in SEEDS:
        trial = held_out(table, seed, "label", sequence="sequence", split="split")[1]
        print(f"| {seed} | {compared(trial)[NETWORK]['accuracy']:.1%} |", flush=True)


def public_tables(folder: Path) -> Iterator[tuple[str, Table, str]]:
    for name, target, ignore in TABLES:
        yield f"{name}: {target}", read_table(folder / f"{name}.csv", ignore=ignore), target


def main(data: Path | None) -> None:
    rows("Other table", untuned_tables(), SEEDS[:1])
    if data is not None:
        rows("Public table", public_tables(data / "tables"), SEEDS)
        forecasts(data / "tables")
        vowels(data / "tables")

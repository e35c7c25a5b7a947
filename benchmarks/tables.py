"""`rspn fit` on series, beside plain forecasts, and on whole sequences.

Each score is that of the model which `fit` scores: default settings, and `fit`'s own split.
"""

from pathlib import Path
from typing import Any

import numpy as np

from rspn.tables import Table, read_table
from rspn.tabular.fitting import JOBS, table_config
from rspn.tabular.job import Job, Trial
from rspn.tabular.request import Request
from rspn.tabular.scores import NETWORK, compared
from rspn.tabular.trainer import EnsembleTrainer

SEEDS = (0, 1, 2)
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


def main(data: Path | None) -> None:
    if data is not None:
        forecasts(data / "tables")
        vowels(data / "tables")

"""Each feature that has a command: its input, its Python call and its peers.

A job runs in a folder for each size. What `prepare` makes for all of them lies one folder up.
"""

import importlib
import pickle
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

import databots
import rspn
from benchmarks.overview import inputs, peers
from benchmarks.overview.inputs import IDEAS, MONTHS_AHEAD, MOST_SAG, Frame

FRESH = {"out": "run", "overwrite": True}
FORECAST = {"target": "units", "time": "month", "series": "shop", "horizon": MONTHS_AHEAD}
INVENT = {"minimize": "mass", "require": f"sag<={MOST_SAG}", "count": IDEAS}
BOOSTERS = {"CatBoost": "catboost", "scikit-learn boosting": "sklearn"}
PARITY = "task=language task.name=parity model=elman trainer.patience=null"
TRAIN = PARITY + " trainer.method=bptt model.nodes.memory.size={size}"
EVOLVE = PARITY + " trainer.method=evolution trainer.search=cma trainer.population={size}"
EVOLVE += " trainer.steps=500"


class Job(NamedTuple):
    sizes: dict[int, str]
    write: Callable[[int], Any]
    """Writes the input of a size."""
    call: Callable[[Any], Any]
    command: str
    peers: dict[str, Callable[[Any], Any]]
    peers_output: str = ""
    """Where a peer's script writes the rows that it returns."""
    read: Callable[[int], Any] = lambda size: pd.read_csv("table.csv")
    """What the calls are given."""
    prepare: Callable[[], Any] = lambda: None


def counted(unit: str, *sizes: int) -> dict[int, str]:
    return {size: f"{size:,} {unit}" for size in sizes}


def table(make: Callable[[int], Frame]) -> Callable[[int], None]:
    return lambda size: make(size).to_csv("table.csv", index=False)


def options(keywords: dict[str, Any]) -> str:
    return " ".join(f"--{name} {value}" for name, value in keywords.items())


def fit_ours() -> None:
    rspn.fit(inputs.deliveries(2000), target="minutes", out="model")


def fit_all() -> None:
    fit_ours()
    for library in BOOSTERS.values():
        peers.fit(library, inputs.deliveries(2000))


def train(overrides: str, size: int) -> Any:
    from rspn.training import compose, train_task
    from rspn.training.config import build_task

    config = compose(overrides.format(size=size).split())
    return train_task(build_task(config), config, **FRESH)


def training(overrides: str, sizes: dict[int, str], peer: str, function: str) -> Job:
    def in_jax(size: int) -> float:
        return getattr(importlib.import_module("benchmarks.overview.parity"), function)()

    command = f"rspn train {overrides} out=run --overwrite"
    return Job(sizes, int, partial(train, overrides), command, {peer: in_jax}, read=int)


def export(frame: Frame) -> Path:
    return rspn.export("../model", "book.xlsx", data=frame, rows=len(frame), overwrite=True)


def write_rows_and_cells(rows: int) -> None:
    import openpyxl

    table(inputs.deliveries)(rows)
    sheets = [
        [
            (row, column, getattr(content, "text", content))  # that of an array formula
            for row, contents in enumerate(sheet.iter_rows(values_only=True))
            for column, content in enumerate(contents)
            if content is not None
        ]
        for sheet in openpyxl.load_workbook(export(inputs.deliveries(rows)), read_only=True)
    ]
    Path("cells.pickle").write_bytes(pickle.dumps(sheets))


def write_ledger(formulas: int) -> None:
    from benchmarks.audit_models import ledger, save

    save(ledger(formulas), Path("ledger.xlsx"))


JOBS = {
    "train": training(TRAIN, counted("units", 16, 128), "JAX", "train"),
    "evolve": training(EVOLVE, counted("members", 12, 120), "cmaes and JAX", "evolve"),
    "fit": Job(
        counted("rows", 1000, 50_000),
        table(inputs.deliveries),
        lambda frame: rspn.fit(frame, target="minutes", **FRESH),
        "rspn fit table.csv --target minutes --out run --overwrite",
        {name: partial(peers.fit, library) for name, library in BOOSTERS.items()},
    ),
    "predict": Job(
        counted("rows", 1000, 100_000),
        table(inputs.deliveries),
        lambda frame: rspn.load("../model").predict(frame),
        "rspn predict ../model table.csv --out answers.csv --overwrite",
        {name: partial(peers.predict, library) for name, library in BOOSTERS.items()},
        "peer.csv",
        prepare=fit_all,
    ),
    "explain": Job(
        counted("rows", 10, 1000),
        table(inputs.deliveries),
        lambda frame: rspn.load("../model").explain(frame),
        "rspn predict ../model table.csv --why --out answers.csv --overwrite",
        {"CatBoost's SHAP": peers.tree_shap},
        "peer.csv",
        prepare=fit_all,
    ),
    "forecast": Job(
        counted("series", 1, 100),
        table(inputs.sales),
        lambda frame: rspn.fit(frame, **FORECAST, **FRESH).predict(frame),
        f"rspn fit table.csv {options(FORECAST)} --out run --overwrite",
        {"StatsForecast's AutoETS": peers.auto_ets},
        "peer.csv",
    ),
    "export": Job(
        counted("rows", 10, 200),
        write_rows_and_cells,
        export,
        "rspn export ../model book.xlsx --data table.csv --rows {size} --overwrite",
        {"XlsxWriter alone": peers.ready_formulas},
        prepare=fit_ours,
    ),
    "scan": Job(
        counted("rows", 1000, 100_000),
        table(inputs.deliveries),
        lambda frame: databots.scan(frame),
        "databots scan table.csv --out report.xlsx --overwrite",
        {"PyOD's Isolation Forest": peers.isolation_forest},
        "peer.xlsx",
    ),
    "audit": Job(
        counted("formulas", 1000, 50_000),
        write_ledger,
        lambda path: databots.scan(path),
        "databots scan ledger.xlsx",
        {"openpyxl and one rule": peers.inconsistent_formulas},
        read=lambda size: Path("ledger.xlsx"),
    ),
    "find": Job(
        counted("rows", 1000, 100_000),
        table(inputs.deliveries),
        lambda frame: databots.find(frame, [0, 1, 2]),
        "databots find table.csv --like A2:J4 --out found.xlsx --overwrite",
        {"scikit-learn neighbours": peers.neighbours},
        "peer.xlsx",
    ),
    "watch": Job(
        counted("rows", 1000, 100_000),
        table(inputs.demand),
        lambda frame: databots.Watcher().feed(frame),
        "databots watch table.csv --once",
        {"reservoirpy": peers.online_reservoir, "pandas rolling limits": peers.rolling_limits},
        "peer.csv",
    ),
    "colony": Job(
        counted("files", 3, 30),
        lambda files: inputs.write_exports(files, Path("exports")),
        lambda folder: databots.Colony().scan(folder),
        "databots colony exports --out report.xlsx --overwrite",
        {"PyOD's Isolation Forest": peers.forest_for_each_file},
        "peer.xlsx",
        read=lambda size: Path("exports"),
    ),
    "invent": Job(
        counted("rows", 30, 300),
        table(inputs.beams),
        lambda frame: databots.invent(frame, **INVENT),
        f"databots invent table.csv {options(INVENT)} --out ideas.csv --overwrite",
        {"BoTorch": peers.bayesian_optimisation},
        "peer.csv",
    ),
}

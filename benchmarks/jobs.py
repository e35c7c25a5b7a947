"""Each feature as a Python call and as a command, beside the quickest peer for the same job.

Every call runs in a folder that holds `table.csv`. Imports are late, so a cold start pays its own.
"""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import databots
import rspn

Frame = pd.DataFrame
HORIZON = 24


class Job(NamedTuple):
    sizes: tuple[int, ...]
    table: Callable[[int], Frame]
    call: Callable[[Frame], Any]
    command: str
    peer: str = ""
    peers_call: Callable[[Frame], Any] | None = None
    prepare: Callable[[], Any] | None = None


def deliveries(rows: int) -> Frame:
    """Ten columns that no default was chosen on."""
    random = np.random.default_rng(rows)
    km, kilos = random.gamma(3, 9, rows), random.lognormal(3, 0.7, rows)
    stops, van = random.poisson(6, rows) + 1, random.integers(4, size=rows)
    frame = Frame({"km": km, "kilos": kilos, "stops": stops, "litres": km * (0.08 + van / 50)})
    frame["van"] = np.array(["small", "medium", "large", "chilled"])[van]
    frame["depot"] = random.choice([f"depot {number}" for number in range(9)], rows)
    frame["hour"], frame["rain"] = random.integers(6, 20, rows), random.exponential(1, rows)
    frame["degrees"] = random.normal(12, 6, rows)
    rush = 1 + 0.5 * np.exp(-((frame.hour - 8) ** 2) / 3) + 0.05 * frame.rain
    frame["minutes"] = 1.3 * km * rush + stops * np.log(kilos + 2) + random.normal(0, 3, rows)
    return frame.round(2)


def demand(rows: int) -> Frame:
    random, hour = np.random.default_rng(rows), np.arange(rows)
    weather = Frame(random.normal(size=rows)).ewm(alpha=0.05).mean()[0]
    value = 80 + 20 * np.sin(np.pi * hour / 12) - 9 * (hour // 24 % 7 > 4) + 30 * weather
    times = pd.date_range("1990-01-01", periods=rows, freq="h")
    return Frame({"time": times, "value": (value + random.normal(size=rows)).round(2)})


def numbers(frame: Frame) -> np.ndarray:
    x = pd.get_dummies(frame).to_numpy(float)
    return (x - x.mean(0)) / (x.std(0) + 1e-9)


def categorical(frame: Frame) -> Frame:
    return frame.drop(columns="minutes").astype({"van": "category", "depot": "category"})


def boosting(frame: Frame) -> Any:
    from sklearn.ensemble import HistGradientBoostingRegressor

    return HistGradientBoostingRegressor().fit(categorical(frame), frame.minutes)


def fit_both() -> None:
    rspn.fit(deliveries(2000), target="minutes", out="model")
    Path("model.pickle").write_bytes(pickle.dumps(boosting(deliveries(2000))))


def boosted_answers(frame: Frame) -> Frame:
    model = pickle.loads(Path("model.pickle").read_bytes())
    return frame.assign(predicted_minutes=model.predict(categorical(frame)))


def echo_state(frame: Frame) -> Any:
    from reservoirpy.nodes import Reservoir, Ridge

    x = numbers(frame[["value"]])
    ahead = np.lib.stride_tricks.sliding_window_view(x[1:, 0], HORIZON)
    return (Reservoir(300, lr=0.5, sr=0.9, seed=0) >> Ridge(1e-3)).fit(x[: len(ahead)], ahead)


def isolation_forest(frame: Frame) -> Frame:
    from pyod.models.iforest import IForest

    return frame.assign(score=IForest(random_state=0).fit(numbers(frame)).decision_scores_)


def neighbours(frame: Frame) -> Frame:
    from sklearn.neighbors import NearestNeighbors

    x = numbers(frame)
    return frame.iloc[NearestNeighbors(n_neighbors=20).fit(x).kneighbors(x[:3])[1].ravel()]


def rolling_limits(frame: Frame) -> Any:
    from benchmarks.watch import peer_alerts

    return peer_alerts(frame)


def beam() -> Any:
    from benchmarks.invention_problems import Problem

    def results(d: Frame) -> dict[str, Any]:
        return {"mass": d.width * d.depth * d.span, "sag": d.span**3 / (d.width * d.depth**3)}

    box = {"width": (1, 5), "depth": (2, 9), "span": (20, 30)}
    return Problem("beam", box, results, ["mass"], {"sag": 40.0})


def beams(rows: int) -> Frame:
    designs = beam().designs(np.random.default_rng(rows).random((rows, 3)))
    return designs.join(beam().truth(designs))


def gaussian_process(frame: Frame) -> Frame:
    from benchmarks.invention_peers import gaussian_process

    return gaussian_process(beam(), frame, 0)


_FRESH = {"out": "run", "overwrite": True}
JOBS = {
    "fit": Job(
        (1000, 10_000, 100_000),
        deliveries,
        lambda frame: rspn.fit(frame, target="minutes", **_FRESH),
        "rspn fit table.csv --target minutes --out run",
        "scikit-learn boosting",
        boosting,
    ),
    "forecast": Job(
        (1000, 10_000),
        demand,
        lambda frame: rspn.fit(frame, target="value", time="time", horizon=HORIZON, **_FRESH),
        f"rspn fit table.csv --target value --time time --horizon {HORIZON} --out run",
        "reservoirpy",
        echo_state,
    ),
    "predict": Job(
        (1000, 10_000, 100_000),
        deliveries,
        lambda frame: rspn.load("model").predict(frame),
        "rspn predict model table.csv --out answers.csv",
        "scikit-learn boosting",
        boosted_answers,
        fit_both,
    ),
    "export": Job(
        (30, 300),
        deliveries,
        lambda frame: rspn.export("model", "b.xlsx", data=frame, rows=len(frame), overwrite=True),
        "rspn export model book.xlsx --data table.csv --rows {rows}",
        prepare=fit_both,
    ),
    "scan": Job(
        (1000, 10_000, 100_000),
        deliveries,
        lambda frame: databots.scan(frame),
        "databots scan table.csv --out report.xlsx --json rows.json",
        "PyOD Isolation Forest",
        isolation_forest,
    ),
    "find": Job(
        (1000, 10_000, 100_000),
        deliveries,
        lambda frame: databots.find(frame, [0, 1, 2]),
        "databots find table.csv --like A2:J4 --out found.xlsx",
        "scikit-learn neighbours",
        neighbours,
    ),
    "watch": Job(
        (1000, 10_000, 100_000),
        demand,
        lambda frame: databots.Watcher().feed(frame),
        "databots watch table.csv --once",
        "pandas rolling limits",
        rolling_limits,
    ),
    "invent": Job(
        (300, 3000),
        beams,
        lambda frame: databots.invent(frame, minimize="mass", require="sag<=40"),
        "databots invent table.csv --minimize mass --require sag<=40 --out ideas.csv",
        "scikit-learn Gaussian process",
        gaussian_process,
    ),
    "colony": Job(
        (1000, 10_000, 100_000),
        deliveries,
        lambda frame: databots.Colony().scan(frame),
        "databots colony table.csv --out report.xlsx",
        "PyOD Isolation Forest",
        isolation_forest,
    ),
}


def workbooks(rows: int) -> dict[str, Path]:
    """One of each kind with this many live rows, and an all but empty one."""
    frame, graph = deliveries(2000), rspn.Graph(x=1)
    graph.add("y", rspn.nodes.Dense(1), "x")
    databots.scan(frame, save="bot", overwrite=True)
    databots.invent(beams(300), minimize="mass", require="sag<=40", save="ideas", overwrite=True)
    return {
        "empty": rspn.export(graph.build(), f"empty{rows}.xlsx", rows=1),
        "predict": rspn.export("model", f"predict{rows}.xlsx", data=frame[:rows], rows=rows),
        "scan": rspn.export("bot", f"scan{rows}.xlsx", data=frame[:rows], rows=rows),
        "invent": rspn.export("ideas", f"invent{rows}.xlsx", rows=rows),
    }

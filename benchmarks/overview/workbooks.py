"""LibreOffice's time to open, recalculate and save each kind of live workbook."""

from functools import partial
from pathlib import Path
from typing import Any

import databots
import rspn
from benchmarks.overview import inputs, jobs
from benchmarks.timing import best_time
from tests.cells.programs import libreoffice

ROWS = 100


def books() -> dict[str, Path]:
    frame, history = inputs.deliveries(2000), inputs.sales(1)
    jobs.fit_ours()
    databots.scan(frame, save="bot")
    databots.invent(inputs.beams(30), **jobs.INVENT, save="machine")
    forecaster = rspn.fit(history, **jobs.FORECAST, out="forecaster")
    return {
        "train": rspn.export(jobs.train(jobs.TRAIN, 16), "train.xlsx", rows=ROWS),
        "predict": rspn.export("model", "predict.xlsx", data=frame[:ROWS], rows=ROWS),
        "forecast": rspn.export(forecaster, "forecast.xlsx", data=history),
        "scan": rspn.export("bot", "scan.xlsx", data=frame[:ROWS], rows=ROWS),
        "invent": rspn.export("machine", "invent.xlsx", rows=ROWS),
    }


def rows() -> list[dict[str, Any]]:
    """Less the time for a workbook of one neuron."""

    def seconds(book: Path) -> float:
        return best_time(partial(libreoffice, [book], ".", "csv"), 0, at_least=4)

    graph = rspn.Graph(x=1)
    graph.add("y", rspn.nodes.Dense(1), "x")
    idle = seconds(rspn.export(graph.build(), "empty.xlsx", rows=1))
    return [
        {"job": name, "seconds": seconds(book) - idle, "megabytes": book.stat().st_size / 1e6}
        for name, book in books().items()
    ]

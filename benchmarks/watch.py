"""`databots watch`: events found and false alerts beside a plain peer, then speed and memory."""

import contextlib
import io
import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.streams import KINDS, Stream, stream
from benchmarks.timing import in_new_process, peak_megabytes, print_table

SEEDS = range(200, 210)
"""The defaults were chosen on seeds 0 to 9 and 100 to 109."""
ROWS = 200_000


def watcher_alerts(frame: pd.DataFrame) -> list[int]:
    from databots import Watcher

    return [alert.row - 2 for alert in Watcher().feed(frame)]


def peer_alerts(frame: pd.DataFrame) -> list[int]:
    """Over 4 standard deviations from the mean of the 500 rows before, once in 24 rows."""
    past = frame.value.shift().rolling(500, min_periods=64)
    over = np.flatnonzero((frame.value - past.mean()).abs() > 4 * past.std())
    return over[np.diff(over, prepend=-99) > 24].tolist()


def tally(streams: Iterable[Stream], alerts: Callable[[pd.DataFrame], list[int]]) -> list[object]:
    """Events found, alerts outside every window, and further alerts inside one."""
    found = events = false = repeats = 0
    for frame, windows in streams:
        places = alerts(frame)
        counts = [sum(first <= place <= last for place in places) for first, last, _ in windows]
        found, events = found + np.count_nonzero(counts), events + len(windows)
        false += sum(not any(a <= place <= b for a, b, _ in windows) for place in places)
        repeats += sum(counts) - np.count_nonzero(counts)
    return [f"{found} of {events}", false, repeats]


def nab_streams(folder: Path) -> dict[str, list[Stream]]:
    labelled, streams = pd.read_csv(folder / "nab_windows.csv"), {}
    for name, spans in labelled.groupby(labelled.columns[0]):
        frame = pd.read_csv(folder / str(name))
        times = pd.DatetimeIndex(frame.timestamp)
        windows = [
            (times.searchsorted(start), times.searchsorted(end, "right") - 1, "labelled")
            for _, start, end in spans.itertuples(index=False)
        ]
        streams[str(name)] = [Stream(frame, windows)]
    return streams


def accuracy(groups: dict[str, list[Stream]]) -> None:
    header = ["Found", "False alerts", "Repeats"]
    print_table(
        ["Streams", *header, *(f"Peer: {name.lower()}" for name in header)],
        (
            [name, *tally(streams, watcher_alerts), *tally(streams, peer_alerts)]
            for name, streams in groups.items()
        ),
    )


def write_long_stream(path: Path, rows: int, columns: int) -> None:
    random, turn = np.random.default_rng(0), 2 * np.pi * np.arange(rows) / 288
    frame = pd.DataFrame({"timestamp": pd.date_range("2000-01-01", periods=rows, freq="5min")})
    for column in range(columns):
        spikes = 30 * (random.random(rows) < 1e-4)
        values = 50 + 10 * np.sin(turn + column) + random.normal(size=rows) + spikes
        frame[f"value{column or ''}"] = values.round(3)
    frame.to_csv(path, index=False)


def speed() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path, results = Path(folder, "long.csv"), []
        for label, who, rows, columns in [
            ("watch, empty kernel cache", "watch", 1000, 1),
            ("watch", "watch", 1000, 1),
            ("watch", "watch", ROWS, 1),
            ("watch", "watch", 10 * ROWS, 1),
            ("peer", "peer", 10 * ROWS, 1),
            ("watch, empty kernel cache", "watch", ROWS, 8),
        ]:
            write_long_stream(path, rows, columns)
            start = time.perf_counter()
            peak = in_new_process("benchmarks.watch", who, path, caches=folder)["megabytes"]
            seconds = time.perf_counter() - start
            results.append([label, rows, columns, seconds, round(rows / seconds), round(peak)])
    print_table(["Process", "Rows", "Columns", "Seconds", "Rows a second", "Peak MB"], results)


def main(data: Path | None) -> None:
    if data:
        accuracy(nab_streams(data / "tables"))
    accuracy({kind: [stream(kind, seed) for seed in SEEDS] for kind in KINDS})
    speed()


if __name__ == "__main__":
    if sys.argv[1] == "peer":
        peer_alerts(pd.read_csv(sys.argv[2], parse_dates=["timestamp"]))
    else:
        from databots.cli import app

        with contextlib.redirect_stdout(io.StringIO()):
            app(["watch", sys.argv[2], "--once"], standalone_mode=False)
    print(json.dumps({"megabytes": peak_megabytes()}))

import numpy as np
import pandas as pd


def waves(rows=700, spikes=(), seed=0, step="h"):
    """A daily wave in unit noise, with 25 added at each place in `spikes`."""
    random = np.random.default_rng(seed)
    values = 50 + 10 * np.sin(2 * np.pi * np.arange(rows) / 24) + random.normal(size=rows)
    values[list(spikes)] += 25
    times = pd.date_range("2024-01-01", periods=rows, freq=step).strftime("%Y-%m-%d %H:%M:%S")
    return pd.DataFrame({"when": times, "load": values.round(2)})


def csv_of(frame, **options):
    return frame.to_csv(index=False, lineterminator="\n", **options).encode()


def places(alerts):
    """Each alert's place among the rows of data."""
    return [alert.row - 2 for alert in alerts]

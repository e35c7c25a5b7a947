"""Making a history, laying it out, and asking which times come next."""

import numpy as np
import pandas as pd

from rspn.tables import read_table
from rspn.tabular.history import in_long_form, timeline_for
from rspn.tabular.request import Request

MONTHS = pd.date_range("2018-01-01", "2021-02-01", freq="MS")
QUARTERS = pd.date_range("2016-01-01", "2021-04-01", freq="QS")
WEEKS = pd.date_range("2019-01-07", "2021-01-04", freq="W-MON")  # ends 2020-W53, 2021-W01
DAILY = {"every": "day", "combine": "sum"}


def laid_out(source, series=None, horizon=2, target=("y",), time="t", **options):
    request = Request([*target], time=time, series=series, horizon=horizon, **options)
    table, request = in_long_form(read_table(source, wanted=request.named), request)
    request = request.checked(table)
    return timeline_for(table, request, [name for name in table.names if name not in request.named])


def next_times(source, **options):
    line = laid_out(source, **options)
    return line.label(line.future)


def history(times, **more):
    return pd.DataFrame({"t": times, "y": np.arange(len(times)) + 1.0, **more})


def saved(tmp_path, frame, above=""):
    (file := tmp_path / "history.csv").write_text(above + frame.to_csv(index=False))
    return file


def spelled(times, form):
    return [
        t.strftime(form).format(q=t.quarter, w=t.week, half=1 + t.month // 7, next=t.year % 100 + 1)
        for t in times
    ]

"""After an input is changed, a fitted model's workbook agrees with `predict`."""

import numpy as np
import pandas as pd
import pytest

import rspn
from tests.cells.programs import close_to, columns_of, edited, recalculated, rows_of, type_in

QUICK = {"model": "tiny", "engine": "eager", "overrides": ["trainer.steps=10"]}
STEPS = 48


def test_each_job(tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.normal(size=STEPS), "kind": random.choice(["a", "b"], STEPS)})
    frame["month"] = pd.date_range("2020-01-01", periods=STEPS, freq="MS")
    frame["y"] = 1.08 ** np.arange(STEPS) * (1 + random.random(STEPS))
    runs = frame.drop(columns="month").assign(run=np.arange(STEPS) // 3, y=frame["y"][::3])
    jobs = {
        "rows": (frame, {}),
        "forecast": (frame, {"time": "month", "horizon": 2}),
        "sequences": (runs, {"sequence": "run"}),
    }
    changed, books, expected = frame["x"][::-1].tolist(), {}, {}
    for job, (data, options) in jobs.items():
        run = rspn.fit(data, "y", out=tmp_path / job, **options, **QUICK)
        book = rspn.export(run, tmp_path / f"{job}.xlsx", data=data, rows=STEPS)
        books[job] = edited(book, f"new-{job}", lambda b: type_in(b["Predict"], {"x": changed}))
        expected[job] = run.predict(data.assign(x=changed))
        assert not expected[job]["predicted_y"].equals(run.predict(data)["predicted_y"])
    for copies in recalculated(books).values():
        for job, book in copies.items():
            rows = slice(STEPS, STEPS + 2) if job == "forecast" else slice(STEPS)
            for name in ("predicted_y", "lower_y", "upper_y"):
                assert columns_of(book)[name][rows] == close_to(expected[job][name].tolist())


@pytest.mark.slow
def test_intervals_that_widen_in_one_series_and_not_in_the_next(tmp_path):
    noise = np.random.default_rng(0).normal(size=(2 * STEPS, 2))
    calm = pd.DataFrame(noise, columns=["y", "z"])
    calm = calm.assign(shop=np.repeat(["a", "b"], STEPS), t=np.tile(np.arange(STEPS), 2))
    run = rspn.fit(calm, ["y", "z"], time="t", series="shop", out=tmp_path / "run", **QUICK)
    rough = calm.copy()
    rough.loc[STEPS - 6 : STEPS - 1, "y"] = [9, -9, np.nan, 9, -9, 9]
    expected = run.predict(rough)
    book = rspn.export(run, tmp_path / "book.xlsx", data=rough, rows=12)
    widths = [x["upper_y"] - x["lower_y"] for x in (expected, run.predict(calm))]
    assert widths[0][0] > 1.5 * widths[1][0] and widths[0][1] == widths[1][1]
    for copies in recalculated({"book": book}).values():
        columns = columns_of(copies["book"], "Forecasts")
        for name in ("lower_y", "upper_y", "upper_z"):
            assert columns[name][:2] == close_to(expected[name].tolist())


def test_predict_has_the_files_columns_in_their_order_and_dates_as_dates(tmp_path):
    frame = pd.DataFrame({"zinc": np.arange(12.0) ** 0.5, "batch": np.repeat(list("abcd"), 3)})
    frame["when"] = pd.date_range("2024-01-01", periods=12, freq="h")
    frame["acid"], frame["y"] = np.cos(frame["zinc"]), np.repeat([1.5, 2.5, 0.5, 4.5], 3)
    quick = {"model": "tiny", "overrides": ["trainer.steps=2"]}
    run = rspn.fit(frame, "y", sequence="batch", time="when", out=tmp_path / "run", **quick)
    book = rspn.export(tmp_path / "run", tmp_path / "book.xlsx", data=frame, rows=12)
    headings, *rows = rows_of(book, "Predict")
    assert headings[:5] == ["zinc", "batch", "when", "acid", "predicted_y"]
    assert rows[0][2] == frame["when"][0]
    assert [row[4] for row in rows] == close_to(run.predict(frame)["predicted_y"])

"""A run remembers how its history was kept, and reads a longer one in the same way."""

import io

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import rspn
from rspn.cli import app

QUICK = ["model=tiny", "engine=eager", "trainer.steps=5"]
MONTHS = pd.date_range("2019-01-01", periods=30, freq="MS")


def year_and_month(count):
    years = pd.Series(MONTHS.year, dtype="Int64").mask(MONTHS.month > 1)
    return pd.DataFrame({"year": years, "month": MONTHS.strftime("%b").str.upper(), "y": 50})[
        :count
    ]


def across(count):
    values = np.array([[50], [50], [50]]).repeat(count, 1)
    frame = pd.DataFrame(
        values, pd.Index(["007", "8", "9"], name="sku"), MONTHS[:count].strftime("%b-%y")
    )
    return frame.assign(Total=values.sum(1)).reset_index()


def orders(count):
    """Two orders and a refund in each month, the last month in full."""
    days = [month + pd.Timedelta(days=day) for month in MONTHS[:count] for day in (2, 9, 20)]
    return pd.DataFrame({"t": [f"{day:%d.%m.%Y}" for day in days], "y": [40, 25, -15] * count})


@pytest.mark.parametrize(
    ("kept", "options", "first"),
    [
        (year_and_month, "--target y --time year --time month", {"year": "2021", "month": "JUL"}),
        (across, "--series sku", {"sku": "007", "period": "Jul-21"}),
        (
            orders,
            "--target y --time t --every month --combine sum --holidays US",
            {"t": "2021-07-01", "holiday": "2"},
        ),
    ],
)
def test_predict_and_export_take_the_file_as_it_is_kept(tmp_path, kept, options, first):
    def command(*arguments):
        result = CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    file, run = tmp_path / "history.csv", tmp_path / "run"
    kept(24).to_csv(file, index=False)
    command("fit", file, *options.split(), "--horizon", 2, "--out", run, *QUICK)
    kept(30).to_csv(file, index=False)
    answers = pd.read_csv(io.StringIO(command("predict", run, file)), dtype=str)
    assert answers.iloc[0, : len(first)].to_dict() == first
    assert answers.iloc[:, len(first)].astype(float).tolist() == pytest.approx(
        [50] * len(answers), abs=1
    )
    assert len(rspn.load(run).predict(kept(30))) == len(answers)
    command("export", run, tmp_path / "book.xlsx", "--data", file)


def test_a_business_that_closes_on_holidays_gets_no_forecast_for_them(tmp_path):
    days = pd.bdate_range("2023-01-02", "2023-12-21")
    shut = ["04-07", "04-10", "05-01", "05-18", "05-29", "10-03"]
    days = days[~days.strftime("%m-%d").isin(shut)]
    frame = pd.DataFrame({"t": days, "y": 10.0 + days.day_of_week})
    run = rspn.fit(
        frame, "y", time="t", horizon=5, holidays="DE", out=tmp_path / "run", overrides=QUICK
    )
    assert run.predict(frame)["t"].dt.day.tolist() == [22, 27, 28]

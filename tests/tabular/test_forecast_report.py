"""What `fit` says and draws of a forecast, and what of that reaches a workbook."""

import re

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageColor

import rspn
from rspn.cli.fit import _shortened
from rspn.tabular.reporting.panels import BLUE, PALE
from rspn.training.monitoring.drawing import INK
from tests.cells.programs import rows_of

QUICK = {"model": "tiny", "engine": "eager", "overrides": ["trainer.steps=10"]}


def months(count, shops):
    """The shops share most of their noise."""
    random, times = np.random.default_rng(0), pd.date_range("2021-01", periods=count, freq="MS")
    shared = random.normal(size=count)
    return pd.concat(
        pd.DataFrame({"month": times, "shop": shop}).assign(
            y=size * (1 + (shared + random.normal(size=count) / 5) / 20)
        )
        for shop, size in shops.items()
    )


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    frame = months(40, {"small": 100, "large": 1000})
    out = tmp_path_factory.mktemp("report") / "run"
    return frame, rspn.fit(frame, "y", time="month", series="shop", out=out, **QUICK)


def test_each_series_has_its_errors_beside_the_baselines_in_the_users_periods(fitted):
    frame, run = fitted
    report = (run.path / "report.txt").read_text("utf-8")
    assert "the latest 8 months, from 2023-09" in report
    lines = [re.split(r"\s{2,}", line.strip()) for line in report.splitlines()]
    headings = next(line for line in lines if line[0] == "shop")
    for shop, own in frame.groupby("shop"):
        errors = dict(zip(headings, next(x for x in lines if x[0] == shop), strict=True))
        assert float(errors["last value"]) == pytest.approx(own["y"].diff()[-8:].abs().mean(), 1e-3)
    assert run.summary["targets"]["y"]["correlation"] > 0.7


@pytest.mark.parametrize(("count", "horizon"), [(36, 12), (8, 1)])
def test_the_picture_shows_history_forecast_and_interval_however_short(tmp_path, count, horizon):
    frame = months(count, {"one": 100}).drop(columns="shop")
    run = rspn.fit(frame, "y", time="month", horizon=horizon, out=tmp_path / "run", **QUICK)
    pixels = np.asarray(Image.open(run.path / "report.png"), int)[60:-120, 100:]
    across = [
        np.nonzero((np.abs(pixels - ImageColor.getrgb(colour)) < 12).all(2))[1]
        for colour in (INK, BLUE, PALE)
    ]
    assert min(map(len, across)) > 30
    assert np.median(across[0]) < min(np.median(across[1]), np.median(across[2]))


def test_without_data_a_workbook_holds_no_value_of_the_history(fitted, tmp_path):
    frame, run = fitted
    book = rspn.export(run, tmp_path / "book.xlsx", rows=8)
    assert "no history yet" in rows_of(book, "Summary")[2][0]
    assert {cell for row in rows_of(book, "Predict")[1:] for cell in row} == {""}
    sheets = pd.read_excel(book, None, header=None, engine="openpyxl").values()
    cells = np.concatenate([sheet.to_numpy().ravel() for sheet in sheets])
    numbers = np.array([cell for cell in cells if isinstance(cell, float)])
    assert not np.isclose(numbers[:, None], frame["y"].to_numpy(), 1e-7).any()


def test_only_the_report_names_people_or_draws_their_history(tmp_path):
    frame = months(36, {"Alice Smith": 100, "Bob Jones": 1000})
    frame["cook"] = np.resize(["Maria Lopez", "Omar Khan", "Omar Khan"], len(frame))
    run = rspn.fit(
        frame, "y", time="month", series="shop", known="cook", out=tmp_path / "run", **QUICK
    )
    files = {file.name: file.read_bytes() for file in run.path.rglob("*") if file.is_file()}
    report, picture = files.pop("report.txt"), files.pop("report.png")
    assert b"lists no 'shop'" in report and b"lists the values of 'cook'" in report
    assert "correlation" in run.summary["targets"]["y"]
    assert not [name for name, own in files.items() if b"Alice" in own or picture in own]


def test_only_long_lists_are_cut_on_the_screen():
    short, long = ("".join(f"  {n}\n" for n in range(count)) for count in (24, 100))
    assert _shortened(f"a\n{short}b\n{long}c\n") == (
        f"a\n{short}b\n{long[: long.index('  20')]}  and 80 more, in report.txt\nc\n"
    )

"""Runs saved in a released format still open and answer as they did. Never regenerate them."""

import json
from pathlib import Path

import pandas as pd
import pytest
import torch

import rspn
from tests.cells.programs import close_to, columns_of, recalculated

FORMAT_1 = Path(__file__).with_name("format1")
ANSWERS = json.loads((FORMAT_1 / "answers.json").read_text("utf-8"))


def test_a_network():
    signals, _ = rspn.load(FORMAT_1 / "stack").net(torch.linspace(-2, 2, 18).view(1, 6, 3))
    assert signals["y"].flatten().tolist() == pytest.approx(ANSWERS["stack"], abs=1e-5)


@pytest.mark.parametrize("job", ["rows", "forecast"])
def test_a_model_of_a_table(job):
    answers = rspn.load(FORMAT_1 / job).predict(pd.read_csv(FORMAT_1 / "table.csv"))
    last = answers[["predicted_amount", "upper_amount"]].tail(2).to_numpy().ravel()
    assert last.tolist() == pytest.approx(ANSWERS[job])


@pytest.mark.parametrize("job", ["amounts", "classes", "sequences", "series"])
def test_awkward_columns_are_read_as_they_were_in_training(job):
    saved = json.loads((FORMAT_1 / "awkward.json").read_text("utf-8"))[job]
    table = pd.read_csv(FORMAT_1 / "awkward.csv", dtype=str)
    answers = rspn.load(FORMAT_1 / f"awkward_{job}").predict(table).tail(12)
    assert saved
    for name, values in saved.items():
        assert answers[name].tolist() == pytest.approx(values)


def test_old_forecasters_still_export(tmp_path):
    format_2 = FORMAT_1.with_name("format2")
    histories = {
        FORMAT_1 / "forecast": FORMAT_1 / "table.csv",
        FORMAT_1 / "awkward_series": FORMAT_1 / "awkward.csv",
        format_2 / "workdays": format_2 / "workdays.csv",
    }
    books = {
        run: rspn.export(run, tmp_path / f"{run.name}.xlsx", data=history, rows=12)
        for run, history in histories.items()
    }
    for copies in [books, *recalculated(books).values()]:
        for run, book in copies.items():
            expected = rspn.load(run).predict(histories[run]).filter(regex="^(predicted|upper)_")
            for name, values in expected.items():
                assert columns_of(book, "Forecasts")[name][: len(values)] == close_to(values)

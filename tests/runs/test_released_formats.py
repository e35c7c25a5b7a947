"""Runs saved in a released format still open and answer as they did. Never regenerate them."""

import json
from pathlib import Path

import pandas as pd
import pytest
import torch

import rspn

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

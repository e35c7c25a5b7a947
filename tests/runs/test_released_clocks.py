"""Clocks of earlier formats, which had a unit for working days, still tell the same times."""

import json
from pathlib import Path

import pandas as pd
import pytest

import rspn


@pytest.mark.parametrize("folder", ["format1", "format2"])
def test_working_days(folder):
    folder = Path(__file__).with_name(folder)
    saved = json.loads((folder / "workdays.json").read_text("utf-8"))
    history, run = pd.read_csv(folder / "workdays.csv"), rspn.load(folder / "workdays")
    for rows in (history, pd.concat([history, history])):  # such runs averaged any repeats
        answers = run.predict(rows)
        assert answers["t"].astype(str).tolist() == saved["t"]
        assert answers["predicted_y"].tolist() == pytest.approx(saved["predicted_y"])

"""What DataBots saved in a released format still answers as it did. Never regenerate it."""

import json
from pathlib import Path

import pandas as pd
import pytest

import databots
import rspn
from tests.cells.programs import close_to, columns_of

FORMAT_1 = Path(__file__).with_name("format1")
TABLE = FORMAT_1 / "table.csv"


def detector(folder):
    return databots.Detector.load(FORMAT_1 / "detector").decision_function(pd.read_csv(TABLE)[:9])


def machine(folder):
    book = rspn.export(FORMAT_1 / "machine", folder / "machine.xlsx", rows=4)
    return columns_of(book)["predicted_cost"]


def nerves(folder):
    return [databots.scan(TABLE, bot=FORMAT_1 / "nerves").walk.looks]


def watcher(folder):
    rows = pd.DataFrame({"t": range(300, 310), "load": [5.0] * 4 + [90.0] + [5.0] * 5})
    return [alert.row for alert in databots.Watcher.load(FORMAT_1 / "watcher").feed(rows)]


@pytest.mark.parametrize("answers", [detector, machine, nerves, watcher])
def test_it_answers_as_when_it_was_saved(answers, tmp_path):
    saved = json.loads((FORMAT_1 / "answers.json").read_text("utf-8"))[answers.__name__]
    assert saved
    assert list(answers(tmp_path)) == close_to(saved, 1e-3)


def test_awkward_columns_are_read_as_they_were_in_training():
    saved = json.loads((FORMAT_1 / "awkward.json").read_text("utf-8"))
    rows = pd.read_csv(FORMAT_1 / "awkward.csv", dtype=str)
    found = databots.Detector.load(FORMAT_1 / "awkward_detector").examine(rows)
    assert found.score.tolist() == close_to(saved["scores"], 1e-6)
    assert [str(found.expected(2, name)) for name in found.names] == saved["expected"]
    weights = ["300 g"] * 9 + ["90000 g"] + ["300 g"] * 2
    rows = rows[["zip_code", "town", "weight", "cost"]].assign(weight=weights)
    alerts = databots.Watcher.load(FORMAT_1 / "awkward_watcher").feed(rows)
    # It learns again from its saved rows, so of a town and its code either may get the blame.
    assert alerts[0].row == saved["alerts"][0][0]
    assert [alerts[-1].row, alerts[-1].reason] == saved["alerts"][-1]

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

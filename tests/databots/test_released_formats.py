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
    # A state holds rows and no weights. Where a town and its code disagree either may be blamed,
    # and the next fault in that column is then part of a run. So the first is tried apart.
    alone = rows.copy()
    alone.iloc[1:3] = rows.iloc[[0, 0]].to_numpy()
    first, later = (
        databots.Watcher.load(FORMAT_1 / "awkward_watcher").feed(x) for x in (rows[:4], alone)
    )
    assert [alert.row for alert in first] == [saved["alerts"][0][0]]
    assert [[alert.row, alert.reason] for alert in later] == saved["alerts"][1:]


def test_a_format_1_watcher_keeps_its_numbers_whatever_their_names():
    values = [100 + n * 173 % 801 for n in range(200)]
    rows = pd.DataFrame({"tax_code": values, "kind": list("ab") * 100})
    watcher = databots.Watcher(number="tax_code")
    watcher.feed(rows)
    state = watcher.snapshot()
    del state["stream"]["layout"]["profiles"], state["stream"]["model"]["detector"]["_kinds"]
    [alert] = databots.Watcher.restored(state | {"options": {}}).feed(rows[:1].assign(tax_code=9e4))
    assert alert.reason == "tax_code does not fit its row"

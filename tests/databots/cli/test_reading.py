"""Files that were once misread, through more than one command."""

import csv
import io
import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import databots
import rspn
from databots.cli import main as databots_main
from rspn.cli import main as rspn_main
from rspn.tables.columns.column import Spelling
from rspn.tables.streams import CsvStream
from tests.tables.books import SHEET, altered, xlsx

SAVED = Path(__file__).parents[2] / "runs" / "format1"
RUN, FRAME = SAVED / "rows", pd.read_csv(SAVED / "table.csv")


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command of either program, and give its status and what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(program, *arguments):
        with pytest.raises(SystemExit) as stop:
            {"rspn": rspn_main, "databots": databots_main}[program](list(map(str, arguments)))
        return stop.value.code, *capsys.readouterr()

    return run


def predicted(run, *arguments):
    status, out, err = run("rspn", "predict", RUN, *arguments)
    assert status == 0, err
    return list(csv.DictReader(io.StringIO(out, newline="")))


def test_a_case_that_sounds_like_a_total_is_a_case_to_every_command(run):
    frame = FRAME[:50].assign(amount="")
    frame.insert(0, "flat", [*(f"{n} Mill Lane" for n in range(49)), "Max Road Flats"])
    frame.to_csv("flats.csv", index=False)
    assert [row["flat"] for row in predicted(run, "flats.csv")] == frame.flat.tolist()
    (found,) = databots.survey("flats.csv").tables
    assert len(found.rows) == 50 and not found.totals.any()
    (rows,) = CsvStream(Spelling()).push(Path("flats.csv").read_bytes(), final=True)
    assert len(rows.table) == 50


def test_a_workbooks_text_reaches_predict_and_find_as_excel_shows_it(run):
    notes = ["one\rtwo", "-2+3", "@A1", "a smile"]
    rows = [[*FRAME.columns, "note"], *zip(*FRAME[:4].T.values, notes, strict=True)]
    data = xlsx(rows=rows, constant_memory=True, in_memory=False)
    smile = b"<is><t>a smile</t></is>", b"<v>_xD83D__xDE00_</v>"
    Path("a.xlsx").write_bytes(altered(data, SHEET, lambda xml: xml.replace(*smile)))
    answers = predicted(run, "a.xlsx")
    assert [row["note"] for row in answers] == ["one\rtwo", "'-2+3", "'@A1", "😀"]
    assert all(float(row["predicted_amount"]) for row in answers)
    assert "😀" in databots.find("a.xlsx", "A2:E2", count=3).note.tolist()


def test_fit_and_predict_read_a_database_as_they_read_a_file(run):
    with closing(sqlite3.connect("shop.db")) as connection:
        FRAME.to_sql("sales", connection, index=False)
        FRAME[:3].to_sql("new", connection, index=False)
    from_file = [row["predicted_amount"] for row in predicted(run, SAVED / "table.csv")]
    from_database = predicted(run, "sqlite:///shop.db", "--table", "new")
    assert [float(row["predicted_amount"]) for row in from_database] == pytest.approx(
        [*map(float, from_file[:3])], 1e-5
    )
    quick = {"model": "tiny", "engine": "eager", "overrides": ["trainer.steps=2"]}
    fitted = rspn.fit("shop.db", "amount", table="sales", **quick)
    expected = rspn.fit(FRAME, "amount", **quick).predict(FRAME)
    pd.testing.assert_frame_equal(fitted.predict(FRAME), expected)
    assert "shop.db" not in json.dumps(fitted.config)


def test_a_survey_refuses_a_url_without_its_password():
    with pytest.raises(rspn.InputError, match=r"^A database has no sheets\. Give a file here\.$"):
        databots.survey("postgresql://me:hunter2@127.0.0.1/shop")


@pytest.mark.parametrize(
    "url", ["postgresql://me:hunter2@127.0.0.1/shop", "postgresql//me:hunter2@127.0.0.1/shop"]
)
@pytest.mark.parametrize(
    "line",
    [
        "rspn fit {} --target y",
        "rspn fit {} --target y --horizon {}",
        "rspn predict RUN {}",
        "rspn predict {} RUN",
        "rspn export RUN --out a.xlsx --data {}",
        "rspn show {}",
        "rspn {}",
        "databots scan {}",
        "databots scan a.csv {}",
        "databots scan postgresql://me:a hunter2@127.0.0.1/shop",
        "databots find {} --like 2",
        "databots watch {} --once",
        "databots invent {} --maximize y",
        "databots colony {}",
    ],
)
def test_no_message_shows_a_password(run, monkeypatch, line, url):
    monkeypatch.setitem(sys.modules, "psycopg", None)  # so that nothing can connect
    status, out, err = run(*(RUN if word == "RUN" else word.format(url) for word in line.split()))
    assert status == 2 and "Error" in err and "hunter2" not in out + err

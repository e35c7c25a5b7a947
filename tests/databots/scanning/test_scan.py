import datetime
import json
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import torch
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import databots
import rspn
from databots.bot import shipped
from databots.scanning import Outputs, Scan, exploring, sources
from databots.scanning.reporting import outputs
from rspn.tables.formats.databases import tables as database

NAMES = ["Order", "Day", "Product", "Units", "Price", "Amount"]
PRICES = {"Bolt": 2.5, "Gear": 14.0, "Motor": 120.0}


def orders(count):
    rng, start = np.random.default_rng(0), datetime.date(2024, 1, 1)
    drawn = zip(
        rng.choice(list(PRICES), count).tolist(), rng.integers(5, 40, count).tolist(), strict=True
    )
    return [
        [f"A{n}", start + datetime.timedelta(n), kind, units, PRICES[kind], units * PRICES[kind]]
        for n, (kind, units) in enumerate(drawn)
    ]


def strict_json(path):
    return json.loads(path.read_text("utf-8"), parse_constant=pytest.fail)


def flags(table):
    return {row["row"]: row["cells"][0]["cell"] for row in table["rows"] if row["flagged"]}


@pytest.fixture(scope="module")
def messy(tmp_path_factory):
    """A workbook whose data lie in rows 4 to 153, and its scan with every output."""
    folder, rows = tmp_path_factory.mktemp("messy"), orders(150)
    total = ["Total", None, None, sum(row[3] for row in rows), None, sum(row[5] for row in rows)]
    rows[10][4] *= 1000
    rows[20][3], rows[30][4], rows[40][3] = "ten", "#DIV/0!", str(rows[40][3])
    rows[51], rows[60][0], rows[61][0] = rows[50], "=1+1", "<r>x</r>"
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.title = "Sales"
    for row in [["Sales report"], [], [*NAMES, "Salary"], *([*r, 98765.4] for r in rows), total]:
        sheet.append(row)
    sheet["A64"].data_type = "s"
    sheet["K200"] = "checked"
    sheet.column_dimensions["G"].hidden = True
    secret = book.create_sheet("Secret")
    for row in [["Who", "Bonus"], ["Zelda", 5], ["Yan", "#N/A"], ["Xi", 7]]:
        secret.append(row)
    secret.sheet_state = "hidden"
    book.save(folder / "messy.xlsx")
    paths = {"out": folder / "report.xlsx", "json": folder / "rows.json", "save": folder / "run"}
    return folder, databots.scan(folder / "messy.xlsx", archive=True, replay=True, **paths)


def test_the_json_lists_every_data_row(messy):
    document = strict_json(messy[0] / "rows.json")
    [table] = document["tables"]
    assert list(document) == ["tables", "findings"] and list(table) == ["sheet", "range", "rows"]
    assert table["sheet"] == "Sales" and table["range"].startswith("A3:")
    assert [row["row"] for row in table["rows"]] == list(range(4, 154))
    assert {tuple(row) for row in table["rows"]} == {("row", "score", "flagged", "cells")}
    named = flags(table)
    assert [named[row] for row in (14, 24, 34, 44)] == ["E14", "D24", "E34", "D44"]
    assert 55 in named and 54 not in named and len(named) <= 8
    cell = table["rows"][10]["cells"][0]
    assert cell["expected"] == pytest.approx(cell["value"] / 1000, rel=0.3)


def test_each_link_leads_to_its_marked_and_annotated_cell(messy):
    report = openpyxl.load_workbook(messy[0] / "report.xlsx")
    links = [cell for row in report["Findings"] for cell in row if cell.hyperlink]
    lines = messy[1].findings.drop_duplicates("group")
    assert [link.value for link in links] == lines.cell.tolist()
    for link, finding in zip(links, lines.itertuples(), strict=True):
        name, place = link.hyperlink.location.split("!")
        target = report[name][place]
        assert target.value == (finding.value if finding.column else finding.row)
        assert finding.why in target.comment.text and target.fill.fgColor.rgb == "FFFFC1C0"
    assert len(report["Replay"]._images) == 1
    assert "K200:K200" in [cell.value for row in report["Tables"] for cell in row]


def test_the_archive_parts_the_rows_and_text_stays_text(messy):
    report = openpyxl.load_workbook(messy[0] / "report.xlsx")
    ordinary, odd = ([c.value for c in report[f"Sales {x}"]["A"][1:]] for x in ("ordinary", "odd"))
    rows = messy[1].rows
    assert odd == rows.row[rows.flagged].tolist() and ordinary == rows.row[~rows.flagged].tolist()
    sales = report["Sales"]
    assert (sales["B62"].value, sales["B62"].data_type) == ("=1+1", "s")
    assert sales["B63"].value == "<r>x</r>"
    assert sales["C2"].value == datetime.datetime(2024, 1, 1) and sales["B152"].value == "Total"


def test_what_is_hidden_is_counted_and_does_not_leak(messy):
    folder = messy[0]
    with zipfile.ZipFile(folder / "report.xlsx") as report:
        written = b"".join(map(report.read, report.namelist()))
    assert b"1 hidden sheet and 1 hidden column" in written
    written += b"".join(file.read_bytes() for file in folder.rglob("*.json"))
    for secret in ("Zelda", "Secret", "Salary", "98765.4", str(folder)):
        assert secret.encode() not in written
    shown = databots.scan(folder / "messy.xlsx", hidden=True, sheet="Secret")
    assert shown.findings.cell.tolist() == ["B3"]


def test_the_saved_run_is_the_tables_detector(messy):
    assert "Amount" in json.dumps(rspn.load(messy[0] / "run").encodings)


def test_resaved_forms_give_the_same_scores(tmp_path):
    frame = pd.DataFrame(orders(60), columns=NAMES)
    frame.loc[7, "Amount"] *= 1000
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    frame.to_csv(tmp_path / "b.csv", index=False, sep=";", decimal=",", encoding="utf-16")
    own = databots.scan(frame.set_axis(frame.Order))
    assert own.findings.key[0] == "A7" and own.rows.flagged["A7"]
    for name in ("a.xlsx", "b.csv"):
        other = databots.scan(tmp_path / name)
        assert other.rows.score.tolist() == pytest.approx(own.rows.score.tolist())
        assert other.findings.cell.tolist() == own.findings.cell.tolist()


def test_a_stray_word_does_not_hide_a_slip_in_its_row():
    frame = pd.DataFrame(orders(80), columns=NAMES, dtype=object)
    frame.loc[7, ["Day", "Amount"]] = "soon", frame.Amount[7] * 1000
    findings = databots.scan(frame).findings
    assert sorted(findings.cell[findings.key == 7]) == ["B9", "F9"]


def test_a_slip_that_a_formula_carries_on_is_not_expected_to_be_larger_still():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"units": random.integers(5, 40, 200), "price": random.normal(12, 1, 200)})
    frame.loc[7, "price"] *= 100
    findings = databots.scan(frame.assign(amount=frame.units * frame.price)).findings
    assert (findings.expected < findings.value / 10)[findings.key == 7].tolist() == [True, True]


def test_a_dataframes_total_is_neither_scored_nor_flagged():
    frame = pd.DataFrame(orders(30), columns=NAMES)
    frame.loc["all"] = ["Total", None, None, frame.Units.sum(), None, frame.Amount.sum()]
    result = databots.scan(frame)
    assert result.rows.index.tolist() == list(range(30)) and "all" not in set(result.findings.key)


def test_an_ambiguous_date_is_noted_and_does_not_stop_the_scan():
    frame = pd.DataFrame({"day": ["01/02/2024", "03/04/2024", "05/06/2024"], "n": [1, 2, 4]})
    assert "--dates" in databots.scan(frame).tables[0].notes[0]
    assert databots.scan(frame, dates="mdy").tables[0].values.day[2] == datetime.date(2024, 1, 2)


CELLS = st.one_of(
    st.none(),
    st.booleans(),
    st.floats(),
    st.integers(-(2**70), 2**70),
    st.dates(),
    st.text(max_size=6),
    st.sampled_from(["#N/A", "1,5", "01/02/2024", "12:30", "n/a", "007", "inf", 1, 2.5]),
)


@settings(max_examples=40, phases=[Phase.generate])
@given(st.lists(st.lists(CELLS, min_size=2, max_size=2), min_size=1, max_size=6))
def test_no_cell_stops_a_scan(tmp_path_factory, rows):
    folder = tmp_path_factory.mktemp("any")
    databots.scan(pd.DataFrame(rows, dtype=object), out=folder / "r.xlsx", json=folder / "r.json")
    listed = {row["row"] for row in strict_json(folder / "r.json")["tables"][0]["rows"]}
    assert listed == set(range(2, len(rows) + 2))
    assert openpyxl.load_workbook(folder / "r.xlsx")["DataFrame"].max_row == len(rows) + 1


def test_another_nervous_system_changes_the_path_and_not_the_findings(tmp_path):
    nerves = shipped("nerves")
    with torch.no_grad():
        for weight in nerves.parameters():
            weight.normal_()
    rspn.save(nerves, tmp_path / "bot")
    far, frame = tmp_path / "far.xlsx", pd.DataFrame({"n": [1, 2, "x", 4], "m": [5, 6, 7, 8]})
    frame.to_excel(far, index=False, startrow=500, startcol=9)
    usual, other = databots.scan(far), databots.scan(far, bot=tmp_path / "bot")
    assert usual.walk.path != other.walk.path and other.findings.cell.tolist() == ["J504"]


def test_scans_merge_into_one_report(tmp_path):
    scans = {
        "a.csv": databots.scan(pd.DataFrame({"n": [1, 2, "x"]})),
        "b.csv": databots.scan(pd.DataFrame({"n": [1, "#REF!", 3]})),
    }
    both = Scan.merged(scans)
    Outputs(tmp_path / "r.xlsx", tmp_path / "r.json").write(both)
    assert both.findings[["file", "cell"]].to_numpy().tolist() == [["b.csv", "A3"], ["a.csv", "A4"]]
    assert [table["file"] for table in strict_json(tmp_path / "r.json")["tables"]] == list(scans)
    assert openpyxl.load_workbook(tmp_path / "r.xlsx").sheetnames[-1] == "DataFrame (2)"


def test_a_failure_leaves_no_output(tmp_path, monkeypatch):
    monkeypatch.setattr(outputs, "write_report", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        databots.scan(pd.DataFrame({"n": [1]}), out=tmp_path / "r.xlsx", json=tmp_path / "r.json")
    assert not list(tmp_path.iterdir())


def test_a_large_table_is_scored_in_chunks(database_url, execute, tmp_path, monkeypatch):
    rows = orders(1200)
    rows[1100][4] *= 1000
    rows[900] = rows[3]
    values = ", ".join("('{}', '{}', '{}', {}, {}, {})".format(*row) for row in rows)
    execute(
        database_url,
        "CREATE TABLE t (o text, day date, kind text, units int, price numeric, amount float)",
        f"INSERT INTO t VALUES {values}",
    )
    monkeypatch.setattr(sources, "WHOLE_CELLS", 3600)
    monkeypatch.setattr(exploring, "REPORT_CELLS", 3600)
    monkeypatch.setattr(database.DatabaseTable.chunks, "__defaults__", (3000,))
    result = databots.scan(database_url, out=tmp_path / "r.xlsx", json=tmp_path / "r.json")
    [table] = strict_json(tmp_path / "r.json")["tables"]
    assert len(result.tables[0].verdicts) == 3 and table["range"] == "A1:F1201"
    assert [row["row"] for row in table["rows"]] == list(range(2, 1202))
    assert flags(table)[1102] == "E1102" and 902 in flags(table) and len(flags(table)) <= 12
    held = [cell.value for cell in openpyxl.load_workbook(tmp_path / "r.xlsx")["t"]["A"][1:]]
    assert 1102 in held and len(held) <= 12 and "too large" in result.tables[0].notes[-1]

import json
import re
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
import xlsxwriter

import databots
from databots.scanning import Fault, Finding, Placed, Scan, summary
from rspn.tables.formats import mark_cells

ROWS = [["ann", 1, 5], ["bob", "two", 6], ["cy", 3, "#N/A"], ["dee", 4, 8], ["eve", 5, 9]]


def save(rows, name="a.csv"):
    pd.DataFrame(rows, columns=["name", "n", "m"]).to_csv(name, index=False)


def mark(report, sheet, cell, word):
    """Write `word` beside the finding at `cell`, and save the report as a spreadsheet would."""
    book = openpyxl.load_workbook(report)
    [row] = [row for row in book[sheet] if row[3].value == cell]
    row[1].value = word
    book.save(report)


def placed(cell, probability, impact, cause=None):
    finding = Finding(int(cell[1:]), None, Fault.ERROR, "Why.")
    return Placed(
        "f", "S", cell, finding._replace(probability=probability, impact=impact, cause=cause)
    )


def test_one_cause_is_one_line_and_the_weightiest_comes_first():
    shared = [placed(cell, 0.6, 0.5, "x") for cell in ("B2", "B3", "C2", "C3", "E9")]
    scan = Scan([], cell_findings=[placed("A1", 0.9, 0.1), *shared, placed("D4", 0.9, 0.9)])
    assert scan.findings.group.tolist() == [1, 2, 2, 2, 2, 2, 3]
    assert scan.findings.cell.iloc[[0, -1]].tolist() == ["D4", "A1"]
    assert " 2. S!B2. Why. 5 cells: B2:C3, E9\n" in summary(scan)
    assert "3 findings in 7 cells" in summary(scan)


def test_many_faults_in_one_column_do_not_bury_another():
    many = [placed(f"A{row}", 0.9, 0.9) for row in range(1, 30)]
    scan = Scan([], cell_findings=[*many, placed("B1", 0.6, 0.6)])
    assert "B1" in scan.findings.cell[:6].tolist()


def test_findings_fail_a_job_after_the_outputs_are_written(command):
    save(ROWS)
    command("scan", "a.csv", "--fail-on-findings", "--json", "r.json", status=3)
    listed = json.loads(Path("r.json").read_text())["findings"]
    with pytest.raises(databots.FindingsError) as failure:
        databots.scan("a.csv", fail_on_findings=True)
    frame = failure.value.scan.findings
    assert list(listed[0]) == list(frame) and [x["cell"] for x in listed] == frame.cell.tolist()
    save([ROWS[0], *ROWS[3:]])
    command("scan", "a.csv", "--fail-on-findings")


def test_accepted_findings_stay_quiet_when_rows_move_and_from_report_to_report(command):
    save(ROWS)
    command("scan", "a.csv", "--out", "first.xlsx")
    mark("first.xlsx", "Findings", "B3", "Yes")
    save([["al", 7, 7], ["flo", "two", 2], ["gus", 6, 1], *ROWS[::-1]])
    second = databots.scan("a.csv", accept="first.xlsx", out="second.xlsx")
    assert sorted(second.findings.cell) == ["B3", "C7"]
    assert [x.cell for x in second.accepted] == ["B8"]
    assert second.rows.row[second.rows.flagged].tolist() == [3, 7]
    mark("second.xlsx", "Cells", "B3", "x")
    mark("second.xlsx", "Findings", "C7", "ok")
    printed = command("scan", "a.csv", "--accept", "second.xlsx", "--fail-on-findings").out
    assert "No findings" in printed and "3 cells marked as fine" in printed


def test_a_report_to_accept_is_checked_before_the_work(command):
    save(ROWS)
    command("scan", "a.csv", "--out", "r.xlsx")
    again = "scan", "a.csv", "--accept", "r.xlsx"
    assert "replace the input" in command(*again, "--out", "r.xlsx", "--overwrite", status=2).err
    assert "takes a report" in command("scan", "a.csv", "--accept", "a.csv", status=2).err
    mark("r.xlsx", "Findings", "B3", "ask Bob")
    assert re.search(r"Findings!B\d.*'ask Bob'", command(*again, status=2).err)


def parts(path):
    with zipfile.ZipFile(path) as book:
        return {name: book.read(name) for name in book.namelist()}


def test_a_marked_copy_keeps_everything_else(command):
    Path("vba.bin").write_bytes(b"macros")
    with xlsxwriter.Workbook("a.xlsm") as book:
        sheet, chart = book.add_worksheet("Data"), book.add_chart({"type": "line"})
        sheet.add_table("A1:C6", {"data": ROWS, "columns": [{"header": x} for x in "knm"]})
        sheet.write("B3", "two", book.add_format({"italic": True, "num_format": "0.0"}))
        sheet.write_formula("C4", "=B4/0", None, "#DIV/0!")
        sheet.write_formula("B7", "=SUM(B2:B6)", None, 13)
        sheet.write_comment("B3", "Mine")
        sheet.add_sparkline("F1", {"range": "B2:B6"})
        chart.add_series({"values": "=Data!$B$2:$B$6"})
        sheet.insert_chart("H2", chart)
        book.add_worksheet("Other").write_formula("A1", "=Data!B2*2", None, 2)
        book.add_vba_project("vba.bin")
    assert ".xlsm" in command("scan", "a.xlsm", "--marked", "m.xlsx", status=2).err
    assert "input" in command("scan", "a.xlsm", "--marked", "a.xlsm", "--overwrite", status=2).err
    command("scan", "a.xlsm", "--marked", "m.xlsm")
    before, after = parts("a.xlsm"), parts("m.xlsm")
    changed = {Path(name).stem for name in after if before[name] != after[name]}
    assert changed == {"styles", "sheet1", "comments1", "vmlDrawing1"} and set(before) == set(after)
    assert b"sparklineGroup" in after["xl/worksheets/sheet1.xml"]
    for stored in (False, True):
        own, copy = (openpyxl.load_workbook(x, data_only=stored) for x in ("a.xlsm", "m.xlsm"))
        assert list(own["Data"].values) == list(copy["Data"].values)
    cell = copy["Data"]["B3"]
    assert (cell.fill.fgColor.rgb, cell.font.i, cell.number_format) == ("FFFFC1C0", True, "0.0")
    assert cell.comment.text.startswith("Mine\n\nDataBots: Text among numbers")
    assert copy["Data"]["C4"].comment and copy["Data"]["B2"].fill.fill_type is None
    save(ROWS)
    assert "xlsx or xlsm" in command("scan", "a.csv", "--marked", "m.xlsx", status=2).err


def test_cells_are_marked_where_a_sheet_has_none_or_does_not_number_them(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet("S").write_row("A1", [1, 2, 3])
    with zipfile.ZipFile(tmp_path / "b.xlsx", "w") as bare:
        for name, xml in parts(tmp_path / "a.xlsx").items():
            bare.writestr(name, re.sub(rb' r="\w+"', b"", xml))
    notes = {(0, 1): "<b> & \x01", (0, 5): "", (3, 2): "blank"}
    mark_cells(tmp_path / "b.xlsx", tmp_path / "m.xlsx", {"S": notes}, "Me")
    sheet = openpyxl.load_workbook(tmp_path / "m.xlsx")["S"]
    marked = [cell for row in sheet for cell in row if cell.fill.fill_type]
    assert [(x.coordinate, x.value, x.comment and x.comment.text) for x in marked] == [
        ("B1", 2, "<b> &  "),
        ("F1", None, None),
        ("C4", None, "blank"),
    ]


def test_an_accepted_formula_stays_quiet_until_it_is_edited(tmp_path):
    def scan(first, price, extra, **options):
        book = openpyxl.Workbook()
        book.active.append(["Item", "Units", "Price", "Amount"])
        for row, item in enumerate(range(first, 12), 2):
            formula = f"=B{row}*C{row}" + f"+{extra}" * (item == 6)
            book.active.append([f"Part {item}", 3 + item * 7 % 11, price + item, formula])
        book.save(tmp_path / "a.xlsx")
        return databots.scan(tmp_path / "a.xlsx", **options).findings.cell.tolist()

    report = tmp_path / "r.xlsx"
    assert scan(2, 4.5, 50, out=report) == ["D6"]
    mark(report, "Findings", "D6", "yes")
    assert scan(0, 7.25, 50, accept=report) == []
    assert scan(0, 7.25, 500, accept=report) == ["D8"]

import csv
import datetime
import io

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rspn.tables import Table
from rspn.tables.workbook import new_workbook
from rspn.tables.writer import write_csv


def written(cells, name="note"):
    file = io.StringIO(newline="")
    table = Table.from_frame(pd.DataFrame({name: cells}))
    write_csv(file, table, pd.DataFrame({"answer": -0.5}, range(len(cells))))
    return list(csv.reader(io.StringIO(file.getvalue(), newline="")))


@settings(max_examples=25)
@given(st.lists(st.text('a,"\r\n ', max_size=4), min_size=1, max_size=4))
def test_any_text_stays_in_its_own_field(cells):
    assert written(cells) == [["note", "answer"], *([cell, "-0.5"] for cell in cells)]


def test_text_that_a_spreadsheet_would_run_is_guarded_and_numbers_are_not():
    risky = ["=A1", "+A1+B1", "-2+3", "@A1", "-A1", "\t=A1", "+44 20 7946", "＝A1", "-1-1"]
    safe = ["-2", "-2.5e-3", "+3", "-1.202,50", "-$4", "-3%", "-", "--", "a=b", "me@here"]
    header, *rows = written(risky + safe, name="-x")
    assert header[0] == "'-x"
    assert [row[0] for row in rows] == [f"'{cell}" for cell in risky] + safe


@pytest.mark.parametrize("sheets", [1, 1000])
def test_a_workbook_keeps_each_values_type(tmp_path, sheets):
    values = ["=1+1", "<r>x</r>", "007", "http://a.b", 2.5, 3, True, datetime.datetime(2024, 1, 2)]
    with new_workbook(tmp_path / "t.xlsx", sheets) as book:
        book.add_sheet("a/b").write_row(0, [*values, float("nan"), float("inf")], "answer:0.0")
        book.add_sheet("A_B")
    opened = openpyxl.load_workbook(tmp_path / "t.xlsx")
    assert opened.sheetnames == ["a_b", "A_B (2)"]
    assert [cell.value for cell in opened.active[1]] == [*values, None, "inf"]
    assert opened.active["A1"].data_type == "s"

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

import databots
from databots.colony import sharing
from databots.colony.formulas import compare_formulas, outlines
from databots.world import open_book

MONTHS = ["01", "02", "03", "04", "05", "06"]


def month(name):
    random = np.random.default_rng(int(name))
    days = pd.date_range(f"2024-{name}-01", periods=12 + int(name))
    frame = pd.DataFrame({"day": days, "units": random.integers(20, 60, len(days))})
    return frame.assign(weight=random.normal(80, 5, len(days)).round(1), shop="Bath")


def compared(folder, frames):
    for name, frame in frames.items():
        frame.to_csv(folder / f"{name}.csv", index=False)
    findings = databots.Colony().scan(folder).findings
    return findings[findings.row == 1]


def test_a_copy_another_unit_and_a_lost_or_renamed_column_are_found(tmp_path):
    frames = {name: month(name) for name in MONTHS}
    frames["06"] = frames["02"].assign(day=frames["02"].day + pd.DateOffset(months=4))[::-1]
    frames["03"]["weight"] *= 2.2046
    frames["04"] = frames["04"].rename(columns={"units": "qty"})
    frames["05"] = frames["05"].drop(columns="shop")
    found = compared(tmp_path, frames).set_index("kind")
    assert found[["file", "cell"]].T.to_dict("list") == {
        "copied table": ["06.csv", "A1"],
        "other units": ["03.csv", "C1"],
        "renamed column": ["04.csv", "B1"],
        "missing column": ["05.csv", "A1"],
    }
    assert "[02.csv]" in found.why["copied table"] and "2.2046" in found.why["other units"]


def test_a_busy_month_a_fixed_list_and_an_unlike_file_are_no_findings(tmp_path):
    frames = {name: month(name) for name in MONTHS[:4]}
    frames["04"]["units"] = (frames["04"].units * 1.3).round()
    prices = pd.DataFrame({"item": list("abcde"), "price": [3, 1, 4, 1.5, 9]})
    frames |= {f"prices {n}": prices for n in range(3)}
    frames["staff"] = pd.DataFrame({"name": list("xyz"), "weight": [7000, 8000, 9100]})
    assert compared(tmp_path, frames).empty


@pytest.fixture
def books(tmp_path):
    """The last month is longer, and one has another formula throughout a column."""
    for name in MONTHS[:5]:
        with xlsxwriter.Workbook(tmp_path / f"{name}.xlsx") as book:
            sheet, rows = book.add_worksheet(f"Month {name}"), 6 + 2 * (name == "05")
            sheet.write_row(0, 0, ["Item", "Net", "Gross"])
            nets = np.random.default_rng(int(name)).integers(50, 90, rows)
            rate = 1.3 if name == "03" else 1.2
            for row, net in enumerate(nets.tolist(), 1):
                sheet.write_row(row, 0, [f"item {name}{row}", net])
                sheet.write_formula(row, 2, f"=B{row + 1}*{rate}", None, net * rate)
            sheet.write_formula(rows + 1, 1, f"=SUM(B2:B{rows + 1})", None, int(nets.sum()))
            sheet.write("E12", "Float")
            sheet.write("F12", 7) if name == "02" else sheet.write("F12", "=B2/10", None, 5)
    return tmp_path


def test_a_formula_that_differs_from_the_same_cell_elsewhere_is_found(books):
    found = databots.Colony().scan(books).findings
    found = found[found.why.str.contains("other files")].drop_duplicates("group")
    assert sorted(found[["file", "cell", "kind", "repair"]].to_numpy().tolist()) == [
        ["02.xlsx", "F12", "missing formula", "=B2/10"],
        ["03.xlsx", "C2", "wrong formula", "=B2*1.2"],
    ]


def test_another_spelling_or_a_longer_table_is_the_same_formula(tmp_path):
    books = {}
    for index, (table, rows, product) in enumerate(
        [
            *[("T", 4, "=A2*B2")] * 6,
            ("Sales", 4, "=B2 * A2"),
            ("T", 6, "=A2*B2"),
            ("T", 4, "=A2/B2"),
        ]
    ):
        with xlsxwriter.Workbook(path := tmp_path / f"{index}.xlsx") as book:
            sheet, columns = book.add_worksheet(), [{"header": "Units"}, {"header": "Price"}]
            sheet.add_table(
                0, 0, rows, 1, {"name": table, "columns": columns, "data": [[2, 3]] * rows}
            )
            sheet.write_row("D2", [product, f"=SUM({table}[Units])"])
        books[path.name] = outlines(open_book(path))
    assert [placed[:3] for placed in compare_formulas(books)] == [("8.xlsx", "Sheet1", "D2")]


@pytest.mark.slow
def test_several_processes_find_what_one_does(books, monkeypatch):
    month("09").loc[np.arange(60) % 21].to_csv(books / "learned.csv", index=False)
    (books / "cut.xlsx").write_bytes(b"PK\x03\x04")
    alone = databots.Colony().scan(books)
    monkeypatch.setattr(sharing, "count_processes", lambda paths: 2)
    shared = databots.Colony().scan(books)
    pd.testing.assert_frame_equal(shared.findings, alone.findings)
    assert shared.notes == alone.notes and shared.walk.looks == alone.walk.looks
    assert shared.tables[-1].detector.predict(month("09")).shape == (21,)

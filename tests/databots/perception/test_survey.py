"""The shipped nets, on sheets written by hand and on generated ones that they never saw."""

import csv

import numpy as np
import pandas as pd
import pytest
import torch

from databots.perception import survey, totals_of
from databots.pretraining.sheets.ordinary import generate
from databots.world import Book, Page
from rspn import InputError
from rspn.tables import Table
from tests.tables.books import xlsx

HEADER = ["Shop", "Opened", "Staff", "Sales"]
ROWS = [
    [shop, f"20{10 + n}-03-1{n}", 4 + n * n % 7, 1202.5 + 731 * (n * 5 % 8)]
    for n, shop in enumerate(["Leeds", "York", "Hull", "Bath", "Ely", "Derby", "Wells", "Ripon"])
]


def total(label, rows):
    return [label, None, sum(row[2] for row in rows), sum(row[3] for row in rows)]


def surveyed(rows, **options):
    return survey(Book([Page.from_rows(rows)]), **options)


REPORT = [
    ["Sales by shop, 2024"],
    HEADER,
    *ROWS[:4],
    total("North total", ROWS[:4]),
    *ROWS[4:],
    total("South total", ROWS[4:]),
    total("Grand total", ROWS),
    ["Source: the tills of each shop."],
]
LAYOUTS = {
    "preamble": ([["Exported:", "2024-03-01"], ["By:", "the till"], [], HEADER, *ROWS], ["A4:D12"]),
    "stacked": (
        [HEADER, *ROWS, [], ["Item", "Cost"], ["Rent", 9], ["Gas", 4]],
        ["A1:D9", "A11:B13"],
    ),
    "side by side": ([[*row, None, *row[::3]] for row in [HEADER, *ROWS]], ["A1:D9", "F1:G9"]),
    "blank row": ([HEADER, *ROWS[:4], [], *ROWS[4:]], ["A1:D10"]),
    "groups": ([[None, None, "Figures"], HEADER, *ROWS], ["A1:D10"]),
    "three by two": ([["Emp", "Hours"], ["KX", 120], ["KY", "#DIV/0!"]], ["A1:B3"]),
    "chatter": (
        [
            ["We like to"],
            ["write things", None, "here"],
            [None, "and", None, "there"],
            HEADER,
            *ROWS,
            ["Then"],
            [None, "some more"],
        ],
        ["A4:D12"],
    ),
    "settings": (
        [
            ["Logger", "TX-200"],
            ["Serial", 99812],
            ["Interval", 60],
            ["Site", "Roof"],
            [],
            HEADER,
            *ROWS,
        ],
        ["A6:D14"],
    ),
    "empty column": ([[row[0], None, *row[1:]] for row in [HEADER, *ROWS]], ["A1:E9"]),
    "remarks": (
        [[*HEADER, "note"], *ROWS * 4, [*ROWS[0], "call back about the order"]],
        ["A1:E34"],
    ),
    "years": (
        [["Rain"], [], [None, 2021, 2022, 2023], ["May", 3, 9, 4], ["June", 5, 1, 8]],
        ["A3:D5"],
    ),
    "one row": ([HEADER, ROWS[0]], ["A1:D2"]),
    "no header": (ROWS, ["A1:D8"]),
    "only notes": ([["Read me first"], [], ["All the figures are in the other file."]], []),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout):
    rows, ranges = LAYOUTS[layout]
    assert [table.range for table in surveyed(rows).tables] == ranges


def test_a_row_of_dashes_and_a_code_fence_are_no_data():
    (found,) = surveyed([["```csv"], HEADER, [None, None, "-", "-"], *ROWS * 3, ["```"]]).tables
    assert (found.table.names, len(found.table)) == (HEADER, 24)


@pytest.mark.parametrize("form", ["xlsx", "comma", "semicolon"])
def test_a_report_in_any_form(tmp_path, form):
    path = tmp_path / "report"
    if form == "xlsx":
        path.write_bytes(xlsx(rows=REPORT))
    else:
        mark, separator, encoding = (".", ",", "utf-8") if form == "comma" else (",", ";", "utf-16")
        with path.open("w", encoding=encoding, newline="") as file:
            rows = ([str(x or "").replace(".", mark) for x in row] for row in REPORT)
            csv.writer(file, delimiter=separator).writerows(rows)
    result = survey(path)
    (found,) = result.tables
    assert (found.sheet, found.range) == ("Data" if form == "xlsx" else "csv", "A2:D13")
    assert (found.table.names, found.rows[found.totals].tolist()) == (HEADER, [7, 12, 13])
    assert found.table.numbers("Sales")[~found.totals].tolist() == [row[3] for row in ROWS]
    assert [(x.range, x.role) for x in result.loose] == [("A1:A1", "title"), ("A14:A14", "note")]
    assert not found.numbers_as_text.any()


def test_a_sum_is_a_total_without_any_label_and_another_number_is_not():
    rows = [[n * 37 % 101 + 20.5, n * 53 % 89 + 30, n * n + 40] for n in range(1, 9)]
    sums = np.sum(rows, 0)
    for last, expected in ((sums, [10]), (sums * 1.07, [])):
        (found,) = surveyed([["a", "b", "c"], *rows, last]).tables
        assert found.rows[found.totals].tolist() == expected
    frame = pd.DataFrame([*rows, sums], columns=["a", "b", "c"])
    assert totals_of(Table.from_frame(frame)).tolist() == [False] * 8 + [True]


@pytest.mark.parametrize("bad", ["#DIV/0!", "ask Jo", None, "1202.5"])
@pytest.mark.parametrize("place", [0, 4, 7])
def test_a_bad_cell_neither_splits_nor_shortens_a_table(bad, place):
    rows = [[*row[:3], bad] if n == place else row for n, row in enumerate(ROWS)]
    (found,) = surveyed([HEADER, *rows]).tables
    assert found.rows.tolist() == list(range(2, 10)) and not found.totals.any()
    assert np.argwhere(found.numbers_as_text).tolist() == [[place, 3]] * (bad == "1202.5")


@pytest.mark.parametrize(
    "rows",
    [
        [[None, "b", "c"], [1, 2, 3], [4, 5, 6]],
        [["名前", "年齢", "都市"], ["太郎", 31, "東京"], ["花子", 28, "大阪"]],
        [HEADER, ["Leeds"], *ROWS],
    ],
)
def test_the_body_starts_right_below_the_header(rows):
    (found,) = surveyed(rows).tables
    assert found.rows.tolist() == list(range(2, len(rows) + 1))


def test_names_come_from_the_whole_header_and_its_repeats_are_left_out():
    head = [[None, "Old", None, "New"], ["Shop", "low", "high", "low", "high"]]
    rows = [[row[0], 3, row[2], 9, row[3]] for row in ROWS]
    (found,) = surveyed([*head, *rows]).tables
    assert found.table.names == ["Shop", "Old low", "Old high", "New low", "New high"]
    (found,) = surveyed([HEADER, [None, None, "(n)", "(EUR)"], *ROWS]).tables
    assert (found.table.names, len(found.rows)) == (HEADER, 8)
    (found,) = surveyed([HEADER, *ROWS * 5, HEADER, *ROWS]).tables
    assert found.rows.tolist() == [*range(2, 42), *range(43, 51)]


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("kind", ["plain", "zeros", "repeats", "blanks", "counts"])
def test_a_large_plain_table_is_one_table_with_every_row(tmp_path, header, kind):
    rng = np.random.default_rng(0)
    values = rng.lognormal(1, 2, (600, 40)).round(3)
    values = {
        "plain": values,
        "zeros": values * (rng.random((600, 1)) < 0.3),
        "repeats": values[rng.integers(0, 3, 600)],
        "blanks": np.where(rng.random(values.shape) < 0.3, np.nan, values),
        "counts": rng.poisson(0.5, values.shape),
    }[kind]
    pd.DataFrame(values).add_prefix("x").to_csv(tmp_path / "t.csv", header=header, index=False)
    result = survey(tmp_path / "t.csv")
    (found,) = result.tables
    assert (len(found.rows), len(found.columns), result.loose) == (600, 40, [])
    assert not found.totals.any()


def test_a_common_label_that_sounds_like_a_total_is_none():
    rng = np.random.default_rng(0)
    columns = {"who": ["Max", "Ann", "All"], "count": [1, 2, 3], "price": [20, 40, 9.99]}
    frame = pd.DataFrame({name: rng.choice(values, 500) for name, values in columns.items()})
    assert not totals_of(Table.from_frame(frame)).any()


def test_subtotals_deep_in_a_long_table():
    rng, rows = np.random.default_rng(0), [HEADER]
    for _ in range(40):
        group = [[*ROWS[n % 8][:2], *rng.integers(20, 900, 2).tolist()] for n in range(30)]
        rows += [*group, total("Osszeg", group)]
    (found,) = surveyed(rows).tables
    assert found.rows[found.totals].tolist() == list(range(32, len(rows) + 1, 31))


def test_a_hidden_column_leaves_no_gap_and_a_far_cell_is_loose(tmp_path):
    def change(book, sheet):
        sheet.set_column("C:C", None, None, {"hidden": True})
        sheet.write("XFD1048576", 7)

    (tmp_path / "t.xlsx").write_bytes(xlsx(change))
    result = survey(tmp_path / "t.xlsx")
    (found,) = result.tables
    assert (found.range, found.columns.tolist(), result.hidden_columns) == ("A1:D7", [0, 1, 3], 1)
    assert [loose.range for loose in result.loose] == ["XFD1048576:XFD1048576"]


def test_tables_far_apart_in_a_sparse_sheet():
    cells = {(r, c): r * c % 17 + 0.5 for r in range(400) for c in range(3)}
    cells |= {(5000 + r, 900 + c): r + c * c for r in range(4) for c in range(300)}
    tables = survey(Book([Page.from_cells(cells)])).tables
    assert [table.range for table in tables] == ["A1:C400", "AHQ5001:ATD5004"]


def test_range_and_ignore():
    (found,) = surveyed(REPORT, range="C2:D6", ignore=["staff"]).tables
    assert (found.range, found.table.names, found.columns.tolist()) == ("C2:D6", ["Sales"], [3])
    (found,) = surveyed(REPORT, range="A:D").tables
    assert (found.table.names, found.rows[0]) == (HEADER, 3)
    with pytest.raises(InputError, match="no column 'Profit'"):
        surveyed(REPORT, ignore=["Profit"])
    with pytest.raises(InputError, match="no rows of data"):
        surveyed(REPORT, range="K1:M9")


def test_unseen_generated_sheets_and_every_cell_is_in_a_table_or_listed():
    right = count = 0
    before = torch.get_rng_state()
    for page, areas, roles in map(generate, range(3_000_000, 3_000_080)):
        result = survey(Book([page]))
        found = {table.area for table in result.tables}
        right, count = right + 2 * len(found & set(areas)), count + len(found) + len(areas)
        for area in [*found, *(loose.area for loose in result.loose)]:
            roles[area.slices] = 0
        assert not roles.any()
    assert right / count > 0.93
    assert torch.equal(before, torch.get_rng_state())

import csv
import datetime
import io
import shutil
import subprocess

import numpy as np
import openpyxl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from rspn import InputError
from rspn.tables import read_table
from rspn.tables.formats import text as text_format
from rspn.tables.formats.text import BrokenLine, Parser

HEADER = ["shop", "day", "sales", "share"]
ROWS = [
    [f"Café {'ABC'[n % 3]}", datetime.date(2024, 1, 10 + n), 1202.5 + 700 * n, (n - 3) / 50]
    for n in range(8)
]
FIRST_DAY = 45301


def save(path, rows, encoding="utf-8", **dialect):
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


def book(path, rows, change=lambda sheet: None):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    change(workbook.active)
    workbook.save(path)
    return path


def column(tmp_path, cells, delimiter=",", **options):
    rows = [["n", "a"], *enumerate(cells)]
    return read_table(save(tmp_path / "t.csv", rows, delimiter=delimiter), **options)


def assert_is_the_table(table):
    assert table.names == HEADER
    assert table.labels("shop").tolist() == [row[0] for row in ROWS]
    assert table.days("day").tolist() == list(range(FIRST_DAY, FIRST_DAY + 8))
    assert table.numbers("sales").tolist() == [row[2] for row in ROWS]
    assert table.numbers("share").tolist() == [row[3] for row in ROWS]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", ",;\t|")
def test_separators_and_encodings(tmp_path, encoding, delimiter):
    path = save(tmp_path / "t.csv", [HEADER, *ROWS], encoding, delimiter=delimiter)
    assert_is_the_table(read_table(path))


@settings(max_examples=40)
@given(st.text('a,"\r\né', max_size=30), st.integers(1, 7))
def test_text_that_is_cut_anywhere_gives_the_records_that_csv_gives(text, size):
    data, parser = text.encode(), Parser("utf_8", ",")
    records = [r for at in range(0, len(data), size) for r in parser.push(data[at : at + size])]
    records += parser.push(b"", final=True)
    try:
        assert records == list(csv.reader(io.StringIO(text, newline=""), strict=True))
    except csv.Error:
        assert any(isinstance(record, BrokenLine) for record in records)


def test_a_long_quotation_may_span_the_parsers_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(text_format, "_CHUNK_BYTES", 16)
    table = column(tmp_path, ["x", "é\r\n" * 60, "y"])
    assert table["a"].text.tolist() == ["x", "é\r\n" * 60, "y"]


def test_a_header_as_numpy_writes_it(tmp_path):
    np.savetxt(tmp_path / "t.txt", [[1.5, 2], [3, 9], [7, 4]], header="a b")
    assert read_table(tmp_path / "t.txt").numbers("a").tolist() == [1.5, 3, 7]


TOTAL = sum(row[2] for row in ROWS)
LAYOUTS = {
    "title": [["Sales in 2024"], [], HEADER, *ROWS],
    "details": [["Exported:", "2024-03-01"], ["By:", "the till"], HEADER, *ROWS],
    "blank rows": [HEADER, [], *ROWS[:3], ["", "", "", ""], *ROWS[3:], [], []],
    "total and note": [HEADER, *ROWS, ["Total", "", TOTAL, ""], [], ["Source: the till"]],
    "footnotes": [HEADER, *ROWS, ["*" * 9], ["Notes"], ["*" * 9], ["1.", "Until May"], ["Notes"]],
    "bare total": [HEADER, *ROWS, ["", "", TOTAL, ""]],
    "subtotal": [HEADER, *ROWS[:2], ["Subtotal", "", 3105, ""], *ROWS[2:]],
    "wrong total": [HEADER, *ROWS, ["Total", "", 5, ""], ["Printed"], ["by Ann"]],
    "named total": [HEADER, *ROWS, ["Gesamtsumme 2024", "", TOTAL, ""]],
    "statistics": [HEADER, *ROWS, ["Mean", "", TOTAL / 8, 0.01], ["Max", "", 6102.5, 0.08]],
    "grand total": [
        *[HEADER, *ROWS[:2], ["A total", "", 3105, ""], *ROWS[2:]],
        *[["B total", "", TOTAL - 3105, ""], ["All shops", "", TOTAL, ""]],
    ],
    "groups": [["Where", "", "Figures", ""], HEADER, *ROWS],
    "units": [HEADER, ["", "", "(EUR)", "%"], *ROWS],
    "no units": [HEADER, ["", "", "-", "-"], *ROWS],
    "code fence": [["```csv"], HEADER, *ROWS, ["```"]],
    "header again": [HEADER, *ROWS[:5], HEADER, *ROWS[5:]],
    "offset": [[], *(["", *row] for row in [HEADER, *ROWS])],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(tmp_path, layout):
    assert_is_the_table(read_table(save(tmp_path / "t.csv", LAYOUTS[layout])))
    assert_is_the_table(read_table(book(tmp_path / "t.xlsx", LAYOUTS[layout])))


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice to write them")
@pytest.mark.parametrize("kind", ["xls", "ods"])
def test_older_and_open_formats(tmp_path, kind):
    def add_merged_sheet(sheet):
        other = sheet.parent.create_sheet("Merged")
        for row in ([], [], ["a", "b", "shop"], [1, 1, "north"], [2, 2], [3, 3, "south"], [4, 4]):
            other.append([None, None, *row])
        other.merge_cells("E4:E5")

    source = book(tmp_path / "t.xlsx", LAYOUTS["title"], add_merged_sheet)
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--convert-to", kind, "--outdir", tmp_path, source]
    subprocess.run(command, check=True, capture_output=True)
    assert_is_the_table(read_table(tmp_path / f"t.{kind}"))
    merged = read_table(tmp_path / f"t.{kind}", sheet="Merged")
    assert merged.labels("shop").tolist() == ["north", "north", "south", ""]


def test_a_row_with_the_wanted_names_is_the_header(tmp_path):
    rows = [["shop", "sales"], ["Ely", 4], ["Hull", "pending"], *[["York", n] for n in range(6)]]
    table = read_table(save(tmp_path / "t.csv", rows), wanted=["Sales"])
    assert (table.names, len(table)) == (["shop", "sales"], 8)


def test_data_below_a_ruled_line_stays(tmp_path):
    table = read_table(save(tmp_path / "t.csv", [HEADER, *ROWS[:6], ["-" * 9], *ROWS[6:]]))
    assert np.nansum(table.numbers("sales")) == TOTAL


FLATS = [["flat", "area", "town", "price"]]
FLATS += [[f"{n} Mill Lane", 31 + 9 * n, ["Ely", "York"][n % 2], ""] for n in range(6)]
STATIONS = [["brand", "pumps"], ["Esso", 1], ["BP", 1], ["Total", 2], ["BP", 4], ["Total", 3]]
CASES = {
    "a name": [*FLATS, ["Max Road Flats", 70, "Bath", ""]],
    "a name with the largest number": [*FLATS, ["Max Road Flats", 76, "", ""]],
    "a name that ends in total": [*FLATS, ["Fitness Total", 70, "", ""]],
    "a bare name": [*FLATS, ["Max", 70, "", ""]],
    "a name that adds up by chance": [*FLATS[:3], ["Total Gym", 71, "Ely", ""], *FLATS[3:]],
    "nothing but a name": [*FLATS, ["Max Road Flats", "", "", ""]],
    "one filled column": [["flat", "price"], *([row[0], ""] for row in FLATS[1:]), ["A Rd.", ""]],
    "a grade": [["grade", "n"], ["Good", 3], ["Poor", 5], ["Average", 4]],
    "a brand": [*STATIONS, ["Esso", 2], ["Total", 9]],
    "small counts": [["a", "b"], *([n, n % 2] for n in range(6)), [1, 3]],
    "sparse counts": [["a", "b", "c"], *([1, n % 2, n] for n in range(4)), [4, 0, 0]],
    "a name below a gap": [*FLATS, [], ["Max Road Flats", 70, "", ""]],
    "a first row without numbers": [["a", "b", "c"], ["EU", "", "M"], *[["SA", 1, "F"]] * 3],
    "a word among numbers": [*FLATS, ["7 Mill Lane", "all lost", "Ely", ""]],
}


@pytest.mark.parametrize("case", CASES)
def test_a_row_that_only_sounds_like_a_total_or_a_note_stays(tmp_path, case):
    table = read_table(save(tmp_path / "t.csv", CASES[case]))
    assert (len(table), table.notes) == (sum(map(bool, CASES[case])) - 1, [])


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1.202,50", "3,5", "4.000"], [1202.5, 3.5, 4000]),
        (["$1,202.50", "-$3", "($4.25)"], [1202.5, -3, -4.25]),
        (["1\u00a0202,5 €", "−3 €", "4-"], [1202.5, -3, -4]),
        (["2%", "12.5 %", "0.07"], [0.02, 0.125, 0.07]),
        (["39 mm", "40.5 mm", "n/a"], [39, 40.5, np.nan]),
        (["1'202.5", "1e3", "-"], [1202.5, 1000, np.nan]),
        (["985", "4.500", "1.234"], [985, 4500, 1234]),
    ],
)
def test_spellings_of_numbers(tmp_path, cells, numbers):
    table = column(tmp_path, cells, ";")
    assert table["a"].kind == "number"
    np.testing.assert_array_equal(table.numbers("a"), numbers)


@pytest.mark.parametrize(
    "cell",
    ["2024-01-31", "31/01/2024", "1/31/24", "31.01.2024", "31 Jan 2024", "January 31, 2024",
     "20240131", "20240131.0",
     "Wed, 31-Jan-24", "2024/1/31", "2024-01-31T00:00:00+01:00", "1/31/2024 12:00 AM"],
)  # fmt: skip
def test_spellings_of_dates(tmp_path, cell):
    table = column(tmp_path, [cell, cell])
    assert (table["a"].kind, table.days("a")[0]) == ("date", 45322)


def test_what_can_be_read_two_ways_needs_an_option(tmp_path):
    with pytest.raises(InputError, match=r"Cell B2 .*01/02/2024.*--dates"):
        column(tmp_path, ["01/02/2024", "03/04/2024"]).days("a")
    assert column(tmp_path, ["01/02/2024", "03/04/2024"], dates="dmy").days("a")[0] == 45323
    with pytest.raises(InputError, match=r"Cell B2 .*1\.234.*--decimal"):
        column(tmp_path, ["1.234", "5.678"], ";").numbers("a")
    assert column(tmp_path, ["1.234", "5.678"], ";", decimal=",").numbers("a")[0] == 1234


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["01062", "10115"], ["01062", "10115"]),
        (["EU", "NA", "SA"], ["EU", "NA", "SA"]),
        (["MALE", "NA", "FEMALE"], ["MALE", "", "FEMALE"]),
        (["YES", "NA", "NO"], ["YES", "", "NO"]),
        (["None", " Two  cars"], ["None", "Two cars"]),
        (["true", "False", ""], ["TRUE", "FALSE", ""]),
        (["1.0", "2"], ["1", "2"]),
    ],
)
def test_labels(tmp_path, cells, labels):
    assert column(tmp_path, cells).labels("a").tolist() == labels


@pytest.mark.parametrize("stray", ["about 5", "5 million", "inf"])
def test_text_among_numbers_is_named(tmp_path, stray):
    table = column(tmp_path, [1, 2, 3, stray, 5, 6, 7])
    assert table["a"].kind == "number"
    with pytest.raises(InputError, match=f"Cell B5 .*{stray}"):
        table.numbers("a")


def test_repeated_missing_and_merged_names(tmp_path):
    rows = [["", "x", "x"], [1, 2, 3], [4, 5, 7]]
    assert read_table(save(tmp_path / "t.csv", rows)).names == ["column A", "x", "x (2)"]

    def merge(sheet):
        for cells in ("A1:A2", "B1:C1", "D1:E1", "A3:A4"):
            sheet.merge_cells(cells)

    rows = [["shop", "Old", None, "New"], [None, "low", "high", "low", "high"]]
    rows += [["north", 1, 2, 3, 4], [None, 5, 6, 7, 8]]
    table = read_table(book(tmp_path / "t.xlsx", rows, merge))
    assert table.names == ["shop", "Old low", "Old high", "New low", "New high"]
    assert table.labels("shop").tolist() == ["north", "north"]


def test_error_cells_are_blanks_that_are_named(tmp_path):
    table = read_table(book(tmp_path / "t.xlsx", [["a", "b"], [1, 2], [3, "#DIV/0!"], [4, 5]]))
    np.testing.assert_array_equal(table.numbers("b"), [2, np.nan, 5])
    assert any("B3" in note and "#DIV/0!" in note for note in table.notes)


def test_formulas_without_values_are_refused(tmp_path):
    rows = [["a", "b"], [1, "=A2*2"], [3, "=A3*2"]]
    with xlsxwriter.Workbook(tmp_path / "zeros.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        for place, row in enumerate(rows):
            sheet.write_row(place, 0, row)
    for path in (tmp_path / "zeros.xlsx", book(tmp_path / "none.xlsx", rows)):
        with pytest.raises(InputError, match=r"Cell B2 .* no stored value"):
            read_table(path).numbers("b")


@pytest.mark.parametrize("names", [["a", '="b"', "c"], ['="a"', '="b"', '="c"']])
def test_a_name_that_is_a_formula_without_a_value_is_named(tmp_path, names):
    def add_sound_sheet(sheet):
        other = sheet.parent.create_sheet("Sound")
        for row in (["x", "y"], [1, 2]):
            other.append(row)

    path = book(tmp_path / "t.xlsx", [names, [1, 2, 5], [3, 4, 9]], add_sound_sheet)
    cell = "B1" if names[0] == "a" else "A1"
    with pytest.raises(InputError, match=f"Cell {cell} .* no stored value"):
        read_table(path, wanted=["b"])
    assert read_table(path, wanted=["y"]).names == ["x", "y"]


def test_sheet_range_and_ignore(tmp_path):
    def add_notes(sheet):
        notes = sheet.parent.create_sheet("Notes", 0)
        for row in (["what", "why"], ["this", "that"]):
            notes.append(row)

    path = book(tmp_path / "t.xlsx", [HEADER, *ROWS], add_notes)
    assert_is_the_table(read_table(path, wanted=["SALES"]))
    assert read_table(path, sheet="notes").names == ["what", "why"]
    part = read_table(path, sheet="Sheet", range="B1:D4", ignore=["Share"])
    assert (part.names, len(part)) == (["day", "sales"], 3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no rows of data"),
        (b"a,b\n1,2\nSmith, John,3\n4,5\n", "Row 3 has more fields"),
        (b'a,b\n1,"2\n3,4\n', "Line 2 .* quotation mark"),
        (b"PK\x03\x04 cut off", "as a workbook"),
    ],
)
def test_broken_files(tmp_path, content, message):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "t.csv")


@pytest.mark.parametrize("stray", ["x", 7])
def test_a_far_stray_cell_is_skipped(tmp_path, stray):
    path = book(tmp_path / "t.xlsx", [HEADER, *ROWS], lambda s: s.cell(1048576, 16384, stray))
    assert_is_the_table(table := read_table(path))
    assert "Skipped row 1048576: a stray cell." in table.notes


def test_years_at_uneven_steps_are_names_unless_years_follow(tmp_path):
    path = tmp_path / "years.csv"
    path.write_text(";1985;1993;2000\nnorth;3;4;5\nsouth;6;7;8\n")
    assert read_table(path).names == ["column A", "1985", "1993", "2000"]
    path.write_text("Ann;1985;1993;2000\nBo;1950;1971;2003\nCy;1961;1990;2011\n")
    assert read_table(path).numbers("column B").tolist() == [1985, 1950, 1961]

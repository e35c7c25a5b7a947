"""The readers of workbooks: against calamine and LibreOffice, on odd XML, and on damage."""

import datetime
import itertools
import os
import re
import shutil
import struct
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import openpyxl
import pytest
import python_calamine
from hypothesis import given, settings
from hypothesis import strategies as st

from databots.perception import survey
from rspn import InputError
from rspn.tables import read_table
from rspn.tables.cell_names import Area
from rspn.tables.columns.table import typed_cells
from rspn.tables.formats.grid import Format
from rspn.tables.formats.sheets import tabs_of
from tests.cells.programs import libreoffice
from tests.tables.books import ROWS, SHEET, altered, ods, ods_row, parts_of, xlsb, xlsx, zipped

READERS = [read_table, survey]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("books") / "book.xlsx"

    def save(data):
        path.write_bytes(data)
        return path

    return save


def text_of(path, rows=12, columns=6):
    return tabs_of(path)[0].read().cells(np.arange(rows), np.arange(columns)).text.tolist()


VALUES = st.one_of(
    st.none(),
    st.booleans(),
    st.floats(-1e20, 1e20),
    st.text("ab é<&\"'\n_x0", min_size=1).filter(str.strip),
    st.dates(datetime.date(1905, 1, 1), datetime.date(2200, 1, 1)),
    st.builds(datetime.time, st.integers(0, 23), st.integers(0, 59)),
)


@settings(max_examples=30)
@given(st.lists(st.lists(VALUES, max_size=6), max_size=12), st.booleans())
def test_values_are_those_that_calamine_reads(saved, rows, from_1904):
    path = saved(xlsx(rows=rows, date_1904=from_1904))
    sheet = python_calamine.load_workbook(path).get_sheet_by_index(0, load_merged_cells=False)
    if grid := sheet.to_python(skip_empty_area=False):
        expected = typed_cells(itertools.chain(*grid))[0].reshape(len(grid), -1)
        assert text_of(path, *expected.shape) == expected.tolist()


def with_xlsxwriter(path, values, **options):
    def write(book, sheet):
        sheet.write_rich_string(len(values), 0, "half ", book.add_format({"bold": True}), "bold")

    path.write_bytes(xlsx(write, [[value] for value in values], **options))


def with_openpyxl(path, values, **options):
    book = openpyxl.Workbook(**options)
    for value in [*values, "half bold"]:
        book.active.append([value])
    book.save(path)


@pytest.mark.parametrize(
    ("write", "options"),
    [(with_xlsxwriter, {}), (with_xlsxwriter, {"date_1904": True}),
     (with_xlsxwriter, {"constant_memory": True, "in_memory": False}),
     (with_openpyxl, {}), (with_openpyxl, {"iso_dates": True})],
)  # fmt: skip
def test_each_writers_values_are_those_that_openpyxl_reads(tmp_path, write, options):
    values = [" lead", "😀<&>", "two\nlines", True, False, 0, 1e-300, -1.5e300, "007"]
    values += [datetime.datetime(1999, 12, 31, 23, 59, 59), datetime.time(13, 4, 5)]
    path = tmp_path / "book.xlsx"
    write(path, values, **options)
    (expected,) = zip(*openpyxl.load_workbook(path).active.values, strict=True)
    assert [cell for (cell,) in text_of(path, columns=1)] == typed_cells(expected)[0].tolist()


def test_escaped_letters(saved):
    def escape(xml):
        return xml.replace(b"shop", b"_x4E2D__x000D__x005F_x0041__xD800_ _xD83D__xDE00_")

    path = saved(altered(xlsx(), "xl/sharedStrings.xml", escape))
    assert text_of(path)[0][0] == "中\r_x0041__xD800_ 😀"


def cell(name, attributes, content):
    """A change that puts this cell in the place of the one of that name."""
    new = f'<c r="{name}" {attributes}>{content}</c>'.encode()
    return lambda xml: re.sub(rb'<c r="%s".*?</c>' % name.encode(), new, xml)


def inline(content):
    return cell("A1", 't="inlineStr"', content)


LEGAL_FORMS = {
    "no references": lambda xml: re.sub(rb' r="\w+"', b"", xml),
    "reference last": lambda xml: re.sub(rb'<c( r="\w+")([^>]*)>', rb"<c\2\1>", xml),
    "small letters": lambda xml: re.sub(rb'<c r="\w+', lambda tag: tag[0].lower(), xml),
    "single quotes": lambda xml: xml.replace(b'"', b"'"),
    "prefix": lambda xml: re.sub(rb"<(/?)(?=\w)", rb"<\1x:", xml).replace(b"xmlns=", b"xmlns:x="),
    "indented": lambda xml: xml.replace(b"><", b">\n  <"),
    "comment": lambda xml: xml.replace(b"</row>", b'<!--<c r="F9"><v>1</v></c>--></row>'),
    "utf-16": lambda xml: xml.decode().replace("UTF-8", "UTF-16").encode("utf-16"),
    "rich inline text": inline("<is><r><t>sh</t></r><r><t>op</t></r><rPh><t>x</t></rPh></is>"),
    "nested phonetic runs": inline("<is><t>shop</t><rPh><r><t>x</t></r></rPh></is>"),
    "inline text as a value": inline("<v>shop</v>"),
    "inline text after a value": inline("<v>0</v> <is><t>shop</t></is>"),
    "iso date": cell("B2", 't="d"', "<v>2024-01-10T00:00:00</v>"),
}


@pytest.mark.parametrize("form", LEGAL_FORMS)
def test_other_legal_forms_of_the_xml(saved, form):
    assert text_of(saved(altered(xlsx(), SHEET, LEGAL_FORMS[form]))) == text_of(saved(xlsx()))


def test_strict_office_open_xml(saved):
    usual = rb"schemas.openxmlformats.org/(spreadsheetml|officeDocument)/2006"
    parts = {n: re.sub(usual, rb"purl.oclc.org/ooxml/\1", x) for n, x in parts_of(xlsx()).items()}
    assert text_of(saved(zipped(parts))) == text_of(saved(xlsx()))


@pytest.mark.parametrize(
    ("code", "text"),
    [("[h]:mm", "36:00:00"), ('0.0 "days"', "1.5"), ("[Red]0.0", "1.5"), ("0.0E+00", "1.5"),
     ("[$-409]d-mmm h:mm", "1900-01-01 12:00:00"), (22, "1900-01-01 12:00:00"), (r"0\m", "1.5"),
     ("ว/ด/ปปปป", "1900-01-01 12:00:00"), ("bbbb", "1900-01-01 12:00:00"), ("[ช]:นน", "36:00:00"),
     ("0.00 บาท", "1.5")],
)  # fmt: skip
def test_a_number_format_says_what_a_number_is(saved, code, text):
    def write(book, sheet):
        sheet.write(0, 0, 1.5, book.add_format({"num_format": code}))

    assert text_of(saved(xlsx(write, [])))[0][0] == text


def in_format(number):
    """A book whose cell A1 is 1.5, in a built-in format."""
    data = xlsx(lambda book, sheet: sheet.write(0, 0, 1.5, book.add_format({"num_format": 22})), [])
    return altered(data, "xl/styles.xml", lambda xml: xml.replace(b'Id="22"', b'Id="%d"' % number))


@pytest.mark.parametrize(
    ("number", "text"),
    [(71, "1900-01-01 12:00:00"), (81, "1900-01-01 12:00:00"), (79, "36:00:00"), (62, "1.5")],
)
def test_built_in_thai_formats(saved, number, text):
    assert text_of(saved(in_format(number)))[0][0] == text


@pytest.mark.parametrize(
    ("number", "stored", "text"),
    [(46, "PT36H00M00.000S", "36:00:00"), (46, "P1DT12H", "36:00:00"), (21, "-PT90M", "-01:30:00"),
     (46, "1899-12-31T12:00:00", "36:00:00"), (21, "10:10:09.99999999999840150", "10:10:10")],
)  # fmt: skip
def test_strict_times_and_durations(saved, number, stored, text):
    change = cell("A1", 's="1" t="d"', f"<v>{stored}</v>")
    assert text_of(saved(altered(in_format(number), SHEET, change)))[0][0] == text


@pytest.mark.parametrize(("other", "text"), [(7, "0"), ("yes", "0"), (0, "#UNCOMPUTED!")])
def test_a_stored_zero_is_a_result_if_any_sheet_has_another(saved, other, text):
    def write(book, sheet):
        sheet.write_formula("A1", "=1-1", None, 0)
        book.add_worksheet().write_formula("A1", "=B1", None, other)

    assert text_of(saved(xlsx(write, [])))[0][0] == text


def test_no_pattern_needs_python_3_11_5():
    """Earlier releases of 3.11 match possessive repeats and atomic groups wrongly."""
    root = Path(__file__).parents[2]
    for file in [*root.glob("rspn/**/*.py"), *root.glob("databots/**/*.py")]:
        for raw in re.findall(r"""\b[bf]?r[bf]?(["'])(.*?)\1""", file.read_text("utf-8")):
            bare = re.sub(r"\\.|\[.*?\]", "x", raw[1])
            assert not re.search(r"[*+?]\+|\d\}\+|\(\?>", bare), file


@pytest.fixture(scope="module")
def resaved(tmp_path_factory):
    def dress(book, sheet):
        sheet.write("A1", "shop", book.add_format({"bold": True, "bottom": 1}))
        sheet.write_formula("D3", "=1/0", None, "#DIV/0!")
        sheet.merge_range("F2:G3", "two  words")
        sheet.set_column("C:C", None, None, {"hidden": True})
        sheet.write_column("E2", [45000, 45001], book.add_format({"num_format": "#,##0"}))
        sheet.write_comment("A2", "not the cell's text")
        sheet.write_row("A9", [1.5, -0.125], book.add_format({"num_format": "[h]:mm"}))
        other = book.add_worksheet("Private")
        other.add_table("B2:C4")
        other.hide()

    path = tmp_path_factory.mktemp("resaved") / "book.xlsx"
    path.write_bytes(xlsx(dress))
    kinds = ["ods", "xls"] if shutil.which("soffice") else []
    return {"xlsx": path} | {kind: libreoffice([path], path.parent, kind)[0] for kind in kinds}


@pytest.mark.parametrize("kind", ["xlsx", "ods", "xls"])
def test_what_a_sheet_has_besides_values(resaved, kind):
    if kind not in resaved:
        pytest.skip("needs LibreOffice to write it")
    data, private = tabs_of(resaved[kind])
    assert (data.visible, private.name, private.visible) == (True, "Private", False)
    sheet, text = data.read(), text_of(resaved[kind])
    assert text[1] == ["Café <0>", "2024-01-10", "0", "0", "45000", "two  words"]
    assert (text[2][3], text[8][:2]) == ("#DIV/0!", ["36:00:00", "-03:00:00"])
    assert sheet.merged == [Area.parse("F2:G3")]
    assert sheet.hidden_columns.tolist() == [2]
    if kind != "xls":
        flags = sheet.cells(np.arange(3), np.arange(5)).flags
        assert flags[1].tolist() == [0, 0, 0, 0, Format.NUMBER]
        assert (flags[0, 0], flags[2, 3]) == (Format.BOLD | Format.LINE_BELOW, Format.FORMULA)
        assert private.read().tables == [Area.parse("B2:C4")]


def test_a_cut_off_xls_gets_one_message(resaved, saved):
    if "xls" not in resaved:
        pytest.skip("needs LibreOffice to write it")
    data = resaved["xls"].read_bytes()
    for end in (8, 600, len(data) // 2):
        with pytest.raises(InputError, match="as a workbook"):
            read_table(saved(data[:end]))


def test_xlsb_with_a_hidden_column_or_a_vast_sheet(saved):
    rows = [["shop", "secret", "sales"], ["Ely", 1, 2.5], ["York", 3, 4], ["Hull", 9, 7]]
    path = saved(xlsb(rows, hidden_column=1))
    assert read_table(path).numbers("sales").tolist() == [2.5, 4, 7]
    assert survey(path).tables[0].table.names == ["shop", "sales"]
    with pytest.raises(InputError, match="save it as xlsx"):
        read_table(saved(xlsb(rows, last=(2**20 - 1, 2**14 - 1))))


def test_a_panic_in_calamine_prints_nothing(saved, capfd, monkeypatch):
    def panic(file):
        os.write(2, b"thread panicked")
        raise type("PanicException", (BaseException,), {})

    monkeypatch.setattr(python_calamine, "CalamineWorkbook", SimpleNamespace(from_filelike=panic))
    with pytest.raises(InputError, match="it is damaged"):
        read_table(saved(xlsb([[1], [2]])))
    assert capfd.readouterr().err == ""


def test_repeats_in_ods_are_written_out_and_empty_ones_cost_nothing(saved):
    rows = ods_row("a", "b"), ods_row(7, rows=2, columns=2), ods_row("", rows=10**6, columns=16384)
    assert text_of(saved(ods(*rows)), 4, 2) == [["a", "b"], ["7", "7"], ["7", "7"], ["", ""]]


def claiming(data, name, size):
    """The same zip, whose directory gives another size for one part."""
    place = data.rindex(name.encode()) - 22
    return data[:place] + struct.pack("<I", size) + data[place + 4 :]


def one_text_many_times():
    return xlsx(rows=[["x" * 30_000] * 100] * 100)


TOO_LARGE = {
    "sheet": lambda: claiming(xlsx(), SHEET, 3 * 10**9),
    "strings": lambda: claiming(xlsx(), "xl/sharedStrings.xml", 10**9),
    "styles": lambda: claiming(xlsx(), "xl/styles.xml", 10**9),
    "ods content": lambda: claiming(ods(ods_row(1)), "content.xml", 10**9),
    "shared text": one_text_many_times,
    "ods repeats": lambda: ods(ods_row(1, rows=10**6, columns=1000)),
}


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize("part", TOO_LARGE)
def test_a_workbook_that_unpacks_to_too_much_is_refused(saved, read, part):
    with pytest.raises(InputError, match=r"unpacks to [\d,]+ MB or more"):
        read(saved(TOO_LARGE[part]()))


@pytest.mark.parametrize("read", READERS)
def test_a_part_that_is_larger_than_the_zip_says_or_cut_off(saved, read):
    padded = altered(xlsx(), SHEET, lambda xml: xml + b" " * 10**6)
    with pytest.raises(InputError, match="Bad CRC"):
        read(saved(claiming(padded, SHEET, 5000)))
    with pytest.raises(InputError, match="'Data' is cut off"):
        read(saved(altered(xlsx(), SHEET, lambda xml: xml[: len(xml) * 2 // 3])))


PIECES = [b"", b"<", b">", b'"', b"-1", b"9" * 12, b"e", b"\0", b"\xff", b",", b"\n", b"&", b"<v>"]
EDITS = st.lists(
    st.tuples(st.integers(0, 10**6), st.integers(0, 6), st.sampled_from(PIECES)),
    min_size=1,
    max_size=3,
)
SOUND = {
    "xlsx": xlsx(lambda book, sheet: sheet.merge_range("A9:A10", "note")),
    "ods": ods(ods_row("a", "b"), ods_row(1, 2, rows=3), ods_row(3, columns=2)),
    "csv": "\n".join(",".join(map(str, row)) for row in ROWS).encode(),
}


@settings(max_examples=80)
@given(st.sampled_from(sorted(SOUND)), st.integers(0, 20), EDITS)
def test_a_damaged_file_gives_a_result_or_one_message(saved, kind, part, edits):
    def damaged(data):
        for place, length, piece in edits:
            place = place * 7919 % len(data)
            data = data[:place] + piece + data[place + length :]
        return data

    parts = {} if kind == "csv" or not part else parts_of(SOUND[kind])
    read_parts = [name for name in parts if not re.search("theme|docProps|Types", name)]
    if read_parts:
        name = read_parts[part % len(read_parts)]
        parts[name] = damaged(parts[name])
    path = saved(zipped(parts) if parts else damaged(SOUND[kind]))
    for read in READERS:
        try:
            result = read(path)
        except InputError as error:
            assert "\n" not in str(error)
        else:
            tables = [found.table for found in result.tables] if read is survey else [result]
            assert all(len(table.written()) == len(table) > 0 for table in tables)

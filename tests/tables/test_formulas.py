"""Formulas as they are read: shared, named and structured, from xlsx and ods."""

import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl.formula.translate import Translator

from rspn.tables import cell_name, cell_place
from rspn.tables.formats import Formula, tabs_of
from tests.cells.programs import libreoffice
from tests.tables.books import altered, xlsx

WRITTEN = {
    "E1": "=SUM('Q''1 é'!$A$1:B2,C:C)*-(1+A2)^2",
    "E2": '=IF(B2<>0,"A1, <b>","")&LOG10(B$2)',
    "E3": "=B2*rate",
}


def dress(book, sheet):
    book.add_worksheet("Q'1 é").write("A1", 3)
    book.define_name("rate", "='Q''1 é'!$A$1")
    columns = [{"header": "unit price"}, {"header": "n"}, {"formula": "=[@[unit price]]*[@[n]]"}]
    sheet.add_table("A1:C4", {"name": "Sales", "columns": columns, "data": [[2, 3]] * 3})
    for cell, text in WRITTEN.items():
        sheet.write_formula(cell, text)
    sheet.write_array_formula("G1:G2", "{=A2:A3*2}")
    sheet.write_formula("H1", "=SUM(Sales[[unit price]:[n]])+ROWS(Sales[#All])")


def texts(path, names=True):
    formulas = tabs_of(path)[0].read().formulas
    return {cell_name(*cell): x.at(*cell, names) for cell, x in formulas.items() if x.is_plain}


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    path = tmp_path_factory.mktemp("formulas") / "book.xlsx"
    path.write_bytes(xlsx(dress, rows=[]))
    return path


def test_names_and_table_columns_stand_for_their_cells(book):
    assert texts(book).items() >= WRITTEN.items()
    cells = texts(book, names=False)
    assert (cells["E3"], cells["C3"]) == ("=B2*'Q''1 é'!$A$1", "=$A3*$B3")
    assert cells["H1"] == "=SUM($A$2:$B$4)+ROWS($A$1:$C$4)"
    formulas = tabs_of(book)[0].read().formulas
    assert formulas[1, 2] == formulas[3, 2] and not formulas[cell_place("G2")].is_plain


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice to write it")
def test_an_ods_copy_has_the_same_formulas(book):
    copy = libreoffice([book], book.parent, "ods")[0]
    own, copied = texts(book, names=False), texts(copy, names=False)
    assert [copied[cell] for cell in WRITTEN] == [own[cell] for cell in WRITTEN]
    assert not tabs_of(copy)[0].read().formulas[cell_place("G2")].is_plain


def test_a_shared_formula_moves_to_each_of_its_cells(tmp_path):
    def shared(xml):
        xml = xml.replace(b"<f>A1*$C$1</f>", b'<f t="shared" ref="B1:B2" si="0">A1*$C$1</f>')
        return xml.replace(b"<f>1</f>", b'<f t="shared" si="0"/>')

    data = xlsx(lambda _, sheet: sheet.write_column("B1", ["=A1*$C$1", "=1"]), rows=[])
    (tmp_path / "a.xlsx").write_bytes(altered(data, "xl/worksheets/sheet1.xml", shared))
    assert texts(tmp_path / "a.xlsx") == {"B1": "=A1*$C$1", "B2": "=A2*$C$1"}


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["", "$"]), min_size=4, max_size=4), *[st.integers(2, 800)] * 2)
def test_a_copy_is_what_openpyxl_makes_it(marks, row, column):
    text = '=SUM(S!{}B{}2:B{}2000)&"C3"&{}D9'.format(*marks)
    expected = Translator(text, "C3").translate_formula(cell_name(row, column))
    formula = Formula.parse(text, 2, 2)
    assert formula.at(row, column) == expected
    assert Formula.parse(expected, row, column) == formula

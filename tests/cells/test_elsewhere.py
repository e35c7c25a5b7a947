"""Formulas mean the same in every locale, and keep to what the file format and Excel allow."""

import re
import zipfile

import openpyxl
import pytest
import torch

import rspn
from rspn.cells.operations import OPERATIONS
from rspn.cells.scalars import numbered
from rspn.nodes import Dense, Function, Prefix
from tests.cells.programs import PROGRAMS, close_to, columns_of, edited, recalculated, type_in
from tests.engine.support import Through

LIMITS = torch.finfo(torch.float64)
EXTREMES = {
    "nan_to_num": lambda x, _: x.nan_to_num(),
    "largest": lambda x, _: x.clamp(LIMITS.min, LIMITS.max),
    "tiny": lambda x, _: (x.relu().clamp(min=LIMITS.tiny).log() / 1e6).exp(),
    "subnormal": lambda x, _: x + 1e-320,
}
WORDS, NUMBERS = [2.5, True, "1.25 kg", "a,b"], [0.5, -1.75, 0.0, 3.0]


def joined(word: str) -> str:
    return word + "IFS(" + word


def amount(word: str) -> float:
    return float(word[:3]) if word[1] == "." else 0.0


def half(x: float) -> str:
    return f"{x / 2:g}"


def is_positive(x: float) -> str:
    return str(x > 0).upper()


def weighed(x: float, word: str) -> str:
    return f"{x:g} kg,{x / 2:g}({word}){str(x)[:2] if x % 1 else ''}{str(x > 0).upper()}"


def one_node(node):
    graph = rspn.Graph(word=rspn.Text())
    graph.add("y", node, "word")
    return graph.build()


@pytest.fixture(scope="module")
def net():
    graph = rspn.Graph(word=rspn.Text(), x=1)
    graph.add("start", Prefix(3), "word")
    graph.add("joined", Function(joined, formula='concat({word},"IFS(",{word})'), "word")
    digits = 'IF(MID({word},2,1)=".",LEFT({word},3),0)'
    graph.add("amount", Function(amount, formula=digits), "word")
    graph.add("halved", Function(half, formula="{x}/2"), "x")
    graph.add("is_positive", Function(is_positive, formula="{x}>0"), "x")
    joins = '{x}&" kg,"&concatenate({x}/2,"(",{word},")")&IF(MOD({x},1)<>0,LEFT({x},2),"")&({x}>0)'
    graph.add("weighed", Function(weighed, formula=joins), x="x", word="word")
    graph.add("faint", Dense(1), "x")
    for name, step in EXTREMES.items():
        graph.add(name, Through(step), "x")
    net = graph.build(list(graph.feeds), "eager").double().requires_grad_(False)
    net["faint"].linear.bias.fill_(-1e-320)
    return net


@pytest.fixture(scope="module")
def book(net, tmp_path_factory):
    return rspn.export(net, tmp_path_factory.mktemp("elsewhere") / "book.xlsx", rows=4)


@pytest.mark.parametrize(("locale", "shown"), [("de-DE", "2,5"), ("en-US", "2.5")])
def test_numbers_and_truth_values_become_the_same_text_in_each_locale(net, book, locale, shown):
    def change(workbook):
        type_in(workbook["Predict"], {"word": WORDS, "x": NUMBERS})
        workbook["Predict"]["A3"].number_format = "General"  # as a pasted cell brings its own
        workbook.create_sheet("Locale").append(["probe"])
        workbook["Locale"].append(['=2.5&""'])

    copies = recalculated({"book": edited(book, locale, change)}, locale)
    words, x = [["2.5", "TRUE", *WORDS[2:]]], torch.tensor(NUMBERS).double().view(1, 4, 1)
    for program in PROGRAMS:
        found = columns_of(copies[program]["book"])
        for name, values in net(word=words, x=x)[0].items():
            for heading, column in zip(
                numbered(name, values.shape[2:]), values[0].reshape(4, -1).T, strict=True
            ):
                assert found[f"predicted_{heading}"] == close_to(column.tolist()), heading
    if "libreoffice" in PROGRAMS:
        assert columns_of(copies["libreoffice"]["book"], "Locale")["probe"] == [shown]


def test_every_constant_is_one_that_excel_accepts(book):
    with zipfile.ZipFile(book) as parts:
        sheets = b"".join(parts.read(name) for name in parts.namelist() if "worksheets/s" in name)
    sizes = {float(x) for x in re.findall(rb"(?i)\d[\d.]*E[-+]\d+", sheets)}
    assert min(sizes) == 2.2251e-308 and max(sizes) == 1e300


def test_only_an_appliance_brings_functions_newer_than_2007_and_they_are_prefixed(book):
    own = " ".join(operation.cell for operation in OPERATIONS.values())
    assert set(re.findall(r"([\w.]+)\(", own)) <= openpyxl.utils.FORMULAE
    formulas = [str(cell.value) for cell in openpyxl.load_workbook(book)["Predict"][2]]
    assert any(re.search(r'_xlfn\.CONCAT\(\w+,"IFS\(",\w+\)', text) for text in formulas)


@pytest.mark.parametrize(
    ("formula", "cause"), [("let(w,{word},w&w)", "uses LET or LAMBDA"), ("{word})&1", "brackets")]
)
def test_a_formula_that_programs_could_not_open_is_refused(formula, cause, tmp_path):
    with pytest.raises(rspn.InputError, match=cause):
        rspn.export(one_node(Function(joined, formula=formula)), tmp_path / "a.xlsx")

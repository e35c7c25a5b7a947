"""Each encoding's formulas against its pandas form, for rows and sequences."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import torch

import rspn
from rspn.nodes import LSTM, Dense
from rspn.tables.answers import answers
from rspn.tables.columns.encodings import Amount, Category, Choice, Date, Number
from rspn.tables.columns.table import Table
from rspn.tables.schema import Schema
from tests.cells.programs import (
    PROGRAMS,
    close_to,
    columns_of,
    edited,
    fill_down,
    recalculated,
    rows_of,
    type_in,
)
from tests.cells.xforms_player import Page

AWKWARD = ["=1+1", 'a"b', "*", "TRUE", "Red", "red", "01062", "<r>it's & SORT(</r>"]
DAY = pd.Timestamp("2024-01-31")


def run_for(schema):
    graph = rspn.Graph(x=schema.width)
    graph.add("h", Dense(5, "tanh") if schema.job == "rows" else LSTM(3), "x")
    graph.add("y", Dense(schema.horizon * sum(target.width for target in schema.targets)), "h")
    return rspn.Run(graph.build().double(), Path(), encodings=schema.to_json())


def rows_case(seed):
    inputs = [
        Number("=1+1", 3.0, 2.0, -9.0, 9.0, marks_blank=True),
        Category('a"b', AWKWARD),
        Category('A"B', ["1", "2.5", "1e-05", "0.3333333333333333", "1e+16"], holds="number"),
        Category("TRUE", ["FALSE", "TRUE"], holds="boolean"),
        Category("*", ["2.50", "y", "z", "1e-07"], codes=[[0.5, 1], [-1, 2], [0.25, 0], [3, 1]]),
        Date("when", 45300.0, 50.0, 45200.0, 45400.0, [7.0, 365.25], marks_blank=True),
    ]
    targets = [Amount("price", 100.0, 20.0), Choice("kind", AWKWARD)]
    random = np.random.default_rng(seed)

    def mixed(values):
        return pd.Series([values[k % len(values)] for k in random.permutation(12)], dtype=object)

    columns = {
        "=1+1": mixed([*random.normal(size=5).tolist(), None]),
        'a"b': mixed([*AWKWARD, " RED ", 1062, None, "?"]),
        'A"B': mixed([1, 2.5, 7, 1e-5, 1 / 3, 1e16]),
        "TRUE": mixed([True, False, None]),
        "*": mixed([2.5, "Y", "z.", "w", None, 1e-7]),
        "when": mixed([DAY + pd.Timedelta(hours=int(h)) for h in (0, 30, -9000, 9000)] + [None]),
    }
    return Schema("rows", inputs, targets), pd.DataFrame(columns)


def sequences_case(seed):
    inputs, targets = [Number("v", 0.0, 1.0, -9.0, 9.0)], [Choice("kind", ["1", "2"], "number")]
    keys = np.repeat(["a", "A", "*"], np.roll([1, 5, 6], seed))
    values = np.random.default_rng(seed).normal(size=12)
    frame = pd.DataFrame({"who": keys, "t": range(12), "v": values})
    return Schema("sequences", inputs, targets, key="who", order="t"), frame


CASES = {"rows": rows_case, "sequences": sequences_case}


def typed(frame):
    return {name: [None if pd.isna(x) else x for x in frame[name].tolist()] for name in frame}


def assert_agrees(book, run, frame):
    schema = Schema.from_json(run.encodings)
    expected, found = answers(run.net, schema, Table.from_frame(frame)), columns_of(book)
    for name in (name for target in schema.targets for name in target.columns):
        assert found[name] == close_to([*expected[name], *[None] * (20 - len(frame))]), name


SLIPS = {
    "text": ("rows", {"=1+1": ["12 kg"]}, 2, "price", {0: "=1+1: not a number"}),
    "text date": ("rows", {"when": ["soon"]}, 3, "price", {1: "when: not a date"}),
    "packed date": ("rows", {"when": [20240131]}, 3, "price", {1: "when: not a date"}),
    "apart": ("sequences", {"who": ["a"]}, 13, "kind", {11: "who: rows are apart"}),
    "unsorted": ("sequences", {"t": [0]}, 5, "kind", {1: "t: not in order", 5: "t: not in order"}),
}


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    torch.manual_seed(0)
    folder, made = tmp_path_factory.mktemp("tables"), {}
    for name, case in CASES.items():
        run = run_for(case(0)[0])
        made[name] = run, rspn.export(run, folder / f"{name}.xlsx", data=case(0)[1], rows=20)
    return made


@pytest.fixture(scope="module")
def changed(exported):
    def retyped(name, source, columns, row=2):
        return edited(exported[source][1], name, lambda b: type_in(b["Predict"], columns, row))

    def extended(columns):
        def change(book):
            fill_down(book["Predict"], 2, columns)
            type_in(book["Predict"], typed(rows_case(1)[1][:2]), 22)

        return edited(exported["rows"][1], f"extended-{columns}", change)

    books = {n: retyped(f"{n}-changed", n, typed(case(1)[1])) for n, case in CASES.items()}
    books |= {name: retyped(name, *slip[:3]) for name, slip in SLIPS.items()}
    return recalculated(books | {"filled": extended(None), "half filled": extended(9)})


@pytest.mark.parametrize("name", CASES)
def test_stored_values_and_recalculated_ones_are_the_predictions(name, exported, changed):
    run, book = exported[name]
    assert_agrees(book, run, CASES[name](0)[1])
    for program in PROGRAMS:
        assert_agrees(changed[program][name], run, CASES[name](1)[1])


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize("name", SLIPS)
def test_a_slip_shows_a_message_in_place_of_an_answer(name, program, changed):
    *_, target, messages = SLIPS[name]
    shown = columns_of(changed[program][name])[f"predicted_{target}"]
    assert {row: shown[row] for row in messages} == messages


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_new_row_works_when_filled_down_and_says_so_if_the_working_was_left_out(program, changed):
    expected = columns_of(changed[program]["rows"])["predicted_price"][:2]
    assert columns_of(changed[program]["filled"])["predicted_price"][20:] == close_to(expected)
    half = columns_of(changed[program]["half filled"])["predicted_price"][20:]
    assert half == ["Fill down whole rows"] * 2


def test_unusual_values_are_noted(exported):
    run, book = exported["rows"]
    marks = answers(run.net, rows_case(0)[0], Table.from_frame(rows_case(0)[1]))["outside_training"]
    noted = [note.rpartition(": ")[0] for note in columns_of(book)["note"][:12]]
    assert noted == [mark.partition("; ")[0] for mark in marks]


def test_names_and_categories_stay_text_with_drop_downs_and_real_dates(exported):
    book = openpyxl.load_workbook(exported["rows"][1])
    headings = book["Predict"][1][:7]
    assert [cell.value for cell in headings] == [*rows_case(0)[1], "predicted_price"]
    assert not any(cell.data_type == "f" for cell in headings)
    rule = next(r for r in book["Predict"].data_validations.dataValidation if "B2" in r.sqref)
    choices = [cell for (cell,) in book["Lists"][rule.formula1.partition("!")[2]]]
    assert [(cell.value, cell.data_type) for cell in choices] == [(x, "s") for x in AWKWARD]
    assert all(cell.is_date for cell in book["Predict"]["F"][1:] if cell.value)


def test_a_workbook_holds_no_rows_without_data_and_only_read_columns_with_it(exported, tmp_path):
    run, frame = exported["rows"][0], rows_case(0)[1].assign(patient="Private Name")
    empty = rspn.export(run, tmp_path / "empty.xlsx", rows=3)
    assert [row[:9] for row in rows_of(empty, "Predict")[1:]] == [[""] * 9] * 3
    book = openpyxl.load_workbook(rspn.export(run, tmp_path / "full.xlsx", data=frame, rows=12))
    assert not any("Private" in str(x) for sheet in book for row in sheet.values for x in row)


def test_a_code_that_lost_its_leading_zero_is_still_that_code(exported):
    run, (schema, frame) = exported["rows"][0], rows_case(0)
    twice = frame.iloc[[0, 0, 0]].assign(**{'a"b': ["01062", "1062", "10620"]})
    kept, lost, other = answers(run.net, schema, Table.from_frame(twice))["predicted_price"]
    assert kept == pytest.approx(lost, 1e-12) and kept != pytest.approx(other)


def test_about_puts_scores_in_words_and_warns_of_columns_that_give_the_target_away(tmp_path):
    run = run_for(rows_case(0)[0])
    run.metrics = {"test/rmse": 1.0, "test/mean_rmse": 5.0, "test/without_leaks_rmse": 3.0}
    lines = rows_of(rspn.export(run, tmp_path / "book.xlsx", rows=1), "About")
    meanings = {line[0]: line[2] for line in lines}
    assert meanings["rmse"] == "Root mean square error"
    assert meanings["mean_rmse"].endswith("of a plain baseline: the mean")
    assert meanings["without_leaks_rmse"].endswith("without the columns that give the target away")
    for words in ("so these scores flatter", "nine times in ten"):
        assert any(words in line[0] for line in lines)


def test_xforms_reads_the_same_columns(exported, tmp_path):
    run, (schema, frame) = exported["rows"][0], rows_case(1)
    page = Page(rspn.export(run, tmp_path / "page.xhtml"))
    expected = answers(run.net, schema, Table.from_frame(frame))
    for row, values in frame.iterrows():
        when = values["when"] and values["when"].isoformat().removesuffix("T00:00:00")
        page.type_in(dict(values, when=when))
        assert float(page.shows("predicted_price")) == pytest.approx(expected.iloc[row, 0], 1e-9)
        assert page.shows("predicted_kind") == expected["predicted_kind"][row]

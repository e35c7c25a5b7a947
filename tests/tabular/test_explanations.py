"""Drivers, effects, leaks and Shapley values, on tables whose truth is known."""

import itertools
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import rspn
from rspn.cli import main
from rspn.tables import Schema, Table
from rspn.tables.answers import masked
from rspn.tables.columns.encodings import Choice
from rspn.tables.schema import encode
from rspn.tabular.explanations import coalitions
from rspn.tabular.job import Trial
from rspn.tabular.reporting.effects import Effect
from rspn.tabular.reporting.leaks import find_leaks
from rspn.tabular.reporting.wording import of_effect
from rspn.tabular.scores import compared, confusion
from tests.cells.programs import close_to, columns_of, edited, recalculated, rows_of

INPUTS = ["size", "age", "age_months", "town"]


@pytest.fixture(scope="module")
def flats():
    """Older flats are larger, so price rises with age although age itself lowers it."""
    random = np.random.default_rng(0)
    age = random.uniform(0, 50, 600).round(1)
    flats = pd.DataFrame({"size": (60 + age + random.normal(0, 14, 600)).round(), "age": age})
    flats["age_months"], flats["town"] = (12 * age).round(), random.choice(["Bath", "=York"], 600)
    flats["price"] = 3 * flats["size"] - 2 * age + 20 * (flats.town == "Bath")
    return flats.assign(price=flats.price + random.normal(0, 6, 600))


@pytest.fixture(scope="module")
def run(flats, tmp_path_factory):
    out = tmp_path_factory.mktemp("explained") / "run"
    rspn.fit(flats, "price", out=out, model="tiny", number=INPUTS[1:3])
    return rspn.load(out)


def test_the_drivers_have_the_true_order_sign_and_size(run):
    size, age, town = run.summary["targets"]["price"]["drivers"]
    assert [size["columns"], age["columns"], town["columns"]] == [["size"], INPUTS[1:3], ["town"]]
    for driver, way, slope in ((size, "rises", 3), (age, "falls", 2)):
        found = re.fullmatch(rf"From (.+) to (.+), price {way} by (.+)\.", driver["effect"])
        low, high, change = map(float, found.groups())
        assert change == pytest.approx(slope * (high - low), rel=0.15)
    gap = re.fullmatch(r"For Bath, price is (.+) higher than for =York\.", town["effect"])
    assert float(gap[1]) == pytest.approx(20, abs=3)


def test_the_parts_are_the_means_over_every_order_of_the_columns(run, flats):
    rows, schema = flats.iloc[[7, 3]], Schema.from_json(run.encodings)
    parts, target = run.explain(rows), schema.targets[0]
    assert list(parts.columns) == [*INPUTS, "base"] and list(parts.index) == [7, 3]
    assert list(parts.sum(axis=1)) == close_to(run.predict(rows).predicted_price)
    x, wanted = encode(schema.inputs, schema.read(rows)), np.zeros((4, 2))
    for order in itertools.permutations(range(4)):
        absent = [~np.isin(range(4), order[:count]) for count in range(5)]
        answers = [target.scale * masked(run.net, schema, x, mask)[:, 0] for mask in absent]
        wanted[list(order)] += np.diff(answers, axis=0) / 24
    np.testing.assert_allclose(parts[[c.name for c in schema.inputs]].T, wanted, atol=1e-3)


@pytest.mark.parametrize("columns", [1, 2, 10, 11, 40])
def test_each_product_of_columns_is_shared_evenly_among_them(columns):
    """The closed form for unanimity games. Past ten columns, pairs are exact and triples near."""
    present, solver = coalitions(columns)
    for size in range(1, min(columns, 3) + 1):
        wanted = np.pad(np.full(size, 1 / size), (0, columns - size))
        error = 0.03 if size == 3 and columns > 10 else 1e-9
        np.testing.assert_allclose(solver @ (5 + present[:, :size].all(1)), wanted, atol=error)


def test_why_explains_the_predicted_class_of_a_file(flats, tmp_path):
    table = flats.assign(dear=flats.price > 220).drop(columns="price")
    run = rspn.fit(table, "dear", out=tmp_path / "run", model="tiny")
    table[:9].to_csv(tmp_path / "new.csv", index=False)
    with pytest.raises(SystemExit, match="0"):
        main(
            [
                "predict",
                *map(str, [run.path, tmp_path / "new.csv", "--why", "--out", tmp_path / "o.csv"]),
            ]
        )
    found = pd.read_csv(tmp_path / "o.csv")
    assert {"why_size", "why_base"} <= set(found) and found.predicted_dear.nunique() == 2
    highest = found.filter(like="probability_").max(axis=1)
    assert list(found.filter(like="why_").sum(axis=1)) == close_to(highest)
    assert run.predict(tmp_path / "new.csv").predicted_dear.equals(found.predicted_dear)
    assert "The confusion matrix" in (run.path / "report.txt").read_text("utf-8")


def test_the_auc_is_scikit_learns():
    random = np.random.default_rng(0)
    truth, answers = random.integers(0, 3, 60), random.dirichlet([1, 1, 1], 6).repeat(10, 0)
    auc = compared(Trial(Choice("y", list("abc")), truth, answers))["network"]["auc"]
    assert auc == pytest.approx(roc_auc_score(truth, answers, multi_class="ovr"))


@pytest.mark.parametrize("seed", range(5))
def test_near_leaks_are_named_and_true_causes_are_not(seed):
    random = np.random.default_rng(seed)
    fare, toll, noise = random.gamma(4, 4, 500), random.gamma(2, 2, 500), random.normal(size=500)
    tip = (fare * random.uniform(0, 0.3, 500)).round(2)

    def leaks(y, **columns):
        table = Table.from_frame(pd.DataFrame({"fare": fare, "toll": toll, "y": y} | columns))
        return [leak.columns for leak in find_leaks(table, table.without(["y"]).names, "y", False)]

    assert leaks(tip, total=fare + tip + toll + random.choice([0.5, 1, 1.5], 500)) == [["total"]]
    assert leaks(tip, total=fare + tip + toll - random.choice([0, 0.5, 1], 500)) == [["total"]]
    seats = random.integers(1, 9, 500)
    assert leaks(random.binomial(seats, 0.7), seats=seats) == []
    assert leaks(tip, band=np.array(["low", "mid", "high"])[np.digitize(tip, [1, 3])]) == [["band"]]
    assert leaks(fare + toll + random.exponential(0.3, 500)) == [["fare", "toll"]]
    assert leaks(fare - toll + noise) == leaks(fare + toll + 2 * noise) == []
    assert leaks(fare - 4 + noise) == leaks(0.8 * fare + 2 * noise) == []


def test_a_colleagues_workbook_opens_on_the_summary_and_its_form_is_live(run, flats, tmp_path):
    book = rspn.export(run, tmp_path / "book.xlsx", data=flats[:2], rows=2)
    opened = openpyxl.load_workbook(book)
    assert opened.sheetnames[:4] == ["Summary", "What if", "Predict", "About"]
    assert [len(opened[name]._charts) for name in ("Summary", "What if")] == [1, 2]
    assert columns_of(book)["actual_price"] == close_to(flats.price[:2])
    case = {"size": 90.0, "age": None, "age_months": 120.0, "town": "Bath"}

    def type_the_case(workbook):
        for label, cell, *_ in workbook["What if"].iter_rows(max_row=15):
            cell.value = case.get(label.value, cell.value)

    for copies in recalculated({"book": edited(book, "changed", type_the_case)}).values():
        lines = rows_of(copies["book"], "What if")
        top = [line[:2] for line in lines].index(["size", "predicted"])
        points = lines[top + 1 : top + 10]
        sizes = [case["size"], *(point[0] for point in points)]
        wanted = run.predict(pd.DataFrame([case | {"size": size} for size in sizes]))
        shown = [next(line[1] for line in lines if line[0] == "predicted price")]
        assert shown + [point[1] for point in points] == close_to(wanted.predicted_price, 1e-7)
        assert [point[3] for point in points] == close_to(wanted.upper_price[1:], 1e-7)


def test_a_large_workbook_is_announced_with_about_its_size(
    run, flats, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr("rspn.cells.exporting.LARGE_FILE", 1e6)
    book = rspn.export(run, tmp_path / "book.xlsx", data=flats)
    said = int(re.search(r"book.xlsx will take about (\d+) MB", caplog.text)[1])
    assert said == pytest.approx(book.stat().st_size / 1e6, abs=0.7)


def test_close_values_are_told_apart():
    effect = Effect("rent", False, [51.482, 51.5, 51.539], np.array([1.0, 2, 3]), True)
    assert of_effect(effect) == "From 51.48 to 51.54, rent rises by 2."


def test_the_confusion_matrix_counts_a_class_that_was_never_seen():
    trial = Trial(Choice("y", ["p", "q"]), np.array([0, 1, -1]), np.eye(2)[[0, 0, 1]])
    labels, counts = confusion(trial)
    assert labels == ["p", "q", "(unseen)"] and counts.tolist() == [[1, 0, 0], [1, 0, 0], [0, 1, 0]]


def test_the_form_shows_a_boolean_answer_as_one(flats, tmp_path):
    frame = flats[["size"]].assign(dear=flats.price > flats.price.median())
    run = rspn.fit(frame, "dear", out=tmp_path / "run", model="tiny")
    book = rspn.export(run, tmp_path / "book.xlsx", data=frame.nlargest(1, "size"), rows=1)
    assert openpyxl.load_workbook(book, data_only=True)["What if"]["B5"].value is True

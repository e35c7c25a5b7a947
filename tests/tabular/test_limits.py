"""A model of rows knows what it does not know, and lists nobody."""

import numpy as np
import pandas as pd
import pytest

import rspn
from rspn.tables import Schema, Table
from rspn.tables.answers import answers, masked
from rspn.tables.schema import encode
from rspn.tabular.fitting import table_config
from rspn.tabular.privacy import ENTITIES, PEOPLE, why_private
from rspn.tabular.request import Request
from rspn.tabular.rows import Rows
from rspn.tabular.trainer import EnsembleTrainer
from tests.cells.programs import close_to, columns_of, recalculated

QUICK = ["model=tiny", "trainer.steps=200"]


def orders(count, seed, most_sales=100):
    random = np.random.default_rng(seed)
    sales, cut = random.uniform(0, most_sales, count), random.uniform(0, 0.4, count)
    region = random.choice(["north", "south"], count)
    profit = sales * (0.5 - 2 * cut) + 10 * (region == "north") + random.normal(size=count)
    return pd.DataFrame({"sales": sales, "cut": cut, "region": region, "profit": profit})


def learned(frame, target, overrides=QUICK):
    """A function that predicts, the schema, and the report's notes."""
    job = Rows(Table.from_frame(frame), Request([target]), EnsembleTrainer(table_config(overrides)))
    model = job.learn_all("all")
    return lambda x: answers(model.net, model.schema, model.schema.read(x)), model.schema, job.notes


def held(found, truth):
    return truth.between(found[f"lower_{truth.name}"], found[f"upper_{truth.name}"]).mean()


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    frame, random = orders(800, 0), np.random.default_rng(2)
    frame["customer"] = [f"Person {k % 40}" for k in range(800)]
    frame["label"] = [f"Useless {k}" for k in random.integers(60, size=800)]
    frame.loc[:11, "region"] = [f"Hamlet {k // 2}" for k in range(12)]
    frame.loc[12:31, "region"] = "someone@example.org"
    return rspn.fit(frame, "profit", out=tmp_path_factory.mktemp("limits") / "run", overrides=QUICK)


@pytest.mark.parametrize("blank", [[], ["sales"], ["cut"], ["region"], ["sales", "cut"]])
def test_intervals_allow_for_blanks_and_the_row_is_marked(run, blank):
    new = orders(2000, 1)
    found = run.predict(new.assign(**dict.fromkeys(blank, np.nan)))
    assert 0.85 < held(found, new["profit"]) <= (0.96 if len(blank) < 2 else 1)
    assert all(
        found["outside_training"].str.contains(f"{n} (blank)", regex=False).all() for n in blank
    )


def test_a_blank_that_meant_something_in_a_few_rows_still_gets_an_honest_interval():
    frame, new = orders(800, 0), orders(500, 1)
    frame.loc[:29, ["cut", "profit"]] = np.nan, 150
    found = learned(frame, "profit")[0](new.assign(cut=np.nan))
    assert held(found, new["profit"]) > 0.85


def test_a_masked_column_gives_the_mean_over_its_values(run):
    schema, new = Schema.from_json(run.encodings), orders(500, 1)
    absent = np.array([column.name == "cut" for column in schema.inputs])
    outputs = masked(run.net, schema, encode(schema.inputs, Table.from_frame(new)), absent)
    expected = 0.1 * new["sales"] + 10 * (new["region"] == "north")
    assert (schema.decode(outputs)["predicted_profit"] - expected).abs().mean() < 2


def test_intervals_grow_with_distance_and_a_wild_input_leaves_the_answer_bounded(run):
    for times in (3, 30):
        far = orders(500, 1, 100 * times).query("sales > 100")
        assert held(run.predict(far), far["profit"]) > 0.8
    found = run.predict(
        pd.DataFrame({"sales": [90, 150, 400, 1e12], "cut": 0.1, "region": "north"})
    )
    assert (found["upper_profit"] - found["lower_profit"]).diff().min() > 10
    assert found["predicted_profit"].between(20, 90).all()
    assert found["outside_training"].tolist() == [
        "",
        "sales",
        *["sales (too far out to predict)"] * 2,
    ]


def test_the_workbook_gives_the_same_answers_and_marks(run, tmp_path):
    rows = {"sales": [50, None, 1e5, 50, 50], "region": ["north"] * 3 + [None, "Hamlet 1"]}
    new = pd.DataFrame(rows).assign(cut=0.3)
    book, expected = rspn.export(run, tmp_path / "book.xlsx", data=new, rows=5), run.predict(new)
    for copies in recalculated({"book": book}).values():
        found = columns_of(copies["book"])
        for name in ("predicted_profit", "lower_profit", "upper_profit"):
            assert found[name] == close_to(expected[name].tolist())
        notes = ["sales: blank", "sales: too far out to predict", "region: blank"]
        assert found["note"][1:] == [*notes, "region: a new or rare category"]


def test_a_run_lists_no_person_and_no_rare_or_useless_label(run):
    saved = b"".join(file.read_bytes() for file in run.path.rglob("*") if file.is_file())
    assert b"north" in saved
    assert not any(word in saved for word in (b"Person", b"Useless", b"Hamlet", b"someone"))
    for note in (b"'customer': it names people", b"Left out 'label'", b"Pooled 7 of the 9 values"):
        assert note in saved


@pytest.mark.parametrize(
    ("name", "label", "noise", "why"),
    [
        ("Employee ID", "E{}", 1, PEOPLE),
        ("soldBy", "rep {}", 1, PEOPLE),
        ("CUSTOMERS", "C{}", 1, PEOPLE),
        ("cust_name", "C{}", 1, PEOPLE),
        ("x", "a{}@example.org", 1, PEOPLE),
        ("x", "E{}", 0, ENTITIES),
        ("customer type", "T{}", 1, None),
        ("product name", "P{}", 1, None),
    ],
)
def test_which_columns_are_private(name, label, noise, why):
    who = np.arange(300) % 30
    pay = 1000 + who + noise * np.random.default_rng(0).normal(size=300)
    table = Table.from_frame(pd.DataFrame({name: map(label.format, who), "pay": pay}))
    assert why_private(table, name, ["pay"]) == why
    assert not why_private(rspn.tables.ReadOptions(category=name).applied(table), name, ["pay"])


@pytest.mark.parametrize(
    ("labels", "why"),
    [
        (["Anna Zorn", "Priya Quill", "Oisin Vance", "Thandi Yates"], PEOPLE),
        (["ZORN, ANNA", "QUILL, PRIYA", "VANCE, OISIN"], PEOPLE),
        (["anna", "tom", "oisin"], PEOPLE),
        (["New York", "George Town", "San Jose", "Santa Maria"], None),
        (["Sofia", "Paris", "Rome"], None),
    ],
)
def test_names_are_known_under_any_heading(labels, why):
    assert why_private(Table.from_frame(pd.DataFrame({"x": labels * 20})), "x", []) == why


def test_thousands_of_categories_are_learned():
    random = np.random.default_rng(0)
    shop, effects = np.arange(18_000) % 3000, 5 * random.normal(size=3000)
    frame = pd.DataFrame({"shop": map("s{}".format, shop), "x": random.normal(size=len(shop))})
    frame["y"] = effects[shop] + frame["x"] + random.normal(size=len(shop))
    found = learned(frame, "y")[0](frame[:3000].assign(x=0))
    assert (found["predicted_y"] - effects).std() < 0.6


def test_the_floor_does_not_collapse_an_interval():
    x, noise = np.random.default_rng(0).normal(size=(2, 90))
    predict, *_ = learned(pd.DataFrame({"x": x, "y": (10 * x + noise).clip(0)}), "y")
    found = predict(pd.DataFrame({"x": [-1.5, -2.5, -50]}))
    assert (found["lower_y"] == 0).all() and (found["upper_y"] > 0.05).all()


def test_far_out_the_classes_fall_back_on_their_shares():
    x = np.random.default_rng(0).uniform(size=200)
    predict, *_ = learned(pd.DataFrame({"x": x, "y": np.where(x > 0.7, "b", "a")}), "y")
    near, far = predict(pd.DataFrame({"x": [0.95, 30]}))["probability_y_b"]
    assert near > 0.9 and far == pytest.approx((x > 0.7).mean(), abs=0.01)


@pytest.mark.parametrize("rows", [8, 30])
def test_a_small_tables_intervals_hold(rows):
    new = orders(500, 99)
    found = [learned(orders(rows, seed), "profit")[0](new) for seed in range(5)]
    assert np.mean([held(each, new["profit"]) for each in found]) > 0.85


def test_a_category_is_learned_with_no_number_beside_it():
    random = np.random.default_rng(0)
    shop = random.integers(25, size=500)
    truth = 0.6 * random.normal(size=25)[shop]
    frame = pd.DataFrame({"shop": [f"S{k}" for k in shop], "y": truth + random.normal(size=500)})
    predict, *_ = learned(frame, "y", [])
    assert (predict(frame).predicted_y - truth).std() < 0.6 * truth.std()

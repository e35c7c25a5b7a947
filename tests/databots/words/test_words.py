import random
import string

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import databots
from databots.words import check_words, look
from databots.words.spelling import variants
from rspn.tables import Table


def usual_forms(counts):
    labels = list(counts)
    found = variants(labels, np.array(list(counts.values())))
    return {labels[x.label]: labels[x.usual] for x in found}


def slips(frame):
    return {(x.row, x.column): x for x in reversed(check_words(Table.from_frame(frame)).slips)}


def test_each_spelling_is_one_line_with_its_usual_form():
    countries = ["United States of America", "Germany", "Mexico", "Canada"] * 30
    frame = pd.DataFrame({"country": [*countries, "Canda", "germany", *["USA"] * 6]})
    frame["units"] = np.random.default_rng(0).permutation(len(frame)) + 0.5
    findings = databots.scan(frame).findings
    assert set(findings.kind) == {"spelling"} and len(findings) == 8
    assert sorted(findings.groupby("group")[["value", "expected"]].first().to_numpy().tolist()) == [
        ["Canda", "Canada"],
        ["USA", "United States of America"],
        ["germany", "Germany"],
    ]


@pytest.mark.parametrize(
    ("variant", "usual"),
    [
        ("Cote dIvoire", "Côte d'Ivoire"),
        ("Smith & Sons Ltd.", "Smith and Sons Ltd"),
        ("U.K.", "United Kingdom"),
        ("USA", "United States"),
        ("N", "No"),
        ("Calif.", "California"),
        ("Frnace", "France"),
        ("Mi55i55ippi Delta", "Mississippi Delta"),
    ],
)
def test_a_variant_belongs_with_its_usual_form(variant, usual):
    assert usual_forms({usual: 40, "Peru": 30, variant: 2}) == {variant: usual}


@pytest.mark.parametrize(
    "counts",
    [
        {"Paid": 90, "Unpaid": 1},
        {"Female": 90, "Male": 2},
        {"Australia": 90, "Austria": 1},
        {"Iran": 40, "Iraq": 25},
        {"Room 12": 90, "Room 13": 1, "Type A": 50, "Type B": 1, "Phase II": 50, "Phase III": 1},
        {"A+": 50, "A-": 1, "C": 50, "C++": 1, "1.5": 50, "15": 1},
        {"Absent": 60, "A": 3, "B": 20, "C": 30},
        {"Male": 40, "Married": 40, "M": 2},
        {"AA": 50, "Aa": 30, "aa": 20},
        {"cat": 50, "bat": 40, "rat": 30, "hat": 30, "mat": 1, "dog": 1},
    ],
)
def test_labels_that_only_lie_close_are_left_alone(counts):
    assert usual_forms(counts) == {}


def test_a_typo_is_found_among_very_many_labels():
    draw = random.Random(0)
    counts = {"".join(draw.choices(string.ascii_lowercase, k=9)): 3 for _ in range(10_000)}
    usual = list(counts)[-1]
    assert usual_forms(counts | {usual[:4] + usual[5:]: 1}) == {usual[:4] + usual[5:]: usual}


def test_the_rest_of_a_row_tells_a_rare_name_from_a_typo():
    rows = [("Iraq", "Baghdad"), ("France", "Paris"), ("Peru", "Lima")] * 20
    frame = pd.DataFrame([*rows, ("Iran", "Tehran"), ("Frnce", "Paris")], columns=["c", "capital"])
    assert list(slips(frame)) == [(61, "c")]


def test_garbled_text_and_other_ways_to_write_an_amount_are_spellings():
    frame = pd.DataFrame({"size": [f"{n} oz" for n in range(30)], "shop": "Bar"})
    frame["day"] = pd.date_range("2024-01-01", periods=30).strftime("%Y-%m-%d")
    frame.loc[3, "shop"], frame.loc[4, "size"], frame.loc[5, "day"] = "CafÃ©", "4", "6 Jan 2024"
    found = slips(frame)
    assert set(found) == {(3, "shop"), (4, "size"), (5, "day")} and found[3, "shop"].text == "Café"


def places(count=400):
    """Each state has one large town, with two postcodes, and a small one."""
    towns = [("Leeds", "Otley"), ("Perth", "Crieff"), ("Bangor", "Conwy"), ("Derry", "Omagh")]
    rows = []
    for state, (large, small) in zip(["North", "Alba", "Cymru", "Ulster"], towns, strict=True):
        rows += [(f"{large[:2]}{n % 2}", large, state) for n in range(count // 4 - 4)]
        rows += [(f"{small[:2]}1", small, state)] * 4
    return pd.DataFrame(rows, columns=["postcode", "town", "state"])


def test_a_rare_pairing_is_no_fault():
    assert not slips(places()) and not slips(places()[["town", "state"]])
    assert databots.scan(places()).findings.kind.isin(["repeated row"]).all()


def test_a_rare_value_that_its_key_bears_out_is_not_odd():
    shops = [(f"shop {n}", 10_000 + n + 9000 * (n == 7)) for n in range(40)]
    frame = pd.DataFrame(shops[:7] * 25 + shops[8:] * 25 + shops[7:8] * 5, columns=["shop", "m2"])
    frame["sold"] = np.random.default_rng(0).normal(100, 10, len(frame))
    assert databots.Detector().fit(frame).labels_[-5:].all()
    assert "m2" not in set(databots.scan(frame).findings.column)


def test_a_row_that_disagrees_or_is_blank_breaks_the_rule_in_one_cell():
    frame = places()
    frame.loc[5, "town"], frame.loc[110, "state"], frame.loc[210, "postcode"] = "Derry", None, "Le0"
    findings = databots.scan(frame).findings.query("kind != 'repeated row'")
    assert set(findings.kind) == {"broken rule"}
    assert dict(zip(findings.cell, findings.expected, strict=True)) == {
        "B7": "Leeds",
        "C112": "Alba",
        "A212": None,
    }


def test_two_cells_that_ran_together_are_both_listed():
    frame = places()
    merged = list(range(3, 400, 40))
    frame.loc[merged, "town"] += " " + frame.state
    frame.loc[merged, "state"] = None
    assert set(slips(frame)) == {(row, name) for row in merged for name in ("town", "state")}


def test_dissent_that_another_column_explains_is_no_fault():
    rows = [(f"item {n % 20}", "home", 10.5 + n % 20) for n in range(300)]
    rows += [(f"item {n}", "export", 50.5 + n) for n in range(10)]
    rows[7] = "item 7", "home", 11.5
    assert list(slips(pd.DataFrame(rows, columns=["item", "market", "price"]))) == [(7, "price")]


def test_careless_sources_that_copy_each_other_are_outvoted():
    draw, rows, wrong = random.Random(0), [], set()
    for train in range(30):
        for source in ["rail", "news", "app", "blog", "forum", "wiki"][2 * (train == 0) + 1 :]:
            told = f"gate {train}"
            if source in ("blog", "forum") and (train == 0 or draw.random() < 0.7):
                told = draw.choice([f"gate {train + 50}", None][: 1 + (train > 0)])
                wrong.add((len(rows), "gate"))
            rows.append((source, f"train {train}", told))
    assert set(slips(pd.DataFrame(rows, columns=["source", "train", "gate"]))) == wrong


def test_the_net_finds_codes_that_do_not_fit_and_passes_rare_shapes_that_do():
    draw = random.Random(0)
    middles = ("".join(draw.choices("0123456789ABCDEFGHJK", k=7)) for _ in range(300))
    codes = [f"SN-{middle}-{draw.randint(10, 99)}" for middle in middles]
    codes[:3] = "SN-12AB34C56", "NS-12AB34C-56", "SN-12AB34C-5"
    assert len(set(look.shapes_of(codes))) > 100
    assert look.misfits(codes, np.ones(len(codes), int)) == [0, 1, 2]


def test_a_count_that_gains_a_digit_still_fits():
    codes = [f"A{n}" for n in range(1, 1002)]
    assert look.misfits([*codes, "A7000000"], np.ones(1002, int)) == [1001]


@settings(max_examples=30)
@given(st.lists(st.tuples(st.text("aAé .-1", max_size=5), st.integers(1, 30)), max_size=12))
def test_a_usual_form_is_never_itself_a_variant(pairs):
    found = usual_forms(dict(pairs))
    assert set(found).isdisjoint(found.values())

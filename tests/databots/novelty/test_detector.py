import datetime
import json

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

import rspn
from benchmarks.spoiled_cells import clean_tables
from databots.novelty import Detector
from tests.databots.novelty.support import PRICES, orders, spoiled

CLEAN = orders()


@pytest.fixture(scope="module")
def detector():
    return Detector().fit(CLEAN)


def test_each_kind_of_slip_is_flagged_named_and_put_right():
    table = spoiled(
        CLEAN,
        price=(3, CLEAN.price[3] * 10),
        gross=(8, CLEAN.gross[8] * 2.2),
        units=(20, CLEAN.units[20] + 25),
        maker=(31, "Ash" if CLEAN.maker[31] == "Birch" else "Birch"),
        part=(40, CLEAN.part[40] + "t"),
        shipped=(52, CLEAN.shipped[52] - pd.Timedelta(days=60)),
        net=(67, np.nan),
    )
    found = Detector().fit(table).examination_
    slips = {3: "price", 8: "gross", 20: "units", 31: "maker", 40: "part", 67: "net"}
    assert found.flagged[[*slips, 52]].all()
    assert found.flagged.sum() <= len(slips) + 3
    for row, name in slips.items():
        [(column, _, expected)] = found.odd_cells(row)
        truth = CLEAN[name][row]
        assert column == name
        assert expected == (truth if isinstance(truth, str) else pytest.approx(truth, rel=0.15))
    assert found.odd_cells(52)[0].column in ("ordered", "shipped")
    assert abs(found.expected(52, "shipped") - CLEAN.shipped[52].date()) < datetime.timedelta(7)


def test_two_slips_in_one_row_are_both_named(detector):
    table = spoiled(CLEAN, price=(5, CLEAN.price[5] * 100), ordered=(5, pd.Timestamp("2019-01-01")))
    assert {cell.column for cell in detector.examine(table).odd_cells(5)} == {"price", "ordered"}


def test_a_crowd_of_slips_in_one_column_does_not_hide_itself():
    table = CLEAN.copy()
    table.loc[:19, "units"] *= 1000
    assert Detector().fit(table).labels_[:20].all()


def test_a_row_that_is_far_out_in_every_column_is_flagged():
    x = np.random.default_rng(0).normal(size=(500, 12))
    x[7] = 5 * np.sign(x[7])
    assert all(Detector(seed).fit(x).labels_[7] for seed in range(5))


def first_named(table):
    found = Detector().fit(table).examination_
    return {
        row: (cell.column, cell.expected)
        for row in np.flatnonzero(found.flagged)
        for cell in found.odd_cells(row)[:1]
    }


def test_a_category_that_a_date_or_a_code_decides_is_checked():
    random = np.random.default_rng(0)
    place = random.integers(0, 20, len(CLEAN))
    table = CLEAN[["ordered", "units"]].assign(
        day=CLEAN.ordered.dt.day_name(),
        postcode=random.integers(10_000, 99_999, 20)[place],
        town=[f"Town {number // 4}" for number in place],
    )
    day, town = (table[name][table[name] != table[name][9]].iloc[0] for name in ("day", "town"))
    assert first_named(spoiled(table, day=(9, day)))[9] == ("day", table.day[9])
    assert first_named(spoiled(table, town=(9, town)))[9][0] in ("town", "postcode")


def test_extra_digits_and_a_tenfold_ratio_count_against_a_number():
    detector = Detector().fit(np.random.default_rng(0).lognormal(3, 0.2, (300, 1)).round(1))
    usual = detector.examination_.expected(0, "x0")
    values = [30.1, 30.1234, 10 * usual + 0.1, 10 * usual, usual + 0.001]
    plain, converted, near, tenfold, as_expected = detector.examine(np.c_[values]).oddness[:, 0]
    assert converted > plain + 3
    assert tenfold > near + 1
    assert as_expected <= 0


def test_stray_values_and_blanks_do_not_excuse_each_other():
    table = orders(60)[["part", "units"]]
    table["price"] = table.part.map(PRICES)
    table["net"] = table.units * table.price
    first, second = table.index[table.part == "pump"][:2]
    table.loc[[first, second], "price"] = np.nan, 12_000
    table["weight"] = np.random.default_rng(1).normal(50, 5, 60).round(1)
    table.loc[59, "weight"] = np.nan
    named = first_named(table)
    assert named.pop(59)[0] == "weight"
    assert named == {first: ("price", 120), second: ("price", 120)}


def test_a_few_gaps_in_every_column_are_ordinary():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(2000, 10))).mask(random.random((2000, 10)) < 0.004)
    assert Detector().fit(table).labels_.mean() < 0.01


def test_swapped_labels_do_not_weaken_the_rule_that_they_break():
    dates = orders(700).ordered.dt
    table = pd.DataFrame({"month": dates.month_name(), "quarter": dates.quarter})
    table.loc[:13, "quarter"] = table.quarter[:14] % 4 + 1
    assert Detector().fit(table).labels_[:14].all()


def test_a_few_true_zeros_beside_small_values_are_ordinary():
    values = np.random.default_rng(0).exponential(50, 400).round(1)
    values[:3] = 0
    assert not Detector().fit(values[:, None]).labels_[:3].any()


def test_small_sparse_tables_get_almost_no_flags():
    tables = [dict(clean_tables(50, seed))["sparse"] for seed in range(8)]
    assert np.mean([Detector().fit(table).labels_ for table in tables]) <= 0.01


def test_a_crowd_of_odd_rows_ranks_above_the_rest():
    random = np.random.default_rng(0)
    x = random.normal(size=(1000, 3)) @ random.normal(size=(3, 8))
    x[:100] = 3 * random.normal(size=8)
    x += 0.3 * random.normal(size=x.shape)
    assert roc_auc_score(np.arange(1000) < 100, Detector().fit(x).decision_scores_) > 0.95


@pytest.mark.parametrize(
    ("name", "table"), [*clean_tables(1500, seed=1)], ids=lambda x: str(x)[:10]
)
def test_a_clean_table_gets_almost_no_flags(name, table):
    assert Detector().fit(table).labels_.mean() <= 0.01


def test_it_keeps_the_conventions_of_pyod(detector):
    assert np.array_equal(detector.decision_function(CLEAN), detector.decision_scores_)
    table = spoiled(CLEAN, price=(3, 1e4))
    scores, labels = detector.decision_function(table), detector.predict(table)
    assert labels[3] == 1
    assert np.array_equal(labels, scores > detector.threshold_)
    copy = clone(Detector().set_params(seed=4))
    assert copy.get_params() == {"seed": 4, "device": "auto"}
    assert copy.fit_predict(table)[3] == 1


def test_the_form_of_a_table_changes_nothing(detector):
    order = np.random.default_rng(1).permutation(len(CLEAN))
    other = CLEAN.assign(part=CLEAN.part.str.upper()).iloc[order, ::-1].rename(columns=str.title)
    before = torch.get_rng_state()
    scores = Detector().fit(other.astype(str)).decision_scores_
    assert scores == pytest.approx(detector.decision_scores_[order], abs=1e-6)
    assert torch.equal(before, torch.get_rng_state())


def test_chunks_are_scored_as_the_whole_is(detector):
    full, blank = CLEAN.freight.notna(), CLEAN.freight.isna()
    for rows in (full, blank):
        assert detector.decision_function(CLEAN[rows]) == pytest.approx(
            detector.decision_scores_[rows]
        )


def test_ids_and_free_text_are_left_out_and_a_stray_cell_is_a_blank():
    table = CLEAN.assign(note=[f"ring the buyer of {n}" for n in CLEAN.order]).sample(frac=1)
    fitted = Detector().fit(spoiled(table, freight=(4, "ask"), net=(9, "#REF!")))
    assert fitted.left_out_ == {"order": "it is an ID", "note": "it is free text"}
    blank = Detector().fit(spoiled(table, freight=(4, np.nan), net=(9, np.nan)))
    assert fitted.decision_scores_ == pytest.approx(blank.decision_scores_)


CELLS = st.one_of(st.floats(), st.integers(-3, 3), st.sampled_from([None, "a", "b", "2024-01-05"]))
COLUMNS = st.sampled_from([CELLS, st.floats(), st.floats(0, 9), st.booleans(), st.just(1)])


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.data(), st.sampled_from([0, 1, 2, 6, 25]), st.lists(COLUMNS, min_size=1, max_size=4))
def test_any_table_gets_finite_scores(data, rows, kinds):
    columns = [data.draw(st.lists(kind, min_size=rows, max_size=rows)) for kind in kinds]
    fitted = Detector().fit(pd.DataFrame(dict(enumerate(columns))))
    found = fitted.examination_
    assert np.isfinite([found.score, *found.oddness.T, *found.outputs.T]).all()
    assert all(found.odd_cells(row) or not found.names for row in range(rows))
    assert rows > 20 or (fitted.too_small_ and not found.flagged.any())


def test_a_saved_detector_scores_alike_and_holds_no_row(detector, tmp_path):
    run = detector.save(tmp_path / "run")
    loaded = Detector.load(tmp_path / "run")
    assert np.array_equal(loaded.decision_function(CLEAN), detector.decision_scores_)
    assert str(CLEAN.net.max()) not in json.dumps(run.encodings)
    states = [Detector().fit(orders(rows)).net_.state_dict() for rows in (1000, 4000)]
    smaller, larger = (sum(weight.numel() for weight in state.values()) for state in states)
    assert larger == smaller
    with pytest.raises(rspn.InputError, match="already exists"):
        detector.save(tmp_path / "run")


def test_mistakes_get_a_plain_message(detector, tmp_path):
    rspn.save(detector.net_, tmp_path / "plain")
    mistakes = {
        "Call fit first": lambda: Detector().predict(CLEAN),
        r"array of \[rows, columns\]": lambda: Detector().fit([1, 2, 3]),
        "Expected 10 columns, got 2": lambda: detector.predict(np.zeros((3, 2))),
        "no column 'price'": lambda: detector.predict(CLEAN.drop(columns="price")),
        "2,001 columns": lambda: Detector().fit(np.zeros((2, 2001))),
        "seed": lambda: Detector(-1).fit(CLEAN),
        "no bot to save": lambda: Detector().fit(CLEAN[:5]).save(tmp_path / "small"),
        "not a run from": lambda: Detector.load(tmp_path / "plain"),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(rspn.InputError, match=message):
            mistake()

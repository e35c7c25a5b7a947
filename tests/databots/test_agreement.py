"""Every command understands the same awkward columns in the same way, from any source."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import databots
import rspn
from rspn import InputError
from rspn.tables import Schema, read_table
from tests.cells.programs import columns_of

ROWS = 100
QUICK = {"model": "tiny", "overrides": ["trainer.steps=10"]}
LONG = ["900719925474099301", "900719925474099302"]
HELD = {"order": "id", "candidates": "number", "weight": "number", "zip_code": "category"}
HELD |= {"account": "category", "version": "category", "grade": "category", "rank": "number"}
OVERRULED = {"category": "grade", "number": ["rank"]}


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    grams = rng.integers(100, 900, ROWS)
    columns = {
        "order": np.arange(5000, 5000 + ROWS),
        "candidates": rng.integers(20_000, 60_000, ROWS),
        "weight": [f"{x} g" for x in grams],
        "zip_code": rng.permutation(np.resize(rng.integers(10_000, 99_999, 15), ROWS)),
        "account": rng.choice(LONG, ROWS),
        "version": rng.choice(["1.1", "1.2", "1.10"], ROWS),
        "grade": rng.integers(1, 16, ROWS),
        "rank": rng.permutation(ROWS),
    }
    # Each column counts, or `fit` would leave it out as no help.
    effects = sum(pd.factorize(columns[x])[0] % 2 for x in ("zip_code", "account", "version"))
    cost = grams / 10 + 40 * (effects + columns["grade"] % 2) + rng.normal(size=ROWS)
    cost += columns["candidates"] / 500 + columns["rank"]
    return pd.DataFrame(columns | {"cost": cost.round(2)})


@pytest.fixture(scope="module")
def run(frame, tmp_path_factory):
    return rspn.fit(frame, "cost", out=tmp_path_factory.mktemp("r") / "run", **OVERRULED, **QUICK)


def held_by(encodings):
    held = {e.name: "category" if hasattr(e, "labels") else e.holds for e in encodings}
    return {name: held.get(name, "id") for name in HELD}


def test_every_source_gives_the_same_profiles(frame, tmp_path):
    frame.to_csv(tmp_path / "t.csv", index=False)
    frame.to_excel(tmp_path / "t.xlsx", index=False)
    with closing(sqlite3.connect(tmp_path / "t.db")) as database:
        frame.to_sql("t", database, index=False)
    usual = read_table(frame, **OVERRULED)
    assert usual.profile("weight").unit == "g"
    for path in tmp_path.iterdir():
        table = read_table(path, **OVERRULED)
        assert [*map(table.profile, frame)] == [*map(usual.profile, frame)], path.name
        [scanned] = databots.scan(path, **OVERRULED).tables
        assert held_by(scanned.detector.columns_) == HELD, path.name


def test_fit_scan_and_colony_agree(frame, run):
    assert held_by(Schema.from_json(run.encodings).inputs) == HELD
    report = (run.path / "report.txt").read_text("utf-8")
    assert "Read 'zip_code' as a category" in report and "'order': it is an ID" in report
    for scan in (databots.scan, databots.Colony().scan):
        [table] = scan(frame, **OVERRULED).tables
        assert held_by(table.detector.columns_) == HELD
        assert any("Read 'zip_code' as a category" in note for note in table.notes)


def test_watch_agrees_and_reports_another_unit(frame):
    watcher = databots.Watcher(**OVERRULED)
    watcher.feed(frame[:40])
    layout = watcher.snapshot()["stream"]["layout"]
    held = dict.fromkeys(layout["numbers"], "number") | dict.fromkeys(layout["labels"], "category")
    assert {name: held.get(name, "id") for name in HELD} == HELD
    [alert] = watcher.feed(frame[40:41].assign(weight="5 kg"))
    assert alert.reason == "weight is not a number"


def test_invent_agrees_and_writes_labels_as_they_were(frame):
    request = {"minimize": "cost", "ignore": ["grade", "rank"], "count": 2}
    found = databots.invent(frame[:40], **request)
    assert "  order: it is an ID" in found.notes
    for name in ("zip_code", "account", "version"):
        assert set(found.ideas[name]) <= set(frame[name])
    with pytest.raises(InputError, match=r"'weight' are in 'g', and '5 kg'"):
        databots.invent(frame, fix={"weight": "5 kg"}, **request)


def test_find_tells_codes_apart_and_passes_over_the_id(frame):
    for name in ("zip_code", "account", "version"):
        same = frame.index[frame[name] == frame[name][0]][1:]
        found = databots.find(frame[["order", name]], [0], count=len(same))
        assert sorted(found.index) == list(same) and (found.similarity > 0.99).all()


def test_another_unit_is_refused_by_whatever_was_trained(frame, run, tmp_path):
    wrong = frame[:3].assign(weight=["500 g", "5 kg", "500"])
    wrong.to_csv(tmp_path / "t.csv", index=False)
    detector = databots.Detector().fit(frame)
    saved = detector.save(tmp_path / "detector")
    for use in (run.predict, databots.Detector.load(saved.path).examine):
        with pytest.raises(InputError, match=r"Row 1 of 'weight' is '5 kg', but .* in 'g'"):
            use(wrong)
    with pytest.raises(InputError, match="Cell C3"):
        detector.examine(read_table(tmp_path / "t.csv"))
    for model in (run, saved):
        with pytest.raises(InputError, match=r"Cell C3 \('weight'\) is '5 kg'"):
            rspn.export(model, tmp_path / "t.xlsx", data=tmp_path / "t.csv")


def test_one_row_is_read_as_the_training_table_was(frame, run, tmp_path):
    whole = run.predict(frame)
    assert not whole.outside_training.any()
    with pytest.raises(InputError, match="learned 'grade' as a category"):
        rspn.export(run, tmp_path / "t.xlsx", data=frame, number="grade")
    rows = [frame.version.tolist().index(version) for version in ("1.1", "1.10")]
    alone = [run.predict(frame.loc[[row]]).predicted_cost.item() for row in rows]
    assert alone == pytest.approx(whole.predicted_cost[rows].tolist())
    book = rspn.export(run, tmp_path / "t.xlsx", data=frame.loc[rows], rows=2)
    assert columns_of(book)["predicted_cost"] == pytest.approx(alone)


@pytest.mark.parametrize("keys", [LONG, ["1.1", "1.10"], ["2.50", "3.50"], [7, 8]])
def test_series_keep_their_names(keys, tmp_path):
    steps = np.tile(np.arange(20), 2)
    frame = pd.DataFrame({"item": np.repeat(keys, 20), "t": steps, "y": np.arange(40.0) % 7})
    run = rspn.fit(frame, "y", time="t", series="item", out=tmp_path / "run", **QUICK)
    assert run.predict(frame)["item"].tolist() == keys


def test_watch_takes_times_from_two_zones_for_one_clock():
    times = pd.date_range("2024-01-01", periods=40, freq="10min", tz="UTC")
    written = [
        t.tz_convert("US/Pacific" if n % 2 else "UTC").isoformat() for n, t in enumerate(times)
    ]
    watcher = databots.Watcher()
    watcher.feed(pd.DataFrame({"when": written, "load": np.sin(np.arange(40))}))
    layout = watcher.snapshot()["stream"]["layout"]
    assert (layout["is_series"], layout["step"]) == (True, 600_000)


def test_a_run_keeps_the_century_and_the_clock(tmp_path):
    years = np.arange(25, 100)
    seen = [f"2024-01-02T{year % 24:02}:00Z" for year in years]
    frame = pd.DataFrame({"born": [f"15/05/{x}" for x in years], "seen": seen, "y": years * 2.0})
    run = rspn.fit(frame, "y", out=tmp_path / "run", **QUICK)
    rows = {"born": ["01/02/35", "1935-02-01"], "seen": ["2024-01-01T23:00-08:00", seen[6]]}
    for model in (
        lambda x: run.predict(x).predicted_y,
        databots.Detector().fit(frame[["born", "seen"]]).decision_function,
    ):
        first, second = (model(pd.DataFrame(rows)[n : n + 1]).item() for n in range(2))
        assert first == second
    assert "Read the years of 'born' as 1925 to 1999." in databots.scan(frame).tables[0].notes


def test_postcodes_are_learned_one_by_one(tmp_path):
    rng = np.random.default_rng(0)
    area, effects = rng.integers(60, size=900), rng.normal(0, 50, 60)
    codes, y = rng.integers(10_000, 99_999, 60)[area], effects[area] + rng.normal(0, 5, 900)
    run = rspn.fit(pd.DataFrame({"zip": codes, "y": y}), "y", out=tmp_path / "run", **QUICK)
    assert run.metrics["test/rmse"] < 15


def test_a_sweep_is_an_input_and_a_choice(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"order": range(5000, 5060), "Wärme": range(20, 80), "x": rng.random(60)})
    frame["y"] = frame["Wärme"] + frame.x + rng.normal(size=60)
    run = rspn.fit(frame, "y", out=tmp_path / "run", **QUICK)
    inputs = {column.name for column in Schema.from_json(run.encodings).inputs}
    ideas = databots.invent(frame, maximize="y", count=2).ideas
    for names in (inputs, set(ideas)):
        assert "Wärme" in names and "order" not in names
    assert databots.Detector().fit(frame).left_out_ == {"order": "it is an ID"}


def test_watch_sees_a_status_code_change_and_passes_over_a_running_count():
    times = pd.date_range("2024-01-01", periods=300, freq="min")
    load = np.random.default_rng(0).normal(size=300)
    frame = pd.DataFrame({"at": times, "sent": range(37, 337), "status_code": 200, "load": load})
    frame.loc[250:253, "status_code"] = 500
    watcher = databots.Watcher()
    assert [(a.row, a.cells[0].column) for a in watcher.feed(frame)] == [(252, "status_code")]
    assert watcher.snapshot()["stream"]["layout"]["numbers"] == ["status_code", "load"]

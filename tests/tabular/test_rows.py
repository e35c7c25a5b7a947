import json

import numpy as np
import pandas as pd
import pytest

import rspn
from rspn import InputError
from rspn.cli import main
from rspn.tables import Table
from rspn.tabular import splits
from rspn.tabular.linear import logistic, ridge
from rspn.tabular.reporting.leaks import find_leaks

QUICK = {"model": "tiny", "overrides": ["trainer.steps=30"]}


def houses(count, seed):
    """Price is a curve of area plus a district's premium, with noise of deviation 1."""
    random = np.random.default_rng(seed)
    area, district = random.uniform(0, 4, count), random.choice(["north", "South", "=1+1"], count)
    return pd.DataFrame(
        {
            "id": np.arange(count),
            "area": area,
            "district": district,
            "garden": random.random(count) < 0.5,
            "remark": [f"seen by the agent on visit {n}" for n in range(count)],
            "price": 20
            + 6 * np.sin(2 * area)
            + 4 * (district == "north")
            + random.normal(size=count),
            "large": np.where(area + random.normal(size=count) / 5 > 2, "yes", "no"),
        }
    )


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    frame = houses(600, 0)
    frame.loc[:9, "area"], frame.loc[10:14, ["price", "large"]] = np.nan, None
    out = tmp_path_factory.mktemp("rows") / "run"
    return rspn.fit(frame, ["price", "large"], out=out, overrides=["trainer.steps=200"])


def report(run):
    return (run.path / "report.txt").read_text(encoding="utf-8")


def test_new_rows_are_predicted_down_to_the_noise(run):
    new = houses(2000, 1)
    found = rspn.load(run.path).predict(new)
    assert np.sqrt(np.square(found["predicted_price"] - new["price"]).mean()) < 1.2
    assert 0.85 < new["price"].between(found["lower_price"], found["upper_price"]).mean() < 0.96
    assert (found["predicted_large"] == new["large"]).mean() > 0.93
    np.testing.assert_allclose(found.filter(like="probability_large_").sum(axis=1), 1)
    pd.testing.assert_frame_equal(found[new.columns], new)


def test_the_report_and_the_run(run):
    metrics = json.loads((run.path / "metrics.json").read_text())
    assert metrics["test/rmse_price"] < 0.5 * metrics["test/linear_model_rmse_price"]
    for line in ("'id': it is an ID", "'remark': it is free text", "5 rows with a blank target"):
        assert line in report(run)
    assert report(run).split("without each:")[1].split()[0] == "area"
    assert "give the target away" not in report(run)
    assert (run.path / "report.png").exists() and any((run.path / "history").glob("*tfevents*"))
    assert sum(weight.numel() for weight in run.net.state_dict().values()) < 30_500


def test_columns_match_by_name_and_strangers_are_marked(run):
    rows = {
        "GARDEN": [True, None, True],
        "District": ["south", "moon", "South"],
        "area ": [1, 9, 1],
    }
    found = run.predict(pd.DataFrame(rows))
    assert found["predicted_price"][0] == pytest.approx(found["predicted_price"][2])
    assert found["predicted_price"].notna().all()
    assert found["outside_training"].tolist() == ["", "area; district", ""]
    with pytest.raises(InputError, match="no column 'district'"):
        run.predict(pd.DataFrame({"area": [1], "garden": [True]}))


def command(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    return stop.value.code


def test_the_commands(tmp_path, capsys):
    file, out = tmp_path / "houses.csv", tmp_path / "out.csv"
    houses(60, 0).assign(zip="01062").round(2).to_csv(file, index=False, sep=";", decimal=",")
    fit = ["fit", file, "--target", "Price", "--out", tmp_path / "run", "model=tiny"]
    assert command(*fit, "trainer.steps=20") == 0
    assert "Regression of 'price'" in capsys.readouterr().out
    assert command("predict", tmp_path / "run", file, "--out", out) == 0
    found, given = pd.read_csv(out, dtype=str), pd.read_csv(file, sep=";", dtype=str)
    assert list(found)[len(given.columns) :][:3] == [
        "predicted_price",
        "lower_price",
        "upper_price",
    ]
    pd.testing.assert_frame_equal(found[given.columns], given.replace("=1+1", "'=1+1"))
    assert command(*fit) == command("predict", tmp_path / "run", file, "--out", out) == 2
    assert command("predict", tmp_path / "run", file, "--out", file, "--overwrite") == 2


def test_marked_rows_do_not_reach_the_scored_model_but_do_reach_the_saved_one(tmp_path):
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(size=200), "part": "train"})
    frame["shop"] = np.where(frame.index < 150, np.where(frame.index % 2, "a", "b"), "new")
    frame.loc[150:, "part"] = "test"
    frame["y"] = frame["x"] + 100 * (frame["shop"] == "new") + np.sin(frame.index)
    run = rspn.fit(frame, "y", split="part", out=tmp_path / "run", **QUICK)
    assert run.metrics["test/rmse"] > 95
    assert "does not beat" in report(run)
    assert (run.predict(frame)["predicted_y"] - frame["y"]).abs().max() < 5


def test_leaks_open_the_report_and_dated_rows_are_scored_on_the_latest(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 3)), columns=["a", "b", "c"])
    frame = frame.assign(day=pd.date_range("2024-01-01", periods=100), y=frame["a"] - frame["b"])
    run = rspn.fit(frame, "y", out=tmp_path / "run", **QUICK)
    assert "'y' is a weighted sum of 'a' and 'b'." in report(run).splitlines()[1]
    assert run.metrics["test/without_leaks_rmse"] > 1 > 100 * run.metrics["test/rmse"]
    assert run.metrics["test/latest_rmse"] > 1


def test_kinds_of_leak():
    frame = pd.DataFrame(np.random.default_rng(0).uniform(1, 9, (300, 3)), columns=["p", "q", "r"])
    frame["y"], frame["left"] = frame["p"] * frame["q"], frame["r"] > 6
    frame["reason"] = np.where(frame["left"], "moved", None)
    table = Table.from_frame(frame.sort_values("left"))
    assert [x.columns for x in find_leaks(table, ["p", "q", "r"], "y", False)] == [["p", "q"]]
    leaks = find_leaks(table, ["p", "r", "reason"], "left", True)
    assert [leak.columns for leak in leaks] == [["r"], ["reason"]]


def test_a_tiny_table_is_learned_whole_and_a_seed_repeats_it(tmp_path):
    xor = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [0, 1, 1, 0]})
    steps = ["trainer.steps=100"]
    first, second = (rspn.fit(xor, "y", out=tmp_path / name, overrides=steps) for name in "ab")
    assert first.predict(xor)["predicted_y"].tolist() == [0, 1, 1, 0]
    assert not any(name.startswith("test/") for name in first.metrics)
    pd.testing.assert_frame_equal(first.predict(xor), second.predict(xor), check_exact=True)


def test_a_category_of_many_labels_helps_only_if_it_says_something(tmp_path):
    random = np.random.default_rng(0)
    town, effects = random.integers(100, size=1500), 3 * random.normal(size=100)
    frame = pd.DataFrame({"town": town, "noise": random.integers(400, size=1500)}).map("t{}".format)
    frame["y"] = effects[town] + random.normal(size=1500)
    run = rspn.fit(frame, "y", out=tmp_path / "run", model="tiny")
    assert run.metrics["test/rmse"] < 1.2
    assert [column["name"] for column in run.encodings["inputs"]] == ["town"]


def test_an_interval_reaches_down_to_exactly_zero(tmp_path):
    x, noise = np.random.default_rng(0).normal(size=(2, 200))
    frame = pd.DataFrame({"x": x, "debt": (100 * x + 10 * noise).clip(0)})
    found = rspn.fit(frame, "debt", out=tmp_path / "run", **QUICK).predict(frame)
    assert found["lower_debt"].min() == 0


def test_repeats_and_groups_stay_on_one_side():
    random = np.random.default_rng(0)
    first, second = random.integers(400, size=300), random.integers(400, size=300)
    held = splits.held_out(splits.linked(first, second), 0, None, grouped=False)
    assert held.any()
    for groups in (first, second):
        assert not set(groups[held]) & set(groups[~held])


def test_the_linear_baselines_against_scikit_learn():
    linear_model = pytest.importorskip("sklearn.linear_model")
    random = np.random.default_rng(0)
    x = random.normal(size=(200, 3))
    y = x @ [1, -2, 0] + 3 + random.normal(size=200) / 10
    ours = ridge(x, y[:, None], np.ones(200), np.arange(200) % 5).predict(x)[:, 0]
    np.testing.assert_allclose(
        ours, linear_model.LinearRegression().fit(x, y).predict(x), atol=0.02
    )
    classes = np.digitize(y + random.normal(size=200), [2, 4])
    theirs = linear_model.LogisticRegression().fit(x, classes).predict_proba(x)
    np.testing.assert_allclose(logistic(x, classes, 3, x), theirs, atol=0.03)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "cost"}, "no column 'cost'"),
        ({"target": "price", "horizon": 2}, "need --time"),
        ({"target": "price", "group": "price"}, "named twice"),
        ({"target": "district", "task": "regression"}, "not a number"),
        ({"target": "price", "split": "district"}, "marked 'test'"),
        ({"target": "price", "model": "sigmoid"}, "tiny, medium or large"),
    ],
)
def test_bad_requests_leave_nothing_behind(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        rspn.fit(houses(40, 0), out=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


def test_a_table_learned_by_heart_still_has_honest_intervals(tmp_path):
    covered = []
    for seed in range(4):
        random = np.random.default_rng(seed)
        frame = pd.DataFrame(random.normal(size=(315, 3)), columns=list("abc"))
        frame["y"] = 2 * frame["a"] + random.normal(size=len(frame))
        run = rspn.fit(frame[:15], "y", out=tmp_path / str(seed), model="tiny")
        new = run.predict(frame[15:])
        covered.append(new["y"].between(new["lower_y"], new["upper_y"]).mean())
    assert 0.8 < np.mean(covered) < 0.98


def test_a_further_model_that_cannot_be_learned_does_not_lose_the_fit(tmp_path):
    x = np.random.default_rng(0).normal(size=(2, 120))
    frame = pd.DataFrame({"twice": 2 * x[0], "lot": [f"L{k // 3}" for k in range(120)], "y": x[0]})
    run = rspn.fit(frame, "y", out=tmp_path / "leak", **QUICK)
    assert "No other column is left" in (run.path / "report.txt").read_text(encoding="utf-8")
    frame = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=120), "x": x[1], "y": x[0]})
    frame["lately"] = frame.y[100:]
    run = rspn.fit(frame, ["y", "lately"], out=tmp_path / "dated", **QUICK)
    assert "test/rmse_y" in run.metrics and "test/latest_rmse_y" not in run.metrics


@pytest.mark.slow
def test_a_target_that_is_mostly_blank_is_learned_beside_another(tmp_path):
    a, b, *noise = np.random.default_rng(0).normal(size=(4, 200))
    frame = pd.DataFrame({"a": a, "b": b, "y": a - b + noise[0] / 10, "z": a + noise[1] / 3})
    frame["day"] = pd.date_range("2024-01-01", periods=200)
    frame.loc[20:, "z"] = np.nan
    run = rspn.fit(frame, ["y", "z"], out=tmp_path / "run")
    assert (run.predict(frame).predicted_z - a).std() < 0.5

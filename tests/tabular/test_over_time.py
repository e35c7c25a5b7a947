import numpy as np
import pandas as pd
import pytest

import rspn
from rspn import InputError
from rspn.tabular.forecasting.baselines import forecast_baselines

QUICK = {"model": "tiny", "overrides": ["trainer.steps=40"]}


def shops(days):
    """Two growing shops of very different sizes, with a weekly rhythm and offers."""
    random, parts = np.random.default_rng(0), []
    for shop, size in (("small", 10), ("large", 10_000)):
        t, offer = np.arange(days), random.random(days) < 0.3
        level = 1 + t / 300 + 0.2 * (t % 7 == 5) + 0.3 * offer + random.normal(size=days) / 100
        day = pd.date_range("2023-01-01", periods=days)
        parts.append(pd.DataFrame({"shop": shop, "day": day, "offer": offer, "y": size * level}))
    return pd.concat(parts, ignore_index=True)


def test_several_series_with_a_known_driver(tmp_path):
    whole = shops(203)
    future = whole["day"] > whole["day"].max() - pd.Timedelta(days=3)
    frame = whole.assign(y=whole["y"].mask(future)).drop([20, 21, 250])
    options = {"time": "day", "horizon": 3, "series": "shop", "known": "offer"}
    run = rspn.fit(frame, "y", out=tmp_path / "run", **options, **QUICK)
    assert run.metrics["test/rmse"] < 0.5 * run.metrics["test/linear_model_rmse"]
    found = rspn.load(run.path).predict(frame.sample(frac=1, random_state=0))
    found = found.merge(whole, on=["shop", "day", "offer"])
    assert len(found) == 6
    np.testing.assert_allclose(found["predicted_y"], found["y"], rtol=0.06)
    with pytest.raises(InputError, match="'offer' is needed for 2023-07-20"):
        run.predict(frame.dropna())


def test_a_driver_is_read_only_up_to_the_origin(tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"t": range(300), "early": random.normal(size=300)})
    frame["same"] = random.normal(size=300)
    frame["y"] = 3 * frame["early"].shift(2, fill_value=0) + frame["same"]
    run = rspn.fit(frame, "y", time="t", out=tmp_path / "run", **QUICK)
    assert 0.75 < run.metrics["test/rmse"] < 1.4
    ahead = pd.concat([frame, pd.DataFrame({"t": [300], "early": [9.0], "same": [9.0]})])
    pd.testing.assert_frame_equal(run.predict(ahead), run.predict(frame))
    assert run.predict(frame)["t"].tolist() == [300]


def test_growth_goes_on_past_the_training_range(tmp_path):
    t = np.arange(108)
    y = 50 * 1.02**t * (1 + 0.3 * np.sin(np.pi * t / 6))
    y *= 1 + np.random.default_rng(0).normal(size=108) / 200
    frame = pd.DataFrame({"month": pd.date_range("2010-01-01", periods=108, freq="MS"), "y": y})
    run = rspn.fit(frame[:96], "y", time="month", horizon=12, out=tmp_path / "run", **QUICK)
    found = run.predict(frame[:96])
    assert found["month"].tolist() == frame["month"][96:].tolist()
    np.testing.assert_allclose(found["predicted_y"], y[96:], rtol=0.04)
    assert (found["lower_y"] < found["upper_y"]).all()


@pytest.mark.slow
def test_intervals_widen_when_a_series_turns_rough_and_recover(tmp_path):
    t = np.arange(1000)
    noise = np.random.default_rng(0).normal(size=1000) * np.where((t >= 400) & (t < 700), 3, 1)
    frame = pd.DataFrame({"t": t, "y": noise})
    run = rspn.fit(frame[:400], "y", time="t", horizon=2, out=tmp_path / "run", **QUICK)
    for end, deviation in ((400, 1), (700, 3), (1000, 1)):
        found = run.predict(frame[:end])
        np.testing.assert_allclose(found["upper_y"] - found["lower_y"], 3.29 * deviation, rtol=0.3)


def test_plain_forecasts_on_a_known_series():
    t = np.arange(120)
    values, origins, ahead = t + 10.0 * (t % 4), np.array([100, 100, 110]), np.array([1, 5, 2])
    plain = forecast_baselines(values, t, t < 96, [4], origins, ahead)
    assert plain["last value"].tolist() == values[origins].tolist()
    assert plain["last season"].tolist() == values[[97, 97, 108]].tolist()
    np.testing.assert_allclose(plain["linear model"], values[origins + ahead], atol=0.01)


def ramps(count, seed):
    """Rising and falling runs hold the same values, so only their order tells them apart."""
    random, parts = np.random.default_rng(seed), []
    for number in range(count):
        x = np.sort(random.normal(size=random.integers(3, 8)))[:: 1 if number % 2 else -1]
        parts.append(pd.DataFrame({"run": number, "t": range(len(x)), "x": x, "up": number % 2}))
    return pd.concat(parts, ignore_index=True)


def test_whole_sequences_are_read_in_order(tmp_path):
    options = {"sequence": "run", "time": "t", "out": tmp_path / "run"}
    run = rspn.fit(ramps(100, 0), "up", **options, **QUICK)
    new = ramps(60, 1).sample(frac=1, random_state=0)
    found = run.predict(new.drop(columns="up"))
    assert (found["predicted_up"] == new["up"]).mean() > 0.9
    assert found.groupby("run")["probability_up_1"].nunique().eq(1).all()
    alone = run.predict(new[new["run"] == 3])
    np.testing.assert_allclose(alone["probability_up_1"], found["probability_up_1"][alone.index])
    with pytest.raises(InputError, match="A sequence has one answer"):
        rspn.fit(ramps(9, 0), "x", sequence="run", out=tmp_path / "other")

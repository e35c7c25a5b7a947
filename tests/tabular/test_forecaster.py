"""The forecaster on generated series, whose right continuation is known."""

import numpy as np
import pandas as pd
import pytest

import rspn
from rspn.tabular.forecasting.mixing import mixture, stretch
from tests.marks import slow

YEAR = np.array([0.88, 0.86, 0.95, 1.0, 1.05, 1.07, 1.02, 0.93, 0.98, 1.03, 1.1, 1.3])


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(size=count)


def dated(y, step="MS", start="2016-01-04"):
    return pd.DataFrame({"t": pd.date_range(start, periods=len(y), freq=step), "y": y})


def rmse(found, truth):
    return np.sqrt(np.mean((found["predicted_y"] - truth) ** 2))


@pytest.fixture
def forecast(tmp_path):
    def forecast(frame, horizon, **options):
        run = rspn.fit(frame, "y", time="t", horizon=horizon, out=tmp_path / "run", **options)
        return run.predict(frame), (run.path / "report.txt").read_text("utf-8")

    return forecast


@pytest.mark.parametrize(("seed", "first", "factor"), [(0, 50, 3), (1, 39, 0.1), (2, 27, 4)])
def test_a_one_off_spike_is_named_and_does_not_echo(forecast, seed, first, factor):
    truth = 200 * np.tile(YEAR, 6)
    frame = dated(truth[:60] + 4 * noise(60, seed))
    frame.loc[first : first + 1, "y"] *= factor
    found, report = forecast(frame, 12)
    assert rmse(found, truth[60:]) < 8
    for month in frame["t"][first : first + 2]:
        assert f"{month:%Y-%m}" in report.split("utliers")[1]


@pytest.mark.parametrize("back", [1, 9, *slow(3, 60)])
def test_a_mistyped_value_is_named_by_its_cell(forecast, tmp_path, back):
    truth = 100 + 10 * np.sin(np.arange(314) * 2 * np.pi / 7)
    frame = dated(truth[:300] + 2 * noise(300), "D")
    frame.loc[300 - back, "y"] *= 10
    frame.to_csv(tmp_path / "days.csv", index=False)
    found, report = forecast(tmp_path / "days.csv", 14)
    assert rmse(found, truth[300:]) < 2
    assert f"B{302 - back}" in report


@pytest.mark.parametrize("since", [4, 15])
def test_a_lasting_shift_is_followed(forecast, since):
    found, report = forecast(dated(100 + noise(60) + 40 * (np.arange(60) >= 60 - since)), 6)
    np.testing.assert_allclose(found["predicted_y"], 140, atol=4)
    assert "utliers" not in report


def test_a_peak_that_comes_every_year_is_no_outlier(forecast):
    truth = np.where(np.arange(60) % 12 == 11, 900.0, 100.0)
    found, report = forecast(dated(truth[:48] * (1 + noise(48) / 50)), 12)
    np.testing.assert_allclose(found["predicted_y"], truth[48:], rtol=0.1)
    assert "utliers" not in report


@pytest.mark.parametrize(("months", "slope"), [(14, 5), (45, -10)])
def test_a_steady_trend_is_not_taken_for_a_season(forecast, months, slope):
    truth = 900 + slope * np.arange(months + 8.0)
    found, _ = forecast(dated(truth[:months] + noise(months) / 10), 8)
    assert rmse(found, truth[months:]) < abs(slope) / 2


def test_a_falling_series_crosses_zero(forecast):
    truth = 310 - 10.0 * np.arange(38)
    found, _ = forecast(dated(truth[:30] + noise(30)), 8)
    assert found["predicted_y"].iloc[-1] < -30
    assert (found["lower_y"] < found["upper_y"]).all()


@pytest.mark.parametrize("years", [12, 20])
def test_smooth_growth_goes_on_inside_a_modest_interval(forecast, years):
    truth = 100 * 1.08 ** np.arange(years + 5)
    frame = pd.DataFrame({"t": 2000 + np.arange(years), "y": truth[:years]})
    found, _ = forecast(frame.assign(y=frame["y"] * (1 + noise(years) / 100)), 5)
    np.testing.assert_allclose(found["predicted_y"], truth[years:], rtol=0.15)
    assert (found["upper_y"] < 1.5 * found["predicted_y"]).all()


def test_intermittent_demand_is_forecast_at_its_rate(forecast):
    random = np.random.default_rng(0)
    y = (random.random(400) < 0.2) * random.integers(3, 8, 400)
    found, _ = forecast(dated(y, "D"), 14)
    assert found["predicted_y"].mean() == pytest.approx(1, abs=0.3)
    assert found["lower_y"].min() == 0


def test_a_few_lone_sales_make_no_season(forecast):
    found, report = forecast(dated([0, 3, 0, 0, 2, 0, 4, 0, 0, 1, 2, 0, 0, 0, 3, 0, 0, 2, 0, 0]), 6)
    assert np.ptp(found["predicted_y"]) < 0.3 and found["lower_y"].max() < 0.1
    assert "history has too few steps" in report


def test_a_new_item_is_no_surer_than_the_others(forecast):
    items = [
        dated(100 * n * np.tile(YEAR, 4) * (1 + noise(48, n) / 40)).assign(item=f"item {n}")
        for n in range(1, 6)
    ]
    frame = pd.concat([*items, items[0][-1:].assign(item="new", y=40.0)])
    found, _ = forecast(frame, 3, series="item")
    widths = (found["upper_y"] - found["lower_y"]) / found["predicted_y"]
    is_new = found["item"] == "new"
    assert widths[is_new].min() >= widths[~is_new].max()
    np.testing.assert_allclose(found["predicted_y"][is_new], 40, rtol=0.2)


def test_intervals_hold_nine_in_ten_steps_of_random_walks(forecast):
    walks = 100 + noise(200 * 36).reshape(200, 36).cumsum(1)
    frame = pd.DataFrame({"item": np.repeat(np.arange(200), 30), "y": walks[:, :30].ravel()})
    found, _ = forecast(frame.assign(t=np.tile(np.arange(30), 200)), 6, series="item")
    truth = walks[found["item"].astype(int), found["t"].astype(int)]
    assert 0.85 < ((found["lower_y"] < truth) & (truth < found["upper_y"])).mean() < 0.95
    assert rmse(found, truth) < 1.1 * np.sqrt(3.5)  # that of the last value, which is the best


def test_a_forecast_is_the_same_in_any_unit(tmp_path):
    frame = dated(50 * np.tile(YEAR, 3) + noise(36))
    small, large = (
        rspn.fit(own, "y", time="t", horizon=6, out=tmp_path / str(n))
        .predict(own)
        .filter(like="_y")
        for n, own in enumerate([frame, frame.assign(y=frame["y"] * 3.7e6)])
    )
    np.testing.assert_allclose(large, small * 3.7e6, rtol=0.005)


def test_the_mix_starts_even_and_moves_to_a_part_that_clearly_wins():
    errors = noise(4000 * 3).reshape(4000, 3, 1) * np.array([2, 2, 0.2])[:, None]
    prior = np.array([0.5, 0.5, 0])
    assert mixture(errors[:2], prior, 1.0)[2, 0] < 0.1
    assert mixture(errors, prior, 1.0)[2, 0] > 0.95


def test_intervals_are_stretched_to_the_ninth_decile_of_their_misses():
    misses = 3 * np.abs(noise(5000))[:, None]
    assert stretch(misses, 1.0)[0] == pytest.approx(3 * 1.645, rel=0.05)
    assert stretch(misses[:1], 1.0)[0] == pytest.approx(1, abs=0.25)

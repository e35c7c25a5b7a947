"""Regular closures and working hours."""

import numpy as np
import pandas as pd
import pytest

from tests.tabular.histories.support import (
    history,
    laid_out,
    next_times,
    saved,
)


def opening(step, is_open, weeks=10):
    times = pd.date_range("2024-02-05", periods=weeks * 7 + 1, freq="D")
    times = pd.date_range(times[0], times[-1], freq=step, inclusive="left")
    return times[is_open(times.day_of_week, times.hour + times.minute / 60)]


OPENINGS = {
    "nights": (opening("h", lambda d, h: (h >= 8) & (h < 18)), {"day": 10, "week": 70}),
    "sundays": (opening("h", lambda d, h: (h >= 8) & (h < 18) & (d < 6)), {"day": 10, "week": 60}),
    "lunch": (
        opening("30min", lambda d, h: (h >= 9) & (h < 17) & (h // 1 != 12) & (d < 5)),
        {"day": 14, "week": 70},
    ),
    "saturdays": (
        opening("h", lambda d, h: (h >= 9) & (h < 18 - 5 * (d == 5)) & (d < 6)),
        {"week": 49},
    ),
    "late": (opening("h", lambda d, h: (h >= 9) & (h < 18 + 3 * (d == 3))), {"week": 66}),
    "bar": (opening("h", lambda d, h: (h >= 18) | (h < 2)), {"day": 8, "week": 56}),
    "friday": (opening("D", lambda d, h: (d != 4) & (d != 5)), {"week": 5}),
    "markets": (opening("D", lambda d, h: np.isin(d, [0, 2, 4])), {"week": 3}),
    "half past": (
        opening("30min", lambda d, h: np.isin(h, [9, 10, 11, 13.5, 14.5])),
        {"day": 5, "week": 35},
    ),
}


@pytest.mark.parametrize("name", OPENINGS)
def test_regular_closures_are_not_forecast(name):
    times, seasons = OPENINGS[name]
    horizon = seasons["week"] + 2
    frame = history(times)[:-horizon]
    line = laid_out(frame.drop([7, len(frame) // 2]), horizon=horizon)
    assert line.frame["t"].tolist() == times.tolist()
    assert line.frame["y"].count() == len(frame) - 2
    assert line.clock.seasons == seasons | {"year": pytest.approx(seasons["week"] * 365.25 / 7)}


@pytest.mark.parametrize("zone", ["America/Chicago", "Europe/London", "Australia/Sydney"])
@pytest.mark.parametrize("end", ["2023-03-06", "2023-04-10", "2023-11-06"])
@pytest.mark.parametrize("step", ["B", "D", "bh"])
def test_times_in_utc_move_with_summer_time(zone, end, step):
    local = pd.date_range("2022-01-03", end, freq=step)
    times = local.tz_localize(zone).tz_convert("UTC").tz_localize(None)
    horizon = int((local > local[-1] - pd.Timedelta(days=20)).sum())
    line = laid_out(history(times[:-horizon]), horizon=horizon)
    assert line.frame["t"].tolist() == times.tolist()
    assert line.frame["y"][:-horizon].notna().all()


def test_holidays_fall_on_the_local_date():
    local = pd.bdate_range("2022-01-03", "2022-12-30", tz="Europe/Berlin")
    line = laid_out(history(local.tz_convert("UTC").tz_localize(None)), holidays="DE")
    found = local[line.values("holiday")[:-2] > 0].strftime("%d.%m").tolist()
    assert found == ["15.04", "18.04", "26.05", "06.06", "03.10", "26.12"]


def test_opening_hours_follow_the_local_clock():
    times = OPENINGS["sundays"][0].tz_localize("Europe/Berlin")
    line = laid_out(history(times.astype(str))[:-12], horizon=12)
    assert line.frame["t"].tolist() == times.tz_localize(None).tolist()


def test_dates_that_lost_their_format(tmp_path):
    times = OPENINGS["sundays"][0]
    serial = ((times - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)).to_numpy().round(9)
    file = saved(tmp_path, history(serial))
    assert next_times(file) == ["2024-04-15 08:00", "2024-04-15 09:00"]
    assert next_times(history(serial // 1), every="week", combine="sum")[0] == "2024-04-15"


def test_one_open_sunday_is_left_out_and_new_hours_are_followed():
    days = pd.date_range("2023-01-02", "2023-12-30")
    stray = history(days[(days.day_of_week < 6) | (days == "2023-06-04")])
    line = laid_out(stray)
    assert line.label(line.future) == ["2024-01-01", "2024-01-02"]
    assert "usually closed: 1, first Row 132" in line.notes[0]
    opened = history(days[(days.day_of_week < 6) | (days > "2023-12-01")])
    assert next_times(opened)[0] == "2023-12-31"
    closed = history(days[(days.day_of_week < 6) | (days < "2023-09-01")])
    assert next_times(closed)[0] == "2024-01-01"


@pytest.mark.parametrize("seed", range(20))
def test_gaps_by_chance_are_no_closures(seed):
    rng = np.random.default_rng(seed)
    times = pd.date_range("2024-01-01", periods=rng.integers(30, 900), freq="Dh"[seed % 2])
    line = laid_out(history(times[rng.random(len(times)) < 0.8]))
    assert not line.clock.open and not line.closed.any()


def test_an_outage_and_uneven_weeks_are_no_transactions():
    days = pd.date_range("2020-01-01", periods=1000)
    assert laid_out(history(days[:100].append(days[-100:]))).clock.period == "day"
    late = np.random.default_rng(0).choice([-1, 0, 0, 1], 100)
    weekly = days[7 + 7 * np.arange(100) + late]
    assert laid_out(history(weekly)).clock.period == "week"

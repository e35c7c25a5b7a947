"""Histories as people keep them: how each is laid out, and which times come next."""

import numpy as np
import pandas as pd
import pytest

from rspn import InputError
from rspn.tables import read_table
from rspn.tabular.history import in_long_form, timeline_for
from rspn.tabular.request import Request


def laid_out(source, series=None, horizon=2, target=("y",), time="t", **options):
    request = Request([*target], time=time, series=series, horizon=horizon, **options)
    table, request = in_long_form(read_table(source, wanted=request.named), request)
    request = request.checked(table)
    return timeline_for(table, request, [name for name in table.names if name not in request.named])


def next_times(source, **options):
    line = laid_out(source, **options)
    return line.label(line.future)


def history(times, **more):
    return pd.DataFrame({"t": times, "y": np.arange(len(times)) + 1.0, **more})


def saved(tmp_path, frame, above=""):
    (file := tmp_path / "history.csv").write_text(above + frame.to_csv(index=False))
    return file


@pytest.mark.parametrize(
    "step", ["100ms", "7min", "61min", "h", "D", "B", "W", "28D", "MS", "ME", "QS", "QE", "YS"]
)
def test_gaps_are_filled_and_the_next_times_follow_the_calendar(step):
    times = pd.date_range("2021-01-01", periods=32, freq=step)
    frame = pd.DataFrame({"t": times[:30], "y": np.arange(30.0)})
    line = laid_out(frame.drop([4, 5, 17]).sample(frac=1, random_state=0))
    assert line.frame["t"].tolist() == times.tolist()
    expected = np.where(np.isin(np.arange(32), [4, 5, 17, 30, 31]), np.nan, np.arange(32))
    np.testing.assert_array_equal(line.frame["y"], expected)


def test_series_keep_their_own_ends_and_repeats_are_averaged():
    frame = pd.DataFrame({"s": list("aaaabb"), "t": [1, 2, 2, 3, 7, 8], "y": [1, 2, 4, 5, 6, 7]})
    line = laid_out(frame, "s", horizon=1)
    assert line.frame["t"].tolist() == [1, 2, 3, 4, 7, 8, 9]
    np.testing.assert_array_equal(line.frame["y"], [1, 3, 5, np.nan, 6, 7, np.nan])


def test_several_series_are_not_averaged_into_one():
    frame = pd.DataFrame({"shop": list("ab") * 10, "t": np.arange(20) // 2, "y": np.arange(20)})
    with pytest.raises(InputError, match="--series 'shop'"):
        laid_out(frame)


def test_a_mistyped_time_is_named():
    frame = pd.DataFrame({"t": [1, 2, 3, 4, 5_000_000], "y": 1.0})
    with pytest.raises(InputError, match="Row 4 of 't'"):
        laid_out(frame)


# Periods


MONTHS = pd.date_range("2018-01-01", "2021-02-01", freq="MS")
QUARTERS = pd.date_range("2016-01-01", "2021-04-01", freq="QS")
WEEKS = pd.date_range("2019-01-07", "2021-01-04", freq="W-MON")  # ends 2020-W53, 2021-W01
SPELLINGS = [
    *((MONTHS, form) for form in ("%b %Y", "%b-%y", "%B %Y", "%Y-%m", "%Y%m", "%m/%Y", "%YM%m")),
    *((QUARTERS, form) for form in ("%Y Q{q}", "Q{q} %Y", "%Y-q{q}", "{q}Q%y", "Q{q}-%y", "%Y{q}")),
    *((WEEKS, form) for form in ("%G%V", "%G-W%V", "%G-%V", "%G W{w}", "Week {w} %G", "%V/%G")),
    *((MONTHS, form) for form in ("%y-%b", "%m/%y", "%Y.%m", "%y%m", "%Y年%-m月", "%Y-P%m")),
    *((QUARTERS, form) for form in ("FY%y Q{q}", "{q}. Quartal %Y", "Q{q} %Y/{next:02}")),
    *((WEEKS, form) for form in ("KW {w}/%G", "%g%V")),
    (pd.date_range("2011", "2021", freq="6MS"), "H{half} %Y"),
    (pd.date_range("2001", "2021", freq="YS"), "FY%Y"),
    (pd.date_range("2001", "2012", freq="YS"), "%Y/{next:02}"),
]


def spelled(times, form):
    return [
        t.strftime(form).format(q=t.quarter, w=t.week, half=1 + t.month // 7, next=t.year % 100 + 1)
        for t in times
    ]


@pytest.mark.parametrize("case", [str, str.upper, str.lower])
@pytest.mark.parametrize(("times", "form"), SPELLINGS)
def test_periods_go_on_in_their_own_spelling(tmp_path, times, form, case):
    texts = list(map(case, spelled(times, form)))
    line = laid_out(saved(tmp_path, history(texts[:-2])))
    assert line.frame["t"].tolist() == times.tolist()
    assert line.label(np.arange(len(times))) == texts


@pytest.mark.parametrize(
    "names",
    [
        "Jan Feb Mrz Apr Mai Jun Jul Aug Sep Okt Nov Dez",
        "janv. févr. mars avr. mai juin juil. août sept. oct. nov. déc.",
        "ENE FEB MAR ABR MAY JUN JUL AGO SEP OCT NOV DIC",
    ],
)
def test_months_in_other_languages(names):
    texts = [f"{names.split()[t.month - 1]}-{t:%y}" for t in MONTHS]
    assert next_times(history(texts[:-2])) == texts[-2:]
    line = laid_out(history([f"1 {text.replace('-', ' 20')}" for text in texts[:-2]]))
    assert line.frame["t"].tolist() == MONTHS.tolist()


def test_a_month_not_yet_seen_is_named_in_the_same_language():
    months = [f"{name} 2024" for name in ("Januar", "Februar", "März", "April")]
    assert next_times(history(months)) == ["Mai 2024", "Juni 2024"]


@pytest.mark.parametrize(
    ("texts", "seasons"),
    [
        ([f"{year} P{n:02}" for year in range(2017, 2021) for n in range(1, 14)][:-12], 13),
        ([f"Week {n}" for n in range(1, 102)], None),
    ],
)
def test_periods_with_no_dates_are_counted(texts, seasons):
    line = laid_out(history(texts[:-2]))
    assert line.label(np.arange(len(texts))) == texts
    assert line.clock.seasons.get("year") == seasons


HOURS = pd.date_range("2024-03-01", periods=50, freq="h")
SERIAL = pd.Timestamp("1899-12-30")


@pytest.mark.parametrize(
    ("times", "cells", "options"),
    [
        (MONTHS, [float(f"{t:%Y.%m}") for t in MONTHS], {}),
        (MONTHS, (MONTHS - SERIAL).days, {}),
        (WEEKS, WEEKS.strftime("w/c %d/%m/%Y"), {}),
        (WEEKS, WEEKS.strftime("Week of %b %d, %Y"), {}),
        (WEEKS, WEEKS.to_period("W").astype(str), {}),
        (HOURS, HOURS.strftime("%Y%m%d%H"), {}),
        (HOURS, HOURS.strftime("%d.%m.%Y %H:%M CET"), {}),
        (HOURS, HOURS.strftime("%Y年%-m月%-d日 %H:%M"), {}),
        (HOURS, HOURS.as_unit("ms").asi8, {"every": "hour", "combine": "mean"}),
    ],
)
def test_dates_as_other_programs_write_them(tmp_path, times, cells, options):
    line = laid_out(saved(tmp_path, history(cells[:-2])), **options)
    assert line.frame["t"].tolist() == times.tolist()


def test_months_that_end_on_a_working_day_or_have_four_or_five_weeks():
    assert next_times(history(pd.date_range("2019", "2021-07", freq="BME")))[0] == "2021-07-31"
    ends = pd.Timestamp("2018-12-29") + pd.to_timedelta(np.cumsum([28, 35, 28] * 10), "D")
    np.testing.assert_array_equal(laid_out(history(ends)).values("y")[:-2], np.arange(30) + 1)


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ([*range(30, 53), *range(1, 30)], "Row 23 of 't' starts a new year"),
        ([f"M{n % 12 + 1}" for n in range(3, 30)], "Row 9 of 't' starts a new year"),
        ([f"Jan {day}" for day in range(10, 31)], "'t' has no year"),
        (pd.date_range("2019", periods=50, freq="SMS"), "set days of each month"),
        (pd.date_range("2019", periods=50, freq="SME"), "set days of each month"),
        ([f"Day {day}" for day in range(30)], "'Day 0', which is not a date. Write times as in"),
    ],
)
def test_times_that_would_be_misread_are_refused(times, message):
    with pytest.raises(InputError, match=message):
        laid_out(history(times))


def test_a_day_in_a_third_column_is_no_series():
    days = pd.date_range("2024", periods=200)
    with pytest.raises(InputError, match="Join the year, the month and the day"):
        laid_out(history(days.month, year=days.year, day=days.day), time="year", subtime="t")


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(
    ("times", "year", "part"),
    [
        *((MONTHS, "%Y", part) for part in ("%B", "%b", "%m", "%-m")),
        *((QUARTERS, "%Y", part) for part in ("Q{q}", "{q}", "Qtr{q}")),
        *((WEEKS, "%G", part) for part in ("{w}", "W%V")),
        (MONTHS, "%y", "%b"),
        (MONTHS, "FY%Y", "%b"),
    ],
)
def test_a_year_and_its_part_in_two_columns(tmp_path, times, year, part, sparse):
    years, parts = pd.Series(spelled(times, year)), spelled(times, part)
    frame = history(parts, year=years.mask(years.duplicated()) if sparse else years)[:-2]
    file = saved(tmp_path, frame[["year", "t", "y"]])
    for time, subtime in (("year", "t"), ("t", "year")):
        line = laid_out(file, time=time, subtime=subtime)
        assert line.frame["t"].tolist() == times.tolist()
        written = line.clock.written(line.times)
        assert [*map(str, written["year"]), *map(str, written["t"])] == [*years, *parts]


def test_a_financial_year_runs_from_april():
    times = pd.date_range("2018-04-01", "2021-04-01", freq="MS")
    frame = history(times.strftime("%b"), year=times.year - (times.month < 4))[:-2]
    for rows in (frame, frame[::-1]):
        line = laid_out(rows, time="year", subtime="t")
        assert line.frame["t"].tolist() == times.tolist()
        assert line.label(line.future) == ["2020 Mar", "2021 Apr"]


@pytest.mark.parametrize("day", ["MON", "SUN"])
def test_iso_weeks_beside_calendar_years(day):
    days = pd.date_range("2018-06-01", "2023-06-01", freq=f"W-{day}")
    line = laid_out(history(spelled(days, "%V"), year=days.year), time="year", subtime="t")
    np.testing.assert_array_equal(line.values("y")[:-2], np.arange(len(days)) + 1)


def test_a_calendar_whose_long_years_are_not_those_of_iso():
    weeks = [100 * y + w for y in (2016, 2017, 2018) for w in range(1, 53 + (y == 2017))]
    line = laid_out(history(weeks))
    assert line.label(np.arange(len(weeks) + 2)) == [*map(str, weeks), "201901", "201902"]
    assert not line.notes


@pytest.mark.parametrize("first", [0, 1])
def test_weeks_that_new_year_cuts_in_two_are_joined_on_request(first):
    days = pd.Series(pd.date_range("2018-01-01", "2022-03-06"))
    new_year = pd.to_datetime(days.dt.year.astype(str)).dt.day_of_week
    weeks = days.dt.strftime("%W").astype(int) + first * (new_year > 0)
    counts = (100 * days.dt.year + weeks).value_counts().sort_index()
    frame = pd.DataFrame({"t": counts.index, "y": counts.to_numpy()})
    with pytest.raises(InputError, match="New Year cuts short"):
        laid_out(frame)
    line = laid_out(frame, combine="sum")
    assert set(line.values("y")[:-2]) == {7}
    assert line.label(line.future[0]) == [str(counts.index[-1] + 1)]


def test_numbers_that_only_count_are_no_periods():
    assert next_times(history(range(200001, 200200))) == ["200200", "200201"]
    assert next_times(history(range(20181, 20199))) == ["20199", "20200"]


def test_a_date_and_its_hour_in_two_columns():
    times = pd.date_range("2024-01-01", periods=72, freq="h")
    for hours, first in ((times.hour, 0), (times.hour + 1, 1), (times.strftime("%H:%M"), "00:00")):
        line = laid_out(history(times.normalize(), hour=hours), subtime="hour")
        written = line.clock.written(line.times[line.future])
        assert (written["t"][0], written["hour"][0]) == (np.datetime64("2024-01-04"), first)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "year"}, "--time 'year' --time 't'"),
        ({}, "'t' has no year"),
        ({"time": "year", "subtime": "shop"}, "do not make one time"),
        ({"time": "year", "subtime": "typed"}, "Row 5 of 'typed' is 'Jnue', which is no month"),
        ({"time": "y", "target": ["year"], "every": "day"}, "--every needs dates"),
        ({"time": "y", "target": ["year"], "holidays": "US"}, "--holidays needs dates"),
        ({"time": "year", "subtime": "t", "every": "moon"}, "--every must be hour, day"),
        ({"time": "year", "subtime": "t", "holidays": "Atlantis"}, "no country 'Atlantis'"),
        ({"time": "year", "subtime": "t", "holidays": "US-ZZ"}, "no region 'US-ZZ'"),
    ],
)
def test_times_that_cannot_be_read_are_named(options, message):
    names = spelled(MONTHS, "%B")
    frame = history(names, year=MONTHS.year, shop="a", typed=[*names[:5], "Jnue", *names[6:]])
    with pytest.raises(InputError, match=message):
        laid_out(frame, **options)


# Periods across the top


def across(headers):
    values = np.random.default_rng(0).integers(100, 900, (3, len(headers))).astype(float)
    frame = pd.DataFrame(values, columns=headers)
    frame.insert(0, "item", list("abc"))
    return frame, values


@pytest.mark.parametrize("named", [{"target": [], "time": None}, {}])
@pytest.mark.parametrize(
    "headers",
    [
        *(spelled(MONTHS, form) for form in ("%b-%y", "%Y-%m-%d", "%d/%m/%Y", "%Y%m")),
        spelled(QUARTERS, "Q{q} %Y"),
        spelled(WEEKS, "%G-W%V"),
        [str(year) for year in range(2005, 2021)],
    ],
)
def test_periods_across_the_top_with_totals_and_more_labels(tmp_path, headers, named):
    frame, values = across(headers)
    frame = frame.assign(Total=values.sum(1)).drop(columns=headers[-2:])
    frame.insert(1, "colour", ["red", "red", "blue"])
    frame.loc[3] = ["Total", None, *frame.iloc[:, 2:].sum()]
    line = laid_out(saved(tmp_path, frame, "Sales by item\n\n"), "item", **named)
    target = "y" if not named else "value"
    values[:, -2:] = np.nan
    np.testing.assert_array_equal(line.values(target), values.ravel())
    assert line.where(1, target).startswith("Cell D4")
    if "/" not in headers[0]:
        assert line.label(line.future) == headers[-2:] * 3


def test_a_row_may_start_late_or_end_early_and_yearly_totals_are_no_periods():
    frame, values = across(spelled(MONTHS, "%b %Y"))
    frame.iloc[0, 1:6] = frame.iloc[1, -3:] = np.nan
    frame.insert(13, "2018", values[:, :12].sum(1))
    line = laid_out(frame, "item", horizon=1)
    assert line.lengths.tolist() == [33, 35, 38]
    assert line.label(line.future) == ["Mar 2021", "Dec 2020", "Mar 2021"]


def test_a_total_on_top_is_not_added_in_and_the_target_picks_its_columns():
    frame, values = across([f"Sales {year}" for year in range(2010, 2020)])
    frame.loc[-1] = ["All items", *values.sum(0)]
    frame = frame.sort_index().assign(**{f"Cost {year}": 1 for year in range(2000, 2020)})
    line = laid_out(frame, target=["sales"], combine="sum")
    np.testing.assert_array_equal(line.values("sales")[:-2], values.sum(0))


def test_actuals_beside_a_budget_must_be_chosen():
    frame, values = across([f"{x} {t:%b %Y}" for t in MONTHS for x in ("Actual", "Budget")])
    with pytest.raises(InputError, match="under 'actual' and 'budget'"):
        laid_out(frame, "item", target=[], time=None)
    found = laid_out(frame, "item", target=["Actual"], time=None).values("Actual")
    np.testing.assert_array_equal(found.reshape(3, -1)[:, :-2], values[:, ::2])


def test_zeros_under_the_months_to_come_are_no_values():
    frame, _ = across(spelled(MONTHS, "%b %Y"))
    frame.iloc[:2, -4:] = 0
    assert next_times(frame, series="item")[0] == "Mar 2021"
    frame.iloc[:, -4:] = 0
    assert next_times(frame, series="item")[0] == "Nov 2020"


def test_a_row_that_happens_to_be_the_sum_of_the_others_stays():
    frame, values = across(spelled(MONTHS, "%b %Y"))
    frame.iloc[2, 1:] = values[0] + values[1]
    assert len(laid_out(frame, "item").starts) == 3


def test_years_above_months_and_years_beside_them(tmp_path):
    frame, _ = across(spelled(MONTHS[:18], "%b"))
    years = f",2018{',' * 12}2019{',' * 5}\n"
    assert next_times(saved(tmp_path, frame, years), series="item")[:2] == ["2019 Jul", "2019 Aug"]
    frame, _ = across(spelled(MONTHS[:12], "%b"))
    frame = frame.rename(columns={"item": "year"}).assign(year=[2018, 2019, 2020])
    assert next_times(frame, time="year") == ["2021 Jan", "2021 Feb"]
    with pytest.raises(InputError, match="'Jan' have no year"):
        laid_out(frame)


def test_rows_across_need_a_name_each_or_a_sum():
    frame, values = across(spelled(MONTHS, "%b %Y"))
    frame["colour"] = ["red", "red", "blue"]
    for series in (None, "colour"):
        with pytest.raises(InputError, match="--series 'item', or add them up"):
            laid_out(frame, series)
    np.testing.assert_array_equal(laid_out(frame, combine="sum").values("y")[:-2], values.sum(0))


# Closures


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


# Transactions


def orders(rate, start="2023-01-01", end="2024-02-26", seed=0, dated=False):
    rng, start, end = np.random.default_rng(seed), pd.Timestamp(start), pd.Timestamp(end)
    count = rng.poisson(rate * ((end - start) / pd.Timedelta(days=1)))
    times = pd.DatetimeIndex(start + (end - start) * rng.random(count)).floor("D" if dated else "s")
    return pd.DataFrame({"t": times, "y": rng.normal(50, 40, count).round(2)})  # some are refunds


@pytest.mark.parametrize("dated", [False, True])
@pytest.mark.parametrize("rate", [0.03, 0.1, 0.3, 0.7, 2.5, 40])
def test_transactions_are_not_taken_for_a_series(rate, dated):
    for seed in range(3):
        with pytest.raises(InputError, match="--every day --combine sum"):
            laid_out(orders(rate, seed=seed, dated=dated))


@pytest.mark.parametrize(("every", "rule"), [("day", "D"), ("week", "W-SUN"), ("month", "M")])
@pytest.mark.parametrize("combine", ["sum", "mean", "last"])
def test_periods_are_combined_as_pandas_does(every, rule, combine):
    frame = orders(1.5, "2018-01-01", "2018-12-31 23:59")
    line = laid_out(frame, every=every, combine=combine)
    by_period = frame.sort_values("t").set_index("t")["y"].to_period(rule).groupby(level=0)
    wanted = by_period.agg(combine).resample(rule).asfreq()
    wanted = wanted.fillna(0) if combine == "sum" else wanted
    found = line.frame.set_index("t")["y"][:-2]
    assert len(wanted) - (every == "week") <= len(found) <= len(wanted)
    np.testing.assert_allclose(found, wanted[found.index.to_period(rule)])


@pytest.mark.parametrize(
    ("every", "rate", "start", "end", "first", "following"),
    [
        ("month", 3, "2021-03-17", "2023-05-20", "2021-04", "2023-05"),
        ("month", 3, "2021-03-01", "2023-06-01", "2021-03", "2023-06"),
        ("week", 9, "2023-01-05", "2023-09-07", "2023-01-09", "2023-09-04"),
        ("week", 9, "2023-01-02", "2023-09-04", "2023-01-02", "2023-09-04"),
        ("day", 60, "2023-01-02 15:00", "2023-03-01 11:00", "2023-01-03", "2023-03-01"),
        ("day", 2, "2023-01-02", "2023-03-01", None, None),
    ],
)
def test_an_unfinished_period_is_no_drop(every, rate, start, end, first, following):
    for seed in range(5):
        frame = orders(rate, start, end, seed, dated=every == "week")
        line = laid_out(frame, every=every, combine="sum")
        if first is None:
            assert line.frame["y"].sum() == pytest.approx(frame["y"].sum())
        else:
            assert line.label([0, line.future[0]]) == [first, following]


def test_a_month_that_lacks_only_its_last_day_is_unfinished():
    days = pd.date_range("2021-01-01", "2023-05-30")
    assert next_times(history(days), every="month", combine="sum") == ["2023-05", "2023-06"]
    months = history(spelled(MONTHS, "%b %Y"))
    assert next_times(months, every="quarter", combine="sum") == ["2021 Q1", "2021 Q2"]


def test_summed_series_start_on_their_own_and_end_together():
    parts = {"old": orders(3, end="2023-10-01"), "new": orders(3, "2023-06-20"), "all": orders(3)}
    frame = pd.concat([part.assign(item=name) for name, part in parts.items()], ignore_index=True)
    frame["customer"] = np.arange(len(frame)) % 7
    line = laid_out(frame, "item", horizon=1, every="month", combine="sum")
    assert line.label(line.starts) == ["2023-01", "2023-07", "2023-01"]
    assert line.label(line.future) == ["2024-02"] * 3
    assert line.values("y")[line.origins[0]] == 0
    assert not line.drivers


def test_summed_days_skip_sundays_and_a_mistyped_year_adds_no_zeros():
    frame = orders(1, end="2024-02-25").query("t.dt.day_of_week < 6").reset_index(drop=True)
    line = laid_out(frame, horizon=7, every="day", combine="sum")
    assert set(line.frame["t"].dt.day_of_week) == set(range(6))
    frame.loc[9, "t"] = pd.Timestamp("2032-03-01")
    with pytest.raises(InputError, match="Row 9 of 't'"):
        laid_out(frame, every="day", combine="sum")


DAILY = {"every": "day", "combine": "sum"}


def test_a_few_orders_far_from_the_rest_add_no_zeros():
    frame = orders(20)
    frame.loc[5, "t"] = pd.Timestamp("2022-10-01")
    line = laid_out(frame, **DAILY)
    assert line.label(0) == ["2023-01-01"] and "1, first Row 5 of 't'" in line.notes[0]
    frame.loc[5, "t"] = pd.Timestamp("2024-04-01")
    with pytest.raises(InputError, match="come long after, first Row 5 of 't'"):
        laid_out(frame, **DAILY)


@pytest.mark.parametrize(("end", "following"), [("08:00", "2023-03-01"), ("23:59", "2023-03-02")])
def test_a_cut_day_shows_in_its_count_of_rows_if_they_have_no_times(end, following):
    for seed in range(5):
        frame = orders(200, end=f"2023-03-01 {end}", seed=seed, dated=True)
        assert next_times(frame, **DAILY)[0] == following


def test_a_statement_with_the_newest_row_on_top_gives_each_days_closing_balance():
    frame = history(pd.date_range("2024", periods=20).repeat(3))
    for rows in (frame, frame[::-1]):
        found = laid_out(rows, every="day", combine="last").values("y")[:-2]
        np.testing.assert_array_equal(found, frame["y"][2::3])


def test_names_and_dates_that_are_written_once_hold_for_the_rows_below():
    frame = history(np.tile(MONTHS.repeat(2), 2), shop=np.repeat(["a", "b"], 2 * len(MONTHS)))
    once = frame.assign(**{x: frame[x].mask(frame[x] == frame[x].shift()) for x in ("t", "shop")})
    found, wanted = (laid_out(x, "shop", combine="sum").frame for x in (once, frame))
    pd.testing.assert_frame_equal(found, wanted)


def test_a_name_in_another_letter_case_is_the_same_series_unless_their_times_clash():
    frame = history(MONTHS, shop=["North"] * 30 + ["north"] * 8)
    assert laid_out(frame, "shop").frame["shop"].tolist() == ["North"] * 40
    assert len(laid_out(history(MONTHS.repeat(2), shop=["a", "A"] * 38), "shop").starts) == 2


@pytest.mark.parametrize("options", [{"series": "shop"}, {"combine": "sum"}])
def test_a_total_among_the_series_is_not_counted_twice(options):
    a, b = history(MONTHS, shop="a"), history(MONTHS, shop="b")
    frame = pd.concat([a.assign(shop="All shops", y=2 * a["y"]), a, b])
    assert laid_out(frame, **options).frame["y"].sum() == 2 * a["y"].sum()


def test_a_price_holds_through_the_days_with_no_sale():
    frame = orders(0.5, dated=True).assign(price=lambda x: x["t"].dt.month, till=lambda x: x.index)
    line = laid_out(frame.assign(till=frame["till"] % 3), **DAILY)
    assert line.drivers == ["price"]
    assert line.frame["price"][:-2].notna().all()


def test_options_that_the_rows_cannot_meet_are_refused():
    with pytest.raises(InputError, match="Choose a longer --every"):
        laid_out(history(MONTHS), **DAILY)
    with pytest.raises(InputError, match="To count rows, add a column of 1s"):
        laid_out(orders(3).assign(y="order"), **DAILY)
    with pytest.raises(InputError, match="holds financial periods"):
        laid_out(history(spelled(QUARTERS, "FY%y Q{q}")), holidays="US")


def test_summed_hours_in_utc_move_with_summer_time():
    local = pd.date_range("2023-01-02", "2023-03-31 23:00", freq="bh", tz="Europe/London")
    times = local.tz_convert(None)
    frame = history(times[:-2].repeat(2) + pd.to_timedelta([10, 50] * (len(times) - 2), "min"))
    assert laid_out(frame, every="hour", combine="sum").frame["t"].tolist() == times.tolist()


def test_one_item_with_its_zeros_left_out_is_named():
    days = pd.date_range("2023-01-01", periods=300)
    slow = history(days[np.random.default_rng(0).random(300) < 0.3], item="slow")
    with pytest.raises(InputError, match="Most days of 't' have no row for 'slow'"):
        laid_out(pd.concat([history(days, item="fast"), slow]), "item")


def test_one_of_every_and_combine_asks_for_the_other():
    with pytest.raises(InputError, match="--every week --combine sum"):
        laid_out(orders(3), every="week")
    with pytest.raises(InputError, match="--every hour"):
        laid_out(orders(3), combine="sum")


# Holidays


def test_holidays_are_counted_in_each_step():
    days = pd.date_range("2023-01-02", "2023-12-22")
    line = laid_out(history(days), horizon=7, holidays="de")
    assert line.known == ["holiday"]
    assert line.values("holiday")[line.future].tolist() == [0, 0, 1, 1, 0, 0, 0]
    line = laid_out(history(days), every="month", combine="mean", holidays="DE-BY")
    assert line.values("holiday")[:6].tolist() == [2, 0, 0, 2, 3, 1]
    weeks = history(pd.date_range("2023-01-07", "2023-12-23", freq="7D"), holiday=0)
    line = laid_out(weeks.rename(columns={"t": "week ending"}), time="week ending", holidays="GB")
    assert line.values(line.known[0])[line.future].tolist() == [2, 1]


@pytest.mark.parametrize("options", [{}, DAILY])
def test_a_shop_may_close_on_some_holidays_only(options):
    days = pd.date_range("2022-01-03", "2023-12-22")
    line = laid_out(
        history(days[days.strftime("%m%d") != "1225"]), None, 5, holidays="DE", **options
    )
    assert line.label(line.future[line.is_shut]) == ["2023-12-25"]
    assert line.frame["y"][:-5].isna().sum() == 1


def test_one_shop_may_close_on_sundays_and_a_campsite_in_winter():
    days = pd.date_range("2024-01-01", "2024-03-30")
    frame = pd.concat([history(days, shop="a"), history(days[days.day_of_week < 6], shop="b")])
    line = laid_out(frame, "shop", 7)
    assert line.is_shut.tolist() == [False] * 7 + [True] + [False] * 6
    months = pd.date_range("2015", "2022-12", freq="MS")
    line = laid_out(history(months[months.month.isin(range(4, 11))]), horizon=7)
    assert line.label(line.future[~line.is_shut]) == ["2023-04-01", "2023-05-01"]

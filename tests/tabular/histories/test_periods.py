"""Periods as people spell them, in one column or two."""

import numpy as np
import pandas as pd
import pytest

from rspn import InputError
from tests.tabular.histories.support import (
    MONTHS,
    QUARTERS,
    WEEKS,
    history,
    laid_out,
    next_times,
    saved,
    spelled,
)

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

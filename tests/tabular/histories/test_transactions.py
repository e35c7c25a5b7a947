"""Lists of transactions, combined into periods."""

import numpy as np
import pandas as pd
import pytest

from rspn import InputError
from tests.tabular.histories.support import (
    DAILY,
    MONTHS,
    QUARTERS,
    history,
    laid_out,
    next_times,
    spelled,
)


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

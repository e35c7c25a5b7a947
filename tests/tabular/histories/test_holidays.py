"""Holidays, and closures that differ by day or by series."""

import pandas as pd
import pytest

from tests.tabular.histories.support import (
    DAILY,
    history,
    laid_out,
)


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

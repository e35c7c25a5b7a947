"""Periods across the top."""

import numpy as np
import pandas as pd
import pytest

from rspn import InputError
from tests.tabular.histories.support import (
    MONTHS,
    QUARTERS,
    WEEKS,
    laid_out,
    next_times,
    saved,
    spelled,
)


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

"""Plain histories: their steps, gaps and series."""

import numpy as np
import pandas as pd
import pytest

from rspn import InputError
from tests.tabular.histories.support import laid_out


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

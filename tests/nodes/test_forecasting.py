"""The smoothers beside the textbook's recursions, written out in plain Python."""

import numpy as np
import pytest
import torch

from rspn import Graph
from rspn.nodes.forecasting import Seasons, Smoothing
from rspn.nodes.forecasting.seasons import Reading
from rspn.nodes.forecasting.smoothing import Rates


def signals(y, season=1, rates=None):
    graph, smoothing = Graph(x=4), Smoothing()
    smoothing.logits.data = torch.tensor(rates or Rates()).logit(1e-12)
    graph.add("seasons", Seasons(season), "x")
    graph.add("smoothing", smoothing, "seasons.reading")
    net = graph.build(["seasons.reading", "seasons.slow", "smoothing.summary"], "eager").double()
    x = np.column_stack([np.nan_to_num(y), np.isnan(y), np.ones((len(y), 2))])
    with torch.no_grad():
        return {name: signal[0] for name, signal in net(torch.from_numpy(x)[None])[0].items()}


def test_the_damped_trend_tends_to_holts():
    """It discounts the nth error by 1 / n, since the first errors are mostly the level's."""
    y = 50 + np.random.default_rng(0).uniform(-1, 1.5, 150).cumsum()
    level, trend = y[0], 0.0
    for value in y[1:]:
        error = value - level - 0.9 * trend
        level, trend = level + 0.9 * trend + 0.6 * error, 0.9 * trend + 0.6 * 0.3 * error
    rates = Rates(level=0.6, trend=0.3, damping=0.9, drift=0.0, theta=0.0, intermittent=0.0)
    summary = signals(y, rates=rates)["smoothing.summary"][-1]
    assert summary[[0, 2]].tolist() == pytest.approx([level, trend], abs=0.003)


def test_a_season_on_a_line_is_found_exactly_and_a_blank_is_filled_from_it():
    season = np.array([3.0, -1, -4, 2])
    y = 20 + 0.5 * np.arange(41) + np.tile(season, 11)[:41]
    found = signals(np.where(np.arange(41) == 40, np.nan, y), 4)
    np.testing.assert_allclose(found["seasons.slow"][-1], season, atol=1e-6)
    last = Reading.of(found["seasons.reading"][-1])
    assert last.value.item() == pytest.approx(y[-1])
    assert last.slope.item() == pytest.approx(0.5, abs=0.02)


def test_the_drop_after_the_first_december_is_no_outlier():
    y = np.tile([70.0, 71, 73, 72, 74, 73, 75, 74, 76, 78, 81, 94], 2)
    assert not Reading.of(signals(y, 12)["seasons.reading"]).excess.any()

import numpy as np
import pytest
import torch

import rspn
from databots import Watcher
from databots.watching import predictor, predictor_graph
from databots.watching.seasons import Seasons
from databots.watching.series import Series
from tests.cells.programs import close_to, columns_of, recalculated
from tests.databots.watching.support import waves


def inputs_for(values):
    value = torch.as_tensor(values).double().reshape(len(values), -1, 1)
    seasons = value.new_zeros(*value.shape, 3)
    return {"value": value, "trust": torch.ones_like(value), "seasons": seasons}


def late_error(values):
    series = Series(["x"], values[:32, None], 0)
    _, forecasts = series.examine(values[:, None], np.ones(len(values)))
    return np.abs(forecasts[:, 0] - values)[-1000:].mean(), series.predictor.sweeps


def test_sweeps_teach_the_memory_what_no_linear_forecast_knows(monkeypatch):
    values = np.full(8000, 0.3)
    for now in range(1, len(values)):
        values[now] = 1 - 1.9 * abs(values[now - 1] - 0.5) - 0.02
    past = np.c_[np.lib.stride_tricks.sliding_window_view(values[:-1], 8), np.ones(7992)]
    linear = np.abs(past @ np.linalg.lstsq(past, values[8:])[0] - values[8:]).mean()
    trained, _ = late_error(values)
    monkeypatch.setattr(predictor, "_LEARNING_RATE", 0.0)
    untrained, _ = late_error(values)
    assert trained < 0.8 * min(untrained, linear)


def test_the_gate_skips_blocks_that_hold_nothing_new():
    error, sweeps = late_error(waves(8192).load.to_numpy())
    assert error < 1.1 * np.sqrt(2 / np.pi)  # the noise alone
    assert 0 < sweeps < 56 / 2


def test_seasons_give_the_median_of_earlier_days():
    seasons, times = Seasons(1, day=24), np.arange(96.0)
    departures = (times % 24)[:, None].copy()
    departures[53] = 1000
    seasons.learn(times, departures, 96)
    assert seasons.usual(times[:24] + 96)[:, 0, 1].tolist() == list(range(24))


def test_a_period_that_was_guessed_early_is_corrected():
    seasons, times = Seasons(1, day=0), np.arange(2048.0)
    departures = np.sin(2 * np.pi * times / 251)[:, None]
    for stop in range(256, 2049, 256):
        seasons.learn(times[stop - 256 : stop], departures[stop - 256 : stop], stop)
    ahead = times[:251] + 2048
    assert seasons.usual(ahead)[:, 0, 0] == pytest.approx(np.sin(2 * np.pi * ahead / 251), abs=1e-6)


@pytest.mark.parametrize(
    ("method", "budget"),
    [("bptt", {"steps": 5, "learning_rate": 0.01}), ("evolution", {"steps": 30, "spread": 0.1})],
)
def test_the_graph_trains_like_any_other(method, budget, tmp_path):
    net = predictor_graph(1).build(["near.expected"], engine="eager").double()
    data = inputs_for(np.sin(np.arange(8)[:, None] + np.arange(10) / 2))

    def error(net):
        return (net(**data)[0]["near.expected"] - data["value"]).square().mean().item()

    before = error(net)
    run = rspn.train(net, (data, data["value"]), out=tmp_path / "run", method=method, **budget)
    assert error(run.net) < 0.9 * before


def test_a_watchers_net_saves_and_exports(tmp_path):
    watcher = Watcher()
    watcher.feed(waves(300))
    rspn.save(watcher.net, tmp_path / "run")
    data = inputs_for(waves(12, seed=1).load.to_numpy()[None].copy())
    book = tmp_path / "net.xlsx"
    rspn.export(rspn.load(tmp_path / "run"), book, data={n: v[0] for n, v in data.items()}, rows=12)
    expected = watcher.net(**data)[0]["near.expected"][0, :, 0].tolist()
    for copies in recalculated({"net": book}).values():
        assert columns_of(copies["net"])["predicted_near.expected"][:12] == close_to(expected, 1e-7)

import itertools

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from databots import Watcher
from rspn import InputError
from tests.databots.watching.support import places, waves


def test_a_spike_is_one_alert_that_names_its_cell_and_the_true_value():
    frame, before = waves(spikes=[400, 420, 600]), torch.get_rng_state()
    alerts = Watcher().feed(frame)
    assert places(alerts) == [400, 420, 600]
    (cell,) = alerts[0].cells
    assert (alerts[0].time, cell.cell, cell.value) == (frame.when[400], "B402", frame.load[400])
    assert cell.expected == pytest.approx(50 + 10 * np.sin(2 * np.pi * 400 / 24), abs=2)
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize(
    "change",
    [
        lambda load: load + 15 * (load.index >= 900),
        lambda load: load + 15 * load.index.isin(range(900, 940)),
        lambda load: load.where(~load.index.isin(range(900, 924)), load.clip(upper=48)),
        lambda load: load.where(~load.index.isin(range(900, 980)), load[900]),
        lambda load: load.where(load.index != 900, 1e30),
    ],
    ids=["new level", "plateau", "missing peak", "stuck", "wild value"],
)
def test_an_event_is_one_alert_and_the_watcher_recovers(change):
    frame = waves(2000, spikes=[1800])
    first, last = places(Watcher().feed(frame.assign(load=change(frame.load))))
    assert 900 <= first < 924
    assert last == 1800


def test_spikes_that_keep_coming_alert_a_dozen_times_and_then_are_ordinary():
    spikes = list(range(500, 2500, 100))
    found = places(Watcher().feed(waves(2500, spikes)))
    assert found[:12] == spikes[:12]
    assert len(found) < 15


def test_a_wild_value_alerts_as_soon_as_the_columns_are_known():
    frame = waves(60)
    frame.loc[40, "load"] *= 100
    assert places(Watcher().feed(frame)) == [40]


def test_a_lesser_spike_still_alerts_when_it_comes_again():
    frame, spikes = waves(3000), list(range(700, 3000, 250))
    frame.loc[spikes, "load"] += 14
    assert places(Watcher().feed(frame)) == spikes


def test_drift_gaps_and_repeated_times_are_no_events():
    frame = waves(1500, spikes=[1400])
    frame["load"] += np.arange(1500) / 50
    frame = pd.concat([frame[:600], frame[659:900], frame[899:]])
    assert [alert.time for alert in Watcher().feed(frame)] == [waves(1500).when[1400]]


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e7)])
def test_units_do_not_matter(scale, offset):
    frame = waves(spikes=[500])
    assert places(Watcher().feed(frame.assign(load=frame.load * scale + offset))) == [500]


def test_a_flat_stream_without_times_alerts_when_it_moves():
    values = np.zeros(600)
    values[400] = 0.01
    assert places(Watcher().feed(pd.DataFrame({"errors": values}))) == [400]


def test_bad_cells_alert_once_a_run():
    frame = waves().astype(object)
    frame.loc[200:210, "load"] = "ERR"
    frame.loc[[300, 350], "load"] = None
    frame.loc[400, "when"] = "soon"
    frame.loc[500, "load"] = np.inf
    alerts = Watcher().feed(frame)
    assert [(alert.row - 2, alert.reason, alert.cells[0].value) for alert in alerts] == [
        (200, "load is not a number", "ERR"),
        (300, "load is blank", None),
        (400, "when is not a time", "soon"),
        (500, "load is not a number", "inf"),
    ]


@pytest.fixture(scope="module")
def unbroken():
    frame, watcher = waves(spikes=[350, 640]), Watcher()
    frame.loc[[10, 450], "load"] = np.nan
    return frame, watcher, watcher.feed(frame)


@settings(max_examples=4)
@given(cuts=st.lists(st.integers(0, 700), max_size=12), saved_at=st.integers(0, 700))
def test_neither_chunks_nor_a_restart_change_an_alert(tmp_path_factory, unbroken, cuts, saved_at):
    frame, whole, expected = unbroken
    watcher, alerts, folder = Watcher(), [], tmp_path_factory.mktemp("state")
    edges = sorted({0, 700, saved_at, *cuts})
    for start, stop in itertools.pairwise(edges):
        if start == saved_at:
            watcher.save(folder)
            watcher = Watcher.load(folder)
        alerts += watcher.feed(frame[start:stop])
    assert alerts == expected != []
    torch.testing.assert_close(watcher.net.state_dict(), whole.net.state_dict(), rtol=0, atol=0)


def test_a_long_calm_stream_keeps_its_size_and_resumes_within_a_long_block(tmp_path):
    watcher, frame, sizes = Watcher(), waves(19_000, spikes=[18_000]), []
    for part in frame[:1024], frame[1024:16_384]:
        watcher.feed(part)
        watcher.save(tmp_path)
        sizes.append((tmp_path / "watch.safetensors").stat().st_size)
    assert sizes[1] < sizes[0] + 200
    watcher.feed(frame[16_384:17_000])
    watcher.save(tmp_path)
    alerts = watcher.feed(frame[17_000:])
    assert places(alerts) == [18_000]
    assert Watcher.load(tmp_path).feed(frame[17_000:]) == alerts


def test_several_columns_name_the_right_one():
    random, frame = np.random.default_rng(1), waves(1500)
    frame["other"] = random.normal(100, 10, 1500)
    frame["total"] = frame.load + frame.other
    frame["id"], frame["host"] = range(1500), "a"
    frame.loc[800, ["load", "total"]] += 25
    frame.loc[1200, "total"] += 15  # ordinary for its column, but not the sum
    spike, broken = Watcher().feed(frame)
    assert (spike.row, [cell.column for cell in spike.cells]) == (802, ["load"])
    assert broken.row == 1202
    expected = {cell.column: cell.expected for cell in broken.cells}
    assert expected["total"] == pytest.approx(frame.total[1200] - 15, abs=1)


def test_noisy_drifting_columns_without_times_are_a_series():
    values = np.random.default_rng(0).normal(size=(1000, 3)) + np.arange(1000)[:, None] / 100
    values[800, 1] += 20
    (alert,) = Watcher().feed(pd.DataFrame(values, columns=["a", "b", "c"]))
    assert alert.cells[0].cell == "B802"


@pytest.mark.parametrize(("apart", "is_series"), [(0, True), (100, False)])
def test_a_label_that_tells_series_apart_has_its_rows_judged_singly(apart, is_series):
    frame, sensor = waves(40), np.random.default_rng(0).integers(3, size=40)
    watcher = Watcher()
    watcher.feed(
        frame.assign(sensor=np.take(list("ABC"), sensor), load=frame.load + apart * sensor)
    )
    assert (watcher.net is not None) == is_series


def test_rows_that_are_no_time_series_go_to_the_detector(tmp_path):
    random = np.random.default_rng(0)
    item = random.choice(["nut", "bolt", "gear"], 500)
    count = random.integers(1, 50, 500)
    price = pd.Series(item).map({"nut": 1, "bolt": 3, "gear": 20}) * count
    frame = pd.DataFrame(
        {"item": item, "count": count, "price": price * random.normal(1, 0.02, 500)}
    )
    frame.loc[450, "price"] *= 100
    watcher = Watcher()
    alerts = watcher.feed(frame[:420])
    watcher.save(tmp_path)
    alerts += Watcher.load(tmp_path).feed(frame[420:])
    assert watcher.net is None
    assert {alert.row: alert.cells[0].cell for alert in alerts}[452] == "C452"
    assert len(alerts) <= 5


def test_options_name_the_time_and_leave_columns_out():
    frame = waves(spikes=[500]).assign(when=np.arange(700) * 2.5, junk=waves(spikes=[300]).load)
    (alert,) = Watcher(time="WHEN", ignore=["junk"]).feed(frame)
    assert (alert.row, alert.time) == (502, "1250")
    with pytest.raises(InputError, match="no column 'nope'"):
        Watcher(time="nope").feed(frame)


@pytest.mark.parametrize("count", [25, 150])
@pytest.mark.parametrize("is_series", [True, False])
def test_the_first_rows_are_judged_once_there_is_something_to_judge_by(is_series, count):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"load": random.normal(50, 2, count)})
    if not is_series:
        frame["shop"] = random.choice(["north", "south"], count)
    frame.loc[20, "load"] *= 100
    watcher = Watcher()
    alerts = watcher.feed(frame[:50])
    watcher = Watcher.restored(watcher.snapshot())
    [alert] = alerts + watcher.feed(frame[50:]) + watcher.finish()
    assert alert.cells[0].cell == "A22" and alert.cells[0].expected == pytest.approx(50, abs=5)

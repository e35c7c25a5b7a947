from concurrent.futures import ProcessPoolExecutor
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import torch

import databots
import rspn.training
from benchmarks.kills import processes


def orders():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"part": random.choice(["bolt", "gear"], 200)})
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(300, size=200), "D")
    frame["units"] = random.integers(1, 90, 200).astype(float)
    frame["total"] = frame.units * np.where(frame.part == "bolt", 2, 14)
    frame.loc[7, "total"] *= 100
    frame.loc[9, "units"] = None
    return frame


def scan_on_far_device():
    from tests.training import far_device

    device = far_device.set_up()
    with mock.patch.object(rspn.training, "choose_device", lambda *_: device):
        return databots.scan(orders(), device="cuda").rows, far_device.Far.operations


def assert_as_on_the_cpu(rows):
    assert rows.flagged[7]
    pd.testing.assert_frame_equal(rows, databots.scan(orders(), device="cpu").rows, atol=1e-3)


@pytest.mark.slow
def test_another_device_gives_the_cpus_scores():
    with ProcessPoolExecutor(1, processes()) as pool:
        rows, operations = pool.submit(scan_on_far_device).result()
    assert operations > 100
    assert_as_on_the_cpu(rows)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_a_gpu_gives_the_cpus_scores():
    assert_as_on_the_cpu(databots.scan(orders(), device="cuda").rows)


def test_a_device_that_is_not_there_is_refused_before_reading():
    with pytest.raises(rspn.InputError, match="cuda:99"):
        databots.scan("no such file.csv", device="cuda:99")

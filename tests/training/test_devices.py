from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import mock

import pytest
import torch

import rspn
from benchmarks.kills import processes
from rspn.cli import main
from rspn.nodes import LSTM, Dense
from rspn.training import choose_device, placed, trainer
from tests.training import jobs

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")

EXACT = [
    jobs.unequal_lengths,
    jobs.both_methods,
    jobs.structure,
    jobs.grown_and_pruned,
    jobs.episodes,
    jobs.language,
]
ALL = [*EXACT, jobs.loss_of_the_whole_batch, jobs.noise_and_replay, jobs.text, jobs.table]
SINGLE = [jobs.labels_in_float32, jobs.growth_in_float32, jobs.episodes_in_float32]


def net_of(node, width=8):
    graph = rspn.Graph(x=width)
    graph.add("y", node, "x")
    return graph.build()


@pytest.fixture
def two_gpus(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    ones = torch.ones
    monkeypatch.setattr(torch, "ones", lambda *sizes, device=None, **rest: ones(*sizes, **rest))


@pytest.fixture(scope="module")
def far(tmp_path_factory):
    with ProcessPoolExecutor(1, processes()) as pool:
        return pool.submit(jobs.on_far_device, tmp_path_factory.mktemp("far"), ALL, SINGLE).result()


@pytest.mark.parametrize("job", ALL)
@pytest.mark.slow
def test_another_device_gives_the_cpus_result_and_a_run_that_loads(far, job):
    jobs.assert_same(jobs.alone(job), far[job])
    assert far[job]["operations"] > 500
    assert far[job]["saved"] == far[job]["metrics"]


@pytest.mark.parametrize("job", SINGLE)
@pytest.mark.slow
def test_a_device_without_float64_trains_a_float32_network(far, job):
    jobs.assert_same(jobs.alone(job), far[job], tolerance=1e-3)
    assert far[job]["operations"] > 500


def test_auto_takes_a_gpu_only_for_much_work_at_once(two_gpus):
    small, large, flat = net_of(LSTM(32)), net_of(LSTM(256)), net_of(Dense(512), 512)
    assert choose_device("auto", small, 128, 10_000).type == "cpu"
    assert choose_device("auto", large, 1, 10_000).type == "cpu"
    assert choose_device("auto", large, 128, 10).type == "cuda"
    assert choose_device("auto", flat, 8, 1).type == "cpu"
    assert choose_device("auto", flat, 8, 100).type == "cuda"
    assert choose_device("cpu", large, 128).type == "cpu"
    assert choose_device("auto", large.double(), 128).type == "cpu"
    assert choose_device("auto", small.to("meta")).type == "meta"


def test_a_gpu_that_pytorch_has_no_code_for_is_not_used(two_gpus, monkeypatch, caplog):
    large = net_of(LSTM(256))
    error = RuntimeError("CUDA error: no kernel image is available\nFor debugging consider...")
    monkeypatch.setattr(torch, "ones", mock.Mock(side_effect=error))
    assert choose_device("auto", large, 128, 10).type == "cpu"
    cause = "This PyTorch cannot use cuda:0: CUDA error: no kernel image is available."
    assert caplog.messages == [f"{cause} Running on the CPU."]
    with pytest.raises(rspn.InputError, match=f"{cause} Use device=auto"):
        choose_device("cuda")


def test_each_process_of_a_machine_takes_a_gpu_of_its_own(two_gpus, monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "3")
    assert [choose_device(asked).index for asked in ("cuda", "cuda:0")] == [1, 0]
    with pytest.raises(rspn.InputError, match="last GPU here is cuda:1"):
        choose_device("cuda:2")


@pytest.mark.parametrize("device", ["cuda", "cuda:1", "gpu", "0"])
@pytest.mark.parametrize("command", ["train experiment=majority", "fit t.csv --target y"])
def test_a_device_that_is_not_there_is_refused_before_any_work(
    command, device, monkeypatch, capsys
):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    Path("t.csv").write_text("x,y\n1,2\n2,3\n3,5\n")
    with pytest.raises(SystemExit, match="2"):
        main([*command.split(), f"device={device}"])
    (message,) = capsys.readouterr().err.splitlines()
    assert ("needs a GPU" if "cuda" in device else "auto, cpu, cuda or cuda:N") in message
    assert not Path("runs").exists()


def test_a_run_may_be_resumed_on_another_device():
    whole = jobs.train("whole", jobs.net_with())
    jobs.train("run", jobs.net_with(), steps=3, device=torch.device("cpu"))
    assert jobs.train("run", jobs.net_with(), resume=True).metrics == whole.metrics


@needs_gpu
@pytest.mark.parametrize("job", ALL)
def test_a_gpu_gives_the_cpus_result(job, tmp_path, monkeypatch):
    on_cpu, results = jobs.alone(job), []
    monkeypatch.setattr(trainer, "choose_device", lambda *_: choose_device("cuda"))
    for name in "ab":
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        results.append(jobs.outcome(job))
    jobs.assert_same(*results, tolerance=1e-5)  # its random numbers are its own, but seeded
    if job in EXACT:
        jobs.assert_same(on_cpu, results[0], tolerance=1e-6)


@needs_gpu
def test_a_full_gpu_is_one_message_and_the_net_comes_back():
    net = net_of(Dense(1))
    with pytest.raises(MemoryError, match="device=cpu"), placed(net, choose_device("cuda")):
        torch.empty(2**40, device=net.device)
    assert net.device.type == "cpu"

"""A full disk, Ctrl-C and a second writer, at each change that a command makes to a file."""

import errno
import itertools
import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch

import rspn
from benchmarks import kills
from rspn.files import DRAFTS, atomic_file, write_bytes
from rspn.runs.folder import drafting
from rspn.training import compose, train_task
from rspn.training.config import build_task
from tests.runs.nets import same_weights, stack_net

reactions = []


@pytest.fixture(scope="module", autouse=True)
def _listening():
    kills.on_change(lambda event: [react(event) for react in reactions])


@pytest.fixture(autouse=True)
def quick_sync(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda file: None)


@contextmanager
def reacting(react):
    reactions.append(react)
    try:
        yield
    finally:
        reactions.clear()


def full_from(number):
    """From this new file or folder on, there is no room for another."""
    numbers = itertools.count()

    def react(event):
        if event in ("open", "os.mkdir") and next(numbers) >= number:
            raise OSError(errno.ENOSPC, "No space left on device")

    return reacting(react)


def ctrl_c_at(number):
    numbers = itertools.count()

    def react(event):
        if next(numbers) == number:
            raise KeyboardInterrupt

    return reacting(react)


@contextmanager
def files_end_at(size):
    """The system itself refuses to write past `size` bytes, as a full disk does in mid-file."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("fault", [full_from, ctrl_c_at, lambda n: files_end_at(600 * n)])
def test_training_over_an_old_run_leaves_it_whole_and_can_be_resumed(fault):
    brief = ["trainer.steps=2", "trainer.validate_every=1", "trainer.checkpoint_seconds=0"]
    config = compose(["experiment=majority", *brief])

    def train(out, resume=False):
        return train_task(build_task(config), config | {"resume": resume}, out, overwrite=True)

    old, new = rspn.save(stack_net(), "old").net, train("new").net
    for number in itertools.count(0, 2 if fault is ctrl_c_at else 1):
        shutil.copytree("old", out := f"run{number}")
        try:
            with fault(number):
                train(out)
            break
        except (OSError, KeyboardInterrupt) as error:
            assert isinstance(error, KeyboardInterrupt) or error.filename == out
        assert any(same_weights(rspn.load(out).net, net) for net in (old, new))
        if number % 4 == 0:
            assert same_weights(train(out, resume=True).net, new)
            assert not [*Path(out).rglob(DRAFTS), *Path(out).glob("*finished")]
    assert number > 5


@pytest.mark.parametrize(
    ("fault", "numbers", "message"),
    [
        (full_from, range(0, 24, 3), "Error: book.xlsx: No space left on device."),
        (ctrl_c_at, range(1, 40, 6), "Interrupted."),
        (files_end_at, (0, 500, 3000), "Error: book.xlsx: File too large."),
    ],
)
def test_an_export_that_fails_leaves_nothing_behind(command, monkeypatch, fault, numbers, message):
    kills.prepare(Path())
    Path("book.xlsx").write_text("earlier")
    Path("temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(Path("temp").absolute()))
    before = sorted(Path().rglob("*"))
    for number in numbers:
        with fault(number):
            assert command("export old book.xlsx --rows 3 --overwrite") == (1, message)
        assert Path("book.xlsx").read_text() == "earlier"
        assert sorted(Path().rglob("*")) == before


@pytest.mark.parametrize("number", range(1, 5))
def test_a_new_folder_that_got_nothing_does_not_block_the_next_try(number):
    net = stack_net()
    with pytest.raises(OSError, match="No space"), full_from(number):
        rspn.save(net, "run")
    rspn.save(net, "run")


def test_a_kernel_runs_though_its_cache_is_full(monkeypatch, tmp_path):
    monkeypatch.setenv("RSPN_CACHE", str(tmp_path / "cache"))
    graph = rspn.Graph(x=13)
    graph.add("y", rspn.nodes.RNN(1), "x")
    net, x = graph.build(engine="fused"), torch.randn(1, 2, 13)
    with torch.no_grad(), files_end_at(100):
        fused = net(x)[0]["y"]
    net.engine = "eager"
    torch.testing.assert_close(fused, net(x)[0]["y"])
    assert not list(tmp_path.glob("cache/*"))


def test_of_two_writers_of_one_file_the_first_is_told():
    with pytest.raises(rspn.InputError, match="Another process"), atomic_file("out.csv") as first:
        first.write_text("first")
        write_bytes("other.csv", b"")
        assert first.exists()
        write_bytes("out.csv", b"second")
    assert Path("out.csv").read_text() == "second"
    assert not list(Path().glob(DRAFTS))


def test_a_replaced_file_keeps_its_permissions():
    (file := Path("out.csv")).touch(0o600)
    mode = file.stat().st_mode
    write_bytes(file, b"new")
    assert file.stat().st_mode == mode


def test_two_runs_that_both_find_a_folder_free_do_not_share_it():
    def other_run(event):
        if event == "os.mkdir":
            reactions.clear()
            rspn.save(theirs, "run")

    theirs = stack_net()
    with pytest.raises(rspn.InputError, match="in use"), reacting(other_run):
        rspn.save(stack_net(), "run")
    assert same_weights(rspn.load("run").net, theirs)


@pytest.mark.parametrize("job", ["BPTT", "fit"])
def test_a_run_in_progress_is_not_resumed_by_a_second(command, job):
    kills.prepare(Path())
    with drafting("run", overwrite=False) as draft:
        status, message = command(kills.JOBS[job] + " resume=true")
        assert draft.exists()
    assert (status, "in use" in message) == (2, True)

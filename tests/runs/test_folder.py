import itertools
from pathlib import Path

import pytest
import torch

import rspn
from rspn.runs.folder import drafting
from tests.runs.nets import contents, same_weights, stack_net


def test_a_run_is_replaced_only_when_asked(tmp_path):
    old, new, run = stack_net(), stack_net(), tmp_path / "run"
    rspn.save(old, run)
    (run / "notes.txt").write_text("mine")
    with pytest.raises(rspn.InputError, match="already exists"):
        rspn.save(new, run)
    assert same_weights(rspn.load(run).net, old)
    rspn.save(new, run, overwrite=True)
    assert same_weights(rspn.load(run).net, new)
    assert (run / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("again", ["train", "resume", "save"])
def test_replacing_a_run_removes_only_what_a_run_wrote(tmp_path, again):
    run, x = tmp_path / "run", torch.randn(20, 1, 2)
    graph = rspn.Graph(x=2)
    graph.add("y", rspn.nodes.Dense(2), "x")
    net = graph.build(engine="eager")
    rspn.train(net, (x, x), out=run, steps=2)
    earlier = list(run.glob("history/events.*"))
    mine = ["history/notes.txt", "history/plots/loss.png", "history/events.out.tfevents.1.laptop"]
    for name in [*mine, "unfinished/history/notes.txt"]:
        (run / name).parent.mkdir(parents=True, exist_ok=True)
        (run / name).write_text(name)
    if again == "save":
        rspn.save(net, run, overwrite=True)
    else:
        rspn.train(net, (x, x), out=run, steps=2, overwrite=True, resume=again == "resume")
    assert [(run / name).read_text() for name in mine] == mine
    [moved] = run.glob("history/notes-*.txt")
    assert moved.read_text() == "unfinished/history/notes.txt"
    assert [file.exists() for file in earlier] == [again == "resume"]


@pytest.mark.parametrize("target", [".", "metrics.json"])
def test_anything_but_a_run_is_never_replaced(tmp_path, target):
    (tmp_path / "metrics.json").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(rspn.InputError, match="not a run"):
        rspn.save(stack_net(), tmp_path / target, overwrite=True)
    assert contents(tmp_path) == before


def test_a_folder_in_use_is_refused(tmp_path):
    with drafting(tmp_path / "run", overwrite=False) as draft:
        with pytest.raises(rspn.InputError, match="in use"):
            rspn.save(stack_net(), tmp_path / "run", overwrite=True)
        assert draft.exists()


def test_a_failure_at_any_rename_leaves_one_whole_run(tmp_path, monkeypatch):
    nets, seen = [stack_net(), stack_net()], set()
    for failing in range(12):
        run, calls = tmp_path / str(failing), itertools.count()
        rspn.save(nets[0], run, metrics={"net": 0})

        def flaky(move, calls=calls, failing=failing):
            def moved(source, target):
                if next(calls) == failing:
                    raise OSError("No space left on device")
                return move(source, target)

            return moved

        with monkeypatch.context() as patch:
            patch.setattr(Path, "rename", flaky(Path.rename))
            patch.setattr(Path, "replace", flaky(Path.replace))
            try:
                rspn.save(nets[1], run, metrics={"net": 1}, overwrite=True)
            except OSError:
                seen.add(rspn.load(run).metrics["net"])
        opened = rspn.load(run)
        assert same_weights(opened.net, nets[opened.metrics["net"]])
        rspn.save(nets[0], run, overwrite=True)
        assert same_weights(rspn.load(run).net, nets[0])
    assert seen == {0, 1}

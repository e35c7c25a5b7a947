import contextlib
import copy
import itertools
import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.nn import functional
from torch.utils.data import DataLoader, TensorDataset

import rspn
from rspn.engine import runner
from rspn.nodes import Dense
from rspn.training import Batch
from rspn.training.config import compose, defaults, shareable
from rspn.training.monitoring import monitor
from tests.runs.nets import contents, same_weights, stack_net

QUICK = {"steps": 12, "validate_every": 3, "batch_size": 8, "checkpoint_seconds": 0}


@pytest.fixture
def data():
    x = torch.randn(20, 3, 3)
    return x, x[:, 0, :2]


def noisy_loss(stop_at=None):
    """Draws from the global generator, and can be interrupted at a training step."""
    steps = itertools.count(1)

    def loss(prediction, target):
        if torch.is_grad_enabled() and next(steps) == stop_at:
            raise KeyboardInterrupt
        return functional.mse_loss(prediction, target + 0.01 * torch.randn_like(target))

    return loss


class Scripted(rspn.Task):
    """Pulls the output towards 5. `judge(net)` gives the validation score."""

    def __init__(self, net, judge=lambda net: 0.0, spoiled=()):
        self.net, self.judge, self.spoiled, self.steps = net, judge, spoiled, 0

    def sample(self, size):
        return Batch({"x": torch.ones(1, 2, 3)}, None)

    def loss(self, outputs, batch):
        if not torch.is_grad_enabled():
            return torch.tensor(1.0)
        self.steps += 1
        return (outputs["y"] - 5).square().mean() * (torch.nan if self.steps in self.spoiled else 1)

    def scores(self, outputs, batch):
        return {"score": self.judge(self.net)}


def bias(net):
    return net["y"].linear.bias[0].item()


def test_a_seed_reproduces_a_run_and_spares_the_callers_generator(data):
    start, state = stack_net(), torch.get_rng_state()
    nets = [
        rspn.train(copy.deepcopy(start), data, loss=noisy_loss(), seed=seed, **QUICK).net
        for seed in (0, 0, 1)
    ]
    assert same_weights(nets[0], nets[1])
    assert not same_weights(nets[0], nets[2])
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("stop_at", [2, 8, 17])
@pytest.mark.parametrize("wrap", [lambda d: d, lambda d: DataLoader(TensorDataset(*d), 8, True)])
def test_a_resumed_run_ends_like_an_unbroken_one(data, wrap, stop_at):
    start, options = stack_net(), QUICK | {"restarts": 1, "final_rate": 0.1, "harden": [3, 9]}

    def trained(out, stop_at=None, resume=False):
        net, loss = copy.deepcopy(start), noisy_loss(stop_at)
        return rspn.train(net, wrap(data), loss=loss, out=out, resume=resume, **options)

    whole = trained("whole")
    with pytest.raises(KeyboardInterrupt):
        trained("broken", stop_at)
    # Stopping again would show that the steps before the checkpoint were repeated.
    resumed = trained("broken", 25 - (stop_at - 1) // 3 * 3, resume=True)
    assert same_weights(whole.net, rspn.load("broken").net)
    assert whole.metrics == resumed.metrics
    checkpoints = [Path(run, "history/checkpoint.safetensors") for run in ("whole", "broken")]
    torch.testing.assert_close(*map(load_file, checkpoints), rtol=0, atol=0)


def test_tensorboards_steps_run_forwards_after_a_resume(data):
    start, options = stack_net(), QUICK | {"checkpoint_seconds": 1000}

    def logged(out):
        events = EventAccumulator(f"{out}/history", purge_orphaned_data=False).Reload()
        return {t: [(e.step, e.value) for e in events.Scalars(t)] for t in events.Tags()["scalars"]}

    rspn.train(copy.deepcopy(start), data, loss=noisy_loss(), out="whole", **options)
    with pytest.raises(KeyboardInterrupt):  # two validations after its only checkpoint
        rspn.train(copy.deepcopy(start), data, loss=noisy_loss(11), out="broken", **options)
    (events,) = Path("broken").rglob("events.*")
    events.write_bytes(events.read_bytes()[:-3])  # as a kill may leave it
    rspn.train(start, data, loss=noisy_loss(), out="broken", resume=True, **options)
    assert [step for step, _ in logged("broken")["validation/loss"]] == [0, 3, 6, 9, 12]
    assert logged("broken") == logged("whole")


def test_training_imports_neither_hydra_nor_matplotlib_nor_pytorchs_compiler():
    script = """if True:
        import sys, torch, rspn
        from tests.runs.nets import stack_net
        x, scheduler = torch.ones(4, 3, 3), {"type": "StepLR", "step_size": 1}
        rspn.train(stack_net(), (x, x[..., :2]), steps=2, scheduler=scheduler, out="run")
        print(*sys.modules.keys() & {"hydra", "matplotlib", "torch._dynamo", "pandas"})
    """
    root = {"PYTHONPATH": str(Path(__file__).parents[2])}
    assert not subprocess.check_output(
        [sys.executable, "-c", script], env=os.environ | root
    ).strip()


def test_a_resumed_run_turns_to_kernels_at_the_same_step(data, uncompiled):
    def engines(out, stop_at=None, resume=False):
        net, seen = stack_net("auto", exact=True), []
        net.work_counted = runner.PATIENCE - 200
        net.register_forward_hook(
            lambda net, *_: seen.append(net.engine_used) if net.training else None
        )
        with contextlib.suppress(KeyboardInterrupt):
            rspn.train(
                net, data, loss=noisy_loss(stop_at), out=out, resume=resume, **QUICK | {"steps": 6}
            )
        return seen

    whole = engines("whole")
    assert (whole[3], whole[-1]) == ("eager", "fused")
    engines("broken", stop_at=5)
    assert engines("broken", resume=True) == whole[3:]


@pytest.mark.parametrize("steps", [2, 7])
def test_a_finished_run_takes_more_steps(data, steps):
    start = stack_net()
    whole = rspn.train(copy.deepcopy(start), data, **QUICK)
    rspn.train(start, data, out="run", **QUICK | {"steps": steps})
    assert same_weights(rspn.train(start, data, out="run", resume=True, **QUICK).net, whole.net)


def test_a_run_resumed_on_other_data_is_judged_on_that_data(data):
    x, y = data
    rspn.train(stack_net(exact=True), data, validation=data, out="run", **QUICK)
    net, other = stack_net(exact=True), (x, y + 5)
    run = rspn.train(net, other, validation=other, out="run", resume=True, **QUICK | {"steps": 18})
    loss = functional.mse_loss(net(x)[0]["y"][:, -1], y + 5).item()
    assert run.metrics["train/validation_loss"] == pytest.approx(loss)
    assert run.metrics["train/best_step"] == 18


def test_settings_may_be_numpy_numbers(data):
    settings = {"seed": np.int64(3), "steps": np.int64(2), "learning_rate": np.float32(0.5)}
    config = rspn.load(rspn.train(stack_net(), data, out="run", **settings).path).config
    assert (config["seed"], config["trainer"]["learning_rate"]) == (3, 0.5)


def test_a_config_keeps_no_absolute_path_even_of_a_file_to_come(tmp_path):
    config = {"cache": str(tmp_path / "later" / "words.txt"), "unit": "/kg/day"}
    assert shareable(config) == {"cache": "words.txt", "unit": "/kg/day"}


def test_pythons_defaults_are_hydras():
    assert defaults() == compose(["grow=cascade", "prune=skeleton"])


def test_a_callback_sees_each_validation_and_may_stop_training(data):
    start, seen = stack_net(), []

    def watch(validation):
        torch.rand(1)
        loss = functional.mse_loss(validation.net(data[0])[0]["y"][:, -1], data[1]).item()
        assert validation.scores["loss"] == pytest.approx(loss)
        assert validation.is_best == all(loss < earlier for _, earlier in seen)
        seen.append((validation.step, loss))
        return np.True_ if validation.step == 6 else "logged"

    options = QUICK | {"restarts": 1, "out": "run"}
    run = rspn.train(copy.deepcopy(start), data, callback=watch, **options)
    assert [step for step, _ in seen] == [0, 3, 6]
    assert run.metrics["train/steps"] == 6
    resumed = rspn.train(copy.deepcopy(start), data, resume=True, **options)
    assert same_weights(resumed.net, rspn.train(start, data, **options | {"out": None}).net)


def test_resuming_something_else_is_refused(data):
    rspn.train(stack_net(), data, out="run", **QUICK)
    before = contents(Path("run"))
    with pytest.raises(rspn.InputError, match="seed=0"):
        rspn.train(stack_net(), data, out="run", resume=True, seed=1, **QUICK)
    with pytest.raises(rspn.InputError, match="width=2"):
        rspn.train(stack_net(width=3), data, out="run", resume=True, **QUICK)
    assert contents(Path("run")) == before
    checkpoint = Path("run/history/checkpoint.safetensors")
    checkpoint.write_bytes(checkpoint.read_bytes()[:-4] + b"oops")
    with pytest.raises(rspn.InputError, match="damaged"):
        rspn.train(stack_net(), data, out="run", resume=True, **QUICK)
    rspn.save(stack_net(), "saved")
    with pytest.raises(rspn.InputError, match="no checkpoint"):
        rspn.train(stack_net(), data, out="saved", resume=True, **QUICK)


def test_an_interrupted_overwrite_leaves_the_old_run(data):
    old = rspn.train(stack_net(), data, out="run", **QUICK)
    with pytest.raises(KeyboardInterrupt):
        rspn.train(stack_net(), data, loss=noisy_loss(8), out="run", overwrite=True, **QUICK)
    assert same_weights(rspn.load("run").net, old.net)


def test_early_stopping_keeps_the_best_weights():
    net = stack_net()
    ideal = bias(net) + 0.04  # Adam moves it by about the rate at each step
    task = Scripted(net, lambda net: -abs(bias(net) - ideal))
    run = rspn.train(
        net, task, monitor="score", learning_rate=0.01, validate_every=1, patience=3, out="run"
    )
    assert (run.metrics["train/best_step"], run.metrics["train/steps"]) == (4, 7)
    assert bias(rspn.load(run.path).net) == pytest.approx(ideal, abs=1e-3)


@pytest.mark.parametrize(("soft_gain", "exact"), [(-1, True), (0, True), (1, False)])
def test_validation_chooses_soft_or_exact_and_a_tie_is_exact(soft_gain, exact):
    net = stack_net()
    task = Scripted(net, lambda net: soft_gain * (not net["stack"].exact))
    run = rspn.train(net, task, monitor="score", steps=2, out="run")
    assert rspn.load(run.path).net["stack"].exact == exact == run.metrics["train/exact"]


def test_memories_harden_on_schedule():
    net, seen = stack_net(), []
    task = Scripted(net)
    net.register_forward_pre_hook(
        lambda net, _: seen.append(net["stack"].hardness.item()) if net.training else None
    )
    rspn.train(net, task, steps=7, harden=[1, 5], validate_every=2)
    assert seen == [0, 0, 0.25, 0.5, 0.75, 1, 1]


def test_restarts_go_on_until_the_goal_and_spare_frozen_weights():
    net = stack_net(exact=True)
    net["stack"].requires_grad_(False)
    frozen, scores = copy.deepcopy(net["stack"]), iter([0, 0, 0, 0, 0, 1])
    task, first = Scripted(net, lambda net: next(scores, 1)), bias(net)
    run = rspn.train(net, task, monitor="score", goal=1, restarts=9, steps=1, learning_rate=1e-6)
    assert run.metrics["train/restarts"] == 2
    assert abs(bias(net) - first) > 1e-3
    assert same_weights(net["stack"], frozen)


def test_training_survives_a_spell_of_nan(caplog):
    net = stack_net()
    task = Scripted(net, bias, spoiled=range(4, 8))
    run = rspn.train(net, task, monitor="score", **QUICK)
    assert (run.metrics["train/skipped_steps"], run.metrics["train/best_step"]) == (4, 12)
    assert all(weight.isfinite().all() for weight in net.parameters())
    assert "half the rate" in caplog.text


def test_a_loss_that_is_always_nan_is_an_error():
    net = stack_net()
    with pytest.raises(rspn.InputError, match="not finite"):
        rspn.train(net, Scripted(net, spoiled=range(10_000)))


def test_a_net_that_cannot_be_saved_is_refused_only_if_it_is_to_be_saved():
    class Nameless(Dense):
        pass

    graph = rspn.Graph(x=3)
    graph.add("y", Nameless(2), "x")
    task = Scripted(net := graph.build())
    with pytest.raises(rspn.InputError, match="register"):
        rspn.train(net, task, out="run")
    assert task.steps == 0
    first = bias(net)
    run = rspn.train(net, Scripted(net, bias), monitor="score", steps=2, restarts=3)
    assert (run.path, list(Path().iterdir())) == (None, [])
    assert bias(net) > first


def test_the_fused_engine_trains_to_the_eager_weights(data, uncompiled):
    eager = stack_net().double()
    fused = copy.deepcopy(eager)
    fused.engine = "fused"
    runs = [rspn.train(net, data, steps=3, out=net.engine) for net in (eager, fused)]
    assert [rspn.load(run.path).engine_used for run in runs] == ["eager", "fused"]
    assert runs[1].metrics["train/best_step"] == 3
    torch.testing.assert_close(fused.state_dict(), eager.state_dict(), rtol=1e-7, atol=1e-7)


def test_settled_nodes_stop_learning_as_hardening_begins_and_only_exact_actions_count():
    net, seen = stack_net(), []
    task = Scripted(net, lambda net: not net["stack"].exact)
    net.register_forward_pre_hook(
        lambda net, _: seen.append(copy.deepcopy(net.state_dict())) if net.training else None
    )
    x = torch.randn(8, 4, 3)
    task.sample = lambda size: rspn.Batch({"x": x}, None)
    task.loss = lambda outputs, batch: outputs["y"].square().mean()
    run = rspn.train(net, task, monitor="score", steps=5, harden=[1, 3], settle=["stack"])

    def moves(name):
        return [not torch.equal(a[name], b[name]) for a, b in itertools.pairwise(seen)]

    assert moves("stack.value.weight") == [True, True, False, False]
    assert all(moves("y.linear.weight"))
    assert run.metrics["train/exact"]
    with pytest.raises(rspn.InputError, match="settle"):
        rspn.train(net, task, settle=["heap"])


def test_the_moment_at_which_the_bar_appears_changes_no_random_number(monkeypatch):
    new_bar = monitor._new_bar
    monkeypatch.setattr(monitor, "BAR_AFTER", 0)
    monkeypatch.setattr(monitor, "_new_bar", lambda: (random.random(), new_bar())[1])
    before = random.getstate()
    with monitor.monitoring(None, steps=3, show=True) as shown:
        shown.advance(1)
        assert shown._bar
        assert random.getstate() == before

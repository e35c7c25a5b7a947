"""PyTorch's optimisers and schedulers in the trainer, against a loop written by hand."""

import copy
import functools
import json
from pathlib import Path

import pytest
import torch
from torch import optim
from torch.nn.functional import mse_loss
from torch.optim import lr_scheduler

import rspn
from rspn.nodes import Dense
from tests.runs.nets import same_weights

X = torch.randn(8, 1, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
Y = X[..., :2].sin()
PLAIN = {"steps": 6, "validate_every": 2, "clip": None, "method": "bptt", "checkpoint_seconds": 0}
NAMES = [
    name
    for name, kind in vars(optim).items()
    if isinstance(kind, type) and name not in ("Optimizer", "SparseAdam", "Muon")
]


@pytest.fixture
def net():
    graph = rspn.Graph(x=3)
    graph.add("h", Dense(4, "tanh"), "x")
    graph.add("y", Dense(2), "h")
    return graph.build(engine="eager").double()


def last_weights(net, stop_at=None, **settings):
    """Those at the last validation, whether or not they were the best."""
    seen = []

    def watch(validation):
        seen.append(copy.deepcopy(net.state_dict()))
        return validation.step == stop_at

    rspn.train(net, (X, Y), validation=0, callback=watch, **PLAIN | settings)
    return seen[-1]


def by_hand(net, optimiser, scheduler=None):
    def closure():
        optimiser.zero_grad()
        loss = mse_loss(net(X)[0]["y"], Y)
        loss.backward()
        return loss

    for step in range(1, 7):
        optimiser.step(closure)
        if not isinstance(scheduler, lr_scheduler.ReduceLROnPlateau):
            scheduler and scheduler.step()
        elif step % 2 == 0:
            scheduler.step(closure().item())
    return net.state_dict()


def assert_alike(first, second):
    torch.testing.assert_close(first, second, rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize("name", NAMES)
def test_every_optimiser_by_name_and_resumed(net, name):
    twin, broken = copy.deepcopy(net), copy.deepcopy(net)
    arguments = {"AdamW": {"weight_decay": 0.1}, "LBFGS": {"max_iter": 3}}.get(name, {})
    expected = by_hand(twin, getattr(optim, name)(twin.parameters(), 0.02, **arguments))
    settings = {"optimiser": {"type": name, **arguments}, "learning_rate": 0.02}
    whole = last_weights(net, **settings)
    assert_alike(whole, expected)
    last_weights(broken, stop_at=2, out="run", **settings)
    resumed = last_weights(broken, out="run", resume=True, **settings)
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)


def test_muon_leaves_what_is_not_a_matrix_to_adamw(net):
    twin = copy.deepcopy(net)
    matrices, biases = ([w for w in twin.parameters() if w.ndim == n] for n in (2, 1))
    mse_loss(twin(X)[0]["y"], Y).backward()
    optim.Muon(matrices, 0.003, weight_decay=0).step()
    optim.Adam(biases, 0.003).step()
    assert_alike(last_weights(net, optimiser="muon", steps=1), twin.state_dict())


SCHEDULERS = [
    {"type": "StepLR", "step_size": 2, "gamma": 0.5},
    {"type": "MultiStepLR", "milestones": [1, 4]},
    {"type": "CosineAnnealingLR", "T_max": 4},
    {"type": "OneCycleLR", "max_lr": 0.1, "total_steps": 6},
    {"type": "ReduceLROnPlateau", "patience": 0, "threshold": 0.9},
]


@pytest.mark.parametrize("spec", SCHEDULERS, ids=lambda spec: spec["type"])
def test_a_scheduler_by_name_drives_the_built_in_optimiser(net, spec):
    twin, broken = copy.deepcopy(net), copy.deepcopy(net)
    adam, arguments = optim.Adam(twin.parameters(), 0.003), dict(spec)
    expected = by_hand(twin, adam, getattr(lr_scheduler, arguments.pop("type"))(adam, **arguments))
    whole = last_weights(net, scheduler=spec)
    assert_alike(whole, expected)
    last_weights(broken, stop_at=2, out="run", scheduler=spec)
    resumed = last_weights(broken, out="run", resume=True, scheduler=spec)
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)


def objects(net):
    groups = [{"params": net["h"].parameters(), "lr": 0.01}, {"params": [net["y"].linear.weight]}]
    optimiser = optim.SGD(groups, 0.1, momentum=0.9)
    rising = lr_scheduler.LambdaLR(optimiser, lambda step: step / 3)
    falling = lr_scheduler.ExponentialLR(optimiser, 0.7)
    scheduler = lr_scheduler.SequentialLR(optimiser, [rising, falling], [3])
    return {"optimiser": optimiser, "scheduler": scheduler}


@pytest.mark.parametrize("are_new", [True, False])
def test_objects_with_groups_resume_and_are_saved_as_names(net, are_new):
    twin = copy.deepcopy(net)
    given = objects(net)
    last_weights(net, stop_at=4, out="run", **given)
    resumed = last_weights(net, out="run", resume=True, **objects(net) if are_new else given)
    assert_alike(resumed, by_hand(twin, **objects(twin)))
    saved = json.loads(Path("run/config.json").read_text())["trainer"]
    assert (saved["optimiser"]["type"], saved["optimiser"]["momentum"]) == ("SGD", 0.9)
    assert saved["scheduler"] == {"type": "SequentialLR"}


def test_warm_up_multiplies_a_scheduler_that_a_function_makes(net):
    twin = copy.deepcopy(net)
    sgd = optim.SGD(twin.parameters(), 0.1)
    both = lr_scheduler.LambdaLR(sgd, lambda step: min((step + 1) / 4, 1) * 0.8**step)
    falling = functools.partial(lr_scheduler.ExponentialLR, gamma=0.8)
    ours = last_weights(net, optimiser="sgd", learning_rate=0.1, warmup=4, scheduler=falling)
    assert_alike(ours, by_hand(twin, sgd, both))


def test_a_restart_begins_the_schedule_and_the_optimiser_again(net):
    given, seen = objects(net), []
    optimiser = given["optimiser"]
    optimiser.register_step_pre_hook(
        lambda *_: seen.append((optimiser.param_groups[1]["lr"], len(optimiser.state)))
    )
    last_weights(net, restarts=1, **given)
    assert len(set(seen)) > 3
    assert seen[:6] == seen[6:]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"optimiser": "os.system"}, "RMSprop"),
        ({"optimiser": {"momentum": 0.9}}, "type: NAME"),
        ({"optimiser": {"type": "sgd", "momentun": 0.9}}, "momentun"),
        ({"optimiser": {"type": "sgd", "momentum": -1}}, "momentum"),
        ({"optimiser": "rprop", "weight_decay": 0.1}, "weight_decay"),
        ({"optimiser": 3}, "trainer.optimiser should"),
        ({"scheduler": "steplr"}, "step_size"),
        ({"scheduler": "Optimizer"}, "StepLR"),
        ({"scheduler": {"type": "OneCycleLR", "max_lr": 0.1, "total_steps": 1}}, "scheduler"),
        ({"scheduler": {"type": "ReduceLROnPlateau", "mode": "max"}}, "monitor"),
    ],
)
def test_a_bad_choice_is_named(net, settings, message):
    with pytest.raises(rspn.InputError, match=message):
        last_weights(net, **settings)


def test_an_object_that_would_be_ignored_is_refused(net):
    before, stranger = copy.deepcopy(net), optim.SGD(copy.deepcopy(net).parameters())
    with pytest.raises(rspn.InputError, match="not in the network"):
        last_weights(net, optimiser=stranger)
    with pytest.raises(rspn.InputError, match="learning_rate"):
        last_weights(net, optimiser=optim.SGD(net.parameters()), learning_rate=0.1)
    with pytest.raises(rspn.InputError, match="another optimiser"):
        last_weights(net, optimiser="adamw", scheduler=lr_scheduler.StepLR(stranger, 2))
    assert same_weights(net, before)

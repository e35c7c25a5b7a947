import json
import random

import pytest
import torch

import rspn
from rspn.nodes import Dense
from tests.runs.nets import same_weights, stack_net


@rspn.register("store_test_quirky")
class Quirky(rspn.Node):
    """Holds what a user's node may: a function, a tuple, chance, and a buffer out of state_dict."""

    gain = 1.0

    def __init__(self, shifts=(1, 2)):
        super().__init__(output=rspn.Vector(3))
        self.shifts = shifts
        self.squash = lambda x: x.tanh()
        self.offset = random.random()
        self.register_buffer("mask", torch.rand(3), persistent=False)

    def step(self, x, state):
        return self.squash(x) * self.mask * self.gain + self.offset + sum((0, *self.shifts)), None


def chain(*nodes):
    graph, source = rspn.Graph(x=3), "x"
    for number, node in enumerate(nodes):
        source = graph.add(f"n{number}", node, source)
    return graph.build(engine="eager")


def reopened(net, tmp_path):
    rspn.save(net, tmp_path / "run")
    back = rspn.load(tmp_path / "run", engine="eager").net
    x = torch.randn(2, 9, 3, dtype=net.dtype)
    torch.testing.assert_close(back(x)[0], net(x)[0], rtol=0, atol=0)
    return back


def test_a_run_keeps_its_data(tmp_path):
    given = {"config": {"seed": 0}, "metrics": {"test/rmse": 0.5}, "encodings": {"é": ["${x}"]}}
    rspn.save(stack_net(), tmp_path / "run", **given)
    run = rspn.load(tmp_path / "run")
    assert {name: getattr(run, name) for name in given} == given
    assert not run.net.training


def test_metrics_are_strict_json(tmp_path):
    rspn.save(stack_net(), tmp_path / "run", metrics={"test/loss": float("nan")})
    assert json.loads((tmp_path / "run/metrics.json").read_text()) == {"test/loss": None}


def test_float64_and_frozen_weights_come_back(tmp_path):
    net = stack_net().double()
    net["y"].linear.weight.data += 1e-12
    net["controller"].requires_grad_(False)
    back = reopened(net, tmp_path)
    assert back.dtype == torch.float64
    assert same_weights(net, back)
    assert [w.requires_grad for w in back.parameters()] == [
        w.requires_grad for w in net.parameters()
    ]


def test_tied_weights_stay_tied(tmp_path):
    net = chain(Dense(3), Dense(3))
    net["n1"].linear.weight = net["n0"].linear.weight
    back = reopened(net, tmp_path)
    assert back["n1"].linear.weight is back["n0"].linear.weight


def test_changed_attributes_come_back_from_a_nested_graph(tmp_path):
    inner = stack_net()
    inner["stack"].depth, inner["stack"].exact = 500, True
    stack = reopened(chain(inner), tmp_path)["n0"].net["stack"]
    assert (stack.depth, stack.exact) == (500, True)


def test_a_users_node_comes_back(tmp_path):
    net = chain(Quirky())
    net["n0"].gain = 3.0
    assert reopened(net, tmp_path)["n0"].shifts == (1, 2)


def test_saving_and_loading_draw_no_random_numbers(tmp_path):
    net = chain(Quirky(), Dense(2))
    torch_state, python_state = torch.get_rng_state(), random.getstate()
    rspn.load(rspn.save(net, tmp_path / "run").path)
    assert torch.equal(torch.get_rng_state(), torch_state)
    assert random.getstate() == python_state


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda net: setattr(net["n0"], "squash", torch.relu), "n0.squash"),
        (lambda net: setattr(net["n0"], "offset", torch.ones(3)), "register_buffer"),
        (lambda net: setattr(net["n1"], "linear", torch.nn.Identity()), "n1.linear"),
        (lambda net: net["n1"].linear.register_forward_hook(lambda *_: None), "hook"),
        (lambda net: net["n1"].register_buffer("extra", torch.ones(1)), "n1.extra"),
        (lambda net: setattr(net["n1"].linear.bias, "data", torch.ones(7)), "n1.linear.bias"),
        (lambda net: setattr(net["n1"].linear.bias, "data", net["n0"].mask), "shares memory"),
        (lambda net: net.half(), "float16"),
    ],
)
def test_what_would_not_come_back_is_refused(tmp_path, change, message):
    net = chain(Quirky(), Dense(3))
    change(net)
    with pytest.raises(rspn.InputError, match=message):
        rspn.save(net, tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("name", ["run.json", "weights.safetensors", "config.json", "metrics.json"])
@pytest.mark.parametrize("harm", ["cut", "emptied", "deleted"])
def test_a_damaged_file_is_named(tmp_path, name, harm):
    file = rspn.save(stack_net(), tmp_path / "run", config={"a": 1}, metrics={"b": 2}).path / name
    file.write_bytes(file.read_bytes()[: -5 if harm == "cut" else 0])
    if harm == "deleted":
        file.unlink()
    with pytest.raises(rspn.InputError, match=name):
        rspn.load(tmp_path / "run")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [('"format": ', '"format": 9', "Upgrade"), ('"depth": 4', '"depth": 3', "damaged")],
)
def test_an_altered_record_is_refused(tmp_path, old, new, message):
    record = rspn.save(stack_net(), tmp_path / "run").path / "run.json"
    record.write_text(record.read_text().replace(old, new))
    with pytest.raises(rspn.InputError, match=message):
        rspn.load(tmp_path / "run")


def test_windows_line_endings_do_no_harm(tmp_path):
    net = stack_net()
    record = rspn.save(net, tmp_path / "run").path / "run.json"
    record.write_bytes(record.read_bytes().replace(b"\n", b"\r\n"))
    assert same_weights(rspn.load(tmp_path / "run").net, net)

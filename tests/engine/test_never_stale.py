"""Whatever a trace cannot follow gives eager's answer or an error."""

import copy
import logging
import pickle
import random
import types

import pytest
import torch
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from rspn import Graph, Node, NotFusable, Vector, WiringError
from rspn.nodes import GRU, LSTM, RNN, Dense, OnCall
from tests.engine.support import Through, alone, assert_matches_eager, stack_net

pytestmark = pytest.mark.usefixtures("uncompiled")

GAIN = 1.0


class Tunable(Node):
    shift = 0.0

    def __init__(self):
        super().__init__(output=Vector(3), state=Vector(3))
        self.rate, self.terms, self.plain = 0.5, [1.0], torch.ones(3)
        self.options = types.SimpleNamespace(scale=1.0)
        self.squash = torch.nn.LeakyReLU(0.1)
        self.weight = torch.nn.Parameter(torch.ones(3))
        self.register_buffer("mask", None)
        self.register_buffer("temperature", torch.tensor(1.0))

    def step(self, x, h):
        h = self.squash(x * self.weight * self.plain) / self.temperature + self.rate * h
        h = h * sum(self.terms) * self.options.scale * GAIN + self.shift + self.training
        return h if self.mask is None else h * self.mask, h


CHANGES = {
    "attribute": lambda net, patch: setattr(net["node"], "rate", 0.9),
    "list": lambda net, patch: net["node"].terms.append(0.5),
    "object": lambda net, patch: setattr(net["node"].options, "scale", 2.0),
    "submodule": lambda net, patch: setattr(net["node"].squash, "negative_slope", 0.7),
    "new submodule": lambda net, patch: setattr(net["node"], "squash", torch.nn.Tanh()),
    "plain tensor": lambda net, patch: net["node"].plain.data.mul_(2),
    "buffer": lambda net, patch: net["node"].temperature.fill_(3),
    "new buffer": lambda net, patch: setattr(net["node"], "temperature", torch.rand(3).double()),
    "late buffer": lambda net, patch: setattr(net["node"], "mask", torch.rand(3).double()),
    "mode": lambda net, patch: net.eval(),
    "class": lambda net, patch: patch.setattr(Tunable, "shift", 1.0),
    "global": lambda net, patch: patch.setitem(globals(), "GAIN", 2.0),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_after_the_first_call_takes_effect(change, monkeypatch):
    net, x = alone(Tunable()), torch.randn(2, 4, 3).double()
    assert_matches_eager(net, x)
    before = [net(x)[0]["node"] for _ in range(3)][-1]  # by now the call is only repeated
    CHANGES[change](net, monkeypatch)
    assert not torch.allclose(net(x)[0]["node"], before)
    assert_matches_eager(net, x)


def test_freezing_and_thawing_weights():
    net, x = stack_net("fused").double(), torch.randn(2, 3, 3).double()
    for frozen in (True, False):
        net["controller"].requires_grad_(not frozen)
        assert_matches_eager(net, x)


def counts_calls(x, node):
    node.calls = getattr(node, "calls", 0) + 1
    return x * node.calls


def mixes_gradients(x, node):
    if x.requires_grad:
        x.register_hook(lambda gradient: gradient / (1 + gradient.norm()))
    return x


class Penalised(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.clone()

    @staticmethod
    def backward(ctx, gradient):
        return gradient + 0.1 * ctx.saved_tensors[0].sign()


OUTSIDE = torch.ones(6, dtype=torch.float64, requires_grad=True)
UNTRACEABLE = {
    "branch": (lambda x, n: x if x.sum() > 0 else -x, "reads a tensor's value"),
    "tolist": (lambda x, n: x * (x.tolist()[0][0] > -99), "reads a tensor's value"),
    "numpy": (lambda x, n: torch.from_numpy(x.detach().numpy()), "reads a tensor's value"),
    "unknown": (lambda x, n: x.sin().i0(), "lacks aten.i0"),
    "random": (lambda x, n: x + torch.poisson(x.abs()), "random numbers"),
    "python random": (lambda x, n: x * (random.random() < 1), "random numbers"),
    "mixes only when large": (lambda x, n: x / (x.norm() / 50).clamp(min=1), "not mix samples"),
    "mixes gradients": (mixes_gradients, "may not mix samples"),
    "adds to gradients": (lambda x, n: Penalised.apply(x), "a term of its own"),
    "needs a batch": (lambda x, n: F.batch_norm(x, None, None, training=True), "fail on a probe"),
    "large integers": (lambda x, n: x + (x > 0).long() * (2**53 + 1) % 7, "is too large"),
    "many indices": (
        lambda x, n: x.repeat(1, 300).gather(1, (x > 0).long().repeat(1, 300))[:, :6],
        "too many indices",
    ),
    "mixes samples": (lambda x, n: x - x.mean(0), "may not mix samples"),
    "impure": (counts_calls, "must be pure"),
    "outside gradient": (lambda x, n: x * OUTSIDE, "needs a gradient"),
}


@pytest.mark.parametrize("name", UNTRACEABLE)
def test_fused_refuses_and_auto_runs_eagerly(name, caplog):
    function, reason = UNTRACEABLE[name]
    net, x = alone(Through(function)), torch.randn(4, 16, 3).double()
    random.seed(0)
    with pytest.raises(NotFusable, match=reason):
        net(x)
    results = []
    for engine in ("auto", "eager"):
        fresh = copy.deepcopy(net)
        fresh.engine = engine
        torch.manual_seed(1)
        with caplog.at_level(logging.WARNING, "rspn"):
            random.seed(3)
            results.append(fresh(x))
    assert "The loop through node runs eagerly" in caplog.text
    torch.testing.assert_close(*results)


def test_other_loops_still_fuse():
    graph = Graph(x=3)
    graph.add("first", LSTM(4), "x")
    graph.add("odd", Through(UNTRACEABLE["unknown"][0]), "first")
    graph.add("last", RNN(2), "odd")
    net, x = graph.build().double(), torch.randn(2, 16, 3).double()
    mixed = net(x)
    assert net.engine_used == "mixed"
    net.engine = "eager"
    torch.testing.assert_close(mixed, net(x))


def test_hooks_are_called():
    net, calls = stack_net("auto"), []
    net(torch.randn(2, 16, 3))
    net["controller"].gates.register_forward_hook(lambda *_: calls.append(1))
    net(torch.randn(2, 16, 3))
    assert len(calls) == 16


def test_second_derivatives_equal_eager():
    net, x = stack_net("fused").double(), torch.randn(2, 3, 3).double().requires_grad_()
    found = []
    for net.engine in ("fused", "eager"):
        (slope,) = torch.autograd.grad(net(x)[0]["y"].square().sum(), x, create_graph=True)
        found.append(torch.autograd.grad(slope.square().sum(), [x, *net.parameters()]))
    torch.testing.assert_close(*found, rtol=1e-9, atol=1e-9)


def test_a_weight_changed_before_backward_is_an_error():
    net = stack_net("fused")
    loss = net(torch.randn(2, 3, 3))[0]["y"].sum()
    with torch.no_grad():
        net["y"].linear.weight.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))])
def test_a_copy_runs_on_its_own_weights(clone):
    net, x = stack_net("fused"), torch.randn(2, 3, 3)
    before = net(x)[0]["y"]
    twin = clone(net)
    with torch.no_grad():
        twin["y"].linear.bias.add_(1)
    torch.testing.assert_close(twin(x)[0]["y"], before + 1)
    torch.testing.assert_close(net(x)[0]["y"], before)


def test_auto_fuses_by_the_size_of_the_job():
    net = stack_net("auto")
    with torch.no_grad():
        net(torch.randn(1, 20, 3))
    assert net.engine_used == "eager"
    net(torch.randn(1, 20, 3))
    assert net.engine_used == "fused"
    net.expect_steps(100_000)
    net(torch.randn(1, 2, 3))
    assert net.engine_used == "fused"
    graph = Graph(x=3)
    graph.add("y", Dense(2), "x")
    flat = graph.build()
    flat(torch.randn(1, 20, 3))
    assert flat.engine_used == "eager"


def test_torch_func_works_under_auto():
    net, x = stack_net("auto"), torch.randn(1, 16, 3, requires_grad=True)
    slope = torch.func.grad(lambda x: net(x)[0]["y"].sum())(x)
    torch.testing.assert_close(slope, torch.autograd.grad(net(x)[0]["y"].sum(), x)[0])


def test_a_shared_module_gets_its_gradient_once():
    graph = Graph(x=3)
    graph.add("a", RNN(3), "x")
    graph.add("b", RNN(3), "a")
    net = graph.build(engine="fused").double()
    net["b"].linear = net["a"].linear
    assert_matches_eager(net, torch.randn(5, 3, 3).double())


class LearnedStart(RNN):
    rows = None

    def setup(self, x: Vector):
        super().setup(x)
        self.start = torch.nn.Parameter(torch.randn(1, self.output.size))

    def initial_state(self, batch, dtype, device):
        return self.start.expand(self.rows or batch, -1)


def test_a_learned_start_follows_the_population_and_needs_a_row_each():
    net, x, starts = alone(LearnedStart(2)), torch.randn(5, 3, 3), torch.randn(5, 1, 2).double()
    own = net(x, population={"node.start": starts})
    torch.testing.assert_close(own, net(x, state={"node": starts[:, 0]}))
    net["node"].rows = 1
    with pytest.raises(WiringError, match=r"'node' should have 5 rows, got \[1, 2\]"):
        net(x)


class LogOfZero(Node):
    def __init__(self):
        super().__init__(output=Vector(2))

    def step(self, x, state):
        return (0 * x[:, :2]).log(), None


@pytest.mark.parametrize("head", [LogOfZero, lambda: Dense(2)])
def test_an_output_that_the_loss_ignores_has_no_effect(head):
    graph = Graph(x=3)
    graph.add("h", RNN(4), "x")
    graph.add("ignored", head(), "h")
    net, x, found = graph.build(["h", "ignored"]), torch.randn(2, 3, 3), []
    for net.engine in ("fused", "eager"):
        found.append(
            torch.autograd.grad(net(x)[0]["h"].sum(), [*net.parameters()], allow_unused=True)
        )
    torch.testing.assert_close(*found)


def test_nan_in_a_skipped_branch_has_no_effect():
    graph = Graph(x=3, call=1)
    graph.add("h", OnCall(GRU(2)), "x", "call")
    net, call = graph.build(), 1.0 * (torch.rand(5, 4, 1) < 0.5)
    x, found = torch.randn(5, 4, 3).where(call > 0, torch.nan), []
    for net.engine in ("fused", "eager"):
        found.append(torch.autograd.grad(net(x, call)[0]["h"].sum(), [*net.parameters()]))
    torch.testing.assert_close(*found)


def test_checkpointing_and_vectorised_jacobians():
    net, x = stack_net("auto"), torch.randn(1, 3, 3, requires_grad=True)
    y = checkpoint(lambda x: net(x)[0]["y"], x, use_reentrant=False)
    net.expect_steps(100_000)
    (slope,) = torch.autograd.grad(y.sum(), x)
    jacobian = torch.autograd.functional.jacobian(lambda x: net(x)[0]["y"], x, vectorize=True)
    torch.testing.assert_close(jacobian.sum((0, 1, 2)), slope)

"""A Python value that a step reads is watched, or else the step is not cached."""

import collections
import contextlib
import gc
import itertools
import logging
import os
import time
import types
import weakref

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.modules.module import register_module_forward_hook
from torch.nn.utils import parametrizations, parametrize

import rspn
from rspn.engine import fused
from rspn.nodes import GRU, LSTM, OnCall
from tests.engine.support import Through, alone, assert_matches_eager

pytestmark = pytest.mark.usefixtures("uncompiled")

gains = iter([])
"""It cannot be watched, like a JAX array. Only its name is that of an attribute below."""


class Scaled(torch.autograd.Function):
    slope = 1.0

    @staticmethod
    def forward(ctx, x):
        return x.clone()

    @staticmethod
    def backward(ctx, gradient):
        return gradient * Scaled.slope


class Slotted:
    __slots__ = ["gain"]


def world():
    def helper():
        return helper.gain

    helper.gain, slotted = 1.0, Slotted()
    slotted.gain = 1.0
    return types.SimpleNamespace(
        line=collections.deque([1.0]),
        chain=collections.ChainMap({}, {"gain": 1.0}),
        optimizer=torch.optim.SGD([nn.Parameter(torch.ones(1))], lr=1.0),
        prior=torch.distributions.Independent(torch.distributions.Normal(torch.ones(6), 1), 1),
        helper=helper,
        slotted=slotted,
        array=np.ones(2),
        long=[1.0] * 40,
        flags={"a"},
        gains=1.0,
        gain1=1.0,
    )


VALUES = {
    "deque": (lambda w: w.line[-1], lambda w, _: w.line.append(2.0)),
    "ChainMap": (lambda w: w.chain["gain"], lambda w, _: w.chain.update(gain=2.0)),
    "param_groups": (
        lambda w: w.optimizer.param_groups[0]["lr"],
        lambda w, _: w.optimizer.param_groups[0].update(lr=2.0),
    ),
    "distribution": (lambda w: w.prior.mean.double(), lambda w, _: w.prior.base_dist.loc.mul_(2)),
    "function": (lambda w: w.helper(), lambda w, _: setattr(w.helper, "gain", 2.0)),
    "slot": (lambda w: w.slotted.gain, lambda w, _: setattr(w.slotted, "gain", 2.0)),
    "environ": (lambda w: float(os.environ.get("GAIN", 1)), lambda _, p: p.setenv("GAIN", "2")),
    "getenv": (lambda w: float(os.getenv("GAIN", "1")), lambda _, p: p.setenv("GAIN", "2")),
    "array": (lambda w: float(w.array.sum()), lambda w, _: w.array.fill(2)),
    "long list": (lambda w: w.long[30], lambda w, _: w.long.insert(30, w.long.pop() + 1)),
    "set": (lambda w: 1 + ("b" in w.flags), lambda w, _: w.flags.add("b")),
    "name of a global": (lambda w: w.gains, lambda w, _: setattr(w, "gains", 2.0)),
    "new attribute": (lambda w: getattr(w, "late", 1), lambda w, _: setattr(w, "late", 2)),
    "computed name": (lambda w: getattr(w, f"gain{1}"), lambda w, _: setattr(w, "gain1", 2.0)),
}


def as_graph(function, things, engine):
    net = alone(Through(lambda h, node: function(h, node.things)), engine)
    net["node"].things = things
    return lambda x: net(x)[0]["node"]


def as_scan(function, things, engine):
    def step(x, h):
        h = function(x.repeat(1, 2) + h, things)
        return h, h.tanh()

    return lambda x: rspn.scan(step, x, x.new_zeros(len(x), 6), engine=engine)[0]


def both_engines(form, function, things, engine="fused"):
    return [torch.manual_seed(0) and form(function, things, e) for e in (engine, "eager")]


@pytest.mark.parametrize("form", [as_graph, as_scan])
@pytest.mark.parametrize("name", VALUES)
def test_a_change_after_the_first_call_takes_effect(form, name, monkeypatch):
    (read, change), things, x = VALUES[name], world(), torch.randn(2, 2, 3).double()
    ours, eager = both_engines(form, lambda h, things: h * read(things), things)
    with torch.no_grad():
        before = [ours(x) for _ in range(3)][-1]
        change(things, monkeypatch)
        assert not torch.allclose(ours(x), before)
        torch.testing.assert_close(ours(x), eager(x))


@pytest.mark.parametrize("form", [as_graph, as_scan])
def test_a_value_that_only_the_gradient_reads(form, monkeypatch):
    x = torch.randn(2, 2, 3).double().requires_grad_()
    runs = both_engines(form, lambda h, _: Scaled.apply(h), None)
    for slope in (1.0, 3.0):
        monkeypatch.setattr(Scaled, "slope", slope)
        torch.testing.assert_close(*(torch.autograd.grad(run(x).sum(), x) for run in runs))


@pytest.mark.parametrize("form", [as_graph, as_scan])
def test_what_a_step_does_not_read_costs_no_trace(form, monkeypatch):
    things, x = world(), torch.randn(2, 2, 3).double()
    run = form(lambda h, things: h * things.optimizer.param_groups[0]["lr"], things, "fused")
    run(x)
    monkeypatch.delattr(fused, "trace_call")
    things.gains, things.lock = 2.0, iter([])
    things.optimizer.param_groups[0]["params"][0].data += 1
    run(x)


UNWATCHABLE = {
    # From Python 3.14 a node that holds one cannot even be copied.
    "a count whose state|itertools.count": lambda h, things: h * next(things.counter),
    "reads .*time": lambda h, things: h * (time.time() > 0),
    "calls print": lambda h, things: print(end="") or h,
    "seen": lambda h, things: things.seen.append(1) or h * len(things.seen),
}


@pytest.mark.parametrize("form", [as_graph, as_scan])
@pytest.mark.parametrize("reason", UNWATCHABLE)
def test_what_cannot_be_watched_runs_eagerly_with_no_extra_effect(form, reason, caplog):
    x, found = torch.randn(2, 16, 3).double(), []
    for engine in ("auto", "eager"):
        torch.manual_seed(0)
        counter = itertools.count()
        things = types.SimpleNamespace(counter="count" in reason and counter, seen=[])
        run = form(UNWATCHABLE[reason], things, engine)
        found.append((run(x), run(x), next(counter), len(things.seen)))
    torch.testing.assert_close(*found)
    with pytest.raises(rspn.NotFusable, match=reason):
        form(UNWATCHABLE[reason], things, "fused")(x)


def test_a_branch_on_the_size_of_the_batch(caplog):
    ours, eager = both_engines(as_graph, lambda h, _: h if h.shape[0] > 4 else -h, None, "auto")
    with caplog.at_level(logging.WARNING, "rspn"):
        for batch in (4, 5, 2):
            x = torch.randn(batch, 16, 3).double()
            torch.testing.assert_close(ours(x), eager(x))
    assert caplog.text.count("runs eagerly") == 1


HOOKS = {
    "global": lambda net: register_module_forward_hook,
    "node": lambda net: net["node"].register_forward_hook,
    "module": lambda net: net["node"].gates.register_forward_hook,
}


@pytest.mark.parametrize("where", HOOKS)
def test_a_forward_hook_fires_at_each_step_until_it_is_removed(where):
    net, x, calls = alone(LSTM(2), "auto"), torch.randn(2, 16, 3), []
    for _ in range(3):
        net(x)
    with HOOKS[where](net)(lambda module, *_: calls.append(module)):
        net(x)
    assert calls.count(net["node"].gates if where == "module" else net["node"]) == 16
    net(x)
    assert net.engine_used == "fused"


def test_a_hook_on_a_nested_node_may_change_its_output():
    graph = rspn.Graph(x=3, call=1)
    graph.add("h", OnCall(GRU(2)), "x", "call")
    net = graph.build()
    net["h"].body.register_forward_hook(lambda node, given, result: (0 * result[0], result[1]))
    assert not net(torch.randn(2, 16, 3), torch.ones(2, 16, 1))[0]["h"].any()


@pytest.mark.parametrize("is_global", [False, True])
def test_hooks_in_a_scan_fire_once_a_step(is_global):
    cell, x, calls = nn.GRUCell(3, 2), torch.randn(2, 16, 3), []
    register = register_module_forward_hook if is_global else cell.register_forward_hook
    for hooked in (False, True, True):
        with register(lambda *_: calls.append(1)) if hooked else contextlib.nullcontext():
            rspn.scan(lambda x, h: (cell(x, h),) * 2, x)
    assert len(calls) == 32


def test_the_first_call_under_cached_parametrisations():
    net = alone(GRU(2))
    parametrizations.weight_norm(net["node"].from_h)
    x, found = torch.randn(2, 3, 3), []
    for net.engine in ("fused", "eager"):
        with parametrize.cached():
            found.append(torch.autograd.grad(net(x)[0]["node"].sum(), [*net.parameters()]))
    torch.testing.assert_close(*found)
    net.engine = "fused"
    assert_matches_eager(net, x.double())


def test_a_scan_keeps_no_model_alive():
    cell = nn.GRUCell(3, 2)
    rspn.Recurrent(cell, engine="fused")(torch.randn(2, 3, 3))
    cell = weakref.ref(cell)
    gc.collect()
    assert cell() is None

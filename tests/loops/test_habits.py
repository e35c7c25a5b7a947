"""Steps as people write them: state in attributes, tensors in closures, sizes in variables."""

import collections
import contextlib
import contextvars
import copy
import functools

import pytest
import torch
from torch import nn
from torch.nn.utils import parametrizations, parametrize, prune

import rspn
from tests.engine.support import HAS_TORCHSCRIPT
from tests.loops.support import assert_same, fused, plain, with_gradients


class Keeps(nn.Module):
    """A cell that keeps its state to itself, in the way that `habit` does."""

    def __init__(self, habit):
        super().__init__()
        self.habit, self.mix = habit, nn.Linear(3, 3)
        self.register_buffer("lazy", torch.zeros(0))
        self.register_buffer("total", torch.zeros(5, 3))
        self.pair, self.unset = (torch.ones(5, 3), torch.ones(1, 5, 3)), None
        self.line = collections.deque([torch.zeros(5, 3)] * 2, maxlen=2)
        self.time, self.norm = torch.tensor(0.0), nn.BatchNorm1d(3)

    def forward(self, x, state):
        return self.habit(self, self.mix(x)), state


def lazily(self, x):
    if self.lazy.shape != x.shape:
        self.lazy = torch.zeros_like(x)
    self.fired = (self.lazy > 0).to(x.dtype)
    self.lazy = 0.9 * self.lazy + x - self.fired
    return self.lazy


def in_place(self, x):
    self.total += x.detach()
    return self.total + x


def in_a_tuple(self, x):
    self.pair = (self.pair[1][0] * x, self.pair[0][None].tanh())
    return self.pair[0]


def from_none(self, x):
    self.unset = x if self.unset is None else self.unset.lerp(x, 0.3)
    return self.unset


def in_a_deque(self, x):
    self.line.append(x + self.line[0])
    return self.line[0]


def a_clock(self, x):
    self.time = self.time + 0.1
    return x * self.time


def batch_norm(self, x):
    return self.norm(x).sin()


def batch_statistics(self, x):
    self.total = 0.9 * self.total + x.mean(0).detach()
    return x - self.total


def kept(cell):
    return [
        cell.lazy,
        cell.total,
        cell.pair,
        cell.unset,
        [*cell.line],
        cell.time,
        [*cell.norm.buffers()],
        getattr(cell, "fired", 0),
    ]


@pytest.mark.parametrize(
    "habit",
    [lazily, in_place, in_a_tuple, from_none, in_a_deque, a_clock, batch_norm, batch_statistics],
)
def test_attributes_are_carried_and_left_as_the_plain_loop_leaves_them(habit):
    cell, x, found = Keeps(habit), torch.randn(5, 4, 3), []
    for loop in (fused, plain):
        own = copy.deepcopy(cell)
        total = own.total
        results = [loop(own, x)[0], loop(own, x.flip(1))[0], kept(own)]
        tensors, gradients = with_gradients(results, own.parameters())
        found.append((tensors, gradients, [t.requires_grad for t in tensors], own.total is total))
    torch.testing.assert_close(*found)


def test_what_a_step_only_writes_does_not_tie_one_call_to_the_next():
    cell, x = Keeps(lazily), torch.randn(5, 4, 3)
    for _ in range(3):
        cell.lazy = torch.zeros(5, 3)
        fused(cell, x)[0].sum().backward()  # the last call's graph is gone
    assert not cell.fired.requires_grad


@pytest.mark.parametrize("engine", ["fused", "eager"])
def test_lengths_and_reset_hold_for_attributes(engine):
    cell, x = Keeps(lazily), torch.randn(5, 4, 3)
    alone = copy.deepcopy(cell)
    reset = (torch.arange(4) == 1).expand(5, 4)
    y, _ = rspn.scan(cell, x, engine=engine, lengths=[4, 3, 3, 3, 3], reset=reset)
    torch.testing.assert_close(y[1:, 1:3], plain(alone, x[1:, 1:3])[0])
    torch.testing.assert_close(cell.lazy[1:], alone.lazy)


def test_a_nonlocal_is_carried():
    def model(loop):
        h = torch.zeros(5, 3)

        def step(x, _):
            nonlocal h
            h = (h + x).tanh()
            return h, None

        return loop(step, x)[0], h

    x = torch.randn(5, 4, 3, requires_grad=True)
    assert_same(model, [x])


@pytest.mark.parametrize("batch", [1, 3, 4, 5])
def test_closures_of_weights_masks_and_the_batch_size(batch):
    """At a batch of 4 every size here is 4, so only trying tells which is which."""
    weights = {
        "w": torch.randn(4, 4, requires_grad=True),
        "b": [torch.randn(4, requires_grad=True)],
    }

    def model(loop, x, mask):
        samples, _, width = x.shape
        w, order, scale = weights["w"].softmax(1), torch.arange(4).flip(0), (mask.exp(),)

        def step(x, h, gain, scale=scale):
            h = (h * mask) @ w + x.view(samples, 2, width // 2).flip(1).flatten(1) + weights["b"][0]
            return h[:, order] * gain * scale[0], h.tanh()

        return loop(functools.partial(step, gain=w[0]), x, torch.zeros(samples, width))

    for size in (batch, batch, 6):
        x, mask = torch.randn(size, 3, 4), torch.rand(size, 4, requires_grad=True)
        leaves = [weights["w"], *weights["b"], mask]
        assert_same(functools.partial(model, x=x, mask=mask), leaves)


@pytest.mark.parametrize("batch", [2, 5])
def test_a_state_with_its_samples_on_another_axis(batch):
    x, h = torch.randn(batch, 4, 3, requires_grad=True), torch.randn(2, batch, 3)
    assert_same(
        lambda loop: loop(lambda x, h: (h[1], torch.stack([x + h[1], h[0].sin()])), x, h), [x]
    )


MIXING = {
    "branch": lambda x, h, c: h + (x if x.shape[0] > 4 else -x),
    "number": lambda x, h, c: h + x * (0.5 if len(x) > 4 else 2),
    "mean": lambda x, h, c: h + x / len(x) - h.mean(0),
    "context": lambda x, h, c: h + x * c[0],
}


@pytest.mark.parametrize("name", MIXING)
def test_a_step_that_depends_on_the_batch(name):
    for batch in (4, 5, 2):
        x, c = (
            torch.randn(batch, 4, 3, requires_grad=True),
            torch.ones(batch, 3, requires_grad=True),
        )
        step = lambda *given: (MIXING[name](*given),) * 2  # noqa: E731
        assert_same(lambda loop: loop(step, x, 0 * c, c), [x, c])  # noqa: B023


@pytest.mark.parametrize("cached", [parametrize.cached, contextlib.nullcontext])
def test_parametrisations(cached):
    cell, x = parametrizations.weight_norm(nn.RNNCell(3, 2), "weight_hh"), torch.randn(5, 4, 3)

    def model(loop):
        with cached():
            return loop(lambda x, h: (cell(x, h),) * 2, x), cell.weight_hh

    for _ in range(2):
        assert_same(model, cell.parameters())
        nn.init.normal_(cell.parametrizations.weight_hh.original1)


def test_a_cached_parametrisation_that_would_not_fuse():
    cell, x = parametrizations.orthogonal(nn.RNNCell(3, 2), "weight_hh"), torch.randn(5, 4, 3)
    model = parametrize.cached()(lambda loop: loop(lambda x, h: (cell(x, h),) * 2, x))
    assert_same(model, cell.parameters())


@pytest.mark.skipif(torch.__version__ < "2.13", reason="its compiler may claim to be exporting")
def test_torch_compile_leaves_fusion_on():
    layer, x = rspn.Recurrent(nn.GRUCell(3, 2), engine="fused"), torch.randn(5, 4, 3)
    graph = rspn.Graph(x=2)
    graph.add("h", rspn.nodes.RNN(2), "x")
    net = graph.build(engine="fused")

    def model(x):
        return net(layer(x.sin())[0] * 2)[0]["h"].cos()

    assert_same(lambda f: f(x), layer.parameters(), [torch.compile(model, backend="eager"), model])


class Settings(nn.Module):
    """It finds its parts by computed names, beside things that cannot be watched."""

    def __init__(self):
        super().__init__()
        self.layer0, self.layer1, self.activation = nn.Linear(3, 3), nn.Linear(3, 3), "tanh"
        self.lines = iter([])

    def forward(self, x):
        for index in range(2):
            x = getattr(torch, self.activation)(getattr(self, f"layer{index}")(x))
        return x.to(next(self.parameters()).device)


MODULES = {
    "pruned": lambda: prune.random_unstructured(nn.Linear(3, 3), "weight", 0.5),
    "spectral norm": lambda: parametrizations.spectral_norm(nn.Linear(3, 3)).eval(),
    "TorchScript": lambda: torch.jit.script(nn.Sequential(nn.Linear(3, 3), nn.Tanh())),
    "computed names": Settings,
}


@pytest.mark.parametrize("name", MODULES)
def test_modules_of_other_kinds(name):
    if name == "TorchScript" and not HAS_TORCHSCRIPT:
        pytest.skip("needs TorchScript")
    module, x = MODULES[name](), torch.randn(5, 4, 3)
    for _ in range(4):  # by then the call is only repeated
        assert_same(
            lambda loop: loop(lambda x, h: (h, module(x + h)), x, x[:, 0]), module.parameters()
        )
        next(module.parameters()).data.mul_(0.9)


def test_an_object_as_state():
    class State:
        decay = 0.5

        def __init__(self, h):
            self.h = h

    x = torch.randn(5, 4, 3, requires_grad=True)
    for State.decay in (0.5, 0.9):
        step = lambda x, state: (state.h, State(state.decay * state.h + x))  # noqa: E731
        assert_same(lambda loop: loop(step, x, State(x[:, 0]))[0], [x])  # noqa: B023


def test_a_step_that_clamps_its_parameters_runs_eagerly():
    layer, x = nn.Linear(3, 3), torch.randn(5, 4, 3)
    before = layer.weight.clone()

    def step(x, h):
        layer.weight.data.clamp_(-0.1, 0.1)
        return layer(x), h

    with pytest.raises(rspn.NotFusable, match=r"writes to the parameter layer\.weight"):
        fused(step, x)
    assert torch.equal(layer.weight, before)


@pytest.mark.parametrize("change", ["value", "gradient", "batch", "state", "cell", "mode"])
def test_a_change_after_a_call_has_come_to_be_repeated(change):
    things = {"cell": nn.GRUCell(3, 2), "gain": 1.0, "x": torch.randn(5, 4, 3), "state": None}

    def model(loop):
        cell, gain, x, state = things.values()
        return loop(lambda x, h: (gain * cell(x, h),) * 2, x, state)

    for _ in range(3):
        model(fused)
    if change == "mode":
        with torch.no_grad():
            assert not model(fused)[0].requires_grad
    things |= {
        "value": {"gain": 2.0},
        "gradient": {"x": things["x"].clone().requires_grad_()},
        "batch": {"x": torch.randn(6, 4, 3)},
        "state": {"state": torch.randn(5, 2)},
        "cell": {"cell": nn.GRUCell(3, 2)},
    }.get(change, {})
    leaves = [*things["cell"].parameters(), *[things["x"]] * things["x"].requires_grad]
    assert_same(model, leaves)


def test_a_context_variable_is_followed(uncompiled):
    gain = contextvars.ContextVar("gain", default=1.0)

    def step(x, total):
        return total, total + gain.get() * x

    for value in (1.0, 3.0):
        gain.set(value)
        _, total = rspn.scan(step, torch.ones(2, 4, 1), torch.zeros(2, 1), engine="fused")
        assert total.tolist() == [[4 * value]] * 2

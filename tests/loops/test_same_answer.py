"""Steps whose answer hangs on more than their tensors' numbers, by either engine."""

import collections
import functools
import types

import pytest
import torch
from torch import nn

import rspn
from tests.engine.support import alone
from tests.loops.support import assert_same, fused, plain

eager = functools.partial(rspn.scan, engine="eager")


@pytest.fixture
def auto(monkeypatch):
    monkeypatch.setattr("rspn.loops.scanning.PATIENCE", 0)
    return rspn.scan


@pytest.mark.parametrize("lengths", [None, [5, 5]])
def test_an_output_that_later_steps_overwrite(lengths):
    x = torch.randn(2, 5, 3)
    y, _ = eager(lambda x, h: (h.add_(x), h), x, torch.zeros(2, 3), lengths=lengths)
    torch.testing.assert_close(y, x.cumsum(1))


def in_a_deque(zeros):
    line = collections.deque([zeros] * 4, maxlen=4)
    return lambda x, _: (line[0], line.append(x))


def in_attributes(zeros):
    own = types.SimpleNamespace(a=zeros, b=zeros, c=zeros, d=zeros)

    def step(x, _):
        y, own.a, own.b, own.c, own.d = own.a, own.b, own.c, own.d, x
        return y, None

    return step


@pytest.mark.parametrize("loop", [fused, eager])
@pytest.mark.parametrize("delay", [in_a_deque, in_attributes])
def test_a_delay_line_that_starts_as_one_tensor(delay, loop):
    x, zeros = torch.randn(2, 12, 3), torch.zeros(2, 3)
    expected = x.roll(4, 1)
    expected[:, :4] = 0
    torch.testing.assert_close(loop(delay(zeros), x)[0], expected)
    expected[:, 6:10] = 0
    reset = (torch.arange(12) == 6).expand(2, 12)
    torch.testing.assert_close(loop(delay(zeros), x, reset=reset)[0], expected)


def test_a_state_that_holds_one_tensor_twice_and_is_written_in_place(auto):
    def step(x, state):
        state[0].add_(x)
        return state[1] * 1, state

    x = torch.randn(2, 5, 3)
    for _ in range(3):
        assert not fused(step, x, (torch.zeros(2, 3), torch.zeros(2, 3)))[0].any()
    torch.testing.assert_close(auto(step, x, (torch.zeros(2, 3),) * 2)[0], x.cumsum(1))


@pytest.mark.parametrize(
    "step",
    [
        lambda time, h: (h + (time + 0 * h > 1.7e9), h),
        lambda time, h: (h + (time > 1.7e9), h),
        lambda time, h: (h + time.argmax(1, True), h),
        lambda time, h: (time, h),
    ],
)
def test_times_in_float64_beside_a_state_in_float32(step, auto):
    times, start = 1.7e9 + torch.randn(2, 5, 3), torch.zeros(2, 3).float()
    torch.testing.assert_close(auto(step, times, start), plain(step, times, start), rtol=0, atol=0)


class Decays(rspn.Node):
    def __init__(self, is_bounded):
        super().__init__(output=rspn.Vector(3), state=rspn.Vector(3))
        self.is_bounded, self.rate = is_bounded, nn.Parameter(torch.randn(3))
        self.rate.bounded = True

    def step(self, x, h):
        h = x + h * (self.rate.sigmoid() if self.is_bounded(self.rate) else self.rate)
        return h, h


@pytest.mark.parametrize(
    "is_bounded",
    [
        lambda rate: isinstance(rate, nn.Parameter),
        lambda rate: rate.requires_grad,
        lambda rate: getattr(rate, "bounded", False),
        lambda rate: rate.grad is not None,
    ],
)
def test_a_branch_on_what_kind_of_tensor_a_weight_is(is_bounded, auto, monkeypatch):
    monkeypatch.setattr("rspn.engine.runner.PATIENCE", 0)
    node, x, start = Decays(is_bounded), torch.randn(2, 4, 3), torch.zeros(2, 3)
    net, node.rate.grad = alone(node, "auto"), torch.ones(3)
    loops = [auto, plain]
    assert_same(lambda loop: loop(node.step, x, start), [node.rate], loops)
    with torch.no_grad():
        for node.rate.requires_grad in (True, False):
            expected = plain(node.step, x, start)[0]
            torch.testing.assert_close(auto(node.step, x, start)[0], expected)
            torch.testing.assert_close(net(x)[0]["node"], expected)


def test_lengths_with_as_many_layers_as_samples():
    layers, x, lengths = nn.GRU(3, 4, 2), torch.randn(2, 5, 3), [5, 2]

    def step(x, h):
        y, h = layers(x[None], h)
        return y[0], h

    _, expected = layers(nn.utils.rnn.pack_padded_sequence(x, lengths, batch_first=True))
    torch.testing.assert_close(eager(step, x, torch.zeros(2, 2, 4), lengths=lengths)[1], expected)


def test_lengths_with_as_many_running_means_as_samples():
    norm, x = nn.BatchNorm1d(2, momentum=1.0), torch.randn(2, 3, 2)
    eager(lambda x, _: (norm(x), None), x, lengths=[3, 1])
    torch.testing.assert_close(norm.running_mean, (x[0, 2] + x[1, 0]) / 2)


def test_what_is_refused_by_name(auto):
    x = torch.randn(2, 4, 3)
    with pytest.raises(rspn.InputError, match="Recurrent"):
        rspn.scan(nn.LSTMCell(3, 3), x)
    with pytest.raises(rspn.InputError, match="tensors of 2 rows"):
        auto(lambda x, h: (h.sum(), h + x), x, x[:, 0])
    with pytest.raises(rspn.InputError, match="PackedSequence"):
        alone(rspn.nodes.GRU(3))(nn.utils.rnn.pack_sequence(list(x)))

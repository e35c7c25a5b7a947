"""A context of another length is served by the same kernel, where padding changes nothing."""

import logging

import pytest
import torch
from torch import nn

import rspn
from tests.loops.support import assert_same


def attention(x, state, memory, layers):
    (h, covered), (keys, hidden) = state, memory
    near = layers["near"](covered[:, None]).mT
    scores = (layers["match"](keys) + (h + x)[:, None] + near).tanh().sum(-1)
    weights = scores.masked_fill(hidden, -torch.inf).softmax(1)
    h = (weights[:, None] @ keys)[:, 0] + keys.amax(1) * h.sin()
    return (h, weights), (h, covered + weights)


def calls(step, lengths, weights):
    for batch, length in lengths:
        x, keys = torch.randn(batch, 3, 3), torch.randn(batch, length, 3, requires_grad=True)
        hidden = (torch.rand(batch, length) < 0.3) & (torch.arange(length) > 0)
        state = torch.randn(batch, 3), torch.rand(batch, length, requires_grad=True)
        model = lambda loop: loop(step, x, state, (keys, hidden))  # noqa: B023, E731
        assert_same(model, [keys, state[1], *weights])


def test_attention_with_coverage_traces_once_for_each_power_of_two(traces):
    layers = nn.ModuleDict({"match": nn.Linear(3, 3), "near": nn.Conv1d(1, 3, 3, padding=1)})
    lengths = [(2, 7), (2, 9), (2, 1), (2, 3), (2, 16), (2, 17), (2, 30)]
    calls(lambda *given: attention(*given, layers), lengths, [*layers.parameters()])
    assert len(traces) == 3


COUNTING = {
    "mean": lambda keys, h: (keys * h[:, None]).mean(1),
    "last": lambda keys, h: keys[:, -1] * h,
    "only in the gradient": lambda keys, h: (keys + (h - h.detach())[:, None]).sum(1),
}


@pytest.mark.parametrize("name", COUNTING)
def test_a_step_that_counts_the_positions_gets_its_own_kernels(name):
    def step(x, state, memory):
        h = COUNTING[name](memory[0], state[0]) + state[1].sum(1, True)
        return h, (h.sin() + x, state[1])

    calls(step, [(2, 5), (2, 16), (2, 6), (2, 7)], [])


def test_second_derivatives_with_a_memory_from_a_closure(traces):
    x = torch.randn(2, 3, 3)
    for length in (4, 5, 6):
        keys = torch.randn(2, length, 3, requires_grad=True)

        def slope(loop, keys=keys):
            def step(x, h):
                h = ((keys @ (h + x)[..., None]).softmax(1) * keys).sum(1)
                return h, h

            return torch.autograd.grad(loop(step, x, x[:, 0])[0].sum(), keys, create_graph=True)

        assert_same(slope, [keys])
    assert len(traces) == 2


def test_auto_stops_compiling_for_a_number_that_keeps_changing(traces, caplog):
    x = torch.randn(2, 16, 1)
    with caplog.at_level(logging.WARNING, "rspn"):
        for call in range(12):
            gain = call / 10
            y, _ = rspn.scan(lambda x, h: (x * gain, h), x, x[:, 0])  # noqa: B023
            torch.testing.assert_close(y, x * gain)
    assert len(traces) == 5
    assert "gain keeps changing" in caplog.text

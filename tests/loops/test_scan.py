"""`rspn.scan` gives what the plain loop gives."""

import collections
import dataclasses
import functools
import logging

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import rspn
from tests.engine.support import alone
from tests.loops.support import assert_same, fused, plain

Pair = collections.namedtuple("Pair", "h c")


@pytest.fixture
def x():
    return torch.randn(5, 4, 3, requires_grad=True)


def twice(value):
    return value, value


def test_a_fresh_lambda_traces_once_for_any_batch_length_and_instance(x, traces):
    for given in (x, x[[0, 1, 2, 3, 4, 0], :2], x):
        cell, h = nn.GRUCell(3, 2), torch.randn(len(given), 2, requires_grad=True)
        model = lambda loop: loop(lambda x, h: twice(cell(x, h)), given, h)  # noqa: B023, E731
        assert_same(model, [x, h, *cell.parameters()])
    assert len(traces) == 1


def test_trees_of_inputs_outputs_and_state(x):
    cell, table = nn.LSTMCell(5, 2), nn.Embedding(4, 2)

    def step(given, state):
        h, c = cell(torch.cat([given["x"], table(given["word"])], 1), state["lstm"])
        count = state["count"] + (h[:, 0] > 0)
        return (h, {"sign": c > 0}), {"lstm": Pair(h, c), "count": count, "nothing": None}

    given = {"x": x, "word": torch.randint(4, (5, 4))}
    zeros = torch.zeros(5, 2)
    state = {"lstm": Pair(zeros, zeros), "count": torch.zeros(5).long(), "nothing": None}
    assert_same(lambda loop: loop(step, given, state), [x, *cell.parameters(), table.weight])
    y, last = fused(step, given, state)
    assert y[1]["sign"].dtype == torch.bool
    assert type(last["lstm"]) is Pair


def test_a_dataclass_as_state_and_no_output(x):
    @dataclasses.dataclass(frozen=True)
    class Mean:
        total: torch.Tensor

    y, last = fused(lambda x, s: (None, Mean(s.total + x)), x, Mean(torch.zeros(5, 3)))
    assert y is None
    torch.testing.assert_close(last.total, x.sum(1))


START = nn.Parameter(torch.zeros(3, dtype=torch.float64))
FIRST_STEPS = {
    "zeros": lambda x, h: twice(x + 0.5 * (torch.zeros_like(x) if h is None else h)),
    "the input": lambda x, h: twice(x + 0.5 * (x if h is None else h)),
    "learned, but zero so far": lambda x, h: twice(x + 0.5 * (START if h is None else h)),
    "no state at all": lambda x, h: (x * START.exp(), None),
}


@pytest.mark.parametrize("name", FIRST_STEPS)
def test_none_as_the_first_state(name, x):
    for given in (0 * x, x, x[:, :1]):
        assert_same(lambda loop, given=given: loop(FIRST_STEPS[name], given), [x, START])


def one_by_one(step, x, state, lengths, reverse, reset, context):
    """Each sample alone, on just its real steps."""
    y, last = torch.zeros(5, 4, 2), []
    for b, length in enumerate(lengths):
        h = first = None if state is None else state[b : b + 1]
        for t in reversed(range(length)) if reverse else range(length):
            y[b : b + 1, t], h = step(
                x[b : b + 1, t], first if reset[b, t] else h, context[b, None]
            )
        last.append(torch.zeros(1, 2) if h is None else h)
    return y, torch.cat(last)


@pytest.mark.parametrize("engine", ["fused", "eager"])
@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("has_state", [False, True])
def test_lengths_reverse_reset_and_context(x, engine, reverse, has_state):
    cell, lengths, reset = nn.GRUCell(3, 2), [4, 2, 0, 3, 1], torch.rand(5, 4) < 0.4
    h, memory = torch.randn(5, 2, requires_grad=True), torch.randn(5, 6, 3, requires_grad=True)
    real = torch.arange(4) < torch.tensor(lengths)[:, None]

    def step(x, h, memory):
        attention = (memory @ x[..., None]).softmax(1)
        return twice(cell((attention * memory).sum(1), h))

    options = {"lengths": lengths, "reverse": reverse, "reset": reset, "context": memory}
    assert_same(
        lambda loop: loop(
            step, x.where(real[..., None], torch.nan), h if has_state else None, **options
        ),
        [x, h, memory, *cell.parameters()],
        [functools.partial(rspn.scan, engine=engine), one_by_one],
    )


def test_second_derivatives_checkpoints_and_torch_func(x):
    cell = nn.RNNCell(3, 2)

    def model(loop, x=x):
        gain = cell.bias_ih.exp()
        return loop(lambda x, h: twice(cell(x, h) * gain), x)[0]

    def slope(loop):
        return torch.autograd.grad(model(loop).square().sum(), x, create_graph=True)

    assert_same(slope, [x, *cell.parameters()])
    assert_same(lambda loop: checkpoint(model, loop, use_reentrant=False), cell.parameters())
    found = torch.func.grad(lambda x: model(rspn.scan, x).square().sum())(x)
    torch.testing.assert_close(found, slope(plain)[0])


def test_lengths_under_torch_func(x):
    def total(gain):
        return rspn.scan(lambda x, h: twice(h + x * gain), x, 0 * x[:, 0], lengths=[1] * 5)[1].sum()

    torch.testing.assert_close(torch.func.grad(total)(torch.ones(())), x[:, 0].sum())


def test_a_seed_reproduces_the_first_call_too(x):
    results = []
    for seed in (1, 1, 2):
        torch.manual_seed(seed)
        results.append(fused(lambda x, h: twice(h + nn.functional.dropout(x)), x, x[:, 0])[0])
    assert torch.equal(results[0], results[1])
    assert not torch.equal(results[0], results[2])


def test_a_loop_in_a_step(x):
    def inner(loop):
        return lambda x, h: twice(loop(lambda x, h: twice((h + x[:, None]).sin()), x, h)[1])

    assert_same(lambda loop: loop(inner(loop), x, x[:, 0]), [x])


def test_a_network_in_a_step(x):
    net = alone(rspn.nodes.GRU(3))
    step = lambda x, h: twice(net(torch.stack([x, h], 1))[0]["node"][:, 1])  # noqa: E731
    for _ in range(2):
        assert_same(lambda loop: loop(step, x, x[:, 0]), [x, *net.parameters()])


def test_auto_names_the_line_that_keeps_it_eager_once(caplog):
    def step(x, h):
        h = h + torch.from_numpy(x.numpy())
        return h, h

    x = torch.randn(2, 16, 3)
    with caplog.at_level(logging.WARNING, "rspn"):
        for _ in range(2):
            torch.testing.assert_close(rspn.scan(step, x, 0 * x[:, 0])[0], x.cumsum(1))
    (message,) = caplog.messages
    line = step.__code__.co_firstlineno + 1
    assert f"test_scan.py:{line}: h = h + torch.from_numpy(x.numpy())" in message


def test_a_steps_own_error_is_raised_as_it_is():
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        rspn.scan(lambda x, h: twice(x @ h), torch.randn(2, 16, 3), torch.randn(2, 3))


BAD = {
    "PackedSequence": {"x": nn.utils.rnn.pack_sequence([torch.ones(2, 1)])},
    r"x should be \[batch, time": {"x": (torch.ones(2, 3), torch.ones(2, 4))},
    "x should be a tensor": {"x": torch.ones(2, 3).numpy()},
    "lengths should be 0 to 3": {"lengths": [1, 4]},
    r"reset should be \[2, 3\]": {"reset": [True, False]},
    "context should have 2 rows": {"context": torch.ones(3)},
    "engine must be": {"engine": "quick"},
    r"should return \(output, state\)": {"step": lambda x, h: x},
    "output should be tensors of 2 rows": {"step": lambda x, h: (x.sum(), h)},
}


@pytest.mark.parametrize("message", BAD)
def test_bad_arguments(message):
    with pytest.raises(rspn.InputError, match=message):
        rspn.scan(**{"step": lambda x, h: (x, h), "x": torch.ones(2, 3, 1)} | BAD[message])

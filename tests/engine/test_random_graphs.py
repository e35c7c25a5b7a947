import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.engine.support import assert_matches_eager, graphs, stepped

pytestmark = pytest.mark.usefixtures("uncompiled")


def random_call(data, engine, dtype, batches):
    torch.manual_seed(data.draw(st.integers(0, 99)))
    graph, outputs = data.draw(graphs())
    net = graph.build(outputs, engine).to(dtype)
    batch, steps = data.draw(st.sampled_from(batches)), data.draw(st.sampled_from([1, 4]))
    lengths = torch.randint(0, steps + 1, (batch,)) if data.draw(st.booleans()) else None
    state = {k: torch.randn_like(v).requires_grad_() for k, v in net.initial_state(batch).items()}
    return net, torch.randn(batch, steps, 3, dtype=dtype), lengths, state


@settings(max_examples=25)
@given(st.data())
def test_eager_equals_one_sample_and_one_step_at_a_time(data):
    net, x, lengths, state = random_call(data, "eager", torch.float64, [1, 5])
    expected = stepped(net, x, [x.shape[1]] * len(x) if lengths is None else lengths, state)
    torch.testing.assert_close(net(x, lengths=lengths, state=state), expected)


@pytest.mark.parametrize(
    ("dtype", "tolerance"),
    [(torch.float64, 1e-9), pytest.param(torch.float32, 1e-4, marks=pytest.mark.slow)],
)
@settings(max_examples=25)
@given(data=st.data())
def test_fused_equals_eager(dtype, tolerance, data):
    net, x, lengths, state = random_call(data, "fused", dtype, [1, 2, 7, 17])
    assert_matches_eager(net, x, tolerance, lengths=lengths, state=state)


@settings(max_examples=15)
@given(st.data())
@pytest.mark.slow
def test_each_sample_can_have_its_own_weights(data):
    net, x, lengths, _ = random_call(data, "fused", torch.float64, [2, 9])
    weights = dict(net.named_parameters())
    names = data.draw(st.lists(st.sampled_from(sorted(weights)), min_size=1, unique=True))
    population = {
        name: (torch.randn(len(x), *weights[name].shape).double() / 3).requires_grad_()
        for name in names
    }
    assert_matches_eager(net, x, lengths=lengths, population=population)
    together, _ = net(x, population=population)
    net.engine = "eager"
    last = {name: rows[-1] for name, rows in population.items()}
    by_itself, _ = torch.func.functional_call(net, last, x[-1:])
    torch.testing.assert_close({name: rows[-1:] for name, rows in together.items()}, by_itself)

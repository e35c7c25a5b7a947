"""Each way that a kernel has for a shape of its own gives the eager loop's numbers."""

import time

import pytest
import torch

from rspn import Graph, InputError, Node, Symbol, Vector
from rspn.engine.columns import split_columns
from rspn.engine.kernel import calls, sweeps, team
from rspn.engine.kernel.products import hoisting, routines
from rspn.nodes import GRU, LSTM, Dense, Embedding
from rspn.nodes.tabular import Ensemble, Readers
from tests.engine.support import alone, assert_matches_eager, stack_net


@pytest.fixture
def two_threads():
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(1)


@pytest.mark.skipif(not team.team_address(), reason="needs OpenMP")
@pytest.mark.usefixtures("two_threads")
@pytest.mark.parametrize(("batch", "lanes"), [(1, 1), (21, 8)])
@pytest.mark.slow
def test_threads_share_the_products_of_a_step(batch, lanes, monkeypatch):
    for module in (routines, calls, sweeps):
        monkeypatch.setattr(module, "WEIGHTS_FOR_A_THREAD", 2000)
    net, x = stack_net("fused", hidden=43).double(), torch.randn(batch, 3, 3).double()
    assert_matches_eager(net, x, lengths=torch.randint(1, 4, (batch,)))
    shape = net(x)[0]["y"].grad_fn.call.shape
    assert (shape.workers, shape.sharers, calls.lanes_for(batch, x.dtype, 0)) == (1, 2, lanes)

    monkeypatch.setattr(team.crowding, "_resting_until", 0)
    monkeypatch.setattr(team.crowding, "WINDOW", 0)
    monkeypatch.setattr(team.crowding, "REST", 1e6)
    together = net(x)[0]["y"]
    with team.crowding:
        time.sleep(0.05)  # as if another program had the cores
    with team.crowding:
        assert team.crowding.threads.value == 1
    assert torch.equal(net(x)[0]["y"], together)


@pytest.mark.usefixtures("uncompiled")
@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize("cell", [LSTM, GRU])
def test_an_inputs_products_run_over_several_steps(cell, batch, monkeypatch):
    monkeypatch.setattr(hoisting, "FEWEST_WEIGHTS", 1)
    net, x = alone(cell(5)), torch.randn(batch, 37, 3).double().requires_grad_()
    assert_matches_eager(net, x.detach(), lengths=[37, 33, 2][:batch])
    text = net(x)[0]["node"].grad_fn.call.kernel.source.text
    assert f"(time - start) % {hoisting.STEPS}" in text
    assert f"done % {hoisting.STEPS} == {hoisting.STEPS - 1}" in text


@pytest.mark.usefixtures("uncompiled")
@pytest.mark.parametrize("batch", [1, 3, 11])
def test_products_in_groups(batch):
    graph = Graph(x=5)
    graph.add("read", Readers(3, 4), "x")
    graph.add("y", Ensemble(2, [17, 4], 1), "read")
    net = graph.build(engine="fused").double()
    assert_matches_eager(net, torch.randn(batch, 3, 5).double())


def test_a_large_matrix_is_split_with_its_gradients():
    matrix = torch.nn.Parameter(torch.randn(600, 500))
    parts = split_columns(matrix, [7, 493])
    assert all(part.is_contiguous() for part in parts)
    assert torch.equal(torch.cat(parts, 1), matrix)
    loss = sum(part.square().sum() for part in parts)
    for create_graph in (False, True):
        (gradient,) = torch.autograd.grad(loss, matrix, None, True, create_graph)
        assert torch.equal(gradient, 2 * matrix)
    assert (torch.autograd.grad(gradient.sum(), matrix)[0] == 2).all()


class Filter(Node):
    def __init__(self):
        super().__init__(output=Vector(1), state=Vector(5))
        self.gains = torch.nn.Parameter(torch.rand(5) / 3)

    def step(self, x, past):
        y = x.prod(1, keepdim=True) - (self.gains * past).sum(1, keepdim=True).tanh()
        return y, torch.cat([y, past[:, :-1]], 1)


@pytest.mark.parametrize("batch", [1, 19])
def test_a_tiny_step(batch):
    state = {"node": torch.randn(batch, 5).requires_grad_()}
    lengths = torch.randint(0, 30, (batch,))
    net, x = alone(Filter()).float(), torch.randn(batch, 30, 3)
    assert_matches_eager(net, x, 1e-4, lengths=lengths, state=state)
    assert "local(" in net(x)[0]["node"].grad_fn.call.kernel.source.text


@pytest.mark.parametrize("batch", [1, 3])
@torch.no_grad()
def test_a_token_at_a_time_follows_changing_weights(batch):
    graph = Graph(x=Symbol(120))
    graph.add("vector", Embedding(5), "x")
    graph.add("h", LSTM(70), "vector")
    graph.add("y", Dense(120), "h")
    net, tokens, state = graph.build(engine="fused"), torch.randint(120, (batch, 7)), None
    reference = graph.build(engine="eager")
    for step in range(5):
        net["h"].gates.weight.data.mul_(1.1)
        reference.load_state_dict(net.state_dict())
        expected = reference(x=tokens[:, step : step + 2], state=state)[0]["y"][:, :1]
        outputs, state = net(x=tokens[:, step : step + 1], state=state)
        torch.testing.assert_close(outputs["y"], expected)
    torch.testing.assert_close(net(x=tokens), reference(x=tokens))
    with pytest.raises(InputError, match="symbols 0 to 119"):
        net(x=torch.full((batch, 1), 120), state=state)
    with pytest.raises(InputError, match="no part 'other'"):
        net(x=tokens[:, :1], state={"h.h": state["h.h"], "other": state["h.c"]})

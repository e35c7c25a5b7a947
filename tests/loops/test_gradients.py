import pytest
import torch

import rspn
from rspn.nodes import LSTM, Stack
from tests.loops.support import fused, plain


def by_autograd(step, x, state, loss):
    starts, outputs = [], []
    for time in range(x.shape[1]):
        starts.append({name: part.clone().requires_grad_() for name, part in state.items()})
        y, state = step(x[:, time], starts[-1])
        outputs.append(y)
    total = loss(torch.stack(outputs, 1))
    each = {name: [start[name] for start in starts] for name in state}
    return {
        name: torch.stack(torch.autograd.grad(total, parts, retain_graph=True), 1)
        for name, parts in each.items()
    }


@pytest.mark.parametrize("engine", ["eager", "fused"])
def test_a_leaky_sums_gradient_fades_as_the_closed_form_says(engine, uncompiled):
    gradient = rspn.state_gradients(
        lambda x, h: (h, h / 2 + x),
        torch.randn(2, 5, 1),
        torch.zeros(2, 1),
        loss=lambda _, last: last.sum(),
        lengths=[5, 2],
        engine=engine,
    )
    assert gradient[..., 0].tolist() == [
        [1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2],
        [1 / 4, 1 / 2, 0, 0, 0],
    ]


@pytest.mark.parametrize("engine", ["eager", "fused"])
def test_a_networks_are_those_of_single_calls(engine, uncompiled):
    graph = rspn.Graph(x=2)
    graph.add("lstm", LSTM(3), "x", rspn.delayed("stack"))
    graph.add("stack", Stack(depth=3, width=2), "lstm")
    net, x = graph.build("stack", "eager").double(), torch.randn(4, 6, 2).double()

    def step(x, state):
        outputs, state = net(x[:, None], state=state)
        return outputs["stack"][:, 0], state

    wanted = by_autograd(step, x, net.initial_state(4), lambda y: y.sin().sum())
    found = rspn.state_gradients(net, x, loss=lambda y, _: y["stack"].sin().sum(), engine=engine)
    torch.testing.assert_close(found, wanted)
    assert all(weight.grad is None for weight in net.parameters())


def test_a_layer_and_a_state_with_its_layers_first(uncompiled):
    layers, cell, x = torch.nn.GRU(3, 2), torch.nn.GRUCell(3, 2), torch.randn(4, 5, 3)
    cell.load_state_dict(dict(zip(cell.state_dict(), layers.parameters(), strict=True)))

    def step(x, h):
        y, h = layers(x[None], h)
        return y[0], h

    def slopes(model, *shape):
        return rspn.state_gradients(model, x, torch.zeros(shape), loss=lambda y, _: y.sum())

    torch.testing.assert_close(slopes(step, 1, 4, 2)[:, :, 0], slopes(rspn.Recurrent(cell), 4, 2))


def test_a_last_state_that_the_loss_ignores_has_no_effect():
    def step(x, state):
        return torch.tanh(x + state), torch.log(x * weight)

    weight, x = torch.ones(3, requires_grad=True), torch.rand(4, 6, 3) + 0.1
    x[:, -1] = 0
    ends = [loop(step, x, torch.zeros(4, 3))[0].sum() for loop in (fused, plain)]
    torch.testing.assert_close(*(torch.autograd.grad(end, weight) for end in ends))

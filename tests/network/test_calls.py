import pytest
import torch

from rspn import Graph, InputError
from rspn.nodes import LSTM, Dense
from tests.engine.support import results_and_gradients, stack_net

pytestmark = pytest.mark.usefixtures("uncompiled")
ENGINES = pytest.mark.parametrize("engine", ["eager", "fused"])


@ENGINES
@pytest.mark.parametrize("depth", [4, None])
def test_a_split_sequence_equals_the_whole(engine, depth):
    net, x = stack_net(engine, depth=depth), torch.randn(2, 20, 3)
    head, state = net(x[:, :12])
    tail, _ = net(x[:, 12:], state=state)
    torch.testing.assert_close(torch.cat([head["y"], tail["y"]], 1), net(x)[0]["y"])


@ENGINES
def test_padding_is_never_read(engine):
    net, x = stack_net(engine), torch.randn(4, 6, 3)
    x[1, 2:], x[2] = torch.nan, torch.nan
    signals, state = net(x, lengths=[6, 2, 0, 6])
    short, short_state = net(x[1:2, :2])
    torch.testing.assert_close(signals["y"][1:2, :2], short["y"])
    torch.testing.assert_close({name: part[1:2] for name, part in state.items()}, short_state)
    assert not signals["y"][1, 2:].any()
    assert not any(part[2].any() for part in state.values())
    signals["y"].sum().backward()
    assert all(weight.grad.isfinite().all() for weight in net.parameters())


@ENGINES
def test_gradients_match_finite_differences(engine):
    net = stack_net(engine, hidden=2, depth=2).double()
    x, c = torch.randn(1, 3, 3).double(), torch.randn(1, 2).double()
    assert torch.autograd.gradcheck(
        lambda x, c: net(x, state={"controller.c": c})[0]["y"],
        [x.requires_grad_(), c.requires_grad_()],
    )


def test_lstm_equals_pytorchs():
    graph, theirs, x = Graph(x=3), torch.nn.LSTM(3, 5, batch_first=True), torch.randn(2, 7, 3)
    graph.add("h", LSTM(5), "x")
    net = graph.build(engine="fused")
    weights = {
        "h.gates.weight": torch.cat([theirs.weight_ih_l0, theirs.weight_hh_l0], 1),
        "h.gates.bias": theirs.bias_ih_l0 + theirs.bias_hh_l0,
    }
    net.load_state_dict(weights)
    torch.testing.assert_close(net(x)[0]["h"], theirs(x)[0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"u": torch.ones(2, 4, 3)}, r"takes the inputs \['x'\], got \['u'\]"),
        ({"x": torch.ones(2, 3)}, r"should be \[batch, time, 3\], got \[2, 3\]"),
        ({"x": torch.ones(2, 0, 3)}, "above 0"),
        ({"lengths": [1, 5]}, "0 to 4, got 5"),
        ({"lengths": [1]}, "2 whole numbers"),
        ({"state": {"h": torch.ones(2, 5)}}, "no part 'h'"),
        ({"state": {"controller.h": torch.ones(1, 5)}}, r"should be \[2, 5\], got \[1, 5\]"),
        ({"population": {"y.linear.bias": torch.ones(3, 2)}}, r"\[2, 2\], got .* \[3, 2\]"),
    ],
)
def test_bad_arguments_say_expected_and_got(arguments, message):
    given = arguments if "u" in arguments else {"x": torch.ones(2, 4, 3)} | arguments
    with pytest.raises(InputError, match=message):
        stack_net("fused")(**given)


def test_auto_may_use_pytorchs_own_lstm():
    graph = Graph(x=3, u=2)
    graph.add("h", LSTM(13), "x", "u")
    graph.add("y", Dense(2), "h")
    net, found = graph.build().double(), {}
    inputs = {"x": torch.randn(2, 9, 3), "u": torch.randn(2, 9, 2)}
    state = {"h.c": torch.randn(2, 13).double().requires_grad_()}
    leaves = [*net.parameters(), *state.values()]
    for net.engine in ("auto", "fused", "eager"):
        results = results_and_gradients(lambda: net(**inputs, state=state), leaves)
        found[net.engine_used] = results
    torch.testing.assert_close(found["torch"], found["eager"])
    torch.testing.assert_close(found["fused"], found["eager"])

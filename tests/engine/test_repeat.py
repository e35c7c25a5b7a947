"""A call that is just like the last two skips the choices, and nothing else does."""

import pytest
import torch

from rspn import Graph, NotFusable, Symbol
from rspn.engine.fused import Fused
from rspn.nodes import RNN, Embedding, Stack
from tests.engine.support import HAS_TORCHSCRIPT, alone, results_and_gradients, stack_net

pytestmark = pytest.mark.usefixtures("uncompiled")


def settled(net, x):
    for _ in range(3):
        net(x)
    return net


def assert_next_call_is_right(net, x, **arguments):
    leaves = [leaf for leaf in (x, *net.parameters()) if leaf.requires_grad]
    found = results_and_gradients(lambda: net(x, **arguments), leaves)
    net.engine = "eager"
    torch.testing.assert_close(found, results_and_gradients(lambda: net(x, **arguments), leaves))
    assert net.engine_used == "eager"


def test_a_repeat_reads_new_inputs_and_weights_and_counts_its_work(monkeypatch):
    net = settled(stack_net("auto").double(), torch.randn(2, 16, 3))
    monkeypatch.delattr(Fused, "prepare")
    net["y"].linear.weight = torch.nn.Parameter(torch.randn(5, 2).double().T)
    counted = net.work_counted
    net(torch.randn(2, 16, 3))[1]["stack"].detach().add_(1)
    assert net.work_counted == counted * 4 / 3
    assert_next_call_is_right(net, torch.randn(3, 16, 2).double().permute(2, 1, 0))


@pytest.mark.parametrize("change", ["input", "frozen", "lengths", "state", "population", "steps"])
def test_a_call_that_differs(change):
    net, x = stack_net("fused").double(), torch.randn(2, 3, 3).double()
    net["y"].requires_grad_(change != "frozen")
    settled(net, x).requires_grad_()
    values = {
        "lengths": [1, 2],
        "state": {"controller.c": torch.randn(2, 5)},
        "population": {"y.linear.bias": torch.randn(2, 2).double()},
    }
    arguments = {change: values[change]} if change in values else {}
    x = x[:, :2] if change == "steps" else x.requires_grad_(change == "input")
    assert_next_call_is_right(net, x, **arguments)


@pytest.mark.parametrize("transform", ["autocast", "func", "dual", *["trace"] * HAS_TORCHSCRIPT])
@pytest.mark.filterwarnings("ignore")
def test_a_transform_is_not_repeated(transform):
    net, x = alone(RNN(2), "auto").float().requires_grad_(False), torch.randn(2, 16, 3)
    net.expect_steps(100_000)
    assert settled(net, x).engine_used == "fused"
    used = []

    def call(other):
        y = net(x)[0]["node"]
        used.append(net.engine_used)
        return y.sum() * other.sum()

    {
        "autocast": torch.autocast("cpu")(call),
        "func": torch.func.grad(call),
        "dual": torch.autograd.forward_ad.dual_level()(call),
        "trace": lambda other: torch.jit.trace(call, other, check_trace=False),
    }[transform](torch.ones(1))
    assert used == ["eager"]


def test_a_given_state_is_repeated_until_a_memory_must_grow():
    net, x = alone(Stack(width=2)), torch.randn(2, 40, 3).double()
    state, outputs = None, []
    for time in range(40):
        found, state = net(x[:, time : time + 1], state=state)
        outputs.append(found["node"])
    net.engine = "eager"
    torch.testing.assert_close(torch.cat(outputs, 1), net(x)[0]["node"])


class LearnedStart(RNN):
    def initial_state(self, batch, dtype, device):
        return self.linear.bias.expand(batch, -1) * 2


@pytest.mark.parametrize("node", [lambda: LearnedStart(2), lambda: Stack(width=2)])
def test_a_start_that_is_learned_or_grows(node):
    x = torch.randn(2, 20, 3).double()
    net = settled(alone(node()), x)
    torch.nn.init.normal_(list(net.parameters())[-1])
    assert_next_call_is_right(net, x)


def test_symbols():
    graph = Graph(x=Symbol(4))
    graph.add("vector", Embedding(2), "x")
    graph.add("h", RNN(2), "vector")
    net = settled(graph.build(engine="fused").double(), torch.randint(4, (2, 3)))
    assert_next_call_is_right(net, torch.randint(4, (2, 3)))


def test_a_kernel_is_given_no_memory_of_another_device():
    net, x = alone(RNN(2)), torch.randn(2, 3, 3).double()
    with torch.device("meta"):
        settled(net, x)
    assert_next_call_is_right(net, x)
    net.engine = "fused"
    settled(net, x)["node"].to("meta")
    with pytest.raises(NotFusable, match="not on the CPU"):
        net(x)

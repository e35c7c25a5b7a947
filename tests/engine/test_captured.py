"""Loops as CUDA graphs. Without a GPU, a stand-in records and replays on the same memory."""

import contextlib
import gc
import weakref
from unittest import mock

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.checkpoint import checkpoint

from rspn.engine import captured, job
from rspn.engine.conditional import when
from rspn.engine.replay import CudaGraphs, Replay
from rspn.nodes import LSTM
from rspn.nodes.recurrent import end_to_end
from tests.engine.support import Through, alone, results_and_gradients, stack_net

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


class Recording(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.operations = []

    @classmethod
    def _should_skip_dynamo(cls):
        return False

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func.overloadpacket.__name__ in ("_local_scalar_dense", "nonzero"):
            raise RuntimeError("operation not permitted when stream is capturing")
        result = func(*args, **(kwargs or {}))
        if not func.is_view and torch.Tag.inplace_view not in func.tags:
            self.operations.append((func, args, kwargs or {}, result))
        return result

    def replay(self):
        with torch.no_grad():
            for func, args, kwargs, result in self.operations:
                pairs = zip(tree_leaves(result), tree_leaves(func(*args, **kwargs)), strict=True)
                for kept, new in pairs:
                    kept.data.copy_(new)


class StandIn:
    """As CUDA graphs: no Python runs in a replay, and results are overwritten by the next one."""

    launches = records = 0

    def __init__(self, device):
        pass

    def record(self, work):
        with Recording() as recording:
            results = work()
        StandIn.records += 1

        def launch():
            StandIn.launches += 1
            recording.replay()

        return launch, results


@pytest.fixture
def stand_in(monkeypatch):
    monkeypatch.setattr(job, "CAPTURED_ON", "cpu")
    monkeypatch.setattr(captured, "CudaGraphs", StandIn)
    StandIn.launches = StandIn.records = 0


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def device(request):
    if request.param == "cpu":
        request.getfixturevalue("stand_in")
    return request.param


def ready(net, device="cpu"):
    net.engine = "auto"
    net.expect_steps(10**6)
    return net.to(device, torch.float64)


def engines_over(net, calls, batch=4, arguments=dict):
    """What ran each of some calls on fresh numbers, all of which must match the eager loop."""
    used = []
    for _ in range(calls):
        x = torch.randn(batch, 4, 3).to(net.device, net.dtype).requires_grad_()
        leaves, given, found = [x, *net.parameters()], arguments(), []
        for net.engine in ("eager", "auto"):
            found.append(results_and_gradients(lambda: net(x, **given), leaves))  # noqa: B023
        torch.testing.assert_close(*found)
        used.append(net.engine_used)
        with torch.no_grad():
            next(net.parameters()).mul_(1.1)
    return used


def test_replays_follow_new_inputs_weights_lengths_and_state(device, caplog):
    net = ready(stack_net("auto"), device)

    def arguments():
        state = {name: torch.rand_like(part) for name, part in net.initial_state(4).items()}
        own = torch.randn(4, 3).to(device, torch.float64)
        population = {"stack.action.bias": own}
        return {"lengths": torch.randint(0, 4, (4,)), "state": state, "population": population}

    assert engines_over(net, 5, arguments=arguments) == ["eager", *["captured"] * 4]
    assert not caplog.text
    assert device == "cuda" or (StandIn.records, StandIn.launches) == (2, 4 + 3)


def test_calls_and_backward_passes_may_interleave(device):
    net, found = ready(stack_net("auto"), device), []
    inputs, weight = torch.randn(5, 4, 3, 3).double(), net["controller"].gates.weight
    for net.engine in ("auto", "auto", "eager"):
        outputs = [net(x)[1]["controller.h"] for x in inputs]
        found.append([*outputs, *(torch.autograd.grad(h.sum(), weight)[0] for h in outputs)])
    torch.testing.assert_close(found[1], found[2])


def test_second_derivatives_and_checkpoints(device):
    net, found = ready(alone(Through(lambda x, n: x.tanh())), device), []
    x, weight = torch.randn(4, 3, 3).to(device, torch.float64), net["node"].mix.weight
    for net.engine in ("eager", "auto", "auto"):
        (slope,) = torch.autograd.grad(net(x)[0]["node"].sum(), weight, create_graph=True)
        again = checkpoint(lambda x: net(x[:2])[0]["node"].sum(), x, use_reentrant=False)
        found.append(torch.autograd.grad(slope.square().sum() + again, weight))
    torch.testing.assert_close(found[2], found[0])


def test_a_changed_attribute_is_captured_again(device):
    node = Through(lambda x, n: when(x[:, 0] > 0, lambda y: (y * n.gain,), (x,), (x,))[0])
    net = ready(alone(node), device)
    for node.gain in (2.0, 3.0):
        assert engines_over(net, 3) == ["eager", "captured", "captured"]


def test_a_step_that_reads_a_value_is_never_captured(device, caplog):
    net = ready(alone(Through(lambda x, n: x if x.sum() > 0 else -x)), device)
    assert engines_over(net, 3) == ["eager"] * 3
    assert caplog.text.count("reads a tensor's value") == 1


@pytest.mark.usefixtures("stand_in")
@pytest.mark.parametrize(
    ("record", "message"),
    [(lambda _, work: (lambda: None, work()), "differed"), (lambda *_: 1 / 0, "not be captured")],
)
def test_a_faulty_capture_ends_in_the_eager_loop(record, message, monkeypatch, caplog):
    monkeypatch.setattr(StandIn, "record", record)
    assert engines_over(ready(stack_net("auto")), 4)[-1] == "eager"
    assert message in caplog.text


@pytest.mark.usefixtures("stand_in")
def test_only_so_many_shapes_are_captured(monkeypatch):
    monkeypatch.setattr(captured, "GRAPHS_KEPT", 4)
    net = ready(stack_net("auto"))
    assert [engines_over(net, 2, batch)[-1] for batch in (1, 2, 3, 1)] == [
        *["captured", "captured", "eager", "captured"]
    ]


def test_a_plain_lstm_runs_on_pytorchs_own(device, recwarn):
    assert engines_over(ready(alone(LSTM(5)), device), 2) == ["torch"] * 2
    assert not [warning for warning in recwarn if "contiguous" in str(warning.message)]


class OnlyOnce(torch.autograd.Function):
    """As cuDNN's recurrent layers, whose backward pass has no derivative."""

    @staticmethod
    def forward(ctx, *results):
        return tuple(result.clone() for result in results)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx, *seeds):
        return seeds


@pytest.mark.parametrize("in_a_checkpoint", [False, True])
def test_a_plain_lstm_has_a_second_derivative(device, in_a_checkpoint, monkeypatch):
    lstm = torch.lstm
    monkeypatch.setattr(torch, "lstm", lambda *given: OnlyOnce.apply(*lstm(*given)))
    net, found = ready(alone(LSTM(5)), device), []
    x = torch.randn(4, 6, 3).to(device, torch.float64).requires_grad_()

    def loss(x):
        return net(x)[0]["node"].square().sum()

    for net.engine in ("eager", "auto"):
        value = checkpoint(loss, x, use_reentrant=False) if in_a_checkpoint else loss(x)
        (slope,) = torch.autograd.grad(value, x, create_graph=True)
        found.append(torch.autograd.grad(value + slope.square().sum(), [x, *net.parameters()]))
    assert net.engine_used == "torch"
    torch.testing.assert_close(*found)


@pytest.mark.usefixtures("stand_in")
def test_graphs_are_freed_with_their_network_and_without_the_collector(monkeypatch):
    kept, record = [], Replay.record
    monkeypatch.setattr(Replay, "record", lambda *a: (kept.append(weakref.ref(a[0])), record(*a)))
    net = ready(stack_net("auto"))
    assert engines_over(net, 3)[-1] == "captured"
    gc.collect()
    gc.disable()
    try:
        del net
        assert [replay() for replay in kept] == [None, None]
    finally:
        gc.enable()


@pytest.fixture
def cuda(monkeypatch):
    """Enough of torch.cuda for PyTorch's own `torch.cuda.graph`, with a stream in force."""
    fake = mock.MagicMock(in_force="default")

    class OnStream:
        def __init__(self, stream):
            self.stream = stream

        def __enter__(self):
            self.before, fake.in_force = fake.in_force, self.stream

        def __exit__(self, *_):
            fake.in_force = self.before

    names = ["CUDAGraph", "Stream", "current_stream", "synchronize", "empty_cache"]
    for name in [*names, "get_sync_debug_mode", "set_sync_debug_mode"]:
        monkeypatch.setattr(torch.cuda, name, getattr(fake, name))
    monkeypatch.setattr(torch.cuda, "stream", OnStream)
    monkeypatch.setattr(torch.cuda, "device", contextlib.nullcontext)
    monkeypatch.setattr(torch._C, "_host_emptyCache", fake.host, raising=False)
    return fake


def test_nothing_is_collected_during_a_capture(cuda):
    _, results = CudaGraphs("cuda").record(lambda: [gc.isenabled(), cuda.in_force])
    assert results == [False, cuda.Stream()]
    assert gc.isenabled()


@pytest.mark.parametrize("call", ["capture_begin", "capture_end"])
def test_a_failed_capture_leaves_the_side_stream(cuda, call):
    getattr(cuda.CUDAGraph(), call).side_effect = RuntimeError("capture invalidated")
    with pytest.raises(RuntimeError, match="capture invalidated"):
        CudaGraphs("cuda").record(list)
    assert cuda.in_force == "default"
    assert gc.isenabled()


def test_weights_lie_end_to_end_as_cudnn_wants():
    weights = [torch.randn(4, 3), torch.randn(4, 1), torch.randn(4)]
    laid = end_to_end(weights)
    torch.testing.assert_close(laid, weights)
    assert [part.data_ptr() - laid[0].data_ptr() for part in laid] == [0, 48, 64]

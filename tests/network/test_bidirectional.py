import pytest
import torch
from torch.nn.utils import rnn

import rspn
from rspn import Graph, delayed
from rspn.nodes import GRU, LSTM, MTRNN, RNN, Dense, RunningMax, SecondOrderRNN


def reader(node, engine="auto"):
    graph = Graph(x=3)
    graph.add("both", node, "x")
    graph.add("y", Dense(2), "both")
    return graph.build(["both", "y"], engine).double()


@pytest.mark.parametrize("engine", ["eager", "fused"])
@pytest.mark.parametrize(("kind", "peer"), [(LSTM, torch.nn.LSTM), (GRU, torch.nn.GRU)])
def test_it_equals_pytorchs_layer_on_unequal_lengths(kind, peer, engine, uncompiled):
    net, lengths = reader(kind(4, bidirectional=True), engine), torch.tensor([5, 2, 1])
    theirs = peer(3, 4, batch_first=True, bidirectional=True).double()
    net["both"].load_torch(theirs)
    x = torch.randn(3, 5, 3, dtype=torch.float64, requires_grad=True)
    packed, final = theirs(rnn.pack_padded_sequence(x, lengths, batch_first=True))
    wanted = rnn.pad_packed_sequence(packed, batch_first=True)[0]
    outputs, state = net(x, lengths=lengths)
    assert net.engine_used == engine
    torch.testing.assert_close(outputs["both"], wanted)
    last = (final[0][1], "both.backwards.h") if kind is LSTM else (final[1], "both.backwards")
    torch.testing.assert_close(state[last[1]], last[0])
    torch.testing.assert_close(
        *(torch.autograd.grad(y.sin().sum(), x) for y in (outputs["both"], wanted))
    )


@pytest.mark.parametrize("kind", [RNN, SecondOrderRNN, RunningMax, MTRNN])
def test_the_first_step_sees_the_last_and_a_saved_run_does_too(kind, tmp_path):
    sizes = ([4, 2], [1, 4]) if kind is MTRNN else (4,)
    net, x = reader(kind(*sizes, bidirectional=True)), torch.randn(8, 3, 3).double()
    rspn.save(net, tmp_path / "run")
    y, other = (n(v)[0]["both"] for n, v in ((net, x), (net, x + torch.eye(3)[2][:, None])))
    assert y[:, 0, :4].equal(other[:, 0, :4]) and not y[:, 0, 4:].equal(other[:, 0, 4:])
    assert rspn.load(tmp_path / "run").net(x)[0]["both"].equal(y)


@pytest.mark.parametrize("method", ["bptt", "evolution"])
def test_it_learns_what_comes_next(method):
    graph = Graph(x=1)
    graph.add("both", RNN(2, bidirectional=True), "x")
    graph.add("y", Dense(1), "both")
    x = torch.randn(200, 6, 1)
    following = torch.cat([x[:, 1:], 0 * x[:, :1]], 1) / 2
    rate = {"learning_rate": 0.05} if method == "bptt" else {}
    run = rspn.train(graph.build(engine="eager"), (x, following), method=method, steps=100, **rate)
    assert run.metrics["train/validation_loss"] < following.var() / 4


def test_what_needs_single_steps_is_refused(tmp_path):
    net, x = reader(GRU(2, bidirectional=True)), torch.randn(1, 2, 3)
    outer = Graph(x=3)
    outer.add("inner", net, "x")
    for attempt in (
        lambda: net(x, state=net(x)[1]),
        lambda: rspn.Live(net).step(x=x[:, 0]),
        lambda: rspn.export(net, tmp_path / "net.xlsx"),
        outer.build,
    ):
        with pytest.raises(rspn.InputError, match="bidirectional"):
            attempt()


@pytest.mark.parametrize(("source", "cause"), [("y", "on a loop"), ("x", "delayed edge")])
def test_a_loop_or_a_delay_forbids_it(source, cause):
    graph = Graph(x=3)
    graph.add("both", GRU(2, bidirectional=True), "x", delayed(source))
    graph.add("y", Dense(1), "both")
    with pytest.raises(rspn.WiringError, match=cause):
        graph.build()

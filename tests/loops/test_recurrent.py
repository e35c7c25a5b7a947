"""`rspn.Recurrent`, as a layer and as a node."""

import pytest
import torch
from torch import nn

import rspn
from tests.engine.support import alone, assert_matches_eager
from tests.loops.support import assert_same, plain


@pytest.mark.parametrize("kind", ["RNN", "GRU", "LSTM"])
def test_both_ways_it_equals_pytorchs_own_layer(kind):
    peer = getattr(nn, kind)(3, 2, batch_first=True, bidirectional=True)
    layer = rspn.Recurrent(getattr(nn, f"{kind}Cell")(3, 2), bidirectional=True, engine="fused")
    layer.load_state_dict(dict(zip(layer.state_dict(), peer.parameters(), strict=True)))
    x, lengths = torch.randn(4, 5, 3, requires_grad=True), [5, 2, 4, 1]
    packed = nn.utils.rnn.pack_padded_sequence(x, lengths, True, enforce_sorted=False)
    expected = nn.utils.rnn.pad_packed_sequence(peer(packed)[0], True)[0]
    assert_same(lambda y: y, [x], [layer(x, lengths=lengths)[0], expected])
    torch.testing.assert_close(alone(layer)(x, lengths=lengths)[0]["node"], expected)
    torch.testing.assert_close(layer(x, lengths=lengths)[0], expected)  # it is still whole


@pytest.mark.parametrize("reverse", [False, True])
def test_both_directions_keep_episodes_apart(reverse):
    layer, x = rspn.Recurrent(nn.GRUCell(3, 2), bidirectional=True), torch.randn(2, 7, 3)
    reset = (torch.arange(7) == 3).expand(2, 7)
    expected = torch.cat([layer(x[:, :3])[0], layer(x[:, 3:])[0]], 1)
    if reverse:
        x, reset, expected = x.flip(1), reset.flip(1), expected.flip(1)
    torch.testing.assert_close(layer(x, reset=reset, reverse=reverse)[0], expected)


@rspn.register("test_leaky_cell")
class LeakyCell(nn.Module):
    """It reads its weights through a dict, and may start from a state that it learns."""

    def __init__(self, learned):
        super().__init__()
        self.learned, self.start = learned, nn.Parameter(torch.zeros(3))
        self.gain = nn.Parameter(torch.randn(3))
        self.table = {"gain": self.gain}

    def forward(self, x, state):
        if state is None:
            state = {"h": self.start.expand_as(x) if self.learned else torch.zeros_like(x)}
        h = (state["h"] * self.table["gain"] + x).tanh()
        return 2 * h, {"h": h}


@pytest.mark.parametrize("learned", [False, True])
def test_a_cell_of_ones_own_as_a_node_runs_evolves_and_saves(learned, tmp_path):
    cell, x = LeakyCell(learned), torch.randn(2, 4, 3)
    net = alone(rspn.Recurrent(cell))
    assert_same(lambda y: y, cell.parameters(), [net(x)[0]["node"], plain(cell, x)[0]])
    gains = torch.randn(2, 3, requires_grad=True)
    assert_matches_eager(net, x, population={"node.cell.gain": gains})
    rspn.save(net, tmp_path / "run")
    torch.testing.assert_close(rspn.load(tmp_path / "run").net.double()(x), net(x))


def test_a_cell_that_needs_a_first_state():
    class Sum(nn.Module):
        def forward(self, x, h):
            return x + h

    x = torch.randn(2, 4, 3)
    with pytest.raises(rspn.WiringError, match="give state=SIZE"):
        alone(rspn.Recurrent(Sum()))
    torch.testing.assert_close(rspn.Recurrent(Sum(), state=3)(x)[0], x.cumsum(1))
    torch.testing.assert_close(alone(rspn.Recurrent(Sum(), state=3))(x)[0]["node"], x.cumsum(1))

import shutil

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import rspn
from rspn import Graph, Grid, InputError, Symbol, WiringError, delayed
from rspn.network import network_from_spec
from rspn.nodes import RNN, Autoencoder, Conv, Dense, Pool, Reshape, Threshold, Wrapped
from tests.engine.support import assert_matches_eager
from tests.nodes.support import output, wired


def test_a_neuron_fires_at_or_above_its_threshold():
    net = wired(Threshold(weights=[0.5, 0.25], threshold=0.75), x=2)
    assert output(net, x=[[[0, 0], [1, 0], [1, 1], [2, 1]]]).flatten().tolist() == [0, 0, 1, 1]


def test_convolution_and_pooling_slide_their_windows():
    x = torch.tensor([[[[1.0, 2, 4, 8, 16]]]])
    net = wired(Conv(1), x=Grid(1, 5))
    net["y"].filters.load_state_dict(
        {"weight": torch.tensor([[[1.0, 0, -1]]]), "bias": torch.ones(1)}
    )
    assert output(net, x=x).flatten().tolist() == [-1, -2, -5, -11, 9]
    assert output(wired(Pool(), x=Grid(1, 5)), x=x).flatten().tolist() == [2, 8]
    assert output(wired(Pool(2, "mean", 3), x=Grid(1, 5)), x=x).flatten().tolist() == [1.5, 12]


@pytest.mark.parametrize(
    ("make", "signal", "message"),
    [
        (lambda: Threshold(weights=[1, 2, 3]), 2, r"shape \[1, 2\]"),
        (lambda: Conv(2), Grid(1, 2, 2, 2), "channels, rows, columns"),
        (lambda: Pool(3), Grid(1, 2), "smaller than the kernel"),
        (lambda: Reshape([2, 2]), 5, "cannot fill"),
        (lambda: Wrapped(nn.Linear(3, 2)), 2, "module refuses it"),
        (lambda: Wrapped(nn.Flatten(0)), 2, "one .* tensor"),
        (lambda: Wrapped(nn.GRUCell(2, 2)), 2, "Use rspn.Recurrent"),
    ],
)
def test_a_node_that_does_not_fit_is_refused_when_built(make, signal, message):
    with pytest.raises(WiringError, match=message):
        wired(make(), x=signal)


def test_pretraining_teaches_each_layer_in_turn():
    rows = torch.randn(500, 2) @ torch.randn(2, 8) / 4
    net = wired(Autoencoder([4, 2]), x=8)
    errors = net["y"].pretrain(rows, steps=300)
    rebuilt = net(x=rows[None])[0]["y.rebuilt"][0]
    assert len(errors) == 2
    assert F.mse_loss(rebuilt, rows) < 0.1 * rows.var()


@rspn.register("scaled_block")
class Block(nn.Module):
    def __init__(self, inner, scale=1.0):
        super().__init__()
        self.inner, self.scale = inner, scale

    def forward(self, x):
        return x + self.scale * self.inner(x)


MODULES = {
    "grouped": lambda: nn.Conv2d(2, 4, (2, 3), stride=(2, 1), padding=1, groups=2, bias=False),
    "dilated": lambda: nn.Conv2d(2, 1, 2, dilation=2, padding="same"),
    "circular": lambda: nn.Conv2d(2, 1, 3, padding=1, padding_mode="circular"),
    "reflected": lambda: nn.Conv2d(2, 1, 3, padding=1, padding_mode="reflect"),
    "replicated": lambda: nn.Conv2d(2, 1, 3, padding=1, padding_mode="replicate"),
    "transposed": lambda: nn.ConvTranspose2d(
        2, 2, 2, stride=2, padding=1, output_padding=1, groups=2
    ),
    "max": lambda: nn.MaxPool2d(3, 2, 1),
    "average": lambda: nn.AvgPool2d(3, 2, 1, count_include_pad=False),
    "global": lambda: nn.AdaptiveAvgPool2d(1),
    "batch norm": lambda: nn.BatchNorm2d(2),
    "group norm": lambda: nn.GroupNorm(1, 2),
    "upsample": lambda: nn.Upsample(scale_factor=2),
    "own": lambda: Block(nn.Sequential(nn.Linear(4, 4), nn.PReLU(), nn.Dropout()), 0.5),
}


@pytest.mark.parametrize("name", MODULES)
def test_a_wrapped_module_fuses_in_a_loop_and_saves(name, uncompiled, tmp_path):
    graph = Graph(x=2)
    graph.add("h", Dense(24), "x", delayed("y"))
    graph.add("grid", Reshape([2, 3, 4]), "h")
    graph.add("wrapped", Wrapped(nn.Sequential(MODULES[name](), nn.Flatten())), "grid")
    graph.add("y", Dense(1, "tanh"), "wrapped")
    net, x = graph.build(engine="fused").double().eval(), torch.randn(2, 2, 2).double()
    assert_matches_eager(net, x)
    rspn.save(net, tmp_path / "run")
    torch.testing.assert_close(output(rspn.load(tmp_path / "run").net, x=x), output(net, x=x))


def test_a_module_is_written_in_a_config_as_plain_data():
    layers = [{"class": "Embedding", "num_embeddings": 5, "embedding_dim": 3}, {"class": "Tanh"}]
    spec = {
        "inputs": {"x": Symbol(5)},
        "nodes": {"y": {"type": "module", "module": layers, "from": "x"}},
    }
    net = network_from_spec(spec)
    assert torch.equal(output(net, x=[[4]])[0, 0], net["y"].module[0].weight[4].tanh())
    layers[1]["class"] = "functional"
    with pytest.raises(InputError, match="No module is called 'functional'"):
        network_from_spec(spec)


def test_a_module_without_a_name_cannot_be_saved(tmp_path):
    class Linear(nn.Linear):
        pass

    with pytest.raises(InputError, match="no registered name"):
        rspn.save(wired(Wrapped(Linear(2, 2)), x=2), tmp_path / "run")


@pytest.mark.parametrize("frozen", [True, False])
def test_a_run_that_holds_a_run_stays_whole_without_its_folder(frozen, tmp_path):
    inner, x = wired(RNN(2), x=2), torch.randn(3, 4, 2)
    rspn.save(inner, tmp_path / "inner")
    held = {"type": "run", "path": str(tmp_path / "inner"), "frozen": frozen, "from": "h"}
    nodes = {"h": {"type": "dense", "size": 2, "from": "x"}, "y": held}
    rspn.save(network_from_spec({"inputs": {"x": 2}, "nodes": nodes}), tmp_path / "outer")
    shutil.rmtree(tmp_path / "inner")
    assert "inner" not in (tmp_path / "outer/run.json").read_text()
    net = rspn.load(tmp_path / "outer").net
    y = output(net, x=x)
    torch.testing.assert_close(y, output(inner, x=net["h"].linear(x)))
    y.sum().backward()
    assert net["h"].linear.weight.grad.any()
    assert all((weight.grad is None) == frozen for weight in net["y"].parameters())

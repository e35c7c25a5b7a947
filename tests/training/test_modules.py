"""`rspn.train` on modules that are not graphs, and on graphs that cannot be saved."""

import copy
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils import prune
from torch.utils.data import DataLoader

import rspn
from rspn.nodes import GRU, Dense, Wrapped
from tests.runs.nets import same_weights

ONE_STEP = {"optimiser": "sgd", "learning_rate": 0.01, "clip": None, "steps": 1, "validation": 0}


class Translator(nn.Module):
    """An encoder and a decoder, each a graph, whose sequences differ in length."""

    def __init__(self):
        super().__init__()
        encoder, decoder = rspn.Graph(x=2), rspn.Graph(x=2, thought=4)
        encoder.add("memory", GRU(4), "x")
        decoder.add("memory", GRU(4), "x", "thought")
        decoder.add("y", Dense(3), "memory")
        self.encoder, self.decoder = encoder.build(engine="eager"), decoder.build(engine="eager")
        self.dropout = nn.Dropout(0.0)

    def forward(self, source, prompt, lengths=None):
        (thought,) = self.encoder(source, lengths=lengths)[1].values()
        thoughts = self.dropout(thought)[:, None].expand(-1, prompt.shape[1], -1)
        return self.decoder(prompt, thoughts)[0]["y"]


def sentences(sizes=((2, 4), (5, 1), (3, 3))):
    return [((torch.randn(n, 2), torch.randn(m, 2)), torch.randint(3, (m,))) for n, m in sizes]


def assert_one_step(net, data, loss_by_hand, **settings):
    twin = copy.deepcopy(net)
    loss_by_hand(twin).backward()
    torch.optim.SGD(twin.parameters(), 0.01).step()
    run = rspn.train(net, data, **ONE_STEP | settings)
    torch.testing.assert_close(net.state_dict(), twin.state_dict())
    return run


def test_an_encoder_and_a_decoder_never_learn_from_padding():
    cases = sentences()

    def loss(net):
        logits = [net(source[None], prompt[None])[0] for (source, prompt), _ in cases]
        return functional.cross_entropy(torch.cat(logits), torch.cat([y for _, y in cases]))

    run = assert_one_step(Translator(), cases, loss)
    assert "train/accuracy" in run.metrics
    assert not list(Path().iterdir())


@pytest.mark.parametrize("form", ["tuple", "dict", "loader"])
def test_several_inputs_in_each_form(form):
    source, prompt, y = torch.randn(4, 5, 2), torch.randn(4, 3, 2), torch.randn(4, 3, 3)
    data = {
        "tuple": ((source, prompt), y),
        "dict": {"prompt": prompt, "source": source, "y": y},
        "loader": DataLoader([((a, b), c) for a, b, c in zip(source, prompt, y, strict=True)], 4),
    }[form]
    assert_one_step(Translator(), data, lambda net: functional.mse_loss(net(source, prompt), y))


def test_images_with_labels_and_numpy_rows_with_numbers():
    images, labels = torch.randn(6, 1, 4, 4), torch.randint(3, (6,))
    net = nn.Sequential(nn.Conv2d(1, 2, 3), nn.Flatten(), nn.Linear(8, 3))
    assert_one_step(net, (images, labels), lambda n: functional.cross_entropy(n(images), labels))
    x, y = torch.randn(6, 3), torch.randn(6)
    data = x.double().numpy(), y.numpy()
    assert_one_step(nn.Linear(3, 1), data, lambda net: functional.mse_loss(net(x)[:, 0], y))


def test_a_loss_gets_what_the_module_returns():
    x, y = torch.randn(4, 5, 2), torch.randn(4, 3)

    def loss(returned, target):
        return functional.mse_loss(returned[1][0], target)

    gru = nn.GRU(2, 3, batch_first=True)
    assert_one_step(gru, (x, y), lambda net: loss(net(x), y), loss=loss)
    assert_one_step(gru, (x, y), lambda net: functional.mse_loss(net(x)[0][:, -1], y))


def test_sparse_and_complex_weights():
    class Rotated(nn.Module):
        def __init__(self):
            super().__init__()
            self.table = nn.Embedding(5, 2, sparse=True)
            self.turn = nn.Parameter(torch.randn(2, dtype=torch.cfloat))

        def forward(self, symbols):
            return (self.table(symbols) * self.turn).real

    x, y, net = torch.randint(5, (6,)), torch.randn(6, 2), Rotated()
    assert_one_step(net, (x, y), lambda net: functional.mse_loss(net(x), y))
    run = rspn.train(net.table, (x, y), optimiser="SparseAdam", steps=2)
    assert run.metrics["train/best_step"] == 2


def test_a_module_that_would_read_padding_is_refused():
    class Averaging(nn.Linear):
        def forward(self, x):
            return super().forward(x.mean(1))

    with pytest.raises(rspn.InputError, match="lengths"):
        rspn.train(Averaging(2, 1), [(torch.ones(n, 2), torch.ones(1)) for n in (1, 2, 3, 4)])


def test_a_modules_run_resumes_and_opens_into_a_module():
    net, cases = Translator(), sentences()
    net.dropout.p = 0.5
    broken, settings = copy.deepcopy(net), {"steps": 4, "validate_every": 2, "restarts": 1}
    rspn.train(net, cases, **settings)
    rspn.train(broken, cases, out="run", callback=lambda v: v.step == 2, **settings)
    rspn.train(broken, cases, out="run", resume=True, **settings)
    assert same_weights(rspn.load("run", into=Translator()).net, net)
    with pytest.raises(rspn.InputError, match="into="):
        rspn.load("run")
    with pytest.raises(rspn.InputError, match="differ at"):
        rspn.load("run", into=nn.Linear(2, 2))
    with pytest.raises(rspn.InputError, match="graph"):
        rspn.train(net, cases, prune=True)


def test_a_hook_on_a_node_fires_in_training():
    net, x, seen = Translator().encoder, torch.randn(4, 20, 2), []
    net.engine = "auto"
    net["memory"].register_forward_hook(lambda node, *_: seen.append(node.training))
    rspn.train(net, (x, torch.randn(4, 4)), steps=3)
    assert seen.count(True) == 3 * 20


@pytest.mark.parametrize("is_cell", [False, True])
def test_a_pruned_module_trains_in_a_graph_and_stays_pruned(is_cell):
    layer, name = (nn.GRUCell(2, 4), "weight_hh") if is_cell else (nn.Linear(2, 4), "weight")
    prune.l1_unstructured(layer, name, 0.5)
    first, graph = getattr(layer, name).detach().clone(), rspn.Graph(x=2)
    graph.add("y", rspn.Recurrent(layer) if is_cell else Wrapped(layer), "x")
    net, second, x = graph.build(), graph.build(), torch.randn(4, 3, 2)
    torch.testing.assert_close(second(x)[0], net(x)[0])
    rspn.train(net, (x, torch.randn(4, 3, 4)), steps=3)
    assert torch.equal(getattr(layer, name) != first, first != 0)
    with pytest.raises(rspn.InputError, match=r"prune\.remove"):
        rspn.save(net, "run")
    prune.remove(layer, name)
    assert same_weights(rspn.load(rspn.save(net, "run").path).net, net)

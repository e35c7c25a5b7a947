import copy

import numpy as np
import pytest
import torch

import rspn
from rspn import Batch, Graph, Vector, delayed
from rspn.nodes import GRU, LSTM, RNN, Dense, Stack, Threshold
from rspn.training.evolution.genome import Genome, put_values, values_of
from rspn.training.evolution.structure import Structure


@rspn.register("state_first")
class StateFirst(rspn.Node):
    """Its inputs are not the first columns of its weights."""

    def __init__(self):
        super().__init__(output=Vector(2), state=Vector(2))

    def setup(self, x: Vector):
        self.mix = torch.nn.Linear(2 + x.size, 2)

    def step(self, x, h):
        h = self.mix(torch.cat([h, x], 1)).tanh()
        return h, h


def largest():
    graph = Graph(x=2, z=1)
    graph.add("lstm", LSTM(2), "x", "z", delayed("stack"))
    graph.add("stack", Stack(depth=4, width=2), "lstm", "x")
    graph.add("gru", GRU(2), "z", "lstm", delayed("y", 2))
    graph.add("fires", Threshold(2), "x", "gru")
    graph.add("odd", StateFirst(), "x", "z")
    graph.add("y", Dense(1), "gru", "x", "stack", "fires", "odd")
    return graph.build(engine="eager").double()


def test_every_mask_is_rebuilt_as_a_smaller_graph_that_acts_the_same():
    net, inputs = largest(), {"x": torch.randn(3, 6, 2), "z": torch.randn(3, 6, 1)}
    net["stack"].exact = True
    structure = Structure(net, Batch(inputs, None), edge_cost=1)
    assert {link.node for link in structure.links} == {"lstm", "stack", "gru", "fires", "y"}
    genome = Genome(net, dict(net.named_parameters()), structure)
    genes = np.tile(genome.encode(values_of(net)), (20, 1))
    genes[:, -genome.switches :] = np.random.default_rng(0).random((20, genome.switches)) < 0.7
    genes[0, -genome.switches :] = 0
    members, sizes = genome.decode(genes), set()
    for row in range(20):
        put_values(net, {name: values[row] for name, values in members.items()})
        plain = structure.plain()
        torch.testing.assert_close(plain(**inputs)[0], net(**inputs)[0])
        edges = sum(len(plain.wiring.edges_into(node)) for node in plain.wiring.feeds)
        assert structure.cost(values_of(net)) == edges
        sizes.add(len(plain.wiring.feeds))
    assert len(sizes) >= 4


def test_evolution_keeps_only_the_edges_that_the_task_needs():
    graph = Graph(x=1, junk=2)
    graph.add("spare", RNN(2), "x", "junk")
    graph.add("y", Dense(1), "junk", "spare", "x", delayed("x"), delayed("x", 2))
    net, x, junk = graph.build(), torch.randn(16, 5, 1), torch.randn(16, 5, 2)
    target = x - 2 * torch.cat([0 * x[:, :2], x[:, :-2]], 1)
    data = {"x": x, "junk": junk}, target
    settings = {"edge_cost": 0.05, "goal": 0.11, "validate_every": 10, "steps": 300}
    saved = rspn.load(rspn.train(copy.deepcopy(net), data, out="run", **settings).path).net
    assert list(saved.wiring.feeds) == ["y"]
    assert [str(edge) for edge in saved.wiring.edges_into("y")] == ["'x'", "delayed('x', 2)"]
    assert (saved(**data[0])[0]["y"] - target).square().mean() < 0.01


def test_a_graph_with_no_edge_to_spare_is_refused():
    graph = Graph(x=1)
    graph.add("y", Dense(1), "x")
    with pytest.raises(rspn.InputError, match="no edge can be removed"):
        rspn.train(graph.build(), (torch.ones(2, 1), torch.ones(2, 1)), edge_cost=0.1)

import torch

from rspn import Graph, Node, Vector
from rspn.nodes import GRU, Dense


class Smoother(Node):
    """Its first state is learned."""

    def __init__(self):
        super().__init__(Vector(2), Vector(2))
        self.pace = torch.nn.Parameter(torch.zeros(2))
        self.gain = 2
        self.first = torch.nn.Parameter(torch.rand(2))

    def initial_state(self, batch, dtype, device):
        return (self.gain * self.first).expand(batch, 2)

    def step(self, x, level):
        return level, level + self.pace.sigmoid() * (x - level)


def chain(*nodes, x=2):
    graph, source = Graph(x=x), "x"
    for number, node in enumerate(nodes):
        source = graph.add(f"n{number}", node, source)
    return graph.build().double()


def recurrent():
    return chain(GRU(3), Dense(2))


def sequences(cases=70, steps=5):
    x = torch.randn(cases, steps, 2, dtype=torch.float64)
    return x, x.cumsum(1) / 3

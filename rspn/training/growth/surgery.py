"""Making networks out of nodes that have their weights already."""

from collections.abc import Sequence

import torch
from torch import Tensor

from rspn.graph import Edge, Node, Vector, Wiring
from rspn.graph.node import flatten
from rspn.graph.wiring import Feeds
from rspn.network import Network
from rspn.nodes import Dense, SecondOrderRNN


def dense_with(weights: Tensor, activation: str) -> Dense:
    """A Dense node that is set up. `weights` is [inputs + 1, size], the bias in its last row."""
    node = Dense(weights.shape[1], activation)
    node.setup(Vector(len(weights) - 1))
    load(node.to(weights), weights)
    return node


@torch.no_grad()
def load(node: Dense | SecondOrderRNN, weights: Tensor) -> None:
    node.linear.weight.copy_(weights[:-1].T)
    node.linear.bias.copy_(weights[-1])


def rewired(
    net: Network, changes: dict[str, tuple[Node, Feeds]], outputs: Sequence[str] = ()
) -> Network:
    """A network that shares `net`'s nodes, but for `changes`, which come last."""
    wiring = net.wiring
    parts = {name: (net[name], f) for name, f in wiring.feeds.items() if name not in changes}
    parts |= changes
    signals = dict(wiring.inputs)
    for name, (node, _) in parts.items():
        signals |= flatten(node.output, node.output, name)
    feeds = {name: ports for name, (_, ports) in parts.items()}
    changed = Wiring(wiring.inputs, feeds, tuple(outputs) or wiring.outputs, signals)
    nodes = {name: node for name, (node, _) in parts.items()}
    return Network(changed, nodes, net.engine).to(net.device, net.dtype)


def become(net: Network, other: Network) -> None:
    """Give `net` the graph of `other`, so that whoever holds it holds the result."""
    Network.__init__(net, other.wiring, dict(other.named_children()), other.engine)  # type: ignore[arg-type]
    net.eval()


def reading(edges: Sequence[Edge]) -> Feeds:
    return {"x": tuple(edges)}

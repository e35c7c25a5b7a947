"""Naming the neurons that act as logic gates."""

import torch
from torch import Tensor

from rspn.graph import Edge, Vector
from rspn.network import Network
from rspn.nodes.activations import ACTIVATIONS
from rspn.runs.seeding import seeded
from rspn.training.growth.rows import Rows
from rspn.training.growth.surgery import rewired
from rspn.training.growth.units import layers_of, names_on
from rspn.training.task import Stream, Task


@torch.no_grad()
def gates_of(net: Network, task: Task, seed: int) -> dict[str, str]:
    """A formula such as `AND(x[0], NOT h[1])` for each neuron that obeys it on the training set.

    A neuron is on when its sum is above 0. Any other signal counts only if it takes just two
    values, and the higher is on.
    """
    with seeded(seed, Stream.TRAINING):
        values = _signals(net, Rows(task, task.training_set()))
    on = {name: v == v.max() for name, v in values.items() if len(v.unique()) == 2}
    gates = {}
    for layer in layers_of(net):
        sums = layer.linear(torch.stack([values[name] for name in layer.reads], 1))
        values |= zip(layer.names, ACTIVATIONS[layer.activation](sums).T, strict=True)
        if "softmax" in layer.activation:  # a sum says nothing without its rivals
            continue
        on |= zip(layer.names, sums.T > 0, strict=True)
        for name, weights in layer.connections():
            if weights and weights.keys() <= on.keys() and (gate := _gate(on[name], weights, on)):
                gates[name] = gate
    return gates


def _gate(fires: Tensor, weights: dict[str, float], on: dict[str, Tensor]) -> str | None:
    votes = torch.stack([on[name] == (weight > 0) for name, weight in weights.items()])
    count, voters = votes.sum(0), len(weights)
    if fires.all() or not fires.any():
        return None
    least = int(count[fires].min())
    # Each input must be seen to change, and the count one short of firing must occur.
    if int(count[~fires].max()) != least - 1 or (votes == votes[:, :1]).all(1).any():
        return None
    terms = ", ".join(name if weight > 0 else f"NOT {name}" for name, weight in weights.items())
    if voters == 1:
        return terms
    kind = {(voters + 1) / 2: "MAJORITY", 1: "OR", voters: "AND"}.get(least)
    return kind and f"{kind}({terms})"


def _signals(net: Network, rows: Rows) -> dict[str, Tensor]:
    """Each number on each edge that carries a vector, as [rows]."""
    wiring = net.wiring
    edges = dict.fromkeys(
        edge
        for node in wiring.feeds
        for edge in wiring.edges_into(node)
        if isinstance(wiring.signals[edge.source], Vector)
    )
    if not edges:
        return {}
    watched = rewired(net, {}, list(dict.fromkeys(edge.source for edge in edges))).eval()
    outputs = [watched(**batch.inputs, lengths=batch.lengths)[0] for batch in rows.batches]
    values: dict[str, Tensor] = {}
    for edge in edges:
        carried = rows.joined(_delayed(each[edge.source], edge) for each in outputs)
        values |= zip(names_on(net, edge), carried.T, strict=True)
    return values


def _delayed(values: Tensor, edge: Edge) -> Tensor:
    return torch.nn.functional.pad(values, (0, 0, edge.delay, 0))[:, : values.shape[1]]

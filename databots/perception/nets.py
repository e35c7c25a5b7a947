"""The where net, which bounds tables, and the what net, which gives each cell its role."""

import copy
from dataclasses import replace
from functools import cache
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

import rspn
from databots.perception.retina import RECEPTORS, Retina
from databots.perception.view import CLUES
from rspn import Graph, Grid, Network, Node, register
from rspn.graph import positive
from rspn.nodes import Conv
from rspn.tables.layout import Role

WEIGHTS = Path(__file__).with_name("weights")
_BAND_CELLS = 60_000
_OVERLAP = 24


@register("databots.sweep")
class Sweep(Node):
    """A residual layer over [batch, channels, rows, columns] that sees near and far.

    Gated recurrences of `memory` units run down, up, right and left: h ← g h + (1 − g) v, where g
    and v come from the cell. A gate can carry a header down its column, or forget it at a gap.

    y = x + W relu(conv3×3(x) + U [h_down, h_up, h_right, h_left])
    """

    def __init__(self, memory: int = 8) -> None:
        super().__init__()
        self.memory = positive("memory", memory)

    def setup(self, x: Grid) -> None:
        if len(x.shape) != 3:
            raise ValueError("expected Grid(channels, rows, columns)")
        channels, self.output = x.shape[0], x
        self.near = torch.nn.Linear(9 * channels, channels)  # a matrix, which SOAP can train
        self.vertical = torch.nn.Linear(channels, 4 * self.memory)
        self.horizontal = torch.nn.Linear(channels, 4 * self.memory)
        self.far = torch.nn.Linear(4 * self.memory, channels, bias=False)
        self.mix = torch.nn.Linear(channels, channels)

    def step(self, x: Tensor, state: None) -> tuple[Tensor, None]:
        cells = x.permute(0, 2, 3, 1)
        kernel = self.near.weight.unflatten(1, (3, 3, -1)).permute(0, 3, 1, 2)
        near = functional.conv2d(x, kernel, self.near.bias, padding=1).permute(0, 2, 3, 1)
        swept = [*_both_ways(self.vertical(cells), 1), *_both_ways(self.horizontal(cells), 2)]
        change = self.mix(torch.relu(near + self.far(torch.cat(swept, -1))))
        return (cells + change).permute(0, 3, 1, 2), None


def _both_ways(drive: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    forward, backward = drive.movedim(axis, 0).chunk(2, -1)
    gates, values = torch.stack([forward, backward.flip(0)], 1).chunk(2, -1)
    gates = torch.sigmoid(gates.contiguous() + 1)
    memories = [torch.zeros_like(gates[0])]
    for gate, news in zip(gates, values - gates * values, strict=True):
        memories.append(torch.addcmul(news, gate, memories[-1]))
    forward, backward = torch.stack(memories[1:]).unbind(1)
    return forward.movedim(0, axis), backward.flip(0).movedim(0, axis)


def where_graph(rows: int = 8, columns: int = 8, width: int = 32, depth: int = 4) -> Graph:
    """Gives two logits a cell: that it is in a table, and that it is in a table's first row."""
    return sweep_graph({"clues": len(CLUES)}, 2, rows, columns, width, depth)


def what_graph(rows: int = 8, columns: int = 8, width: int = 24, depth: int = 3) -> Graph:
    """Gives a logit for each Role. `bounds` has the where net's two answers as 0 or 1."""
    return sweep_graph({"clues": len(CLUES), "bounds": 2}, len(Role), rows, columns, width, depth)


def sweep_graph(
    inputs: dict[str, int],
    outputs: int,
    rows: int = 8,
    columns: int = 8,
    width: int = 24,
    depth: int = 3,
) -> Graph:
    """From the retina's `cells` and the channels of further `inputs`, to `logits` for each cell."""
    channels = {"cells": len(RECEPTORS), **inputs}
    graph = Graph(**{name: Grid(count, rows, columns) for name, count in channels.items()})
    last = graph.add("seen", Conv(width, 1), graph.add("retina", Retina(), "cells"), *inputs)
    for layer in range(depth):
        last = graph.add(f"sweep{layer}", Sweep(), last)
    graph.add("logits", Conv(outputs, 1), last)
    return graph


@cache
def shipped(name: str) -> Network:
    """One of the trained nets of perception.

    Args:
        name: `where` or `what`.

    Returns:
        The net. It is shared, so copy it before you train it.
    """
    return rspn.load(WEIGHTS / name, engine="eager").net


def resized(net: Network, rows: int, columns: int) -> Network:
    """Fit a net of perception to windows of another size, to save, train or export it.

    Args:
        net: What `shipped` gives.
        rows: The window's height in cells.
        columns: Its width.

    Returns:
        A copy with the same weights.
    """
    net = _rewired(copy.deepcopy(net), rows, columns)
    for name in net.wiring.feeds:
        net[name].output = net.wiring.signals[name]
    return net


def _rewired(net: Network, rows: int, columns: int) -> Network:
    """The very same nodes, wired for a window of another size. No weight depends on it."""
    signals = {name: Grid(s.shape[0], rows, columns) for name, s in net.wiring.signals.items()}
    inputs = {name: signals[name] for name in net.wiring.inputs}
    wiring = replace(net.wiring, inputs=inputs, signals=signals)
    return Network(wiring, {name: net[name] for name in wiring.feeds}, "eager")


def logits_of(net: Network, **inputs: Tensor) -> Tensor:
    """[batch, channels, rows, columns] in and out, for any number of rows and columns."""
    steps = {name: x.to(net.device, net.dtype)[:, None] for name, x in inputs.items()}
    return _rewired(net, *inputs["cells"].shape[2:])(**steps)[0]["logits"][:, 0]


@torch.no_grad()
def look(net: Network, **inputs: Tensor) -> Tensor:
    """The logits for one view. A large one goes through in bands that overlap."""
    _, rows, columns = inputs["cells"].shape
    height, bands = max(4 * _OVERLAP, _BAND_CELLS // columns), []
    for top in range(0, rows, height):
        first = max(0, top - _OVERLAP)
        band = {name: x[None, :, first : top + height + _OVERLAP] for name, x in inputs.items()}
        bands.append(logits_of(net, **band)[0, :, top - first :][:, :height])
    return torch.cat(bands, 1).cpu()

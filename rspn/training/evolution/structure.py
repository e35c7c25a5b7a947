"""Structure as masks over one largest graph, and the plain graph that a mask leaves."""

import copy
import dataclasses
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rspn.errors import InputError
from rspn.graph import Edge
from rspn.graph.wiring import Feeds, origin_of
from rspn.network import Network, network_from_spec, network_to_spec
from rspn.runs.attributes import changed_attributes, set_attributes
from rspn.runs.seeding import seeded
from rspn.runs.snapshot import Tensors, assign, tensors_of
from rspn.training.evolution.reach import upstream
from rspn.training.task import Batch

MAX_EDGES = 256
PROBE_STEPS = 8


class Link(NamedTuple):
    """One of the edges that are joined on a port, and the columns of the weights that read it."""

    node: str
    port: str
    place: int
    edge: Edge
    columns: range
    weights: tuple[str, ...] = ()


class Structure:
    """A switch for each edge that `net` can do without, then one for each node that they leave.

    An edge that is off has zeros in its columns, so the weights alone say which edges a net has.
    """

    def __init__(self, net: Network, batch: Batch, edge_cost: float) -> None:
        self.net, self.edge_cost = net, edge_cost
        self.probe = _probe(net, batch)
        joined = _joined_edges(net)
        if len(joined) > MAX_EDGES:
            raise InputError(f"Structure evolves over {MAX_EDGES} edges at most: {len(joined)}.")
        self.links = [link for link in map(self._with_weights, joined) if link.weights]
        if not self.links:
            raise InputError(
                "trainer.edge_cost is set, but no edge can be removed. That needs a node with "
                "weights to train that reads several sources on one port."
            )
        origins = {link.edge.origin for link in self.links}
        self.nodes = [node for node in net.wiring.feeds if node in origins]
        self.switches = len(self.links) + len(self.nodes)

    def mask(self, members: Tensors, switches: Sequence[Sequence[bool]]) -> None:
        """Zero, in [members, ...] weights, each edge that is off or that leaves a node that is."""
        for row, on in enumerate(switches):
            node_is_on = dict(zip(self.nodes, on[len(self.links) :], strict=True))
            off = [
                link
                for link, is_on in zip(self.links, on, strict=False)
                if not (is_on and node_is_on.get(link.edge.origin, True))
            ]
            for link in self._removable(off):
                for name in link.weights:
                    members[name][row][..., link.columns.start : link.columns.stop] = 0

    def switches_of(self, weights: Tensors) -> list[bool]:
        off = self._off(weights)
        return [link not in off for link in self.links] + [True] * len(self.nodes)

    def cost(self, weights: Tensors) -> float:
        """What the edges of the plain graph add to the loss."""
        return self.edge_cost * sum(
            len(edges)
            for ports in self._feeds(self._off(weights)).values()
            for edges in ports.values()
        )

    def plain(self) -> Network:
        """The net without its masked edges, and without the nodes that then reach no output."""
        return self._without(self._off(tensors_of(self.net)), self.net)

    def _off(self, weights: Tensors) -> list[Link]:
        return self._removable(
            [
                link
                for link in self.links
                if not any(_columns(weights[name], link).any() for name in link.weights)
            ]
        )

    def _removable(self, off: list[Link]) -> list[Link]:
        """A port needs an edge, so one that would lose them all keeps its first."""
        losses = Counter((link.node, link.port) for link in off)
        feeds = self.net.wiring.feeds
        return [x for x in off if x.place or losses[x.node, x.port] < len(feeds[x.node][x.port])]

    def _feeds(self, off: Collection[Link]) -> dict[str, Feeds]:
        gone = {(link.node, link.port, link.place) for link in off}
        feeds = {
            node: {
                port: tuple(e for place, e in enumerate(edges) if (node, port, place) not in gone)
                for port, edges in ports.items()
            }
            for node, ports in self.net.wiring.feeds.items()
        }
        used = upstream(dataclasses.replace(self.net.wiring, feeds=feeds))
        return {node: ports for node, ports in feeds.items() if node in used}

    def _built(self, off: Collection[Link]) -> Network:
        """The smaller graph with new weights."""
        feeds, spec = self._feeds(off), network_to_spec(self.net)
        spec["nodes"] = {node: spec["nodes"][node] for node in feeds}
        for link in sorted(off, key=lambda link: -link.place):
            if link.node in feeds:
                del spec["nodes"][link.node]["from"][link.port][link.place]
        with seeded(0, 0, 0, 0):  # as when a run is saved
            return network_from_spec(spec, self.net.engine).to(self.net.device, self.net.dtype)

    def _without(self, off: Collection[Link], source: Network) -> Network:
        small, values = self._built(off), tensors_of(source)
        for name in {name for link in off for name in link.weights}:
            gone = {column for link in off if name in link.weights for column in link.columns}
            kept = [column for column in range(values[name].shape[-1]) if column not in gone]
            values[name] = values[name][..., kept]
        assign(small, {name: values[name] for name in tensors_of(small)})
        changed = changed_attributes(source, self._built([]))
        set_attributes(
            small, {n: v for n, v in changed.items() if origin_of(n) in small.wiring.feeds}
        )
        for name, weight in small.named_parameters():
            weight.requires_grad_(source.get_parameter(name).requires_grad)
        return small.eval()

    def _with_weights(self, link: Link) -> Link:
        """Name the weights that narrow without the edge, if zeroing them does the same."""
        try:
            small = self._built([link])
        except InputError:
            return link
        whole, narrow = tensors_of(self.net), tensors_of(small)
        names = tuple(name for name in narrow if narrow[name].shape != whole[name].shape)
        trained = {name for name, weight in self.net.named_parameters() if weight.requires_grad}
        for name in names:
            *rows, width = whole[name].shape
            fits = narrow[name].shape == (*rows, width - len(link.columns))
            if not (fits and name in trained and origin_of(name) == link.node):
                return link
        found, masked = link._replace(weights=names), copy.deepcopy(self.net)
        with torch.no_grad(), seeded(0):
            for weight in masked.parameters():
                weight.add_(torch.randn_like(weight) / 2)  # a weight of 0 would hide a difference
            for name in names:
                _columns(masked.get_parameter(name), link).zero_()
        return found if self._agree(masked, self._without([found], masked)) else link

    @torch.no_grad()
    def _agree(self, masked: Network, small: Network) -> bool:
        """On the outputs, and on the state, where a difference may take long to come out."""
        results: list[Any] = []
        for net in (masked, small):
            net.engine = "eager"
            with seeded(0):
                outputs, state = net.eval()(**self.probe.inputs, lengths=self.probe.lengths)
            results.append(outputs | {f"state/{name}": part for name, part in state.items()})
        pairs = [(results[0][name], value) for name, value in results[1].items()]
        return all(
            torch.allclose(a, b, rtol=1e-3, atol=1e-4)
            for a, b in pairs
            if isinstance(a, Tensor) and a.shape == b.shape
        )


def _probe(net: Network, batch: Batch) -> Batch:
    """The batch's first steps, or noise if the task makes the network's inputs itself."""
    if batch.inputs.keys() != net.wiring.inputs.keys():
        signals = net.wiring.inputs.items()
        return Batch({name: torch.randn(8, PROBE_STEPS, *s.shape) for name, s in signals}, None)
    return batch.start(PROBE_STEPS)


def _columns(weight: Tensor, link: Link) -> Tensor:
    return weight[..., link.columns.start : link.columns.stop]


def _joined_edges(net: Network) -> list[Link]:
    links, used = [], upstream(net.wiring)
    for node, ports in net.wiring.feeds.items():
        for port, edges in ports.items():
            start = 0
            for place, edge in enumerate(edges if len(edges) > 1 and node in used else ()):
                stop = start + net.wiring.signals[edge.source].size
                links.append(Link(node, port, place, edge, range(start, stop)))
                start = stop
    return links

"""The plain record of what is connected to what."""

import graphlib
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from rspn.errors import WiringError
from rspn.graph.node import positive
from rspn.graph.signals import Signal


class Edge(NamedTuple):
    """A signal as it was some steps ago. `delayed` makes one.

    Attributes:
        source: Its name: `input`, `node` or `node.port`.
        delay: How many steps ago.
    """

    source: str
    delay: int = 0

    @property
    def origin(self) -> str:
        """The input or node that the signal comes from."""
        return origin_of(self.source)

    def __str__(self) -> str:
        steps = f", {self.delay}" if self.delay > 1 else ""
        return f"delayed({self.source!r}{steps})" if self.delay else repr(self.source)


Feeds = dict[str, tuple[Edge, ...]]
"""The edges into each port of one node."""


def delayed(source: str, steps: int = 1) -> Edge:
    """Read a signal's earlier value, which is zeros at first. Every loop needs such an edge.

    Args:
        source: Its name: `input`, `node` or `node.port`.
        steps: How many steps ago.

    Returns:
        A source for `Graph.add`.
    """
    return Edge(source, positive(f"The delay of {source!r}", steps))


def origin_of(signal: str) -> str:
    return signal.partition(".")[0]


@dataclass(frozen=True)
class Wiring:
    """A checked graph without its nodes. `signals` has the type of every input and node output."""

    inputs: dict[str, Signal]
    feeds: dict[str, Feeds]
    outputs: tuple[str, ...]
    signals: dict[str, Signal]

    def edges_into(self, node: str) -> list[Edge]:
        return [edge for edges in self.feeds[node].values() for edge in edges]

    @cached_property
    def order(self) -> list[str]:
        return same_step_order(self.feeds)

    @cached_property
    def delays(self) -> dict[str, int]:
        """The longest delay with which each signal is read."""
        edges = sorted(edge for node in self.feeds for edge in self.edges_into(node))
        return dict(edges)

    def leaving(self, members: Collection[str]) -> list[str]:
        """The signals of these nodes that are outputs, or that another node reads."""
        read = (
            source
            for reader, origin, source in self._reads
            if origin in members and reader not in members
        )
        return list(dict.fromkeys(read))

    @cached_property
    def _reads(self) -> list[tuple[str, str, str]]:
        edges = [(node, edge) for node in self.feeds for edge in self.edges_into(node)]
        outputs = [("", Edge(output)) for output in self.outputs]
        return [(reader, edge.origin, edge.source) for reader, edge in (*outputs, *edges)]


def same_step_order(feeds: dict[str, Feeds]) -> list[str]:
    """The nodes, each after those that it reads in the same step."""
    needs = {
        node: [e.origin for edges in ports.values() for e in edges if not e.delay]
        for node, ports in feeds.items()
    }
    try:
        return [name for name in graphlib.TopologicalSorter(needs).static_order() if name in feeds]
    except graphlib.CycleError as error:
        loop = error.args[1]
        raise WiringError(
            f"The loop {' -> '.join(loop)} has no delayed edge. "
            f"Delay one, as in delayed({loop[-2]!r})."
        ) from None

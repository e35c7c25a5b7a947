"""A recurrent node that reads the sequence from both ends."""

from typing import Any

import torch

from rspn.engine.schedule import smallest_stages
from rspn.errors import NotFusable, WiringError
from rspn.graph import Node, Signal, Vector, Wiring, register
from rspn.graph.node import Port, flatten, unflatten

NOT_STEPWISE = (
    "A bidirectional node reads the whole sequence at once, so it cannot go on from a state, run "
    "live, be nested in another node or be exported."
)


@register("bidirectional")
class Bidirectional(Node):
    """`node` as `forwards`, and a copy with weights of its own as `backwards`.

    `Graph.add` puts this round a node made with `bidirectional=True`. Each step's output is the
    two directions' end to end, as in PyTorch: [batch, time, any] -> [batch, time, 2 × size].
    """

    reads_both_ways = True

    def __init__(self, node: Node) -> None:
        is_sized = isinstance(node.output, Vector)
        super().__init__(output=Vector(2 * node.output.size) if is_sized else None)
        if len(node.ports()) != 1:
            raise WiringError(f"A bidirectional node has one port, got {list(node.ports())}.")
        self.forwards, self.backwards = node.directions()
        self.differentiable = node.differentiable

    def ports(self) -> dict[str, Port]:
        return self.forwards.ports()

    def setup(self, **port: Signal) -> None:
        (self.reads,) = port.values()
        for node in self.children():
            node.setup(**port)  # type: ignore[operator]
        if not isinstance(self.forwards.output, Vector):
            raise ValueError(f"to be bidirectional it must give a Vector: {self.forwards.output}")
        self.output = Vector(2 * self.forwards.output.size)
        self.state = self._joined(lambda _, node: node.state) or None

    def initial_state(self, batch: int, dtype: torch.dtype, device: torch.device) -> Any:
        return self._joined(lambda _, node: node.initial_state(batch, dtype, device)) or None

    def make_room(self, state: Any, steps: int) -> Any:
        return self._joined(
            lambda way, node: node.make_room(unflatten(node.state, state, way), steps)
        )

    def step(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        raise NotFusable(NOT_STEPWISE)

    def load_torch(self, source: torch.nn.RNNBase, layer: int = 0) -> None:
        """Copy in both directions of one of a bidirectional `source`'s layers."""
        for direction, node in enumerate(self.children()):
            node.load_torch(source, layer, direction)  # type: ignore[operator]

    def _joined(self, part_of: Any) -> dict[str, Any]:
        parts: dict[str, Any] = {}
        for way, node in self.named_children():
            parts |= flatten(node.state, part_of(way, node), way)
        return parts


def check_placement(wiring: Wiring, nodes: dict[str, Node]) -> None:
    """A later step's input must not depend on an earlier step's output."""
    for name, node in nodes.items():
        if any(inner.bidirectional or inner.reads_both_ways for inner in _held_by(node)):
            raise WiringError(f"In {name!r}: {NOT_STEPWISE}")
        if not node.reads_both_ways:
            continue
        loop = next(stage for stage in smallest_stages(wiring) if name in stage)
        edges = wiring.edges_into(name)
        if len(loop) > 1 or any(edge.origin == name for edge in edges):
            raise WiringError(f"{name!r} cannot be bidirectional: it is on a loop, {loop}.")
        if any(edge.delay for edge in edges):
            raise WiringError(f"{name!r} is bidirectional, so it cannot read a delayed edge.")


def _held_by(node: Node) -> list[Node]:
    """The nodes that `node` would call a step at a time."""
    return [] if node.reads_both_ways else [m for m in node.modules() if isinstance(m, Node)]

"""Describing a graph in Python, and nesting one in another."""

from collections.abc import Sequence
from typing import Any, Self

import torch

from rspn.errors import WiringError
from rspn.graph import Edge, Node, Signal, Wiring, register
from rspn.graph.node import Port, copy_of, flatten
from rspn.graph.signals import MAX_SIZE, signal_from_spec
from rspn.graph.wiring import Feeds, same_step_order
from rspn.network.bidirectional import Bidirectional, check_placement
from rspn.network.inference import check_source, set_up_nodes, state_signal
from rspn.network.limits import (
    MAX_NESTED_NODES,
    MAX_NESTING,
    MAX_NODES,
    TOO_DEEP,
    TOO_MANY,
    check_depth,
)
from rspn.network.module import RESERVED_NODE_NAMES, Network

_RESERVED_INPUT_NAMES = frozenset(["self", "lengths", "state", "population", "delayed"])

Sources = str | Edge | Sequence[str | Edge]


class Graph:
    """A recipe for a network: `add` its nodes, and then `build` it.

    Args:
        **inputs: Each input's size or signal type, by name, as in `Graph(x=8)`.
    """

    def __init__(self, /, **inputs: int | Signal) -> None:
        if not inputs:
            raise WiringError("A graph needs an input, as in Graph(x=8).")
        self.inputs: dict[str, Signal] = {}
        self.feeds: dict[str, Feeds] = {}
        self._recipes: dict[str, Node] = {}
        self._unbuilt: dict[str, Node] = {}
        self._nodes = 0
        for name, signal in inputs.items():
            self._check_name(name, _RESERVED_INPUT_NAMES)
            self.inputs[name] = signal_from_spec(signal)

    def add(
        self, name: str, node: "Node | Graph | Network", /, *sources: Sources, **ports: Sources
    ) -> str:
        """Add a node, and wire its inputs.

        A node with one port reads all sources, joined end to end. With several ports, give one
        source or list of sources for each, in order or by name.

        Args:
            name: What other nodes will call it.
            node: A node, or a graph or network to nest.
            *sources: Names such as `x`, `node` and `node.port`, or `delayed` ones.
            **ports: The same, by the port's name.

        Returns:
            `name`.
        """
        self._check_name(name, RESERVED_NODE_NAMES)
        if len(self.feeds) >= MAX_NODES:
            raise WiringError(f"A graph may have {MAX_NODES} nodes; {name!r} is one too many.")
        node = as_node(node)
        node = Bidirectional(node) if node.bidirectional else node
        nodes = self._nodes + sum(isinstance(module, Node) for module in node.modules())
        if nodes > MAX_NESTED_NODES:
            raise WiringError(f"{TOO_MANY}; with {name!r} it has {nodes:,}.")
        self.feeds[name], self._nodes = _feeds(name, node.ports(), sources, ports), nodes
        self._unbuilt[name] = node
        return name

    def build(self, outputs: Sequence[str] | str | None = None, engine: str = "auto") -> Network:
        """Check the wiring and create the weights.

        The first network holds the very nodes that were added; later ones get fresh copies.

        Args:
            outputs: The signals to give out. None takes the last node's. One may also be a node's
                state after each step, as `lstm.c` or `stack.state`.
            engine: `auto`, `fused` (raise NotFusable rather than run eagerly) or `eager`.

        Returns:
            A `torch.nn.Module`.
        """
        if not self.feeds:
            raise WiringError("The graph has no nodes.")
        same_step_order(self.feeds)
        nodes = {name: self._take(name) for name in self.feeds}
        signals = set_up_nodes(self.inputs, nodes, self.feeds)
        if outputs is None:
            last = list(nodes)[-1]
            outputs = list(flatten(nodes[last].output, nodes[last].output, last))
        chosen = tuple(dict.fromkeys([outputs] if isinstance(outputs, str) else outputs))
        if not chosen:
            raise WiringError("A network needs at least one output.")
        for output in chosen:
            signals |= state_signal(output, nodes, signals)
            check_source(output, "outputs", signals)
        wiring = Wiring(dict(self.inputs), dict(self.feeds), chosen, signals)
        check_placement(wiring, nodes)
        for source, delay in wiring.delays.items():
            if delay * signals[source].size > MAX_SIZE:
                raise WiringError(
                    f"A delay may hold {MAX_SIZE:,} numbers; {Edge(source, delay)} needs more."
                )
        return Network(wiring, nodes, engine)

    def _take(self, name: str) -> Node:
        if name not in self._unbuilt:
            return copy_of(self._recipes[name])
        node = self._unbuilt[name]
        given = node.forwards if isinstance(node, Bidirectional) else node
        if vars(given).get("_placed"):
            raise WiringError(f"The node given as {name!r} is already in use. Make a new one.")
        self._recipes[name] = copy_of(node)
        vars(given)["_placed"] = True
        return self._unbuilt.pop(name)

    def _check_name(self, name: Any, reserved: frozenset[str]) -> None:
        if not isinstance(name, str) or not name.isidentifier() or name.startswith("_"):
            raise WiringError(
                f"{name!r} cannot be a name: use a letter, then letters, digits or _."
            )
        if name in reserved:
            raise WiringError(f"The name {name!r} is reserved by the network. Choose another.")
        if name in self.inputs or name in self.feeds:
            raise WiringError(f"The name {name!r} is used twice.")


@register("graph")
class Subgraph(Node):
    """A network as one node. Its inputs are the ports; several outputs are read as `node.name`."""

    def __init__(self, net: Network) -> None:
        outputs = {name: net.wiring.signals[name] for name in net.wiring.outputs}
        super().__init__(
            output=outputs if len(outputs) > 1 else next(iter(outputs.values())),
            state=net.circuit.state_signals() or None,
        )
        self.net = net
        self.differentiable = any(node.differentiable for node in net.children())
        inner = [node.nesting for node in net.modules() if isinstance(node, Subgraph)]
        self.nesting: int = 1 + max(inner, default=0)
        if self.nesting > MAX_NESTING:
            raise WiringError(f"{TOO_DEEP}.")

    def train(self, mode: bool = True) -> Self:
        """A frozen network stays in eval mode, so that its running statistics stay as they are."""
        weights = [weight.requires_grad for weight in self.parameters()]
        return super().train(mode and (any(weights) or not weights))

    def ports(self) -> dict[str, Port]:
        return {name: Port(signal) for name, signal in self.net.wiring.inputs.items()}

    def initial_state(self, batch: int, dtype: torch.dtype, device: torch.device) -> Any:
        return self.net.circuit.initial_state(batch, dtype, device) or None

    def make_room(self, state: Any, steps: int) -> Any:
        return state and self.net.circuit.make_room(state, steps)

    def step(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        circuit = self.net.circuit
        values = inputs if len(circuit.inputs) > 1 else (inputs,)
        blank = torch.empty((len(values[0]), 0), dtype=self.net.dtype, device=self.net.device)
        named = dict(zip(circuit.inputs, values, strict=True))
        outputs, following = circuit.step(named, state or {}, blank)
        return outputs if len(outputs) > 1 else outputs[circuit.outputs[0]], following or None


def as_node(part: Any) -> Node:
    """A node as it is, and a graph or network as a Subgraph."""
    if isinstance(part, Graph):
        part = part.build()
    if isinstance(part, Network):
        return Subgraph(part)
    if not isinstance(part, Node):
        raise WiringError(f"Expected a node, a graph or a network, got {part!r}.")
    check_depth(part)
    return part


def _feeds(
    name: str, ports: dict[str, Port], sources: tuple[Sources, ...], named: dict[str, Sources]
) -> Feeds:
    if len(ports) == 1 and sources:
        sources = ([edge for source in sources for edge in _edges(name, source)],)
    given = dict(zip(ports, sources, strict=False))
    if len(sources) > len(ports) or not named.keys() <= ports.keys() - given.keys():
        raise WiringError(
            f"{name!r} has the ports {list(ports)}, got {len(sources)} sources in order "
            f"and {list(named)} by name."
        )
    feeds = {port: _edges(name, (given | named).get(port, ())) for port in ports}
    for port, edges in feeds.items():
        if not edges and not ports[port].optional:
            raise WiringError(f"{name}.{port} is not connected.")
    return feeds


def _edges(name: str, sources: Any) -> tuple[Edge, ...]:
    several = isinstance(sources, list | tuple) and not isinstance(sources, Edge)
    edges = [Edge(s) if isinstance(s, str) else s for s in (sources if several else [sources])]
    if not all(isinstance(edge, Edge) and isinstance(edge.source, str) for edge in edges):
        raise WiringError(f"The sources of {name!r} should be names or delayed(name): {sources!r}.")
    return tuple(edges)

"""A graph as plain data, for YAML configs and saved runs."""

import inspect
from typing import Any

import numpy as np

from rspn.errors import InputError, WiringError
from rspn.graph import Edge, Node, Signal, delayed, registry
from rspn.graph.signals import signal_from_spec, signal_to_spec
from rspn.network.builder import Graph, Subgraph
from rspn.network.limits import WeightBudget, check_spec_size
from rspn.network.module import Network


def network_from_spec(spec: Any, engine: str = "auto") -> Network:
    """Build a network from plain data, as a config's `model` has it.

    Args:
        spec: A mapping with `inputs`, `nodes` and, optionally, `outputs`.
        engine: `auto`, `fused` or `eager`.

    Returns:
        The network, with fresh weights.
    """
    check_spec_size(spec)
    try:
        with WeightBudget():
            return _network(spec, engine)
    except InputError:
        raise
    except Exception as error:
        raise WiringError(f"The graph cannot be built: {error!r:.300}.") from error


def _network(spec: Any, engine: str) -> Network:
    parts = spec if isinstance(spec, dict) else {}
    if parts.keys() - {"inputs", "nodes", "outputs"} or not all(
        isinstance(parts.get(key), dict) for key in ("inputs", "nodes")
    ):
        raise WiringError(
            "A graph needs the mappings 'inputs' and 'nodes', and may list 'outputs'; "
            f"got {list(parts) or type(spec).__name__}."
        )
    graph = Graph(**{str(name): signal for name, signal in spec["inputs"].items()})
    for name, entry in spec["nodes"].items():
        node = _node_from_spec(name, entry)
        sources = entry.get("from", [])
        if isinstance(sources, dict) and "delayed" not in sources:
            graph.add(name, node, **{str(p): _sources(name, s) for p, s in sources.items()})
        else:
            listed = sources if isinstance(sources, list) else [sources]
            graph.add(name, node, *_sources(name, listed))
    outputs = spec.get("outputs")
    if not all(
        isinstance(o, str) for o in (outputs if isinstance(outputs, list) else [outputs or ""])
    ):
        raise WiringError(f"outputs should be a list of names, got {outputs!r}.")
    return graph.build(outputs, engine)


def network_to_spec(net: Network) -> dict[str, Any]:
    """The inverse of `network_from_spec`. Weights are not part of it."""
    nodes = {}
    for name, feeds in net.wiring.feeds.items():
        sources = {
            port: [{"delayed": e.source, "steps": e.delay} if e.delay else e.source for e in edges]
            for port, edges in feeds.items()
        }
        nodes[name] = _node_to_spec(name, net[name]) | {"from": sources}
    return {
        "inputs": {name: signal_to_spec(signal) for name, signal in net.wiring.inputs.items()},
        "nodes": nodes,
        "outputs": list(net.wiring.outputs),
    }


def _sources(name: str, entry: Any, nested: int = 0) -> Any:
    if isinstance(entry, list) and nested < 2:
        return [_sources(name, part, nested + 1) for part in entry]
    if isinstance(entry, dict) and entry.keys() - {"steps"} == {"delayed"}:
        return delayed(entry["delayed"], entry.get("steps", 1))
    if isinstance(entry, str):
        return Edge(entry)
    raise WiringError(f"A source of {name!r} should be a name or {{delayed: name}}, got {entry!r}.")


def _node_from_spec(name: str, entry: Any) -> Node:
    if not isinstance(entry, dict) or not isinstance(entry.get("type"), str):
        raise WiringError(f"The node {name!r} needs a 'type', as in {{type: dense, size: 2}}.")
    given = {key: value for key, value in entry.items() if key not in ("type", "from")}
    if entry["type"] == "graph":
        return Subgraph(_network(given, "auto"))
    kind = registry.lookup("node", entry["type"])
    arguments = {str(key): _argument_from_spec(name, value) for key, value in given.items()}
    try:
        inspect.signature(kind.__init__).bind(None, **arguments)
        return kind(**arguments)
    except Exception as error:  # a node meets whatever a file holds
        raise WiringError(f"The node {name!r} ({entry['type']}): {error}") from error


def _argument_from_spec(name: str, value: Any) -> Any:
    if isinstance(value, list):
        return [_argument_from_spec(name, item) for item in value]
    if not isinstance(value, dict):
        return value
    if "type" in value:
        return _node_from_spec(name, value)
    if value.keys() == {"signal"}:
        return signal_from_spec(value["signal"])
    return {key: _argument_from_spec(name, item) for key, item in value.items()}


def _node_to_spec(name: str, node: Node) -> dict[str, Any]:
    if isinstance(node, Subgraph):
        return {"type": "graph"} | network_to_spec(node.net)
    arguments = node.arguments()
    if "type" in arguments:
        raise InputError(f"{name!r} cannot be saved: no argument may be called 'type'.")
    return {"type": registry.name_of(node)} | {
        key: _argument_to_spec(f"{name}.{key}", value) for key, value in arguments.items()
    }


def _argument_to_spec(name: str, value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple):
        return [_argument_to_spec(name, item) for item in value]
    if isinstance(value, Signal):
        return {"signal": signal_to_spec(value)}
    if isinstance(value, Node):
        return _node_to_spec(name, value)
    if isinstance(value, dict) and all(isinstance(key, str) and key != "type" for key in value):
        return {key: _argument_to_spec(name, item) for key, item in value.items()}
    raise InputError(
        f"The argument {name} cannot be saved: it is a {type(value).__name__}. Use numbers, text, "
        "lists, dicts, signal types or nodes."
    )

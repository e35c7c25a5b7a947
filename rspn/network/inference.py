"""Working out every signal's type, and refusing wires that do not fit."""

from typing import Any

from rspn.errors import WiringError
from rspn.graph import Bits, Edge, Grid, Node, Signal, Vector
from rspn.graph.node import flatten, state_parts
from rspn.graph.wiring import Feeds, origin_of


def set_up_nodes(
    inputs: dict[str, Signal], nodes: dict[str, Node], feeds: dict[str, Feeds]
) -> dict[str, Signal]:
    """Call each node's `setup` once its sources' types are known; return every signal's type."""
    signals = dict(inputs)
    for name, node in nodes.items():
        signals |= _outputs(name, node)
    waiting = list(nodes)
    while waiting:
        name = next((n for n in waiting if _ready(n, feeds[n], signals, nodes, waiting)), "")
        if not name:
            raise WiringError(
                f"The sizes of {', '.join(map(repr, waiting))} depend on each other. "
                "A node on the loop must declare its output in __init__."
            )
        waiting.remove(name)
        declared = _outputs(name, nodes[name])
        _set_up(name, nodes[name], feeds[name], signals)
        outputs = _outputs(name, nodes[name])
        if not outputs or (declared and outputs != declared):
            raise WiringError(f"{name!r} must declare its output once, in __init__ or in setup.")
        signals |= outputs
    return signals


def state_signal(source: str, nodes: dict[str, Node], signals: dict[str, Signal]) -> dict[str, Any]:
    """The part of a node's state that `source` names, if any, as a new signal."""
    name = origin_of(source)
    if source in signals or name not in nodes or nodes[name].reads_both_ways:
        return {}
    node = nodes[name]
    if (part := state_parts(node, name).get(source)) is None:
        return {}
    return {source: flatten(node.state, node.state, name)[part]}


def check_source(source: str, reader: str, signals: dict[str, Signal]) -> None:
    if source not in signals:
        siblings = [name for name in signals if origin_of(name) == origin_of(source)]
        raise WiringError(
            f"{reader} reads {source!r}, but there is no such signal. "
            f"Choose from {', '.join(map(repr, siblings or signals))}."
        )


def _outputs(name: str, node: Node) -> dict[str, Signal]:
    for role, declared in (("output", node.output), ("state", node.state)):
        parts = declared.values() if isinstance(declared, dict) else declared
        parts = parts if isinstance(declared, dict | tuple) else [declared]
        if declared is not None and not all(isinstance(part, Signal) for part in parts):
            raise WiringError(
                f"The {role} of {name!r} should be a signal type such as Vector(8), "
                f"or a dict or tuple of them; got {declared!r}."
            )
    return flatten(node.output, node.output, name)


def _ready(
    name: str, feeds: Feeds, signals: dict[str, Signal], nodes: dict[str, Node], waiting: list[str]
) -> bool:
    for port, edges in feeds.items():
        for edge in edges:
            if edge.origin in nodes and nodes[edge.origin].output is None:
                return False
            signals |= state_signal(edge.source, nodes, signals)
            is_unknown = edge.source not in signals and edge.origin in set(waiting) - {name}
            if is_unknown and nodes[edge.origin].state is None:  # its setup may declare one
                return False
            check_source(edge.source, f"{name}.{port}", signals)
    return True


def _set_up(name: str, node: Node, feeds: Feeds, signals: dict[str, Signal]) -> None:
    given = {}
    for port, declared in node.ports().items():
        if not feeds[port]:
            continue
        given[port] = _joined(f"{name}.{port}", feeds[port], signals)
        if not declared.accepts(given[port]):
            raise _mismatch(f"{name}.{port}", declared.expects, feeds[port], signals)
    try:
        node.setup(**given)
    except ValueError as error:
        wires = "; ".join(f"{name}.{p} reads {_described(feeds[p], signals)}" for p in given)
        raise WiringError(f"{wires or name}: {error}") from error


def _joined(port: str, edges: tuple[Edge, ...], signals: dict[str, Signal]) -> Signal:
    """Several sources on one port lie end to end: vectors, or the channels of like grids."""
    parts = [signals[edge.source] for edge in edges]
    if len(parts) == 1:
        return parts[0]
    if all(isinstance(part, Vector) for part in parts):
        kind = Bits if all(isinstance(part, Bits) for part in parts) else Vector
        return kind(sum(part.size for part in parts))
    if all(isinstance(part, Grid) and part.shape[1:] == parts[0].shape[1:] for part in parts):
        return Grid(sum(part.shape[0] for part in parts), *parts[0].shape[1:])
    raise WiringError(
        f"{port} cannot join {_described(edges, signals)}: "
        "expected vectors, or grids that differ only in channels."
    )


def _mismatch(
    port: str, expects: Any, edges: tuple[Edge, ...], signals: dict[str, Signal]
) -> WiringError:
    options = [o for o in getattr(expects, "__args__", [expects]) if o is not type(None)]
    expected = " or ".join(getattr(option, "__name__", str(option)) for option in options)
    return WiringError(f"{port} expects {expected}, but reads {_described(edges, signals)}.")


def _described(edges: tuple[Edge, ...], signals: dict[str, Signal]) -> str:
    return " and ".join(f"{edge}, which is {signals[edge.source]}" for edge in edges)

"""Holding a node or a graph inside another node."""

from typing import Any

from rspn.engine.watch.hooks import call_step
from rspn.graph import Node, Signal


def connect(role: str, node: Node, *signals: Signal) -> Any:
    """For `setup`: set up an inner node without state.

    Args:
        role: What to call it in a message.
        node: The inner node.
        *signals: What its first ports will get.

    Returns:
        Its output's Signal, or a dict of them.
    """
    ports = node.ports()
    given = dict(zip(ports, signals, strict=False))
    if len(given) < len(signals) or not all(
        port.accepts(given[name]) if name in given else port.optional
        for name, port in ports.items()
    ):
        raise ValueError(f"{role} has the ports {list(ports)}, which cannot take {list(signals)}")
    node.setup(**given)
    if node.state is not None:
        raise ValueError(f"{role} may not keep state")
    return node.output


def call(node: Node, *values: Any) -> Any:
    """For `step`: run an inner node.

    Args:
        node: One that `connect` has set up.
        *values: [batch, ...] for each of its first ports.

    Returns:
        Its output.
    """
    inputs = (*values, *[None] * (len(node.ports()) - len(values)))
    return call_step(node, inputs if len(inputs) > 1 else inputs[0], None)[0]

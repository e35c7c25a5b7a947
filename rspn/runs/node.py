"""A saved run as part of another graph."""

from typing import Any

import torch

from rspn.files import PathLike
from rspn.graph import Node, register
from rspn.network import Subgraph
from rspn.runs.store import load


@register("run")
class SavedRun(Node):
    """The network of a saved run, with its weights, as a nested graph.

    What comes back is a plain Subgraph. It holds no path, so a run that contains it stays whole
    without the folder.

    Args:
        path: The run folder.
        frozen: Keep its weights as they are. Gradients still pass through.
    """

    def __new__(cls, path: PathLike, frozen: bool = True) -> Any:
        net = load(path).net.to(torch.get_default_dtype())
        for node in net.modules():
            if frozen and isinstance(node, Node) and node.choices:
                node.choices = {}
        return Subgraph(net.requires_grad_(False) if frozen else net).train()

    def __init__(self, path: PathLike, frozen: bool = True) -> None:
        """Never runs; a config's arguments are checked against this signature."""

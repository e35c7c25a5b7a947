"""The trained networks that every bot starts with. `databots.colony.rebuild` makes them."""

from collections.abc import Callable
from pathlib import Path

import safetensors.torch

from databots.bot.chores import habits
from databots.bot.maze import pathfinder
from databots.bot.nerves import nervous_system
from rspn.network import Network
from rspn.runs import seeded

UNTRAINED: dict[str, Callable[..., Network]] = {
    "nerves": nervous_system,
    "pathfinder": pathfinder,
    "habits": habits,
}


def weights_file(name: str) -> Path:
    return Path(__file__).with_name(f"{name}.safetensors")


def shipped(name: str, *arguments: int) -> Network:
    """A fresh copy of `nerves`, `habits` or `pathfinder`, which takes the side of its map."""
    with seeded(0):  # building draws weights, which must not move the caller's generator
        net = UNTRAINED[name](*arguments)
    net.load_state_dict(net.state_dict() | safetensors.torch.load_file(weights_file(name)))
    return net.eval()

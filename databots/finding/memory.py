"""The subgraph that stores the examples, and says how far anything is from what it recalls."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rspn import Graph, Node, Vector, register
from rspn.network import Network
from rspn.nodes import ModernHopfield

SHARPNESS = 20.0
_BATCH_CELLS = 4_000_000


@register("databots.cue")
class Cue(Node):
    """[a x, a] for attention a, against which a stored [ξ, −ξ²/2] scores −½ Σ a (x − ξ)² + const.

    So a Hopfield net recalls the nearest example, where a bare product would favour the largest.
    """

    def setup(self, x: Vector, attention: Vector) -> None:
        self.output = Vector(2 * x.size)

    def step(self, inputs: tuple[Tensor, Tensor], state: None) -> tuple[Tensor, None]:
        x, attention = inputs
        return torch.cat([attention * x, attention], 1), None


@register("databots.mismatch")
class Mismatch(Node):
    """Σ a (x − r)², where r is the first half of what was recalled."""

    def __init__(self) -> None:
        super().__init__(output=Vector(1))

    def setup(self, x: Vector, attention: Vector, recalled: Vector) -> None:
        self.size = x.size

    def step(self, inputs: tuple[Tensor, Tensor, Tensor], state: None) -> tuple[Tensor, None]:
        x, attention, recalled = inputs
        return (attention * (x - recalled[:, : self.size]).square()).sum(1, keepdim=True), None


def recaller(examples: NDArray[np.floating], engine: str = "auto") -> Network:
    """A modern Hopfield net that says how far a row is from the examples that it stores.

    Args:
        examples: [examples, features].
        engine: `auto`, `fused` or `eager`.

    Returns:
        A network that reads `x` and `attention`, each [batch, time, features], and gives
        `mismatch`.
    """
    size = examples.shape[1]
    patterns = np.hstack([examples, -(examples**2) / 2]).tolist()
    graph = Graph(x=size, attention=size)
    graph.add("cue", Cue(), x="x", attention="attention")
    graph.add("memory", ModernHopfield(2 * size, patterns, SHARPNESS, trainable=True), cue="cue")
    graph.add("mismatch", Mismatch(), x="x", attention="attention", recalled="memory")
    return graph.build(outputs=["mismatch"], engine=engine)


@torch.no_grad()
def distances(net: Network, x: NDArray[np.floating], attention: NDArray[np.floating]) -> np.ndarray:
    """The root of the mismatch for each row of `x`. One `attention` serves them all."""
    patterns = net["memory"].patterns
    heed = torch.as_tensor(attention).to(patterns)
    parts = [
        net(x=part[:, None], attention=heed.expand(len(part), 1, -1))[0]["mismatch"].flatten()
        for part in torch.as_tensor(x).to(patterns).split(1 + _BATCH_CELLS // sum(patterns.shape))
    ]
    return torch.cat(parts).sqrt().double().cpu().numpy()

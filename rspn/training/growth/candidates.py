"""What a cascade can recruit. Each pool trains a small set of rivals of one kind in one call."""

import abc
import copy
import sys
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from rspn.errors import InputError
from rspn.graph import Edge, Grid, Node, Vector
from rspn.graph.wiring import Feeds
from rspn.network import Graph, Network, Subgraph
from rspn.nodes import Conv, Dense, Pool, Reshape, SecondOrderRNN
from rspn.nodes.activations import ACTIVATIONS
from rspn.runs import load as load_run
from rspn.runs import snapshot
from rspn.training.growth.rows import Basis, Rows
from rspn.training.growth.rprop import FIRST_STEP
from rspn.training.growth.surgery import dense_with, load, reading
from rspn.training.settings import Growth

UNIT_SPREAD = 2.0
"""Of a new unit's sum over the cases: wide enough that it starts out far from linear."""


class Candidates(abc.ABC):
    """Weights are [tries, any], a row for each rival. `basis` spans what the output reads."""

    kind: str
    sift: int = 1
    """If above 1, this many times the rivals are drawn, and only the best few are trained."""
    first_step: float = FIRST_STEP

    @abc.abstractmethod
    def start(self, basis: Basis, tries: int) -> Tensor: ...

    @abc.abstractmethod
    def responses(self, basis: Basis, weights: Tensor) -> Tensor:
        """[rows, tries, width]"""

    @abc.abstractmethod
    def recruit(self, basis: Basis, weights: Tensor, edges: Sequence[Edge]) -> tuple[Node, Feeds]:
        """The node for one rival's weights. `edges` are those that the output reads."""

    def squared_sizes(self, basis: Basis, weights: Tensor) -> Tensor | float:
        """[tries]: what each rival's weight decay acts on."""
        return 0.0


class Units(Candidates):
    """One neuron that reads all that the output reads."""

    kind = "unit"

    def __init__(self, activation: str) -> None:
        self.activation = activation

    def start(self, basis: Basis, tries: int) -> Tensor:
        count = basis.columns.shape[1]
        return torch.randn(tries, count).to(basis.columns) * UNIT_SPREAD / count**0.5

    def responses(self, basis: Basis, weights: Tensor) -> Tensor:
        return ACTIVATIONS[self.activation](basis.columns @ weights.T)[..., None]

    def recruit(self, basis: Basis, weights: Tensor, edges: Sequence[Edge]) -> tuple[Node, Feeds]:
        return dense_with(basis.on_features(weights[:, None]), self.activation), reading(edges)

    def squared_sizes(self, basis: Basis, weights: Tensor) -> Tensor:
        return basis.squared_size(weights.unflatten(1, (-1, basis.columns.shape[1]))).sum(1)


class RecurrentUnits(Units):
    """One neuron that also reads its last value: h ← tanh(a h + b).

    Both a and b are sums of all that the output reads. With a constant a, as in recurrent
    cascade-correlation, an input could not choose between keeping the state and flipping it.
    """

    kind = "recurrent"
    sift = 16  # on a task such as parity, no gradient leads to the solution from afar

    def __init__(self, host: Network) -> None:
        super().__init__("tanh")
        self.loop = self._unit(None, host.engine).to(host.device, host.dtype).requires_grad_(False)
        self.loop.expect_steps(sys.maxsize)  # one engine throughout, so that resuming is exact

    def start(self, basis: Basis, tries: int) -> Tensor:
        """The rivals' sums range from nearly constant to wide."""
        count = basis.columns.shape[1]
        spreads = UNIT_SPREAD * 10 ** (1.7 * torch.rand(tries, 2, 1) - 1.4)
        weights = torch.randn(tries, 2, count) * spreads / count**0.5
        weights[:, 0, -1] = 0.5 + torch.randn(tries)
        return weights.flatten(1).to(basis.columns)

    def responses(self, basis: Basis, weights: Tensor) -> Tensor:
        sums = (basis.columns @ weights.view(2 * len(weights), -1).T).unflatten(1, (-1, 2))
        return _as_samples(lambda x: self.loop(x)[0]["state"], basis.rows, sums)

    def recruit(self, basis: Basis, weights: Tensor, edges: Sequence[Edge]) -> tuple[Node, Feeds]:
        net = self._unit(basis.features.shape[1]).to(weights)
        load(net["sums"], basis.on_features(weights.view(2, -1).T))
        return Subgraph(net), reading(edges)

    @staticmethod
    def _unit(features: int | None, engine: str = "auto") -> Network:
        """Without `features`, it reads a and b."""
        graph = Graph(x=features or 2)
        graph.add("state", SecondOrderRNN(1), graph.add("sums", Dense(2), "x") if features else "x")
        net = graph.build(engine=engine)
        load(net["state"], torch.tensor([[1.0, 0, 0, 1, 0]]).T)  # on a h, b h, a, b and 1
        return net


class Kernels(Candidates):
    """One tanh convolution kernel on a grid input; it gives its largest response anywhere."""

    kind = "kernel"

    def __init__(self, size: int, source: str, grid: Grid, rows: Rows, like: Tensor) -> None:
        self.size, self.source, self.grid = size, source, grid
        self.images = rows.joined(
            torch.as_tensor(batch.inputs[source]).to(like) for batch in rows.batches
        )
        self.scale = 1 / float(self.images.std().clamp_min(1e-12))
        self.filter = self._detector()["filter"].filters.to(like)

    def start(self, basis: Basis, tries: int) -> Tensor:
        count = self.filter.weight.numel()
        return torch.randn(tries, count + 1).to(self.images) / (2 * count**0.5)

    def responses(self, basis: Basis, weights: Tensor) -> Tensor:
        maps = torch.func.functional_call(self.filter, self._named(weights), self.images)
        return maps.flatten(2).amax(2).tanh()[..., None]

    def recruit(self, basis: Basis, weights: Tensor, edges: Sequence[Edge]) -> tuple[Node, Feeds]:
        net = self._detector().to(weights)
        net["filter"].filters.load_state_dict(self._named(weights[None]))
        return Subgraph(net), reading([Edge(self.source)])

    def _named(self, weights: Tensor) -> dict[str, Tensor]:
        kernels = self.scale * weights[:, 1:].unflatten(1, self.filter.weight.shape[1:])
        return {"weight": kernels, "bias": weights[:, 0]}

    def _detector(self) -> Network:
        places = torch.Size(max(side - self.size + 1, 1) for side in self.grid.shape[1:]).numel()
        graph = Graph(x=self.grid)
        graph.add("filter", Conv(1, self.size, padding=0, activation="tanh"), "x")
        graph.add("places", Reshape([1, places]), "filter")
        graph.add("largest", Pool(places), "places")
        graph.add("y", Reshape(), "largest")
        return graph.build()


class Runs(Candidates):
    """A trained network, frozen, with tanh(gain × output) after it.

    As a classifier's logits are unbounded, the gain is learned. If the network has one input, a
    vector, a learned linear map of all that the output reads feeds it. Otherwise it reads the
    growing network's own inputs.
    """

    kind = "run"
    sift, first_step = 16, FIRST_STEP / 5  # its basins are narrow, and its epochs are dear

    def __init__(self, path: str, host: Network) -> None:
        net = load_run(path, host.engine).net
        self.host_inputs = host.wiring.inputs
        first, *others = net.wiring.inputs.values()
        self.adapted = first.size if isinstance(first, Vector) and not others else 0
        output = net.wiring.outputs[0]
        if not isinstance(net.wiring.signals[output], Vector):
            raise InputError(f"{path} cannot be recruited: its output {output!r} is not a vector.")
        if not self.adapted and [first, *others] != list(self.host_inputs.values()):
            raise InputError(
                f"{path} cannot be recruited: it takes {net.wiring.inputs}. It should take one "
                f"vector, or what the growing network takes, which is {self.host_inputs}."
            )
        self.width = net.wiring.signals[output].size
        self.description, self.tensors = snapshot.describe(net), snapshot.tensors_of(net)
        self.description["graph"]["outputs"] = [output]
        if self.adapted:  # the map gives any numbers, even to a network that was trained on bits
            self.description["graph"]["inputs"] = dict.fromkeys(net.wiring.inputs, self.adapted)
        self.host, self.net = host, self._copy(host)

    def start(self, basis: Basis, tries: int) -> Tensor:
        """The first rival passes the inputs straight on. The others turn them at random."""
        given = basis.features[:, : self.adapted]
        left, _, right = torch.linalg.svd(torch.randn(tries, self.adapted, self.adapted))
        turns = torch.cat([torch.eye(self.adapted)[None], (left @ right)[1:]]).to(given)
        maps = (basis.coordinates(given) @ turns[:, : given.shape[1]]).flatten(1)
        with torch.no_grad():
            sizes = self._outputs(basis, maps[:8]).abs().mean((0, 1)).expand(tries, -1)
        return torch.cat([-sizes.clamp_min(1e-6).log(), maps], 1)

    def responses(self, basis: Basis, weights: Tensor) -> Tensor:
        log_gains, maps = weights.tensor_split([self.width], 1)
        return (log_gains.exp() * self._outputs(basis, maps)).tanh()

    def recruit(self, basis: Basis, weights: Tensor, edges: Sequence[Edge]) -> tuple[Node, Feeds]:
        log_gains, adapter = weights.tensor_split([self.width])
        inputs: dict[str, Any] = {"x": basis.features.shape[1]}
        graph = Graph(**(inputs if self.adapted else self.host_inputs))
        sources = [graph.add("adapter", Dense(self.adapted), "x")] if self.adapted else graph.inputs
        graph.add("knowledge", self._copy(self.host), *sources)
        graph.add("squashed", Dense(self.width, "tanh"), "knowledge")
        net = graph.build().to(weights)
        load(net["squashed"], torch.nn.functional.pad(log_gains.exp().diag(), (0, 0, 0, 1)))
        if not self.adapted:
            return Subgraph(net), {name: (Edge(name),) for name in self.host_inputs}
        load(net["adapter"], basis.on_features(adapter.view(-1, self.adapted)))
        return Subgraph(net), reading(edges)

    def _copy(self, host: Network) -> Network:
        net = snapshot.restore(self.description, copy.deepcopy(self.tensors), host.engine)
        return net.to(host.device, host.dtype).requires_grad_(False)

    def _outputs(self, basis: Basis, maps: Tensor) -> Tensor:
        """[rows, tries, width]"""
        if self.adapted:
            fed = (basis.columns @ maps.unflatten(1, (-1, self.adapted))).transpose(0, 1)
            return _as_samples(self._run, basis.rows, fed)
        given = ([b.inputs[name] for name in self.host_inputs] for b in basis.rows.batches)
        outputs = basis.rows.joined(self._run(*each) for each in given)
        return outputs[:, None].expand(-1, len(maps), -1)

    def _run(self, *inputs: Any) -> Tensor:
        return self.net(*inputs)[0][self.net.wiring.outputs[0]]


def _as_samples(run: Callable[[Tensor], Tensor], rows: Rows, fed: Tensor) -> Tensor:
    """Run [rows, tries, any] as sequences, with the rivals as further samples."""
    stacked = (each.movedim(2, 0).flatten(0, 1) for each in rows.sequences(fed))
    return rows.joined(run(x).unflatten(0, (fed.shape[1], -1)).movedim(0, 2) for x in stacked)


def pools_for(net: Network, growth: Growth, rows: Rows) -> list[Candidates]:
    grids = {name: s for name, s in net.wiring.inputs.items() if isinstance(s, Grid)}
    if growth.kernels and not grids:
        raise InputError(f"grow.kernels needs a grid input; the inputs are {net.wiring.inputs}.")
    like = torch.empty(0, dtype=net.dtype, device=net.device)
    pools: list[Candidates] = [
        *(Runs(path, net) for path in growth.runs),
        *(Kernels(size, *grid, rows, like) for size in growth.kernels for grid in grids.items()),
        *map(Units, growth.units),
    ]
    has_time = any(batch.steps > 1 for batch in rows.batches)
    if has_time if growth.recurrent is None else growth.recurrent:
        pools.append(RecurrentUnits(net))
    if not pools:
        raise InputError("There is nothing to recruit: grow.units, kernels and runs are all empty.")
    return pools

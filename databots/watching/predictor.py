"""The recurrent predictor, and how it learns from a block of rows once they have passed."""

import math
import sys

import numpy as np
import torch
from torch import Tensor

from databots.watching.nodes import LEAST_SCALE, SEASONS, Evidence, Readout, Trends
from rspn import Graph, Grid, Live, Network
from rspn.nodes import GRU
from rspn.runs import seeded
from rspn.tables.columns import Array
from rspn.training import Optimiser

Tensors = dict[str, Tensor]

HEADS = ("near", "far", "peers")
_LEARNING_RATE = 0.03
_LONGEST_MEMORY = 4096
_NEW = 1.2
"""The mean error of n rows of noise varies by about 0.75 / √n."""
_RIDGE = 10
"""Times the squared usual error: a prior that weights are about a third in size."""
_OUTLYING = 3
"""A row that misses by more than this many usual errors counts for less."""


def predictor_graph(columns: int) -> Graph:
    """The recurrent graph with which a `Watcher` forecasts each row.

    Args:
        columns: How many columns of numbers it follows.

    Returns:
        A graph from each row's `value`, `trust` and `seasons` to three forecasts and the
        `evidence`.
    """
    graph = Graph(value=columns, trust=columns, seasons=Grid(columns, SEASONS))
    graph.add("trends", Trends(), value="value", trust="trust", seasons="seasons")
    graph.add("memory", GRU(12), "trends.latest")
    units = {"level": "trends.level", "scale": "trends.scale"}
    graph.add("near", Readout(), own="trends.near", shared="memory", **units)
    graph.add("far", Readout(), own="trends.far", **units)
    graph.add("peers", Readout(), own="trends.peers", **units)
    graph.add(
        "evidence",
        Evidence(),
        value="value",
        trust="trust",
        held="trends.held",
        base="trends.base",
        scale="trends.scale",
        **{head: f"{head}.expected" for head in HEADS},
    )
    return graph


class Predictor:
    """Weights change only in `learn`, so forecasts do not depend on how the rows arrived."""

    def __init__(self, first: Array) -> None:
        """`first` is the stream's first values, [rows, columns], with NaN for a blank."""
        outputs = [f"{head}.{part}" for head in HEADS for part in ("expected", "features")]
        outputs += ["evidence", "trends.level", "trends.scale", "trends.held"]
        with seeded(0), torch.inference_mode(False):
            self.net: Network = predictor_graph(first.shape[1]).build(outputs).double()
        self.net.expect_steps(sys.maxsize)  # one engine throughout, so that resuming is exact
        self._optimiser = Optimiser(self.net, clip=1.0, weight_decay=0.0)
        self._state = self._block_start = self._first_state(first)
        self._sums: Tensors = {"rows": torch.zeros(()).double(), "sweeps": torch.zeros(()).double()}
        for head in HEADS:
            weight = self.net[head].weight.detach()
            self._sums[f"{head}/products"] = weight.new_zeros(*weight.shape, weight.shape[1] + 1)
            self._sums[f"{head}/error"] = weight.new_zeros(len(weight))

    @property
    def sweeps(self) -> int:
        """How many blocks were new enough to train the memory."""
        return int(self._sums["sweeps"])

    def parts(self) -> dict[str, Tensors]:
        """What `learn` last left. Copying into a new predictor's parts restores it."""
        return {
            "weights": self.net.state_dict(),
            "optimiser": self._optimiser.state,
            "block_start": self._block_start,
            "sums": self._sums,
        }

    @torch.inference_mode(False)
    @torch.enable_grad()  # so that forecasts and sweeps share one kernel
    def run(self, inputs: dict[str, Array]) -> dict[str, Array]:
        """The outputs for the next rows. Everything is [rows, columns, ...]."""
        outputs, state = self.net(**_batched(inputs), state=self._state)
        self._state = {name: part.detach() for name, part in state.items()}
        return {name: value.detach()[0].numpy() for name, value in outputs.items()}

    @torch.inference_mode(False)
    def learn(self, block: dict[str, Array]) -> None:
        """Learn from the inputs and outputs of all the rows that have run since the last call."""
        seen = {name: torch.from_numpy(value) for name, value in block.items()}
        # With no reach yet, a column has no unit for its errors.
        counts = (seen["trust"] > 0) & (seen["trends.scale"] > LEAST_SCALE)
        residuals = {
            head: counts * (seen["trends.held"] - seen[f"{head}.expected"]).abs() for head in HEADS
        }
        # The gate: errors that rise show something new, and errors that fall that sweeps pay.
        change = (residuals["near"].mean(0) / self._sums["near/error"]).log().abs()
        if change.nanmean() > _NEW / math.sqrt(len(counts)):
            self._sweep({name: block[name] for name in self.net.wiring.inputs}, counts)
        self._sums["rows"] += len(counts)
        for head in HEADS:
            self._refit(head, seen, counts, residuals[head])
        self._block_start = self._state

    def _sweep(self, inputs: dict[str, Array], counts: Tensor) -> None:
        """One gradient step for the memory, by retrospective BPTT through the block."""
        usual = self._sums["near/error"] + LEAST_SCALE

        def loss(outputs: Tensors) -> Tensor:
            miss = counts * (outputs["near.expected"] - outputs["trends.held"])
            return torch.hypot(miss / usual, torch.ones(())).mean()

        live = Live(self.net, history=len(counts))
        live.reset(self._block_start)
        live.run(**_batched(inputs))
        live.feedback(range(len(counts)), loss)
        self._optimiser.drop_gradients()
        live.sweep()
        for head in HEADS:
            self.net[head].weight.grad = None
        self._optimiser.update(_LEARNING_RATE)
        self._sums["sweeps"] += 1

    @torch.no_grad()
    def _refit(self, head: str, seen: Tensors, counts: Tensor, residuals: Tensor) -> None:
        """Least squares over a fading past, in which outlying rows count for less."""
        products, error = self._sums[f"{head}/products"], self._sums[f"{head}/error"]
        memory = min(float(self._sums["rows"]) / 2, _LONGEST_MEMORY)
        kept = math.exp(-len(counts) / memory)
        error.lerp_(residuals.mean(0), 1 - kept)
        scale = seen["trends.scale"][-1]
        usual = error.maximum(residuals.mean(0)) + 1e-6 * scale
        shares = counts * (_OUTLYING * usual / residuals).clamp(max=1)
        target = counts * (seen["trends.held"] - seen["trends.level"]) / seen["trends.scale"]
        rows = torch.cat([seen[f"{head}.features"], target[..., None]], -1).transpose(0, 1)
        products.baddbmm_((rows[..., :-1] * shares.T[..., None]).mT, rows, beta=kept)
        ridge = (_RIDGE * (usual / scale).clamp(max=1) ** 2 + 1e-8)[:, None].repeat(
            1, products.shape[1]
        )
        if head == "peers":  # these features are in other columns' units
            ridge *= (scale / scale[:, None]) ** 2
        self.net[head].weight.copy_(
            torch.linalg.solve(products[..., :-1] + ridge.diag_embed(), products[..., -1])
        )

    def _first_state(self, first: Array) -> Tensors:
        """Start from the median, since the very first value may be a wild one."""
        state = {name: part.clone() for name, part in self.net.initial_state(1).items()}
        for column, values in enumerate(first.T):
            if len(values := values[~np.isnan(values)]):
                middle = np.median(values)
                state["trends.level"][0, column] = state["trends.base"][0, column] = middle
                state["trends.reach"][0, column] = np.quantile(
                    np.abs(values - middle), 0.9, method="lower"
                )
                state["trends.seen"][0, column] = 1
        return state


def _batched(inputs: dict[str, Array]) -> Tensors:
    return {name: torch.from_numpy(value)[None] for name, value in inputs.items()}

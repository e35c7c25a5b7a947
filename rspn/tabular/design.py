"""The shape of an ensemble, within a budget of neurons and weights."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from rspn.errors import InputError
from rspn.network import Graph, Network
from rspn.nodes.tabular import Bends, Ensemble, Readers
from rspn.tables.schema import INPUT
from rspn.tabular.task import KEEP, Cases

_STEPS_A_NUMBER = 8
_SECOND_LAYER = 0.55
"""The size of the second hidden layer, as a share of the first."""
_SAMPLE = 20_000


@dataclass(frozen=True)
class Budget:
    """A table's `model` config."""

    neurons: int
    weights: int
    members: int

    @staticmethod
    def of(model: Any) -> "Budget":
        valid = isinstance(model, dict) and model.keys() == {"neurons", "weights", "members"}
        if not valid or not all(type(size) is int and size > 0 for size in model.values()):
            raise InputError(
                "For a table, model must be tiny, medium or large, and model.neurons, "
                "model.weights and model.members must be whole numbers above 0."
            )
        return Budget(**model)

    @property
    def inputs(self) -> int:
        """The widest input that leaves room for hidden layers."""
        return max(40, self.neurons // 2)

    @property
    def steps(self) -> int:
        """The neurons that are set aside for soft steps."""
        return self.neurons // 5


class Design:
    """The most members that can each be of a useful size, and the largest size that then fits.

    Members read rows through two hidden layers, and stretches of rows through a GRU and one.
    """

    def __init__(self, cases: Cases, budget: Budget, steps: int, widest: int | None) -> None:
        self.width, self.outputs = cases.x.shape[1], cases.outputs
        self.spreads, self.recurrent = cases.counts.count(0), cases.starts is not None
        self.features, self.buffers = step_features(cases.x, steps)
        # With two, each row is learned by at least one.
        for members in range(max(2, budget.members), 1, -1):
            self.members, self.units = members, widest or max(4, budget.neurons // members)
            while self.units > 4 and not self._fits(budget):
                self.units -= 1
            if self.units >= 16:
                break

    @property
    def hidden(self) -> list[int]:
        return [self.units] if self.recurrent else [self.units, round(self.units * _SECOND_LAYER)]

    def wire(self, graph: Graph, source: str, **keep: str) -> None:
        graph.add("bends", copy.deepcopy(self.features), source)
        ensemble = Ensemble(self.members, self.hidden, self.outputs, self.spreads, self.recurrent)
        if self.recurrent:
            graph.add("readers", Readers(self.members, self.units), "bends.bent")
            graph.add("members", ensemble, x="readers", **keep)
        else:
            graph.add("members", ensemble, x="bends.bent", straight="bends.straight", **keep)

    def for_training(self, engine: str) -> Network:
        graph = Graph(**{INPUT: self.width, KEEP: self.units})
        self.wire(graph, INPUT, keep=KEEP)
        net = graph.build(engine=engine)
        for name, values in self.buffers.items():
            net["bends"].get_buffer(name).copy_(torch.tensor(values))
        return net

    def _fits(self, budget: Budget) -> bool:
        units, last, steps = self.units, self.hidden[-1], len(self.features.steps)
        neurons = sum(self.hidden) + self.outputs + self.spreads
        weights = (self.outputs + self.spreads) * (last + 1)
        if self.recurrent:
            neurons += 3 * units
            weights += units * (3 * (self.width + steps + units + 1) + 2 * units + 1)
        else:
            weights += units * (self.width + steps + last + 1) + last + self.outputs * self.width
        return (
            self.members * neurons + len(self.features.numbers) + steps <= budget.neurons
            and self.members * weights + 4 * steps + 2 * self.width <= budget.weights
        )


def step_features(x: NDArray[np.floating], most: int) -> tuple[Bends, dict[str, Any]]:
    """A node with at most `most` steps at the quantiles of x's columns, and its buffers."""
    sample = x[:: 1 + len(x) // _SAMPLE].astype(np.float64)
    numbers = [index for index, column in enumerate(sample.T) if len(np.unique(column)) > 3]
    each = min(_STEPS_A_NUMBER, most // max(1, len(numbers)))
    steps, knots, widths = [], [], []
    for index in numbers if each > 1 else ():
        edges = np.unique(np.quantile(sample[:, index], np.linspace(0.01, 0.99, each + 1)).round(4))
        steps += [index] * (len(edges) - 1)
        knots += list((edges[1:] + edges[:-1]) / 2)
        widths += list(np.diff(edges) / 2)
    # The linear path may run on for a while past the training rows, but not without end.
    low, high = x.min(0), x.max(0)
    buffers = {"low": low - (high - low), "high": high + (high - low)}
    return Bends(numbers, steps), buffers | ({"knot": knots, "width": widths} if steps else {})

"""The front of a forecaster: how it scales its series, and what it remembers of them."""

import numpy as np
import pandas as pd
import torch

from rspn.network import Graph
from rspn.nodes import History, Power, Surprise
from rspn.nodes.history import box_cox
from rspn.tables import Schema
from rspn.tables.columns.cells import Array
from rspn.tables.columns.encodings import Amount
from rspn.tables.schema import INPUT
from rspn.tabular.job import spans
from rspn.tabular.seasons import lags_for, seasons_of

_DRIVER_INPUTS = 48
_POWERS = np.array([1.0, 0.5, 0.125])


class Lookback:
    """`series` has, for each target, the training values of each series on the network's scale."""

    def __init__(self, schema: Schema, series: list[list[Array]], drivers: list[str]) -> None:
        assert schema.clock is not None
        self.schema, self.driver_names = schema, drivers
        self.steps = max(map(len, series[0]))
        self.zeros = np.array(
            [-t.center / t.scale for t in schema.targets if isinstance(t, Amount)]
        )
        self.powers = np.array(
            [
                _box_cox_power([x - zero for x in own])
                for own, zero in zip(series, self.zeros, strict=True)
            ]
        )
        self.raised = np.flatnonzero(self.powers < 1)
        self.series = [[self._transformed(x, at) for x in own] for at, own in enumerate(series)]
        self.seasons = seasons_of(schema.clock, self.series[0])
        self.lags = lags_for(self.seasons, schema.horizon, self.steps)

    def graph(self) -> Graph:
        """A new graph that ends in the node `history`."""
        graph, source = Graph(**{INPUT: self.schema.width}), INPUT
        if len(self.raised):
            source = graph.add("evened", self._power_node(2 * self.raised, self.raised), INPUT)
        graph.add("history", self._history(), source)
        return graph

    def undoing(self) -> Power | None:
        """The node that takes the answers back to the targets' scale, if they need it."""
        targets = np.tile(np.repeat(np.arange(len(self.powers)), 3), self.schema.horizon)
        indices = np.flatnonzero(self.powers[targets] < 1)
        return self._power_node(indices, targets[indices], undo=True) if len(indices) else None

    def surprise(self, members: int, usual_residuals: list[float]) -> Surprise:
        """The node that widens intervals. `usual_misses` begins with those one step ahead."""
        count = len(self.series)
        node = Surprise(members, list(range(1, 2 * count, 2)), max(self.lags) + 1)
        node.usual.copy_(torch.tensor(usual_residuals[:count]))
        return node

    def transformed(self, values: Array) -> Array:
        """[rows, targets] as `history` sees them."""
        return np.column_stack(
            [self._transformed(column, at) for at, column in enumerate(values.T)]
        )

    def _transformed(self, values: Array, target: int) -> Array:
        if (power := float(self.powers[target])) == 1:
            return values
        return box_cox(torch.from_numpy(values - self.zeros[target]), power).numpy()

    def _power_node(self, indices: np.ndarray, targets: np.ndarray, undo: bool = False) -> Power:
        node = Power(indices.tolist(), undo)
        node.zero.copy_(torch.tensor(self.zeros[targets]))
        node.power.copy_(torch.tensor(self.powers[targets]))
        return node

    def _history(self) -> History:
        where, indices = spans(self.schema.inputs), list(range(self.schema.width))
        series = indices[: 2 * len(self.series) : 2]
        drivers = [at for name in self.driver_names if name in where for at in indices[where[name]]]
        passed = sorted(set(indices[2 * len(series) :]) - set(drivers))
        # A series that keeps to one range is told where in that range it is.
        passed += [at for at, own in zip(series, self.series, strict=True) if _stays_put(own)]
        driver_lags = min(8, 1 + self.steps // 50, _DRIVER_INPUTS // max(1, len(drivers)))
        node = History(series, self.lags, drivers, max(1, driver_lags), passed)
        memory = int(np.clip(2 * max(self.seasons, default=0), 24, 200))
        node.rate.fill_(1 / memory)
        for at, own in enumerate(self.series):
            adapts = len(own) > 1 or _changes_scale(own[0])
            node.adaptive[at] = float(adapts)
            node.steady[at] = 1e-7 if adapts else _swing(own[0], memory)
            node.zero[at] = self._transformed(self.zeros, at)[at]
        return node


def _box_cox_power(series: list[Array]) -> float:
    """The Box-Cox power under which small and large values are about equally rough."""
    if any((values < -1e-9).any() for values in series):
        return 1.0
    levels = np.concatenate([(x[:-2] + x[1:-1] + x[2:]) / 3 for x in series])
    bumps = np.abs(np.concatenate([x[1:-1] - (x[:-2] + x[2:]) / 2 for x in series]))
    order = np.argsort(levels)[: np.isfinite(levels).sum()]
    if len(order) < 40:
        return 1.0
    level, bump = (
        np.array([x[part].mean() for part in np.array_split(order, 5)]) for x in (levels, bumps)
    )
    if level[0] < 1e-9 or bump.min() < 1e-9 or level[-1] < 1.5 * level[0]:
        return 1.0
    slope = np.polyfit(np.log(level), np.log(bump), 1)[0]
    # Among many zeros, undoing a power would forecast too little.
    zeros = (np.concatenate(series) < 1e-9).mean()
    powers = _POWERS[: 1 if zeros > 0.1 else 2 if zeros else 3]
    return float(powers[np.abs(1 - slope - powers).argmin()])


def _thirds(values: Array) -> list[Array]:
    parts = np.array_split(values[~np.isnan(values)], 3)
    return parts if len(parts[2]) > 3 else []


def _stays_put(series: list[Array]) -> bool:
    means = [part.mean() for part in _thirds(series[0])]
    return len(series) == 1 and bool(means) and bool(np.ptp(means) < np.nanstd(series[0]))


def _changes_scale(values: Array) -> bool:
    sizes = [np.abs(np.diff(part)).mean() for part in _thirds(values)]
    return bool(sizes) and bool(max(sizes) > 4 * min(sizes))


def _swing(values: Array, memory: int) -> float:
    """How far a series usually lies from its recent mean."""
    series = pd.Series(values)
    return max(1e-4, float((series - series.rolling(memory, min_periods=1).mean()).abs().mean()))

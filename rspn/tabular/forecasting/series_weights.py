"""Each series' own few weights: its power, its drivers' effects and its rates of smoothing."""

import functools
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from rspn.graph import Node, Vector
from rspn.network import Graph, Network
from rspn.nodes.forecasting import Seasons, Smoothing
from rspn.nodes.forecasting.scaling import RATES, raised
from rspn.nodes.forecasting.seasons import READING, Reading
from rspn.nodes.forecasting.smoothing import USUAL_LOGITS
from rspn.tables.answers import run
from rspn.tables.columns.cells import Array, Mask
from rspn.tables.schema import INPUT
from rspn.tabular.forecasting.effects import Regression
from rspn.tabular.forecasting.panel import Panel
from rspn.training.population import train_population

POWERS = np.array([1.0, 0.5, 0.1])
_MOST_ZEROS = np.array([1, 0.1, 0])
FEWEST_VALUES = 8
"""A series with fewer has no weights of its own."""
EARLY = 2 / 3
"""The share of each series that rates are fitted on before the rest validates them."""
_ROUGHEST = 0.35
"""Undoing a power forecasts too little, by about (1 − power) × (error / level)² / 2."""
_POWER_PENALTY, _FALLING_PENALTY = 1.0, 6.0
"""The log-likelihood that a power must gain. It would keep a falling series from crossing 0."""
_LATEST = 2000
_PRIOR_SPREAD, _KNEE = 2.0, 1.5


@dataclass
class SeriesWeights:
    """Of one target. The first axis is the series, or for `reading` the steps."""

    powers: Array
    effects: Array
    shared: Array
    reading: Array
    evened: Array
    """The values that `Seasons` was given, with NaN for a blank."""
    rates: Array
    early_rates: Array

    @property
    def slopes(self) -> Array:
        """At each step, how far the value moves for a move of its power."""
        now = Reading(*self.reading.T)
        return np.abs(now.value) ** (1 / now.power - 1) / now.power

    def joined(self, early: bool = False) -> Array:
        """As `Scaling` reads them."""
        return np.column_stack(
            [self.powers, self.early_rates if early else self.rates, self.effects]
        )


def fit_series(panel: Panel, values: Array, known: Array, season: int) -> SeriesWeights:
    """`values` is [steps] with NaN for a blank, and `known` is [steps, drivers]."""
    blank, shared = np.isnan(values), np.zeros(known.shape[1])
    regression = Regression(panel, known, blank, season) if known.size else None
    if regression and len(panel) > 1 and not (values < 0).any():
        shared = regression.shared(values)
    signs, values = np.nan_to_num(np.sign(values)), values / np.exp((known @ shared).clip(-8, 8))
    # A root suits a few zeros, and something near a logarithm none.
    zeros = panel.sums(1.0 * (values == 0)) / panel.lengths
    allowed = (zeros <= _MOST_ZEROS[:, None]) & (panel.sums(1.0 * (values < 0)) == 0)
    allowed[0] = True
    powers = POWERS[: allowed.any(1).sum()]

    evened = raised(torch.from_numpy(values), torch.from_numpy(powers)[:, None]).numpy()
    effects = np.zeros((len(powers), len(panel), known.shape[1]))
    if regression:
        effects = np.array([regression.own(z) for z in evened])
        evened = evened - (effects[:, panel.series] * known).sum(2)
    given = np.stack(np.broadcast_arrays(np.nan_to_num(evened), blank, signs, powers[:, None]), 2)
    starts = (panel.firsts + len(values) * np.arange(len(powers))[:, None]).ravel()
    lengths = np.tile(panel.lengths, len(powers))
    signals = run(_screen(season), given.reshape(-1, 4), starts, lengths)
    readings = signals["seasons.reading"].reshape(len(powers), len(values), -1)

    best = _best_powers(panel, values, readings, allowed[: len(powers)])
    each, steps = best[panel.series], np.arange(len(values))
    reading = readings[each, steps]
    early, rates = np.split(_fitted_rates(panel, reading), 2)
    own = effects[best, np.arange(len(panel))]
    return SeriesWeights(powers[best], own, shared, reading, evened[each, steps], rates, early)


@functools.lru_cache(8)
def _screen(season: int) -> Network:
    graph = Graph(**{INPUT: 4})
    graph.add("seasons", Seasons(season), INPUT)
    return graph.build("seasons.reading").double()


def _best_powers(panel: Panel, values: Array, readings: Array, allowed: Mask) -> np.ndarray:
    """By the Box-Cox likelihood of the one-step errors, with some help from the other series."""
    found = Reading(*np.moveaxis(readings, 2, 0))
    counted = (found.counts.min(0) > 0) & (found.cycles[0] > 1 + found.frequency[0] / 2)
    counted &= (values > 0) & (found.jump == 0).all(0)
    levels, counts = np.where(counted, values, 1.0), panel.sums(counted * 1.0)
    errors = np.array([panel.sums(np.abs(error) * counted) for error in found.error])
    slopes = np.log(found.power) + (found.power - 1) * np.log(levels)
    slopes = np.array([panel.sums(slope * counted) for slope in slopes])
    costs = counts * np.log(errors + 1e-300) - slopes
    costs = np.where(errors[0] > 1e-9 * panel.sums(levels * counted), costs - costs[0], 0)
    pooled = np.median(costs / counts.clip(1), 1, keepdims=True) * min(len(panel) - 1, 10)
    latest = found.value[0][panel.firsts + panel.lengths - 1]
    is_falling = (found.slope[0][panel.firsts + panel.lengths - 1] < 0) & (
        2 * latest < panel.sums(levels * counted) / counts.clip(1)
    )
    penalties = np.where(is_falling, _FALLING_PENALTY, _POWER_PENALTY) * (found.power[:, :1] < 1)
    roughness = errors[0] / panel.sums(levels * counted).clip(1e-300)
    allowed = allowed & (roughness**2 * (1 - found.power[:, :1]) <= _ROUGHEST**2)
    best = np.where(allowed, costs + pooled + penalties, np.inf).argmin(0)
    return best * (counts >= FEWEST_VALUES)


class _Misfit(Node):
    """A step's share of the negative log posterior of the rates."""

    def __init__(self, smoothing: Smoothing) -> None:
        super().__init__(Vector(1), smoothing.state)
        self.smoothing = smoothing

    def step(self, x: Tensor, state: dict[str, Tensor]) -> tuple[Tensor, dict[str, Tensor]]:
        reading, weight, share = x.split([READING.size, 1, 1], 1)
        outputs, state = self.smoothing.step((reading, None), state)
        huber = (1 + (outputs["errors"] * weight / _KNEE).square()).sqrt() * _KNEE**2
        # A Cauchy prior, whose tails let a long series take a rate to nearly 0 or 1.
        prior = ((self.smoothing.logits - USUAL_LOGITS) / _PRIOR_SPREAD).square().log1p().sum()
        return (huber[:, :1] + huber.sum(1, keepdim=True)) / 4 + share * prior, state


@functools.cache
def _population() -> Network:
    graph = Graph(x=READING.size + 2)
    graph.add("misfit", _Misfit(Smoothing()), "x")
    return graph.build().double()


def _mean(misfit: Tensor, target: Tensor) -> Tensor:
    return misfit.mean()


def _fitted_rates(panel: Panel, reading: Array) -> Array:
    """Offsets from the usual logits: for the early part of each series, and then for the whole."""
    now = Reading(*reading.T)
    usual = (panel.sums(now.swing) / panel.lengths)[panel.series]
    scale = np.maximum(now.swing, 0.2 * usual) + 1e-9 * np.abs(now.value) + 1e-12
    weight = (panel.age >= 2) * (now.cycles > 1) / scale
    whole = panel.split(np.column_stack([reading, weight, weight]))
    members = [x[: max(1, int(EARLY * len(x)))] for x in whole] + whole
    members = [x[-_LATEST:].copy() for x in members]
    for x in members:
        x[:, -1] = 1 / len(x)
    targets = [np.zeros((len(x), 1)) for x in members]
    found = train_population(
        _population(),
        (members, targets),
        loss=_mean,
        per="step",
        steps=40,
        learning_rate=0.3,
        final_rate=0.1,
    )
    return (found.weights["misfit.smoothing.logits"] - USUAL_LOGITS).numpy().reshape(-1, RATES)

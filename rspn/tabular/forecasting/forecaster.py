"""Fitting a forecaster: the series' own weights, the file's model, and then how to weigh them."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from rspn.graph import Vector
from rspn.network import Network
from rspn.nodes.forecasting import Blend
from rspn.nodes.forecasting.readout import NEW_FOR, PATHS
from rspn.nodes.forecasting.seasons import Reading
from rspn.tables import Schema
from rspn.tables.answers import run
from rspn.tables.columns.cells import Array
from rspn.tables.columns.encodings import Amount, Category
from rspn.tables.schema import OUTPUT
from rspn.tabular.forecasting import learner, mixing, wiring
from rspn.tabular.forecasting.learner import FOLDS, Cases, Learner
from rspn.tabular.forecasting.panel import Panel, Rows
from rspn.tabular.forecasting.seasons import lags_for, seasons_of
from rspn.tabular.forecasting.series_weights import EARLY, FEWEST_VALUES, SeriesWeights, fit_series
from rspn.tabular.forecasting.wiring import Chain, Lookback, named
from rspn.tabular.job import Model, spans
from rspn.tabular.trainer import EnsembleTrainer

FILE = "this file"
_FAR_RESIDUAL, _WILD_RESIDUAL = 3.0, 10.0
"""In half intervals. Past the first a case counts as in Huber's loss, and past the second less."""
_MOST_ORIGINS, _MOST_ANSWERS = 30_000, 1_500_000
_EVEN = np.array([0.5, 0.5, 0, 0, 0, 0])
_LAST_VALUE = np.eye(len(PATHS))[PATHS.index("last value")]
_HALF_TRUSTED = 300
"""With this many cases, the file's own model starts from half of an even share."""
_LONG = 250
"""A history this long has ways of its own, so that model starts from half of the whole."""
_FEWEST_TO_READ_FILTERS = 1000


class Outlier(NamedTuple):
    """A value that the forecaster set aside, at a row of the timeline."""

    target: str
    row: int
    value: float
    expected: float


@dataclass
class Forecaster(Model):
    """By target: the mean weight of each of its `parts`, the steps in the `season` that it smooths,
    and those in all the `cycles` that it looks back by."""

    parts: dict[str, dict[str, float]] = field(default_factory=dict)
    season: dict[str, int] = field(default_factory=dict)
    cycles: dict[str, list[int]] = field(default_factory=dict)
    outliers: list[Outlier] = field(default_factory=list)


class _Seen(NamedTuple):
    """One target at each origin: [origins, horizon], or for `paths` [origins, parts, horizon]."""

    truth: Array
    paths: Array
    below: Array
    above: Array
    unit: Array


class Fitting:
    """`x` has the inputs at the steps of `panel`, by a `schema` that lacks the series' names."""

    def __init__(
        self, schema: Schema, panel: Panel, x: Array, times: Array, trainer: EnsembleTrainer
    ) -> None:
        assert schema.clock is not None
        self.schema, self.panel, self.x, self.trainer = schema, panel, x, trainer
        self.targets, self.horizon = range(len(schema.targets)), schema.horizon
        where = spans(schema.inputs)
        self.known = np.concatenate([x[:, :0], *(x[:, where[c.name]] for c in schema.known)], 1)
        self.values = [np.where(x[:, 2 * t + 1], np.nan, x[:, 2 * t]) for t in self.targets]
        seasons = [seasons_of(schema.clock, panel.split(values)) for values in self.values]
        self.seasons, self.cycles = [m for m, _ in seasons], [cycles for _, cycles in seasons]
        self.own = [
            fit_series(panel, values, self.known, season)
            for values, season in zip(self.values, self.seasons, strict=True)
        ]
        self.lags = lags_for(self.cycles[0], self.horizon, int(panel.lengths.max()))
        self.origins, self.spacing = self._origins()
        self.times = times
        self.lookback = self._lookback(max(self.cycles[0], default=0))

    def forecaster(self, key: Category | None, stage: str) -> Forecaster:
        """`key` has the name of each series, unless there is only one or they must stay private."""
        signals = self._signals()
        seen = [self._seen(signals, target) for target in self.targets]
        model, anchor, paths = self._file_model(signals, seen, stage)
        mixes = [self._mix(own, path) for own, path in zip(seen, paths, strict=True)]
        if not any(weights[len(PATHS) :].any() for weights, _ in mixes):
            model = None
        schema, net = self._network(key, model)
        parts = {}
        for target, (weights, stretch) in enumerate(mixes):
            blend, trust = _blend_of(net, target), weights[len(PATHS) :].sum(0)
            blend.weights.copy_(torch.from_numpy(weights[: len(PATHS)] + np.outer(anchor, trust)))
            blend.stretch.copy_(torch.from_numpy(stretch))
            if model:
                blend.trust.copy_(torch.from_numpy(np.outer(model.shares, trust)))
            shares = zip([*PATHS, FILE], weights.mean(1).tolist(), strict=False)
            parts[schema.targets[target].name] = {n: w for n, w in shares if w >= 0.005}
        self._widen_for_new_series(net, signals, model)
        return Forecaster(
            schema,
            net,
            {"train/steps": 0} | (model.metrics if model else {}),
            parts=parts,
            season={t.name: m for t, m in zip(schema.targets, self.seasons, strict=True)},
            cycles={t.name: m for t, m in zip(schema.targets, self.cycles, strict=True)},
            outliers=sorted(
                (o for t in self.targets for o in self._outliers(t)), key=lambda o: o.row
            ),
        )

    def _origins(self) -> tuple[Rows, float]:
        """The steps to forecast from, and how far apart they lie."""
        panel = self.panel
        warm = min(max(*self.lags, *self.seasons, 6), int(np.median(panel.lengths)) // 3)
        origins = np.flatnonzero(
            (panel.age >= warm) & (panel.age < panel.lengths[panel.series] - 1)
        )
        most = min(_MOST_ORIGINS, _MOST_ANSWERS // (self.horizon * len(self.targets)))
        if len(origins) <= most:
            return origins, 1.0
        # At random, since a fixed stride could meet only some steps of the season.
        chosen = np.random.default_rng(0).choice(origins, most, replace=False)
        return np.sort(chosen), len(origins) / most

    def _lookback(self, longest_season: int) -> Lookback | None:
        if len(self.origins) < learner.FEWEST_CASES + self.horizon:
            return None
        memory, steps = int(np.clip(2 * longest_season, 24, 200)), int(self.panel.lengths.max())
        swings = [_steady_swing(own, memory) if len(self.panel) == 1 else 0.0 for own in self.own]
        return Lookback(
            self.lags,
            min(8, 2 + steps // 50),
            1 / memory,
            np.maximum(swings, 1e-12),
            np.equal(swings, 0) * 1.0,
            len(self.origins) >= _FEWEST_TO_READ_FILTERS * len(self.targets) ** 2,
        )

    def _signals(self) -> dict[str, Array]:
        """What the graph shows at each origin, and then at the last step of each series.

        The rates are those of the early steps, so that the later ones test them fairly.
        """
        chains = [
            Chain(season, 0 * own.joined()[0], own.shared)
            for season, own in zip(self.seasons, self.own, strict=True)
        ]
        x = np.concatenate([self.x, *(own.joined(True)[self.panel.series] for own in self.own)], 1)
        graph = wiring.front(self.schema, chains, self.lookback, self.x.shape[1], x.shape[1])
        outputs = [source for target in self.targets for source in wiring.blend_sources(target)]
        outputs += [*wiring.FEATURES, "history.scale"] * bool(self.lookback)
        net, panel = wiring.built(graph, len(chains), outputs, self.trainer.engine), self.panel
        wanted = np.concatenate([self.origins, panel.firsts + panel.lengths - 1])
        return run(net, x, panel.firsts, panel.lengths, wanted)

    def _seen(self, signals: dict[str, Array], target: int) -> _Seen:
        own, count = self.own[target], len(self.origins)
        now = Reading(*own.reading.T)
        truth = np.where(_is_one_off(self.panel, now), np.nan, own.evened)
        paths = signals[named("paths", target)][:count].reshape(count, len(PATHS), self.horizon)
        _, below, above = np.split(signals[named("pretrained", target)][:count], 3, 1)
        # A slow item's interval may be nothing beside one sale.
        unit = np.maximum((below + above) / 2, now.swing[self.origins, None]) + 1e-12
        return _Seen(self.panel.ahead(truth, self.origins, self.horizon), paths, below, above, unit)

    def _file_model(
        self, signals: dict[str, Array], seen: list[_Seen], stage: str
    ) -> tuple[Learner | None, Array, list[Any]]:
        """The model, the mix of paths that it adds to, and its unseen forecasts of each target.

        It either corrects the even mix or starts afresh from the last value, whichever does better.
        """
        if not self.lookback:
            return None, _EVEN, [None] * len(seen)
        count, (truth, paths, _, _, unit) = len(self.origins), _joined(seen)
        scale = np.repeat(signals["history.scale"][:count], self.horizon, 1)
        anchors = [np.einsum("p,oph->oh", anchor, paths) for anchor in (_EVEN, _LAST_VALUE)]
        known = ~np.isnan(truth)
        truth = np.where(known, truth, anchors[0])
        residual = np.sqrt(np.square((truth - anchors[0]) / unit).mean(1))
        # Errors count in a series' own units, not in those of its scale at the time.
        slope = np.column_stack([own.slopes[self.origins] for own in self.own])
        sizes = pd.DataFrame(signals["history.scale"][:count] * slope)
        usual = sizes.groupby(self.panel.series[self.origins]).transform("mean")
        weights = (sizes / usual).mean(axis=1).to_numpy() ** 2
        weights = (
            weights
            / np.maximum(1, residual / _FAR_RESIDUAL)
            / np.maximum(1, residual / _WILD_RESIDUAL)
            * known.any(1)
        )
        if known.all(1).mean() > 0.7:
            weights *= known.all(1)
        features = np.concatenate([signals[name][:count] for name in wiring.FEATURES], 1)
        cases = Cases(features, weights / (weights.mean() or 1), *self._folds())
        wanted = [(truth - anchor) / scale for anchor in anchors]
        lines = learner.ridge(cases, wanted)
        best = int(np.argmin([line.error for line in lines]))
        model = lines[best]
        if model.error < 0.99 * cases.weights @ np.square(wanted[0]).sum(1):
            model = learner.with_networks(model, cases, wanted[best], self.trainer, stage)
        unseen = np.split(anchors[best] + scale * model.unseen, len(seen), 1)
        return model, (_EVEN, _LAST_VALUE)[best], list(unseen)

    def _folds(self) -> tuple[Rows, Any]:
        """Stretches of time, so that what struck all series at once cannot be learned by heart."""
        ticks = np.unique(self.times, return_inverse=True)[1][self.origins]
        edges = np.quantile(ticks, np.arange(1, FOLDS) / FOLDS, method="higher")
        folds = np.searchsorted(edges, ticks, "right")
        gap = min(self.horizon - 1, np.diff(edges).min() // 2)
        starts, ends = np.r_[-np.inf, edges], np.r_[edges, np.inf]
        return folds, (ticks[:, None] < starts - gap) | (ticks[:, None] >= ends + gap)

    def _mix(self, seen: _Seen, file: Array | None) -> tuple[Array, Array]:
        """The weights of the paths and then of the file's model, and the intervals' stretch."""
        paths, prior, panel = seen.paths, _EVEN, self.panel
        if file is not None:
            cases = len(self.origins) / (1 + self.horizon / 10)
            long = 1 / (1 + (_LONG / np.median(panel.lengths)) ** 2)
            share = max(cases / (cases + _HALF_TRUSTED) / 3, long)
            paths, prior = (
                np.concatenate([paths, file[:, None]], 1),
                np.r_[(1 - share) * prior, share],
            )
        is_late = (panel.age + 1 >= np.floor(EARLY * panel.lengths)[panel.series])[self.origins]
        truth = np.where(is_late[:, None], seen.truth, np.nan)
        errors = (truth[:, None] - paths)[is_late]
        weights = mixing.mixture(errors / seen.unit[is_late, None], prior, self.spacing)
        error = np.einsum("ph,oph->oh", weights, errors)
        reach = np.where(error > 0, seen.above[is_late], seen.below[is_late])
        return weights, mixing.stretch(np.abs(error) / (reach + 1e-12), self.spacing)

    def _network(self, key: Category | None, model: Learner | None) -> tuple[Schema, Network]:
        schema, own_at = self.schema, None
        counts = np.min([self.panel.sums(~np.isnan(values) * 1.0) for values in self.values], 0)
        has_own = counts >= FEWEST_VALUES
        pooled = [_pooled(own.joined(), has_own, self.known.shape[1]) for own in self.own]
        if key and has_own.any():
            own = np.concatenate([own.joined() for own in self.own], 1) - np.concatenate(pooled)
            codes = [[float(f"{code:.6g}") for code in row] for row in own[has_own].tolist()]
            key = replace(key, labels=np.array(key.labels, object)[has_own].tolist(), codes=codes)
            own_at = sum(column.width for column in schema.inputs)
            schema = replace(schema, inputs=[*schema.inputs, key])
        chains = list(map(Chain, self.seasons, pooled, (own.shared for own in self.own)))
        lookback = self.lookback if model else None
        graph = wiring.front(schema, chains, lookback, own_at, schema.width)
        learned = model.wire(graph, wiring.FEATURES) if model else []
        wiring.add_blends(graph, [Blend(target) for target in self.targets], learned)
        net = wiring.built(graph, len(chains), [OUTPUT], self.trainer.engine)
        wiring.load(net, model.weights if model else {})
        return schema, net

    @torch.no_grad()
    def _widen_for_new_series(
        self, net: Network, signals: dict[str, Array], model: Learner | None
    ) -> None:
        """For its level, a new series is less sure than nearly all the established ones."""
        last = {name: torch.from_numpy(s[len(self.origins) :]) for name, s in signals.items()}
        for target in self.targets if len(self.panel) > 1 else ():
            blend, sources = _blend_of(net, target), wiring.blend_sources(target)
            ports = [last[source] for source in sources]
            plain = Blend()
            plain.setup(*(Vector(port.shape[1]) for port in ports))
            plain.double().stretch.copy_(blend.stretch)
            ends = plain.step((*ports, None, None), None)[0].unflatten(1, (-1, 3)).numpy()
            ends = ends[self.panel.lengths >= NEW_FOR]
            if len(ends):
                halves = (ends[..., 2] - ends[..., 1]) / 2 / np.abs(ends[..., 0]).clip(1e-300)
                least = 1.5 * np.quantile(halves.clip(max=1), 0.9, 0)
                blend.novelty.copy_(torch.from_numpy(least))

    def _outliers(self, target: int) -> list[Outlier]:
        own, amount = self.own[target], self.schema.targets[target]
        assert isinstance(amount, Amount)
        now = Reading(*own.reading.T)
        steps = np.flatnonzero(_is_one_off(self.panel, now))
        series, known = self.panel.series[steps], self.known[steps]
        evened = now.value[steps] + (own.effects[series] * known).sum(1)
        expected = np.sign(evened) * np.abs(evened) ** (1 / own.powers[series])
        expected *= np.exp(known @ own.shared) * amount.scale
        found = (self.panel.rows[steps], self.values[target][steps] * amount.scale, expected)
        return [
            Outlier(amount.name, *one) for one in zip(*(x.tolist() for x in found), strict=True)
        ]


def _blend_of(net: Network, target: int) -> Blend:
    return net[named("blend", target) if "blend" in net.wiring.feeds else OUTPUT]


def _joined(seen: list[_Seen]) -> _Seen:
    return _Seen(*(np.concatenate(parts, -1) for parts in zip(*seen, strict=True)))


def _pooled(weights: Array, has_own: Any, drivers: int) -> Array:
    """For a series without weights of its own. Another series' effects are in other units."""
    if len(weights) == 1:
        return weights[0]
    pooled = np.quantile(weights[has_own] if has_own.any() else weights, 0.5, 0, method="higher")
    pooled[len(pooled) - drivers :] = 0
    return pooled


def _is_one_off(panel: Panel, now: Reading) -> Any:
    """The outliers that neither began a shift of level nor came again with the season."""
    is_wild = now.excess != 0
    # Outliers and blanks take the verdict of the next value that counted.
    verdict = pd.Series(np.where(now.counts > 0, now.jump == 0, np.nan)).groupby(panel.series)
    one_off = is_wild & (verdict.bfill().fillna(1).to_numpy() > 0)
    season = round(1 / now.frequency[0])
    if season > 1:
        steps = np.flatnonzero(one_off)
        again = panel.ahead(now.error * now.counts, steps, season)[:, -1] / now.excess[steps]
        one_off[steps[again > 0.5]] = False
    return one_off


def _steady_swing(own: SeriesWeights, memory: int) -> float:
    """How far a series usually lies from its recent mean, or 0 if that changes too much."""
    values = pd.Series(Reading(*own.reading.T).value)
    away = (values - values.rolling(memory, min_periods=1).mean()).abs().to_numpy()
    thirds = [part.mean() for part in np.array_split(away, 3)]
    return float(away.mean()) if max(thirds) < 4 * min(thirds) else 0.0

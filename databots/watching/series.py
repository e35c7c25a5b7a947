"""Watching a time series: forecast each row as it comes, and learn after each block."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from databots.watching.alarms import PEAK_ROWS, Alarm, Alarms
from databots.watching.alert import MOST_SCORE, Oddity
from databots.watching.nodes import EVIDENCE, SIGNS
from databots.watching.predictor import Predictor
from databots.watching.seasons import Seasons
from rspn.tables.columns import Array, Mask

_USUAL_BLOCK, _CALM_BLOCK = 256, 1024
_SETTLED_ROWS = 16 * _CALM_BLOCK
_LONG_GAP = 4
_NEIGHBOURS, _SPIKE = 7, 12
"""Among the first rows, a spike lies this many usual steps from the median of so many rows."""
_DWARFS = 5
_REASONS = {
    "sudden": ("near", "jumped up", "jumped down"),
    "run": ("far", "rose above its forecast", "fell below its forecast"),
    "swing": ("far", "rose above its forecast", "fell below its forecast"),
    "drift": ("far", "stays above its forecast", "stays below its forecast"),
    "height": ("far", "is higher than it has been", "is lower than it has been"),
    "loud": ("near", "varies more than it did"),
    "quiet": ("far", "varies less than it did"),
    "mismatch": ("peers", "does not fit its row"),
}
"""For each kind of evidence, the forecast to show beside it, and its wording."""


class Series:
    """A block's length is set before it starts, so nothing depends on how the rows arrive."""

    def __init__(self, names: list[str], first: Array, day: float) -> None:
        self.names = names
        self.predictor = Predictor(first)
        self._seasons, self._alarms = Seasons(len(names), day), Alarms(len(names))
        self._learned, self._time = 0, 0.0
        self._block: list[dict[str, Array]] = []
        self._waiting, self._block_rows = 0, PEAK_ROWS
        self._filled_at = np.zeros(len(names))

    def examine(self, values: Array, gaps: Array) -> tuple[list[Oddity], Array]:
        """The events that start in these rows, and every cell's forecast. `gaps` is in steps."""
        found: list[Oddity] = []
        if not self._learned + self._waiting:  # the first rows, which come together
            found, values = self._without_spikes(values)
        usable = ~np.isnan(values) & ~np.isnan(gaps)[:, None]
        times = np.nancumsum(np.r_[self._time, gaps])[1:]
        self._time = float(times[-1])
        values, trust = np.where(usable, values, 0.0), self._trust(times, usable)
        forecasts, start = [], 0
        while start < len(values):
            stride = min(self._block_rows, _USUAL_BLOCK)
            rows = slice(start, start + stride - self._waiting % stride)
            before = self._learned + self._waiting
            outputs = self._run(
                times[rows], values[rows], trust[rows], self._seasons.usual(times[rows])
            )
            alarms = self._alarms.judge(outputs["evidence"], before)
            found += [self._explained(alarm, outputs, start) for alarm in alarms]
            forecasts.append(outputs["near.expected"])
            if self._waiting % stride == 0:
                self._renew_seasons(stride)
            if self._waiting == self._block_rows:
                self._learn()
            start = rows.stop
        return found, np.concatenate(forecasts)

    def snapshot(self) -> dict[str, Any]:
        given = "times", "value", "trust", "seasons"
        block = {name: self._joined(name) for name in given if self._block}
        counts = {"learned": self._learned, "block_rows": self._block_rows, "time": self._time}
        return counts | {"block": block} | self._arrays()

    def restore(self, saved: dict[str, Any]) -> None:
        for part, arrays in self._arrays().items():
            for name, array in arrays.items():
                array[...] = saved[part][name]
        self._learned, self._time = saved["learned"], saved["time"]
        self._block_rows = saved["block_rows"]
        if block := saved["block"]:
            self._run(**block)

    def _without_spikes(self, first: Array) -> tuple[list[Oddity], Array]:
        """Nothing forecasts the first rows, so a Hampel filter judges them by their neighbours.

        What it finds is put right before it can teach wide limits.
        """
        usual = pd.DataFrame(first).rolling(_NEIGHBOURS, 1, center=True).median().to_numpy()
        scores = np.zeros(first.shape)
        for column, (values, medians) in enumerate(zip(first.T, usual.T, strict=True)):
            filled = ~np.isnan(values)
            if filled.sum() > _NEIGHBOURS:
                residuals = np.abs(values - medians)[filled]
                scores[filled, column] = residuals / _spike_limit(values[filled], residuals)
        scores = scores.clip(max=MOST_SCORE)
        found = []
        for row in np.flatnonzero(scores.max(1) > 1).tolist():
            odd = [column for column in np.argsort(-scores[row]) if scores[row, column] > 1]
            way = _REASONS["sudden"][1 if first[row, odd[0]] > usual[row, odd[0]] else 2]
            expected = {self.names[column]: float(usual[row, column]) for column in odd}
            found.append(
                Oddity(row, float(scores[row].max()), f"{self.names[odd[0]]} {way}", expected)
            )
        return found, np.where(scores > 1, usual, first)

    def _arrays(self) -> dict[str, dict[str, NDArray]]:
        learned = {
            part: {name: tensor.numpy() for name, tensor in tensors.items()}
            for part, tensors in self.predictor.parts().items()
        }
        return learned | {
            "seasons": self._seasons.arrays,
            "alarms": self._alarms.arrays,
            "columns": {"filled_at": self._filled_at},
        }

    def _trust(self, times: Array, usable: Mask) -> Array:
        """Over a long gap, or many blanks, a value may move further, as a random walk would."""
        trust = np.zeros(usable.shape)
        for column, filled in enumerate(usable.T):
            own = np.r_[self._filled_at[column], times[filled]]
            gaps, self._filled_at[column] = np.abs(np.diff(own)), own[-1]
            trust[filled, column] = np.where(gaps > _LONG_GAP, gaps, 1) ** -0.5
        return trust

    def _next_block_rows(self) -> int:
        """Short while there is much to learn, early on or after an event. Long ones run faster."""
        rows = self._learned
        is_calm = rows >= _SETTLED_ROWS and rows - self._alarms.latest > _CALM_BLOCK
        if is_calm and rows % _CALM_BLOCK == 0:
            return _CALM_BLOCK
        return min(max(PEAK_ROWS, 1 << (rows // 16).bit_length()), _USUAL_BLOCK)

    def _run(self, times: Array, value: Array, trust: Array, seasons: Array) -> dict[str, Array]:
        inputs = {"value": value, "trust": trust, "seasons": seasons}
        outputs = self.predictor.run(inputs)
        self._block.append({"times": times} | inputs | outputs)
        self._waiting += len(times)
        return outputs

    def _joined(self, name: str) -> Array:
        pieces = [piece[name] for piece in self._block]
        return np.concatenate(pieces) if len(pieces) > 1 else pieces[0]

    def _renew_seasons(self, rows: int) -> None:
        """Even within a long block, since a cycle that is remembered late falls out of step."""
        times, trust, held, level = (
            self._joined(name)[-rows:] for name in ("times", "trust", "trends.held", "trends.level")
        )
        departures = np.where(trust > 0, held - level, np.nan)
        self._seasons.learn(times, departures, self._learned + self._waiting)

    def _learn(self) -> None:
        block = {name: self._joined(name) for name in self._block[0]}
        self._learned += self._waiting
        self._block, self._waiting = [], 0
        self.predictor.learn(block)
        rounding = 1e-9 * np.abs(block["trends.level"][-1])
        reach = block["trends.scale"][-1] + rounding
        self._alarms.learn(block["evidence"], reach, self._learned)
        self._block_rows = self._next_block_rows()

    def _explained(self, alarm: Alarm, outputs: dict[str, Array], offset: int) -> Oddity:
        scores = alarm.scores.copy()
        if scores[:, :-1].max() > 1:
            scores[:, -1] = 0  # one wrong value makes all its partners mismatch
            columns = [c for c in np.argsort(-scores.max(1)) if scores[c].max() > 1]
        else:
            # Each side of a broken sum mismatches alike, so its own past must decide.
            suspects = np.flatnonzero(scores[:, -1] > 1)
            columns = sorted(suspects, key=lambda c: -scores[c, -1] * (0.5 + scores[c, :-1].max()))
        signs = [int(scores[column].argmax()) for column in columns]
        reasons = [_REASONS[EVIDENCE[sign].removeprefix("long ")] for sign in signs]
        expected = {
            self.names[c]: float(outputs[f"{head}.expected"][alarm.place, c])
            for c, (head, *_) in zip(columns, reasons, strict=True)
        }
        wording = reasons[0][1 if signs[0] < len(SIGNS) else -1]
        reason = f"{self.names[columns[0]]} {wording}"
        return Oddity(offset + alarm.place, float(alarm.scores.max()), reason, expected)


def _spike_limit(values: Array, residuals: Array) -> float:
    """Like spikes are the stream's nature: three always, and two unless they dwarf its level."""
    step = max(np.quantile(residuals, 0.85), np.quantile(np.abs(np.diff(values)), 0.75))
    level = np.abs(np.median(values))
    third, second, _ = np.sort(residuals)[-3:]
    usual = max(third, min(second, level) if level > 3 * step else second)
    return float(max(_SPIKE * step, _DWARFS * usual) or level or np.inf)

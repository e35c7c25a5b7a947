"""Limits from the stream's own history, and one alarm for each event."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from databots.watching.alert import MOST_SCORE
from databots.watching.nodes import EVIDENCE, SIGNS
from rspn.tables.columns import Array

PEAK_ROWS = 32
"""History is the highest evidence in each run of this many rows."""
_PEAKS = 256
_STRETCHES = 16
_FIRST_ROWS = 320
"""What happens this early counts as part of the stream's nature."""
_HABIT = 1.1
"""A jump that alerted enters history at this multiple of the usual high."""
_COMMON = 12
"""A jump that history holds this many times is ordinary."""
_CALM, _CALM_ROWS = 0.7, 24
"""An event is over once its scores have stayed this low for this long."""
_SHARP, _SHARP_ROWS = 3, 12

_SIGN = np.array(EVIDENCE)
_IS_JUMP = np.isin(_SIGN, ["sudden", "mismatch"])
_IS_QUICK = _IS_JUMP | np.isin(_SIGN, ["run", "swing"])
_FLOORS = np.where(_SIGN == "sudden", 0.02, 0.03)
"""A departure below this share of a column's reach is no event, however exact the forecasts."""
_LOUD = EVIDENCE.index("loud")
_NOISE = np.select([_SIGN == "sudden", _SIGN == "run"], [1.5, 0.5], 0)
"""Times the usual miss, a least limit: two forecasts that err on opposite sides leave no peaks."""
_MARGINS = np.where(_IS_QUICK, 1.45, 1.2)
_YOUTH = np.select([_IS_QUICK, np.strings.startswith(_SIGN, "long")], [320, 800], 480)
"""At this many rows a margin is twice its final size. Slow evidence has had fewer trials."""
_OPPOSITE = np.arange(len(EVIDENCE))
_OPPOSITE[: 2 * len(SIGNS)] = np.roll(_OPPOSITE[: 2 * len(SIGNS)], len(SIGNS))


class Alarm(NamedTuple):
    place: int
    scores: Array
    """[columns, len(EVIDENCE)]: the evidence as a multiple of its limit."""


class Alarms:
    """Judges evidence, [rows, columns, len(EVIDENCE)]. Limits change only in `learn`."""

    def __init__(self, columns: int) -> None:
        shape = columns, len(EVIDENCE)
        self.arrays: dict[str, NDArray] = {
            "limits": np.full(shape, np.inf),
            "high": np.zeros(shape),
            "peaks": np.zeros((_PEAKS, *shape)),
            "habits": np.zeros((_PEAKS, *shape)),
            "jumps": np.zeros((_SHARP_ROWS, columns, 2)),
            "busy_until": np.zeros(columns, np.int64),
            "last_alarm": np.array([-_CALM_ROWS]),
        }

    @property
    def latest(self) -> int:
        """The number of rows before the latest alarm."""
        return int(self.arrays["last_alarm"][0])

    def judge(self, evidence: Array, rows_before: int) -> Iterator[Alarm]:
        """The rows at which an event starts."""
        kept = self.arrays
        scores = (evidence / kept["limits"]).clip(max=MOST_SCORE)
        jumps = np.dstack(
            [scores[..., _SIGN == "sudden"].max(-1), scores[..., _SIGN == "mismatch"]]
        )
        jumps = np.concatenate([kept["jumps"], jumps])
        kept["jumps"][:] = jumps[-_SHARP_ROWS:]
        highest, busy_until = scores.max(-1), kept["busy_until"]
        if highest.max() <= 1 and busy_until.max() <= rows_before:
            return
        for place in np.flatnonzero(highest.max(1) > _CALM).tolist():
            now, over = rows_before + place, highest[place] > 1
            busy, since = busy_until > now, now - self.latest
            busy_until[over | (busy & (highest[place] > _CALM))] = now + _CALM_ROWS
            # A sharp jump is news even while slower evidence of an earlier event lingers.
            before, jump = jumps[place : place + _SHARP_ROWS], jumps[place + _SHARP_ROWS]
            sharp = over.any() and ((jump > 1) & (jump > _SHARP * before.max(0))).any()
            if (sharp and since > 3) or ((over & ~busy).any() and since >= _CALM_ROWS):
                kept["last_alarm"][0] = now
                yield Alarm(place, scores[place])

    def learn(self, evidence: Array, reach: Array, rows_seen: int) -> None:
        """Set each limit from the highest evidence in 16 stretches of the past.

        It is the third highest, times that one's ratio to the median, which grows with a heavy
        tail. It need not be above the record. A margin goes on top.
        """
        kept = self.arrays
        self._remember(evidence.reshape(-1, PEAK_ROWS, *evidence.shape[1:]).max(1), rows_seen)
        # The earliest misses tell of an untrained predictor, and not of the stream.
        untrained = max(rows_seen // 8, min(rows_seen // 2, 3 * PEAK_ROWS))
        count = min(_PEAKS, max(1, (rows_seen - untrained) // PEAK_ROWS))
        edges = np.unique(np.arange(_STRETCHES) * count // _STRETCHES)
        tops = np.sort(np.maximum.reduceat(kept["habits"][-count:], edges), 0)
        floor = np.where(_SIGN == "quiet", 1.0, _FLOORS * reach[:, None])
        middle, high = np.maximum(tops[[len(tops) // 2, max(-3, -len(tops) // 4)]], floor)
        peaks = np.sort(kept["peaks"][-count:], 0).clip(floor)
        limits = np.minimum(high * (high / middle), peaks[-1])
        if count >= _COMMON:
            limits = np.maximum(limits, _IS_JUMP * peaks[-_COMMON])
        limits = np.maximum(limits, 0.6 * limits[:, _OPPOSITE])
        limits = np.maximum(
            limits, _NOISE * np.median(kept["peaks"][-count:, :, _LOUD], 0)[:, None]
        )
        # More columns have more chances to cross a limit by luck.
        youth = _YOUTH / min(rows_seen, _PEAKS * PEAK_ROWS)
        limits *= _MARGINS * (1 + youth) * (1 + 0.08 * np.log(len(reach)))
        is_ready = _IS_QUICK | (rows_seen >= _FIRST_ROWS)
        kept["high"][:], kept["limits"][:] = high, np.where(is_ready, limits, np.inf)

    def _remember(self, peaks: Array, rows_seen: int) -> None:
        """An event counts for less than it was, so that only repetition makes it ordinary."""
        kept, habits = self.arrays, peaks
        if rows_seen > _FIRST_ROWS:
            counted = np.where(_IS_JUMP, _HABIT * kept["high"], np.inf).clip(max=kept["limits"])
            habits = np.where(peaks > kept["limits"], counted, peaks)
        for name, new in ("peaks", peaks), ("habits", habits):
            kept[name][:] = np.concatenate([kept[name][len(new) :], new])

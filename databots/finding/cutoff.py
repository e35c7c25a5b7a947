"""Where the likenesses end."""

import numpy as np

from rspn.tables.column import Array

_UNRELATED = 0.85
"""As a share of the distance between strangers. Nothing further off is a match."""
_CLEAR_GAP = 0.25
_CLOSE, _FEW = 0.5, 0.05


def match_count(distances: Array) -> int:
    """How many of these rising distances are matches. Strangers lie about 1 apart.

    The cut goes in the clearest gap: one that is wide for its distance, with many rows before it.
    Where there is none, the nearest twentieth match, if they are close.
    """
    if not len(distances):
        return 0
    strangers = max(1.0, float(np.quantile(distances, 0.75)))
    padded = np.append(distances, max(strangers, distances[-1]))
    counts = np.arange(1, padded.searchsorted(_UNRELATED * strangers) + 1)
    # A few stragglers do not close a gap.
    first = counts - 1 - counts // 25
    last = np.minimum(counts + counts // 25, len(distances))
    widths = np.log((padded[last] + 0.5) / (padded[first] + 0.5))
    clarity = widths * np.log(2 + np.minimum(counts, 200))
    if not len(counts) or clarity.max() < _CLEAR_GAP:
        limit = min(_CLOSE, distances[int(_FEW * len(distances))])
        return int(distances.searchsorted(limit, "right"))
    best = clarity.argmax()
    return int(first[best] + np.diff(padded[first[best] : last[best] + 1]).argmax() + 1)

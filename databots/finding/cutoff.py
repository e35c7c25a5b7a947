"""Where the likenesses end."""

import numpy as np

from rspn.tables.columns import Array

_UNRELATED = 0.85
"""As a share of the distance between strangers. Nothing further off is a match."""
_THINNING, _SURE = 2, 2.2
_WIDE_GAP = 1.25
_CLOSE, _FEW, _MOST = 0.5, 0.05, 100


def match_count(distances: Array) -> int:
    """How many of these rising distances are matches. Strangers lie about 1 apart.

    The cut goes where the rows first thin out by more than chance would have them. A group too
    small to show that must end in a wide gap. With neither, the nearest few match, if close.
    """
    if not len(distances):
        return 0
    strangers = max(1.0, float(np.quantile(distances, 0.75)))
    near = distances[distances < _UNRELATED * strangers]
    if not len(near):
        return 0
    gaps = np.diff(distances, append=max(strangers, distances[-1]))
    reach, counts = 0.2 * near + 0.08, distances.searchsorted(near, "right")
    before = counts - distances.searchsorted(near - reach)
    after = distances.searchsorted(near + reach, "right") - counts
    thins = (before >= _THINNING * after) & (before - after >= _SURE * np.sqrt(before + after))
    thins &= counts + after <= 0.8 * len(distances)  # or it is only the edge of the whole crowd
    if thins.any():
        first = int(thins.argmax())
        return first + int(gaps[first : counts[first] + after[first]].argmax()) + 1
    widths = 1 + gaps[: len(near)] / (near + 0.3)
    if widths.max() >= _WIDE_GAP:
        return int((np.log(widths) * np.log(2 + counts)).argmax()) + 1
    last = distances[min(int(_FEW * len(distances)), _MOST - 1)]
    return int(distances.searchsorted(min(_CLOSE, last), "right"))

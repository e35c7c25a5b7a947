"""How closely a typed number pins down a value."""

import numpy as np

from rspn.tables.columns import Array

MOST_DIGITS = 6.0
"""So many that agree are proof by themselves."""
_DECIMALS = np.arange(-6, 10)[:, None]


def digits_of(numbers: Array) -> tuple[Array, Array]:
    """How far from each a value may lie that was rounded to it, and its significant digits.

    12.5 gives 0.05 and about 2. 3000 gives 0.5 and about 0.5, since round numbers agree by chance.
    """
    sizes = np.abs(np.nan_to_num(numbers)).clip(0, 1e30)
    scaled = sizes * 10.0**_DECIMALS
    is_whole = np.abs(scaled - scaled.round()) <= 1e-13 * scaled
    is_whole[-1] = True
    decimals = _DECIMALS[is_whole.argmax(0), 0]
    digits = np.log10(np.maximum(1, sizes * 10.0**decimals)).clip(0, MOST_DIGITS)
    # A bare 0 or 1 is not taken for a rounded 0.4 or 0.8.
    slack = np.minimum(0.5000001 * 10.0 ** -decimals.clip(0), 0.05 * sizes)
    return slack + 1e-9 * sizes + 1e-9, digits

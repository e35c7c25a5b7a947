"""Plain words for why a value is odd."""

import datetime
import math
from typing import Any

_SUGGESTS = "the rest of its row suggests"


def why_odd(value: Any, expected: Any) -> str:
    if value is None or value != value:
        return f"Blank, where {_SUGGESTS} a value."
    if expected is None:
        return f"Filled, where {_SUGGESTS} a blank."
    if isinstance(value, float) and isinstance(expected, float) and value != expected:
        return _why_number(value, expected)
    if isinstance(value, datetime.date) and isinstance(expected, datetime.date):
        side = "Later" if value.isoformat() > expected.isoformat() else "Earlier"
        return f"{side} than {_SUGGESTS}."
    if value == expected:
        return "The row as a whole is unlike the others, and this is its least ordinary cell."
    return f"Not what {_SUGGESTS}."


def _why_number(value: float, expected: float) -> str:
    ratio = value / expected if expected else 0.0
    if -1.15 < ratio < -0.85:
        return f"The opposite of what {_SUGGESTS}. Is the sign wrong?"
    power = math.log10(ratio) if 1e-7 < ratio < 1e7 else 0.0
    if round(power) and abs(power - round(power)) < 0.1:
        factor = f"{10 ** abs(round(power)):,}"
        size = f"{factor} times" if power > 0 else f"1/{factor} of"
        return f"About {size} what {_SUGGESTS}. A slipped point, or another unit?"
    return f"{'Higher' if value > expected else 'Lower'} than {_SUGGESTS}."

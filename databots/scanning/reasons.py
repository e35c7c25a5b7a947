"""Why a value is odd in plain words, and how much that weighs."""

import datetime
import math
from typing import Any

from databots.scanning.findings import Fault, Finding

_SUGGESTS = "the rest of its row suggests"


def odd_value(row: int, column: str, value: Any, expected: Any, score: float) -> Finding:
    """`score` is the row's. A known slip, such as of the point, is likelier to be a fault, and
    the like slips of one column share a cause."""
    why = why_odd(value, expected)
    is_slip, impact = why.endswith("?"), 0.25
    if isinstance(value, float) and isinstance(expected, float) and abs(value - expected) > 0:
        impact = 0.15 + 0.45 * min(1, abs(value - expected) / (abs(value) + abs(expected)))
    probability = min(0.2 * score, 0.6) + 0.2 * is_slip
    cause = (column, why) if is_slip else None
    return Finding(
        row, column, Fault.ODD_VALUE, why, value, expected, score, probability, impact, cause=cause
    )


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

"""A date's weekday, month and so on, which a table often repeats in a category."""

from collections.abc import Callable
from typing import Any

CYCLES = {"hour": 24, "weekday": 7, "month": 12, "year": 8}
"""How many places each part has. Years that are 8 apart share one."""


def place_in(part: str, day: Any, floor: Callable[[Any], Any]) -> Any:
    """`day` counts from 30 December 1899, in arrays or in formulas. Exact from 1900 to 2099."""
    hours = floor(day * 24 + 1e-4)
    days = floor(hours / 24)
    years = floor(((days - 61) * 4 + 3) / 1461)  # they start in March, so leap days come last
    months = years * 12 + floor(((days - 61 - floor(years * 365.25)) * 5 + 2) / 153) + 2
    count = {"hour": hours, "weekday": days, "month": months, "year": floor(months / 12)}[part]
    return count - floor(count / CYCLES[part]) * CYCLES[part]

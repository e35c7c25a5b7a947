"""Dates, times and durations that ods and Strict xlsx store in ISO 8601, as a cell's text."""

import re
from datetime import datetime, timedelta

from rspn.tables.columns.dates import EPOCH, duration_text

_DURATION = re.compile(r"(-?)P(?:0Y)?(?:0M)?(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")
_DAYS_IN = (1, 1 / 24, 1 / 1440, 1 / 86400)
_CLOCK = re.compile(r"T?(\d+):(\d\d):(\d\d(?:\.\d*)?)")


def iso_cell_text(stored: str) -> str:
    """2024-01-31T09:30:00 with a space for the T and no time at midnight, and PT36H as 36:00:00."""
    if parts := _DURATION.fullmatch(stored):
        sign, *counts = parts.groups("0")
        days = sum(float(count) * unit for count, unit in zip(counts, _DAYS_IN, strict=True))
        return duration_text(-days if sign else days)
    if clock := _CLOCK.fullmatch(stored):  # Excel writes up to 20 decimals of a second
        return iso_cell_text("PT{}H{}M{}S".format(*clock.groups()))
    return re.sub(r"T00:00:00(\.0*)?Z?$", "", stored).replace("T", " ")


def iso_duration_text(stored: str) -> str:
    """For a cell in a format such as [h]:mm, where a date stands for the time since day 0."""
    try:
        moment = datetime.fromisoformat(stored).replace(tzinfo=None)
    except ValueError:
        return iso_cell_text(stored)
    return duration_text((moment - EPOCH) / timedelta(days=1))

"""From a history as its owner keeps it to the timeline that a forecaster learns from."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rspn.errors import InputError
from rspn.tables import Profile, Table
from rspn.tables.columns.learning import learn_input, learn_number
from rspn.tables.columns.table import unique_names
from rspn.tables.time import Clock, Timeline, numbered
from rspn.tables.time.across import lack_years, period_headers, unpivoted
from rspn.tables.time.clock import PERIODS
from rspn.tables.time.closures import closed_holidays
from rspn.tables.time.days import as_dates
from rspn.tables.time.notation import learn_notation
from rspn.tables.time.opening import in_words
from rspn.tables.time.steps import learn_clock
from rspn.tables.time.tidying import dates_among, replaced, tidied
from rspn.tables.time.timeline import has_value, lay_out
from rspn.tabular.request import Request

_SELDOM = 0.05
"""The share of the periods in which a column may vary, and still describe whole periods."""


def in_long_form(table: Table, request: Request) -> tuple[Table, Request]:
    """A forecast's table with a row for each value and one column of times, and its request.

    Those of any other job come back as they are.
    """
    if request.sequence or not (request.time or request.series or request.horizon):
        return table, request
    if request.series and table[request.series].kind == "number":  # store 7 is no amount
        table = table.read_as({request.series: Profile("text")})
    times = [name for name in (request.time, request.subtime) if name]
    has_target = any(map(table.find, request.target))
    if not has_target and (headers := period_headers(table, *request.target[:1])):
        table, request, times = _from_across(table, request, times, headers)
    if not times:
        return table, request
    are_dates = bool(request.every or request.holidays)
    if len(times) == 1 and (days := dates_among(table[times[0]], are_dates)) is not None:
        table = replaced(table, as_dates(table[times[0]], days))
    elif notation := learn_notation(table, times):
        table = notation.joined(table)
        request = replace(request, time=notation.name, subtime=None, notation=notation)
    assert request.time is not None
    if not request.target:
        return table, request
    if request.combine == "sum" and (column := table[request.target[0]]).kind == "text":
        raise InputError(f"{column.name!r} holds no amounts. To count rows, add a column of 1s.")
    return tidied(table, request.time, request.series, request.target, request.combine), request


def timeline_for(table: Table, request: Request, drivers: list[str]) -> Timeline:
    """Learn the clock, and lay a table in long form out on it, with such `drivers` as suit."""
    assert request.time is not None
    key = request.series
    series, filled = numbered(table, key), has_value(table, request.target)
    every, notation = request.every, request.notation
    if request.combine and notation and notation.is_dated and notation.period in PERIODS:
        every = every or notation.period
    clock = learn_clock(table, request.time, series, filled, every, request.combine)
    clock.notation = notation
    if request.holidays:
        if clock.unit == "number":
            raise InputError(f"--holidays needs dates, and {clock.name!r} holds plain numbers.")
        if notation and notation.is_financial:
            raise InputError(f"--holidays needs dates, and {clock.name!r} holds financial periods.")
        clock.country, clock.holiday = request.holidays, unique_names([*table.names, "holiday"])[-1]
        times = clock.read(table)
        clock.closed_on = closed_holidays(clock, times[filled & ~np.isnan(times)])
    reasons = {name: _why_no_driver(table, clock, series, name) for name in drivers}
    drivers = [name for name, why in reasons.items() if not why]
    kept = [learn_input(table, n) for n in filter(None, [*drivers, *request.known, request.split])]
    kept += [learn_number(table, name) for name in request.target]
    line = lay_out(table, clock, key, request.target, kept, int(request.horizon or 1))
    line.drivers, line.known = drivers, [*request.known, *filter(None, [clock.holiday])]
    for why in filter(None, dict.fromkeys(reversed(reasons.values()))):
        names = ", ".join(repr(name) for name, own in reasons.items() if own == why)
        line.notes.insert(0, f"Left out {names}: {why}.")
    if clock.open:
        line.notes.append(f"Only the open times are forecast: {in_words(clock.open, clock.step)}.")
    if clock.closed_on:
        named = ", ".join(clock.closed_on[:3]) + " and others" * (len(clock.closed_on) > 3)
        line.notes.append(f"Holidays that never had a value are not forecast: {named}.")
    return line


def _from_across(
    table: Table, request: Request, times: list[str], headers: dict[str, str]
) -> tuple[Table, Request, list[str]]:
    """--target and --time may name the two columns that this makes."""
    if len(request.target) > 1 or request.known or request.split:
        raise InputError(
            "With periods across the top there is one target, and no --known or --split. For "
            "those, give each period a row."
        )
    years = [table[name].name for name in times if table.find(name)]
    if lack_years(headers) and not years:
        raise InputError(
            f"Headers such as {next(iter(headers))!r} have no year. Put it in them, or name a "
            "column of years with --time."
        )
    labels = [table[name].name for name in (request.series, *years) if name]
    if not request.combine:
        _check_one_row_a_series(table, labels, headers)
    own = [name for name in times if not table.find(name)]
    time, target = unique_names(
        [*labels, *(own or ["period"])[:1], *(request.target or ["value"])]
    )[-2:]
    table = unpivoted(table, headers, labels, time, target)
    return table, replace(request, target=[target], time=time, subtime=None), [*years, time]


def _check_one_row_a_series(table: Table, labels: list[str], headers: dict[str, str]) -> None:
    table = table.take(~np.all([table[name].lacking[table.rows] for name in headers], 0))
    keys = pd.DataFrame({name: table.labels(name) for name in labels}, range(len(table)))
    repeats = keys.duplicated().to_numpy() if labels else np.arange(len(table)) > 0
    if not repeats.any():
        return
    others = (name for name in table.names if name not in headers and table[name].kind == "text")
    apart = next((name for name in others if len(set(table.labels(name))) == len(table)), None)
    cause = "The periods run across the top, and there are several rows"
    if labels:
        cause = f"{table[labels[0]].where(int(table.rows[repeats.argmax()]))} repeats a row's name"
    choice = (
        f"Fit with --series {apart!r}" if apart else "Give --series a column that names each row"
    )
    raise InputError(f"{cause}. {choice}, or add them up with --combine sum.")


def _why_no_driver(table: Table, clock: Clock, series: NDArray[np.intp], name: str) -> str | None:
    if table[name].kind == "date":
        return "a forecast has one column of dates"
    if not clock.combine:
        return None
    steps = pd.Series(table.values(name)).groupby([series, clock.read(table)])
    varies = (steps.nunique()[steps.size() > 1] > 1).mean() > _SELDOM
    # A mean of readings is a reading, but a mean or a last of transactions says little.
    is_reading = clock.combine != "sum" and table[name].kind == "number"
    return f"the values vary within each {clock.period}" if varies and not is_reading else None

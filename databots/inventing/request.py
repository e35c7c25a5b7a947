"""What the user asks for, checked against the table's columns."""

import math
import operator
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rspn.errors import InputError
from rspn.tables import Table, listed
from rspn.tables.columns import Ambiguous, parse_numbers, read_numerals

Texts = str | Iterable[str]
Settings = Mapping[str, Any] | Texts

COMPARISONS = {
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
    "!=": operator.ne,
}
_SPELLINGS = {"≤": "<=", "=<": "<=", "≥": ">=", "=>": ">=", "==": "=", "≠": "!=", "<>": "!="}
_SIGN = re.compile("|".join(sorted([*COMPARISONS, *_SPELLINGS], key=len, reverse=True)))


class Requirement(NamedTuple):
    column: str
    sign: str
    value: str

    def __str__(self) -> str:
        return "".join(self)


@dataclass
class Request:
    """`goals` has 1 for a column to maximize, and -1 for one to minimize."""

    goals: dict[str, int]
    requirements: list[Requirement]
    results: list[str]
    fixed: dict[str, str]
    bounds: dict[str, tuple[float | None, float | None]]


def read_request(
    table: Table,
    minimize: Texts,
    maximize: Texts,
    require: Texts,
    outcome: Texts,
    fix: Settings,
    bound: Settings,
) -> Request:
    goals: dict[str, int] = {}
    for sign, names in ((-1, minimize), (1, maximize)):
        for name in (table[name].name for name in listed(names)):
            if goals.setdefault(name, sign) != sign:
                raise InputError(f"{name!r} cannot be both minimized and maximized.")
    requirements = [_requirement(table, text) for text in listed(require)]
    if not goals and not requirements:
        raise InputError("Say what a better row is, with --minimize, --maximize or --require.")
    named = {*goals, *(r.column for r in requirements), *(table[n].name for n in listed(outcome))}
    fixed = {name: str(value) for name, value in _settings(table, fix, "--fix COL=VALUE").items()}
    spans = _settings(table, bound, "--bound COL=LO:HI")
    if both := fixed.keys() & spans.keys():
        raise InputError(f"{min(both)!r} has both --fix and --bound. Give one of them.")
    results = [*goals, *(name for name in table.names if name in named and name not in goals)]
    bounds = {name: _span(name, span) for name, span in spans.items()}
    for name, value in [*fixed.items(), *((r.column, r.value) for r in requirements)]:
        _check_unit(table, name, value)
    for name, span in spans.items():
        for end in span.split(":") if isinstance(span, str) else span:
            _check_unit(table, name, str(end))
    return Request(goals, requirements, results, fixed, bounds)


def number_in(text: Any, place: str) -> float:
    """A number as a program or a person writes it."""
    try:
        number = float(text)
    except (TypeError, ValueError):
        try:
            (number,) = parse_numbers([str(text).strip()], None, None)
        except Ambiguous:
            number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{place} needs a number such as 1200.5, got {text!r}.")
    return number


def _check_unit(table: Table, name: str, text: str) -> None:
    """5 kg is not 5 in a column of grams."""
    if table[name].kind == "number":
        numerals, (unit, fractions) = read_numerals([text], None, "."), table[name].unit
        if np.isnan(numerals.in_unit(unit, fractions)) > np.isnan(numerals.values):
            usual = f"are in {unit!r}" if unit else "have no unit"
            raise InputError(f"The numbers of {name!r} {usual}, and {text!r} is not written so.")


def _requirement(table: Table, text: str) -> Requirement:
    name, sign, value = _split(table, text, _SIGN, '--require "COL<=N"')
    return Requirement(name, _SPELLINGS.get(sign, sign), value)


def _settings(table: Table, given: Settings, form: str) -> dict[str, Any]:
    if isinstance(given, Mapping):
        return {table[str(name)].name: value for name, value in given.items()}
    settings: dict[str, Any] = {}
    for name, _, value in (_split(table, text, re.compile("="), form) for text in listed(given)):
        if settings.setdefault(name, value) != value:
            raise InputError(f"{form.split()[0]} is given twice for {name!r}.")
    return settings


def _split(table: Table, text: str, signs: re.Pattern[str], form: str) -> tuple[str, str, str]:
    """A column's own name may hold a sign, so each one is tried."""
    cuts = [
        (text[: m.start()].strip(), m[0], text[m.end() :].strip()) for m in signs.finditer(text)
    ]
    if not cuts or not cuts[-1][2]:
        raise InputError(f"Write it as {form}, not {text!r}.")
    name, sign, value = next((cut for cut in reversed(cuts) if table.find(cut[0])), cuts[0])
    return table[name].name, sign, value


def _span(name: str, span: Any) -> tuple[float | None, float | None]:
    """An end that is left out stays as the table has it."""
    ends, place = span.split(":") if isinstance(span, str) else span, f"--bound {name}=LO:HI"
    if not isinstance(ends, list | tuple) or len(ends) != 2:
        raise InputError(f"{place} needs two ends, got {span!r}.")
    low, high = (None if end in (None, "") else number_in(end, place) for end in ends)
    return low, high

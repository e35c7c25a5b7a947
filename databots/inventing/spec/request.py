"""What the user asks for, checked against the table's columns."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from databots.inventing.spec.formulas import Formula, leaves, names_pattern, parse
from databots.inventing.spec.results import holds_amounts
from rspn.errors import InputError
from rspn.tables import Table, listed
from rspn.tables.columns import read_numerals

Texts = str | Iterable[str]
Settings = Mapping[str, Any] | Texts

_FLIPPED = {"<=": ">=", ">=": "<=", "<": ">", ">": "<", "=": "=", "!=": "!="}
_SPELLINGS = {"≤": "<=", "=<": "<=", "≥": ">=", "=>": ">=", "==": "=", "≠": "!=", "<>": "!="}
_SIGN = "|".join(sorted([*_FLIPPED, *_SPELLINGS], key=len, reverse=True))
_JOINED = re.compile(r"[^\s(]+(\s+and\s|\s*[&;]|,\s)", re.IGNORECASE)
"""The middle of "a<1 and b<2"."""


class Wish(NamedTuple):
    """A goal or a requirement on the `formula` that `name` spells.

    `verb` is minimize, maximize, match or a comparison. `value` is a number or a label.
    """

    text: str
    name: str
    formula: Formula
    verb: str
    value: Any = None


class Request:
    """The options of `invent`. `choices` and `outcomes` are the columns whose role they give."""

    def __init__(
        self,
        table: Table,
        minimize: Texts = (),
        maximize: Texts = (),
        match: Settings = (),
        require: Texts = (),
        outcome: Texts = (),
        choice: Texts = (),
        fix: Settings = (),
        bound: Settings = (),
    ) -> None:
        self.goals = _goals(table, minimize, maximize, match)
        self.requirements = [x for text in listed(require) for x in _requirements(table, text)]
        if not self.goals and not self.requirements:
            raise InputError(
                "Say what a better row is, with --minimize, --maximize, --match or --require."
            )
        fixed, spans = (
            {table[name].name: value for name, value in _settings(table, given, form).items()}
            for given, form in ((fix, "--fix COL=VALUE"), (bound, "--bound COL=LO:HI"))
        )
        self.fixed = {name: str(value) for name, value in fixed.items()}
        self.bounds = {name: _span(table, name, span) for name, span in spans.items()}
        chosen, told = ({table[name].name for name in listed(x)} for x in (choice, outcome))
        clashes = {
            "--fix and --bound": fixed.keys() & spans,
            "--choice and --outcome": chosen & told,
        }
        for options, both in clashes.items():
            if both:
                raise InputError(f"{min(both)!r} has both {options}. Give one of them.")
        self.choices = chosen | fixed.keys() | spans.keys()
        self.outcomes = told - self.choices

    @property
    def named(self) -> set[str]:
        """The columns that a goal or a requirement reads."""
        return {name for wish in self.goals + self.requirements for name in leaves(wish.formula)}


def number_in(table: Table, formula: Formula, text: Any, option: str) -> float:
    """A number as a program or a person writes it. 5 kg is not 5 in a column of grams."""
    numerals = read_numerals([str(text).strip()], None, ".")
    if not math.isfinite(number := float(numerals.values[0])):
        raise InputError(f"{option} needs a number such as 1200.5, got {text!r}.")
    if isinstance(formula, str) and table[formula].kind != "empty":
        unit, fractions = table[formula].unit
        if np.isnan(numerals.in_unit(unit, fractions)):
            usual = f"are in {unit!r}" if unit else "have no unit"
            raise InputError(f"The numbers of {formula!r} {usual}, and {text!r} is not written so.")
    return number


def _wish(table: Table, text: str, name: str, verb: str, value: Any = None) -> Wish:
    formula = parse(table, name)
    if value is not None:
        value = number_in(table, formula, value, repr(text))
    return Wish(text, formula if isinstance(formula, str) else name.strip(), formula, verb, value)


def _goals(table: Table, minimize: Texts, maximize: Texts, match: Settings) -> list[Wish]:
    wishes = [_wish(table, f"minimize {name}", name, "minimize") for name in listed(minimize)]
    wishes += [_wish(table, f"maximize {name}", name, "maximize") for name in listed(maximize)]
    targets = _settings(table, match, "--match COL=VALUE").items()
    wishes += [_wish(table, f"match {name}={x}", name, "match", x) for name, x in targets]
    goals: dict[str, Wish] = {}
    for wish in wishes:
        if (verb := goals.setdefault(wish.name, wish).verb) != wish.verb:
            both = " and ".join(f"{own.removesuffix('e')}ed" for own in (verb, wish.verb))
            raise InputError(f"{wish.name!r} cannot be both {both}.")
    return list(goals.values())


def _requirements(table: Table, text: str) -> Iterator[Wish]:
    """One for each comparison, so that 10<=x<=20 gives two."""
    tokens = re.finditer(f"{names_pattern(table)}|(?P<sign>{_SIGN})", text, re.IGNORECASE)
    cuts = [0, *(at for token in tokens if token["sign"] for at in token.span()), len(text)]
    parts = [text[start:stop].strip() for start, stop in itertools.pairwise(cuts)]
    sides, signs = parts[::2], [_SPELLINGS.get(sign, sign) for sign in parts[1::2]]
    if not signs or not sides[0] or not sides[-1]:
        raise InputError(f'Write it as --require "COL<=N", not {text!r}.')
    if any(
        _JOINED.match(side) and not re.match(names_pattern(table), side, re.IGNORECASE)
        for side in sides[1:-1]
    ):
        raise InputError(f"{text!r} has several requirements. Give each a --require of its own.")
    column = table.find(sides[0])
    if column and not holds_amounts(column) and (column.kind != "empty" or signs[0] in ("=", "!=")):
        yield Wish(text, column.name, column.name, signs[0], text[cuts[2] :].strip())
        return
    for (left, right), sign in zip(itertools.pairwise(sides), signs, strict=True):
        own = f"{left}{sign}{right}"
        if _is_number(left) and left not in table.columns:
            yield _wish(table, own, right, _FLIPPED[sign], left)
        elif _is_number(right) or not re.search(names_pattern(table), right, re.IGNORECASE):
            yield _wish(table, own, left, sign, right)
        else:
            yield Wish(
                own,
                f"{left} - ({right})",
                ["-", parse(table, left), parse(table, right)],
                sign,
                0.0,
            )


def _is_number(text: str) -> bool:
    return bool(np.isfinite(read_numerals([text], None, ".").values[0]))


def _settings(table: Table, given: Settings, form: str) -> dict[str, Any]:
    if isinstance(given, Mapping):
        return {str(name): value for name, value in given.items()}
    settings: dict[str, Any] = {}
    for text in listed(given):
        # A name may hold an equals sign, and so may a label.
        cuts = [
            (text[: m.start()].strip(), text[m.end() :].strip()) for m in re.finditer("=", text)
        ]
        if not cuts or not cuts[-1][1]:
            raise InputError(f"Write it as {form}, not {text!r}.")
        name, value = next((cut for cut in reversed(cuts) if table.find(cut[0])), cuts[0])
        if settings.setdefault(name, value) != value:
            raise InputError(f"{form.split()[0]} is given twice for {name!r}.")
    return settings


def _span(table: Table, name: str, span: Any) -> list[float | None]:
    """Low, high and step. One that is left out stays as the table has it."""
    parts, option = span.split(":") if isinstance(span, str) else span, f"--bound {name}=LO:HI"
    if table[name].kind not in ("number", "empty"):
        raise InputError(f"--bound needs a column of numbers, and {name!r} is not. Use --fix.")
    if not isinstance(parts, list | tuple) or len(parts) not in (2, 3):
        raise InputError(f"{option} needs two ends, and perhaps :STEP, got {span!r}.")
    low, high, step = (
        None if part in (None, "") else number_in(table, name, part, option)
        for part in [*parts, None][:3]
    )
    if step is not None and step <= 0:
        raise InputError(f"{option}:STEP needs a step above 0, got {step:g}.")
    return [low, high, step]

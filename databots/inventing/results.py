"""The results to predict, and the goals and requirements on them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from databots.inventing.choices import label_among
from databots.inventing.critic import VIEWS
from databots.inventing.request import COMPARISONS, Request, Requirement, number_in
from databots.inventing.verdict import Aim
from rspn.errors import InputError
from rspn.tables import Table
from rspn.tables.columns import Array, fold, label_array, learn_choice

MAX_CLASSES = 8
_YES = frozenset(["true", "yes", "y", "pass", "passed", "ok", "good", "success", "1"])


@dataclass
class Result:
    """An amount has one critic, at `first`. A label has one for each of its `guessed` labels."""

    name: str
    first: int
    labels: list[str]
    holds: str = "number"

    @property
    def guessed(self) -> list[str]:
        return self.labels[1:] if len(self.labels) == 2 else self.labels

    @property
    def critics(self) -> range:
        return range(self.first, self.first + (len(self.guessed) or 1))

    def columns(self, views: Array) -> dict[str, Any]:
        """From [ideas, critics, VIEWS]: the prediction, then its interval or chances."""
        if not self.labels:
            middle, lower, upper = views[:, self.first, :3].T
            blur = 1e-6 * np.abs(middle)  # of writing them down
            ends = zip(VIEWS, (middle, lower - blur, upper + blur), strict=False)
            return {f"{end}_{self.name}": values for end, values in ends}
        chances = 0.5 + 0.5 * np.tanh(views[:, self.critics, 0] / 2)
        if len(self.labels) == 2:
            chances = np.hstack([1 - chances, chances])
        chances = (chances + 1e-12) / (chances + 1e-12).sum(1, keepdims=True)
        likeliest = label_array(self.labels, self.holds)[chances.argmax(1)]
        named = (f"probability_{self.name}_{label}" for label in self.labels)
        return {f"predicted_{self.name}": likeliest} | dict(zip(named, chances.T, strict=True))


def read_results(table: Table, request: Request) -> tuple[list[Result], Array]:
    """The results, and what each critic is to learn of each row, with NaN for a blank."""
    results: list[Result] = []
    columns = []
    for name in request.results:
        kind, first = table[name].kind, results[-1].critics.stop if results else 0
        if kind in ("empty", "date"):
            raise InputError(
                f"{name!r} cannot be a result: it is {'empty' if kind == 'empty' else 'a date'}."
            )
        if kind == "number" and set(table.numbers(name)[~table.blanks(name)]) != {0, 1}:
            results.append(Result(name, first, []))
            columns.append(table.numbers(name))
            continue
        classes = learn_choice(table, name)
        if len(classes.labels) > MAX_CLASSES:
            if np.isfinite(table[name].numbers).any():
                table.numbers(name)  # raises, naming a cell that is no number
            raise InputError(f"{name!r} has over {MAX_CLASSES} labels, too many for a result.")
        results.append(Result(name, first, classes.labels, classes.holds))
        found = table.indices(name, classes.labels)
        places = map(classes.labels.index, results[-1].guessed)
        columns += [np.where(found < 0, np.nan, found == place) for place in places]
    targets = np.column_stack(columns)
    if np.nanmax(np.abs(targets)) > 1e60:
        raise InputError("A result holds numbers past 1e60, which are too large to learn from.")
    return results, targets


def needs_of(result: Result, requirement: Requirement, targets: Array) -> list[Aim]:
    text, (_, sign, value) = str(requirement), requirement
    if result.labels:
        return _label_aims(text, result, _allowed(result, requirement), "safe")
    if sign in ("=", "!="):
        raise InputError(
            f"A prediction is never exact, so give {result.name!r} a range: --require "
            f'"{result.name}>=LOW" --require "{result.name}<=HIGH".'
        )
    limit, side = number_in(value, f"--require {text}"), 1 if ">" in sign else -1
    scale = side * _spread(targets[:, result.first])
    return [Aim(text, _view(result.first, "safe", side), limit + _nudge(limit, scale), scale)]


def _nudge(limit: float, scale: float) -> float:
    """Keeps a strict requirement, and any other after the prediction is rounded."""
    return math.copysign(1e-6 * limit, scale) + 1e-9 * scale


def goal_of(result: Result, side: int, targets: Array, good: np.ndarray) -> Aim:
    """It is 0 at the best of the `good` rows."""
    if result.labels:
        yes = [label for label in result.labels if fold(label) in _YES]
        if len(result.labels) != 2 or len(yes) != 1:
            raise InputError(
                f"{result.name!r} holds labels, which have no order. Ask for one with --require "
                f'"{result.name}={result.labels[0]}".'
            )
        wanted = [label for label in result.labels if (label in yes) == (side > 0)]
        return _label_aims(result.name, result, wanted, "likely")[0]
    values = targets[:, result.first]
    values = values[good] if np.isfinite(values[good]).any() else values
    best, scale = side * np.nanmax(side * values), _spread(values)
    return Aim(result.name, _view(result.first, "likely", side), float(best), side * scale)


def meeting(needs: list[Aim], results: list[Result], targets: Array) -> np.ndarray:
    """Which rows meet the needs, as measured."""
    odds = {critic for result in results if result.labels for critic in result.critics}
    met = np.ones(len(targets), bool)
    for aim in needs:
        values = targets[:, aim.critic] - 0.5 * (aim.critic in odds)
        met &= (values - aim.origin) / aim.scale >= -2 * abs(
            _nudge(aim.origin, aim.scale) / aim.scale
        )
    return met


def _allowed(result: Result, requirement: Requirement) -> list[str]:
    _, sign, value = requirement
    place, compare = f"--require {requirement}", COMPARISONS[sign]
    if result.holds == "boolean" and fold(value) in ("yes", "no", "1", "0"):
        value = str(fold(value) in _YES)
    if result.holds == "number":
        allowed = [x for x in result.labels if compare(float(x), number_in(value, place))]
    elif sign in ("=", "!="):
        allowed = [x for x in result.labels if compare(x, label_among(result.labels, value, place))]
    else:
        raise InputError(f"{place}: {result.name!r} holds labels, so compare it with = or !=.")
    if not allowed:
        raise InputError(f"Nothing meets {requirement}: no known row does.")
    return allowed


def _label_aims(text: str, result: Result, allowed: list[str], width: str) -> list[Aim]:
    """Even odds for the one allowed label, or else against each of the others."""
    aims = []
    for critic, label in zip(result.critics, result.guessed, strict=True):
        side = 1 if label in allowed else -1
        if side < 0 or len(allowed) == 1:
            aims.append(Aim(text, _view(critic, width, side), 0.0, 5.0 * side))
    return aims


def _view(critic: int, width: str, side: int) -> int:
    return critic * len(VIEWS) + VIEWS.index(f"{width} {'low' if side > 0 else 'high'}")


def _spread(values: Array) -> float:
    low, high = np.nanquantile(values, [0.25, 0.75])
    spread = float(high - low) or float(np.nanstd(values))
    return spread if spread and math.isfinite(spread) else 1.0

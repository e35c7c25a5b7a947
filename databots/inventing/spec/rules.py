"""Formulas that a table follows without stating them, such as parts that sum to 100."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from databots.inventing.spec.choices import Choice, significant_digits
from rspn.tables.columns import Array, precision_of

Term = Sequence[Sequence[Any]]
"""A product, as the (index, power) of each factor. No factor at all gives 1."""

_SPARE = 5
"""Rows beyond its terms that a formula must fit, and levels that a curve must pass through."""
SURPRISE = 7.0
"""In nats, how unlikely a rule must be by chance: e⁻⁷ is 0.1%."""
_PRODUCT_COST = math.log(400)
"""To say which product is meant, of those that are tried."""
_CELLS = 10
"""Across a choice's range."""
_LOOSEST = 0.15
"""The most that a formula may miss by, as a share of its column's spread."""
_MISTYPED = 0.02
"""The share of rows that may break a formula."""
_MOST_INPUTS, _MOST_PRODUCTS, _MOST_POWER, _MOST_DIGITS = 5, 3, 6, 13
_NOISE = 1e-9
"""Relative differences this small are left by floating point."""
_MARGIN = 1.5
"""Times the error that rounding explains, as that is itself estimated from the rows."""
_FINEST = 6
"""Significant digits past these are not relied on, since they may have been through float32."""


@dataclass
class Rule:
    """The number at `place`, less a weighted sum of products, is from `least` to `most`.

    If the rule `derives` that number, it is set to the sum.
    """

    text: str
    place: int
    terms: Sequence[Term]
    weights: list[float]
    least: float | None
    most: float | None
    derives: bool = False

    def __post_init__(self) -> None:
        self.terms = [tuple(map(tuple, term)) for term in self.terms]  # a saved run has lists

    @property
    def reads(self) -> set[int]:
        return {index for term in self.terms for index, _ in term}


def products(rows: Array, terms: Sequence[Term]) -> Array:
    """[rows, size] -> [rows, terms]."""
    ones = np.ones(len(rows))
    return np.column_stack(
        [math.prod((rows[:, i] ** p for i, p in own), start=ones) for own in terms]
    )


def find_formulas(choices: list[Choice], rows: Array, stated: list[Rule]) -> list[Rule]:
    """Those that hold to within the table's rounding, each after those that it reads."""
    numbers = [c for c in choices if not c.labels and len(np.unique(rows[:, c.place])) > 1]
    rounding = np.zeros_like(rows)
    for choice in numbers:
        rounding[:, choice.place] = _rounding(rows[:, choice.place])
    jittered = rows + rounding * np.random.default_rng(0).uniform(-0.5, 0.5, rows.shape)
    found = {rule.place: rule for rule in stated}
    # The widest part of a sum can best make up for the others. Any other formula tends to be last.
    last = sorted(numbers, key=lambda own: (stiffness(own)[:2], -own.place))
    for guess, order in ((_sums, sorted(numbers, key=stiffness)), (_products, last)):
        for choice in (own for own in order if own.place not in found):
            readers = _readers(choice.place, found)
            inputs = [c for c in choices if c.place not in readers and (c.labels or c in numbers)]
            rules = (
                _fitted(choice, x, choices, rows, jittered) for x in guess(choice, inputs, rows)
            )
            if rule := next(filter(None, rules), None):
                found[choice.place] = rule
    return sorted(found.values(), key=lambda rule: -len(_readers(rule.place, found)))


def stiffness(choice: Choice) -> tuple[bool, bool, bool, float, float]:
    """The choice that can follow the others most finely, and furthest, is the one to derive."""
    step = choice.step * choice.strict
    return choice.is_fixed, choice.strict, bool(choice.sizes), step, choice.low - choice.high


def _readers(index: int, rules: dict[int, Rule]) -> set[int]:
    """The index, and all that are derived from it."""
    direct = [rule.place for rule in rules.values() if index in rule.reads]
    return {index}.union(*(_readers(reader, rules) for reader in direct))


def _rounding(values: Array) -> Array:
    """The unit to which each value may have been rounded, in decimals or in significant digits."""
    digits, sizes = significant_digits(values), np.abs(np.where(values == 0, 1, values))
    in_digits = 10.0 ** (np.floor(np.log10(sizes)) + 1 - min(digits, _FINEST + 1)) * (digits > 1)
    return np.maximum(precision_of(values), in_digits) * (values != 0)


def _sums(choice: Choice, inputs: list[Choice], rows: Array) -> Iterator[Sequence[Term]]:
    """A linear relation, a value for each label, and both."""
    plain: list[Term] = [((c.place, 1),) for c in inputs if not c.labels]
    labels: list[Term] = [((index, 1),) for c in inputs if c.labels for index in c.places[1:]]
    return ([(), *own] for own in (plain, labels, plain + labels if labels else []) if own)


def _products(choice: Choice, inputs: list[Choice], rows: Array) -> Iterator[Sequence[Term]]:
    """One product of powers, and then a few short ones by forward selection."""
    y, numbers = rows[:, choice.place], [c for c in inputs if not c.labels]
    positive = [c.place for c in numbers if min(c.low, *c.known) > 0]
    if len(np.unique(y)) < _SPARE or not numbers:
        return
    if y.min() > 0:
        logs = np.column_stack([np.log(rows[:, positive]), np.ones(len(y))])
        powers = (_solve(logs, np.log(y))[0].clip(-_MOST_POWER, _MOST_POWER) * 2).round() / 2
        yield [tuple((i, p) for i, p in zip(positive, powers.tolist(), strict=False) if p)]
    x = rows[:, [c.place for c in numbers]]
    effects = np.abs(_solve(x - x.mean(0), y - y.mean())[0]) * x.std(0)
    strongest = sorted(numbers[k].place for k in np.argsort(-effects)[:_MOST_INPUTS])
    factors = [[(i, p) for p in (1, 2, -1) if p > 0 or i in positive] for i in strongest]
    groups = (own for size in (1, 2, 3) for own in itertools.combinations(factors, size))
    candidates: list[Term] = [term for group in groups for term in itertools.product(*group)]
    values, terms = products(rows, candidates), [(), *(((i, 1),) for i in strongest)]
    for _ in range(_MOST_PRODUCTS):
        basis = np.linalg.qr(products(rows, terms))[0]
        new = values - basis @ (basis.T @ values)
        left = (new**2).sum(0)
        gains = (y @ new) ** 2 / np.where(left > _NOISE**2 * (values**2).sum(0), left, np.inf)
        terms = [*terms, candidates[gains.argmax()]]
        yield terms


def _fitted(
    choice: Choice, terms: Sequence[Term], choices: list[Choice], rows: Array, jittered: Array
) -> Rule | None:
    """The rule, if the terms fit as closely as rounding allows, and too often to be an accident."""
    if len(rows) < len(terms) + _SPARE:
        return None
    residuals = np.abs(_solve(products(rows, terms), rows[:, choice.place])[1])
    kept = residuals <= max(np.quantile(residuals, 1 - _MISTYPED), _SPARE * np.median(residuals))
    values, y = products(rows[kept], terms), rows[kept, choice.place]
    weights, residuals = _solve(values, y)
    error = math.sqrt(residuals @ residuals / max(1, len(y) - len(terms)))
    if error >= _LOOSEST * y.std():
        return None
    jitter = jittered[kept, choice.place] - products(jittered[kept], terms) @ weights - residuals
    if not error <= _MARGIN * jitter.std():
        return None
    # Shorter weights may cost a few rows' worth of the error, and a little of the rounding.
    weights = _simplest(values, y, error * (1 + 4 / len(y)) + min(jitter.std(), y.std()) / 20)
    used = {term: float(weight) for term, weight in zip(terms, weights, strict=True) if weight}
    # A derived number may be off by its own rounding, if the table's are.
    slack = min(np.abs(y - values @ weights).max(), choice.step / 2) + _NOISE * np.abs(y).max()
    text = f"{choice.name} = {_spelled(choices, used)}"
    rule = Rule(text, choice.place, [*used], [*used.values()], -float(slack), float(slack), True)
    gain = math.log(y.std() / max(error, jitter.std()))
    return rule if _is_shorter(rule, gain, choices, rows) else None


def _is_shorter(rule: Rule, gain: float, choices: list[Choice], rows: Array) -> bool:
    """Minimum description length: whether the rule saves more nats than it takes to state.

    Each point beyond its terms saves the `gain`. Any curve passes through a few levels or a few
    clusters, so rows that are close count as one point.
    """
    numbers = [c for c in choices if not c.labels and c.place in rule.reads]
    if not numbers:  # a value for each label claims nothing between them
        return True
    x = np.column_stack([np.log(rows[:, c.place]) if c.log else rows[:, c.place] for c in numbers])
    cells = ((x - x.min(0)) / np.ptp(x, axis=0) * _CELLS).round()
    labels = rows[:, sorted(rule.reads - {own.place for own in numbers})]
    points = len(np.unique(np.hstack([cells, labels]), axis=0))
    digits = sum(significant_digits(np.array([w])) for w in rule.weights if abs(w) != 1)
    curved = sum(len(term) > 1 or term[0][1] != 1 for term in rule.terms if term)
    cost = digits * math.log(10) + len(rule.terms) + curved * _PRODUCT_COST
    return (points - len(rule.terms)) * gain > cost + SURPRISE


def _solve(values: Array, y: Array) -> tuple[Array, Array]:
    """The least-squares weights, and the residuals."""
    scale = np.linalg.norm(values, axis=0) + np.finfo(float).tiny
    weights = np.linalg.lstsq(values / scale, y, rcond=1e-11)[0] / scale
    return weights, y - values @ weights


def _simplest(values: Array, y: Array, allowed: float) -> Array:
    """Weights of 0, or else with the fewest digits, that keep the error within `allowed`."""
    weights, free = np.zeros(values.shape[1]), list(range(values.shape[1]))
    for digits in range(_MOST_DIGITS + 1):
        for index in reversed(free.copy()):
            best = _solve(values[:, free], y)[0][free.index(index)] if digits else 0.0
            short = float(f"{best:.{digits}g}")
            rest, others = y - short * values[:, index], [k for k in free if k != index]
            residuals = _solve(values[:, others], rest)[1]
            if digits == _MOST_DIGITS or math.sqrt(np.mean(residuals**2)) <= allowed:
                weights[index], y, free = short, rest, others
    return weights


def _spelled(choices: list[Choice], weights: dict[Term, float]) -> str:
    names = {c.place: c.name for c in choices}
    for own in choices:
        names |= {own.place + k: f"[{own.name} is {label}]" for k, label in enumerate(own.labels)}
    text = ""
    for term, weight in weights.items():
        shown = [(p > 0, names[index] + f"^{abs(p):g}" * (abs(p) != 1)) for index, p in term]
        above = [f"{abs(weight):.6g}"] * (abs(weight) != 1) + [name for up, name in shown if up]
        below = "".join(f" / {name}" for up, name in shown if not up)
        text += f" {'-' if weight < 0 else '+'} {' × '.join(above) or 1}{below}"
    return text.removeprefix(" + ").strip()

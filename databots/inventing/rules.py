"""Formulas that a table follows without stating them, such as parts that sum to 100."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from databots.inventing.choices import Choice
from databots.inventing.products import Term, as_terms, factors_of, find_products, products
from rspn.tables.columns import Array, precision_of

MAX_TERMS = 12
LOOSEST = 0.15
"""The most that a formula may miss by, as a share of its column's spread."""
_SLIPS = 0.02
"""The share of rows that may break a formula, as mistyped ones do."""


@dataclass
class Rule:
    """The number at `place`, less a weighted sum of products, is from `least` to `most`.

    If the rule `derives` that number, it is set to the sum.
    """

    text: str
    place: int
    terms: list[Term]
    weights: list[float]
    least: float | None
    most: float | None
    derives: bool = False

    def __post_init__(self) -> None:
        self.terms = as_terms(self.terms)

    @property
    def reads(self) -> set[int]:
        return {place for term in self.terms for place, _ in term}


def find_formulas(choices: list[Choice], rows: Array) -> list[Rule]:
    """Each formula comes after those that it reads."""
    numbers = [c for c in choices if not c.labels and np.ptp(rows[:, c.place])]
    blurred, random = rows.copy(), np.random.default_rng(0)
    for choice in numbers:
        values = rows[:, choice.place]
        blurred[:, choice.place] += _blur(values) * (random.random(len(rows)) - 0.5) * (values != 0)
    found: dict[int, Rule] = {}
    # The widest part of a sum can best make up for the others. Any other formula tends to be last.
    widest = sorted(numbers, key=lambda own: (_stiffness(own), own.low - own.high))
    last = sorted(numbers, key=lambda own: (_stiffness(own)[:2], -own.place))
    for attempt, order in ((_Fit.sum, widest), (_Fit.product, last), (_Fit.any_formula, last)):
        for choice in order:
            readers = _readers(choice.place, found)
            others = [c for c in choices if c.place not in readers and (c.labels or c in numbers)]
            wanted = others and choice.place not in found
            if wanted and (rule := attempt(_Fit(choice, others, rows, blurred))):
                found[choice.place] = rule
    return sorted(found.values(), key=lambda rule: -len(_readers(rule.place, found)))


def _stiffness(choice: Choice) -> tuple[bool, bool, bool, float]:
    """The column that can follow the others most finely is the one to derive."""
    return choice.is_fixed, choice.strict, bool(choice.sizes), choice.step * choice.strict


def _readers(place: int, rules: dict[int, Rule]) -> set[int]:
    """The place, and all that are derived from it."""
    direct = [rule.place for rule in rules.values() if place in rule.reads]
    return {place}.union(*(_readers(reader, rules) for reader in direct))


def _blur(values: Array) -> Array:
    """The unit to which each value may have been rounded, in decimals or in significant digits."""
    sizes = 10.0 ** np.floor(np.log10(np.abs(values).clip(1e-300)))
    return np.maximum(precision_of(values), sizes * max(1e-6, precision_of(values / sizes) % 1))


class _Fit:
    """Tries to write one column in terms of some others. `blurred` shows what rounding does."""

    def __init__(self, choice: Choice, others: list[Choice], rows: Array, blurred: Array) -> None:
        self.choice, self.others, self.rows = choice, others, torch.from_numpy(rows)
        self.blurred = torch.from_numpy(blurred)
        self.y, self.most = rows[:, choice.place], min(MAX_TERMS, len(rows) // 4)
        self.numbers = [own for own in others if not own.labels]
        self.lowest = {c.place: min(c.low, rows[:, c.place].min()) for c in self.numbers}
        self.linear: list[Term] = [(), *(((p, 1),) for c in others for p in c.places[-_free(c) :])]

    def sum(self) -> Rule | None:
        if len(self.y) < len(self.linear) + 5:
            return None
        plain = [term for term in self.linear if not term or term[0][0] in self.lowest]
        return self._rule(plain) or (self._rule(self.linear) if plain != self.linear else None)

    def product(self) -> Rule | None:
        positive = [place for place, lowest in self.lowest.items() if lowest > 0]
        if not 0 < len(positive) < len(self.y) - 5 or self.y.min() <= 0:
            return None
        logs = np.log(self.rows.numpy()[:, positive])
        powers = _solve(np.column_stack([logs, np.ones(len(logs))]), np.log(self.y))[0]
        halves = zip(positive, (powers.clip(-6, 6) * 2).round().tolist(), strict=False)
        term = tuple((place, power / 2) for place, power in halves if power)
        return self._rule([term]) if term else None

    def any_formula(self) -> Rule | None:
        """A close fit counts even if it is not exact, unless the imaginer can learn it."""
        factors = [f for c in self.numbers for f in factors_of(c.place, self.lowest[c.place])]
        factors += [(place, 1) for own in self.others if own.labels for place in own.places]
        terms = find_products(self.rows, torch.from_numpy(self.y), factors, self.most).terms
        straight, bent = (self._fitted(own)[1].std() for own in (self.linear, terms))
        loose = len(self.y) >= 50 and bent < min(straight / 2, self.y.std() / 10)
        return self._rule(terms) or (self._rule(terms, exact=False) if loose else None)

    def _fitted(self, terms: list[Term]) -> tuple[Array, Array]:
        return _solve(products(self.rows, terms).numpy(), self.y)

    def _rule(self, terms: list[Term], exact: bool = True) -> Rule | None:
        values, blurred = (products(rows, terms).numpy() for rows in (self.rows, self.blurred))
        misses = np.abs(_solve(values, self.y)[1])
        kept = misses <= max(np.quantile(misses, 1 - _SLIPS), 5 * np.median(misses))
        values, y = values[kept], self.y[kept]
        weights, misses = _solve(values, y)
        own_blur = self.blurred.numpy()[kept, self.choice.place] - y
        rounding = math.hypot(own_blur.std(), ((blurred[kept] - values) @ weights).std())
        error = math.sqrt(misses @ misses / max(1, len(y) - len(terms)))
        if error >= LOOSEST * y.std() or (exact and not error <= 1.5 * rounding):
            return None
        weights = _simplest(values, y, error * (1 + 4 / len(y)) + 0.05 * min(rounding, y.std()))
        terms = [term for term, weight in zip(terms, weights, strict=True) if weight]
        # A derived number may be off by its own rounding, if the table's are.
        slack = min(np.abs(y - values @ weights).max(), self.choice.step / 2)
        slack = float(slack + 1e-9 * np.abs(y).max())
        chosen = weights[weights != 0].tolist()
        text = f"{self.choice.name} {'=' if exact else '≈'} {formula(self.others, terms, chosen)}"
        return Rule(text, self.choice.place, terms, chosen, -slack, slack, derives=True)


def _free(choice: Choice) -> int:
    """One label of a category goes into the constant."""
    return max(1, len(choice.labels) - 1)


def _solve(values: Array, y: Array) -> tuple[Array, Array]:
    """The least-squares weights, and what they leave."""
    scale = np.linalg.norm(values, axis=0) + 1e-300
    weights = np.linalg.lstsq(values / scale, y, rcond=1e-11)[0] / scale
    return weights, y - values @ weights


def _simplest(values: Array, y: Array, allowed: float) -> Array:
    """Weights of 0, or else with the fewest digits, that keep the error within `allowed`."""
    weights, free = np.zeros(values.shape[1]), list(range(values.shape[1]))
    for digits in range(14):
        for place in reversed(free.copy()):
            best = _solve(values[:, free], y)[0][free.index(place)]
            short = float(f"{best:.{digits}g}") if digits else 0.0
            rest, others = y - short * values[:, place], [k for k in free if k != place]
            misses = _solve(values[:, others], rest)[1] if others else rest
            if digits == 13 or math.sqrt(np.mean(misses**2)) <= allowed:
                weights[place], y, free = short, rest, others
    return weights


def formula(choices: list[Choice], terms: list[Term], weights: list[float]) -> str:
    names = {c.place: c.name for c in choices}
    for own in choices:
        names |= {own.place + k: f"[{own.name} is {label}]" for k, label in enumerate(own.labels)}
    text = ""
    for term, weight in zip(terms, weights, strict=True):
        shown = [(p > 0, names[place] + f"^{abs(p):g}" * (abs(p) != 1)) for place, p in term]
        above = [f"{abs(weight):.6g}"] * (abs(weight) != 1) + [name for up, name in shown if up]
        below = "".join(f" / {name}" for up, name in shown if not up)
        text += f" {'-' if weight < 0 else '+'} {' × '.join(above) or 1}{below}"
    return text.removeprefix(" + ").strip()

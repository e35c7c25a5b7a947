"""Lines that a table never crosses: orderings, caps, and labels that never meet."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from databots.inventing.spec.choices import Choice
from databots.inventing.spec.rules import SURPRISE, Rule, Term, products
from rspn.tables.columns import Array

_LEAST_CROSSING = 0.02
"""A line that cuts off less is not worth a rule."""
_NEAREST, _EDGE_ROWS = 0.05, 10
"""The rows that show how a table ends at a line: a share of them, and a count."""
_CURVED_EDGE = 0.04
"""There are many curves to try, so the edge rows must lie within this share of a curved cap."""
_PLAIN_TO_SEE, _STILL_DENSE = 0.2, 0.7
"""Unless chance would put a fifth of the rows past a line, they must be this dense right at it."""
_FOLLOWS = 0.95
"""A quantity with this rank correlation to a goal stops only because nobody has done better."""


def find_limits(
    choices: list[Choice], rows: Array, formulas: list[Rule], goals: Array
) -> list[Rule]:
    """`goals` has each row's value of each goal."""
    limits = list(_absences([c for c in choices if c.labels], rows))
    if len(rows) < 2 * SURPRISE:
        return limits
    numbers = [c for c in choices if not c.labels and np.ptp(rows[:, c.place])]
    # Shuffling each column on its own shows what chance alone would give.
    shuffled = np.random.default_rng(0).permuted(np.tile(rows, (4, 1)), axis=0)
    for small, large in itertools.permutations(numbers, 2):
        room, by_chance = (x[:, large.place] - x[:, small.place] for x in (rows, shuffled))
        if room.min() >= 0 and _is_edge(room, by_chance, rows[:, [small.place, large.place]]):
            gap = float(room.min())
            text = f"{small.name} {f'+ {gap:.6g} ' * bool(gap)}<= {large.name}"
            limits.append(Rule(text, large.place, [((small.place, 1),)], [1.0], gap, None))
    free = [c for c in numbers if all(c.place != rule.place for rule in formulas)]
    for name, terms, is_total in _quantities(free, rows):
        read = sorted({index for term in terms for index, _ in term})
        values = products(rows, terms).sum(1)
        cap = _cap(values, is_total, is_circle=len(terms) == 2 and not is_total)
        if cap is None or any(rule.reads.issuperset(read) for rule in formulas):
            continue
        room, by_chance = (
            (1 - x / cap).round(9) for x in (values, products(shuffled, terms).sum(1))
        )
        if _is_edge(room, by_chance, rows[:, read]) and not _follows(values, goals):
            own, weights = ((read[0], 1),), [1.0] + [-1.0] * len(terms)  # the first cancels `place`
            limits.append(Rule(f"{name} <= {cap:g}", read[0], [own, *terms], weights, None, cap))
    return limits


def _is_edge(room: Array, by_chance: Array, points: Array) -> bool:
    """Whether chance would cross a line, where `room` is 0, and the rows stop dead at it.

    A table that lacks its best designs has an empty corner too, but thins out towards it.
    Repeated `points` count once, or else a few levels would pass for a line.
    """
    crossing = np.mean(by_chance < 0)
    if crossing < _LEAST_CROSSING or crossing * len(np.unique(points, axis=0)) < 2 * SURPRISE:
        return False
    near = np.quantile(room, _NEAREST)
    expected = np.mean((by_chance >= room.min()) & (by_chance <= near))
    return bool(crossing > _PLAIN_TO_SEE or np.mean(room <= near) > _STILL_DENSE * expected)


def _quantities(numbers: list[Choice], rows: Array) -> Iterator[tuple[str, list[Term], bool]]:
    """The name and terms of each sum that may have a cap, and whether it is a plain total."""
    for start, stop in itertools.combinations(range(len(numbers) + 1), 2):
        if len(parts := numbers[start:stop]) > 1:
            yield " + ".join(c.name for c in parts), [((c.place, 1),) for c in parts], True
    for a, b in itertools.combinations(numbers, 2):
        yield f"{a.name}^2 + {b.name}^2", [((a.place, 2),), ((b.place, 2),)], False
        if min(a.low, b.low, *a.known, *b.known) > 0:
            yield f"{a.name} × {b.name}", [((a.place, 1), (b.place, 1))], False
            for up, down in ((a, b), (b, a)):
                if _rounded_up((rows[:, up.place] / rows[:, down.place]).max()) != 1:  # an ordering
                    yield f"{up.name} / {down.name}", [((up.place, 1), (down.place, -1))], False


def _cap(values: Array, is_total: bool, is_circle: bool) -> float | None:
    """A round number just above the values, no further off than the highest are from each other."""
    if (top := values.max()) <= 0:
        return None
    cap = min(_rounded_up(top), _rounded_up(top**0.5) ** 2 if is_circle else math.inf)
    room = 1 - np.partition(values, -_EDGE_ROWS)[-_EDGE_ROWS] / cap
    is_close = round(1 - top / cap, 9) <= round(room / 3, 9)
    return cap if is_close and (is_total or room < _CURVED_EDGE) else None


def _rounded_up(value: float) -> float:
    unit = 10.0 ** math.floor(math.log10(value))
    return math.ceil(round(value / unit, 9)) * unit


def _follows(values: Array, goals: Array) -> bool:
    likeness = pd.DataFrame(np.column_stack([values, goals])).corr("spearman")[0][1:]
    return bool((likeness.abs() > _FOLLOWS).any())


def _absences(categories: list[Choice], rows: Array) -> Iterator[Rule]:
    together, counts = rows.T @ rows, rows.sum(0)
    for one, other in itertools.combinations(categories, 2):
        for a, b in itertools.product(one.places, other.places):
            if not together[a, b] and counts[a] * counts[b] > SURPRISE * len(rows):
                first, second = one.labels[a - one.place], other.labels[b - other.place]
                text = f"{one.name} {first} never goes with {other.name} {second}"
                yield Rule(text, b, [((a, 1),)], [-1.0], None, 1.0)

"""Lines that a table never crosses: orderings, caps, and labels that never meet."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch

from databots.inventing.choices import Choice
from databots.inventing.products import Term, products
from databots.inventing.rules import Rule
from rspn.tables.columns import Array

SURPRISE = 7.0
"""How many rows should have crossed a line by chance, for none doing so to count."""
_CROWDED = 0.04
"""Ten rows must lie within this share of a curved cap."""


def find_limits(
    choices: list[Choice], rows: Array, formulas: list[Rule], goals: Array
) -> list[Rule]:
    # Shuffling each column on its own shows what chance alone would give.
    shuffled = np.random.default_rng(0).permuted(np.tile(rows, (4, 1)), axis=0)
    derived = {rule.place for rule in formulas}
    numbers = [c for c in choices if not c.labels and np.ptp(rows[:, c.place])]
    tied = [{rule.place} | rule.reads for rule in formulas]
    free = [c for c in numbers if c.place not in derived]
    limits = [*_orderings(numbers, rows, shuffled), *_caps(free, rows, shuffled, tied, goals)]
    return limits + list(_absences([c for c in choices if c.labels], rows))


def _is_edge(room: Array, chance: Array) -> bool:
    """Whether chance would cross a line, where `room` is 0, and the rows stop dead at it.

    A table that lacks its best designs has an empty corner too, but thins out towards it.
    """
    crossing = np.mean(chance < 0)
    if room.min() < 0 or crossing < max(0.02, 2 * SURPRISE / len(room)):
        return False
    near = np.quantile(room, 0.05)
    expected = np.mean((chance >= room.min()) & (chance <= near))
    return bool(crossing > 0.2 or np.mean(room <= near) > 0.7 * expected)


def _orderings(numbers: list[Choice], rows: Array, shuffled: Array) -> Iterator[Rule]:
    for small, large in itertools.permutations(numbers, 2):
        room, chance = (x[:, large.place] - x[:, small.place] for x in (rows, shuffled))
        if _is_edge(room, chance):
            gap = float(room.min())
            text = f"{small.name} {f'+ {gap:.6g} ' * bool(gap)}<= {large.name}"
            yield Rule(text, large.place, [((small.place, 1),)], [1.0], gap, None)


def _quantities(numbers: list[Choice], rows: Array) -> Iterator[tuple[str, list[Term], bool]]:
    """The name and terms of each sum that may have a cap, and whether it is a plain total."""
    for start, stop in itertools.combinations(range(len(numbers) + 1), 2):
        if len(parts := numbers[start:stop]) > 1:
            yield " + ".join(c.name for c in parts), [((c.place, 1),) for c in parts], True
    for a, b in itertools.combinations(numbers, 2):
        yield f"{a.name}^2 + {b.name}^2", [((a.place, 2),), ((b.place, 2),)], False
        if min(a.low, b.low, rows[:, [a.place, b.place]].min()) > 0:
            yield f"{a.name} × {b.name}", [((a.place, 1), (b.place, 1))], False
            for up, down in ((a, b), (b, a)):
                if not 0.9 < (rows[:, up.place] / rows[:, down.place]).max() <= 1:  # an ordering
                    yield f"{up.name} / {down.name}", [((up.place, 1), (down.place, -1))], False


def _caps(
    numbers: list[Choice], rows: Array, shuffled: Array, tied: list[set[int]], goals: Array
) -> Iterator[Rule]:
    """Totals of neighbouring columns, and products, ratios and circles, that stop when round."""
    for name, terms, is_total in _quantities(numbers, rows):
        places = sorted({place for term in terms for place, _ in term})
        values = _summed(rows, terms)
        if values.max() <= 0 or any(set(places) <= own for own in tied):
            continue
        cap = _rounded_up(values.max())
        if not is_total and len(terms) == 2:  # or its radius is what is round
            cap = min(cap, _rounded_up(values.max() ** 0.5) ** 2)
        room = (1 - values / cap).round(9)
        tenth = np.sort(room)[:10][-1]
        # The gap to the line must look like those between the rows nearest to it. There are many
        # curves to try, so the rows must crowd one, and not merely end near it.
        if room.min() > tenth / 3 or not (is_total or tenth < _CROWDED):
            continue
        if _is_edge(room, 1 - _summed(shuffled, terms) / cap) and not _is_goal(values, goals):
            # The first term cancels the rule's own number.
            weights = [1.0] + [-1.0] * len(terms)
            yield Rule(
                f"{name} <= {cap:g}", places[0], [((places[0], 1),), *terms], weights, None, cap
            )


def _summed(rows: Array, terms: list[Term]) -> Array:
    return products(torch.from_numpy(rows), terms).sum(1).numpy()


def _rounded_up(value: float) -> float:
    unit = 10.0 ** math.floor(math.log10(value))
    return math.ceil(value / unit - 1e-9) * unit


def _is_goal(values: Array, goals: Array) -> bool:
    """Such a quantity stops only because nobody has done better yet."""
    likeness = pd.DataFrame(np.column_stack([values, goals])).corr("spearman")[0][1:]
    return bool((likeness.abs() > 0.95).any())


def _absences(categories: list[Choice], rows: Array) -> Iterator[Rule]:
    together, counts = rows.T @ rows, rows.sum(0)
    for one, other in itertools.combinations(categories, 2):
        for a, b in itertools.product(one.places, other.places):
            if not together[a, b] and counts[a] * counts[b] >= SURPRISE * len(rows):
                first, second = one.labels[a - one.place], other.labels[b - other.place]
                text = f"{one.name} {first} never goes with {other.name} {second}"
                yield Rule(text, b, [((a, 1),)], [-1.0], None, 1.0)

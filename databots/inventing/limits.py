"""Lines that a table never crosses: orderings, totals, and labels that never meet."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from databots.inventing.choices import Choice
from databots.inventing.products import Term
from databots.inventing.rules import Rule
from rspn.tables.column import Array

SURPRISE = 7.0
"""How many rows should have crossed a line by chance, for none doing so to count."""


def find_limits(choices: list[Choice], rows: Array, formulas: list[Rule]) -> list[Rule]:
    # Shuffling each column on its own shows what chance alone would give.
    shuffled = np.random.default_rng(0).permuted(np.tile(rows, (4, 1)), axis=0)
    derived = {rule.place for rule in formulas}
    numbers = [c for c in choices if not c.labels and np.ptp(rows[:, c.place])]
    tied = [{rule.place} | rule.reads for rule in formulas]
    free = [c for c in numbers if c.place not in derived]
    limits = [*_orderings(numbers, rows, shuffled), *_totals(free, rows, shuffled, tied)]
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


def _totals(
    numbers: list[Choice], rows: Array, shuffled: Array, tied: list[set[int]]
) -> Iterator[Rule]:
    """Sums of neighbouring columns that stop at a round number."""
    for start, stop in itertools.combinations(range(len(numbers) + 1), 2):
        parts = numbers[start:stop]
        places = [part.place for part in parts]
        if len(parts) < 2 or any(set(places) <= own for own in tied):
            continue
        sums, chance = rows[:, places].sum(1), shuffled[:, places].sum(1)
        if sums.max() <= 0:
            continue
        unit = 10.0 ** math.floor(math.log10(sums.max()))
        total = math.ceil(sums.max() / unit - 1e-9) * unit
        room = (total - sums).round(9)
        # The gap to the line must look like those between the rows nearest to it.
        if _is_edge(room, total - chance) and room.min() <= np.sort(room)[9] / 3:
            text = f"{' + '.join(part.name for part in parts)} <= {total:g}"
            terms: list[Term] = [((place, 1),) for place in places[1:]]
            yield Rule(text, places[0], terms, [-1.0] * len(terms), None, total)


def _absences(categories: list[Choice], rows: Array) -> Iterator[Rule]:
    together, counts = rows.T @ rows, rows.sum(0)
    for one, other in itertools.combinations(categories, 2):
        for a, b in itertools.product(one.places, other.places):
            if not together[a, b] and counts[a] * counts[b] >= SURPRISE * len(rows):
                first, second = one.labels[a - one.place], other.labels[b - other.place]
                text = f"{one.name} {first} never goes with {other.name} {second}"
                yield Rule(text, b, [((a, 1),)], [-1.0], None, 1.0)

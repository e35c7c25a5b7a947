"""Seeded sheets on which a table and what surrounds it look alike."""

import string
from typing import Any

from databots.pretraining.sheets import cells as made
from databots.pretraining.sheets.cells import Block, Chance, Line
from databots.pretraining.sheets.ordinary import Draft, Generated
from databots.pretraining.sheets.tables import table
from databots.world import Area, Format
from rspn.tables.columns import NO_NUMBER
from rspn.tables.layout import Role

_ALPHABETS = [
    string.ascii_lowercase,
    "абвгдежзиклмнопрстуфхцчшэю",
    "".join(map(chr, range(0x4E00, 0x4E1A))),
]


def generate_trap(seed: int) -> Generated:
    rng = Chance(f"trap {seed}")
    draft = Draft(rng)
    (trap,) = rng.choices(list(_SHARES), list(_SHARES.values()))
    trap(draft, rng, rng.pick(0, 0, 0, 1, 2))
    if rng.odds(0.3):
        _translate(draft, rng)
    return draft.finished(formats=rng.odds(0.4))


def _records(rng: Chance, height: int, kinds: list[Any]) -> Block:
    columns = [kind(rng) for kind in kinds]
    header = Line(made.names(rng, len(kinds)), Role.HEADER, rng.pick(0, 0, Format.BOLD))
    return Block([header, *(Line([column(n) for column in columns]) for n in range(height))])


def _kinds(rng: Chance, least: int, most: int) -> list[Any]:
    return rng.choices([made.numbers, made.texts, made.keys], [3, 3, 1], k=rng.randint(least, most))


def _tiny(draft: Draft, rng: Chance, left: int) -> None:
    """A header and up to three rows, alone or below another table."""

    def items(rng: Chance) -> made.Values:
        return made.names(rng, 3).__getitem__

    def counts(rng: Chance) -> made.Values:
        return lambda n: rng.randint(1, 9)

    top = draft.put_table(table(rng, rng, 9, 6), 0, left, False).bottom + 1 if rng.odds(0.3) else 0
    kinds = [rng.pick(items, items, made.texts, made.keys, counts)]
    kinds += [rng.pick(made.numbers, made.numbers, made.texts, counts) for _ in range(3)]
    block = _records(rng, rng.pick(1, 2, 2, 2, 3), kinds[: rng.pick(2, 2, 2, 2, 3, 3, 4)])
    if rng.odds(0.25):
        rng.choice(block.lines[1:]).values[-1] = made.bad_cell(rng)
    if block.width > 2 and rng.odds(0.4):
        block.lines[0].values[rng.pick(0, 0, 1)] = None
    if block.width > 2 and rng.odds(0.2):
        for n, line in enumerate(block.lines[1:]):
            line.values = [n * len(line.values) + k + 1 for k in range(len(line.values))]
    top = draft.put_titles(block, top, left, rng.odds(0.15), gaps=True)
    draft.put_table(block, top, left, notes=rng.odds(0.1))


def _chatter(draft: Draft, rng: Chance, left: int) -> None:
    """Remarks that are scattered over the rows just above and below a table."""
    block = _records(rng, rng.randint(3, 14), _kinds(rng, 4, 9))

    def remarks() -> Block:
        share, lines = rng.uniform(0.15, 0.55), []
        for row in range(rng.randint(1, 5)):
            words = [
                rng.prose(1, 3).lower() if rng.odds(share) else None for _ in range(block.width)
            ]
            if not row or rng.odds(0.5):
                words[0] = rng.prose(1, 5) if not row else rng.prose(1, 3).lower()
            lines.append(Line(words[: rng.pick(1, None) if not row else None], Role.NOTE))
        return Block(lines)

    top = draft.put(remarks(), 0, left).bottom + rng.odds(0.2) if rng.odds(0.8) else 0
    bottom = draft.put_table(block, top, left, notes=False).bottom
    if rng.odds(0.7):
        draft.put(remarks(), bottom + rng.odds(0.3), left)


def _details(draft: Draft, rng: Chance, left: int) -> None:
    """An instrument's settings above its readings, with no colons to give them away."""
    lines = [
        Line([name, made.anything(rng)], Role.NOTE) for name in made.names(rng, rng.randint(4, 9))
    ]
    top = draft.put(Block(lines), 0, left).bottom + rng.pick(0, 1, 1, 2)
    draft.put_table(_records(rng, rng.randint(8, 18), _kinds(rng, 3, 7)), top, left, notes=False)


def _empty_column(draft: Draft, rng: Chance, left: int) -> None:
    """A first or last column that is set apart, but has the table's rows."""
    block = _records(rng, rng.randint(2, 12), _kinds(rng, 3, 7))
    place = rng.pick(1, 1, block.width - 1)
    for line in block.lines:
        line.values.insert(place, None)
    top = draft.put_titles(block, 0, left, rng.odds(0.2), gaps=True)
    draft.put_table(block, top, left, notes=rng.odds(0.1))


def _neighbours(draft: Draft, rng: Chance, left: int) -> None:
    """One empty column away lies another table, a shorter list, or a side sum."""
    height, kinds = rng.randint(2, 14), _kinds(rng, *rng.pick((1, 1), (2, 3), (2, 5)))
    right = draft.put_table(_records(rng, height, kinds), 0, left, notes=False).right + 1
    if height > 5 and rng.odds(0.3):
        names = rng.sample(
            ["Mean", "sd", "n", "Max", "Total", *made.names(rng, 4)], rng.randint(1, 3)
        )
        value = made.numbers(rng)
        draft.put(Block([Line([x, value(0)], Role.NOTE) for x in names]), rng.randint(0, 3), right)
        return
    others = _kinds(rng, *rng.pick((1, 1), (2, 2), (2, 4)))
    if min(len(kinds), len(others)) == 1 or rng.odds(0.4):
        height = rng.choice([other for other in range(2, 15) if other != height])
    draft.put_table(_records(rng, height, others), 0, right, notes=False)


def _bare_rows(draft: Draft, rng: Chance, left: int) -> None:
    """A record of which only the first cell was filled in is no heading."""
    block = _records(rng, rng.randint(4, 18), [made.texts, *_kinds(rng, 2, 7)])
    for row in (rng.pick(1, -1, 2), rng.randrange(1, len(block.lines)))[: rng.pick(1, 1, 2)]:
        del block.lines[row].values[1:]
    draft.put_table(block, 0, left, notes=False)


def _lone_group(draft: Draft, rng: Chance, left: int) -> None:
    """One short name over the columns of numbers, above a header that is complete without it."""
    labels, count = (
        rng.choices([made.texts, made.keys], [3, 1], k=rng.randint(1, 3)),
        rng.randint(2, 5),
    )
    block = _records(rng, rng.randint(2, 12), labels + [made.numbers] * count)
    group = [None] * len(labels) + [rng.case()(rng.pick(rng.words(1, 2), made.names(rng, 1)[0]))]
    block.lines.insert(0, Line(group, Role.HEADER, block.lines[0].look))
    block.merged = [Area(0, len(labels), 1, block.width)] * rng.odds(0.5)
    top = draft.put_titles(block, 0, left, rng.odds(0.3), gaps=True)
    draft.put_table(block, top, left, notes=rng.odds(0.2))


def _touching(draft: Draft, rng: Chance, left: int) -> None:
    """Tables of one form, each with a title and a header, and no empty row between."""
    top, kinds = 0, [made.texts, *_kinds(rng, 0, 2), made.numbers]
    header = _records(rng, 0, kinds).lines
    for _ in range(rng.randint(2, 3)):
        block = Block(header + _records(rng, rng.randint(2, 5), kinds).lines[1:])
        title = Block([Line([rng.pick(made.title(rng), rng.words(1, 1).title())], Role.TITLE)])
        top = draft.put_table(block, draft.put(title, top, left).bottom, left, False).bottom


def _translate(draft: Draft, rng: Chance) -> None:
    """Into a language of which the clues know no word."""
    letters = "".join(rng.sample(rng.choice(_ALPHABETS), 26))
    cipher = str.maketrans(string.ascii_letters, letters + letters.upper())
    for place, (value, role, flags) in draft.cells.items():
        if isinstance(value, str) and value.lower() not in NO_NUMBER and value[0] != "#":
            draft.cells[place] = value.translate(cipher), role, flags


_SHARES = {
    _tiny: 26,
    _chatter: 15,
    _details: 9,
    _empty_column: 6,
    _neighbours: 18,
    _bare_rows: 9,
    _lone_group: 10,
    _touching: 7,
}

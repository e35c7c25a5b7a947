"""Made-up names, titles, notes and columns of values."""

import datetime
import random
import string
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from databots.world import Area
from rspn.tables.layout import Role

_NOUNS = (  # noqa: SIM905
    "name id date type value code year number count amount price description category status "
    "group region country item score sales cost weight height age city team product owner rate "
    "length depth margin budget species site phase grade title units stock branch dose income tax "
    "sex colour menge preis kunde importe ciudad valeur mass speed comment address supplier total"
).split()
_WORDS = (  # noqa: SIM905
    "north south east west red green blue alpha beta oak maple river stone apple pear cedar bolt "
    "anna ben carla dmitri elif femi grace hugo ines jun lee ng smith okafor garcia novak paris "
    "lima oslo open closed high low male female retail online control treated other cat dog"
).split()
_GLUE = "the of by for in and is are not per with from all data were".split()  # noqa: SIM905
MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()  # noqa: SIM905
UNITS = ["kg", "(mm)", "%", "[m/s]", "EUR", "($)", "°C", "years", "(000s)", "g/l", "n", "£m"]

Values = Callable[[int], Any]
"""A column: the value for each row."""


@dataclass
class Line:
    """One row of a block. None is an empty cell."""

    values: list[Any]
    role: Role = Role.DATA
    look: int = 0
    formulas: list[int] = field(default_factory=list)
    """The columns that formulas fill."""


@dataclass
class Block:
    lines: list[Line]
    merged: list[Area] = field(default_factory=list)

    @property
    def width(self) -> int:
        return max(len(line.values) for line in self.lines)


class Chance(random.Random):
    def odds(self, share: float) -> bool:
        return self.random() < share

    def pick(self, *options: Any) -> Any:
        return self.choice(options)

    def words(self, least: int, most: int, source: list[str] = _WORDS) -> str:
        return " ".join(self.choices(source, k=self.randint(least, most)))

    def prose(self, least: int, most: int) -> str:
        return self.words(least, most, _NOUNS + _WORDS + 5 * _GLUE).capitalize()

    def case(self) -> Callable[[str], str]:
        return self.pick(str.title, str.title, str.capitalize, str.lower, str.lower, str.upper)

    def day(self) -> datetime.date:
        return datetime.date(1995, 1, 1) + datetime.timedelta(self.randrange(11_000))


def names(rng: Chance, count: int) -> list[Any]:
    """A header for columns that hold different things."""
    case, joint, most = rng.case(), rng.pick(" ", " ", " ", "_", ".", ""), rng.pick(1, 2, 2, 3)
    if rng.odds(0.14):
        stem = rng.pick("x", "V", "col", "var", "Column ", "Q", "field_", "")
        return [f"{stem}{n + 1}" if stem else case(chr(97 + n % 26)) for n in range(count)]
    source = rng.pick(_NOUNS, _NOUNS, _NOUNS + _WORDS, _NOUNS[20:])
    made = [case(rng.words(1, most, source)).replace(" ", joint) for _ in range(count)]
    tail = rng.pick("", "", "", "", " (kg)", " %", " 2021", "?", f" {rng.prose(3, 7)}", ":")
    return [name + tail * rng.odds(0.4) for name in made]


def series(rng: Chance, count: int) -> list[Any]:
    """Labels along one side of a cross table: years, months, dates, numbers or words."""
    year, day, step = rng.randint(1950, 2025), rng.day(), rng.pick(1, 1, 1, 1, 5, 10, -1)
    first, case, days = rng.pick(0, 1, 1, 10), rng.case(), rng.pick(1, 7, 31)
    label: Values = rng.pick(
        lambda n: year + step * n,
        lambda n: year + step * n,
        lambda n: year + n * (n + 3) // 2,
        lambda n: first + n * abs(step),
        lambda n: MONTHS[n % 12],
        lambda n: day + datetime.timedelta(days * n),
        lambda n: f"Q{n % 4 + 1}" + f" {year + n // 4}" * first,
        lambda n: f"{10 * n} - {10 * n + 9}",
        lambda n: case(rng.words(1, 1)),
        lambda n: case(rng.words(1, 2)),
        lambda n: case(rng.words(1, 3, _NOUNS)),
    )
    return [label(n) for n in range(count)]


def numbers(rng: Chance) -> Values:
    scale, digits, top = 10 ** rng.uniform(-1, 6), rng.pick(1, 2, 2, 6), rng.pick(1, 1, 3, 9, 30)
    spread = rng.pick(0.05, 0.3, 0.3, 1, 2)
    return rng.pick(
        lambda n: round(scale * rng.lognormvariate(0, spread), digits),
        lambda n: round(scale * rng.lognormvariate(0, spread), digits),
        lambda n: round((scale + 5) * rng.lognormvariate(0, spread)),
        lambda n: round((scale + 5) * rng.lognormvariate(0, spread)),
        lambda n: round(rng.gauss(0, top), digits),
        lambda n: rng.randint(0, top),
        lambda n: rng.randint(1, 100),
        lambda n: round(rng.random(), digits + 1),
        lambda n: rng.pick(0, 0, 0, round(scale * rng.random(), digits)),
    )


def keys(rng: Chance) -> Values:
    """Numbers and dates that nobody adds up."""
    first, day, hour = rng.pick(0, 1, 1, 1, 101, 1990, 48213), rng.day(), rng.pick("", "", " 09:30")
    return rng.pick(
        lambda n: first + n,
        lambda n: first + n,
        lambda n: first,
        lambda n: rng.randint(1960, 2025),
        lambda n: f"{day + datetime.timedelta(n)}{hour}",
        lambda n: rng.day(),
    )


def texts(rng: Chance) -> Values:
    case, most = rng.case(), rng.pick(1, 1, 2, 3)
    labels = [case(rng.words(1, most)) for _ in range(rng.randint(1, 5))]
    stem = rng.pick("A", "ID-", "SKU_", "x", "Item ", "Site ", "No. ")
    return rng.pick(
        lambda n: rng.choice(labels),
        lambda n: rng.choice(labels),
        lambda n: labels[n // 3 % len(labels)],
        lambda n: case(rng.words(1, most)),
        lambda n: case(rng.words(1, most)),
        lambda n: rng.words(2, 2).title(),
        lambda n: case(rng.words(1, 3, _NOUNS)),
        lambda n: f"{stem}{n + 1}",
        lambda n: case(string.ascii_lowercase[n % 26]),
        lambda n: rng.prose(2, 4 * most) + "." * (most > 1),
        lambda n: rng.words(2, 2).replace(" ", "@") + ".org",
        lambda n: case(rng.pick("yes", "no")),
        lambda n: rng.odds(0.5),
        lambda n: rng.pick(*labels, *labels, "Average", "Max", "All", "Total loss", "Other (n/a)"),
    )


def anything(rng: Chance) -> Any:
    return rng.pick(numbers, numbers, keys, texts, texts)(rng)(1)


def bad_cell(rng: Chance) -> str:
    return rng.pick("#DIV/0!", "#N/A", "n/a", "tbc", "see note", "<5", "12..5", "-", "Pending")


def title(rng: Chance) -> str:
    return rng.pick(
        rng.case()(rng.words(1, 3, _NOUNS)),
        rng.case()(rng.words(1, 2)),
        rng.prose(3, 9),
        f"Table {rng.randint(1, 9)}{rng.pick(':', '.', '')} {rng.prose(2, 8)}",
        f"{rng.prose(1, 3)} {rng.pick('report', 'summary', 'totals', '')} {rng.day().year}",
        rng.pick("(in thousands)", f"As of {rng.day()}", "Unit: %", "Acme Ltd.", f"{rng.day()}"),
    )


def note(rng: Chance) -> str:
    start = rng.pick("Source: ", "Note: ", "* ", "(1) ", "1. ", "a) ", "© ", "Exported ", "", "")
    short = rng.pick("Notes", "Notes:", "End of report", "Page 1 of 1", "(12 rows)", "*" * 12)
    return short if rng.odds(0.15) else start + rng.prose(1 if start else 4, 12) + rng.pick(".", "")

"""Generated tables with planted faults of the kinds that people make in words."""

import datetime
import random
import string
from collections.abc import Callable

import pandas as pd

Cell = tuple[int, str]
Dirty = tuple[pd.DataFrame, set[Cell]]
Draw = random.Random

COUNTRIES = """United States of America,United Kingdom,Germany,France,Canada,Mexico,Brazil,India,
Japan,Australia,Austria,Iran,Iraq,Ireland,Iceland,Niger,Nigeria,Slovakia,Slovenia,Zambia,Gambia,
South Korea,North Korea,New Zealand,Côte d'Ivoire,Chile,China,Mali,Malta,Spain"""
_SHARE = 0.02
"""Of each spoiled column's cells."""


def word(draw: Draw) -> str:
    syllables = (draw.choice("bcdfghklmnprstvw") + draw.choice("aeiou") for _ in range(4))
    return "".join(syllables)[: draw.randint(5, 8)].title()


def filled(draw: Draw, pattern: str) -> str:
    """9 becomes a digit, and A a capital."""
    classes = {"9": string.digits, "A": string.ascii_uppercase}
    return "".join(draw.choice(classes.get(x, x)) for x in pattern)


def skewed(draw: Draw, values: list, count: int) -> list:
    return draw.choices(values, [1 / (rank + 2) for rank in range(len(values))], k=count)


def mistyped(draw: Draw, text: str) -> str:
    at, key = draw.randrange(len(text) - 1), draw.choice(string.ascii_lowercase)
    start, (first, second), end = text[:at], text[at : at + 2], text[at + 2 :]
    middles = [second, second + first, key + second, first + first + second]
    return draw.choice([start + x + end for x in middles] + [text.lower(), text.upper()])


def misshapen(draw: Draw, text: str) -> str:
    at = draw.randrange(len(text))
    return draw.choice(
        [
            text[:at] + text[at + 1 :],
            text[:at] + text[at] + text[at:],
            text.replace("0", "O", 1).replace("1", "l", 1),
            "".join(filter(str.isalnum, text)),
            text[: len(text) // 2],
            text.swapcase(),
        ]
    )


def spoiled(draw: Draw, clean: pd.DataFrame, **ways: list[Callable[[Draw, str], str]]) -> Dirty:
    dirty = clean.astype(str)
    for name, own in ways.items():
        for row in draw.sample(range(len(dirty)), round(_SHARE * len(dirty))):
            dirty.loc[row, name] = draw.choice(own)(draw, dirty[name][row])
    return dirty, wrong_cells(dirty, clean.astype(str))


def wrong_cells(dirty: pd.DataFrame, clean: pd.DataFrame) -> set[Cell]:
    rows, columns = (dirty.to_numpy() != clean.to_numpy()).nonzero()
    return set(zip(rows.tolist(), dirty.columns[columns], strict=True))


def _another(values: pd.Series) -> Callable[[Draw, str], str]:
    return lambda draw, _: str(draw.choice(values.tolist()))


def _blank(draw: Draw, text: str) -> str:
    return ""


def labels(draw: Draw) -> Dirty:
    """Nothing but spelling tells: real countries that lie close, and 150 suppliers."""
    countries = [name.strip() for name in COUNTRIES.split(",")]
    suppliers = [f"{word(draw)} {draw.choice(['Ltd', 'GmbH', 'and Sons'])}" for _ in range(150)]
    clean = pd.DataFrame(
        {
            "country": skewed(draw, countries, 1500),
            "supplier": skewed(draw, suppliers, 1500),
            "status": skewed(draw, ["Paid", "Unpaid", "Shipped", "Cancelled"], 1500),
            "contact": [word(draw) for _ in range(1500)],
        }
    )
    return spoiled(draw, clean, country=[mistyped], supplier=[mistyped], status=[mistyped])


def addresses(draw: Draw) -> Dirty:
    """A postcode fixes a town, and that a state. Each state has one large town and small ones."""
    places, weights = [], []
    for state in (word(draw) for _ in range(8)):
        for size in (30, 1, 1):
            town = word(draw)
            places += [(filled(draw, "99999"), town, state) for _ in range(1 + size // 5)]
            weights += [size / (1 + size // 5)] * (1 + size // 5)
    clean = pd.DataFrame(draw.choices(places, weights, k=1200), columns=["zip", "town", "state"])
    ways = {name: [mistyped, _blank, _another(clean[name])] for name in ("town", "state")}
    return spoiled(draw, clean, zip=[_another(clean["zip"])], **ways)


def orders(draw: Draw) -> Dirty:
    """A product's code fixes its name and price. Weights are written with their unit."""
    goods = [(f"P-{100 + n}", word(draw), draw.randint(100, 9000) / 100) for n in range(60)]
    clean = pd.DataFrame(skewed(draw, goods, 800), columns=["code", "product", "price"])
    clean["weight"] = [f"{draw.randint(1, 400) / 10} kg" for _ in range(800)]
    ways = {name: [_blank, _another(clean[name])] for name in ("product", "price")}
    return spoiled(draw, clean, weight=[lambda _, text: text.replace("kg", "KG.")], **ways)


def reports(draw: Draw) -> Dirty:
    """Twenty sources report two times for each of 60 trains. Some are careless, and some copy."""

    def time() -> str:
        return f"{draw.randint(1, 12)}:{draw.randint(0, 59):02} {draw.choice(['a.m.', 'p.m.'])}"

    sources = {word(draw): draw.choice([0.02, 0.1, 0.3, 0.7]) for _ in range(20)}
    clean, dirty = [], []
    for train in (filled(draw, "AA-9999") for _ in range(60)):
        times, rumours = [time(), time()], [time(), time()]
        for source in draw.sample(list(sources), draw.randint(8, 20)):
            told = [
                draw.choice([rumour, rumour, time(), ""]) if draw.random() < sources[source] else x
                for x, rumour in zip(times, rumours, strict=True)
            ]
            clean.append([source, train, *times])
            dirty.append([source, train, *told])
    frames = [
        pd.DataFrame(x, columns=["source", "train", "leaves", "arrives"]) for x in (dirty, clean)
    ]
    return frames[0], wrong_cells(*frames)


def codes(draw: Draw) -> Dirty:
    """Every value differs, so only its look tells. Some columns have one shape, and some many."""
    districts, first = ["A9", "A99", "AA9", "AA99", "AA9A", "A9A"], datetime.date(2020, 1, 1)
    makers: dict[str, Callable[[], str]] = {
        "phone": lambda: filled(draw, "(999) 999-9999"),
        "invoice": lambda: "INV-" + filled(draw, "2099/99999"),
        "postcode": lambda: filled(
            draw, draw.choices(districts, [9, 20, 30, 30, 4, 2])[0] + " 9AA"
        ),
        "email": lambda: f"{word(draw)}.{word(draw)}@{word(draw)}.com".lower(),
        "serial": lambda: filled(draw, "SN-" + "".join(draw.choices("9A", k=6)) + "-99"),
        "day": lambda: str(first + datetime.timedelta(draw.randrange(1500))),
    }
    clean = pd.DataFrame({name: [make() for _ in range(600)] for name, make in makers.items()})
    ways = {name: [misshapen] for name in makers}
    ways["day"] = [lambda _, text: f"{datetime.date.fromisoformat(text):%d %b %Y}"]
    return spoiled(draw, clean, **ways)


def other_codes(draw: Draw) -> Dirty:
    """Columns that served no default. Most mix several right forms, as real ones do."""

    def one_of(*patterns: str) -> Callable[[], str]:
        return lambda: filled(draw, skewed(draw, list(patterns), 1)[0])

    makers: dict[str, Callable[[], str]] = {
        "phone": one_of("(999) 999-9999", "999-999-9999", "+9 999 999 9999", "999.999.9999"),
        "account": one_of("AA99 AAAA 9999 9999 9999 99", "AA99 9999 9999 9999 9999 99"),
        "plate": one_of("AA99 AAA", "A999 AAA", "AAA 999A"),
        "book": one_of(*(f"999-9-{'9' * n}-{'9' * (8 - n)}-9" for n in range(2, 7))),
        "address": lambda: ".".join(str(draw.randrange(256)) for _ in range(4)),
        "part": lambda: filled(draw, f"{'A' * draw.randint(1, 3)}-{'9' * draw.randint(3, 5)}/99"),
        "key": lambda: "-".join(f"{draw.getrandbits(16):04X}" for _ in range(3)),
        "zip": one_of("AA 99999", "AA 99999-9999"),
    }
    clean = pd.DataFrame({name: [make() for _ in range(600)] for name, make in makers.items()})
    return spoiled(draw, clean, **{name: [misshapen] for name in makers})


KINDS = (labels, addresses, orders, reports, codes)

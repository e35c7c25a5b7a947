"""The rows, or the columns, of a generated table: what each is called, and how it is worked out.

In a rule, {3} is the cell of line 3, {3<} that cell one period earlier, {3$} the total of line 3
and {3:} all its items. {P} is a fixed cell among the assumptions, {K} a constant, and {D} a cell of
another sheet.
"""

import enum
from dataclasses import dataclass
from random import Random

_NAMES = [
    *("Sales", "Rent", "Wages", "North", "Travel", "Units", "Fees", "Other", "Grants", "Stock"),
    *("Interest", "Item", "Supplies", "Hours", "Cash", "Loans", "Budget", "Actual", "Men", "Tax"),
]
_TOTALS = ["Total", "TOTAL", "Subtotal", "Total costs", "All", "Overall", "Sum"]
_DERIVED = ["Net", "Change", "Margin", "%", "Variance", "Rate", "Profit", "Balance", "Share"]
_BY_KIND = {
    "linear": ["={a}-{b}", "={a}-{b}", "=+{b}-{a}", "={a}+{b}", "={a}+{b}-{c}", "={a}", "=-{a}"],
    "ratio": [
        *("={a}/{b}", "={b}/{a}*100", "=({b}-{a})/{a}", "={b}/{a}-1", "=IF({b}=0,0,{a}/{b})"),
        *("=ROUND({a}/{b},3)", "={a}/{a$}", "={a}/{a$}", "=100*{a}/{a$}", "={a}/{a<}-1"),
        *("={a}/SUM({a:})", "=RANK({a},{a:})"),
    ],
    "product": [
        *("={a}*{b}", "={a}*{b}", "={a}*{b}/100", "={a}*{P}", "={a}*{K}", "={a}/{K}", "={a}*52/12"),
        *("=ROUND({a}*(1+{P}),2)", "=IF({a}>{b},{a}-{b},0)", "=MAX(0,{a})*{P}", "={a}*{b}-{c}"),
        *("=SUM({a}*{P},{b}*{P})", '=IF({a}>{b},"over","")', "={a}*(1-{b})", "=MIN({a},{b})"),
    ],
}


class Role(enum.Enum):
    GAP = enum.auto()
    HEADING = enum.auto()
    CODE = enum.auto()
    """Numbers that are not amounts, or words."""
    AMOUNT = enum.auto()
    RATE = enum.auto()
    """Typed, and not to be added up."""
    FORECAST = enum.auto()
    """Typed for the past, and worked out for the future."""
    RUNNING = enum.auto()
    PRODUCT = enum.auto()
    LINEAR = enum.auto()
    TOTAL = enum.auto()
    STATISTIC = enum.auto()
    RATIO = enum.auto()
    LOOKUP = enum.auto()


TYPED = (Role.AMOUNT, Role.RATE)


@dataclass
class Line:
    role: Role
    label: str = ""
    rule: str = ""
    section: int = 0


class Lines(list[Line]):
    def __init__(self, random: Random) -> None:
        super().__init__()
        self.random, self.section = random, 0
        self.spaced, self.pads = random.random() < 0.4, random.random() < 0.4
        self.uses_subtotal = random.random() < 0.07

    def add(self, role: Role, rule: str = "", words: list[str] = _NAMES) -> int:
        # Many workbooks are in another language, or use other words.
        label = self.random.choice(words if self.random.random() < 0.75 else _NAMES)
        if role in TYPED and self.random.random() < 0.06:
            label = self.random.choice(_TOTALS + _DERIVED)
        self.append(Line(role, "" if role is Role.GAP else label, rule, self.section))
        return len(self) - 1

    def gap(self, probability: float = 0.8) -> None:
        if self.spaced and self.random.random() < probability:
            self.add(Role.GAP)

    def figures(self) -> list[int]:
        return [
            i for i, line in enumerate(self) if line.role not in (Role.GAP, Role.HEADING, Role.CODE)
        ]

    def derived(self, kind: str = "", among: list[int] | None = None) -> int:
        random = self.random
        kind = kind or random.choice(list(_BY_KIND))
        among = among or [i for i in self.figures() if self[i].role is not Role.RATIO][-5:]
        operands = sorted(random.sample(among := sorted(set(among)), min(3, len(among))))
        rules = [
            x for x in _BY_KIND[kind] if "abc"[len(operands) :][:1] not in x or len(operands) == 3
        ]
        if any(
            f"{{{a}}}" in self[b].rule or ":" in self[b].rule for a in operands for b in operands
        ):
            rules = [x for x in rules if x != "={a}+{b}"]  # it might count something twice
        rule = random.choice(rules)
        for letter, line in zip("abc", operands, strict=False):
            rule = rule.replace("{" + letter, "{" + str(line))
        return self.add(
            Role[kind.upper()], rule, _NAMES + _TOTALS[:2] if kind == "product" else _DERIVED
        )

    def sum_of(self, lines: list[int], first: int | None = None) -> str:
        """In one of the ways that people write it. A range may take in spacers, from `first` on."""
        random, low, high = self.random, lines[0], lines[-1]
        cells = [f"{{{line}}}" for line in lines]
        is_run = all(
            i in lines or self[i].role in (Role.GAP, Role.HEADING) for i in range(low, high)
        )
        if not is_run or (len(lines) < 5 and random.random() < 0.25):
            return random.choice(["=%s", "=+%s", "=SUM(%s)"]) % "+".join(cells)
        if self.pads:
            low = low if first is None or random.random() < 0.5 else first
            high += high + 1 < len(self) and self[high + 1].role is Role.GAP
        return f"={'SUBTOTAL(9,' if self.uses_subtotal else 'SUM('}{{{low}}}:{{{high}}})"

    def group(self, size: int, forecast: float = 0.0, on_top: bool = False) -> int:
        """Some items and their total, whose line is returned."""
        random, self.section = self.random, self.section + 1
        head = (
            self.add(Role.TOTAL if on_top else Role.HEADING, words=_NAMES + _TOTALS * on_top)
            if on_top or random.random() < 0.6
            else None
        )
        items = []
        for _ in range(size):
            items.append(self.item(forecast))
            if random.random() < 0.03:  # "of which", or a rate that is no part of the total
                self.add(random.choice(TYPED))
        if on_top and head is not None:
            self[head].rule = self.sum_of(items)
        else:
            self.gap(0.5)
            head = self.add(Role.TOTAL, self.sum_of(items, head), _TOTALS)
        self.gap()
        return head

    def item(self, forecast: float) -> int:
        random, own, earlier = self.random, len(self), self.figures()
        if random.random() >= forecast:
            return self.add(Role.AMOUNT)
        rules = [
            f"={{{own}<}}*(1+{{P}})",
            f"={{{own}<}}*{{K}}",
            f"={{{own}<}}",
            f"={{{own}<}}+{{P}}",
            "={D}",
            "={P}/12",
        ]
        if earlier:
            a, b = random.choice(earlier), random.choice(earlier)
            rules += [
                f"={{{a}}}*{{P}}",
                f"={{{a}}}*{{K}}",
                f"={{{a}}}*{{{b}}}",
                f"={{{own}<}}*(1+{{{a}}})",
                f"=-{{{a}<}}*{{P}}",
            ]
        return self.add(Role.FORECAST, random.choice(rules))

    def statistics(self, lines: list[int]) -> None:
        for name in self.random.sample(
            ["AVERAGE", "AVERAGE", "MAX", "MIN", "COUNT"], self.random.randint(1, 2)
        ):
            self.add(Role.STATISTIC, f"={name}({{{lines[0]}}}:{{{lines[-1]}}})", [name.title()])


def records(random: Random) -> Lines:
    """Like rows, perhaps in groups, and perhaps with a total."""
    lines = Lines(random)
    if random.random() < 0.35:
        on_top, same = random.random() < 0.2, random.randint(2, 5) * (random.random() < 0.35)
        totals = [
            lines.group(same or random.randint(1, 6), on_top=on_top)
            for _ in range(random.randint(2, 4))
        ]
        whole = f"=SUM({{0}}:{{{len(lines) - 1}}})"
        rule = (
            whole.replace("SUM(", "SUBTOTAL(9,")
            if all("SUBT" in lines[i].rule for i in totals)
            else None
        )
        if random.random() < 0.85:
            lines.add(
                Role.TOTAL,
                rule or (whole + "/2" if random.random() < 0.1 else lines.sum_of(totals)),
                _TOTALS,
            )
        return lines
    items = [
        lines.add(Role.AMOUNT) for _ in range(random.choice([2, 3, 4, 5, 6, 8, 10, 12, 16, 24]))
    ]
    lines.gap()
    if random.random() < 0.7:
        lines.add(Role.TOTAL, lines.sum_of(items), _TOTALS)
        if random.random() < 0.1 and len(items) > 3:
            lines.add(Role.TOTAL, lines.sum_of(items[: len(items) // 2]))
    if random.random() < 0.25:
        lines.statistics(items)
    return lines


def fields(random: Random) -> Lines:
    """Unlike columns, some of them worked out from the others."""
    lines = Lines(random)
    for _ in range(random.choice([0, 0, 1, 2])):
        lines.add(Role.CODE)
    for part in range(random.randint(1, 3)):
        own = [
            lines.add(Role.RATE if random.random() < 0.25 else Role.AMOUNT)
            for _ in range(random.randint(1 + (not part), 4))
        ]
        lines.gap(0.3)
        amounts = [i for i in own if lines[i].role is Role.AMOUNT]
        if len(amounts) > 1 and random.random() < 0.35:
            lines.add(
                Role.TOTAL,
                lines.sum_of(amounts[len(amounts) > 2 and random.random() < 0.3 :]),
                _TOTALS,
            )
        for _ in range(random.choice([0, 1, 1, 1, 2, 3])):
            lines.derived()
        if random.random() < 0.12:
            balance, last = len(lines), own[-1]
            rule = random.choice([f"={{{balance}<}}+{{{last}}}", f"=SUM({{{last}^}}:{{{last}}})"])
            lines.add(Role.RUNNING, rule, _DERIVED)
        if random.random() < 0.15:
            lines.add(Role.CODE)
    return lines


def periods(random: Random) -> Lines:
    lines = Lines(random)
    if random.random() < 0.2:
        lines.add(Role.CODE)
    if random.random() < 0.12:
        quarters = []
        for _ in range(random.randint(2, 4)):
            months = [lines.add(Role.AMOUNT) for _ in range(3)]
            quarters.append(lines.add(Role.TOTAL, lines.sum_of(months), _TOTALS))
        lines.add(Role.TOTAL, lines.sum_of(quarters), _TOTALS)
        return lines
    first = lines.add(Role.TOTAL, words=_TOTALS) if random.random() < 0.08 else None
    items = []
    for _ in range(random.choice([1, 1, 2, 2, 2, 2, 3, 3, 4, 5, 6, 8, 12])):
        items.append(lines.add(Role.AMOUNT))
    if first is not None:
        lines[first].rule = lines.sum_of(items)
    elif len(items) > 1 and random.random() < 0.45:
        lines.gap(0.3)
        lines.add(Role.TOTAL, lines.sum_of(items), _TOTALS)
    elif len(items) > 2 and random.random() < 0.15:
        lines.statistics(items)
    for _ in range(random.choice([0, 0, 0, 1, 2])):
        lines.derived(random.choice(["linear", "ratio"]))
    return lines


def statement(random: Random) -> Lines:
    """Accounts or a financial model: groups, what follows from their totals, and balances."""
    lines, forecast, results = Lines(random), random.choice([0, 0, 0.3, 0.9]), []
    on_top = random.random() < 0.12
    for _ in range(random.choice([0, 0, 1, 3])):
        lines.add(random.choice(TYPED))
    for _ in range(random.randint(1, 4)):
        results.append(lines.group(random.randint(1, 6), forecast, on_top))
        if len(results) > 1 and random.random() < 0.7:
            rule = random.choice(["={%d}-{%d}", "={%d}+{%d}"]) % (results[-2], results[-1])
            results[-2:] = [lines.add(Role.LINEAR, rule, _DERIVED + _TOTALS[:2])]
        if random.random() < 0.3:
            items = [lines.item(forecast) for _ in range(random.randint(1, 3))]
            results[-1] = lines.add(Role.TOTAL, lines.sum_of([results[-1], *items]), _DERIVED)
        for _ in range(random.choice([0, 0, 0, 1, 2])):
            lines.derived(
                random.choice(["ratio", "product"]),
                [*lines.figures()[:3], results[-1]] if random.random() < 0.6 else None,
            )
        if random.random() < 0.15:
            lines.add(random.choice(TYPED))
    if random.random() < 0.35:
        opening = lines.add(Role.RUNNING, f"={{{len(lines) + 2}<}}", _DERIVED)
        change = lines.add(Role.LINEAR, f"={{{results[-1]}}}")
        lines.add(Role.RUNNING, f"={{{opening}}}+{{{change}}}", _DERIVED)
    return lines

"""Scores, leaks and effects in plain words, for the report and for a workbook's Summary."""

import numpy as np

from rspn.tables.columns.encodings import Amount
from rspn.tabular.job import Trial
from rspn.tabular.reporting.effects import Effect
from rspn.tabular.reporting.leaks import Leak
from rspn.tabular.scores import NETWORK, compared

_MONOTONE = 0.8
"""An effect has a direction if its ends lie this share of its whole range apart."""


def rounded(value: float, digits: int = 3) -> str:
    """To so many digits, but never to less than a whole number."""
    if not 1e-4 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    decimals = max(0, digits - 1 - int(np.floor(np.log10(abs(value)))))
    text = f"{value:,.{decimals}f}" if abs(value) >= 1e4 else f"{value:.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def aligned(rows: list[list[str]]) -> list[str]:
    """An indented table, with its first column to the left and the others to the right."""
    first, *widths = (max(map(len, cells)) for cells in zip(*rows, strict=True))
    return [
        "  " + "   ".join([name.ljust(first), *map(str.rjust, cells, widths)])
        for name, *cells in rows
    ]


def of_leak(leak: Leak) -> str:
    return f"{leak.target!r} {leak.how} {' and '.join(map(repr, leak.columns))}.{leak.remark}"


def of_effect(effect: Effect) -> str:
    """Its direction and size. A number goes from its 5th to its 95th percentile."""
    subject, is_probability, xs, ys, ordered = effect
    at = xs if isinstance(xs[0], str) else _told_apart(xs)

    def size(change: float) -> str:
        points = rounded(100 * change, 2)
        return f"{points} point{'s' * (points != '1')}" if is_probability else rounded(change)

    change, spread = ys[-1] - ys[0], np.ptp(ys)
    if ordered and abs(change) >= _MONOTONE * spread:
        way = "rises" if change > 0 else "falls"
        return f"From {at[0]} to {at[-1]}, {subject} {way} by {size(abs(change))}."
    word, high, low = "at" if ordered else "for", at[ys.argmax()], at[ys.argmin()]
    return f"{word.capitalize()} {high}, {subject} is {size(spread)} higher than {word} {low}."


def _told_apart(xs: list[float]) -> list[str]:
    """With more digits where the values lie close together, as a city's latitudes do."""
    digits = max(3, 2 + int(np.log10(np.abs(xs).max() / np.ptp(xs))))
    return [rounded(x, digits) for x in xs]


def of_score(trial: Trial) -> list[str]:
    scores, rows = compared(trial), f"On {len(trial.truth):,} rows that it had not learned from"
    own = scores[NETWORK]
    if not isinstance(trial.target, Amount):
        guess = scores["commonest class"]["accuracy"]
        return [
            f"{rows}, it was right {own['accuracy']:.0%} of the time.",
            f"Always answering with the commonest class is right {guess:.0%} of the time.",
        ]
    return [
        f"{rows}, it was off by {rounded(own['mae'])} on average.",
        f"Always answering with the mean is off by {rounded(scores['mean']['mae'])}.",
        f"The true value lay within its 90% interval in {own['coverage']:.0%} of those rows.",
    ]

"""Goals and requirements as numbers that are higher when better."""

import operator
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from databots.inventing.spec.choices import Choice, label_among
from databots.inventing.spec.formulas import Formula, bind, evaluate, leaves
from databots.inventing.spec.request import Wish
from databots.inventing.spec.results import YES, Result
from rspn.errors import InputError
from rspn.tables.columns import FEW_VALUES, fold, parse_numbers

Columns = dict[str, Choice | Result]

_COMPARE = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
_COMPARE |= {"=": operator.eq, "!=": operator.ne}
_ROUNDING = 1e-9
"""A value this close to its limit, as a share of the rows' spread, is equal to it."""


class Aim(NamedTuple):
    """(value − origin) / scale, where a scale below 0 wants the value low.

    The value is that of the `formula` which `name` spells, or its distance from a `target`.
    """

    text: str
    formula: Formula
    origin: float
    scale: float
    name: str = ""
    target: float | None = None

    @property
    def outputs(self) -> list[int]:
        """The outputs that it reads. With none, it is known exactly for any design."""
        return sorted({index for kind, index in leaves(self.formula) if kind == "output"})


def measure(aims: Sequence[Aim], designs: Tensor, outputs: Tensor) -> Tensor:
    """[..., size] and [..., outputs] -> [..., aims]. A requirement is met at 0 or more."""
    parts = []
    for aim in aims:
        value = evaluate(aim.formula, designs, outputs)
        value = value if aim.target is None else (value - aim.target).abs()
        parts.append((value - aim.origin) / aim.scale)
    batch = torch.broadcast_shapes(designs.shape[:-1], outputs.shape[:-1])
    return torch.cat([designs.new_zeros(*batch, 0), *(x.expand(*batch, 1) for x in parts)], -1)


def goal_of(wish: Wish, columns: Columns, designs: Tensor, measured: Tensor) -> Aim:
    """Its origin is 0, until the best known row is found."""
    side = 1 if wish.verb == "maximize" else -1
    if isinstance(wish.formula, str) and (labels := columns[wish.formula].labels):
        yes = [label for label in labels if fold(label) in YES]
        if len(labels) != 2 or len(yes) != 1 or wish.verb == "match":
            raise InputError(
                f"{wish.name!r} holds labels, which have no order. Ask for one with --require "
                f'"{wish.name}={labels[0]}".'
            )
        return Aim(wish.text, _among(columns[wish.formula], yes), 0.0, side, wish.name)
    formula, values = _bound(wish, columns, designs, measured)
    return Aim(wish.text, formula, 0.0, side * _spread(values), wish.name, wish.value)


def needs_of(wish: Wish, columns: Columns, designs: Tensor, measured: Tensor) -> list[Aim]:
    """An equation is two aims, one from each side."""
    if isinstance(wish.formula, str) and (column := columns[wish.formula]).labels:
        return [Aim(wish.text, _among(column, _allowed(column, wish)), 0.5, 0.5, wish.name)]
    if isinstance(wish.value, str):
        raise InputError(f"{wish.text!r} needs a number such as 1200.5, got {wish.value!r}.")
    formula, values = _bound(wish, columns, designs, measured)
    spread, is_exact = _spread(values), not Aim("", formula, 0, 1).outputs
    # A prediction of 0.3 defects is one of none, so the limit of a count lies between two values.
    is_count = not (is_exact or (values % 1).any() or wish.value % 1)
    is_count &= len(np.unique(values)) <= FEW_VALUES
    if wish.verb == "!=" or (wish.verb == "=" and not (is_exact or is_count)):
        raise InputError(
            f"A prediction is never exact, so aim at a value with --match, or give {wish.name!r} "
            f'a range: --require "LOW<={wish.name}<=HIGH".'
        )
    margin = (0.5 if is_count else _ROUNDING * spread) * (-1 if "=" in wish.verb else 1)
    sides = {">": [1], "<": [-1], "=": [1, -1]}[wish.verb[0]]
    return [Aim(wish.text, formula, wish.value + s * margin, s * spread, wish.name) for s in sides]


def _bound(
    wish: Wish, columns: Columns, designs: Tensor, measured: Tensor
) -> tuple[Formula, np.ndarray]:
    """The formula, and its values in the rows that have them."""

    def leaf(name: str) -> Formula:
        column = columns[name]
        if not column.labels:
            return _indicator(column, 0)
        if not set(column.labels) <= {"0", "1", "FALSE", "TRUE"}:
            raise InputError(f"{wish.text!r} does arithmetic on {name!r}, which holds labels.")
        return _among(column, ["1", "TRUE"])

    formula = bind(wish.formula, leaf)
    values = evaluate(formula, designs, measured)
    return formula, values[values.isfinite()].numpy()


def _indicator(column: Choice | Result, offset: int) -> Formula:
    if isinstance(column, Choice):
        return ["choice", column.place + offset]
    return ["output", column.first + offset]


def _among(column: Choice | Result, allowed: list[str]) -> Formula:
    """1 where the label is one of those allowed, and otherwise 0."""
    guessed = column.labels if isinstance(column, Choice) else column.guessed
    if len(allowed) == 1 and allowed[0] in guessed:
        return _indicator(column, guessed.index(allowed[0]))
    formula: Formula = 1.0
    for offset, label in enumerate(guessed):
        if label not in allowed:
            formula = ["-", formula, _indicator(column, offset)]
        elif len(guessed) < len(column.labels) and column.labels[0] not in allowed:
            return _indicator(column, offset)
    return formula


def _allowed(column: Choice | Result, wish: Wish) -> list[str]:
    value, compare = str(wish.value), _COMPARE[wish.verb]
    if column.holds == "boolean" and fold(value) in ("yes", "no", "1", "0"):
        value = str(fold(value) in YES)
    if column.holds == "number":
        (number,) = parse_numbers([value], None, ".")
        allowed = [label for label in column.labels if compare(float(label), number)]
    elif wish.verb in ("=", "!="):
        wanted = label_among(column.labels, value, f"--require {wish.text}")
        allowed = [label for label in column.labels if compare(label, wanted)]
    else:
        raise InputError(f"{column.name!r} holds labels, so compare it with = or !=.")
    if not allowed:
        raise InputError(f"Nothing meets {wish.text}: no known row does.")
    return allowed


def _spread(values: np.ndarray) -> float:
    """The interquartile range, or failing that any measure of size."""
    if not len(values):
        return 1.0
    return float(np.ptp(np.quantile(values, [0.25, 0.75])) or values.std() or abs(values[0]) or 1)

"""The columns that a model of rows depends on, by what it loses without them."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rspn.tables import Table
from rspn.tables.answers import masked
from rspn.tables.columns.cells import Array
from rspn.tables.columns.encodings import Amount, Category, Input, Target
from rspn.tables.schema import encode
from rspn.tabular.job import Model, spans, truth_of
from rspn.tabular.reporting.effects import Effect, Probe, effect_of

LEADING = 6
"""Drivers whose effects are described and drawn."""
_LISTED, _LEAST_SHARE = 10, 0.005
_ALIKE = 0.95
"""Columns are near-duplicates from this rank correlation, or this share of matching labels."""
_MOST_ROWS, _MOST_ANSWERS, _EFFECT_ROWS = 2000, 40_000, 400


class Driver(NamedTuple):
    """A column, or near-duplicates of which the first has the `effect`. Shares sum to 1."""

    columns: list[str]
    share: float
    effect: Effect | None = None


def drivers_of(model: Model, seen: Table, held: Table) -> dict[str, list[Driver]]:
    """By target, largest first. The model learned from `seen`, and not from `held`."""
    schema = model.schema
    room = min(_MOST_ROWS, max(300, _MOST_ANSWERS // len(schema.inputs)))
    held, seen = _spread(held, room), _spread(seen, _EFFECT_ROWS)
    groups = near_duplicates(schema.inputs, seen)
    x, seen_x = encode(schema.inputs, held), encode(schema.inputs, seen)
    rows = np.vstack([x, seen_x])
    whole, *without = (
        masked(model.net, schema, rows, np.isin(np.arange(len(schema.inputs)), group))
        for group in [[], *groups]
    )
    found = {}
    for target, block in zip(schema.targets, spans(schema.targets).values(), strict=True):  # type: ignore[arg-type]
        known = np.flatnonzero(~held.blanks(target.name))
        if len(known) < 2:
            continue
        truth = truth_of(target, held)[known]
        losses = [_loss(target, truth, known, whole[:, block], y[:, block]) for y in without]
        shares = np.array(losses) / (sum(losses) or 1)
        probe = Probe(model, seen, seen_x, target, block)
        found[target.name] = [
            Driver(
                [schema.inputs[index].name for index in groups[group]],
                float(shares[group]),
                effect_of(probe, groups[group]) if rank < LEADING else None,
            )
            for rank, group in enumerate(np.argsort(-shares, kind="stable")[:_LISTED])
            if shares[group] >= _LEAST_SHARE
        ]
    return found


def near_duplicates(columns: list[Input], table: Table) -> list[list[int]]:
    """Groups of indices. Masking one of a group alone would lose nothing."""
    alike = np.eye(len(columns), dtype=bool)
    ordered = {i: c.values(table) for i, c in enumerate(columns) if not isinstance(c, Category)}
    ranks = pd.DataFrame(ordered).rank(pct=True)
    alike[np.ix_(list(ordered), list(ordered))] |= ranks.fillna(0.5).corr().abs() >= _ALIKE
    codes = [pd.factorize(table.values(c.name), use_na_sentinel=False)[0] for c in columns]
    few = [i for i, own in enumerate(codes) if 1 < own.max() + 1 <= len(own) / 4]
    for one in (i for i in few if i not in ordered):
        for other in few:
            alike[one, other] = alike[other, one] = _fix_each_other(codes[one], codes[other])
    groups, left = [], np.ones(len(columns), bool)
    for index in range(len(columns)):
        if left[index]:
            groups.append(np.flatnonzero(alike[index] & left).tolist())
            left[groups[-1]] = False
    return groups


def _fix_each_other(one: NDArray[np.intp], other: NDArray[np.intp]) -> bool:
    """Goodman and Kruskal's lambda, both ways."""
    counts = np.zeros((one.max() + 1, other.max() + 1))
    np.add.at(counts, (one, other), 1)
    return all(
        len(one) - table.max(1).sum() <= (1 - _ALIKE) * (len(one) - table.sum(0).max())
        for table in (counts, counts.T)
    )


def _loss(
    target: Target, truth: NDArray[np.generic], held: NDArray[np.intp], whole: Array, without: Array
) -> float:
    """The squared error that masking adds on held-out rows.

    For a calibrated model that is the mean squared change of its answers, which is far steadier on
    few rows. So the change is taken, to within a standard error of what the held-out rows show.
    """
    if isinstance(target, Amount):
        whole, without = whole[:, :1], without[:, :1]
        wanted = (truth[:, None] - target.center) / target.scale  # type: ignore[operator]
    else:
        wanted = truth[:, None] == np.arange(target.width)
    added = np.square(without[held] - wanted).sum(1) - np.square(whole[held] - wanted).sum(1)
    margin = added.std() / len(added) ** 0.5
    change = np.square(without - whole).sum(1).mean()
    if added.mean() <= 0:
        return 0.0
    return float(np.clip(change, added.mean() - margin, added.mean() + margin))


def _spread(table: Table, most: int) -> Table:
    return table.take(np.random.default_rng(0).permutation(len(table))[:most])

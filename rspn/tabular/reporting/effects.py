"""How a prediction moves with one column, in the target's own units."""

import calendar
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rspn.tables import Table
from rspn.tables.answers import masked
from rspn.tables.columns.cells import Array
from rspn.tables.columns.dates import to_stamps
from rspn.tables.columns.encodings import Amount, Category, Date, Number, Target
from rspn.tabular.job import Model, spans

_QUANTILES = np.linspace(0.05, 0.95, 10)
_MOST_LABELS, _LABEL_ROWS = 8, 200


class Effect(NamedTuple):
    """The mean of `subject` at each of `xs`: numbers, or else labels, which may be `ordered`."""

    subject: str
    is_probability: bool
    xs: list[Any]
    ys: Array
    ordered: bool


class Probe(NamedTuple):
    """A model, some rows with their encodings, and the `block` of outputs for one target."""

    model: Model
    table: Table
    x: Array
    target: Target
    block: slice

    def answers(self, x: Array, absent: list[int]) -> Array:
        schema = self.model.schema
        mask = np.isin(np.arange(len(schema.inputs)), absent)
        y = masked(self.model.net, schema, x, mask)[:, self.block]
        target = self.target
        return target.center + target.scale * y[:, :1] if isinstance(target, Amount) else y

    def answers_as(self, group: list[int], rows: Any, donors: Any) -> Array:
        """For `rows` with the cells of `donors`. Near-duplicates move together."""
        x, blocks = self.x[rows].copy(), list(spans(self.model.schema.inputs).values())
        for index in group:
            x[:, blocks[index]] = self.x[donors, blocks[index]]
        return self.answers(x, [])


def effect_of(probe: Probe, group: list[int]) -> Effect | None:
    """Along the first of a group of near-duplicates. None if the rows show no two values."""
    column, target = probe.model.schema.inputs[group[0]], probe.target
    curve: Any = {Number: _accumulated, Date: _by_time, Category: _by_label}[type(column)]
    xs, ys = curve(probe, group, column)
    if len(xs) < 2:
        return None
    ordered = not isinstance(column, Category)
    if isinstance(target, Amount):
        return Effect(target.name, False, xs, ys[:, 0], ordered)
    if target.width == 2:  # the rarer class is the event of interest
        label = int(probe.answers(probe.x, []).mean(0).argmin())
    else:
        label = int(np.ptp(ys, axis=0).argmax())
    subject = f"the chance that {target.name} is {target.labels[label]}"
    return Effect(subject, True, xs, ys[:, label].clip(0, 1), ordered)


def _accumulated(probe: Probe, group: list[int], column: Number) -> tuple[list[Any], Array]:
    """Accumulated local effects (Apley and Zhu, 2020). A row moves only across its own bin, so no
    impossible row is asked about, and a correlated column's effect is not taken for this one's."""
    values = column.values(probe.table)
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    if not len(order):
        return [], values
    donors = order[(_QUANTILES * (len(order) - 1)).round().astype(int)]
    if values[donors[0]] == values[donors[-1]]:
        donors = order[[0, -1]]
    edges, firsts = np.unique(values[donors], return_index=True)
    donors, rows = donors[firsts], order[(values[order] >= edges[0]) & (values[order] <= edges[-1])]
    if len(edges) < 2:
        return [], values
    bins = np.searchsorted(edges, values[rows]).clip(1)
    above, below = (probe.answers_as(group, rows, donors[b]) for b in (bins, bins - 1))
    steps = pd.DataFrame(above - below).groupby(bins).mean().to_numpy()
    ys = np.vstack([np.zeros(steps.shape[1]), steps.cumsum(0)])
    return edges.tolist(), ys + (above + below).mean(0) / 2 - (ys[bins] + ys[bins - 1]).mean(0) / 2


def _by_label(probe: Probe, group: list[int], column: Category) -> tuple[list[Any], Array]:
    """Partial dependence on the commonest labels."""
    indices = probe.table.indices(column.name, column.labels)
    common = pd.Series(indices[indices >= 0]).value_counts().index[:_MOST_LABELS]
    rows = np.arange(min(len(indices), _LABEL_ROWS))
    ys = [probe.answers_as(group, rows, (indices == index).argmax()).mean(0) for index in common]
    return [column.labels[index] for index in common], np.array(ys)


def _by_time(probe: Probe, group: list[int], column: Date) -> tuple[list[Any], Array]:
    """What the date adds to each answer, along whichever clock or calendar shows most of that."""
    days = column.values(probe.table)
    x, days = probe.x[~np.isnan(days)], days[~np.isnan(days)]
    if len(days) < 2:
        return [], days
    answers = probe.answers(x, [])
    added, times = (
        pd.DataFrame(answers - probe.answers(x, group)),
        pd.DatetimeIndex(to_stamps(days)),
    )
    stretch = pd.qcut(days, 8, labels=False, duplicates="drop")
    if len(np.unique(days)) <= 8:
        stretch = days
    starts = pd.Series(times).groupby(stretch).min()
    form = "%Y-%m-%d" if starts.dt.date.is_unique else "%Y-%m-%d %H:%M"
    clocks = [
        (stretch, lambda key: starts[key].strftime(form)),
        (times.hour // 3, lambda key: f"{3 * key:02}:00"),
        (times.day_of_week, calendar.day_abbr.__getitem__),
        (times.month, calendar.month_abbr.__getitem__),
    ]
    keys, name = max(
        clocks, key=lambda clock: added.groupby(clock[0]).transform("mean").var().sum()
    )
    means = added.groupby(keys).mean()
    return list(map(name, means.index)), (means - added.mean()).to_numpy() + answers.mean(0)

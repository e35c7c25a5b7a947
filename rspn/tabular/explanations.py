"""Why this prediction: Shapley values, in which a column outside the coalition is masked."""

import copy
import functools
import itertools
import math
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rspn.errors import InputError
from rspn.network import Network
from rspn.tables import Schema, Table
from rspn.tables.answers import check_columns, masked, run
from rspn.tables.columns.cells import Array
from rspn.tables.columns.encodings import Amount
from rspn.tables.schema import OUTPUT, encode

BASE = "base"
MOST_EXACT = 10
"""Up to this many columns, every coalition is evaluated. Past it, a sample of them is."""
_CHUNK_NUMBERS = 4_000_000


def explain_source(net: Network, encodings: dict[str, Any], data: Any) -> pd.DataFrame:
    """What `Run.explain` does for a table model."""
    schema = Schema.from_json(encodings)
    parts = explanations(net, schema, schema.read(data))
    return parts.set_axis(data.index) if isinstance(data, pd.DataFrame) else parts


def explanations(net: Network, schema: Schema, table: Table) -> pd.DataFrame:
    """Each input's part in each row's prediction, and `base`, the answer when nothing is known.

    For classes it is the predicted class's probability. With several targets, names end in theirs.
    """
    if schema.job != "rows":
        raise InputError("Only a model of single rows explains its predictions.")
    check_columns(schema, table)
    net, x = copy.deepcopy(net).eval(), encode(schema.inputs, table)
    # In float64, as predictions are, so that the parts add up to the very same number.
    whole = run(copy.deepcopy(net).double(), x)[OUTPUT]
    present, solver = coalitions(len(schema.inputs))
    starts = np.cumsum([0, *(target.width for target in schema.targets)])
    explained = np.stack(
        [
            start + whole[:, start:stop].argmax(1) * (not isinstance(target, Amount))
            for target, (start, stop) in zip(
                schema.targets, itertools.pairwise(starts), strict=True
            )
        ],
        1,
    )
    parts = np.empty((len(x), len(schema.inputs) + 1, len(schema.targets)))
    size = max(1, _CHUNK_NUMBERS // (len(present) * (x.shape[1] + whole.shape[1])))
    for rows in (slice(start, start + size) for start in range(0, len(x), size)):
        count = len(x[rows])
        values = masked(net, schema, x[rows].repeat(len(present), 0), np.tile(~present, (count, 1)))
        values = values.reshape(count, len(present), -1)
        values[:, -1] = whole[rows]
        values = np.take_along_axis(values, explained[rows, None], 2)
        parts[rows] = np.concatenate([solver @ values, values[:, :1]], 1)
    return _named(schema, parts)


@functools.lru_cache(8)
def coalitions(columns: int) -> tuple[NDArray[np.bool_], Array]:
    """Which columns are present in each, and the matrix from their values to the Shapley values.

    The first coalition is empty and the last is full. This is KernelSHAP (Lundberg and Lee, 2017):
    exact on all coalitions, and with each sample's complement, exact for pairwise interactions.
    """
    if columns <= MOST_EXACT:
        inner = np.array(list(itertools.product([False, True], repeat=columns)))[1:-1]
        weights = np.array([1 / math.comb(columns - 2, size - 1) for size in inner.sum(1)])
    else:
        inner, weights = _sampled(columns)
    # Least squares, under the constraint that the parts sum to the full coalition's gain.
    system = np.ones((columns + 1, columns + 1))
    system[:-1, :-1], system[-1, -1] = (inner.T * weights) @ inner, 0
    gains = np.zeros((columns + 1, len(inner) + 1))
    gains[:-1, :-1], gains[-1, -1] = inner.T * weights, 1
    solver = np.linalg.solve(system, gains)[:-1]
    ends = np.zeros((1, columns), bool)
    return np.vstack([ends, inner, ~ends]), np.column_stack([-solver.sum(1), solver])


def _sampled(columns: int) -> tuple[NDArray[np.bool_], Array]:
    """Every single column, and other coalitions drawn by the Shapley kernel, with complements."""
    random, pairs = np.random.default_rng(0), 2 ** (MOST_EXACT - 1) + 16 * columns
    sizes = np.arange(1, columns)
    kernel = 1 / (sizes * (columns - sizes))
    middle = kernel[1:-1].sum()
    drawn = random.choice(sizes[1:-1], pairs, p=kernel[1:-1] / middle)
    ranks = random.random((pairs, columns)).argsort(1)
    half = np.vstack([np.eye(columns, dtype=bool), ranks < drawn[:, None]])
    weights = np.repeat([kernel[0] / columns, middle / (2 * pairs)], [columns, pairs])
    return np.vstack([half, ~half]), np.tile(weights, 2)


def _named(schema: Schema, parts: Array) -> pd.DataFrame:
    indices = {column.name: index for index, column in enumerate(schema.inputs)}
    named = {}
    for target, own in zip(schema.targets, parts.T, strict=True):
        if isinstance(target, Amount):
            own = own * target.scale
            own[-1] += target.center
        ending = f"_{target.name}" * (len(schema.targets) > 1)
        for name in schema.columns:
            named[f"{name}{' (column)' * (name == BASE)}{ending}"] = own[indices[name]]
        named[BASE + ending] = own[-1]
    return pd.DataFrame(named)

"""Columns whose labels are people or single entities, which a shared run must not list."""

import re

import numpy as np
import pandas as pd

from rspn.tables import Table
from rspn.tables.columns.learning import counted_labels
from rspn.tables.columns.names import names_people

PEOPLE = "it names people"
ENTITIES = "each of its values has one target, which the run would give away"
_ADDRESS = re.compile(r"[^@\s]+@[^@\s]+\.\w+")
_FULL_NAME = re.compile(r"[^\W\d_][\w'’.-]*,?( [^\W\d_][\w'’.-]*){1,2}")
_KINDS = 8
"""Up to this many values under a heading such as `customer` may be kinds, as `new` is."""
_FEWEST_ENTITIES = 20


def why_private(table: Table, name: str, amounts: list[str]) -> str | None:
    """Why a column's labels may not be kept, if so. `amounts` are the numeric targets."""
    if table[name].kind != "text" or table.profile(name).overruled:
        return None
    labels = list(counted_labels(table, name))
    sample = labels[:: 1 + len(labels) // 1000]
    are_names = np.mean([bool(_FULL_NAME.fullmatch(x)) and not x.islower() for x in sample]) > 0.8
    if np.mean([bool(_ADDRESS.search(label)) for label in sample]) > 0.5:
        return PEOPLE
    if names_people(name) and (len(labels) > _KINDS or are_names):
        return PEOPLE
    if len(labels) < _FEWEST_ENTITIES:
        return None
    indices = table.indices(name, labels)
    for target in amounts:
        values = pd.Series(table.numbers(target))[indices >= 0].dropna()
        groups = values.groupby(indices[values.index])
        is_repeated = groups.size() > 1
        is_fixed = (groups.max() == groups.min())[is_repeated]
        if is_fixed.mean() > 0.8 and 2 * groups.first()[is_repeated].nunique() > is_repeated.sum():
            return ENTITIES
    return None

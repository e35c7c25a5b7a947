"""Splitting cases into held-out rows and folds, with those that belong together kept together."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rspn.errors import InputError
from rspn.tables import Table
from rspn.tables.columns.cells import Mask

FEWEST_TO_SCORE = 30
"""With fewer separate cases, none is held out for a score."""
HELD_SHARE = 5
"""One case in this many is held out."""

Numbers = NDArray[np.intp]


def repeats(table: Table, names: list[str]) -> Numbers:
    """Numbers the rows, giving the same number to those that agree in all these columns."""
    digest = np.zeros(len(table), np.uint64)
    for name in sorted(names):
        digest = digest * np.uint64(1_000_003) + pd.util.hash_array(table.values(name))
    return pd.factorize(digest)[0]


def by_label(table: Table, name: str) -> Numbers:
    """The same for one column, read as text: 1.1 and 1.10 differ, as do codes of 18 digits."""
    return pd.factorize(table.labels(name))[0]


def linked(first: Numbers, second: Numbers) -> Numbers:
    """The smallest groups that part neither a group of `first` nor one of `second`."""
    groups = pd.Series(first)
    while True:
        joined = groups.groupby(second).transform("min").groupby(groups).transform("min")
        if joined.equals(groups):
            return pd.factorize(groups)[0]
        groups = joined


def k_fold(groups: Numbers, folds: int, seed: int, strata: Numbers | None = None) -> Numbers:
    """Each row's fold. A group stays whole, and each stratum is spread over the folds."""
    _, first, groups = np.unique(groups, return_index=True, return_inverse=True)
    order = np.random.default_rng([seed, folds]).permutation(len(first))
    if strata is not None:
        order = order[np.argsort(strata[first][order], kind="stable")]
    return (np.argsort(order) % folds)[groups]


def held_out(groups: Numbers, seed: int, strata: Numbers | None, grouped: bool) -> Mask | None:
    """A fifth of the groups. `grouped` says that a user named them, so a few large ones will do."""
    count = len(np.unique(groups))
    if len(groups) < FEWEST_TO_SCORE or count < (3 if grouped else FEWEST_TO_SCORE):
        return None
    folds = min(HELD_SHARE, count)
    return k_fold(groups, folds, seed, strata) == folds - 1


def marked_test(table: Table, name: str) -> Mask:
    held = np.array([label.lower() == "test" for label in table.labels(name)], bool)
    if held.all() or not held.any():
        raise InputError(f"--split needs some rows of {name!r} marked 'test', and some not.")
    return held

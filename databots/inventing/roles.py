"""Which columns are choices, which are results, and why the rest are neither."""

import re
from dataclasses import dataclass

import numpy as np

from databots.inventing.request import Request
from rspn.errors import InputError
from rspn.tables import Table
from rspn.tables.columns import CONSTANT, EMPTY, is_called, why_unusable

MAX_CHOICES = 60
MAX_RESULTS = 24
MAX_LABELS = 50
_OWN = re.compile(r"(predicted|lower|upper|probability)_(.+)")


@dataclass
class Roles:
    """A result that is also fixed or bounded is a choice too."""

    choices: list[str]
    results: list[str]
    unused: dict[str, str]


def find_roles(table: Table, request: Request) -> Roles:
    measured = np.any([~table.blanks(name) for name in request.results], 0)
    limited = request.fixed.keys() | request.bounds.keys()
    choices, unused = [], {}
    for name in table.names:
        if name in request.results and name not in limited:
            continue
        reason = _why_no_choice(table, name, measured)
        if name in limited and table[name].kind in ("date", "empty"):
            raise InputError(f"{name!r} cannot be fixed or bounded: {reason}.")
        if reason and name not in limited:
            unused[name] = reason
        else:
            choices.append(name)
    if not choices:
        raise InputError("No column is left to choose: each is a result, an ID, a date or a note.")
    if len(choices) > MAX_CHOICES or len(request.results) > MAX_RESULTS:
        raise InputError(
            f"There are {len(choices)} choices and {len(request.results)} results, and the limits "
            f"are {MAX_CHOICES} and {MAX_RESULTS}. Leave some out with --ignore."
        )
    return Roles(choices, request.results, unused)


def _why_no_choice(table: Table, name: str, measured: np.ndarray) -> str | None:
    kind = table[name].kind
    if _is_own(table, name):
        return "an earlier run wrote it"
    if kind == "date":
        return "it is a date"
    if kind != "number" and is_called(name, "note"):
        return "it is a note"
    reason = why_unusable(table, name)
    if reason in (EMPTY, CONSTANT):
        table.values(name)  # names a cell that could not be read
    if reason == CONSTANT:
        return None  # the ideas repeat it, so that they are whole rows
    if reason:
        return reason
    if is_called(name, "id") and not table.profile(name).overruled:
        return "it names a group of rows"
    if table.blanks(name)[measured].sum() > measured.sum() / 2:
        return "it is mostly blank"
    if kind != "number" and len(set(table.labels(name))) > MAX_LABELS:
        return f"it has over {MAX_LABELS} labels"
    return None


def _is_own(table: Table, name: str) -> bool:
    """`lower_x` may be a choice of the user's own, unless there is a `predicted_x`."""
    if name in ("nearest_row", "novelty"):
        return "nearest_row" in table.names
    starts = [own.removeprefix("predicted_") for own in table.names if "predicted_" in own]
    found = _OWN.fullmatch(name)
    return any(found and f"{found[2]}_".startswith(f"{start}_") for start in starts)

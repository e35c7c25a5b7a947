"""A user's function, called at each validation."""

from collections.abc import Callable
from typing import NamedTuple

from torch.nn import Module

from rspn.runs.seeding import RandomState
from rspn.training.distributed.team import current_team


class Validation(NamedTuple):
    """What a callback is told. `net` holds the weights that got `scores`, after `step` updates."""

    net: Module
    step: int
    scores: dict[str, float]
    is_best: bool


Callback = Callable[[Validation], object]
"""Training stops if it returns True."""


def asks_to_stop(callback: Callback | None, validation: Validation) -> bool:
    """Call it, leaving the random generators as they were. One process may stop a team."""
    if callback is None:
        return False
    with RandomState().revisited():
        stop = bool(callback(validation._replace(scores=dict(validation.scores))))
    return any(current_team().everyones(stop))

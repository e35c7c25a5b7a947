"""A user's function, called at each validation."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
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
        answer = callback(validation._replace(scores=dict(validation.scores)))
    # Not any true value: a lambda that logs may return a count of letters.
    is_flag = isinstance(answer, bool | np.bool_) or getattr(answer, "dtype", None) is torch.bool
    stop = is_flag and bool(answer)
    return any(current_team().everyones(stop))

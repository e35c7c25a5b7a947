"""Training cases as the driver gathers them: each one's real steps, end to end."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from rspn.engine.circuit import Named
from rspn.engine.updates.calls import BATCH, SHORTEST, STEPS, Calls, whole


class Cases(NamedTuple):
    """Inputs are [real steps of all cases, ...]. So are targets if `per_step`, and else they are
    [cases, ...], for each case's last step. All are contiguous and of the kernel's dtype."""

    inputs: Named
    targets: Named
    lengths: np.ndarray
    per_step: bool

    @staticmethod
    def joined(parts: Sequence["Cases"]) -> "Cases":
        first = parts[0]
        return Cases(
            {name: torch.cat([part.inputs[name] for part in parts]) for name in first.inputs},
            {name: torch.cat([part.targets[name] for part in parts]) for name in first.targets},
            np.concatenate([part.lengths for part in parts]),
            first.per_step,
        )


class Store:
    """Cases, and where each starts."""

    def __init__(self, cases: Cases) -> None:
        self.cases = cases
        self._starts = np.concatenate([[0], np.cumsum(cases.lengths)], dtype=np.int64)
        self._numbers = np.arange(len(self._starts), dtype=np.int64)
        self._addresses: dict[str, Any] = {
            "starts": whole(self._starts),
            "target starts": whole(self._starts if cases.per_step else self._numbers),
            **{f"input/{name}": whole(values) for name, values in cases.inputs.items()},
            **{f"target/{name}": whole(values) for name, values in cases.targets.items()},
        }

    def batches(self, chosen: np.ndarray, sizes: np.ndarray) -> dict[str, Any]:
        """The variables for batches of these `sizes`, whose cases lie end to end in `chosen`.

        `chosen` is of int64, and the caller keeps it for as long as it uses them.
        """
        firsts, lengths = np.cumsum(sizes) - sizes, self.cases.lengths[chosen]
        return self._addresses | {
            "cases": whole(chosen) + firsts * chosen.itemsize,
            BATCH: sizes,
            STEPS: np.maximum.reduceat(lengths, firsts),
            SHORTEST: np.minimum.reduceat(lengths, firsts),
        }


class Gathered:
    """Buffers for a batch of cases like `like`, and the calls that fill them.

    Padding repeats a case's last step, so that it stays finite.
    """

    def __init__(self, calls: Calls, like: Cases, batch: int, steps: int) -> None:
        def gathered(kind: str, named: Named, starts: str) -> Named:
            buffers = {n: calls.buffer(batch, steps, *rows.shape[1:]) for n, rows in named.items()}
            for name, buffer in buffers.items():
                where = f"{kind}/{name}", starts, "cases", BATCH, STEPS
                calls.routine("gather", buffer, *where, buffer[0, 0].numel())
            return buffers

        self.inputs = gathered("input", like.inputs, "starts")
        self.targets = gathered("target", like.targets, "target starts")
        self.scored, self.lengths = calls.buffer(batch, steps), calls.buffer(batch)
        most = steps if like.per_step else 1
        calls.routine("mark", self.scored, self.lengths, "starts", "cases", BATCH, STEPS, most)

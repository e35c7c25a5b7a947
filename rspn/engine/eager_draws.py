"""Keeping `auto` to one engine for one seed, since a kernel draws other numbers than eager."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


class EagerDraws:
    """The states of PyTorch's generator from which a loop drew eagerly, before it was fused.

    A call from one of them is a repeat, as in checkpointing, and must draw the same again.
    """

    def __init__(self) -> None:
        self._states: set[int] = set()

    def are_repeated(self) -> bool:
        return bool(self._states) and _generator_state() in self._states

    @contextmanager
    def noted(self) -> Iterator[None]:
        before = _generator_state()
        yield
        if _generator_state() == before:
            self._states.discard(before)
        else:
            self._states.add(before)


def _generator_state() -> int:
    return hash(torch.get_rng_state().numpy().tobytes())

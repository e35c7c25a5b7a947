"""Seeding the global random generators without disturbing the caller's."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


def reseed(*keys: int) -> None:
    """Seed PyTorch, NumPy and Python. Each tuple of keys gives a stream of its own."""
    seed = int(np.random.SeedSequence([len(keys), *keys]).generate_state(1)[0])
    for generator in _generators():
        generator.manual_seed(seed)
    np.random.seed(seed)
    random.seed(seed)


@contextmanager
def seeded(*keys: int) -> Iterator[None]:
    """Run a block under `reseed(*keys)`, then put the generators back."""
    before = RandomState()
    reseed(*keys)
    try:
        yield
    finally:
        before.restore()


class RandomState:
    """Where the global generators stand now."""

    def __init__(self) -> None:
        self._torch = {generator: generator.get_state() for generator in _generators()}
        self._numpy, self._python = np.random.get_state(), random.getstate()

    def restore(self) -> None:
        for generator, state in self._torch.items():
            generator.set_state(state)
        np.random.set_state(self._numpy)
        random.setstate(self._python)

    @contextmanager
    def revisited(self) -> Iterator[None]:
        """Run a block from this state, then put the generators back."""
        now = RandomState()
        self.restore()
        try:
            yield
        finally:
            now.restore()

    def is_current(self) -> bool:
        """Whether they stand there still, or again."""
        return (
            all(torch.equal(each.get_state(), state) for each, state in self._torch.items())
            and all(map(np.array_equal, np.random.get_state(), self._numpy))
            and random.getstate() == self._python
        )


def _generators() -> tuple[torch.Generator, ...]:
    """CUDA lists none until it is first used, so this never starts it."""
    return torch.default_generator, *torch.cuda.default_generators

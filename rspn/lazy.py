"""A package's public names, each imported on first use."""

import gc
import importlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any


@contextmanager
def rare_collections() -> Iterator[None]:
    """For imports and traces, which make many objects and little garbage.

    They would set off a full collection, which walks all of PyTorch: a tenth of a second.
    """
    young, *older = gc.get_threshold()
    gc.set_threshold(young and max(young, 20_000), *older)
    try:
        yield
    finally:
        gc.set_threshold(young, *older)


def lazy_names(
    package: dict[str, Any], homes: dict[str, list[str]], subpackages: Sequence[str] = ()
) -> tuple[list[str], Callable[[str], Any], Callable[[], list[str]]]:
    """`__all__`, `__getattr__` and `__dir__` for the package whose `globals()` are given."""
    home_of = {name: home for home, names in homes.items() for name in names}

    def load(name: str) -> Any:
        if name in subpackages:
            return importlib.import_module(f"{package['__name__']}.{name}")
        if name not in home_of:
            raise AttributeError(f"module {package['__name__']!r} has no attribute {name!r}")
        if not gc.get_freeze_count():
            # Restarts the collector's counts: importing PyTorch leaves a full collection due.
            gc.freeze()
            gc.unfreeze()
        with rare_collections():
            package[name] = getattr(importlib.import_module(home_of[name]), name)
        return package[name]

    return sorted(home_of), load, lambda: sorted([*home_of, *subpackages])

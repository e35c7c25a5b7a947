"""A package's public names, each imported on first use."""

import importlib
from collections.abc import Callable, Sequence
from typing import Any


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
        package[name] = getattr(importlib.import_module(home_of[name]), name)
        return package[name]

    return sorted(home_of), load, lambda: sorted([*home_of, *subpackages])

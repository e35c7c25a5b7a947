"""Reading a user's YAML, within limits that aliases and interpolations cannot get round."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra.plugins.config_source import ConfigResult
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rspn.errors import InputError

MAX_DEPTH = 60
MAX_REPEATS = 20_000
"""Values that aliases, or interpolations, may add to those that are written out."""
_REFERENCE = re.compile(r"\$\{\s*(?:oc\.select:\s*)?(\.*)([^${}:,\s]+)\s*[,}]")

Key = tuple[str, ...]


def read_yaml(path: Path) -> Any:
    """As OmegaConf reads it, so 1e-3 is a number. Interpolations are not resolved."""
    try:
        text = path.read_text("utf-8-sig")
        _check_size(path, text)
        return OmegaConf.create(text)
    except RecursionError:
        raise InputError(f"{path} is nested too deeply.") from None
    except (yaml.YAMLError, UnicodeError, OmegaConfBaseException, AssertionError) as error:
        cause = " ".join(str(error).split()) or "it holds no mapping"  # as for a bare number
        raise InputError(f"{path} is not YAML in UTF-8: {cause}") from error


def read_plain(path: Path) -> Any:
    """The same, as lists and dicts."""
    return OmegaConf.to_container(read_yaml(path))


class UsersFolder(FileConfigSource):
    """Hydra's source for a folder, reading through `read_yaml`."""

    @staticmethod
    def scheme() -> str:
        return "rspn"

    def load_config(self, config_path: str) -> ConfigResult:
        file = Path(self.path, self._normalize_file_name(config_path))
        config = read_yaml(file)
        header = self._get_header_dict(file.read_text("utf-8-sig"))
        return ConfigResult(self.provider, self.full_path(), config, header)


def referenced_keys(config: dict[str, Any]) -> set[str]:
    """The top-level keys that interpolations read. Refuses those that multiply without bound."""
    values = dict(_flattened(config, ()))
    found: set[str] = set()

    @functools.cache
    def size(key: Key) -> int:
        value = values.get(key)
        if isinstance(value, dict | list):
            return 1 + sum(size((*key, name)) for name, _ in _children(value))
        targets = [
            (*(key[: -len(dots)] if dots else ()), *re.findall(r"[^.\[\]]+", name))
            for dots, name in _REFERENCE.findall(value if isinstance(value, str) else "")
        ]
        found.update(target[0] for target in targets if target)
        return 1 + sum(map(size, targets))

    if size(()) > len(values) + MAX_REPEATS:
        raise InputError(f"its interpolations repeat more than {MAX_REPEATS:,} values.")
    return found


def _check_size(path: Path, text: str) -> None:
    """From the parser's events, so that nothing has been built yet."""
    sizes: dict[str | None, float] = {}
    opened: list[tuple[str | None, float]] = []
    written = repeated = 0.0
    for event in yaml.parse(text, yaml.SafeLoader):
        if isinstance(event, yaml.AliasEvent):
            repeated += sizes.get(event.anchor, 0)
        elif isinstance(event, yaml.ScalarEvent):
            written, sizes[event.anchor] = written + 1, 1
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, written + repeated))
            written, sizes[event.anchor] = written + 1, float("inf")  # an alias inside is endless
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = written + repeated - before
        if len(opened) > MAX_DEPTH or repeated > MAX_REPEATS:
            raise InputError(
                f"{path}, line {event.start_mark.line + 1}: YAML may nest {MAX_DEPTH} deep, "
                f"and its aliases may repeat {MAX_REPEATS:,} values."
            )


def _children(value: Any) -> list[tuple[str, Any]]:
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return [(str(name), child) for name, child in items]


def _flattened(value: Any, key: Key) -> Iterator[tuple[Key, Any]]:
    yield key, value
    for name, child in _children(value) if isinstance(value, dict | list) else ():
        yield from _flattened(child, (*key, name))

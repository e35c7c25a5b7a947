"""A config as plain data, without Hydra."""

import json
import os
from collections.abc import Callable
from importlib import resources
from pathlib import Path
from typing import Any

Config = dict[str, Any]

SHIPPED = "rspn.configs"


def defaults() -> Config:
    """What `compose(["grow=cascade", "prune=skeleton"])` gives, without Hydra's half a second."""
    import yaml

    def read(name: str) -> Config:
        text = resources.files(SHIPPED).joinpath(f"{name}.yaml").read_text("utf-8")
        return yaml.load(text, yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader)

    root = {key: value for key, value in read("rspn").items() if key != "defaults"}
    groups = {"trainer": "default", "grow": "cascade", "prune": "skeleton"}
    return root | {group: read(f"{group}/{name}") for group, name in groups.items()}


def shareable(config: Config) -> Config:
    """The config with each absolute path on this machine cut down to its last name."""

    def shortened(text: str) -> str:
        path = Path(text)  # its first folder tells it from text such as "/kg/day"
        is_path = path.is_absolute() and os.path.lexists(Path(*path.parts[:2]))
        return (is_path and path.name) or text

    return with_text(config, shortened)


def plain(data: Any) -> Any:
    """As a config would hold it: lists for tuples, Python's numbers for NumPy's, text for paths."""
    return json.loads(
        json.dumps(data, default=lambda it: it.tolist() if hasattr(it, "tolist") else str(it))
    )


def with_text(data: Any, change: Callable[[str], Any]) -> Any:
    if isinstance(data, dict):
        return {key: with_text(value, change) for key, value in data.items()}
    if isinstance(data, list):
        return [with_text(value, change) for value in data]
    return change(data) if isinstance(data, str) else data

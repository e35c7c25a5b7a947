"""Composing a config with Hydra, and building what it describes."""

import inspect
import itertools
import json
import logging
import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import resources
from pathlib import Path
from typing import Any

from rspn.errors import InputError
from rspn.files import PathLike
from rspn.graph import registry
from rspn.network import Network, network_from_spec
from rspn.runs.seeding import seeded
from rspn.training.by_hand import set_weights
from rspn.training.task import Stream, Task

log = logging.getLogger(__name__)

Config = dict[str, Any]

SHIPPED = "rspn.configs"
KEYS = ("seed", "engine", "device", "resume", "task", "model", "trainer", "grow", "prune")
MAX_JOBS = 10_000
_NO_HEADER = "an experiment's first line must be `# @package _global_`."


def compose(overrides: Sequence[str] = (), config_dir: PathLike | None = None) -> Config:
    """The config that `overrides` such as `experiment=reverse` select, as plain data.

    `config_dir` is a user's folder with `experiment/`, `model/`, `task/` or `trainer/` in it.
    """
    # Hydra is imported late, here and below: defining or scoring a Task does not need it.
    import hydra
    from hydra.core.config_store import ConfigStore
    from hydra.core.global_hydra import GlobalHydra
    from hydra.core.plugins import Plugins
    from omegaconf import OmegaConf

    from rspn.training.yaml_files import UsersFolder, referenced_keys

    if config_dir is not None and not Path(config_dir).is_dir():
        raise InputError(f"The config folder {config_dir} does not exist.")
    # The user's folder is searched first, and the shipped configs after it.
    folders = [f"pkg://{SHIPPED}"]
    if config_dir is not None:
        Plugins.instance().register(UsersFolder)
        folders.insert(0, f"{UsersFolder.scheme()}://{Path(config_dir)}".replace("${", r"\${"))
    root = {"defaults": ["rspn", "_self_"], "hydra": {"searchpath": folders}}
    ConfigStore.instance().store("rspn_root", root)
    shared = GlobalHydra.instance()
    outer, shared.hydra = shared.hydra, None  # the caller may be a Hydra application itself
    try:
        hydra.initialize(None, job_name="rspn", version_base="1.3")
        with _as_input_error():
            composed = hydra.compose("rspn_root", list(overrides))
            written: Any = OmegaConf.to_container(composed)
            variables = referenced_keys(written)
            config: Any = OmegaConf.to_container(composed, resolve=True, throw_on_missing=True)
    finally:
        shared.hydra = outer
    if config.pop("experiment", None):  # it would have no effect there
        raise InputError(f"Bad config: {_NO_HEADER}")
    for key in config:
        if key not in (*KEYS, *variables) and not str(key).startswith("_"):
            log.warning("Nothing reads the key %r. The trainer reads %s.", key, ", ".join(KEYS))
    return config


def defaults() -> Config:
    """What `compose(["grow=cascade", "prune=skeleton"])` gives, without Hydra's half a second."""
    import yaml

    def read(name: str) -> Config:
        text = resources.files(SHIPPED).joinpath(f"{name}.yaml").read_text("utf-8")
        return yaml.load(text, yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader)

    root = {key: value for key, value in read("rspn").items() if key != "defaults"}
    groups = {"trainer": "default", "grow": "cascade", "prune": "skeleton"}
    return root | {group: read(f"{group}/{name}") for group, name in groups.items()}


def sweep(overrides: Sequence[str]) -> list[list[str]]:
    """The overrides of each job in a sweep such as `seed=0,1,2` or `seed=range(3)`."""
    from hydra.core.override_parser.overrides_parser import OverridesParser

    with _as_input_error():
        choices = [
            [f"{each.get_key_element()}={value}" for value in each.sweep_string_iterator()]
            if each.is_sweep_override()
            else [str(each.input_line)]
            for each in OverridesParser.create().parse_overrides(list(overrides))
        ]
    if not 0 < (jobs := math.prod(map(len, choices))) <= MAX_JOBS:
        raise InputError(f"A sweep may have 1 to {MAX_JOBS} jobs; this one has {jobs}.")
    return [list(job) for job in itertools.product(*choices)]


def build_task(config: Config) -> Task:
    arguments = config.get("task")
    if not isinstance(arguments, dict) or not isinstance(arguments.get("type"), str):
        raise InputError("Say what to learn: experiment=NAME, or task=NAME with model=NAME.")
    arguments = dict(arguments)
    kind = registry.lookup("task", arguments.pop("type"))
    try:
        inspect.signature(kind).bind(**arguments)
    except TypeError as error:
        raise InputError(f"The task {config['task']['type']!r}: {error}.") from error
    with seeded(config.get("seed", 0), Stream.TASK):
        return kind(**arguments)


def build_network(config: Config, task: Task) -> Network:
    model = config.get("model")
    if not isinstance(model, dict):
        raise InputError("The config has no model. Choose one with model=NAME.")
    inputs = {} if "inputs" in model else {"inputs": task.inputs}
    spec = _with_text(model, lambda text: task.output_size if text == "$output_size" else text)
    weights, _ = spec.pop("weights", {}), spec.pop("labels", None)  # labels are for export
    with seeded(config["seed"], Stream.WEIGHTS, 0):
        net = network_from_spec(spec | inputs, config.get("engine", "auto"))
    set_weights(net, weights)
    return net


def shareable(config: Config) -> Config:
    """The config with each absolute path on this machine cut down to its last name."""

    def shortened(text: str) -> str:
        path = Path(text)  # its first folder tells it from text such as "/kg/day"
        is_path = path.is_absolute() and os.path.lexists(Path(*path.parts[:2]))
        return (is_path and path.name) or text

    return _with_text(config, shortened)


def plain(data: Any) -> Any:
    """As a config would hold it: lists for tuples, Python's numbers for NumPy's, text for paths."""
    return json.loads(
        json.dumps(data, default=lambda it: it.tolist() if hasattr(it, "tolist") else str(it))
    )


def _with_text(data: Any, change: Callable[[str], Any]) -> Any:
    if isinstance(data, dict):
        return {key: _with_text(value, change) for key, value in data.items()}
    if isinstance(data, list):
        return [_with_text(value, change) for value in data]
    return change(data) if isinstance(data, str) else data


@contextmanager
def _as_input_error() -> Iterator[None]:
    """Give Hydra's message without its search path and its pointers to Hydra's manual."""
    from hydra.errors import HydraException
    from omegaconf.errors import OmegaConfBaseException
    from yaml import YAMLError

    try:
        yield
    except (HydraException, OmegaConfBaseException, YAMLError, OSError, ValueError) as error:
        text = str(error) or str(error.__cause__)
        if override := getattr(error, "override", None):
            text = f"cannot read {override!r}: {text}"
        if "Ambiguous value" in text:
            text = text.partition("\n")[0] + ". To sweep over several values, add --multirun."
        if "@experiment." in text:
            text = _NO_HEADER
        for tail in ("Config search path:", "See https://", "full_key:"):
            text = text.partition(tail)[0]
        raise InputError(f"Bad config: {' '.join(text.split())}") from error
    except RecursionError:
        raise InputError("Bad config: it is nested too deeply, or includes itself.") from None

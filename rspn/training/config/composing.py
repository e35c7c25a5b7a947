"""Composing a config with Hydra, which is imported late: a Task or `rspn.train` needs none."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rspn.errors import InputError
from rspn.files import PathLike
from rspn.training.config.plain_data import SHIPPED, Config

log = logging.getLogger(__name__)

ROOT = "rspn_root"
KEYS = ("seed", "engine", "device", "resume", "task", "model", "trainer", "grow", "prune")
_NO_HEADER = "an experiment's first line must be `# @package _global_`."


def compose(overrides: Sequence[str] = (), config_dir: PathLike | None = None) -> Config:
    """The config that `overrides` such as `experiment=reverse` select, as plain data.

    `config_dir` is a user's folder with `experiment/`, `model/`, `task/` or `trainer/` in it.
    """
    from hydra.types import RunMode

    with hydra_for(config_dir) as hydra, as_input_error():
        return resolved(hydra.compose_config(ROOT, list(overrides), RunMode.RUN))


@contextmanager
def hydra_for(config_dir: PathLike | None) -> Iterator[Any]:
    """Hydra, searching the user's folder first and the shipped configs after it."""
    from hydra import version
    from hydra._internal.hydra import Hydra
    from hydra._internal.utils import create_config_search_path
    from hydra.core.global_hydra import GlobalHydra
    from hydra.core.plugins import Plugins

    from rspn.training.config.yaml_files import UsersFolder

    if config_dir is not None and not Path(config_dir).is_dir():
        raise InputError(f"The config folder {config_dir} does not exist.")
    # Not by hydra.searchpath, where glob() does not look.
    folders = create_config_search_path(None)
    folders.prepend("rspn", f"pkg://{SHIPPED}")
    if config_dir is not None:
        Plugins.instance().register(UsersFolder)
        folders.prepend("user", f"{UsersFolder.scheme()}://{Path(config_dir).absolute()}")
    store_root(None)
    shared = GlobalHydra.instance()
    outer, shared.hydra = shared.hydra, None  # the caller may be a Hydra application itself
    try:
        version.setbase("1.3")
        yield Hydra.create_main_hydra2("rspn", folders)
    finally:
        shared.hydra = outer


def store_root(sweep_dir: Path | None) -> None:
    """The primary config. It keeps Hydra from writing in a run's folder, or taking over the log."""
    from hydra.core.config_store import ConfigStore

    silent = [{f"override hydra/{part}_logging": "none"} for part in ("hydra", "job")]
    folder = {"sweep": {"dir": sweep_dir.as_posix().replace("${", r"\${")}} if sweep_dir else {}
    unset = {"hydra": {"sweep": {"dir": ""}, "output_subdir": None}}
    ConfigStore.instance().store("rspn_hydra", unset)
    root = {"defaults": ["rspn_hydra", "rspn", "_self_", *silent], "hydra": folder}
    ConfigStore.instance().store(ROOT, root)


def resolved(composed: Any, warn: bool = True) -> Config:
    """What Hydra composed, as plain data and without Hydra's own settings."""
    from omegaconf import OmegaConf

    from rspn.training.config.yaml_files import referenced_keys

    own = OmegaConf.masked_copy(composed, [key for key in composed if key != "hydra"])
    written: Any = OmegaConf.to_container(own)
    variables = referenced_keys(written)
    config: Any = OmegaConf.to_container(own, resolve=True, throw_on_missing=True)
    if config.pop("experiment", None):  # it would have no effect there
        raise InputError(_NO_HEADER)
    for key in config if warn else ():
        if key not in (*KEYS, *variables) and not str(key).startswith("_"):
            log.warning("Nothing reads the key %r. The trainer reads %s.", key, ", ".join(KEYS))
    return config


@contextmanager
def as_input_error(*only: type[Exception]) -> Iterator[None]:
    """Give Hydra's message without its search path and its pointers to Hydra's manual."""
    from hydra.errors import HydraException
    from omegaconf.errors import OmegaConfBaseException
    from yaml import YAMLError

    faults = only or (HydraException, OmegaConfBaseException, YAMLError, OSError, ValueError)
    try:
        yield
    except faults as error:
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

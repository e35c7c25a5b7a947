"""Sweeps, by Hydra's own sweepers and launchers and their plugins."""

import functools
import itertools
import logging
import math
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig
from omegaconf.errors import InterpolationResolutionError

from rspn.errors import InputError
from rspn.files import PathLike, check_place
from rspn.graph import load_plugin
from rspn.training.claim import folder_for
from rspn.training.config.composing import ROOT, as_input_error, hydra_for, resolved, store_root
from rspn.training.config.plain_data import Config
from rspn.training.distributed.team import together
from rspn.training.settings import Settings

log = logging.getLogger(__name__)

MAX_JOBS = 10_000

Job = Callable[[Config, Path, bool], float]
"""Given a config, a run folder and whether it may be overwritten, returns the value to optimise.
A launcher may pickle it."""


def asks_for_a_sweep(overrides: Sequence[str], config_dir: PathLike | None) -> bool:
    """Whether the config has `hydra.mode: MULTIRUN`, which stands for `--multirun`."""
    with hydra_for(config_dir) as hydra, as_input_error():
        settings = hydra.compose_config(ROOT, list(overrides), RunMode.MULTIRUN)
    if settings.hydra.mode is None and settings.hydra.sweeper.get("params"):
        log.warning("This is one job. To sweep over hydra.sweeper.params, add --multirun.")
    return settings.hydra.mode == RunMode.MULTIRUN


def sweep(
    job: Job,
    overrides: Sequence[str],
    config_dir: PathLike | None,
    out: Path | None,
    overwrite: bool,
    plugins: Sequence[Path] = (),
) -> None:
    """Run `job` for each config, in numbered folders of `out`. Other processes load `plugins`."""
    with hydra_for(config_dir) as hydra, tempfile.TemporaryDirectory() as scratch:
        with together() as team:
            with as_input_error():
                master = hydra.compose_config(ROOT, list(overrides), RunMode.MULTIRUN)
                _check_count(master, hydra.config_loader)
            if team.size > 1 and not _is_hydras_own(master):
                raise InputError("Under torchrun, a sweep takes no launcher or sweeper plugin.")
            root = folder_for(out or master.hydra.sweep.dir, master.resume is True)
            if team.leads:
                check_place(root, overwrite=overwrite or master.resume is True)
        store_root(root if team.leads else Path(scratch))
        hydra.config_loader = _CheckingLoader(hydra.config_loader.get_search_path())
        files = tuple(file.absolute() for file in plugins)
        task = functools.partial(_run, job, overwrite, files, os.getpid())
        given = [each for each in overrides if not each.startswith("hydra.sweep.dir=")]
        with _tidied(root if team.leads else Path(scratch)), as_input_error(HydraException):
            hydra.multirun(ROOT, task, given, with_log_configuration=False)


class _CheckingLoader(ConfigLoaderImpl):
    """A sweeper composes its jobs before it launches any, so a bad setting stops it then."""

    def load_sweep_config(
        self, master_config: DictConfig, sweep_overrides: list[str]
    ) -> DictConfig:
        with as_input_error():
            composed = super().load_sweep_config(master_config, sweep_overrides)
            with suppress(InterpolationResolutionError):  # ${hydra:job.num} is not known yet
                Settings.of(resolved(composed, warn=False))
        return composed


def _run(job: Job, overwrite: bool, plugins: tuple[Path, ...], parent: int, given: Any) -> float:
    if os.getpid() != parent:
        _set_up_worker(plugins)
    hydra = HydraConfig.get()
    folder = Path(hydra.sweep.dir, str(hydra.sweep.subdir))
    folder = folder if Path.cwd() == Path(hydra.runtime.cwd) else Path(hydra.runtime.output_dir)
    log.info("Training %s into %s", " ".join(hydra.overrides.task), folder)
    with as_input_error():
        config = resolved(given)
    return job(config, folder, overwrite or not any(folder.iterdir()))  # Hydra has just made it


@functools.cache
def _set_up_worker(plugins: tuple[Path, ...]) -> None:
    os.environ["TERM"] = "dumb"  # or several progress bars would draw over each other
    for file in plugins:
        load_plugin(file)


def _check_count(master: DictConfig, loader: Any) -> None:
    """Hydra's own sweeper lists every combination at once."""
    if not master.hydra.sweeper._target_.endswith(".BasicSweeper"):
        return
    params = master.hydra.sweeper.params or {}
    lines = [*(f"{key}={values}" for key, values in params.items()), *master.hydra.overrides.task]
    counts = {
        each.get_key_element(): len(list(itertools.islice(each.sweep_iterator(), MAX_JOBS + 1)))
        if each.is_discrete_sweep()
        else 1
        for each in OverridesParser.create(loader).parse_overrides(lines)
    }
    if not 0 < (jobs := math.prod(counts.values())) <= MAX_JOBS:
        raise InputError(f"A sweep may have 1 to {MAX_JOBS} jobs; this one has {jobs and 'more'}.")


def _is_hydras_own(master: DictConfig) -> bool:
    parts = master.hydra.launcher, master.hydra.sweeper
    return all(part._target_.startswith("hydra.") for part in parts)


@contextmanager
def _tidied(root: Path) -> Iterator[None]:
    """Take away Hydra's record, which holds this machine's paths, and folders that stayed empty."""
    before = {root, *root.iterdir()} if root.exists() else set()
    try:
        yield
    finally:
        (root / "multirun.yaml").unlink(missing_ok=True)
        for path in [*root.glob("*"), root]:
            if path not in before:
                with suppress(OSError):
                    path.rmdir()

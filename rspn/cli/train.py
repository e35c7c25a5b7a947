"""`rspn train`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rspn.cli.options import Overrides, Overwrite, Plugins
from rspn.cli.results import print_metrics
from rspn.cli.running import leads
from rspn.errors import InputError

Multirun = Annotated[
    bool,
    typer.Option("--multirun", "-m", help="Sweep values such as seed=0,1,2 into RUN/0, RUN/1..."),
]
ConfigDir = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Your own folder of experiment/, model/ and task/ configs."),
]


def train(
    overrides: Overrides = None,
    multirun: Multirun = False,
    config_dir: ConfigDir = None,
    overwrite: Overwrite = False,
    plugin: Plugins = None,
) -> None:
    """Train a network from configs.

    For example: rspn train experiment=majority seed=0 out=runs/majority

    resume=true continues the run in `out`.
    """
    from rspn.training import compose
    from rspn.training.config.sweeps import asks_for_a_sweep, sweep

    out, others = _split_out(overrides or [])
    if multirun or asks_for_a_sweep(others, config_dir):
        sweep(_job, others, config_dir, out, overwrite, plugin or ())
    else:
        _job(compose(others, config_dir), out, overwrite)


def _job(config: dict[str, Any], out: Path | None, overwrite: bool) -> float:
    """Returns the best validation's monitored value, for a sweeper that optimises."""
    from rspn.runs.folder import check_folder
    from rspn.training import train_task
    from rspn.training.claim import folder_for
    from rspn.training.config import build_task
    from rspn.training.distributed.team import together
    from rspn.training.settings import Settings

    with together():
        settings = Settings.of(config)
        folder = folder_for(out, settings.resume)
        if leads():
            check_folder(folder, overwrite=overwrite or settings.resume)  # before the task is built
        metrics = train_task(build_task(config), config, folder, overwrite=overwrite).metrics
    if leads():
        print_metrics(metrics, f"Saved {folder}")
    trained = metrics.get(f"train/{settings.monitor}", metrics["train/loss"])
    return metrics.get(f"train/validation_{settings.monitor}", trained)


def _split_out(arguments: list[str]) -> tuple[Path | None, list[str]]:
    """Take `out=` aside: Hydra's grammar trips on commas, accents and more in a path."""
    outs = [each.removeprefix("out=") for each in arguments if each.startswith("out=")]
    if len(outs) > 1 or "" in outs:
        raise InputError("Give out= once, with a folder, as in out=runs/first.")
    others = [each for each in arguments if not each.startswith("out=")]
    return Path(outs[0]).expanduser() if outs else None, others

"""`rspn train`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from rspn.cli.options import Overrides, Overwrite, Plugins
from rspn.cli.results import print_metrics
from rspn.errors import InputError

log = logging.getLogger(__name__)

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
    from rspn.files import check_place
    from rspn.runs.folder import check_folder
    from rspn.training import compose, train_task
    from rspn.training.claim import folder_for
    from rspn.training.config import build_task, sweep
    from rspn.training.distributed.team import together
    from rspn.training.settings import Settings

    out, others = _split_out(overrides or [])
    with together() as team:
        jobs = sweep(others) if multirun else [others]
        configs = [compose(job, config_dir) for job in jobs]
        resumes = [Settings.of(config).resume for config in configs]
        root = folder_for(out, any(resumes))
        folders = [root / str(number) for number in range(len(jobs))] if multirun else [root]
        for resume, folder in zip(resumes, folders, strict=True) if team.leads else ():
            check_folder(folder, overwrite=overwrite or resume)  # before any job starts
            check_place(root, overwrite=overwrite or resume)
        for job, config, folder in zip(jobs, configs, folders, strict=True):
            log.info("Training %s into %s", " ".join(job), folder)
            run = train_task(build_task(config), config, folder, overwrite=overwrite)
            if team.leads:
                typer.echo(f"Saved {run.path}")
                print_metrics(run.metrics)


def _split_out(arguments: list[str]) -> tuple[Path | None, list[str]]:
    """Take `out=` aside: Hydra's grammar trips on commas, accents and more in a path."""
    outs = [each.removeprefix("out=") for each in arguments if each.startswith("out=")]
    if len(outs) > 1 or "" in outs:
        raise InputError("Give out= once, with a folder, as in out=runs/first.")
    others = [each for each in arguments if not each.startswith("out=")]
    return Path(outs[0]).expanduser() if outs else None, others

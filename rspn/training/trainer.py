"""From a task and a config to a finished run folder."""

import hashlib
import itertools
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import torch

from rspn.errors import InputError
from rspn.files import PathLike
from rspn.network import Network
from rspn.runs import Run, snapshot, store
from rspn.runs.folder import HISTORY
from rspn.runs.seeding import seeded
from rspn.training.bptt import Bptt
from rspn.training.checkpoint import Checkpoint
from rspn.training.claim import claimed, folder_for
from rspn.training.config import Config, build_network, compose, plain, shareable
from rspn.training.data import DataTask, Loss
from rspn.training.devices import choose_device, placed
from rspn.training.distributed.shares import follow_leader
from rspn.training.distributed.team import current_team, together
from rspn.training.evaluation import evaluate
from rspn.training.evolution.fallback import Fallback
from rspn.training.evolution.search import POPULATION
from rspn.training.growth import Cascade, Skeleton, gates_of
from rspn.training.growth.pictures import draw_run
from rspn.training.monitoring.memory_picture import draw_memories
from rspn.training.monitoring.monitor import Monitor, monitoring
from rspn.training.monitoring.picture import draw
from rspn.training.progress import Progress
from rspn.training.settings import Settings
from rspn.training.task import Batch, Stream, Task

TRAINING_SCORE_BATCHES = 20


@together()
def train(
    net: Network,
    data: Any,
    *,
    loss: Loss | None = None,
    validation: Any = 0.1,
    test: Any = None,
    per: str | None = None,
    grow: bool | dict[str, Any] = False,
    prune: bool | dict[str, Any] = False,
    out: PathLike | None = None,
    overwrite: bool = False,
    resume: bool = False,
    seed: int = 0,
    device: str | torch.device = "auto",
    **settings: Any,
) -> Run:
    """Train `net` in place on `data`, and save it as the run folder `out`.

    `data` is `(inputs, target)` or `(inputs, target, lengths)`; a Dataset of such cases; a
    DataLoader of such batches; or a Task. `validation` is more data, or the share to hold out.
    `loss(prediction, target)` never sees padding. `per` says whether there is a target for each
    "step" or each "sequence", where shapes leave that open. `settings` are the trainer's, such as
    `steps`, `batch_size` and `learning_rate`. `grow` trains by adding nodes to `net`, and `prune`
    removes weights afterwards; each is True or a dict of its settings. `device` is `auto`, `cpu`,
    `cuda` or `cuda:N`; afterwards `net` is back where it was.
    """
    snapshot.check_network(net)
    config: Config = compose(["grow=cascade", "prune=skeleton"])
    config |= {"seed": seed, "resume": resume, "engine": net.engine, "device": device}
    for key, given in (("grow", grow), ("prune", prune)):
        if isinstance(given, dict):
            config[key] |= given
        elif not given:
            del config[key]
    config["trainer"] |= settings
    config = plain(config)
    checked = Settings.of(config)
    if not isinstance(data, Task):
        data = DataTask(net, data, validation, test, loss, per, checked)
    elif loss is not None or test is not None or not isinstance(validation, float):
        raise InputError("A Task brings its own loss, validation and test; leave those out.")
    return train_task(data, config, out, net=net, overwrite=overwrite)


@together()
def train_task(
    task: Task,
    config: Config,
    out: PathLike | None,
    *,
    net: Network | None = None,
    overwrite: bool = False,
    inputs: Iterable[PathLike] = (),
) -> Run:
    """Train `net`, or else the config's model, and write the run folder `out`.

    `config` comes from `compose`. `inputs` are files that the run must not replace.
    """
    settings = Settings.of(config)
    if net is None:
        net = build_network(config, task)
    folder = folder_for(out, settings.resume)
    run = Run(net, folder, shareable(config), encodings=task.encodings)
    setup = _setup_of(run)
    _check_methods(task, settings)
    task.meet(net)
    inputs = [*inputs, *(settings.grow.runs if settings.grow else [])]
    rounds = settings.grow.recruits if settings.grow else settings.steps
    claim = claimed(folder, setup, overwrite, inputs)
    with claim as draft, seeded(settings.seed), torch.enable_grad():
        follow_leader(current_team(), net)
        first = next(task.batches(settings.batch_size, settings.seed, 0))
        net.expect_steps(settings.steps * first.steps)
        device, history = device_for(net, task, settings, first), draft and draft / HISTORY
        checkpoint = Checkpoint(history, setup, settings.checkpoint_seconds)
        with monitoring(history, rounds) as monitor:
            monitor.picture("graph", draw(net, "png"), 0)
            with placed(net, device):
                progress = _learn(run, task, settings, checkpoint, monitor)
            with placed(run.net.to(net.device), device):
                _finish(run, task, settings, progress, checkpoint, monitor)
            if settings.grow or settings.prune:
                monitor.picture("result", draw_run(run, "png"), progress.step)
            if memories := draw_memories(run.net, first):
                monitor.picture("memories", memories, progress.step)
        run.encodings = task.encodings
        if draft:
            store.write(run, draft)
    return run


def device_for(net: Network, task: Task, settings: Settings, first: Batch) -> torch.device:
    """Where one process's share of a batch, or of a generation, is best run."""
    evolves = settings.method == "evolution" or not task.differentiable
    samples = first.cases * ((settings.population or POPULATION) if evolves else 1)
    return choose_device(settings.device, net, samples // current_team().size, first.steps)


def _learn(
    run: Run, task: Task, settings: Settings, checkpoint: Checkpoint, monitor: Monitor
) -> Progress:
    kind = Bptt if settings.method == "bptt" or not task.evolvable else Fallback
    loop = (Cascade if settings.grow else kind)(run.net, task, settings, checkpoint)
    progress = loop.run(monitor)
    if isinstance(loop, Fallback) and loop.structure:
        run.net = loop.structure.plain()
        monitor.picture("graph", draw(run.net, "png"), progress.step)
    return progress


def _finish(
    run: Run,
    task: Task,
    settings: Settings,
    progress: Progress,
    checkpoint: Checkpoint,
    monitor: Monitor,
) -> None:
    """Prune the network if that was asked for, and score it."""
    net = run.net
    if settings.prune:
        own = replace(checkpoint, folder=checkpoint.folder and checkpoint.folder / "pruning")
        Skeleton(net, task, settings, own).run(monitor, progress)
        run.gates = gates_of(net, task, settings.seed)
    run.engine_used = net.engine_used
    run.metrics = training_metrics(net, task, settings, progress)
    with seeded(settings.seed, Stream.TEST), torch.no_grad():
        scores = {name: float(value) for name, value in task.test(net.eval()).items()}
    monitor.scalars("test", scores, progress.step)
    run.metrics |= {f"test/{name}": value for name, value in scores.items()}
    run.metrics |= task.headline(run.metrics)


def _check_methods(task: Task, settings: Settings) -> None:
    if (settings.grow or settings.prune) and not task.differentiable:
        raise InputError("Growth and pruning need gradients, and this task gives none.")
    if settings.method == "evolution" and (settings.grow or not task.evolvable):
        raise InputError("trainer.method=evolution works neither with growth nor on episodes.")


def _setup_of(run: Run) -> dict[str, Any]:
    """What a resumed run must share with this one. Refuses a run that could not be saved."""
    description = snapshot.describe(run.net)
    encodings = hashlib.sha256(store.as_json("The encodings", run.encodings)).hexdigest()
    store.as_json("The config", run.config)
    network = {part: description[part] for part in ("graph", "dtype", "frozen", "tied")}
    return run.config | {"network": network, "encodings": encodings[:12]}


def training_metrics(
    net: Network, task: Task, settings: Settings, progress: Progress
) -> dict[str, Any]:
    with seeded(settings.seed, Stream.TRAINING):
        batches = task.batches(settings.batch_size, settings.seed, 0)
        metrics = evaluate(net, task, itertools.islice(batches, TRAINING_SCORE_BATCHES))
    if task.holds_out and progress.best:
        metrics |= {f"validation_{name}": value for name, value in progress.best.scores.items()}
    if progress.soft and progress.best:
        metrics["exact"] = int(progress.best.exact)
    if progress.evaluations:
        metrics |= {
            "evaluations": progress.evaluations,
            "evolution_steps": progress.evolution_steps,
        }
    metrics |= {
        "steps": progress.step,
        "best_step": progress.best_step,
        "skipped_steps": progress.skipped,
        "restarts": progress.attempt,
    }
    return {f"train/{name}": value for name, value in metrics.items()} | progress.counts

"""From a task and a config to a finished run folder."""

import hashlib
import itertools
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, cast

import torch

from rspn.errors import InputError
from rspn.files import PathLike
from rspn.lazy import rare_collections
from rspn.network import Network
from rspn.runs import Run, snapshot, store
from rspn.runs.folder import HISTORY
from rspn.runs.seeding import seeded
from rspn.training.bptt import Bptt
from rspn.training.callback import Callback
from rspn.training.checkpoint import Checkpoint
from rspn.training.claim import claimed, folder_for
from rspn.training.config import Config, build_network, defaults, plain, shareable
from rspn.training.data import DataTask, Loss, ModuleTask
from rspn.training.devices import choose_device, placed
from rspn.training.distributed.shares import follow_leader
from rspn.training.distributed.team import current_team, together
from rspn.training.evaluation import evaluate
from rspn.training.evolution.fallback import Fallback
from rspn.training.evolution.search import POPULATION
from rspn.training.growth import Cascade, Skeleton, gates_of
from rspn.training.growth.pictures import draw_run
from rspn.training.modules import device_of, graphs_in
from rspn.training.monitoring.memory_picture import draw_memories
from rspn.training.monitoring.monitor import Monitor, monitoring
from rspn.training.monitoring.picture import draw
from rspn.training.optimiser.choice import check_names, described, take_objects
from rspn.training.progress import Progress
from rspn.training.settings import Settings
from rspn.training.task import Batch, Stream, Task

TRAINING_SCORE_BATCHES = 20


@rare_collections()
@together()
def train(
    net: torch.nn.Module,
    data: Any,
    *,
    loss: Loss | None = None,
    validation: Any = 0.1,
    test: Any = None,
    per: str | None = None,
    grow: bool | dict[str, Any] = False,
    prune: bool | dict[str, Any] = False,
    callback: Callback | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    resume: bool = False,
    seed: int = 0,
    device: str | torch.device = "auto",
    **settings: Any,
) -> Run:
    """Train a graph, or any other module, in place.

    Args:
        net: What `Graph.build` gives, or a `torch.nn.Module`.
        data: `(inputs, target)` or `(inputs, target, lengths)`, with inputs as [cases, time, ...];
            a Dataset of such cases; a DataLoader of such batches; or a Task.
        loss: `loss(prediction, target)`, which never sees padding. With None, it follows from the
            target.
        validation: More data, or the share of `data` to hold out.
        test: Data to score once, at the end.
        per: Whether there is a target for each `step` or each `sequence`, where shapes leave that
            open.
        grow: Train by adding nodes to `net`. True, or a dict of its settings.
        prune: Remove weights afterwards. True, or a dict of its settings.
        callback: It is given each `Validation`, and returns True to stop.
        out: The run folder to write. With None, nothing is saved.
        overwrite: Replace a run that is there.
        resume: Continue the interrupted run in `out`.
        seed: The same seed gives the same result.
        device: `auto`, `cpu`, `cuda` or `cuda:N`. Afterwards `net` is back where it was.
        **settings: The trainer's, such as `steps`, `batch_size` and `learning_rate`. `optimiser`
            and `scheduler` may be PyTorch's objects.

    Returns:
        The run, with the network and its metrics.
    """
    if not isinstance(net, torch.nn.Module):
        raise InputError(f"Expected a torch.nn.Module, such as Graph.build() gives; got {net!r}.")
    engine = net.engine if isinstance(net, Network) else "auto"
    config: Config = defaults() | {
        "seed": seed,
        "resume": resume,
        "engine": engine,
        "device": device,
    }
    for key, given in (("grow", grow), ("prune", prune)):
        if isinstance(given, dict):
            config[key] |= given
        elif not given:
            del config[key]
    objects = take_objects(settings)
    config = plain(config | {"trainer": config["trainer"] | settings})
    config["trainer"] |= objects
    checked = replace(Settings.of(config), callback=callback)
    graph = cast(Network, net)  # what needs a graph's own methods checks that it is one
    if not isinstance(data, Task):
        kind = DataTask if isinstance(net, Network) else ModuleTask
        data = kind(graph, data, validation, test, loss, per, checked)
    elif loss is not None or test is not None or not isinstance(validation, float):
        raise InputError("A Task brings its own loss, validation and test; leave those out.")
    return train_task(data, config, out, net=graph, overwrite=overwrite, callback=callback)


@together()
def train_task(
    task: Task,
    config: Config,
    out: PathLike | None,
    *,
    net: Network | None = None,
    overwrite: bool = False,
    inputs: Iterable[PathLike] = (),
    callback: Callback | None = None,
) -> Run:
    """Train `net`, or else the config's model, and write the run folder `out` if one is given.

    `config` comes from `compose`. `inputs` are files that the run must not replace.
    """
    settings = replace(Settings.of(config), callback=callback)
    if net is None:
        net = build_network(config, task)
    _check_methods(net, task, settings)
    folder = folder_for(out, settings.resume) if out or settings.resume else None
    named = {key: described(getattr(settings, key)) for key in ("optimiser", "scheduler")}
    record = shareable(config | {"trainer": config["trainer"] | plain(named)})
    run = Run(net, folder, record, encodings=task.encodings)
    setup = _setup_of(run) if folder else record
    task.meet(net)
    inputs = [*inputs, *(settings.grow.runs if settings.grow else [])]
    rounds = settings.grow.recruits if settings.grow else settings.steps
    claim = claimed(folder, setup, overwrite, inputs)
    with claim as draft, seeded(settings.seed), torch.enable_grad():
        first = next(task.batches(settings.batch_size, settings.seed, 0))
        for graph in graphs_in(net):
            graph.expect_steps(settings.steps * _steps_in(first, settings))
        follow_leader(current_team(), net)
        home, device = device_of(net), device_for(net, task, settings, first)
        history = draft and draft / HISTORY
        checkpoint = Checkpoint(history, setup, settings.checkpoint_seconds)
        with monitoring(history, rounds, show=current_team().leads) as monitor:
            draws = history and isinstance(net, Network)
            if draws:
                monitor.picture("graph", draw(net, "png"), 0)
            with placed(net, device):
                progress = _learn(run, task, settings, checkpoint, monitor)
            with placed(run.net.to(home), device):
                _finish(run, task, settings, progress, checkpoint, monitor)
            if draws:
                _draw_result(run, first, monitor, progress.step)
        run.encodings = task.encodings
        if draft:
            store.write(run, draft)
    return run


def device_for(net: Network, task: Task, settings: Settings, first: Batch) -> torch.device:
    """Where one process's share of a batch, or of a generation, is best run."""
    if not isinstance(net, Network):
        return device_of(net) if settings.device == "auto" else choose_device(settings.device)
    evolves = settings.method == "evolution" or not task.differentiable
    samples = first.cases * ((settings.population or POPULATION) if evolves else 1)
    return choose_device(settings.device, net, samples // current_team().size, first.steps)


def _learn(
    run: Run, task: Task, settings: Settings, checkpoint: Checkpoint, monitor: Monitor
) -> Progress:
    may_evolve = task.evolvable and isinstance(run.net, Network) and not settings.truncate
    kind = Fallback if may_evolve and settings.method != "bptt" else Bptt
    loop = (Cascade if settings.grow else kind)(run.net, task, settings, checkpoint)
    progress = loop.run(monitor)
    if isinstance(loop, Fallback) and loop.structure:
        run.net = loop.structure.plain()
    return progress


def _draw_result(run: Run, first: Batch, monitor: Monitor, step: int) -> None:
    if run.config["trainer"].get("edge_cost") is not None:
        monitor.picture("graph", draw(run.net, "png"), step)
    if "grow" in run.config or "prune" in run.config:
        monitor.picture("result", draw_run(run, "png"), step)
    if memories := draw_memories(run.net, first):
        monitor.picture("memories", memories, step)


def _steps_in(batch: Batch, settings: Settings) -> int:
    """The time steps of one update. The inputs of a plain module need have no time axis."""
    first = next(iter(batch.inputs.values()))
    steps = batch.steps if getattr(first, "ndim", 2) > 1 else 1
    return min(steps, settings.truncate or steps)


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
    engines = {graph.engine_used for graph in graphs_in(net)}
    engines = {"fused"} if progress.in_driver else engines
    run.engine_used = "mixed" if len(engines) > 1 else next(iter(engines), None)
    run.metrics = training_metrics(net, task, settings, progress)
    with seeded(settings.seed, Stream.TEST), torch.no_grad():
        scores = {name: float(value) for name, value in task.test(net.eval()).items()}
    monitor.scalars("test", scores, progress.step)
    run.metrics |= {f"test/{name}": value for name, value in scores.items()}
    run.metrics |= task.headline(run.metrics)


def _check_methods(net: torch.nn.Module, task: Task, settings: Settings) -> None:
    check_names(settings)
    if settings.callback is not None and not callable(settings.callback):
        raise InputError(f"callback should be a function, got {settings.callback!r}.")
    evolves = settings.method == "evolution" or settings.edge_cost is not None
    needs_graph = settings.grow or settings.prune or settings.replay_every or evolves
    if needs_graph and not isinstance(net, Network):
        raise InputError("Growth, pruning, evolution and replay_every need a graph's network.")
    if any(map(torch.nn.parameter.is_lazy, net.parameters())):
        raise InputError("The module has lazy layers. Call it once, so that they have weights.")
    if not isinstance(net, Network) and not any(w.requires_grad for w in net.parameters()):
        raise InputError("The module has no weights to train.")
    if (settings.grow or settings.prune) and not task.differentiable:
        raise InputError("Growth and pruning need gradients, and this task gives none.")
    if settings.method == "evolution" and (settings.grow or not task.evolvable):
        raise InputError("trainer.method=evolution works neither with growth nor on episodes.")


def _setup_of(run: Run) -> dict[str, Any]:
    """What a resumed run must share with this one. Refuses a run that could not be saved."""
    encodings = hashlib.sha256(store.as_json("The encodings", run.encodings)).hexdigest()
    store.as_json("The config", run.config)
    if isinstance(run.net, Network):
        description = snapshot.describe(run.net)
        network = {part: description[part] for part in ("graph", "dtype", "frozen", "tied")}
    else:
        network = {"layers": {name: type(m).__name__ for name, m in run.net.named_modules()}}
        network["weights"] = {name: list(w.shape) for name, w in run.net.named_parameters()}
    return run.config | {"network": network, "encodings": encodings[:12]}


def training_metrics(
    net: Network,
    task: Task,
    settings: Settings,
    progress: Progress,
    scored: int | None = None,
) -> dict[str, Any]:
    with seeded(settings.seed, Stream.TRAINING):
        batches = task.batches(settings.batch_size, settings.seed, 0)
        metrics = evaluate(net, task, itertools.islice(batches, scored or TRAINING_SCORE_BATCHES))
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

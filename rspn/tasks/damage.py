"""How a trained network's score falls as weights are removed and inputs grow noisy."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch

from rspn.errors import InputError
from rspn.graph import Symbol, Text
from rspn.graph.signals import Real
from rspn.network import Network
from rspn.runs import Run
from rspn.runs.seeding import seeded
from rspn.tables import Schema
from rspn.tables.answers import answers, timeline_of
from rspn.tables.columns.encodings import Amount
from rspn.tables.columns.table import Table
from rspn.training.config import build_task
from rspn.training.evaluation import evaluate
from rspn.training.monitoring.drawing import encoded
from rspn.training.task import Stream

REMOVED = (0, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1)
NOISE = (0, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1)
_RANDOM_CASES = 64, 8
"""Sequences and steps, where a run has nothing to be scored on."""


class Judge(NamedTuple):
    name: str
    score: Callable[[Network], float]


class Curve(NamedTuple):
    """`scores` is [levels, trials]."""

    harm: str
    levels: tuple[float, ...]
    scores: Any


def damage(
    run: Run, table: Table | None = None, trials: int = 5, seed: int = 0
) -> tuple[str, list[Curve]]:
    """The score's name, and a curve for each kind of harm. `run` is left as it is."""
    if trials < 1 or seed < 0:
        raise InputError(f"--trials must be 1 or more and --seed 0 or more: {trials}, {seed}.")
    with seeded(seed, Stream.VALIDATION), torch.no_grad():
        judge = _judge(run, table)

        def curve(harm: str, levels: tuple[float, ...], harmed: Callable[..., None]) -> Curve:
            scores = np.empty((len(levels), trials))
            for place, trial in np.ndindex(scores.shape):
                net = copy.deepcopy(run.net).eval()
                with seeded(seed, trial):  # so that in one trial, more harm adds to the last
                    harmed(net, levels[place])
                    repeats = trial and not levels[place]
                    scores[place, trial] = scores[place, 0] if repeats else judge.score(net)
            return Curve(harm, levels, scores)

        removed = curve("share of weights removed", REMOVED, remove_weights)
        return judge.name, [removed, curve("noise on the inputs", NOISE, add_noise)]


def remove_weights(net: Network, share: float) -> None:
    """Set this share of the parameters that are not 0 already to 0, chosen at random."""
    weights = list(net.parameters())
    if weights:
        flat = torch.nn.utils.parameters_to_vector(weights)
        alive = flat.nonzero()[:, 0]
        flat[alive[torch.randperm(len(alive))[: round(share * len(alive))]]] = 0
        torch.nn.utils.vector_to_parameters(flat, weights)


def add_noise(net: Network, level: float) -> None:
    """Add normal noise of this standard deviation. A symbol is drawn anew with this chance."""

    def noisy(signal: Any, value: Any) -> Any:
        if isinstance(signal, Symbol):
            redrawn = torch.rand(value.shape) < level
            return torch.where(redrawn, torch.randint_like(value, signal.count), value)
        return value + level * torch.randn_like(value) if isinstance(signal, Real) else value

    signals = net.wiring.inputs
    net.register_forward_pre_hook(
        lambda _, args, named: (args, {n: noisy(signals.get(n), v) for n, v in named.items()}),
        with_kwargs=True,
    )


def table_schema(run: Run) -> Schema:
    if not run.reads_tables:
        raise InputError("--data is for a run made by rspn fit.")
    return Schema.from_json(run.encodings or {})


def _judge(run: Run, table: Table | None) -> Judge:
    if table is not None:
        return _table_judge(table_schema(run), table)
    if run.reads_tables:
        raise InputError("A run holds no rows. Give some with their targets: --data FILE.")
    if not run.config.get("task"):
        return _drift_judge(run.net)
    task = build_task(run.config)
    batches = list(task.validation())
    name = "accuracy" if "accuracy" in evaluate(run.net, task, batches) else "loss"
    return Judge(f"validation {name}", lambda net: evaluate(net, task, batches)[name])


def _table_judge(schema: Schema, table: Table) -> Judge:
    """Scores the first target. A forecaster forecasts the last steps of each series."""
    target = schema.targets[0]
    scored = table
    if schema.job == "forecast":
        line = timeline_of(schema, table)
        last = line.future - schema.horizon
        if (line.lengths <= schema.horizon).any():
            raise InputError(f"Each series needs more than {schema.horizon} steps to be scored.")
        scored, history = line.table(line.frame.loc[last]), line.frame.copy()
        history.loc[last, [each.name for each in schema.targets]] = np.nan
        table = line.table(history)
    given = ~scored.blanks(target.name)
    if not given.any():
        raise InputError(f"The data has no value of {target.name!r} to score against.")

    def rmse(net: Network) -> float:
        misses = answers(net, schema, table)[target.columns[0]] - scored.numbers(target.name)
        return float(np.sqrt(np.square(misses[given]).mean()))

    def accuracy(net: Network) -> float:
        chosen = answers(net, schema, table)[target.columns[1:]].to_numpy().argmax(1)
        labels = getattr(target, "labels", [])
        return float((chosen == scored.indices(target.name, labels))[given].mean())

    score = rmse if isinstance(target, Amount) else accuracy
    return Judge(f"{score.__name__} of {target.name}", score)


def _drift_judge(intact: Network) -> Judge:
    """With no task, the intact network's own outputs on random inputs are the truth."""
    inputs = {}
    for name, signal in intact.wiring.inputs.items():
        if isinstance(signal, Text):
            raise InputError(f"The run has no task, and its input {name!r} is text.")
        shape = (*_RANDOM_CASES, *signal.shape)
        whole = torch.randint(getattr(signal, "count", 10), shape)
        inputs[name] = torch.randn(shape) if isinstance(signal, Real) else whole

    def outputs(net: Network) -> torch.Tensor:
        numeric = [v for v in net(**inputs)[0].values() if isinstance(v, torch.Tensor)]
        if not numeric:
            raise InputError("The run has no task, and no output that is a number.")
        return torch.cat([values.double().flatten() for values in numeric])

    truth = outputs(copy.deepcopy(intact).eval())
    return Judge(
        "rms change in the outputs", lambda n: float((outputs(n) - truth).square().mean().sqrt())
    )


def picture(score: str, curves: list[Curve], file_format: str) -> bytes:
    """The mean of the trials, in a band from the lowest to the highest."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.6), layout="constrained")
    panels = figure.subplots(1, len(curves), sharey=True)
    for axes, (harm, levels, scores) in zip(panels, curves, strict=True):
        axes.fill_between(levels, scores.min(1), scores.max(1), alpha=0.2, label="all trials")
        axes.plot(levels, scores.mean(1), marker="o", label="mean")
        axes.set_xlabel(harm)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel(score)
    panels[0].legend(frameon=False)
    return encoded(figure, file_format)

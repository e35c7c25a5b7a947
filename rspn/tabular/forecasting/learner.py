"""The file's own model: a ridge regression, and where there is enough data an ensemble on top."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rspn.network import Graph
from rspn.nodes import Bends, Dense, Ensemble
from rspn.runs.seeding import seeded
from rspn.tables.columns.cells import Array, Mask
from rspn.tabular.forecasting.panel import Rows
from rspn.tabular.trainer import EnsembleTrainer, Schedule
from rspn.training.data import DataTask
from rspn.training.task import Stream

FOLDS = 4
FEWEST_CASES = 24
_FEWEST_FOR_NETWORKS = 200
_BATCH, _LEARNING_RATE, _DECAY = 64, 0.005, 0.3
_PENALTIES = 10.0 ** np.arange(-4, 5.1, 0.5)


@dataclass
class Cases:
    """One for each origin. The outputs are each target's steps ahead."""

    x: Array
    weights: Array
    folds: Rows
    learnable: Mask
    """[cases, folds]: whether the case and its answers lie clear of that fold."""


@dataclass
class Learner:
    """Its answer is the line's plus the members' mean."""

    unseen: Array
    """Its answers at each case, from the weights that did not learn from that case's fold."""
    error: float
    weights: dict[str, Any]
    lines: Array
    """[folds, inputs + 1, outputs]: for each fold, the line that skipped it."""
    hidden: list[int] = field(default_factory=list)
    metrics: dict[str, Any] = field(default_factory=dict)

    def wire(self, graph: Graph, sources: list[str]) -> list[str]:
        """Add its nodes, and return the signals that hold its answers."""
        outputs, inputs = self.weights["line.linear.weight"].shape
        graph.add("bends", Bends(list(range(inputs if self.hidden else 1))), *sources)
        graph.add("line", Dense(outputs), "bends.straight")
        if self.hidden:
            graph.add("members", Ensemble(FOLDS, self.hidden, outputs), x="bends.bent")
        return ["line", *["members.answers"] * bool(self.hidden)]

    @property
    def shares(self) -> Array:
        """Of the line, and of each member."""
        return np.array([1.0, *[1 / FOLDS] * FOLDS * bool(self.hidden)])


def ridge(cases: Cases, wanted: list[Array]) -> list[Learner]:
    """A line for each of `wanted`, with the penalty that does best on the folds that it skips."""
    x, y = np.column_stack([cases.x, np.ones(len(cases.x))]), np.concatenate(wanted, 1)
    sizes = np.sqrt(np.square(x).mean(0)).clip(0.1)
    root = np.sqrt(cases.weights)[:, None]
    x, weighted_x, weighted_y = x / sizes, x / sizes * root, y * root
    gram, cross = weighted_x.T @ weighted_x, weighted_x.T @ weighted_y
    squares, solvers = np.zeros((len(_PENALTIES), y.shape[1])), []
    for fold in range(FOLDS):
        skipped, own = ~cases.learnable[:, fold], cases.folds == fold
        spectrum, basis = np.linalg.eigh(gram - weighted_x[skipped].T @ weighted_x[skipped])
        projected = basis.T @ (cross - weighted_x[skipped].T @ weighted_y[skipped])
        slopes = projected / (spectrum.clip(0) + _PENALTIES[:, None])[..., None]
        own_x = weighted_x[own] @ basis
        own_gram, own_cross = own_x.T @ own_x, own_x.T @ weighted_y[own]
        squares += (slopes * (own_gram @ slopes - 2 * own_cross)).sum(1)
        solvers.append((basis, slopes))
    squares += np.square(weighted_y).sum(0)

    learners, reach = [], np.ptp(cases.x, axis=0) + 1
    # The line may run on for a while past what it has seen, but not without end.
    limits = {
        "bends.low": np.floor(cases.x.min(0) - reach),
        "bends.high": np.ceil(cases.x.max(0) + reach),
    }
    for outputs in np.split(np.arange(y.shape[1]), len(wanted)):
        errors = squares[:, outputs].sum(1)
        best = int(errors.argmin())
        lines = np.array([basis @ slopes[best][:, outputs] for basis, slopes in solvers])
        unseen = (x @ lines)[cases.folds, np.arange(len(x))]
        line = np.linalg.solve(gram + _PENALTIES[best] * np.eye(len(gram)), cross[:, outputs]).T
        line /= sizes
        weights = {"line.linear.weight": line[:, :-1], "line.linear.bias": line[:, -1], **limits}
        learners.append(Learner(unseen, float(errors[best]), weights, lines / sizes[:, None]))
    return learners


def with_networks(
    learner: Learner, cases: Cases, wanted: Array, trainer: EnsembleTrainer, stage: str
) -> Learner:
    """Members learn what the line leaves. Each skips one fold, which tells it when to stop."""
    count, inputs, outputs = *cases.x.shape, wanted.shape[1]
    if count < _FEWEST_FOR_NETWORKS:
        return learner
    unit = np.sqrt(np.average(np.square(wanted - learner.unseen), 0, cases.weights)) + 1e-12
    lines = cases.x @ learner.lines[:, :-1] + learner.lines[:, -1:]
    residuals = np.concatenate((wanted - lines) / unit, 1)
    room = min(trainer.budget.neurons // (2 * FOLDS), trainer.budget.weights // (FOLDS * inputs))
    hidden = [max(4, min(room, 16 if count < 2000 else 48))] * 2
    with seeded(trainer.seed, Stream.WEIGHTS):
        graph = Graph(x=inputs)
        graph.add("bends", Bends(list(range(inputs))), "x")
        graph.add("members", Ensemble(FOLDS, hidden, outputs), x="bends.bent")
        net = graph.build(engine=trainer.engine)

    x = torch.tensor(cases.x, dtype=torch.float32)[:, None]

    def data(counted: Mask, rows: slice) -> tuple[Tensor, Tensor]:
        target = np.column_stack([residuals, counted * cases.weights[:, None]])
        return x[rows], torch.tensor(target[rows], dtype=torch.float32)[:, None]

    own = cases.folds[:, None] == np.arange(FOLDS)
    training = data(cases.learnable, slice(None))
    validation = data(own, slice(None, None, 1 + count // 4000))
    schedule = Schedule(int(np.clip(count / 3, 300, 3000)), _BATCH, _LEARNING_RATE, _DECAY)
    settings = trainer.settings(schedule, validations=10)
    task = DataTask(net, training, validation, None, _loss, "step", settings)
    checksum = hashlib.sha256(training[0].numpy().tobytes() + training[1].numpy().tobytes())
    _, metrics = trainer.train(net, task, settings, stage, checksum.hexdigest()[:12], scored=2)

    with torch.no_grad():
        answers = net.eval()(x)[0]["members.answers"].view(count, FOLDS, outputs).numpy()
    unseen = learner.unseen + unit * answers[own]
    error = float(cases.weights @ np.square(wanted - unseen).sum(1))
    if not error < learner.error:
        return learner
    weights = {n: w.double().numpy() for n, w in net.state_dict().items() if "members" in n}
    weights["members.weights.2"] *= unit[:, None]
    weights["members.biases.2"] *= unit
    return Learner(unseen, error, learner.weights | weights, learner.lines, hidden, metrics)


def _loss(answers: Tensor, target: Tensor) -> Tensor:
    wanted, weights = target[:, :-FOLDS], target[:, -FOLDS:]
    errors = (answers - wanted).unflatten(1, (FOLDS, -1))
    return (errors.square().mean(2) * weights).mean()

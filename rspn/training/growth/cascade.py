"""Knowledge-based cascade-correlation: recruit one frozen node at a time."""

import itertools
import logging
import math
from typing import NamedTuple

import torch
from torch import Tensor

from rspn.errors import InputError
from rspn.graph import Edge, Node, Vector
from rspn.graph.wiring import Feeds
from rspn.network import Network
from rspn.nodes import Dense, Reshape
from rspn.runs import snapshot
from rspn.runs.seeding import reseed, seeded
from rspn.training.callback import Validation, asks_to_stop
from rspn.training.checkpoint import Checkpoint
from rspn.training.distributed.shares import check_same_data
from rspn.training.evaluation import Verdict, validation_scores
from rspn.training.growth.candidates import Candidates, pools_for
from rspn.training.growth.readout import Fit, Readout
from rspn.training.growth.rows import Basis, Rows
from rspn.training.growth.rprop import descend
from rspn.training.growth.surgery import become, dense_with, reading, rewired
from rspn.training.monitoring.monitor import Monitor
from rspn.training.progress import Progress
from rspn.training.settings import Settings
from rspn.training.task import Stream, Task

log = logging.getLogger(__name__)

MAX_FEATURES = 4096
DECAY = 0.03
"""A rival's penalty for its squared weights, over the count of cases. Without it, a unit gains
most by learning single cases by heart."""
LEAST_GAIN = 0.01
"""The share by which a larger network must lower the loss on held-out cases."""
LEAST_NOVELTY = 1e-3
"""Keeps a candidate that all but repeats the features from winning on rounding error."""


class Stage(NamedTuple):
    """A network whose output layer is fitted. `penalty` is that layer's, as in a `Fit`."""

    net: Network
    kinds: tuple[str, ...]
    penalty: int
    basis: Basis
    held_out: Basis | None
    verdict: Verdict
    risk: float
    """What stands for the validation loss when stages are compared."""

    def beats(self, other: "Stage", monitor: str) -> bool:
        margin = LEAST_GAIN * abs(other.risk) if other.held_out and math.isfinite(other.risk) else 0
        return self._rank(monitor, self.risk) > other._rank(monitor, other.risk - margin)

    def _rank(self, monitor: str, loss: float) -> tuple[float, bool, float]:
        return Verdict(self.verdict.scores | {"loss": loss}, exact=True).rank(monitor)


class Cascade:
    """Grows `net` in place, and leaves it at the size that did best on validation."""

    def __init__(
        self, net: Network, task: Task, settings: Settings, checkpoint: Checkpoint
    ) -> None:
        assert settings.grow
        self.net, self.task, self.settings, self.growth = net, task, settings, settings.grow
        self.checkpoint = checkpoint
        self.output = _output_layer(net)
        self.readout = Readout(self.output, net[self.output].activation, self.growth.epochs)
        with seeded(settings.seed, Stream.TRAINING):
            self.training = Rows(task, task.training_set())
        with seeded(settings.seed, Stream.VALIDATION):
            self.validation = Rows(task, task.validation()) if task.holds_out else None
        check_same_data(self.training.batches[0])
        self.pools = pools_for(net, self.growth, self.training)
        self.progress = Progress(soft={})

    def run(self, monitor: Monitor) -> Progress:
        """A step is one epoch of a set of rivals or of the output layer."""
        saved = self.checkpoint.read()
        stage, best = self._resumed(*saved) if saved else (self._first(),) * 2
        progress, watched = self.progress, self.settings.monitor
        while True:
            count, verdict = len(stage.kinds), stage.verdict
            monitor.scalars("validation", verdict.scores, count)
            monitor.advance(count)
            if stage is best or self.settings.meets_goal(verdict) or stage.beats(best, watched):
                best, progress.best_step = stage, progress.step
            progress.best, is_finite = best.verdict, best.verdict.rank(watched)[0] > -math.inf
            monitor.show_best(best.verdict.scores)
            told = Validation(stage.net, progress.step, verdict.scores, best is stage)
            is_stopped = asks_to_stop(self.settings.callback, told)
            reason = "the callback asked" if is_stopped else self._reason_to_stop(count, best)
            is_due = reason or (count and self.checkpoint.is_due())
            if is_finite and is_due and self.checkpoint.folder:
                self._save({"latest": stage} | ({} if best is stage else {"best": best}))
            if reason:
                break
            reseed(self.settings.seed, Stream.WEIGHTS, 0, count)
            stage = self._grown(stage)
        if not is_finite:
            raise InputError("Growth failed: the validation loss was never finite.")
        log.info("Stopped at %d recruits: %s. Kept %d.", count, reason, len(best.kinds))
        become(self.net, best.net)
        runs = best.kinds.count("run")
        progress.counts |= {"hidden_units": len(best.kinds) - runs, "recruited_runs": runs}
        return progress

    def _first(self) -> Stage:
        body = self._body(self.net, {}, self.net.wiring.edges_into(self.output))
        return self._fitted(body, (), None)

    def _save(self, stages: dict[str, Stage]) -> None:
        self.progress.cascade = {
            name: (snapshot.describe(stage.net), stage.kinds, stage.penalty)
            for name, stage in stages.items()
        }
        tensors = {name: snapshot.tensors_of(stage.net) for name, stage in stages.items()}
        self.checkpoint.write(self.progress, tensors)

    def _resumed(
        self, progress: Progress, tensors: dict[str, snapshot.Tensors]
    ) -> tuple[Stage, Stage]:
        """The latest stage and the best, scored afresh."""
        self.progress = progress
        log.info("Resuming from step %d.", self.progress.step)
        stages = []
        for name, (description, kinds, *penalty) in self.progress.cascade.items():
            net = snapshot.restore(description, tensors[name], self.net.engine).to(self.net.device)
            body = self._body(net, {}, net.wiring.edges_into(self.output))
            stages.append(
                self._stage(net, tuple(kinds), max(penalty, default=0), *self._bases(body))
            )
        return stages[0], stages[-1]

    def _reason_to_stop(self, count: int, best: Stage) -> str | None:
        if self.settings.meets_goal(best.verdict):
            return "the goal was met"
        if count - len(best.kinds) >= self.growth.patience:
            return "validation stopped improving"
        return "no more are allowed" if count >= self.growth.recruits else None

    def _grown(self, stage: Stage) -> Stage:
        """Install each pool's winner on trial, and keep the one that helps validation most."""
        edges, trials = stage.net.wiring.edges_into(self.output), []
        for pool in self.pools:
            name = _unused_name(pool.kind, stage.net)
            recruit = pool.recruit(stage.basis, self._winner(pool, stage), edges)
            body = self._body(stage.net, {name: recruit}, [*edges, Edge(name)])
            trials.append(self._fitted(body, (*stage.kinds, pool.kind), stage))
            if self.settings.meets_goal(trials[-1].verdict):
                return trials[-1]
        return min(trials, key=lambda trial: trial.risk)

    def _winner(self, pool: Candidates, stage: Stage) -> Tensor:
        """The rival whose news, the part that the features lack, correlates most with the error."""
        basis = stage.basis
        residual = self.readout.residual(basis.rows, stage.net[self.output].linear(basis.features))
        residual = residual / residual.norm().clamp_min(1e-30)
        decay = DECAY / basis.rows.total if stage.held_out else 0

        def cost(weights: Tensor) -> Tensor:
            responses = pool.responses(basis, weights)
            news = responses.flatten(1)
            news = news - basis.columns @ basis.coordinates(news)
            covariance = (residual.T @ news).square().sum(0)
            fit = covariance / (news.square().sum(0) + LEAST_NOVELTY * len(news))
            fit = fit.view(responses.shape[1:]).sum(1).nan_to_num(0)
            return decay * pool.squared_sizes(basis, weights) - fit

        tries = self.growth.tries
        start = pool.start(basis, pool.sift * tries)
        if pool.sift > 1:
            with torch.no_grad():
                costs = torch.cat([cost(part) for part in start.split(4 * tries)])
            start = start[costs.argsort(stable=True)[: math.ceil(tries / 4)]]
        epochs = list(descend(start, cost, self.growth.epochs, pool.first_step))
        self.progress.step += len(epochs)
        weights, costs = min(epochs, key=lambda epoch: float(epoch[1].min()))
        return weights[costs.argmin()]

    def _body(
        self, net: Network, added: dict[str, tuple[Node, Feeds]], edges: list[Edge]
    ) -> Network:
        """`net` and `added`, with an output that only joins `edges`."""
        signals = net.wiring.signals | {name: node.output for name, (node, _) in added.items()}
        join = Reshape()
        join.setup(Vector(sum(signals[edge.source].size for edge in edges)))
        return rewired(net, added | {self.output: (join, reading(edges))})

    def _bases(self, body: Network) -> tuple[Basis, Basis | None]:
        basis, held_out = Basis(self.training, self.training.through(body)), self.validation
        return basis, basis.on(held_out, held_out.through(body)) if held_out else None

    def _fitted(self, body: Network, kinds: tuple[str, ...], before: Stage | None) -> Stage:
        """Train the output layer, going on from the stage `before` or else from zeros."""
        basis, held_out = self._bases(body)
        size, counted = self.net[self.output].output.size, self.readout.epochs_run
        start = Fit(basis.columns.new_zeros(basis.columns.shape[1], size), 0)
        if before:
            sums = before.net[self.output].linear(before.basis.features).detach()
            start = Fit(basis.coordinates(sums), before.penalty)
        weights, penalty = self.readout.fitted(basis, held_out, start)
        self.progress.step += self.readout.epochs_run - counted
        layer = dense_with(basis.on_features(weights), self.readout.activation)
        net = rewired(body, {self.output: (layer, body.wiring.feeds[self.output])})
        return self._stage(net, kinds, penalty, basis, held_out)

    def _stage(
        self,
        net: Network,
        kinds: tuple[str, ...],
        penalty: int,
        basis: Basis,
        held_out: Basis | None,
    ) -> Stage:
        with seeded(self.settings.seed, Stream.VALIDATION):
            verdict = Verdict(validation_scores(net, self.task), exact=True)
        risk = verdict.scores["loss"]
        if held_out:
            risk = self.readout.risk(
                basis, held_out, lambda seen: net[self.output].linear(seen.features)
            )
        return Stage(net, kinds, penalty, basis, held_out, verdict, risk)


def _output_layer(net: Network) -> str:
    wiring = net.wiring
    name, *others = wiring.outputs
    is_read = any(e.origin == name for node in wiring.feeds for e in wiring.edges_into(node))
    if others or is_read or name not in wiring.feeds or type(net[name]) is not Dense:
        raise InputError(
            "Growth needs a network whose only output is a Dense node that no node reads; "
            f"this one's outputs are {list(wiring.outputs)}."
        )
    if (count := net[name].linear.in_features) > MAX_FEATURES:
        raise InputError(f"Growth lets {name!r} read {MAX_FEATURES} numbers; it reads {count}.")
    return name


def _unused_name(kind: str, net: Network) -> str:
    names = (f"{kind}{number}" for number in itertools.count(1))
    return next(n for n in names if n not in net.wiring.feeds and n not in net.wiring.inputs)

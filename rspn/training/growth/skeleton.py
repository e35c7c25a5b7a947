"""Skeletonisation: zero the weights that matter least, for as long as the score holds."""

import itertools
import logging
import math
from collections.abc import Iterator

import torch
from torch import Tensor

from rspn.errors import InputError
from rspn.network import Network
from rspn.nodes.activations import ACTIVATIONS
from rspn.runs.seeding import reseed, seeded
from rspn.runs.snapshot import assign, tensors_of
from rspn.training.checkpoint import Checkpoint, checksum
from rspn.training.data.graph_task import WATCHED_BATCHES
from rspn.training.evaluation import Verdict, checked_loss, evaluate, merit, validation_scores
from rspn.training.growth.units import layers_of
from rspn.training.modules import count_work, work_counted
from rspn.training.monitoring.monitor import Monitor
from rspn.training.optimiser import Optimiser
from rspn.training.optimiser.choice import is_built_in
from rspn.training.progress import Progress
from rspn.training.settings import Settings
from rspn.training.task import Batch, Stream, Task

log = logging.getLogger(__name__)

FIRST_SHARE, LEAST_SHARE = 0.25, 0.02
"""Of the remaining weights, the share that a cut takes. It halves whenever a cut fails."""
PROBES = 16
_SEARCH = ("alive", "needed", "relevance")


class Skeleton:
    """Prunes a trained `net` in place. Biases and frozen weights stay."""

    def __init__(
        self, net: Network, task: Task, settings: Settings, checkpoint: Checkpoint
    ) -> None:
        assert settings.prune
        self.net, self.task, self.settings, self.pruning = net, task, settings, settings.prune
        self.checkpoint = checkpoint
        rule = settings.optimiser if is_built_in(settings.optimiser) else "adamw"
        self.optimiser = Optimiser(net, settings.clip, settings.weight_decay, rule)
        self.weights: list[Tensor] = [w for w in self.optimiser.weights.values() if w.ndim > 1]
        self.batches = self._batches(0)

    def run(self, monitor: Monitor, progress: Progress) -> None:
        """Brings `progress` up to date with the pruned network's score and size."""
        settings = self.settings
        reseed(settings.seed, Stream.TRAINING, 0, 0)
        self.watched = list(itertools.islice(self.batches, WATCHED_BATCHES))
        self.weights = self._reached()
        floors = self._floors()
        self._cut(floors, monitor)
        before = tensors_of(self.net)
        _fold_constants(self.net)
        if not self._holds(floors):  # by rounding, or through tied weights
            assign(self.net, before)
        self.optimiser.drop_gradients()
        alive = self._flat() != 0
        log.info("Pruning kept %d of %d weights.", alive.sum(), len(alive))
        progress.best = progress.best and progress.best._replace(scores=self._verdict().scores)
        progress.counts |= {"weights_before_pruning": len(alive), "weights_kept": int(alive.sum())}

    def _cut(self, floors: tuple[float, float], monitor: Monitor) -> None:
        """Each trial is seeded by the batches drawn before it, so a checkpoint can follow any."""
        # A run that was given more steps has other weights to prune, and starts again.
        start = {"trained": checksum(tensors_of(self.net)), "floors": floors}
        self.checkpoint.setup = self.checkpoint.setup | start
        if saved := self.checkpoint.read(loose=start):
            assign(self.net, saved[1]["current"])
            alive, needed, relevance = (saved[1]["search"][n].to(self.net.device) for n in _SEARCH)
            share, failures, drawn = saved[0].pruning
            count_work(self.net, saved[0].work_counted)
            self.batches, self.drawn = self._batches(drawn), drawn
            log.info("Resuming from %d weights.", alive.sum())
        else:
            alive, relevance = self._flat() != 0, self._relevance()
            needed, share, failures = torch.zeros_like(alive), FIRST_SHARE, 0
        while True:
            free = int((alive & ~needed).sum()) if failures < self.pruning.patience else 0
            if not free or self.checkpoint.is_due():
                search = dict(zip(_SEARCH, (alive, needed, relevance), strict=True))
                standing = Progress({}, pruning=[share, failures, self.drawn])
                standing.work_counted = work_counted(self.net)
                self.checkpoint.write(standing, {"current": tensors_of(self.net), "search": search})
            if not free:
                return
            reseed(self.settings.seed, Stream.TRAINING, 0, self.drawn)
            relevance = relevance.masked_fill(needed | ~alive, math.inf)
            cut = relevance.argsort(stable=True)[: math.ceil(share * free)]
            before, left = tensors_of(self.net), alive.index_fill(0, cut, False)
            if self._recovers(left, floors):
                alive, failures, relevance = left, 0, self._relevance()
                scores = self._verdict().scores
                monitor.scalars("pruning", scores, int((~alive).sum()))
                monitor.show_best({"weights": int(alive.sum())} | scores)
                continue
            assign(self.net, before)
            if len(cut) == 1 or share == LEAST_SHARE:
                needed[cut], failures = True, failures + 1
            share = max(share / 2, LEAST_SHARE)

    def _batches(self, start: int) -> Iterator[Batch]:
        batches = self.task.batches(self.settings.batch_size, self.settings.seed, start)
        for drawn, batch in enumerate(batches, start + 1):
            self.drawn = drawn
            yield batch

    def _floors(self) -> tuple[float, float]:
        """The least merit to accept on validation and on training cases.

        Hundreds of trials can fit a small validation set by luck, hence the second.
        """
        settings, verdict = self.settings, self._verdict()
        starts = self._merit(verdict.scores), self._training_merit()
        held_out, training = (s - self.pruning.tolerance * abs(s) for s in starts)
        if settings.goal is not None and settings.meets_goal(verdict):
            held_out = merit(settings.monitor, settings.goal)
        return held_out, min(held_out, training)

    def _flat(self) -> Tensor:
        return torch.cat([weight.detach().flatten() for weight in self.weights])

    def _reached(self) -> list[Tensor]:
        """Without a gradient, a weight's relevance is unknown rather than nil."""
        slopes = self._probe() if self.weights else ()
        reached = [w for w, slope in zip(self.weights, slopes, strict=True) if slope is not None]
        if not reached:
            raise InputError("There is nothing to prune: no gradient reaches a weight matrix.")
        return reached

    def _relevance(self) -> Tensor:
        """Σ over cases of (w ∂loss/∂w)²: how far each case would move if the weight were 0."""
        squares = torch.zeros_like(self._flat())
        for _ in range(PROBES):
            pairs = zip(self.weights, self._probe(), strict=True)
            moves = [torch.zeros_like(w) if s is None else w.detach() * s for w, s in pairs]
            squares += torch.cat([move.flatten() for move in moves]).square()
        return squares.nan_to_num(torch.finfo(squares.dtype).max)

    def _probe(self) -> tuple[Tensor, ...]:
        """A gradient with a random sign on each case; at a minimum the plain sum would cancel."""
        batch = next(self.batches)
        outputs = batch.through(self.net.train())
        signs = torch.randint(2, (batch.cases,)) * 2 - 1
        for values in outputs.values():
            if isinstance(values, Tensor) and values.requires_grad:
                values.register_hook(lambda g: (g.transpose(0, -1) * signs.to(g)).transpose(0, -1))
        loss = checked_loss(self.task, outputs, batch)
        if not loss.requires_grad:
            raise InputError("There is nothing to prune: no gradient leads from the loss.")
        return torch.autograd.grad(loss, self.weights, allow_unused=True)

    def _recovers(self, alive: Tensor, floors: tuple[float, float]) -> bool:
        """Zero the other weights, then retrain until the score is back."""
        parts = alive.split([weight.numel() for weight in self.weights])
        gone = [~part.view_as(weight) for part, weight in zip(parts, self.weights, strict=True)]
        self.optimiser.reset()
        for step in range(self.pruning.steps + 1):
            if step:
                batch = next(self.batches)
                loss = checked_loss(self.task, batch.through(self.net.train()), batch)
                self.optimiser.drop_gradients()
                loss.backward()
                self.optimiser.update(self.settings.learning_rate)
            for weight, mask in zip(self.weights, gone, strict=True):
                weight.detach().masked_fill_(mask, 0)
            is_due = step % self.settings.validate_every == 0 or step == self.pruning.steps
            if is_due and self._holds(floors):
                return True
        return False

    def _holds(self, floors: tuple[float, float]) -> bool:
        held_out, training = floors
        return (
            self._merit(self._verdict().scores) >= held_out and self._training_merit() >= training
        )

    def _merit(self, scores: dict[str, float]) -> float:
        return Verdict(scores, exact=True).rank(self.settings.monitor)[0]

    def _training_merit(self) -> float:
        """Always 0, which sets no limit, if training cases have no such score of their own."""
        scores = evaluate(self.net, self.task, self.watched) if self.task.holds_out else {}
        return self._merit(scores) if self.settings.monitor in scores else 0.0

    def _verdict(self) -> Verdict:
        with seeded(self.settings.seed, Stream.VALIDATION):
            return Verdict(validation_scores(self.net, self.task), exact=True)


@torch.no_grad()
def _fold_constants(net: Network) -> None:
    """A neuron that reads nothing is a constant, so its readers' biases can do its work."""
    constants: dict[str, Tensor] = {}
    for layer in layers_of(net):
        weight, bias = layer.linear.weight, layer.linear.bias
        if bias is None or not (weight.requires_grad and bias.requires_grad):
            continue
        for column, name in enumerate(layer.reads):
            if name in constants:
                bias.add_(constants[name] * weight[:, column])
                weight[:, column] = 0
        if "softmax" not in layer.activation:
            neurons = zip(layer.names, ACTIVATIONS[layer.activation](bias), weight, strict=True)
            constants |= {name: value for name, value, row in neurons if not row.any()}

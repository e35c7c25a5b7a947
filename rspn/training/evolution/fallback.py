"""The training loop that turns to evolution where gradients do not help."""

import itertools
import logging
import math
from collections.abc import Iterator

import numpy as np
import torch

from rspn.errors import InputError, NoGradient
from rspn.network import Network
from rspn.runs.seeding import reseed, seeded
from rspn.training.bptt import Bptt
from rspn.training.checkpoint import Checkpoint
from rspn.training.data.batches import Batches
from rspn.training.evaluation import evaluate
from rspn.training.evolution.discrete import declared
from rspn.training.evolution.evolver import Evolver, search_for
from rspn.training.evolution.genome import Genome, put_values, values_of
from rspn.training.evolution.policy import Policy
from rspn.training.evolution.reach import unreached
from rspn.training.evolution.structure import Structure
from rspn.training.monitoring.monitor import Monitor
from rspn.training.progress import Phase
from rspn.training.settings import Settings
from rspn.training.task import Batch, Stream, Task

log = logging.getLogger(__name__)

BLOW_UP = 100
"""A validation loss this many times the untrained one has diverged, though it is finite."""
LARGEST_FALLBACK = 2000
"""With more weights than this, evolution costs much time and finds nothing that BPTT missed."""
PROBE_BATCHES = 8
PASSES_A_STEP, STEP_OVERHEAD = 3, 500_000
"""A gradient step costs about three forward passes, and this many uses of a weight besides.
Evolution is charged at that rate, so `steps` is one budget for both methods."""


class Fallback(Bptt):
    """BPTT in which a round may be evolution's. A Policy decides after each validation."""

    def __init__(
        self, net: Network, task: Task, settings: Settings, checkpoint: Checkpoint
    ) -> None:
        self.structure, self.unreached = None, []
        with seeded(settings.seed, Stream.EVOLUTION):  # before a checkpoint changes the weights
            first = next(task.batches(settings.batch_size, settings.seed, 0))
            if settings.edge_cost is not None:
                self.structure = Structure(net, first, settings.edge_cost)
            elif settings.method == "auto" and task.differentiable:
                self.unreached = unreached(net, task, first)
        super().__init__(net, task, settings, checkpoint)
        self.unreached = [name for name in self.unreached if name in self.optimiser.weights]
        tables, attributes = declared(net)
        self.discrete = [*tables, *attributes]
        if not (self.optimiser.weights or self.discrete):
            raise InputError("The network has no weights to train.")
        work = first.cases * first.steps * sum(value.numel() for value in values_of(net).values())
        self.evaluations_a_step = PASSES_A_STEP + STEP_OVERHEAD // work
        genes = sum(weight.numel() for weight in self.optimiser.weights.values())
        self.policy = Policy(settings, self.progress, genes <= LARGEST_FALLBACK, self._overfits)
        self.evolver: Evolver | None = None

    def _train_round(self, batches: Batches, monitor: Monitor) -> None:
        progress = self.progress
        is_evolutions_turn = progress.attempt_step // self.settings.validate_every % 2 == 0
        if progress.phase.evolving or ((self.unreached or self.discrete) and is_evolutions_turn):
            self._evolve(batches, monitor)
            return
        first = progress.step
        try:
            super()._train_round(batches, monitor)
        except NoGradient:
            if progress.step > first or progress.attempt_step > self.settings.validate_every:
                raise  # it had one before, so the loss is at fault
            progress.extra_batches += 1
            self._switch(monitor, self.policy.evolve_alone("no gradient leads from the loss"))
            self._evolve(batches, monitor)

    def _evolve(self, batches: Iterator[Batch], monitor: Monitor) -> None:
        settings, progress, phase = self.settings, self.progress, self.progress.phase
        reseed(settings.seed, Stream.TRAINING, progress.step)
        self._harden(1.0 if settings.harden else 0.0)
        self.evolver = self.evolver or self._evolver()
        steps, size = min(settings.validate_every, self._steps_left()), self.evolver.search.size
        phase.allowance += steps * min(self.evaluations_a_step, size)
        generations = math.ceil(phase.allowance / size)
        phase.allowance -= generations * size
        for losses in self.evolver.run(self._next(batches) for _ in range(generations)):
            progress.evaluations += size
            progress.members_differed |= bool(np.ptp(losses))
            scores = {"best_loss": losses.min(), "median_loss": np.median(losses)}
            monitor.scalars("evolution", scores, progress.evaluations)
        progress.step += steps
        progress.evolution_steps += steps
        progress.extra_batches += generations - steps
        monitor.advance(progress.attempt_step)

    def _evolver(self) -> Evolver:
        """The search that a checkpoint holds, or a new one around the net's present values."""
        phase, settings = self.progress.phase, self.settings
        weights = self.optimiser.weights if phase.evolving else self.unreached
        genome = Genome(self.net, weights, self.structure)
        if "search" not in self.kept:
            self.kept["search"] = {"start": torch.from_numpy(genome.encode(values_of(self.net)))}
            phase.seed = int(np.random.randint(2**31))
        record = self.kept["search"]
        search = search_for(genome, record["start"].numpy(), settings, phase)
        return Evolver(self.net, self.task, genome, record, search)

    def _scores(self) -> dict[str, float]:
        scores = super()._scores()
        if self.structure:
            scores["loss"] += self.structure.cost(values_of(self.net))
        return scores

    def _validate(self, monitor: Monitor) -> dict[str, float]:
        is_first = self.progress.attempt_best is None
        scores = super()._validate(monitor)
        if self._goal_met():
            return scores
        phase = self.progress.phase
        if is_first:
            phase.first_loss = scores["loss"]
            self._begin(monitor)
        elif not phase.evolving and scores["loss"] > BLOW_UP * phase.first_loss > 0:
            self._go_back(f"the validation loss rose to {scores['loss']:.4g}")
        if message := self.policy.review(scores):
            self._switch(monitor, message)
        return scores

    def _overfits(self) -> bool:
        """Evolution lowers the training loss too, so it is no cure for this."""
        settings, best = self.settings, self.progress.attempt_best
        if not (self.task.holds_out and best):
            return False
        with seeded(settings.seed, Stream.EVOLUTION):
            batches = self.task.batches(settings.batch_size, settings.seed, 0)
            scores = evaluate(self.net, self.task, itertools.islice(batches, PROBE_BATCHES))
        return self.team.leaders(0 <= scores["loss"] < best.scores["loss"] / 2)

    def _begin(self, monitor: Monitor) -> None:
        if self.settings.method == "evolution" or self.structure:
            self._switch(monitor, self.policy.evolve_alone("the settings ask for it"))
        elif not self.task.differentiable or len(self.unreached) == len(self.optimiser.weights):
            self._switch(monitor, self.policy.evolve_alone("no gradient reaches any weight"))
        elif names := ", ".join([*self.unreached, *self.discrete]):
            self._tell(monitor, f"No gradient reaches {names}. Every other round evolves them.")

    def _switch(self, monitor: Monitor, message: str) -> None:
        """Whatever comes next starts from this attempt's best."""
        put_values(self.net, self.kept["attempt"])
        self.optimiser.reset()
        self._drop_search()
        self._tell(monitor, message)

    def _tell(self, monitor: Monitor, message: str) -> None:
        step, evolving = self.progress.step, self.progress.phase.evolving
        log.info("Step %d: %s", step, message)
        monitor.text("fallback", message, step)
        monitor.scalars("fallback", {"evolving": float(evolving)}, step)

    def _drop_search(self) -> None:
        self.evolver = None
        self.kept.pop("search", None)

    def _reason_to_stop(self) -> str | None:
        phase = self.progress.phase
        if phase.evolving and not (self._goal_met() or self.is_stopped):
            if phase.is_exhausted:
                return "evolution stopped improving"
            return "the steps ran out" if self._steps_left() <= 0 else None
        return super()._reason_to_stop()

    def _forget_attempt(self) -> None:
        super()._forget_attempt()
        self.progress.phase = Phase()
        self._drop_search()

    def _is_flat(self) -> bool:
        progress = self.progress
        return progress.evolution_steps == progress.step > 0 and not progress.members_differed

    def _checkpoint_if_due(self) -> None:
        if not self._is_flat():  # or a run that is refused would leave a folder behind
            super()._checkpoint_if_due()

    def _check_learned(self) -> None:
        super()._check_learned()
        if self._is_flat():
            self._harden(0.0)  # the net is left as it was given
            raise InputError(
                "No gradient helps, and evolution got the same loss from every member, so nothing "
                "can learn. Check that the loss depends on the network's outputs."
            )

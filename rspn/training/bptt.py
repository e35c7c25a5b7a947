"""The training loop: rounds of gradient steps, each ended by a validation."""

import itertools
import logging
import math
from collections.abc import Iterator
from typing import Any

import torch

from rspn.engine.backward import pull_back
from rspn.errors import InputError, NoGradient
from rspn.network import Network
from rspn.nodes import Memory
from rspn.runs.seeding import reseed, seeded
from rspn.runs.snapshot import Tensors
from rspn.training.callback import Validation, asks_to_stop
from rspn.training.checkpoint import Checkpoint
from rspn.training.data.batches import Batches
from rspn.training.distributed.shares import Share, follow_leader, plan_shares
from rspn.training.distributed.team import current_team
from rspn.training.evaluation import Verdict, checked_loss, validation_scores
from rspn.training.evolution.genome import put_values, values_of
from rspn.training.fused import fused_updates
from rspn.training.live import Live
from rspn.training.modules import count_work, redraw_weights, work_counted
from rspn.training.monitoring.monitor import Monitor
from rspn.training.optimiser.choice import optimiser_and_schedule
from rspn.training.progress import Progress
from rspn.training.settings import Settings
from rspn.training.task import Batch, Stream, Task
from rspn.training.truncation import Truncation, run_from

log = logging.getLogger(__name__)

FAILURES_TO_DIVERGE = 3
MAX_DIVERGENCES = 8


class Bptt:
    """Trains `net` in place, and leaves it with the weights that did best on validation.

    Every round reseeds the random generators from the seed and the step, so a checkpoint needs no
    generator's state.
    """

    def __init__(
        self, net: Network, task: Task, settings: Settings, checkpoint: Checkpoint
    ) -> None:
        self.net, self.task, self.settings, self.checkpoint = net, task, settings, checkpoint
        self.team = current_team()
        self.sharing = plan_shares(self.team, net, task, settings)
        self.optimiser, self.schedule = optimiser_and_schedule(net, settings)
        nodes = [name for name, _ in net.named_children()]
        if settings.settle and not set(settings.settle) < set(nodes):
            raise InputError(f"trainer.settle should name some of {nodes}.")
        memories = {name: m for name, m in net.named_modules() if _learns_to_act(m)}
        soft = {name: float(m.hardness) for name, m in memories.items() if not m.exact}
        self.progress = Progress(soft)
        self.kept: dict[str, Tensors] = {}
        if saved := checkpoint.read():
            self.progress, self.kept = saved
            put_values(net, self.kept.pop("current"))
            self.optimiser.load(self.kept.pop("optimiser", {}))
            self.schedule.load(self.kept.pop("schedule", {}))
            log.info("Resuming from step %d.", self.progress.step)
        self.truncation: Truncation | None = None
        if settings.truncate:
            self.truncation = Truncation(net, task, settings, self.progress)
            self.truncation.load(self.kept.pop("carried", {}))
        self.fused = fused_updates(net, task, self.optimiser, settings)
        self.is_stopped = False
        """By the callback."""
        self.soft = {memories[name]: hardness for name, hardness in self.progress.soft.items()}

    def run(self, monitor: Monitor) -> Progress:
        settings, progress = self.settings, self.progress
        counted = max(work_counted(self.net), progress.work_counted)
        if progress.best and self._task_has_changed(progress.best):
            log.warning("The data or the loss has changed. Going on from the best weights.")
            put_values(self.net, self.kept["best"])
            progress.best = None
            self._forget_attempt()
        count_work(self.net, counted)
        drawn = progress.step + progress.extra_batches
        batches = Batches(self.task, settings.batch_size, settings.seed, drawn)
        while True:
            if progress.attempt_best is None:
                self._validate(monitor)
            self._checkpoint_if_due()
            reason = self._reason_to_stop()
            if reason is None:
                self._train_round(batches, monitor)
                self.schedule.hear(self._validate(monitor))
            elif self._goal_met() or self.is_stopped or progress.attempt >= settings.restarts:
                break
            else:
                log.info("Starting again from new weights at step %d: %s.", progress.step, reason)
                self._restart()
        put_values(self.net, self.kept["best"])
        self.optimiser.drop_gradients()
        self._check_learned()
        log.info("Stopped at step %d: %s. Kept step %d.", progress.step, reason, progress.best_step)
        if progress.skipped:
            log.warning("%d steps were skipped as not finite.", progress.skipped)
        return progress

    def _task_has_changed(self, best: Verdict) -> bool:
        """If so, a checkpoint's scores cannot be set against new ones."""
        current = values_of(self.net)
        put_values(self.net, self.kept["best"])
        loss = self._scores()["loss"]
        put_values(self.net, current)
        return not math.isclose(loss, best.scores["loss"], rel_tol=1e-3)

    def _train_round(self, batches: Batches, monitor: Monitor) -> None:
        settings, progress = self.settings, self.progress
        reseed(settings.seed, Stream.TRAINING, progress.step)
        self.task.pace(progress.attempt_step)
        self.net.train()
        self._harden(settings.hardness_at(progress.attempt_step))
        count, losses = min(settings.validate_every, self._steps_left()), []
        last, planned = progress.step + count, self.schedule.rates(progress.attempt_step, count)
        at_once = self.fused.begin_round() if self.fused else 0
        while waiting := list(itertools.islice(planned, at_once or 1)):
            while waiting:
                share = 0.5**progress.divergences
                made = self._many_updates(batches, waiting, share) if at_once else []
                if len(made) < len(waiting):
                    made.append(self._update(batches, share * waiting[len(made)], not at_once))
                losses += [loss for loss in made if loss is not None]
                rate = share * waiting[len(made) - 1]
                del waiting[: len(made)]
                monitor.advance(progress.attempt_step)
        progress.in_driver = bool(self.fused and self.fused.is_in_use)
        monitor.scalars("gradient_norm", self.optimiser.node_norms(), last)
        if losses:
            mean = sum(losses) / len(losses)
            monitor.scalars("train", {"loss": mean, "learning_rate": rate}, last)

    def _many_updates(
        self, batches: Batches, rates: list[float], share: float
    ) -> list[float | None]:
        """The losses of as many as one call makes, up to the first that needs Python."""
        assert self.fused
        losses = self.fused.many(batches.number, rates, share)
        batches.skip(len(losses))
        self.progress.step += len(losses)
        if losses:
            self.progress.failures = 0
        return list(losses)

    def _update(self, batches: Batches, rate: float, may_fuse: bool) -> float | None:
        """One step on the next batch. Returns its loss, or None if it was skipped."""
        progress, pieces, fused = self.progress, self.truncation, self.fused
        self._harden(self.settings.hardness_at(progress.attempt_step))
        batch = pieces.next_piece(lambda: self._next(batches)) if pieces else self._next(batches)
        state = pieces.state if pieces else None
        loss = fused.one(batch, rate) if fused and may_fuse else None
        is_taken = loss is not None and fused is not None and fused.descends
        if not is_taken:
            loss = self._differentiate(batch, state) if loss is None else loss
            is_taken = math.isfinite(loss) and self.optimiser.update(
                rate, again=lambda: self._differentiate(batch, state)
            )
        progress.step += 1
        if not is_taken:
            self._recover()
            return None
        progress.failures = 0
        return loss

    def _next(self, batches: Iterator[Batch]) -> Batch:
        batch = next(batches, None)
        if batch is None:
            raise InputError(f"The task ran out of training batches at step {self.progress.step}.")
        return batch

    @torch.enable_grad()
    def _differentiate(self, batch: Batch, state: Any) -> float:
        """Set each weight's `.grad`, and return the loss. `state` is the one that a piece has."""
        if not self.task.differentiable:
            raise NoGradient("The task gives no gradient, so it needs trainer.method=auto.")
        settings = self.settings
        self.optimiser.drop_gradients()
        share = Share(self.team, batch, self.sharing)
        loss = self._replayed(share) if settings.replay_every else self._backward(share, state)
        loss = share.pool(self.optimiser.weights.values(), loss)
        if not self.optimiser.gradients():
            raise NoGradient("No gradient leads from the loss to a weight, so nothing can learn.")
        for name in settings.settle if settings.hardness_at(self.progress.attempt_step) else ():
            self.net.get_submodule(name).zero_grad()
        return loss

    def _backward(self, share: Share, state: Any) -> float:
        with share.drawing:
            if self.truncation:
                outputs, final = run_from(self.net, share.batch, share.own(state))
            else:
                outputs = self.task.outputs(self.net, share.batch)
        if self.truncation:
            self.truncation.state = share.joined(final)
        loss = checked_loss(self.task, share.joined(outputs), share.whole)
        if not loss.requires_grad:
            raise NoGradient("No gradient leads from the loss to an output.")
        pull_back([(loss, torch.ones_like(loss))])
        return loss.item()

    def _replayed(self, share: Share) -> float:
        batch = share.whole
        live = Live(self.net, share.batch.cases, batch.steps, self.settings.replay_every)
        with share.drawing:
            live.run(**share.batch.inputs, lengths=share.batch.lengths)
        loss = live.feedback(
            range(batch.steps),
            lambda own: checked_loss(self.task, share.joined(batch.beside(own)), batch),
        )
        with share.drawing:
            live.sweep()
        return loss

    def _recover(self) -> None:
        """Skip a step that is not finite. After several, go back and lower the rate."""
        progress = self.progress
        progress.skipped += 1
        progress.failures += 1
        if self.truncation:
            self.truncation.start_afresh()
        if progress.failures >= FAILURES_TO_DIVERGE:
            self._go_back("the loss or its gradient is not finite")

    def _go_back(self, cause: str) -> None:
        progress = self.progress
        if progress.divergences < MAX_DIVERGENCES:
            log.warning(
                "Step %d: %s. Going back to the best weights, at half the rate.",
                progress.step,
                cause,
            )
            progress.failures, progress.divergences = 0, progress.divergences + 1
            put_values(self.net, self.kept["attempt"])
            self.optimiser.reset()

    def _validate(self, monitor: Monitor) -> dict[str, float]:
        """Score the weights, show them to the callback, and return the scores."""
        progress, best = self.progress, self.progress.best
        progress.stale += 1
        scores = self._judge(monitor)
        if callback := self.settings.callback:
            names = self.net.state_dict().keys()
            told = Validation(self.net, progress.step, scores, progress.best is not best)
            self.is_stopped = asks_to_stop(callback, told)
            self.optimiser.follow(self.net)
            if self.net.state_dict().keys() != names:  # as by pruning: no kept weights would fit
                progress.best = progress.attempt_best = None
                scores = self._judge(monitor)
        self._harden(1.0)
        return scores

    def _judge(self, monitor: Monitor) -> dict[str, float]:
        """Score with soft and with exact memories, keep the weights if they are the best, and
        return the better scores."""
        progress, verdicts = self.progress, []
        follow_leader(self.team, self.net)
        hardness = self.settings.hardness_at(progress.attempt_step)
        may_be_soft = self.soft and hardness < 1 and not self.settings.settle
        for exact in (False, True) if may_be_soft else (True,):
            self._harden(1.0 if exact else hardness)
            verdict = Verdict(self._scores(), exact)
            verdicts.append(verdict)
            group = "validation" if exact else "validation_soft"
            monitor.scalars(group, verdict.scores, progress.step)
            if self._beats(verdict, progress.attempt_best):
                progress.attempt_best, progress.stale = verdict, 0
                self.kept["attempt"] = values_of(self.net)
            if self._beats(verdict, progress.best):
                progress.best, progress.best_step = verdict, progress.step
                self.kept["best"] = self.kept["attempt"]
                monitor.show_best(verdict.scores)
        better = max(verdicts, key=lambda verdict: verdict.rank(self.settings.monitor))
        self._harden(1.0 if better.exact else hardness)
        return better.scores

    def _scores(self) -> dict[str, float]:
        with seeded(self.settings.seed, Stream.VALIDATION):
            return self.team.leaders(validation_scores(self.net, self.task))

    def _beats(self, verdict: Verdict, other: Verdict | None) -> bool:
        rank = verdict.rank(self.settings.monitor)
        return other is None or rank > other.rank(self.settings.monitor)

    def _harden(self, hardness: float) -> None:
        for memory, first in self.soft.items():
            memory.hardness.fill_(max(hardness, first))

    def _steps_left(self) -> int:
        return self.settings.steps - self.progress.attempt_step

    def _goal_met(self) -> bool:
        settings, best = self.settings, self.progress.best
        return (
            best is not None and (best.exact or not settings.harden) and settings.meets_goal(best)
        )

    def _reason_to_stop(self) -> str | None:
        patience = self.settings.patience
        if self._goal_met():
            return "the goal was met"
        if self.is_stopped:
            return "the callback asked to stop"
        if self.progress.divergences >= MAX_DIVERGENCES:
            return "the loss kept diverging"
        if patience is not None and self.progress.stale >= patience:
            return "validation stopped improving"
        return "the steps ran out" if self._steps_left() <= 0 else None

    def _restart(self) -> None:
        progress = self.progress
        progress.attempt += 1
        progress.attempt_start = progress.step
        before = values_of(self.net)
        with seeded(self.settings.seed, Stream.WEIGHTS, progress.attempt):
            redraw_weights(self.net)
        put_values(self.net, {n: v for n, v in before.items() if n not in self.optimiser.weights})
        self.schedule.reset()
        self._forget_attempt()

    def _forget_attempt(self) -> None:
        self.progress.attempt_best = None
        self.progress.failures = self.progress.divergences = 0
        self.optimiser.reset()
        if self.truncation:
            self.truncation.start_afresh()

    def _checkpoint_if_due(self) -> None:
        """Only after whole rounds, so that a run given more steps ends like a longer one."""
        every = self.settings.validate_every
        is_last = self._reason_to_stop() is not None or self._steps_left() < every
        is_due = is_last or (self.progress.step > 0 and self.checkpoint.is_due())
        if self.checkpoint.folder and is_due and self.progress.attempt_step % every == 0:
            self.progress.work_counted = work_counted(self.net)
            groups = {
                "current": values_of(self.net),
                "optimiser": self.optimiser.saved(),
                "schedule": self.schedule.saved(),
                "carried": self.truncation.saved() if self.truncation else {},
            }
            self.checkpoint.write(self.progress, self.kept | groups)

    def _check_learned(self) -> None:
        progress = self.progress
        if (
            progress.skipped > (progress.step - progress.evolution_steps) / 2
            and progress.best_step == 0
        ):
            cause = f"the loss or its gradient was not finite in {progress.skipped} steps"
        elif progress.best is None or progress.best.rank(self.settings.monitor)[0] == -math.inf:
            cause = "the validation loss was never finite"
        else:
            return
        raise InputError(
            f"Training failed: {cause}. Check the data and the loss, or lower the learning rate."
        )


def _learns_to_act(module: Any) -> bool:
    """A frozen memory, as in a saved run, keeps the hardness that it was saved with."""
    return isinstance(module, Memory) and any(w.requires_grad for w in module.parameters())

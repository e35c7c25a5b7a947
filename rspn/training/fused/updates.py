"""What the trainer asks of the driver: many updates at once, one update, or one gradient."""

import itertools
import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from rspn.engine.job import Job
from rspn.engine.updates.cases import Cases, Store
from rspn.engine.weights import read, weight_slots
from rspn.errors import NotFusable
from rspn.network import Network
from rspn.training.data import DataTask
from rspn.training.data.sources import Indexed, shuffled_batches
from rspn.training.fused.choice import whole_kernel
from rspn.training.fused.packing import RowLoss, form_of, packed
from rspn.training.fused.update import Update
from rspn.training.optimiser.base import BaseOptimiser
from rspn.training.settings import Settings
from rspn.training.task import Batch

log = logging.getLogger(__name__)

LARGEST_COPY = 1 << 28
"""Numbers. Data in memory is copied for the driver up to this size, and past it batch by batch."""
MOST_STOPS = 10
"""Calls in a row that make no update, before Python makes the rest of the round's."""


class FusedUpdates:
    """Every method does nothing once something has turned out not to be traceable."""

    def __init__(
        self, net: Network, task: DataTask, optimiser: BaseOptimiser, settings: Settings
    ) -> None:
        self._net, self._task, self._optimiser, self._settings = net, task, optimiser, settings
        self._is_refused, self._stops = False, 0
        self._loss: RowLoss | None = None
        self._updates: dict[tuple[int, int], Update] = {}
        """By the samples and the steps that each has room for."""
        self._stored: tuple[Store, Batch] | None = None
        """All the training cases, and a batch of them."""
        self._version: list[int] | None = None
        self.descends = Update.can_descend(optimiser)
        """Whether the driver runs the optimiser too, or only finds the gradient."""

    @property
    def is_in_use(self) -> bool:
        return bool(self._updates)

    def begin_round(self) -> int:
        """Forget what has changed since the last. Returns how many updates `many` takes, if any."""
        if not self._is_current():
            self._loss, self._updates = None, {}
        settings, self._stops = self._settings, 0
        if self._is_refused:
            return 0
        with self._unless_refused():
            whole_kernel(self._net, self._job(settings.batch_size, 1))
            source = self._task.steady(self._task.training)
            # A user's own scheduler cannot step ahead: it may change what the loss reads.
            if not (self.descends and source) or callable(settings.scheduler):
                return 0
            if self._version != source.version():
                self._version, self._stored = source.version(), self._store(source)
            if self._stored:
                store, example = self._stored
                lengths = store.cases.lengths
                largest = math.ceil(len(lengths) / math.ceil(len(lengths) / settings.batch_size))
                self._on_store = self._update(example, store.cases, largest, int(lengths.max()))
                return self._on_store.most
        return 0

    def many(self, first_batch: int, rates: list[float], share: float) -> list[float]:
        """As `Update.play` at a `share` of each rate, on the task's batches from this number on."""
        if self._stored and self._stops < MOST_STOPS:
            store, size, seed = self._stored[0], self._settings.batch_size, self._settings.seed
            cases = shuffled_batches(len(store.cases.lengths), size, seed, first_batch, len(rates))
            rates = [share * rate for rate in rates]
            with self._unless_refused():
                return self._counted(self._on_store.play(store, *cases, rates))
        return []

    def one(self, batch: Batch, rate: float) -> float | None:
        """Set each `.grad`, and descend if it `descends`. Returns the loss, if it could."""
        if self._stops < MOST_STOPS and not self._is_current():
            self._stops = MOST_STOPS  # what changes within a round is not worth a trace each time
        with self._unless_refused():
            if not self._is_refused and self._stops < MOST_STOPS:
                cases = packed(batch, self._net)
                # The room depends on no earlier batch, so that a resumed run has the same.
                room = (1 << (size - 1).bit_length() for size in (batch.cases, batch.steps))
                update, chosen = self._update(batch, cases, *room), np.arange(batch.cases)
                losses = update.play(Store(cases), chosen, np.array([batch.cases]), [rate])
                return next(iter(self._counted(losses)), None)
        return None

    def _is_current(self) -> bool:
        made = [self._loss, *(update.backprop for update in self._updates.values())]
        return all(each.is_current() for each in made if each)

    def _counted(self, losses: list[float]) -> list[float]:
        self._stops = 0 if losses else self._stops + 1
        return losses

    def _update(self, example: Batch, like: Cases, batch: int, steps: int) -> Update:
        room = batch, steps
        if self._loss is None:
            named = read(weight_slots(self._net.circuit)).items()
            weights = dict({id(w): (name, w) for name, w in named}.values())  # tied ones only once
            self._loss = RowLoss(self._task, self._net, example, weights, needs_labels=True)
        if form_of(example) != self._loss.form:
            raise NotFusable("The batches' targets differ in form.")
        if room not in self._updates:
            job = self._job(*room)
            self._updates[room] = Update(self._net, self._optimiser, self._loss, like, job)
        return self._updates[room]

    def _store(self, source: Indexed) -> tuple[Store, Batch] | None:
        batches = iter(self._task.training_set())
        first = next(batches)
        numbers = sum(v.numel() for v in packed(first, self._net).inputs.values())
        numbers += sum(target.values.numel() for target in first.target.values())
        if numbers * len(source.rows) > LARGEST_COPY * first.cases:
            return None
        parts = []
        for batch in itertools.chain([first], batches):
            if form_of(batch) != form_of(first):
                raise NotFusable("The batches' targets differ in form.")
            parts.append(packed(batch, self._net))
        return Store(Cases.joined(parts)), first

    def _job(self, batch: int, steps: int) -> Job:
        return Job(batch, steps, self._net.dtype, self._net.device, None, steps, {})

    @contextmanager
    def _unless_refused(self) -> Iterator[None]:
        try:
            yield
        except NotFusable as refusal:
            log.info("Updates run one at a time, from Python. %s", refusal)
            self._is_refused, self._updates, self._stored = True, {}, None

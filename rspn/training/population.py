"""Training many small models at once, each with its own weights and its own data."""

import logging
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rspn.engine.circuit import Named
from rspn.engine.job import Job
from rspn.errors import InputError, NotFusable
from rspn.network import Network
from rspn.network.arguments import check_population
from rspn.runs.seeding import seeded
from rspn.training.config import defaults, plain
from rspn.training.data import DataTask, Loss
from rspn.training.data.sources import Indexed
from rspn.training.fused.members import FusedMembers, train_eagerly
from rspn.training.fused.packing import RowLoss, packed
from rspn.training.optimiser.rules import ELEMENTWISE_RULES
from rspn.training.optimiser.schedule import Rate, Schedule
from rspn.training.settings import Settings
from rspn.training.task import Batch, Stream

log = logging.getLogger(__name__)

SETTINGS = ("steps", "optimiser", "learning_rate", "final_rate", "warmup", "weight_decay", "clip")


class Population(NamedTuple):
    """Many trained copies of one network.

    Attributes:
        weights: [members, ...] by `state_dict` name, as `net(..., population=weights)` takes them.
        losses: [members]: each one's loss on its own case, and infinite if that was never finite.
    """

    weights: dict[str, Tensor]
    losses: Tensor


def train_population(
    net: Network,
    data: Any,
    *,
    weights: Collection[str] | Mapping[str, Tensor] | None = None,
    loss: Loss | None = None,
    per: str | None = None,
    seed: int = 0,
    **settings: Any,
) -> Population:
    """Train a copy of a network on each case of some data, all at once.

    Args:
        net: What `Graph.build` gives. It does not change.
        data: The cases in order, as for `train`. Each is one member's.
        weights: The names of those of which each member has its own, starting from the network's.
            None takes every parameter. A dict gives their first values instead, as [members, ...].
            Those that are buffers or frozen keep them.
        loss: As for `train`. It sees one member's rows at a time.
        per: As for `train`.
        seed: The same seed gives the same result.
        **settings: The trainer's `steps`, `optimiser` (adamw or sgd), `learning_rate`,
            `final_rate`, `warmup`, `weight_decay` and `clip`.

    Returns:
        Each member's weights at its lowest loss, and that loss.
    """
    if not isinstance(net, Network):
        raise InputError(f"Expected a network, such as Graph.build() gives; got {net!r}.")
    checked = _settings(settings, seed)
    task = DataTask(net, data, None, None, loss, per, checked)
    if not isinstance(task.training, Indexed):
        raise InputError("A population needs its cases in order: give tensors, lists or a Dataset.")
    first = _first_weights(net, weights, len(task.training.rows))
    blocks, done, was_training = _Blocks(net, task, checked), 0, net.training
    states = []
    try:
        with seeded(seed, Stream.TRAINING), torch.enable_grad():
            net.train()
            for batch in task.training_set():  # a few hundred members, which stay in the cache
                own = {name: values[done : done + batch.cases] for name, values in first.items()}
                states.append(blocks.train(batch, own))
                done += batch.cases
    finally:
        net.train(was_training)
    last = {name: torch.cat([state[name] for state in states]) for name in states[0]}
    if failed := int((last["least"] == torch.inf).sum()):
        log.warning("The loss was never finite for %d of %d members.", failed, done)
    best = first | {name: last[f"best/{name}"] for name in first if f"best/{name}" in last}
    return Population({name: values.contiguous() for name, values in best.items()}, last["least"])


class _Blocks:
    """Trains some members at a time: in the driver, until it turns out that it cannot."""

    def __init__(self, net: Network, task: DataTask, settings: Settings) -> None:
        self._net, self._task, self._settings = net, task, settings
        schedule = Schedule(settings, Rate(settings.learning_rate), None)
        self._rates = [*schedule.rates(0, settings.steps), 0.0]  # the last only scores
        self._is_refused = False
        self._loss: RowLoss | None = None
        self._fused: FusedMembers | None = None

    def train(self, batch: Batch, weights: Named) -> Named:
        known = self._net.state_dict(keep_vars=True)
        own = {n: w.clone().requires_grad_(known[n].requires_grad) for n, w in weights.items()}
        try:
            if not self._is_refused:
                return self._in_driver(batch, own)
        except NotFusable as refusal:
            log.info("The members are trained from Python. %s", refusal)
            self._is_refused = True
        return train_eagerly(self._net, self._task, batch, own, self._rates, self._settings)

    def _in_driver(self, batch: Batch, weights: Named) -> Named:
        net, cases = self._net, packed(batch, self._net)
        self._loss = self._loss or RowLoss(self._task, net, batch, {})
        room = self._fused and self._fused.job
        if not (self._fused and room and batch.cases <= room.batch and batch.steps <= room.steps):
            steps = max(batch.steps, 2 * room.steps if room else 0)
            holders = {
                n: w.detach().clone().requires_grad_(w.requires_grad) for n, w in weights.items()
            }
            job = Job(batch.cases, steps, net.dtype, net.device, None, steps, holders)
            self._fused = FusedMembers(net, self._loss, cases, job, self._settings)
        return self._fused.train(cases, weights, self._rates)


def _settings(given: dict[str, Any], seed: int) -> Settings:
    for name in given.keys() - SETTINGS:
        raise InputError(f"A population has no setting {name!r}; it has {', '.join(SETTINGS)}.")
    if given.get("optimiser", "adamw") not in ELEMENTWISE_RULES:
        raise InputError(f"A population's optimiser is one of {', '.join(ELEMENTWISE_RULES)}.")
    config = defaults()
    trainer = config["trainer"] | given
    return Settings.of(plain({"seed": seed, "resume": False, "trainer": trainer}))


def _first_weights(net: Network, given: Any, members: int) -> Named:
    known = net.state_dict(keep_vars=True)
    if given is None:
        given = [name for name, weight in net.named_parameters() if weight.requires_grad]
    given = [given] if isinstance(given, str) else given
    if unknown := [name for name in given if name not in known]:
        raise InputError(f"The network has no weight {unknown[0]!r}; it has {list(known)}.")
    if isinstance(given, Mapping):
        first = {n: torch.as_tensor(v).detach().to(known[n]) for n, v in given.items()}
    else:
        first = {n: known[n].detach().expand(members, *known[n].shape) for n in given}
    check_population(first, known, members)
    if not any(known[name].requires_grad for name in first):
        raise InputError(f"None of the weights {list(first)} can be trained.")
    return first

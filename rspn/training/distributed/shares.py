"""Data-parallel BPTT: each process runs some of a batch's cases through the network.

All then hold all the outputs and work out the one loss, so it need not be a mean over cases.
"""

import logging
import math
from collections.abc import Collection
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rspn.errors import InputError
from rspn.network import Network
from rspn.runs.seeding import RandomState, seeded
from rspn.training.distributed.draws import WholeDraws
from rspn.training.distributed.team import Team, current_team
from rspn.training.evolution.genome import put_values, values_of
from rspn.training.modules import graphs_in
from rspn.training.settings import Settings
from rspn.training.task import Batch, Outputs, Stream, Task

log = logging.getLogger(__name__)

PROBE_STEPS = 8
COMPARED = 4096
"""Numbers of each input that the processes compare, to see that they have the same data."""
_OTHER_DATA = (
    "The processes do not have the same data and loss. Give each of them all the cases, in one "
    "order: seed whatever makes them, and use no DistributedSampler."
)


class Plan(NamedTuple):
    divides: bool = False
    """Whether a share gives alone what it gives within its batch."""
    draws: bool = False
    """Whether the network draws random numbers."""


class Share:
    """One process's cases of a batch. Unless it `divides`, that is all of them."""

    def __init__(self, team: Team, whole: Batch, plan: Plan) -> None:
        self.team, self.whole = team, whole
        self.divides = plan.divides and whole.cases >= team.size
        self.rows = team.share(whole.cases) if self.divides else slice(None)
        self.batch = _cut(whole, self.rows) if self.divides else whole
        self.drawing: AbstractContextManager[Any] = nullcontext()
        """Run the network inside this."""
        if self.divides and plan.draws:
            self.drawing = WholeDraws(self.rows, whole.cases)

    def own(self, state: Any) -> Any:
        """This share's part of the whole batch's state."""
        return {n: v[self.rows] for n, v in state.items()} if self.divides and state else state

    def joined(self, outputs: Outputs) -> Outputs:
        """The whole batch's outputs, given this share's."""
        if not self.divides:
            return outputs
        team, joined = self.team, {}
        everyones = team.everyones_tensors(outputs)
        for name, own in outputs.items():
            parts = [theirs[name] for theirs in everyones]
            if len({p.shape[1:] for p in parts}) > 1 or sum(map(len, parts)) != self.whole.cases:
                raise InputError(_OTHER_DATA)
            parts[team.rank] = own.view_as(own)
            if own.requires_grad:  # so that in a mean, a weight in the loss itself counts once
                parts[team.rank].register_hook(lambda gradient: team.size * gradient)
            joined[name] = torch.cat([part.to(own.device) for part in parts])
        return joined

    def pool(self, weights: Collection[Tensor], loss: float) -> float:
        """Turn each `.grad` into the whole batch's, and return a loss that all agree on."""
        if self.team.size == 1 or not weights:
            return loss
        slopes = [(torch.zeros_like(w) if w.grad is None else w.grad).flatten() for w in weights]
        facts = slopes[0].new_tensor([loss, *(weight.grad is not None for weight in weights)])
        means = self.team.mean(torch.cat([*slopes, facts]))
        *pooled, facts = means.split([*map(len, slopes), len(facts)])
        agreed, *reached = facts.tolist()
        for weight, slope, is_reached in zip(weights, pooled, reached, strict=True):
            weight.grad = slope.view_as(weight).to(weight) if is_reached else None
        is_close = math.isclose(loss, agreed, rel_tol=1e-4, abs_tol=1e-5)
        if self.divides and math.isfinite(agreed) and not is_close:
            raise InputError(_OTHER_DATA)
        return agreed


def follow_leader(team: Team, net: Network) -> None:
    """Give `net` the leader's values, since a script may build each process's net unseeded."""
    if team.size > 1:
        put_values(net, team.leaders_tensors(values_of(net)))


def plan_shares(team: Team, net: Network, task: Task, settings: Settings) -> Plan:
    if team.size == 1:
        return Plan()
    with seeded(settings.seed, Stream.TRAINING):
        first = next(task.batches(settings.batch_size, settings.seed, 0))
    check_same_data(first)
    takes_gradients = task.differentiable and settings.method != "evolution"
    if not takes_gradients:
        return Plan()
    return _probed(team, net, first.start(PROBE_STEPS) if isinstance(net, Network) else first)


def check_same_data(batch: Batch) -> None:
    """Refuse processes that drew other inputs than their leader."""
    starts = {
        name: value.flatten()[:COMPARED].cpu().double()
        for name, value in batch.inputs.items()
        if isinstance(value, Tensor)
    }
    if not _alike(starts, current_team().leaders_tensors(starts)):
        raise InputError(_OTHER_DATA)


def _probed(team: Team, net: Network, probe: Batch) -> Plan:
    """Run the batch whole, and then this process's share of it, and compare."""
    share = Share(team, probe, Plan(divides=True, draws=True))
    given, engines = values_of(net), {graph: graph.engine for graph in graphs_in(net)}
    try:
        for graph in engines:
            graph.engine = "eager"
        with seeded(0), torch.no_grad():
            start = RandomState()
            whole, changes = _trial(net, probe, nullcontext())
            end, draws = RandomState(), not start.is_current()
            start.restore()
            put_values(net, given)
            own, own_changes = _trial(net, share.batch, share.drawing)
            is_same = (
                share.divides
                and end.is_current()
                and all(isinstance(whole[name], Tensor) for name in whole if "/" not in name)
                and _alike(own, share.own(whole))
                and _alike(own_changes, changes)
            )
    finally:
        for graph, engine in engines.items():
            graph.engine = engine
        put_values(net, given)
    if not (divides := all(team.everyones(is_same))) and team.leads:
        log.warning(
            "Every process runs the whole batch, so more of them are no faster. It has too few "
            "cases, or the network gives text, mixes cases or draws random numbers its own way."
        )
    return Plan(divides, draws)


def _trial(net: Network, batch: Batch, drawing: Any) -> tuple[Outputs, Outputs]:
    """The outputs and the state, and the network's buffers afterwards."""
    for weight in net.parameters():
        weight.add_(torch.randn_like(weight) / 20)  # a weight of 0 would hide a difference
    with drawing:
        if not isinstance(net, Network):
            return batch.through(net.train()), values_of(net)
        outputs, state = net.train()(**batch.inputs, lengths=batch.lengths)
    return outputs | {f"state/{name}": part for name, part in state.items()}, values_of(net)


def _alike(ours: Outputs, theirs: Outputs) -> bool:
    return ours.keys() == theirs.keys() and all(
        value.shape == theirs[name].shape and torch.allclose(value, theirs[name], 1e-3, 1e-5, True)
        for name, value in ours.items()
        if isinstance(value, Tensor)
    )


def _cut(batch: Batch, rows: slice) -> Batch:
    inputs = {name: value[rows] for name, value in batch.inputs.items()}
    return Batch(inputs, None, None if batch.lengths is None else batch.lengths[rows])

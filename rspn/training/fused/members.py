"""Updating the members of a population, each by its own loss: in the driver, or eagerly."""

import functools

import numpy as np
import torch
from torch import Tensor

from rspn.engine.backward import leaves_of, pull_back
from rspn.engine.circuit import Named
from rspn.engine.job import Job
from rspn.engine.noise import new_keys
from rspn.engine.updates.backprop import Backprop
from rspn.engine.updates.calls import KEYS, Calls, Room, each
from rspn.engine.updates.cases import Cases, Gathered, Store
from rspn.engine.updates.functions import trace_function
from rspn.engine.weights import read, swapped, weight_slots
from rspn.errors import InputError, NoGradient, NotFusable
from rspn.network import Network
from rspn.training.data import DataTask
from rspn.training.fused.choice import whole_kernel
from rspn.training.fused.packing import RowLoss
from rspn.training.optimiser.rules import RULES, clipped, stepped
from rspn.training.settings import Settings
from rspn.training.task import Batch

MOMENTS = ("mean", "square")


def first_state(weights: Named) -> Named:
    """For [members, ...] weights. `least` is the loss at the `best` weights so far, and `share`
    is the share of the rate that a member takes."""
    ones = next(iter(weights.values())).new_ones(len(next(iter(weights.values()))))
    state = {"count": 0 * ones, "least": torch.inf * ones, "share": ones}
    for name, weight in weights.items():
        state |= {f"{part}/{name}": weight.detach().clone() for part in ("weight", "best")}
        state |= {f"{part}/{name}": torch.zeros_like(weight) for part in MOMENTS}
    return state


def next_state(given: Named, settings: Settings) -> Named:
    """One member's state, from that and its `loss`, each `gradient/NAME` and the `rate`.

    If those are not finite, it goes back to its best weights, at half the rate.
    """
    names = [key.removeprefix("best/") for key in given if key.startswith("best/")]
    squares = [given[f"gradient/{name}"].square().sum() for name in names]
    norm, loss = functools.reduce(torch.add, squares).sqrt(), given["loss"]
    is_finite = (norm + loss.abs()) < torch.inf
    is_best = loss.abs().lt(torch.inf) & (loss < given["least"])
    state = {
        "count": (given["count"] + 1).where(is_finite, 0),
        "least": loss.where(is_best, given["least"]),
        "share": given["share"].where(is_finite, given["share"] / 2),
    }
    for name in names:
        weight, gradient = given[f"weight/{name}"], given[f"gradient/{name}"]
        moments = {part: given[f"{part}/{name}"] for part in MOMENTS}
        new, changes = stepped(
            RULES[settings.optimiser],
            weight,
            clipped(gradient, norm, settings.clip),
            moments | {"count": given["count"]},
            given["rate"] * given["share"],
            settings.weight_decay,
        )
        best = state[f"best/{name}"] = weight.where(is_best, given[f"best/{name}"])
        state[f"weight/{name}"] = new.where(is_finite, best)
        for part in MOMENTS:
            state[f"{part}/{name}"] = (moments | changes)[part].where(is_finite, 0)
    return state


def train_eagerly(
    net: Network,
    task: DataTask,
    batch: Batch,
    weights: Named,
    rates: list[float],
    settings: Settings,
) -> Named:
    """The last state of the members whose cases are `batch`."""
    state: Named = {}
    lengths = [batch.steps] * batch.cases if batch.lengths is None else batch.lengths.tolist()

    def by_member(named: Named) -> list[Named]:
        parts = (v.split(1 if len(v) == batch.cases else lengths) for v in named.values())
        return [dict(zip(named, own, strict=True)) for own in zip(*parts, strict=True)]

    for rate in rates:
        predictions, targets = map(by_member, task.aligned(batch.through(net, weights), batch))
        losses = torch.stack(
            [task.row_loss(*own) for own in zip(predictions, targets, strict=True)]
        )
        if not state:
            _refuse_penalty(net, task, weights, predictions[0], targets[0])
        leaves = {name: weight for name, weight in weights.items() if weight.requires_grad}
        found = pull_back([(losses, torch.ones_like(losses))], list(leaves.values()))
        gradients = {n: g for n, g in zip(leaves, found, strict=True) if g is not None}
        if not gradients:
            raise NoGradient("No gradient leads from the loss to a weight, so nothing can learn.")
        state = state or first_state({name: weights[name] for name in gradients})
        given = state | {f"gradient/{name}": gradient for name, gradient in gradients.items()}
        given |= {"loss": losses.detach().flatten(), "rate": torch.full_like(state["share"], rate)}
        state = torch.vmap(next_state)(given, settings=settings)
        weights = weights | {n: state[f"weight/{n}"].detach().requires_grad_() for n in gradients}
    return state


def _refuse_penalty(
    net: Network, task: DataTask, weights: Named, predictions: Named, targets: Named
) -> None:
    """A loss can only reach the network's weights, so a penalty on them would do nothing."""
    loss = task.row_loss({name: rows.detach() for name, rows in predictions.items()}, targets)
    read_by_loss = set(leaves_of(loss)) if loss.requires_grad else set()
    for name, weight in net.named_parameters():
        if name in weights and weight in read_by_loss:
            raise InputError(
                f"The loss reads the network's {name}, but each member has its own. "
                "For a penalty, use weight_decay, or make it an output of the graph."
            )


class FusedMembers:
    """As `train_eagerly`, for blocks of members that `job` has room for."""

    def __init__(
        self, net: Network, loss: RowLoss, like: Cases, job: Job, settings: Settings
    ) -> None:
        fused, slots = whole_kernel(net, job), weight_slots(net.circuit)
        self.job, self._gathering, self._calls = job, Calls(job.dtype), Calls(job.dtype)
        self._loss, calls = loss, self._calls
        self._batch = Gathered(self._gathering, like, job.batch, job.steps)
        with swapped(slots, {name: weight.detach() for name, weight in read(slots).items()}):
            self._backprop = backprop = Backprop(calls, fused, loss.passes, self._batch, job)
        self._state = first_state(backprop.trained)
        self._state |= {f"weight/{name}": part for name, part in backprop.weights.parts.items()}
        given = self._state | {f"gradient/{n}": g for n, g in backprop.gradients.parts.items()}
        given["loss"], rate = backprop.loss, calls.buffer()
        calls.routine("copy", rate, "rate", 1)
        update = functools.partial(next_state, settings=settings)
        member = {name: values[0] for name, values in given.items()}
        program = trace_function(update, member, {"rate": rate}, job.dtype)
        calls.apply(program, given | {"rate": rate}, self._state, Room(job.batch))

    @torch.no_grad()
    def train(self, cases: Cases, weights: Named, rates: list[float]) -> Named:
        count, calls = len(cases.lengths), self._calls
        for name, weight in weights.items():
            self.job.population[name][:count] = weight
        self._backprop.load()
        for name, first in first_state(self._backprop.trained).items():
            self._state[name].copy_(first)
        store, chosen = Store(cases), np.arange(count)
        batch = store.batches(chosen, np.array([count]))
        self._gathering.play(1, batch)
        for some in torch.tensor(rates, dtype=calls.dtype).split(calls.most):
            keys: Tensor = new_keys(len(some), calls.dtype) if calls.draws else some
            if calls.play(len(some), batch | {"rate": each(some), KEYS: each(keys)}) < len(some):
                raise NotFusable("A kernel's check was broken.")
        self._loss.check(self._backprop, self._batch, int(cases.lengths.max()))
        return {name: values[:count].clone() for name, values in self._state.items()}

"""A user's own data and loss as a Task."""

import itertools
import logging
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from rspn.engine.internals import version_of
from rspn.errors import InputError
from rspn.graph import Probabilities
from rspn.network import Network
from rspn.training.data.cases import SOLE, Parts, Target, as_batch, last_steps, real_steps
from rspn.training.data.sources import Indexed, Streamed, source_of
from rspn.training.evaluation import evaluate
from rspn.training.modules import device_of
from rspn.training.settings import Settings
from rspn.training.task import IGNORED_LABEL, Batch, Outputs, Task

log = logging.getLogger(__name__)

Loss = Callable[[Any, Any], Tensor]

SCORING_BATCHES = 8
"""Scoring keeps no history for gradients, so it takes this many batches at once."""
FEW_CASES, FEW_NUMBERS = 256, 1 << 20
"""It takes more cases than that, up to these limits, since a small call is all overhead."""
LARGEST_KEPT = 1 << 24
"""Numbers in the validation batches that are kept from one round to the next."""
WATCHED_BATCHES = 20
"""How much of the training data stands in for validation when none is held out."""


class DataTask(Task):
    def __init__(
        self,
        net: Network,
        data: Any,
        validation: Any,
        test: Any,
        loss: Loss | None,
        per: str | None,
        settings: Settings,
    ) -> None:
        if per not in (None, "step", "sequence"):
            raise InputError(f"per should be 'step' or 'sequence', got {per!r}.")
        if loss is not None and not callable(loss):
            raise InputError(f"loss should be a function of (prediction, target), got {loss!r}.")
        self.net, self.own_loss, self.per = net, loss, per
        self.home = device_of(net)
        """A user's loss may hold tensors, so it is worked out where the network was handed in."""
        self.scoring_size = SCORING_BATCHES * settings.batch_size
        self.training, self.held_out = source_of(data, net), None
        self.final = None if test is None else source_of(test, net)
        if not isinstance(validation, int | float | None):
            self.held_out = source_of(validation, net)
        elif validation and not 0 < validation < 1:
            raise InputError(f"validation should be data or a share below 1, got {validation}.")
        elif validation and (halves := self.training.split(validation, settings.seed)):
            self.training, self.held_out = halves
        elif validation:
            log.warning(
                "This data is too small to split or comes in its own order, so the best weights "
                "are chosen on training cases. Pass validation= to hold some out."
            )
        self.holds_out = self.held_out is not None
        self._has_callback = settings.callback is not None
        self._watched = WATCHED_BATCHES * self.scoring_size
        self._kept: list[Batch] = []
        self._kept_version: list[Any] = []
        source = self.held_out or self.training
        if isinstance(net, Network) and isinstance(source, Indexed) and source.is_in_memory():
            steps = self._batch(next(source.once(self.scoring_size))).steps
            numbers = steps * sum(signal.size for signal in net.wiring.signals.values())
            self.scoring_size = max(self.scoring_size, min(FEW_CASES, FEW_NUMBERS // numbers))
        if self.final is not None:  # test data of the wrong form fails now, not after training
            next(map(self._batch, self.final.once(self.scoring_size)), None)

    def batches(self, size: int, seed: int, start: int) -> Iterator[Batch]:
        return map(self._batch, self.training.endless(size, seed, start))

    def piece(self, batch: Batch, steps: range) -> Batch:
        lengths = (
            torch.full((batch.cases,), batch.steps) if batch.lengths is None else batch.lengths
        )
        time = torch.arange(batch.steps, device=lengths.device).expand(batch.cases, -1)
        time = real_steps(time, batch.lengths)
        within = (steps.start <= time) & (time < steps.stop)
        ending = (steps.start < lengths) & (lengths <= steps.stop)
        target = {
            name: Target(values[within], True)
            if per_step
            else Target(values[ending], False, ending)
            for name, (values, per_step, _) in batch.target.items()
        }
        return batch.during(steps)._replace(target=target)

    def training_set(self) -> Iterable[Batch]:
        return map(self._batch, self.training.once(self.scoring_size))

    def validation(self) -> Iterable[Batch]:
        """Cases in memory are padded and checked once, for as long as nothing writes to them."""
        source = self.steady(self.held_out or self.training)
        if not source:
            return self._fresh_validation()
        if self._kept_version != self._version(source):
            self._kept, numbers = [], 0
            for batch in self._fresh_validation():
                self._kept.append(batch)
                numbers += sum(tensor.numel() for tensor in _tensors_of([batch]))
                if numbers > LARGEST_KEPT:
                    self._kept = []
                    break
            self._kept_version = self._version(source)
        return self._kept or self._fresh_validation()

    def steady(self, source: Indexed | Streamed) -> Indexed | None:
        """`source`, if a copy of its cases holds for as long as its `version` does."""
        if not (isinstance(source, Indexed) and source.is_in_memory()):
            return None
        return source if source.is_versioned() or not self._has_callback else None

    def _version(self, source: Indexed) -> list[Any]:
        ours = [version_of(tensor) for tensor in _tensors_of(self._kept)]
        return [device_of(self.net), *source.version(), *ours]

    def _fresh_validation(self) -> Iterator[Batch]:
        size = self.scoring_size
        if self.held_out is None:
            count = math.ceil(self._watched / size)
            return map(self._batch, itertools.islice(self.training.once(size), count))
        return map(self._batch, self.held_out.once(size))

    def loss(self, outputs: Outputs, batch: Batch) -> Tensor:
        predictions, targets = self.aligned(outputs, batch)
        if not self.weight(batch):  # a mean over no labels is NaN, which would pass for divergence
            return 0 * predictions[self._output_of(next(iter(targets)))].sum()
        if self.own_loss is None:
            targets = {name: target for name, target in targets.items() if _answers(target)}
        return self.row_loss(predictions, targets)

    def row_loss(self, predictions: Outputs, targets: Outputs) -> Tensor:
        """The loss of `aligned` rows. It reads no value in Python, unless the user's own does."""
        if self.own_loss is None:
            named = [(self._output_of(name), target) for name, target in targets.items()]
            losses = [self._usual_loss(name, predictions[name], target) for name, target in named]
            return sum(losses[1:], losses[0])
        prediction = predictions if len(predictions) > 1 else next(iter(predictions.values()))
        is_named = len(predictions) > 1 and SOLE not in targets
        return self.own_loss(prediction, targets if is_named else next(iter(targets.values())))

    def scores(self, outputs: Outputs, batch: Batch) -> dict[str, float]:
        predictions, targets = self.aligned(outputs, batch)
        scores = {}
        for given, labels in targets.items():
            name = self._output_of(given)
            if _are_labels(predictions[name], labels):
                right = (predictions[name].argmax(1) == labels)[labels != IGNORED_LABEL]
                key = "accuracy" if len(targets) == 1 else f"accuracy_{name}"
                scores[key] = float(right.cpu().double().mean())
        return scores

    def weight(self, batch: Batch) -> float:
        return next(filter(None, (_answers(each.values) for each in batch.target.values())), 0)

    def test(self, net: Network) -> dict[str, float]:
        if self.final is None:
            return {}
        return evaluate(net, self, map(self._batch, self.final.once(self.scoring_size)))

    def _batch(self, parts: Parts) -> Batch:
        device = self.net.device if self.own_loss is None else self.home
        batch = as_batch(parts, self.net, self.per, device)
        for name, (target, *_) in batch.target.items() if self.own_loss is None else ():
            shape = self.net.wiring.signals[self._output_of(name)].shape
            if not target.is_floating_point() and target.ndim == len(shape) == 1:
                check_labels(self._output_of(name), target, *shape)
        return batch

    def aligned(self, outputs: Outputs, batch: Batch) -> tuple[Outputs, Outputs]:
        """Outputs cut to the steps that have a target, and the targets, each as rows by name."""
        first = next(iter(batch.target.values()))
        predictions = {}
        for name, values in outputs.items():
            _, per_step, cases = batch.target.get(name, first)
            predictions[name] = (real_steps if per_step else last_steps)(values, batch.lengths)[
                cases
            ]
        return predictions, {name: target.values for name, target in batch.target.items()}

    def _output_of(self, target: str) -> str:
        return target or self.net.wiring.outputs[0]

    def _usual_loss(self, name: str, prediction: Tensor, target: Tensor) -> Tensor:
        if prediction.shape == target.shape:
            return functional.mse_loss(prediction, target)
        if not _are_labels(prediction, target):
            raise InputError(
                f"The output {name!r} gives {list(prediction.shape)}, but its target is "
                f"{list(target.shape)}. Give numbers of the same shape, integer labels, or a loss."
            )
        if isinstance(self.net.wiring.signals[name], Probabilities):
            return functional.nll_loss(prediction.clamp_min(1e-30).log(), target)
        return functional.cross_entropy(prediction, target)


def check_labels(name: str, labels: Tensor, classes: int) -> None:
    stray = labels[((labels < 0) & (labels != IGNORED_LABEL)) | (labels >= classes)]
    if len(stray):
        raise InputError(f"Labels for {name!r} should be 0 to {classes - 1}, got {stray[0]}.")


def _tensors_of(batches: list[Batch]) -> list[Tensor]:
    parts = (
        part
        for batch in batches
        for part in (*batch.inputs.values(), *(target[0] for target in batch.target.values()))
    )
    return [part for part in parts if isinstance(part, Tensor)]


def _answers(target: Tensor) -> int:
    return len(target) if target.is_floating_point() else int((target != IGNORED_LABEL).sum())


def _are_labels(prediction: Tensor, target: Tensor) -> bool:
    return not target.is_floating_point() and target.ndim == 1 and prediction.ndim == 2

"""A user's own data and loss as a Task, for a module that is not a graph."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from rspn.engine.internals import pytree
from rspn.errors import InputError
from rspn.network.arguments import checked_lengths
from rspn.training.data.cases import SOLE, Parts, check_finite, last_steps, padded, real_steps
from rspn.training.data.graph_task import DataTask, check_labels
from rspn.training.modules import OUTPUT, device_of, parameters_of
from rspn.training.task import IGNORED_LABEL, Batch, Outputs


class ModuleTask(DataTask):
    """A module declares no shapes, so each target is lined up with what it returns.

    A batch's `target` maps each target's name to its values, and to their lengths if it is padded.
    """

    def loss(self, outputs: Outputs, batch: Batch) -> Tensor:
        pairs = self._pairs(outputs, batch)
        if self.own_loss is None or not self.weight(batch):
            return sum((_usual_loss(_first(p), t) for p, t in pairs.values()), torch.zeros(()))
        if SOLE in pairs:
            return self.own_loss(*pairs[SOLE])
        predictions = outputs | {name: prediction for name, (prediction, _) in pairs.items()}
        return self.own_loss(predictions, {name: target for name, (_, target) in pairs.items()})

    def scores(self, outputs: Outputs, batch: Batch) -> dict[str, float]:
        scores = {}
        for name, (prediction, labels) in self._pairs(outputs, batch).items():
            if _are_labels(_first(prediction), labels):
                right = (_first(prediction).argmax(1) == labels)[labels != IGNORED_LABEL]
                accuracy = float(right.cpu().double().mean())
                scores[f"accuracy_{name}" if name else "accuracy"] = accuracy
        return scores

    def weight(self, batch: Batch) -> float:
        values, lengths = next(iter(batch.target.values()))
        values = values if lengths is None else real_steps(values, lengths)
        return (
            values.numel() if values.is_floating_point() else int((values != IGNORED_LABEL).sum())
        )

    def piece(self, batch: Batch, steps: range) -> Batch:
        if not all(_follows_time(values, batch) for values, _ in batch.target.values()):
            raise InputError("With trainer.truncate, a module needs a target for each step.")
        piece = batch.during(steps)
        target = {
            name: (values[:, steps.start : steps.stop], piece.lengths)
            for name, (values, _) in batch.target.items()
        }
        return piece._replace(target=target)

    def _batch(self, parts: Parts) -> Batch:
        inputs = {name: self._tensor(f"input {name}", v) for name, v in parts.inputs.items()}
        first, sizes = next(iter(inputs.values()))
        batch = Batch({name: values for name, (values, _) in inputs.items()}, {}, sizes)
        if parts.lengths is not None:
            lengths = checked_lengths(parts.lengths, batch.cases, batch.steps, first.device)
            batch = batch._replace(lengths=lengths)
        for name, given in parts.targets.items():
            values, own = self._tensor("target", given)
            if values.shape[:1] != (batch.cases,):
                raise InputError(f"{batch.cases} cases have targets of shape {list(values.shape)}.")
            if own is None and sizes is None and self.per != "sequence":
                own = batch.lengths if _follows_time(values, batch) else None
            check_finite("The target", values if own is None else real_steps(values, own))
            batch.target[name] = values if values.is_floating_point() else values.long(), own
        return batch

    def _tensor(self, name: str, given: Any) -> tuple[Tensor, Tensor | None]:
        values, sizes = padded(name, given, is_text=False)
        dtypes = (weight.dtype for weight in self.net.parameters() if weight.is_floating_point())
        dtype = next(dtypes, None) if values.is_floating_point() else None
        values = values.to(device_of(self.net) if self.own_loss is None else self.home, dtype)
        return values, None if sizes is None else torch.tensor(sizes, device=values.device)

    def _pairs(self, outputs: Outputs, batch: Batch) -> dict[str, tuple[Any, Tensor]]:
        """Each target with its prediction, without the padding."""
        if missing := batch.target.keys() - {SOLE, *outputs}:
            raise InputError(f"The targets {sorted(missing)} are not among {list(outputs)}.")
        whole = outputs[OUTPUT] if outputs.keys() == {OUTPUT} else outputs
        return {
            name: self._lined_up(outputs[name] if name else whole, values, lengths, batch)
            for name, (values, lengths) in batch.target.items()
        }

    def _lined_up(
        self, prediction: Any, target: Tensor, lengths: Tensor | None, batch: Batch
    ) -> tuple[Any, Tensor]:
        main = _first(prediction)
        steps_match = main.ndim > 1 and main.shape[:2] == target.shape[:2]
        has_steps = main.ndim == 3 and target.ndim < 3
        per = self.per
        if has_steps and per is None and steps_match and not target.is_floating_point():
            per = "step"
        elif has_steps and per is None and self.own_loss is None:
            per = "sequence" if target.shape[1:] in ((), main.shape[2:]) else None
        if lengths is not None or per == "step":
            if not steps_match:
                raise InputError(
                    f"A target for each step is {list(target.shape)}, "
                    f"but the module gives {list(main.shape)}."
                )
            prediction, target = _cut(real_steps, prediction, lengths), real_steps(target, lengths)
        elif has_steps and per == "sequence":
            prediction = _cut(last_steps, prediction, batch.lengths)
        elif batch.lengths is not None and "lengths" not in parameters_of(self.net):
            raise InputError(
                "The sequences differ in length, so the module would read padding. Give its "
                "forward an argument `lengths`, or return each step's output and pass per=."
            )
        if target.is_floating_point() and _first(prediction).shape == (*target.shape, 1):
            target = target[..., None]  # or a loss would broadcast [n, 1] against [n]
        return prediction, target


def _follows_time(values: Tensor, batch: Batch) -> bool:
    first = next(iter(batch.inputs.values()))
    return values.ndim > 1 and values.shape[:2] == first.shape[:2]


def _first(prediction: Any) -> Tensor:
    """The output among all that a module returns, such as `(output, state)`."""
    for leaf in pytree.tree_leaves(prediction):
        if isinstance(leaf, Tensor):
            return leaf
    raise InputError(f"The module should return tensors, got {type(prediction).__name__}.")


def _cut(cut: Any, prediction: Any, lengths: Tensor | None) -> Any:
    """Cut the output, and in a dict each tensor that runs over the same steps."""
    main = _first(prediction)
    alike = isinstance(prediction, Mapping)
    return pytree.tree_map_only(
        Tensor,
        lambda x: cut(x, lengths) if x is main or (alike and x.shape[:2] == main.shape[:2]) else x,
        prediction,
    )


def _are_labels(prediction: Tensor, target: Tensor) -> bool:
    without_classes = prediction.shape[:1] + prediction.shape[2:]
    return (
        not target.is_floating_point() and prediction.ndim > 1 and target.shape == without_classes
    )


def _usual_loss(prediction: Tensor, target: Tensor) -> Tensor:
    if prediction.shape == target.shape:
        return functional.mse_loss(prediction, target.to(prediction))
    if not _are_labels(prediction, target):
        raise InputError(
            f"The module gives {list(prediction.shape)}, but its target is {list(target.shape)}. "
            "Give numbers of the same shape, integer labels, or a loss."
        )
    check_labels(OUTPUT, target, prediction.shape[1])
    count = (target != IGNORED_LABEL).sum().clamp_min(1)  # a mean over no labels would be NaN
    return functional.cross_entropy(prediction, target, reduction="sum") / count

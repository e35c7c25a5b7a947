"""Training the ensemble of rows, in whole compiled updates."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rspn.network import Graph, Network
from rspn.runs.seeding import seeded
from rspn.tabular.design import Budget
from rspn.tabular.linear import RidgeFits, ridge
from rspn.tabular.masked.features import ABSENT, Features
from rspn.tabular.masked.objective import Objective, Shape
from rspn.tabular.task import Cases
from rspn.tabular.trainer import EnsembleTrainer, Schedule
from rspn.training.data import DataTask
from rspn.training.task import Stream

MASKED_SHARE = 0.2
SPARSITY, DROPOUT = 0.8, 0.4
"""Where all is noise, for up to `_SOME_ROWS`. With more rows, they fall in proportion."""
_SOME_ROWS = 1000
_MANY_ROWS = 10_000
"""From here on, fewer and larger members win."""
_MOST_VALIDATED = 1024
_NEARLY_LINEAR, _FEW_ROWS = 0.2, 100
_FEWEST_FOR_DETAIL = 400
"""With fewer rows, members' errors on their own rows do not show which rows are hard. And the soft
steps, which they share, would tell each so much of its own fold that intervals came out narrow."""
_EXACT = 1e-4
"""A line's error counts as at least this."""
_BY_HEART = Schedule(500, 128, 0.02)
_idle: dict[tuple[Shape, str], Network] = {}
"""Networks whose kernels are traced. A fit takes one out for as long as it uses it."""


class Trained(NamedTuple):
    metrics: dict[str, Any]
    objective: Objective


@dataclass
class Training:
    """One table's rows, as the Objective reads them."""

    cases: Cases
    features: Features
    trainer: EnsembleTrainer

    def __post_init__(self) -> None:
        cases = self.cases
        self.shape = shape_for(cases, self.features.width, self.trainer.budget)
        self.x = torch.from_numpy(self.features.rows(cases.x))
        parts = [np.nan_to_num(cases.amounts, nan=ABSENT)]
        parts += [
            c[:, None] == np.arange(n)
            for c, n in zip(cases.classes.T, self.shape.counts, strict=True)
        ]
        self.wanted = torch.from_numpy(np.hstack(parts, dtype=np.float32))
        self.lines = _lines(cases, self.features) if self.shape.amounts else None

    def in_folds(self, stage: str) -> Trained:
        count = len(self.cases)
        return self._train(stage, self.cases.folds, min(1, _SOME_ROWS / count), _schedule(count))

    def by_heart(self, stage: str) -> tuple[Trained, Trained]:
        """Members that learn every row, and others that each skip a fold, to show their errors."""
        tried = self._train(f"{stage}_folds", self.cases.folds, 0, _BY_HEART)
        whole = self._train(stage, None, 0, _BY_HEART)
        if self.shape.amounts:  # rows that are known by heart show no real error
            learned = dict(tried.objective.line.named_parameters())
            whole.objective.line.load_state_dict(learned, strict=False)
        return whole, tried

    def _train(
        self, stage: str, folds: NDArray[np.intp] | None, strength: float, schedule: Schedule
    ) -> Trained:
        trainer, shape, count = self.trainer, self.shape, len(self.cases)
        with seeded(trainer.seed, Stream.WEIGHTS):
            objective = self._objective(strength, folds is not None)
        own = np.full(count, -1) if folds is None else folds
        fold = torch.from_numpy(own[:, None] == np.arange(shape.members)).float()
        inputs = {"x": self.x, "wanted": self.wanted, "fold": fold, "learns": torch.ones(count, 1)}
        scored = fold if folds is not None else torch.full_like(fold, 1 / shape.members)
        rows = scored.sum(1).nonzero()[:, 0]
        rows = rows[:: 1 + len(rows) // _MOST_VALIDATED]
        validated = {name: values[rows] for name, values in inputs.items()}
        validated |= {"fold": scored[rows], "learns": torch.zeros(len(rows), 1)}

        key = shape, trainer.engine
        net = _idle.pop(key, None) or _network(*key)
        net["loss"].load_state_dict(objective.state_dict())
        # Stopping where a lone member is best would stop too soon for the ensemble.
        settings = trainer.settings(schedule, validations=1)
        task = DataTask(net, _data(inputs), _data(validated), None, _mean, "step", settings)
        task.scoring_size = 16 * _MOST_VALIDATED
        _, metrics = trainer.train(net, task, settings, stage, self.cases.checksum(), scored=2)
        objective.load_state_dict(net["loss"].state_dict())
        _idle[key] = net
        if shape.amounts and count < _FEWEST_FOR_DETAIL:
            objective.members.doubt.data.zero_()
        return Trained(metrics, objective)

    @torch.no_grad()
    def _objective(self, strength: float, has_folds: bool) -> Objective:
        features, shape = self.features, self.shape
        objective = Objective(shape)
        steps, leads = objective.steps, features.leads
        keys = 100 + 900 * torch.rand(2, features.columns.max() + 1)
        objective.keys[:, : len(features)] = keys[:, features.columns]
        objective.leads[leads] = 1
        objective.masking.fill_(MASKED_SHARE)
        objective.bends.fill_(len(self.cases) >= _FEWEST_FOR_DETAIL)
        objective.dropout.fill_(strength * DROPOUT)
        objective.pull.fill_(strength * SPARSITY / len(self.cases) ** 0.5)
        shares = self.wanted[:, shape.amounts :].mean(0)
        plain = np.mean(self.lines.errors.clip(_EXACT) ** -2) if self.lines else 0
        objective.plain.fill_(plain + float(shares @ (1 - shares)) or 1)
        objective.barred.fill_(-1e4)[real_outputs(self.cases, shape)] = 0
        for name in ("knot", "steepness", "gain"):
            steps.get_buffer(name).copy_(torch.tensor(features.padded(getattr(features, name))))
        sample = self.x[:: 1 + len(self.x) // _MOST_VALIDATED]
        absent = sample >= ABSENT / 2
        known = steps.step((sample.where(~absent, 0), absent), None)[0]
        steps.fill.copy_(known.sum(0) / (~absent).sum(0).clamp(min=1))
        # A rare label's mark varies little, and a number's pull would hold its weights at 0.
        is_mark = ((sample == 0) | (sample == 1) | absent).all(0) & (objective.keys[0] > 0)
        deviation = (4 * steps.fill * (1 - steps.fill)).clamp(1e-3, 1).sqrt()
        objective.pull.mul_(deviation.where(is_mark, 1))
        if self.lines:
            line, own = objective.line, np.arange(shape.members) % len(self.lines.slopes)
            slopes, intercepts = self.lines.slopes[own], self.lines.intercepts[own]
            if not has_folds:
                slopes[:], intercepts[:] = slopes.mean(0), intercepts.mean(0)
            line.slopes.copy_(torch.tensor(features.padded(slopes)).flatten(0, 1))
            line.intercepts.copy_(torch.tensor(intercepts).flatten())
            line.variance.copy_(torch.tensor(self.lines.errors.clip(_EXACT) ** 2))
            mean = line.slopes.unflatten(0, (shape.members, -1)).mean(0)
            for gap, lead in enumerate(leads):
                owned = np.flatnonzero(features.owners == gap)
                part = sample[:, owned].where(~absent[:, owned], 0) @ mean[:, owned].T
                line.lost[:, lead] = part.square().mean(0)
        return objective


def _lines(cases: Cases, features: Features) -> RidgeFits:
    """Members start from a line where it leaves little, or where rows are few. Elsewhere they
    would spend their weights on undoing it."""
    lines = ridge(cases.x[:, features.slots], cases.amounts, cases.weights, cases.folds)
    filled = np.count_nonzero(~np.isnan(cases.amounts), 0)
    helps = (lines.errors < _NEARLY_LINEAR) | (filled < _FEW_ROWS)
    errors = np.where(helps, lines.errors, 1)
    return RidgeFits(lines.slopes * helps[:, None], lines.intercepts * helps, errors)


def shape_for(cases: Cases, width: int, budget: Budget) -> Shape:
    """The most members that can each be of a useful size, and the largest size that then fits."""
    amounts = cases.amounts.shape[1]
    counts = tuple(
        max(2, 1 << (n - 1).bit_length()) if n <= 4 else -(-n // 4) * 4 for n in cases.counts if n
    )
    ends = 2 * amounts + sum(counts)
    most = max(2, budget.members // 2 if len(cases) >= _MANY_ROWS else budget.members)
    for members in range(most, 1, -1):
        for units in range(budget.neurons // members // 2 * 2, 2, -2):
            hidden = units, 2 * round(0.275 * units)
            weights = units * (width + 1) + hidden[1] * (units + 1) + ends * (hidden[1] + 1)
            has_room = members * (sum(hidden) + ends) <= budget.neurons - budget.steps
            if has_room and members * weights + 12 * width <= budget.weights:
                break
        else:
            hidden = 4, 2
        if hidden[0] >= 24:
            break
    return Shape(width, members, hidden, amounts, counts)


def real_outputs(cases: Cases, shape: Shape) -> list[int]:
    """The indices among a member's outputs that are not padding."""
    starts = np.cumsum([0, shape.amounts, *shape.counts]).tolist()
    sizes = [shape.amounts, *filter(None, cases.counts)]
    return [start + k for start, size in zip(starts, sizes, strict=False) for k in range(size)]


def _schedule(rows: int) -> Schedule:
    size, rate = (128, 0.028) if rows < 8000 else (256, 0.025) if rows < 50_000 else (512, 0.02)
    shown = 128 * 400 * max(1, rows / 300) ** 0.66
    return Schedule(min(int(shown / size) // 20 * 20, 10_000), size, rate, 0.02)


def _network(shape: Shape, engine: str) -> Network:
    graph = Graph(**shape.inputs)
    with seeded(0):  # these first weights are replaced, so they need not use up the caller's
        graph.add("loss", Objective(shape), **{name: name for name in shape.inputs})
        return graph.build(engine=engine)


def _data(inputs: dict[str, Tensor]) -> tuple[dict[str, Tensor], Tensor]:
    """Rows as sequences of one step. The target is a placeholder, as the node gives the loss."""
    steps = {name: values[:, None] for name, values in inputs.items()}
    return steps, steps["learns"]


def _mean(losses: Tensor, _: Tensor) -> Tensor:
    return losses.mean()

"""Training one ensemble through the project's trainer, and finishing it for use."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from rspn.errors import InputError
from rspn.network import Graph, Network
from rspn.nodes.tabular import Consensus
from rspn.runs.seeding import seeded
from rspn.tables.columns.cells import Array
from rspn.tables.schema import OUTPUT
from rspn.tabular.design import Budget, Design
from rspn.tabular.intervals import consensus, residuals_of
from rspn.tabular.linear import RidgeFits, ridge
from rspn.tabular.task import Cases, Regularisation, TableTask
from rspn.training.bptt import Bptt
from rspn.training.checkpoint import Checkpoint
from rspn.training.config import Config
from rspn.training.devices import placed
from rspn.training.monitoring.monitor import monitoring
from rspn.training.settings import Settings
from rspn.training.task import Stream, Task
from rspn.training.trainer import device_for, training_metrics

_VALIDATIONS = 25
_LONGEST_ROUND = 2500
"""Steps. A checkpoint is written only after a round."""
_EXACT = 1e-4
"""A line whose error is below this leaves a network nothing to learn."""
_NONE = Regularisation("none")


class Schedule(NamedTuple):
    """What a job would set, where the config leaves a trainer setting at `auto`."""

    steps: int
    batch_size: int
    learning_rate: float
    weight_decay: float = 0.05


@dataclass
class FittedEnsemble:
    """A trained ensemble, ready to be wired behind any source of its features."""

    design: Design
    weights: dict[str, Any]
    consensus: Consensus
    metrics: dict[str, Any]

    def network(self, graph: Graph, source: str, engine: str) -> Network:
        """Complete `graph`, whose signal `source` is what the ensemble learned from."""
        self.design.wire(graph, source)
        ports = {"answers": "members.answers"}
        if self.consensus.amounts:
            ports["doubts"] = "members.doubts"
        graph.add(OUTPUT, self.consensus, **ports)
        with seeded(0):  # these first weights are replaced, so they need not use up the caller's
            net = graph.build([OUTPUT], engine)
        net.load_state_dict(self.weights, strict=False)
        return net.eval()


@dataclass
class EnsembleTrainer:
    """Each stage keeps its events and its checkpoint in `history`, and goes on from one there.

    Once a regularisation has won, only that one is used.
    """

    config: Config
    history: Path | None = None
    regularisation: Regularisation | None = None
    engines: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.budget = Budget.of(self.config.get("model"))
        settings = self.settings(Schedule(1, 1, 1.0))
        if self.config.get("grow") or self.config.get("prune"):
            raise InputError("A table's model cannot use grow or prune.")
        self.seed, self.engine = settings.seed, self.config["engine"]

    @property
    def folds(self) -> int:
        return max(8, self.budget.members)

    @property
    def engine_used(self) -> str:
        return "fused" if "fused" in self.engines else "eager"

    def fit(
        self,
        cases: Cases,
        candidates: Sequence[Regularisation],
        schedule: Schedule,
        stage: str,
        floor: Array,
        steps: int = 0,
        widest: int | None = None,
    ) -> FittedEnsemble:
        """Train with each regularisation, and keep the one that its members' own folds favour.

        `floor` has the least value of each numeric target, `steps` is the most soft steps, and
        `widest` the most units in a layer.
        """
        if cases.folds.max() < 0:
            candidates = [_NONE]
        elif self.regularisation is not None and self.regularisation in candidates:
            candidates = [self.regularisation]
        design = Design(cases, self.budget, steps, widest)
        lines, trials = _lines(cases, design.members), []
        if lines is not None and not cases.classes.size and lines.errors.max() < _EXACT:
            candidates, schedule = candidates[:1], schedule._replace(steps=20)
        longest = 1 if cases.lengths is None else int(cases.lengths.max())
        for regularisation in candidates:
            with seeded(self.seed, Stream.WEIGHTS):
                net = design.for_training(self.engine)
            task = TableTask(cases, net, lines, regularisation)
            name = f"{stage}_{regularisation.name}" if len(candidates) > 1 else stage
            settings = self.settings(schedule)
            net.expect_steps(settings.steps * longest)
            trials.append((*self.train(net, task, settings, name, cases.checksum()), task))
        _, metrics, task = min(trials, key=lambda trial: trial[0])
        self.regularisation = task.regularisation
        residuals = residuals_of(task)
        return FittedEnsemble(design, _with_lines(task), consensus(task, residuals, floor), metrics)

    def settings(self, schedule: Schedule, validations: int = _VALIDATIONS) -> Settings:
        given = self.config.get("trainer")
        if not isinstance(given, dict):
            return Settings.of(self.config)
        steps = given["steps"] if isinstance(given.get("steps"), int) else schedule.steps
        usual = schedule._asdict() | {
            "validate_every": min(max(10, steps // validations), _LONGEST_ROUND)
        }
        chosen = {name: value for name, value in usual.items() if given.get(name) == "auto"}
        return Settings.of(self.config | {"trainer": given | chosen})

    def train(
        self,
        net: Network,
        task: Task,
        settings: Settings,
        stage: str,
        checksum: str,
        scored: int | None = None,
    ) -> tuple[float, dict[str, Any]]:
        """Train `net` in place on the table with this checksum.

        Returns its validation loss, and metrics whose training loss is on `scored` batches.
        """
        if folder := self.history and self.history / stage:
            folder.mkdir(parents=True, exist_ok=True)
        # As the rate falls over `steps`, even that may not change.
        setup = self.config | {"table_checksum": checksum, "steps": settings.steps}
        checkpoint = Checkpoint(folder, setup, settings.checkpoint_seconds)
        with seeded(self.seed):
            first = next(task.batches(settings.batch_size, settings.seed, 0))
        with (
            placed(net, device_for(net, task, settings, first)),
            monitoring(folder, settings.steps) as monitor,
            seeded(self.seed),
            torch.enable_grad(),
        ):
            progress = Bptt(net, task, settings, checkpoint).run(monitor)
            self.engines.add(net.engine_used)
            metrics = training_metrics(net, task, settings, progress, scored)
        assert progress.best is not None
        return progress.best.scores["loss"], metrics


def _lines(cases: Cases, members: int) -> RidgeFits | None:
    if cases.starts is not None or not cases.amounts.size:
        return None
    lines = ridge(cases.x, cases.amounts, cases.weights, cases.folds)
    own = np.arange(members) % len(lines.slopes)
    return RidgeFits(lines.slopes[own], lines.intercepts[own], lines.errors)


def _with_lines(task: TableTask) -> dict[str, Any]:
    """The weights, changed so that each member gives whole amounts, and not what its line left."""
    weights = {name: value.clone() for name, value in task.net.state_dict().items()}
    if task.lines is not None:
        last, count = len(task.ensemble.hidden), len(task.units)
        weights[f"members.weights.{last}"][:, :count] *= task.units[:, None]
        weights[f"members.biases.{last}"][:, :count].mul_(task.units).add_(task.lines[1])
        weights["members.skip"][:, :count].mul_(task.units[:, None]).add_(task.lines[0])
    return weights

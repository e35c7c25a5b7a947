"""Where training stands."""

from dataclasses import dataclass, field
from typing import Any

from rspn.training.evaluation import Verdict


@dataclass
class Phase:
    """Where an attempt stands between BPTT and evolution."""

    evolving: bool = False
    has_gradient: bool = True
    first_loss: float = 0.0
    start: int = 0
    entry: dict[str, float] | None = None
    """The best scores when the phase began."""
    mark: dict[str, float] | None = None
    idle: int = 0
    """The scores at the last real headway, and the validations since."""
    bptt_helps: bool = True
    stalls: int = 0
    failures: int = 0
    """Searches in a row that found nothing better."""
    is_exhausted: bool = False
    stale: int = 0
    divergences: int = 0
    """BPTT's two counts when evolution took over."""
    seed: int = 0
    allowance: int = 0
    """Evaluations that the steps spent have paid for; a whole generation may overdraw it."""


@dataclass
class Progress:
    """Everything but tensors that the next step depends on. An attempt starts from new weights."""

    soft: dict[str, float]
    """The first hardness of each memory that was not exact already."""
    step: int = 0
    best: Verdict | None = None
    best_step: int = 0
    skipped: int = 0
    attempt: int = 0
    attempt_start: int = 0
    attempt_best: Verdict | None = None
    stale: int = 0
    """Validations since this attempt's best."""
    failures: int = 0
    """Steps in a row that were not finite."""
    divergences: int = 0
    counts: dict[str, int] = field(default_factory=dict)
    """Further metrics, such as how many units were recruited."""
    phase: Phase = field(default_factory=Phase)
    evolution_steps: int = 0
    evaluations: int = 0
    members_differed: bool = False
    extra_batches: int = 0
    """Batches drawn less steps taken: evolution draws one for each generation."""
    cascade: dict[str, Any] = field(default_factory=dict)
    """The graph and the kinds of recruit of a growing network's latest and best stages."""
    pruning: list[Any] = field(default_factory=list)
    """The share that the next cut takes, the failures in a row, and the batches drawn."""
    work_counted: list[int] = field(default_factory=list)
    """By `engine=auto`, which must turn to kernels at the same step in a resumed run."""
    piece: int = 0
    paced: int = 0
    """In truncated BPTT: where the next piece of a batch starts, and the pace it was drawn at."""

    in_driver: bool = False
    """Whether the latest round's updates ran in the driver, whatever ran its validation."""

    @staticmethod
    def of(record: dict[str, Any]) -> "Progress":
        """The inverse of `asdict`."""
        verdicts = {key: record[key] and Verdict(*record[key]) for key in ("best", "attempt_best")}
        record = record | verdicts | {"phase": Phase(**record["phase"])}
        if isinstance(record["work_counted"], int):  # as version 0.2 wrote it
            record["work_counted"] = [record["work_counted"]]
        return Progress(**record)

    @property
    def attempt_step(self) -> int:
        return self.step - self.attempt_start

"""Where training stands, and the checkpoint file that holds it."""

import hashlib
import json
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch

from rspn.errors import InputError
from rspn.files import write_bytes
from rspn.runs.snapshot import Tensors
from rspn.training.evaluation import Verdict
from rspn.training.team import current_team

FORMAT = 1
MAY_CHANGE = (
    "resume",
    "engine",
    "device",
    "trainer.steps",
    "trainer.patience",
    "trainer.goal",
    "trainer.restarts",
    "trainer.checkpoint_seconds",
    "grow.recruits",
    "grow.patience",
)
"""The settings that may differ when a run is resumed."""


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
    work_counted: int = 0
    """By `engine=auto`, which must turn to kernels at the same step in a resumed run."""
    setup: dict[str, Any] = field(default_factory=dict)
    """The config and the graph, which a resumed run must share."""

    @property
    def attempt_step(self) -> int:
        return self.step - self.attempt_start


def write_checkpoint(path: Path | None, progress: Progress, groups: dict[str, Tensors]) -> None:
    if path is None:
        return
    tensors = {
        f"{group}/{name}": tensor.detach().to("cpu", copy=True).contiguous()
        for group, named in groups.items()
        for name, tensor in named.items()
    }
    record = json.dumps(asdict(progress))
    metadata = {"format": str(FORMAT), "progress": record, "sha256": _digest(record, tensors)}
    write_bytes(path, safetensors.torch.save(tensors, metadata))


def read_checkpoint(
    path: Path | None, setup: dict[str, Any], loose: Collection[str] = ()
) -> tuple[Progress, dict[str, Tensors]] | None:
    """The checkpoint, if there is one. A team gets its leader's, so it needs no shared disk.

    One whose setup differs in a `loose` key counts as none.
    """
    team, exists = current_team(), path is not None and path.exists()
    if not team.leaders(exists):
        return None
    # Read whole: Windows could not replace a file that is mapped into memory.
    content = team.exchange(path.read_bytes() if path and team.leads else b"")[0]
    try:
        tensors = {name: value.clone() for name, value in safetensors.torch.load(content).items()}
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        metadata = header["__metadata__"] or {}
    except (safetensors.SafetensorError, KeyError):
        metadata, tensors = {}, {}
    record = metadata.get("progress", "")
    if (metadata.get("format"), metadata.get("sha256")) != (str(FORMAT), _digest(record, tensors)):
        raise InputError(
            "The run's checkpoint is damaged or comes from a newer rspn. "
            "To start again, pass --overwrite instead of resume=true."
        )
    progress = Progress(**json.loads(record))
    progress.best, progress.attempt_best = (
        verdict and Verdict(*verdict) for verdict in (progress.best, progress.attempt_best)
    )
    progress.phase = Phase(**json.loads(record)["phase"])
    changed = differences(progress.setup, setup)
    for key, (saved, given) in changed.items():
        if key not in (*MAY_CHANGE, *loose):
            raise InputError(
                f"The run was started with {key}={saved}, "
                f"so it cannot be resumed with {key}={given}."
            )
    if changed.keys() & loose:
        return None
    groups: dict[str, Tensors] = {}
    for key, tensor in tensors.items():
        group, _, name = key.partition("/")
        groups.setdefault(group, {})[name] = tensor
    return progress, groups


def differences(first: dict[str, Any], second: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
    """Both values, as JSON text, of each dotted key at which two setups differ."""
    a, b = _dotted(first), _dotted(second)
    return {key: (a.get(key), b.get(key)) for key in a | b if a.get(key) != b.get(key)}


def checksum(tensors: Tensors) -> str:
    return _digest("", tensors)[:12]


def _digest(record: str, tensors: Tensors) -> str:
    return hashlib.sha256(record.encode() + safetensors.torch.save(tensors)).hexdigest()


def _dotted(data: Any, key: str = "") -> dict[str, str]:
    if not isinstance(data, dict):
        return {key[1:]: json.dumps(data)}
    return {k: v for name, part in data.items() for k, v in _dotted(part, f"{key}.{name}").items()}

"""The file from which a stage of training goes on after a kill."""

import hashlib
import json
import math
import time
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch

from rspn.errors import InputError
from rspn.files import write_bytes
from rspn.runs.folder import CHECKPOINT
from rspn.runs.snapshot import Tensors
from rspn.training.distributed.team import current_team
from rspn.training.progress import Progress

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
class Checkpoint:
    """Without a `folder`, as in a process that does not lead, nothing is written."""

    folder: Path | None
    setup: dict[str, Any]
    """The config and the graph, which a resumed run must share."""
    seconds: float = 0.0
    _written: float = field(default=-math.inf, init=False)

    def is_due(self) -> bool:
        return time.monotonic() >= self._written + self.seconds

    def write(self, progress: Progress, groups: dict[str, Tensors]) -> None:
        if self.folder:
            tensors = {
                f"{group}/{name}": tensor.detach().to("cpu", copy=True).contiguous()
                for group, named in groups.items()
                for name, tensor in named.items()
            }
            record = json.dumps(asdict(progress) | {"setup": self.setup})
            facts = {"format": str(FORMAT), "progress": record, "sha256": _digest(record, tensors)}
            write_bytes(self.folder / CHECKPOINT, safetensors.torch.save(tensors, facts))
        self._written = time.monotonic()

    def read(self, loose: Collection[str] = ()) -> tuple[Progress, dict[str, Tensors]] | None:
        """None if there is none, or if its setup differs in a `loose` key.

        A team gets its leader's, so it needs no shared disk.
        """
        team, path = current_team(), self.folder and self.folder / CHECKPOINT
        if not team.leaders(path is not None and path.exists()):
            return None
        # Read whole: Windows could not replace a file that is mapped into memory.
        record, tensors = _verified(team.exchange(path.read_bytes() if path else b"")[0])
        changed = differences(record.pop("setup"), self.setup)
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
        return Progress.of(record), groups


def differences(first: dict[str, Any], second: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
    """Both values, as JSON text, of each dotted key at which two setups differ.

    A missing key counts as null, so a run from before a setting existed can be resumed.
    """
    a, b = _dotted(first), _dotted(second)
    pairs = {key: (a.get(key, "null"), b.get(key, "null")) for key in a | b}
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}


def checksum(tensors: Tensors) -> str:
    return _digest("", tensors)[:12]


def _verified(content: bytes) -> tuple[dict[str, Any], Tensors]:
    try:
        tensors = {name: value.clone() for name, value in safetensors.torch.load(content).items()}
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        facts = header["__metadata__"] or {}
    except (safetensors.SafetensorError, KeyError):
        facts, tensors = {}, {}
    record = facts.get("progress", "")
    if (facts.get("format"), facts.get("sha256")) != (str(FORMAT), _digest(record, tensors)):
        raise InputError(
            "The run's checkpoint is damaged or comes from a newer rspn. "
            "To start again, pass --overwrite instead of resume=true."
        )
    return json.loads(record), tensors


def _digest(record: str, tensors: Tensors) -> str:
    return hashlib.sha256(record.encode() + safetensors.torch.save(tensors)).hexdigest()


def _dotted(data: Any, key: str = "") -> dict[str, str]:
    if not isinstance(data, dict):
        return {key[1:]: json.dumps(data)}
    return {k: v for name, part in data.items() for k, v in _dotted(part, f"{key}.{name}").items()}

"""Writing and reading a run's files: JSON and safetensors, never code."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import safetensors.torch
import torch

from rspn.errors import InputError
from rspn.files import PathLike, write_bytes
from rspn.graph import registry
from rspn.network import Network
from rspn.runs import snapshot
from rspn.runs.folder import DRAFT, RECORD, WEIGHTS, drafting, locate
from rspn.runs.metrics import finite_metrics

FORMAT = 2
"""Format 2 keeps a profile of each column. Whoever reads format 1 encodings migrates them."""
CONFIG = "config.json"
METRICS = "metrics.json"
REPORT, PICTURE = "report.txt", "report.png"
"""Which `rspn fit` adds."""


@dataclass
class Run:
    """A network with what is known about it.

    Attributes:
        net: The network, or the plain module that was given to `rspn.train` or to `load`.
        path: The run folder, or None if it was trained without being saved.
        config: The settings that it was made with.
        metrics: Its scores, as in `metrics.json`.
        encodings: After `rspn.fit`, how the table's columns become numbers.
        engine_used: The engine that trained it.
        gates: After pruning, the formula of each neuron that acts as a logic gate.
        summary: After `rspn.fit`, what the workbook's Summary says of the scores and the drivers.
    """

    net: Network
    path: Path | None
    config: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, Any] = field(default_factory=dict)
    encodings: dict[str, Any] | None = None
    engine_used: str | None = None
    gates: dict[str, str] = field(default_factory=dict)
    summary: dict[str, Any] = field(default_factory=dict)

    @property
    def reads_tables(self) -> bool:
        """Whether `rspn fit` made it, so that `encodings` describes a table's columns."""
        return "targets" in (self.encodings or {})

    def offered(self, method: str) -> Any:
        """Look up what the run's task can do.

        Args:
            method: A method's name.

        Returns:
            That method of the task's class, or None if it has none.
        """
        task = self.config.get("task")
        name = task.get("type") if isinstance(task, dict) else None
        return getattr(registry.lookup("task", str(name)), method, None) if name else None

    def predict(self, data: Any) -> Any:
        """Apply a run from `rspn.fit` to a table.

        Args:
            data: A DataFrame or a path. For a forecast, it is the history.

        Returns:
            A DataFrame of its rows, or of the times ahead, with `predicted_COL` and then
            `lower_COL` and `upper_COL` or each class's probability.
        """
        return self._for_table("predict", data)

    def explain(self, data: Any) -> Any:
        """Say why each row gets its prediction.

        Args:
            data: A DataFrame or a path.

        Returns:
            A DataFrame with a column of Shapley values for each input, and `base`. A row sums to
            its prediction, or for classes, to the predicted class's probability.
        """
        return self._for_table("explain", data)

    def _repr_html_(self) -> str:
        from rspn.training.overview import run_as_html

        return run_as_html(self)

    def _for_table(self, method: str, data: Any) -> Any:
        if not (answer := self.offered(method)):
            raise InputError("Only a run from rspn.fit reads tables. Call run.net on tensors.")
        return answer(self.net, self.encodings, data)


def save(
    net: Network,
    path: PathLike,
    *,
    overwrite: bool = False,
    config: dict[str, Any] | None = None,
    metrics: dict[str, Any] | None = None,
    encodings: dict[str, Any] | None = None,
) -> Run:
    """Write a network and its weights as a run folder.

    Args:
        net: What `Graph.build` gives.
        path: The folder.
        overwrite: Replace a run that is there.
        config: Settings to keep with it, as plain JSON data.
        metrics: Scores, likewise.
        encodings: How a table's columns become its inputs, likewise.

    Returns:
        The saved run.
    """
    snapshot.check_network(net)
    run = Run(net, Path(path), config or {}, metrics or {}, encodings)
    with drafting(path, overwrite=overwrite) as draft:
        write(run, draft)
    return run


def write(run: Run, draft: Path) -> None:
    """Write the run's files into a draft from `drafting`. A plain module has only weights."""
    description = snapshot.describe(run.net) if isinstance(run.net, Network) else None
    weights = safetensors.torch.save(snapshot.tensors_of(run.net))
    record = {"network": description, "encodings": run.encodings, "engine_used": run.engine_used}
    record = json.loads(
        as_json("The encodings", record | {"gates": run.gates, "summary": run.summary})
    )
    files = {
        WEIGHTS: weights,
        RECORD: as_json("", {"format": FORMAT, "sha256": _digest(record, weights), **record}),
        CONFIG: as_json("The config", run.config),
        METRICS: as_json("The metrics", finite_metrics(run.metrics)),
    }
    for name, content in files.items():
        write_bytes(draft / name, content)


def load(path: PathLike, engine: str = "auto", *, into: torch.nn.Module | None = None) -> Run:
    """Open a run folder. Its network is in eval mode.

    Args:
        path: The folder.
        engine: `auto`, `fused` or `eager`.
        into: A module to take the weights. The run of a plain module needs it.

    Returns:
        The run, whose `net` is the network.
    """
    if path is None:
        raise InputError("That run has no path. To save one, give rspn.train the argument out=.")
    folder = Path(path)
    if not locate(folder, RECORD).exists():
        if (folder / DRAFT).exists():
            raise InputError(f"{folder} has not finished training. Continue it with resume=true.")
        cause = f"it has no {RECORD}" if folder.is_dir() else "there is no such folder"
        raise InputError(f"{folder} is not a run: {cause}.")
    record = _read_json(folder, RECORD)
    version, digest = record.pop("format", None), record.pop("sha256", None)
    if isinstance(version, int) and version > FORMAT:
        raise InputError(
            f"{folder} has format {version}, and this rspn reads up to {FORMAT}. Upgrade rspn."
        )
    weights = _read(folder, WEIGHTS)
    if version not in range(1, FORMAT + 1) or digest != _digest(record, weights):
        raise _damaged(folder, f"{RECORD} or {WEIGHTS} was cut off or changed")
    try:
        tensors = safetensors.torch.load(weights)
        if into is not None:
            net = cast(Network, snapshot.filled(into, tensors))
        elif record["network"] is None:
            raise InputError("it holds a module's weights. Use rspn.load(RUN, into=module).")
        else:
            net = snapshot.restore(record["network"], tensors, engine)
    except InputError as error:
        raise InputError(f"{folder}: {error}") from error
    config, metrics = _read_json(folder, CONFIG), _read_json(folder, METRICS)
    found = record.get("gates", {}), record.get("summary", {})
    return Run(net, folder, config, metrics, record["encodings"], record["engine_used"], *found)


def as_json(what: str, data: Any) -> bytes:
    try:
        return json.dumps(data, indent=2).encode() + b"\n"
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} cannot be saved as JSON: {error}.") from error


def _digest(record: dict[str, Any], weights: bytes) -> str:
    """Covers the record's data, not its text, so that changed line endings do no harm."""
    digest = hashlib.sha256(json.dumps(record).encode())
    digest.update(weights)
    return digest.hexdigest()


def _read(folder: Path, name: str) -> bytes:
    try:
        return locate(folder, name).read_bytes()
    except FileNotFoundError:
        raise _damaged(folder, f"{name} is missing") from None


def _read_json(folder: Path, name: str) -> dict[str, Any]:
    content = _read(folder, name)
    try:
        data = json.loads(content)
    except (ValueError, RecursionError):
        data = None
    if not isinstance(data, dict):
        raise _damaged(folder, f"{name} is cut off or is not a JSON object")
    return data


def _damaged(folder: Path, cause: str) -> InputError:
    return InputError(f"The run {folder} is damaged: {cause}.")

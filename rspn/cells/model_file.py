"""A network written by hand in YAML, to export untrained."""

from pathlib import Path
from typing import Any, NamedTuple

from rspn.cells.signal_columns import Labels
from rspn.network import Network, network_from_spec
from rspn.runs.seeding import seeded
from rspn.training.config.by_hand import set_weights

SUFFIXES = (".yaml", ".yml")


class ModelFile(NamedTuple):
    net: Network
    labels: Labels | None


def read_model_file(path: Path, seed: int = 0) -> ModelFile:
    """A graph with its `inputs`, and perhaps `weights` and `labels`. `seed` draws the rest."""
    from rspn.training.config.yaml_files import read_plain  # late, as it brings Hydra

    spec: Any = read_plain(path)
    parts = spec if isinstance(spec, dict) else {}
    weights, labels = parts.pop("weights", {}), parts.pop("labels", None)
    with seeded(seed):
        net = network_from_spec(spec).double()  # so that 0.6 shows as 0.6
    set_weights(net, weights)
    return ModelFile(net, labels)

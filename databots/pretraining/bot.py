"""Training the networks that every bot starts with."""

import tempfile
from pathlib import Path

import safetensors.torch

from databots.bot.shipped import UNTRAINED, weights_file
from databots.colony.foraging import GENERATIONS, evolve
from databots.pretraining.demonstrations import example_paths, example_visits
from rspn.runs import seeded
from rspn.training import train

_SEED = 100
_TEACHING = {"batch_size": 256, "learning_rate": 0.01, "final_rate": 0.02, "validate_every": 500}


def rebuild(name: str) -> None:
    with seeded(_SEED):
        net = UNTRAINED[name]()
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, name)
        if name == "nerves":
            run = evolve(net, out, 2 * GENERATIONS, seed=_SEED)
        else:
            examples = {"pathfinder": example_paths, "habits": example_visits}[name](6000, _SEED)
            run = train(net, examples, out=out, seed=_SEED, steps=3000, **_TEACHING)  # type: ignore[arg-type]
    print(name, run.metrics)
    weights_file(name).write_bytes(safetensors.torch.save(dict(net.named_parameters())))

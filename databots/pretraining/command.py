"""The command line that the trainers of the shipped nets share."""

import argparse
from collections.abc import Callable
from pathlib import Path

import torch


def run_command(rebuild: Callable[..., None], shipped: Path, description: str | None) -> None:
    """Call `rebuild(out, seed)` with the options given. `shipped` is the default `out`."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--out", type=Path, default=shipped, help="by default, the shipped nets")
    parser.add_argument("--seed", type=int, default=0)
    torch.set_flush_denormal(True)  # closed gates make many, and they are slow
    rebuild(**vars(parser.parse_args()))

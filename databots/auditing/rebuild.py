"""Train the auditor's nets on generated workbooks: python -m databots.auditing.rebuild"""

import argparse
from pathlib import Path

import torch

from databots.auditing.nets import WEIGHTS
from databots.pretraining.auditing import rebuild

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=WEIGHTS, help="by default, the shipped nets")
    parser.add_argument("--seed", type=int, default=0)
    torch.set_flush_denormal(True)  # closed gates make many, and they are slow
    rebuild(**vars(parser.parse_args()))

"""Train the shipped net again: python -m rspn.tabular.forecasting.pretraining [OUT]"""

import sys

import torch
from safetensors.torch import save_file

from rspn.nodes.forecasting.pretrained import WEIGHTS
from rspn.tabular.forecasting.pretraining.training import pretrained

if __name__ == "__main__":
    torch.set_flush_denormal(True)  # closed gates make many, and they are slow
    weights = pretrained(cases=6000, steps=48_000, rounds=24)
    save_file(weights, sys.argv[1] if sys.argv[1:] else WEIGHTS)
